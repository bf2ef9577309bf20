//! The one actor of a simulation. A neuron is a group of one.

use std::ops::Range;
use std::sync::Arc;

use super::dendrites::Context;
use super::learning::Pairings;
use super::message::{ORDERS, VOLLEYS, Volley};
use super::{Block, Snapshot, SynapseState};
use crate::actor::fault::FaultFilter;
use crate::actor::protocol::{
    Actor, Address, Channel, Content, Delivery, Envelope, Outbox, Synaptic,
};
use crate::actor::{Failure, Signals, Traffic};
use crate::model::spiking::plan::Plan;

/// What all groups of a run share.
pub(crate) struct Setting {
    pub plan: Arc<Plan>,
    /// Only for groups of one.
    pub faults: Option<Arc<FaultFilter>>,
    /// Steps between exchanges: no synapse has a shorter delay.
    pub window: u64,
}

#[derive(Clone)]
pub(crate) struct Group {
    pub setting: Arc<Setting>,
    pub blocks: Vec<Block>,
    now: u64,
    until: u64,
    /// Counted at the receiving end; what is in flight is in the calendars.
    signals: Signals,
    pub traffic: Traffic,
    /// On `sim`, the target of each of the neuron's synapses.
    pub axon: Vec<Address>,
    /// How many signals its latest post holds.
    posted: usize,
}

#[derive(Default)]
pub(crate) struct Scratch {
    firing: Vec<u32>,
    volley: Volley,
    pairings: Pairings,
}

impl Group {
    /// Builds just the neurons of `blocks` and their dendrites. Each block lies in one population.
    pub fn new(setting: Arc<Setting>, blocks: &[Range<u32>], saved: &Snapshot) -> Self {
        let mut signals = Signals::default();
        let blocks =
            blocks.iter().map(|ids| Block::new(&setting.plan, ids.clone(), saved, &mut signals));
        Self {
            blocks: blocks.collect(),
            setting,
            now: saved.now,
            until: saved.now,
            signals,
            traffic: Traffic::default(),
            axon: Vec::new(),
            posted: 0,
        }
    }

    pub fn signals(&self) -> Signals {
        let dendrites = self.blocks.iter().flat_map(|block| &block.dendrites);
        Signals {
            in_flight: dendrites.map(|dendrites| dendrites.in_flight()).sum(),
            ..self.signals
        }
    }

    /// The source of each dendrite.
    pub fn sources(&self) -> impl Iterator<Item = u32> {
        let rows = self.blocks.iter().flat_map(|b| &b.dendrites).flat_map(|d| d.store.rows());
        rows.flat_map(|(source, row)| row.map(move |_| source))
    }

    /// Has `change` rewrite a block's synapses of one projection, if it has that projection.
    pub fn edit(
        &mut self,
        block: usize,
        projection: usize,
        change: impl FnOnce(&mut Vec<SynapseState>),
    ) {
        let mut dendrites = self.blocks[block].dendrites.iter_mut();
        if let Some(dendrites) = dendrites.find(|dendrites| dendrites.projection == projection) {
            dendrites.edit(&self.setting.plan.projections[projection], &mut self.signals, change);
        }
    }
}

impl Actor for Group {
    type Message = Volley;
    type Scratch = Scratch;

    fn handle(
        &mut self,
        delivery: Delivery<Volley>,
        Scratch { firing, volley, pairings }: &mut Scratch,
        outbox: &mut dyn Outbox<Volley>,
    ) -> Result<(), Failure> {
        let mut context = Context {
            plan: &self.setting.plan,
            faults: self.setting.faults.as_deref(),
            observer: outbox.observer(),
            signals: &mut self.signals,
            traffic: &mut self.traffic,
            pairings,
        };
        if delivery.channel == ORDERS {
            self.until = delivery.step;
        } else {
            for block in &mut self.blocks {
                block.receive(&delivery.message.signals, self.now, &mut context);
            }
        }
        drop(delivery);
        if self.now == self.until {
            return Ok(());
        }
        let end = self.until.min(self.now + self.setting.window);
        volley.signals.clear();
        volley.readings.clear();
        let mut failures = Vec::new();
        for block in &mut self.blocks {
            let mut steps = self.now + 1..=end;
            failures.extend(
                steps.try_for_each(|step| block.advance(step, firing, volley, &mut context)).err(),
            );
        }
        failures.into_iter().min().map_or(Ok(()), Err)?;
        (self.now, self.posted) = (end, volley.signals.len());
        outbox.post(VOLLEYS, end, &mut |shared| {
            shared.sent_at = end;
            shared.signals.extend(&volley.signals);
            shared.readings.extend(&volley.readings);
        });
        Ok(())
    }
}

impl Synaptic for Group {
    /// A signal reaches its receiver at the next exchange, and waits out its delay there.
    fn envelopes(&self, posted: &Delivery<Volley>, envelopes: &mut Vec<Envelope>) {
        let (channel, step, content) = (posted.channel, posted.step, Content::Signal);
        let Some(from) = self.blocks.first().map(|block| block.ids.start) else { return };
        for _ in 0..self.posted {
            let envelope = |&to| Envelope { from, to, channel, step, time: step + 1, content };
            envelopes.extend(self.axon.iter().map(envelope));
        }
    }

    fn awaited(&self, _: Channel) -> u32 {
        0
    }
}
