//! The coordinator of training.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::plan::{Plan, Topic};
use super::signal::Signal;
use crate::actor::protocol::{Coordinator, Delivery, Outbox};
use crate::actor::{Cause, Event, Failure, catch_panic};
use crate::data::{Dataset, Scaling};
use crate::kernel::buffer::Buffer;
use crate::kernel::first_not_finite;
use crate::kernel::random::Stream;
use crate::kernel::transpose::transpose;

/// Lets another thread follow a run and stop it. Clones control the same run.
#[derive(Clone, Debug, Default)]
pub struct Control {
    stop: Arc<AtomicBool>,
    steps: Arc<AtomicU64>,
}

/// A control that is stopped by setting the flag, as a signal handler can.
impl From<Arc<AtomicBool>> for Control {
    fn from(stop: Arc<AtomicBool>) -> Self {
        Self { stop, steps: Arc::default() }
    }
}

impl Control {
    /// A control that has not been told to stop.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends the run once the steps in flight are finished.
    pub fn stop(&self) {
        self.stop.store(true, Relaxed);
    }

    /// Whether [`stop`](Self::stop) was called.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// The steps finished so far.
    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_steps(&self, steps: u64) {
        self.steps.store(steps, Relaxed);
    }
}

/// The training data, and the order in which it is taught.
#[derive(Clone)]
pub(crate) struct Lessons {
    pub data: Dataset,
    pub scaling: Scaling,
    pub batch: usize,
    /// `None` keeps the rows in order.
    pub shuffle: Option<Stream>,
}

impl Lessons {
    /// A last, smaller batch counts.
    pub fn steps_per_epoch(&self) -> u64 {
        self.data.len().div_ceil(self.batch) as u64
    }
}

/// How far training has come.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Steps finished.
    pub steps: u64,
    /// Logical time.
    pub clock: u64,
    /// Samples scored in all.
    pub samples: u64,
    /// Signals that it has sent for input neurons that have no actor.
    pub sent: u64,
    /// The sum of the losses of this epoch's samples.
    pub epoch_loss: f64,
}

/// Feeds batches, gathers the outputs' errors and broadcasts them, within its credit of batches
/// in flight.
#[derive(Clone)]
pub(crate) struct Teacher {
    pub plan: Arc<Plan>,
    pub lessons: Lessons,
    pub progress: Progress,
    control: Control,
    /// The next step to feed, and the one to stop before. Both lie in one epoch.
    due: std::ops::Range<u64>,
    /// The earliest time to feed it: a pipeline fills by one batch a tick.
    next_feed: u64,
    /// The epoch's first step, and its order of rows.
    epoch: (u64, Vec<u32>),
    /// As many as the credit allows.
    batches: Vec<Batch>,
    targets: Buffer,
    errors: Buffer,
}

#[derive(Clone)]
struct Batch {
    /// `None` while it is not in flight.
    step: Option<u64>,
    unheard: usize,
    outputs: Buffer,
    span: tracing::Span,
}

impl Teacher {
    pub fn new(plan: Arc<Plan>, lessons: Lessons, progress: Progress, control: Control) -> Self {
        let credit = plan.learning.map_or(1, |learning| learning.schedule.in_flight());
        let credit = u64::from(credit).min(lessons.steps_per_epoch()) as usize;
        let idle = Batch {
            step: None,
            unheard: 0,
            outputs: Buffer::default(),
            span: tracing::Span::none(),
        };
        Self {
            plan,
            lessons,
            progress,
            control,
            due: 0..0,
            next_feed: 0,
            epoch: (0, Vec::new()),
            batches: vec![idle; credit],
            targets: Buffer::default(),
            errors: Buffer::default(),
        }
    }

    /// Sets the next run to take up to `steps` steps, stopping at the end of the epoch.
    pub fn assign(&mut self, steps: u64) {
        let (next, per_epoch) = (self.progress.steps, self.lessons.steps_per_epoch());
        let (epoch, (start, order)) = (next / per_epoch, &mut self.epoch);
        let is_new = std::mem::replace(start, epoch * per_epoch) != *start;
        if order.is_empty() || is_new && self.lessons.shuffle.is_some() {
            order.clear();
            order.extend(0..self.lessons.data.len() as u32);
            if let Some(stream) = self.lessons.shuffle {
                order.shuffle(&mut stream.key(epoch));
            }
        }
        self.due = next..next.saturating_add(steps).min(*start + per_epoch);
    }

    #[inline]
    fn rows(epoch: &(u64, Vec<u32>), batch: usize, step: u64) -> &[u32] {
        let rest = &epoch.1[(step - epoch.0) as usize * batch..];
        &rest[..batch.min(rest.len())]
    }

    #[inline]
    fn feed(&mut self, slot: usize, outbox: &mut dyn Outbox<Signal>) {
        self.batches[slot].step = if self.control.is_stopped() { None } else { self.due.next() };
        let batch = &mut self.batches[slot];
        let Some(step) = batch.step else { return batch.span = tracing::Span::none() };
        batch.unheard = self.plan.output_stages.len();
        batch.span = tracing::debug_span!("batch", step);
        self.progress.sent += self.plan.fed_synapses;
        let (Lessons { data, scaling, .. }, time) =
            (&self.lessons, self.progress.clock.max(self.next_feed));
        self.next_feed = time + 1;
        let rows = Self::rows(&self.epoch, self.lessons.batch, step);
        if let Some(observer) = self.plan.observer(outbox) {
            let targets = self.targets.sized(rows.len() * self.plan.outputs.len());
            data.write_scaled_targets(rows, scaling, targets);
            observer.observe(&Event::Fed { step, time, rows, targets });
        }
        self.plan.feed((step, time), rows.len(), outbox, |first, inputs| {
            data.write_scaled(rows[first..].iter().map(|&row| row as usize), Some(scaling), inputs);
        });
    }

    /// Compares a batch's outputs with its targets and broadcasts the errors.
    #[inline]
    fn score(
        &mut self,
        slot: usize,
        step: u64,
        outbox: &mut dyn Outbox<Signal>,
    ) -> Result<(), Failure> {
        let (plan, Lessons { data, scaling, .. }) = (&*self.plan, &self.lessons);
        let (rows, width) = (Self::rows(&self.epoch, self.lessons.batch, step), plan.outputs.len());
        let Batch { outputs, span, .. } = &self.batches[slot];
        let (targets, errors) =
            (self.targets.sized(outputs.len()), self.errors.sized(outputs.len()));
        data.write_scaled_targets(rows, scaling, targets);
        let total = catch_panic(|| plan.loss.evaluate_all(outputs, targets, errors, width));
        let total =
            total.map_err(|message| plan.loss_failure(step, None, Cause::Panic(message)))?;
        if !total.is_finite() || first_not_finite(errors).is_some() {
            // NaN sorts above infinity here.
            let worst =
                errors.iter().enumerate().rev().max_by_key(|(_, error)| error.abs().to_bits());
            return Err(plan.loss_failure(
                step,
                worst.map(|(at, _)| at % width),
                Cause::NotFinite("loss"),
            ));
        }
        let (batch, time) = (rows.len(), self.progress.clock);
        if batch > 1 {
            errors.iter_mut().for_each(|error| *error /= batch as f32);
        }
        self.progress.epoch_loss += total;
        self.progress.samples += batch as u64;
        tracing::debug!(parent: span, loss = total / batch as f64, "scored");
        if let Some(observer) = plan.observer(outbox) {
            observer.observe(&Event::Scored { step, time, loss: total / batch as f64 });
        }
        outbox.post(Topic::Errors.channel(), step, &mut |signal| {
            (signal.batch, signal.time) = (batch, time);
            transpose(errors, batch, width, signal.rows.sized(errors.len()), batch);
        });
        Ok(())
    }
}

impl Coordinator<Signal> for Teacher {
    fn start(&mut self, outbox: &mut dyn Outbox<Signal>) -> Result<(), Failure> {
        (0..self.batches.len()).for_each(|slot| self.feed(slot, outbox));
        Ok(())
    }

    #[inline]
    fn handle(
        &mut self,
        Delivery { channel, step, message }: Delivery<Signal>,
        outbox: &mut dyn Outbox<Signal>,
    ) -> Result<(), Failure> {
        let Some(slot) = self.batches.iter().position(|batch| batch.step == Some(step)) else {
            return Ok(());
        };
        if self.plan.filter.is_some() {
            self.progress.clock = self.progress.clock.max(message.time + 1);
        }
        let Topic::Values(layer) = Topic::of(channel) else {
            if let Some(observer) = self.plan.observer(outbox) {
                observer.observe(&Event::Finished { step });
            }
            self.progress.steps += 1;
            self.control.set_steps(self.progress.steps);
            self.feed(slot, outbox);
            return Ok(());
        };
        let batch = &mut self.batches[slot];
        let outputs = batch.outputs.sized(message.batch * self.plan.outputs.len());
        self.plan.place_outputs(layer, &message, outputs);
        batch.unheard -= 1;
        if batch.unheard == 0 { self.score(slot, step, outbox) } else { Ok(()) }
    }
}
