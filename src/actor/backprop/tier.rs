//! Neighbouring neurons of one layer: what they own and remember.

use std::collections::VecDeque;

use super::flight::Flight;
use super::inbox::Inbox;
use super::layout::Layout;
use crate::actor::Staleness;
use crate::kernel::buffer::Buffer;

/// A group's neurons of one layer.
#[derive(Clone)]
pub(crate) struct Tier {
    pub(super) layout: Layout,
    pub(super) body: Body,
    pub(super) flights: Vec<Flight>,
}

/// What lasts from step to step.
#[derive(Clone, Default)]
pub(super) struct Body {
    /// As [`Layout`] says.
    pub parameters: Buffer,
    /// The optimizer's, each as long as the parameters.
    pub moments: Buffer,
    /// Updates applied.
    pub updates: u64,
    /// Steps finished, with or without an update.
    pub finished: u64,
    pub sent: u64,
    /// Counted by the inbox instead, if there is one.
    pub delivered: u64,
    pub staleness: Staleness,
    pub extras: Option<Box<Extras>>,
}

/// What only some runs need, kept apart so that a plain neuron stays small.
#[derive(Clone, Default)]
pub(super) struct Extras {
    pub inbox: Inbox,
    /// Gradients that are held back, each with the steps finished when its batch fired.
    pub late: VecDeque<(u64, Buffer)>,
    /// The last of them to land, for its memory.
    pub spent: Buffer,
    /// The parameters that each batch in flight saw, by step.
    pub kept: Vec<(u64, Buffer)>,
    /// What deltas go back through in feedback alignment.
    pub feedback: Option<Buffer>,
    /// The parameters before the last update.
    pub previous: Option<Buffer>,
}

impl Body {
    #[inline]
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// What deltas go back through, if not the weights.
    #[inline(always)]
    pub fn feedback(&self) -> Option<&[f32]> {
        self.extras.as_ref()?.feedback.as_deref()
    }

    #[inline]
    pub fn clock(&self) -> u64 {
        self.extras.as_ref().map_or(0, |extras| extras.inbox.clock)
    }
}
