//! A group that spans the whole network. Only the coordinator's messages leave or enter it; its
//! members read each other's values, deltas and weights in place.

use std::sync::Arc;

use super::flight::{Flight, Scratch, Turn, neuron_span};
use super::heard::{Deltas, Heard, Values};
use super::layout::{Layout, Panel};
use super::part::report_done;
use super::plan::{Learning, Plan, Topic};
use super::signal::Signal;
use super::tier::Tier;
use crate::actor::Failure;
use crate::actor::protocol::{Delivery, Outbox};
use crate::kernel::buffer::Buffer;
use crate::kernel::transpose::transpose;
use crate::model::Network;

/// It has one step in flight at a time.
#[derive(Clone)]
pub(super) struct Whole {
    plan: Arc<Plan>,
    /// From layer 1 on, each with one flight.
    pub tiers: Vec<Tier>,
    /// Each tier's values by sample, if a dense link reads them that way and the batch has several.
    turned: Vec<Buffer>,
    /// Kept for the update.
    inputs: Option<Arc<Signal>>,
}

/// One tier's view of the others.
struct Neighbours<'a> {
    inputs: &'a Signal,
    errors: Option<&'a Signal>,
    earlier: &'a [Tier],
    later: &'a [Tier],
    turned: &'a [Buffer],
    batch: usize,
}

impl Heard for Neighbours<'_> {
    #[inline(always)]
    fn values(&self, panel: &Panel) -> Option<Values<'_>> {
        let Some(index) = panel.source().checked_sub(1) else { return Some(self.inputs.values()) };
        let source = &self.earlier[index];
        let rows = source.flights[0].work.values(source.layout.len() * self.batch);
        let by_sample = if self.batch == 1 { rows } else { &self.turned[index] };
        Some(Values { rows, by_sample, is_personal: false })
    }

    #[inline(always)]
    fn messages(&self) -> &[Option<Arc<Signal>>] {
        &[]
    }

    #[inline(always)]
    fn errors(&self) -> Option<&Signal> {
        self.errors
    }

    #[inline(always)]
    fn each_answer(&self, layout: &Layout, mut take: impl FnMut(Deltas<'_>)) {
        for &index in &layout.stage.outgoing {
            let link = &layout.plan.links[index];
            let target = &self.later[link.target - layout.layer - 1];
            let deltas = target.flights[0].work.deltas(link.target_len * self.batch);
            let weights = target.body.feedback().unwrap_or(&target.body.parameters);
            for panel in target.layout.panels_of(index - target.layout.stage.incoming.start) {
                let (rows, weights) = (&deltas[panel.rows(self.batch)], &weights[panel.weights()]);
                take(match panel.is_sparse {
                    true => Deltas::Sparse { rows, weights, link },
                    false => Deltas::Dense { rows, weights, terms: panel.width() },
                });
            }
        }
    }
}

impl Whole {
    pub fn new(plan: &Arc<Plan>, network: &Network) -> Self {
        let tier = |layer: usize| Tier {
            flights: vec![Flight::default()],
            ..Tier::new(plan, network, layer, 0..plan.stages[layer].ids.len())
        };
        let tiers: Vec<_> = (1..plan.stages.len()).map(tier).collect();
        let turned = vec![Buffer::default(); tiers.len()];
        Self { plan: Arc::clone(plan), tiers, turned, inputs: None }
    }

    pub fn handle(
        &mut self,
        Delivery { channel, step, message }: Delivery<Signal>,
        scratch: &mut Scratch,
        outbox: &mut dyn Outbox<Signal>,
    ) -> Result<(), Failure> {
        let Self { plan, tiers, turned, inputs } = self;
        let _span = neuron_span(&tiers[0].layout, step);
        // The same code twice: knowing that there is one sample removes most of its bookkeeping.
        if channel != Topic::Errors.channel() {
            let mut pass = Pass { tiers, turned, inputs: &message, scratch };
            match message.batch {
                1 => pass.forward(step, 1, outbox)?,
                batch => pass.forward(step, batch, outbox)?,
            }
            *inputs = plan.learning.is_some().then_some(message);
        } else if let (Some(learning), Some(inputs)) = (&plan.learning, inputs.take()) {
            let mut pass = Pass { tiers, turned, inputs: &inputs, scratch };
            match message.batch {
                1 => pass.backward(learning, &message, 1)?,
                batch => pass.backward(learning, &message, batch)?,
            }
            report_done(step, 0, outbox);
        }
        Ok(())
    }
}

/// The group at work on one message.
struct Pass<'a> {
    tiers: &'a mut [Tier],
    turned: &'a mut [Buffer],
    inputs: &'a Signal,
    scratch: &'a mut Scratch,
}

impl Pass<'_> {
    #[inline(always)]
    fn turn<'t>(
        &'t mut self,
        index: usize,
        errors: Option<&'t Signal>,
        batch: usize,
    ) -> Turn<'t, Neighbours<'t>> {
        let (earlier, rest) = self.tiers.split_at_mut(index);
        let (ours, later) = rest.split_at_mut(1);
        let Tier { layout, body, flights } = &mut ours[0];
        let (inputs, turned) = (self.inputs, &*self.turned);
        let heard = Neighbours { inputs, errors, earlier, later, turned, batch };
        Turn { layout, body, work: &mut flights[0].work, heard, scratch: self.scratch, batch }
    }

    #[inline(always)]
    fn forward(
        &mut self,
        step: u64,
        batch: usize,
        outbox: &mut dyn Outbox<Signal>,
    ) -> Result<(), Failure> {
        for index in 0..self.tiers.len() {
            let mut turn = self.turn(index, None, batch);
            turn.work.step = step;
            turn.fire()?;
            let Tier { layout, flights, .. } = &self.tiers[index];
            let values = || flights[0].work.values(layout.len() * batch);
            if batch > 1 && layout.stage.is_turned {
                let turned = self.turned[index].sized(values().len());
                transpose(values(), layout.len(), batch, turned, layout.len());
            }
            if !layout.stage.output_slots.is_empty() {
                outbox.post(Topic::Values(layout.layer).channel(), step, &mut |signal| {
                    signal.put_rows(0..layout.len(), layout.len(), batch, values());
                });
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn backward(
        &mut self,
        learning: &Learning,
        errors: &Signal,
        batch: usize,
    ) -> Result<(), Failure> {
        // The tiers from here on have updated.
        let mut updated = self.tiers.len();
        for index in (0..self.tiers.len()).rev() {
            let found = self.turn(index, Some(errors), batch).find_deltas(|_| {});
            let layer = index + 1;
            while updated > index {
                let is_due = match found {
                    // All its sources have read its weights as they were.
                    Ok(()) => self.tiers[updated - 1].layout.stage.last_reader >= layer,
                    // A later layer's weights would have failed first.
                    Err(_) => updated - 1 > index,
                };
                if !is_due {
                    break;
                }
                updated -= 1;
                let mut turn = self.turn(updated, None, batch);
                turn.update(learning)?;
                turn.body.finished += 1;
            }
            found?;
        }
        Ok(())
    }
}
