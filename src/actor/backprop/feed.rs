//! What both coordinators do: send a batch in, and gather what comes out.

use super::plan::{Plan, Topic};
use super::signal::Signal;
use crate::actor::protocol::Outbox;
use crate::actor::{Cause, Failure};
use crate::kernel::transpose::transpose;

impl Plan {
    /// Posts `batch` samples, which `write` supplies some at a time, given the first's position.
    #[inline]
    pub(super) fn feed(
        &self,
        (step, time): (u64, u64),
        batch: usize,
        outbox: &mut dyn Outbox<Signal>,
        mut write: impl FnMut(usize, &mut [f32]),
    ) {
        let inputs = self.stages[0].ids.len();
        let topic = if self.lone { Topic::Feed } else { Topic::Values(0) };
        outbox.post(topic.channel(), step, &mut |signal| {
            (signal.batch, signal.time) = (batch, time);
            if batch == 1 {
                return write(0, signal.rows.sized(inputs));
            }
            // Dense groups turn the batch themselves, side by side and in their own caches.
            if !self.feeds_rows {
                signal.rows.sized(0);
                return write(0, signal.turned.sized(inputs * batch));
            }
            // A band is turned while it is still in the cache.
            const BAND: usize = 16;
            let rows = signal.rows.sized(inputs * batch);
            let bands = signal.turned.sized(inputs * batch).chunks_mut(BAND * inputs);
            for (first, band) in (0..).step_by(BAND).zip(bands) {
                write(first, band);
                transpose(band, band.len() / inputs, inputs, &mut rows[first..], batch);
            }
        });
    }

    /// Writes an output layer's values to their places in `outputs`, one row for each sample.
    #[inline]
    pub(super) fn place_outputs(&self, layer: usize, signal: &Signal, outputs: &mut [f32]) {
        let slots = &self.stages[layer].output_slots;
        if signal.batch == 1 {
            return slots
                .iter()
                .zip(signal.rows.iter())
                .for_each(|(&slot, value)| outputs[slot] = *value);
        }
        if slots.iter().copied().eq(0..self.outputs.len()) {
            return transpose(&signal.rows, slots.len(), signal.batch, outputs, slots.len());
        }
        for (&slot, row) in slots.iter().zip(signal.rows.chunks_exact(signal.batch)) {
            let samples = outputs.chunks_exact_mut(self.outputs.len());
            samples.zip(row).for_each(|(sample, value)| sample[slot] = *value);
        }
    }

    /// A failure of the loss function, blamed on the output at `slot` if any.
    #[cold]
    pub(super) fn loss_failure(&self, step: u64, slot: Option<usize>, cause: Cause) -> Failure {
        let (phase, neuron) =
            (self.phase(self.stages.len(), false, 0), slot.map(|s| self.outputs[s]));
        Failure { step, phase, neuron, cause: cause.into() }
    }
}
