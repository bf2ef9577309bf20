//! Taking dendrites apart and putting them together: for snapshots, edits and regrowth.

use std::collections::BTreeSet;
use std::ops::Range;

use super::calendar::{Calendar, Parcel};
use super::dendrites::{Context, Dendrites};
use super::learning::History;
use super::state::share;
use super::store::Store;
use super::{Flight, PostSpike, ProjectionState, SynapseState};
use crate::actor::{Event, Signals};
use crate::model::spiking::plan::{Plan, ProjectionPlan};
use crate::model::spiking::{Kind, Regrowth, Value};

impl Dendrites {
    /// The dendrites of the neurons `ids`: as `saved`, or else as the description gives them.
    pub fn new(
        plan: &Plan,
        projection: usize,
        ids: &Range<u32>,
        now: u64,
        saved: Option<&ProjectionState>,
        signals: &mut Signals,
    ) -> Self {
        let planned = &plan.projections[projection];
        let listed = saved.and_then(|saved| saved.synapses.as_deref());
        let store = match listed {
            Some(listed) => Store::of(share(listed, ids, |s| s.target), planned, ids.start),
            None => Store::draw(plan, planned, ids.clone(), now),
        };
        let spikes = plan.populations[plan.population_of(ids.start)].model.kind != Kind::Rate;
        let traced = if spikes && planned.learning.is_some() { ids.len() } else { 0 };
        let (calendar, history) = (Calendar::default(), History(vec![Vec::new(); traced]));
        let mut dendrites = Self { projection, store, calendar, history, edited: listed.is_some() };
        if let Some(saved) = saved {
            dendrites.schedule(share(&saved.flights, ids, |flight| flight.target), signals);
            for spike in share(&saved.history, ids, |spike| spike.target) {
                if let Some(spikes) =
                    dendrites.history.0.get_mut((spike.target - ids.start) as usize)
                {
                    spikes.push((spike.step, spike.trace));
                }
            }
        }
        dendrites
    }

    /// Appends its state to that of the blocks before it.
    pub fn save(&self, plan: &Plan, state: &mut ProjectionState) {
        if self.edited || plan.projections[self.projection].changes() {
            state.synapses.get_or_insert_default().append(&mut self.store.list(|_| true));
        }
        let mut flights = self.flights();
        flights.sort_by_key(|flight| flight.target);
        state.flights.append(&mut flights);
        for (target, spikes) in (self.store.first_target..).zip(&self.history.0) {
            state.history.extend(spikes.iter().map(|&(step, trace)| PostSpike {
                target,
                step,
                trace,
            }));
        }
    }

    fn flights(&self) -> Vec<Flight> {
        let store = &self.store;
        let flights = self.calendar.iter().flat_map(|(day, parcel)| {
            let (Parcel { sender: source, lag, value, .. }, arrival) = (*parcel, day.step);
            let row = store.row(source).start;
            parcel.synapses().enumerate().map(move |(offset, index)| {
                let weight = day.sent_weights(parcel).map_or(f64::NAN, |weights| weights[offset]);
                let (target, delay) = (store.target(index), store.delay(index));
                let is_twin =
                    |&other: &usize| (store.target(other), store.delay(other)) == (target, delay);
                let twin = (row..index).rev().take_while(is_twin).count() as u32;
                Flight {
                    source,
                    target,
                    delay,
                    twin,
                    sent: arrival - u64::from(lag),
                    arrival,
                    value,
                    weight,
                }
            })
        });
        flights.collect()
    }

    /// Refills the calendar. A signal whose synapse is gone is dropped.
    fn schedule(&mut self, flights: &[Flight], signals: &mut Signals) {
        let placed = flights.iter().filter_map(|flight| {
            let mut twins = self.store.twins(flight.source, flight.target, flight.delay);
            Some((twins.nth(flight.twin as usize)?, flight))
        });
        let mut placed: Vec<_> = placed.collect();
        signals.dropped += (flights.len() - placed.len()) as u64;
        placed.sort_by_key(|&(index, flight)| (flight.arrival, flight.sent, index));
        self.calendar = Calendar::default();
        for (first, &Flight { source: sender, sent, arrival, value, weight, .. }) in placed {
            let parcel = Parcel::new(first..first + 1, sender, (arrival - sent) as u32, value);
            self.calendar.push(arrival, parcel, (!weight.is_nan()).then_some(&[weight]));
        }
    }

    /// Has `change` rewrite the list of synapses, which ascends by target.
    pub fn edit(
        &mut self,
        planned: &ProjectionPlan,
        signals: &mut Signals,
        change: impl FnOnce(&mut Vec<SynapseState>),
    ) {
        let (mut synapses, flights) = (self.store.list(|_| true), self.flights());
        change(&mut synapses);
        synapses.sort_by_key(|synapse| synapse.target);
        (self.store, self.edited) = (Store::of(&synapses, planned, self.store.first_target), true);
        self.schedule(&flights, signals);
    }

    /// Has each neuron replace its weakest dendrites.
    pub fn regrow(&mut self, regrowth: Regrowth, now: u64, context: &mut Context<'_>) {
        let (plan, observer) = (context.plan, context.observer);
        let planned = &plan.projections[self.projection];
        self.edit(planned, context.signals, |synapses| {
            for dendrites in synapses.chunk_by_mut(|a, b| a.target == b.target) {
                replace_weakest(dendrites, regrowth, now, plan, planned, |old, new| {
                    let (target, step, weight) = (new.target, now, new.weight);
                    let event = Event::Regrown {
                        target,
                        step,
                        pruned: old.source,
                        grown: new.source,
                        weight,
                    };
                    observer.iter().for_each(|observer| observer.observe(&event));
                });
            }
        });
    }
}

fn replace_weakest(
    dendrites: &mut [SynapseState],
    regrowth: Regrowth,
    now: u64,
    plan: &Plan,
    planned: &ProjectionPlan,
    mut replaced: impl FnMut(&SynapseState, &SynapseState),
) {
    let (target, sources) = (dendrites[0].target, &planned.sources);
    let mut stream = planned.regrowth_stream.key(now).key(target.into());
    let mut taken: BTreeSet<u32> = dendrites.iter().map(|synapse| synapse.source).collect();
    taken.extend(&plan.populations[planned.source].removed);
    taken.extend(Some(target).filter(|own| !planned.self_connections && sources.contains(own)));
    // Equal weights are taken in a drawn order, or the lowest ids would always go.
    let mut weakest: Vec<_> = (0..dendrites.len())
        .map(|index| (dendrites[index].weight.abs().to_bits(), stream.bits(), index))
        .collect();
    weakest.sort_unstable();
    let count = (regrowth.fraction * dendrites.len() as f64).round() as usize;
    for &(.., index) in weakest.iter().take(count.min(sources.len().saturating_sub(taken.len()))) {
        let old = dendrites[index];
        if regrowth.below.is_some_and(|below| old.weight.abs() >= below) {
            break;
        }
        let mut draw = || sources.start + (stream.bits() % sources.len() as u64) as u32;
        let mut source = draw();
        while !taken.insert(source) {
            source = draw();
        }
        // Listed values are drawn from at random; the new synapse keeps the old one's delay.
        let listed = if let Value::Each(weights) = &planned.weight { weights.len() } else { 1 };
        let weight = regrowth.weight.unwrap_or_else(|| match listed {
            0 => old.weight,
            _ => planned.draw_weight((stream.bits() % listed as u64) as usize, &mut stream),
        });
        dendrites[index] = SynapseState { source, weight, last_pre: now, pre_trace: 0.0, ..old };
        replaced(&old, &dendrites[index]);
    }
}
