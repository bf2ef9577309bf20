//! The receiving end of one projection: signals come in, teach its synapses, and wait out their delay.

use super::Signal;
use super::calendar::{Calendar, Parcel};
use super::delivery::{LINE, prefetch};
use super::learning::{History, Pairings};
use super::store::Store;
use crate::actor::fault::{Arrival, Direction, Duplicates, Fate, FaultFilter};
use crate::actor::{Event, Observer, Signals, Traffic};
use crate::model::spiking::plan::{LearningPlan, Plan};

#[derive(Clone, Debug)]
pub(super) struct Dendrites {
    pub projection: usize,
    pub store: Store,
    pub calendar: Calendar,
    /// Empty unless a rule learns from the targets' spikes.
    pub history: History,
    /// Whether a user has changed the synapses.
    pub edited: bool,
}

/// What a group's blocks share while it handles a message.
pub(super) struct Context<'a> {
    pub plan: &'a Plan,
    pub faults: Option<&'a FaultFilter>,
    pub observer: Option<&'a dyn Observer>,
    pub signals: &'a mut Signals,
    pub traffic: &'a mut Traffic,
    pub pairings: &'a mut Pairings,
}

impl Context<'_> {
    #[inline]
    pub fn tell<'e>(&self, event: impl FnOnce() -> Event<'e>) {
        if let Some(observer) = self.observer {
            observer.observe(&event());
        }
    }
}

impl Dendrites {
    /// Puts a signal on its way. With faults, `fates` has one arrival for each of its synapses.
    #[inline]
    pub fn receive(
        &mut self,
        signal: &Signal,
        settled: u64,
        fates: &mut std::slice::Iter<'_, Arrival>,
        context: &mut Context<'_>,
    ) {
        let row = self.store.row(signal.neuron);
        if row.is_empty() {
            return;
        }
        context.signals.sent += row.len() as u64;
        let Signal { step, neuron: sender, value } = *signal;
        let learning = self.spike_rule(context.plan);
        if context.faults.is_some() || learning.is_some() && context.observer.is_some() {
            for index in row {
                let fate = fates.next().map_or(Fate::CLEAN, |arrival| arrival.fate);
                self.receive_one(index, signal, settled, fate, context);
            }
            return;
        }
        if let Some(learning) = learning {
            for &target in &self.store.targets[row.clone()] {
                self.history.0[usize::from(target)].last().into_iter().for_each(prefetch);
            }
            let signal = (step, value, settled);
            self.history.learn(learning, &mut self.store, row.clone(), signal, context.pairings);
        }
        let (store, mut first) = (&self.store, row.start);
        let mut send = |count: usize, delay: u16| {
            let synapses = first..first + count;
            first += count;
            let weights = learning.map(|_| &store.weights[synapses.clone()]);
            let parcel = Parcel::new(synapses, sender, delay.into(), value);
            self.calendar.push(step + u64::from(delay), parcel, weights);
        };
        if store.delays.is_empty() {
            if store.delay == 1 {
                store.targets[row.clone()].iter().step_by(LINE).take(3).for_each(prefetch);
            }
            send(row.len(), store.delay);
        } else {
            store.delays[row].chunk_by(|a, b| a == b).for_each(|alike| send(alike.len(), alike[0]));
        }
    }

    /// The rule that learns when a signal is sent, if there is one.
    #[inline]
    fn spike_rule<'p>(&self, plan: &'p Plan) -> Option<&'p LearningPlan> {
        (!self.history.0.is_empty()).then(|| plan.projections[self.projection].learning.as_ref())?
    }

    #[inline]
    fn receive_one(
        &mut self,
        index: usize,
        &Signal { step, neuron: sender, mut value }: &Signal,
        settled: u64,
        fate: Fate,
        context: &mut Context<'_>,
    ) {
        let (target, mut copies) = (self.store.target(index), 1);
        if let Some(faults) = context.faults {
            context.traffic.record(&fate);
            if fate.noise > 0.0 {
                let standard = faults.noise(sender, target, Direction::Forward, step).next();
                value += f64::from(fate.noise * standard.unwrap_or(0.0));
            }
            let used = [if fate.lost.is_some() { 0.0 } else { value as f32 }];
            if fate != Fate::CLEAN {
                let (from, to, direction) = (sender, target, Direction::Forward);
                context.tell(|| Event::Disturbed {
                    from,
                    to,
                    direction,
                    step,
                    sent_at: step,
                    fate,
                    weight: self.store.weight(index) as f32,
                    used: &used,
                });
            }
            if fate.lost.is_some() {
                context.signals.dropped += 1;
                return;
            }
            context.signals.duplicated += u64::from(fate.duplicated);
            match faults.duplicates() {
                Duplicates::Add => copies += usize::from(fate.duplicated),
                Duplicates::Ignore => context.signals.delivered += u64::from(fate.duplicated),
            }
        }
        let (learning, synapse) = (self.spike_rule(context.plan), index..index + 1);
        if let Some(learning) = learning {
            let (before, signal) = (self.store.weights[index], (step, value, settled));
            self.history.learn(
                learning,
                &mut self.store,
                synapse.clone(),
                signal,
                context.pairings,
            );
            let after = self.store.weights[index];
            context.tell(|| Event::Reweighted { source: sender, target, step, before, after });
        }
        let lag = (u64::from(self.store.delay(index)) + fate.delay - 1).min(u32::MAX.into());
        let weights = learning.map(|_| &self.store.weights[synapse.clone()]);
        let parcel = Parcel::new(synapse, sender, lag as u32, value);
        (0..copies).for_each(|_| self.calendar.push(step + lag, parcel, weights));
    }

    /// Lets the synapses that a signal reached in `step` learn from their targets' `rates`.
    pub fn learn_from_rates(&mut self, step: u64, rates: &[Signal], context: &mut Context<'_>) {
        let Some(learning) = &context.plan.projections[self.projection].learning else { return };
        let (store, posts) = (&mut self.store, &mut context.pairings.posts);
        for parcel in self.calendar.due(step).iter().flat_map(|day| &day.parcels) {
            posts.clear();
            posts.extend(store.targets[parcel.synapses()].iter().map(|&position| {
                let target = store.first_target + u32::from(position);
                // A neuron's rate is at its own position, unless some emitted none.
                let own = rates.get(usize::from(position)).filter(|rate| rate.neuron == target);
                let search =
                    || rates.binary_search_by_key(&target, |r| r.neuron).ok().map(|p| &rates[p]);
                own.or_else(search).map_or(0.0, |rate| rate.value)
            }));
            let before = context.observer.map(|_| store.weights[parcel.synapses()].to_vec());
            learning.rule.on_pres(&mut store.weights[parcel.synapses()], parcel.value, posts);
            let Some((observer, before)) = context.observer.zip(before) else { continue };
            for (index, before) in parcel.synapses().zip(before) {
                let (source, target, after) =
                    (parcel.sender, store.target(index), store.weights[index]);
                observer.observe(&Event::Reweighted { source, target, step, before, after });
            }
        }
    }

    pub fn in_flight(&self) -> u64 {
        self.calendar.iter().map(|(_, parcel)| u64::from(parcel.count)).sum()
    }
}
