//! One batch on its way through one tier.

use std::ops::Range;
use std::sync::Arc;

use tracing::span::EnteredSpan;

use super::layout::Layout;
use super::signal::Signal;
use super::tier::Body;
use crate::actor::{Cause, Failure, catch_panic};
use crate::kernel::buffer::Buffer;
use crate::kernel::first_not_finite;
use crate::model::Run;

/// What a tier has heard and computed for one step.
#[derive(Clone, Default)]
pub(super) struct Flight {
    /// Incoming links yet to be heard before the tier fires.
    pub unheard: u32,
    /// The same, and deltas, before the step is over. At 0 the flight can be used again.
    pub unfinished: u32,
    /// The incoming links' signals, then the outgoing links' deltas, then the errors.
    pub heard: Box<[Option<Arc<Signal>>]>,
    pub work: Work,
}

/// What a tier has computed for one step.
#[derive(Clone, Default)]
pub(super) struct Work {
    pub step: u64,
    /// Sums, values and deltas: each one row per neuron.
    pub numbers: Buffer,
    /// The steps that the tier had finished when it fired.
    pub finished_before: u64,
}

impl Work {
    /// Sums, values and deltas.
    #[inline(always)]
    pub fn parts(&mut self) -> [&mut [f32]; 3] {
        let third = self.numbers.len() / 3;
        let (sums, rest) = self.numbers.split_at_mut(third);
        let (values, deltas) = rest.split_at_mut(third);
        [sums, values, &mut deltas[..third]]
    }

    /// `size` is the neurons times the samples.
    #[inline(always)]
    pub fn values(&self, size: usize) -> &[f32] {
        &self.numbers[size..2 * size]
    }

    #[inline(always)]
    pub fn deltas(&self, size: usize) -> &[f32] {
        &self.numbers[2 * size..]
    }
}

/// Working memory that lasts for one message.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) turned: Buffer,
    /// The batch with a row for each input.
    pub(super) inputs: Buffer,
    pub(super) gradients: Buffer,
    pub(super) weights: Buffer,
    /// Each dendrite's own deltas, in the order of the weights.
    pub(super) dendrite_deltas: Buffer,
    pub(super) arrivals: Vec<crate::actor::fault::Arrival>,
}

/// A tier at work on one step. Its methods are what a neuron does, on every runtime.
pub(super) struct Turn<'a, H> {
    pub layout: &'a Layout,
    pub body: &'a mut Body,
    pub work: &'a mut Work,
    pub heard: H,
    pub scratch: &'a mut Scratch,
    pub batch: usize,
}

impl<'a, H> Turn<'a, H> {
    #[inline(always)]
    pub fn blame(&self, backward: bool) -> Blame<'a> {
        Blame { layout: self.layout, step: self.work.step, backward, batch: self.batch }
    }
}

/// Even a span that is turned off costs a small neuron a percent of its time, so without one there
/// is only a null pointer to carry and drop.
#[inline(always)]
pub(super) fn neuron_span(layout: &Layout, step: u64) -> Option<Box<EnteredSpan>> {
    #[cold]
    fn enter(layout: &Layout, step: u64) -> Box<EnteredSpan> {
        let span = tracing::trace_span!("neuron", id = layout.id(0), count = layout.len(), step);
        Box::new(span.entered())
    }
    tracing::level_enabled!(tracing::Level::TRACE).then(|| enter(layout, step))
}

/// A point in a step at which a failure can be blamed on a neuron.
#[derive(Clone, Copy)]
pub(super) struct Blame<'a> {
    pub layout: &'a Layout,
    pub step: u64,
    pub backward: bool,
    pub batch: usize,
}

impl Blame<'_> {
    #[cold]
    pub fn failure(self, part: u32, index: usize, cause: Cause) -> Failure {
        let phase = self.layout.plan.phase(self.layout.layer, self.backward, part);
        Failure { step: self.step, phase, neuron: Some(self.layout.id(index)), cause: cause.into() }
    }

    /// Blames the first NaN or infinity among `rows`, one for each neuron.
    #[cold]
    pub fn not_finite(self, part: u32, what: &'static str, rows: &[f32]) -> Failure {
        self.failure(part, first_not_finite(rows).unwrap_or(0) / self.batch, Cause::NotFinite(what))
    }

    /// Calls `apply` for each run of the tier's neurons that share their functions.
    #[inline(always)]
    pub fn each_run(
        self,
        part: u32,
        mut apply: impl FnMut(&Run, Range<usize>),
    ) -> Result<(), Failure> {
        let (neurons, mut start) = (&self.layout.neurons, 0);
        for run in self.layout.runs() {
            let end = run.end.min(neurons.end) - neurons.start;
            if let Err(message) = catch_panic(|| apply(run, start..end)) {
                // Going through them singly finds the neuron.
                let mut again =
                    |&index: &usize| catch_panic(|| apply(run, index..index + 1)).is_err();
                let culprit = (start..end - 1).find(&mut again).unwrap_or(end - 1);
                return Err(self.failure(part, culprit, Cause::Panic(message)));
            }
            if run.end >= neurons.end {
                break;
            }
            start = end;
        }
        Ok(())
    }
}
