//! The coordinator of prediction.

use super::plan::{Plan, Topic};
use super::signal::Signal;
use crate::actor::protocol::{Coordinator, Delivery, Outbox};
use crate::actor::{Cause, Failure, catch_panic};
use crate::kernel::buffer::Buffer;

/// What lasts from one prediction to the next.
#[derive(Default)]
pub(crate) struct Reading {
    step: u64,
    outputs: Buffer,
}

/// Feeds `rows` samples a batch at a time. `write` supplies several from a given row on, and `take`
/// gets what the output neurons emitted for each.
pub(crate) struct Reader<'a, W, T> {
    plan: &'a Plan,
    reading: &'a mut Reading,
    rows: std::ops::Range<usize>,
    write: W,
    take: T,
    unheard: usize,
}

impl<'a, W, T> Reader<'a, W, T> {
    pub fn new(plan: &'a Plan, reading: &'a mut Reading, rows: usize, write: W, take: T) -> Self {
        Self { plan, reading, rows: 0..rows, write, take, unheard: 0 }
    }

    /// The rows of the batch that is being answered.
    pub fn current_rows(&self) -> std::ops::Range<usize> {
        self.rows.start..self.rows.end.min(self.rows.start + self.plan.batch)
    }
}

impl<W, T> Coordinator<Signal> for Reader<'_, W, T>
where
    W: FnMut(usize, &mut [f32]) + Send,
    T: FnMut(usize, &mut [f32]) + Send,
{
    fn start(&mut self, outbox: &mut dyn Outbox<Signal>) -> Result<(), Failure> {
        let (first, batch) = (self.rows.start, self.rows.len().min(self.plan.batch));
        if batch > 0 {
            self.unheard = self.plan.output_stages.len();
            let write = |sample, row: &mut [f32]| (self.write)(first + sample, row);
            self.plan.feed((self.reading.step, 0), batch, outbox, write);
            self.reading.step += 1;
        }
        Ok(())
    }

    fn handle(
        &mut self,
        delivery: Delivery<Signal>,
        outbox: &mut dyn Outbox<Signal>,
    ) -> Result<(), Failure> {
        let Topic::Values(layer) = Topic::of(delivery.channel) else { return Ok(()) };
        let width = self.plan.outputs.len();
        let outputs = self.reading.outputs.sized(delivery.message.batch * width);
        self.plan.place_outputs(layer, &delivery.message, outputs);
        self.unheard -= 1;
        if self.unheard > 0 {
            return Ok(());
        }
        let samples = outputs.chunks_exact_mut(width).zip(&mut self.rows);
        catch_panic(|| samples.for_each(|(outputs, row)| (self.take)(row, outputs))).map_err(
            |message| self.plan.loss_failure(delivery.step, None, Cause::Panic(message)),
        )?;
        self.start(outbox)
    }
}
