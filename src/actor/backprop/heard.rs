//! What neurons have heard in one step, wherever it is kept.

use std::sync::Arc;

use super::layout::{Layout, Panel};
use super::plan::Link;
use super::signal::Signal;

/// A layer's activations.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    /// One row for each sender. Empty for a batch of inputs that only dense groups read.
    pub rows: &'a [f32],
    /// One row for each sample, if a dense link reads them that way.
    pub by_sample: &'a [f32],
    /// Whether an inbox has reduced them to one row for each of its neuron's synapses.
    pub is_personal: bool,
}

/// Rows of deltas, with the weights as they were.
#[derive(Clone, Copy)]
pub(super) enum Deltas<'a> {
    /// Each listener has a row of `terms` weights, one for each row of deltas.
    Dense { rows: &'a [f32], weights: &'a [f32], terms: usize },
    /// All the link's weights, in its own order.
    Sparse { rows: &'a [f32], weights: &'a [f32], link: &'a Link },
}

pub(super) trait Heard {
    /// What a panel's dendrites take; `None` while a link with a delay is still silent.
    fn values(&self, panel: &Panel) -> Option<Values<'_>>;

    /// The same as messages, link by link. Only a group that has those sees each input apart.
    fn messages(&self) -> &[Option<Arc<Signal>>];

    /// The coordinator's errors, if the layer hears them.
    fn errors(&self) -> Option<&Signal>;

    /// Goes through what has come back over the synapses out of `layout`, by link and by target.
    fn each_answer(&self, layout: &Layout, take: impl FnMut(Deltas<'_>));
}

impl Signal {
    #[inline(always)]
    pub(super) fn values(&self) -> Values<'_> {
        let by_sample = if self.batch == 1 { &self.rows } else { &self.turned };
        Values { rows: &self.rows, by_sample, is_personal: self.is_personal }
    }
}
