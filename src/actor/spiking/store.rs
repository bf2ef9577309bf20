//! The synapses of one projection onto one block, in rows by source.

use std::ops::Range;

use super::SynapseState;
use crate::model::spiking::plan::{Plan, ProjectionPlan};

/// Within a row, synapses are ordered by delay, then target, then age. With one weight and one
/// delay for all, each takes two bytes.
#[derive(Clone, Debug, Default)]
pub(super) struct Store {
    first_source: u32,
    /// The sources that have a row, or `None` if all do.
    listed: Option<Vec<u32>>,
    starts: Vec<u32>,
    pub first_target: u32,
    pub targets: Vec<u16>,
    /// Empty if all have `weight`.
    pub weights: Vec<f64>,
    pub weight: f64,
    /// Empty if all have `delay`.
    pub delays: Vec<u16>,
    pub delay: u16,
    /// The step of the last signal and the trace after it; empty without a rule.
    pub traces: Vec<(u64, f64)>,
}

/// Synapses in the order of their targets, which can be gone through more than once.
trait Supply {
    fn sources(&self, take: impl FnMut(u32));
    fn synapses(&self, take: impl FnMut(SynapseState));
}

struct Drawn<'a> {
    plan: &'a Plan,
    projection: &'a ProjectionPlan,
    ids: Range<u32>,
    now: u64,
}

impl Supply for Drawn<'_> {
    fn sources(&self, mut take: impl FnMut(u32)) {
        for target in self.ids.clone() {
            self.projection.for_each_source(self.plan, target, |source, _| take(source));
        }
    }

    fn synapses(&self, mut take: impl FnMut(SynapseState)) {
        let varies =
            self.projection.weight.constant().is_none() || !self.projection.has_one_delay();
        let mut stream = self.projection.value_stream;
        let shared = (!varies).then(|| self.projection.draw(0, &mut stream));
        for target in self.ids.clone() {
            let stream = self.projection.value_stream.key(target.into());
            self.projection.for_each_source(self.plan, target, |source, ordinal| {
                // Keyed by the synapse, so that removing a neuron leaves the others' values alone.
                let own = || stream.key(source.into()).key(ordinal as u64);
                let (weight, delay) =
                    shared.unwrap_or_else(|| self.projection.draw(ordinal, &mut own()));
                take(SynapseState {
                    source,
                    target,
                    delay,
                    weight,
                    last_pre: self.now,
                    pre_trace: 0.0,
                });
            });
        }
    }
}

impl Supply for [SynapseState] {
    fn sources(&self, mut take: impl FnMut(u32)) {
        self.iter().for_each(|synapse| take(synapse.source));
    }

    fn synapses(&self, take: impl FnMut(SynapseState)) {
        self.iter().copied().for_each(take);
    }
}

impl Store {
    /// Expands the wiring rule for the targets `ids`.
    pub fn draw(plan: &Plan, projection: &ProjectionPlan, ids: Range<u32>, now: u64) -> Self {
        let expected = (projection.in_degree() * ids.len() as f64) as usize;
        let delay = projection.has_one_delay().then_some(projection.least_delay as u16);
        let (first, supply) = (ids.start, Drawn { plan, projection, ids, now });
        Self::fill(&supply, projection, first, expected, projection.weight.constant(), delay)
    }

    /// Takes synapses that ascend by target.
    pub fn of(synapses: &[SynapseState], projection: &ProjectionPlan, first_target: u32) -> Self {
        let first = synapses.first().copied().unwrap_or_default();
        let weight = synapses.iter().all(|s| s.weight == first.weight).then_some(first.weight);
        let delay = synapses.iter().all(|s| s.delay == first.delay).then_some(first.delay);
        Self::fill(synapses, projection, first_target, synapses.len(), weight, delay)
    }

    /// A counting sort, which needs no room beyond the result.
    fn fill(
        supply: &(impl Supply + ?Sized),
        projection: &ProjectionPlan,
        first_target: u32,
        expected: usize,
        weight: Option<f64>,
        delay: Option<u16>,
    ) -> Self {
        let mut store = Self {
            first_source: projection.sources.start,
            first_target,
            weight: weight.unwrap_or(0.0),
            delay: delay.unwrap_or(0),
            ..Self::default()
        };
        if expected < projection.sources.len() / 2 {
            let mut listed = Vec::with_capacity(expected);
            supply.sources(|source| listed.push(source));
            listed.sort_unstable();
            listed.dedup();
            store.listed = Some(listed);
        }
        let rows = store.listed.as_ref().map_or(projection.sources.len(), Vec::len);
        let mut starts = vec![0_u32; rows + 2];
        supply.sources(|source| starts[store.row_of(source).unwrap_or(0) + 2] += 1);
        (2..rows + 2).for_each(|row| starts[row] += starts[row - 1]);
        let (count, learns) = (starts[rows + 1] as usize, projection.learning.is_some());
        store.targets = vec![0; count];
        store.weights = vec![0.0; if learns || weight.is_none() { count } else { 0 }];
        store.delays = vec![0; if delay.is_none() { count } else { 0 }];
        store.traces = vec![(0, 0.0); if learns { count } else { 0 }];
        supply.synapses(|synapse| {
            let next = &mut starts[store.row_of(synapse.source).unwrap_or(0) + 1];
            store.put(*next as usize, &synapse);
            *next += 1;
        });
        starts.pop();
        store.starts = starts;
        if delay.is_none() {
            store.sort_by_delay();
        }
        store
    }

    fn sort_by_delay(&mut self) {
        fn reorder<T: Copy>(all: &mut [T], row: &Range<usize>, order: &[u64], spare: &mut Vec<T>) {
            let Some(row) = all.get_mut(row.clone()) else { return };
            spare.clear();
            spare.extend(order.iter().map(|&key| row[key as u32 as usize]));
            row.copy_from_slice(spare);
        }
        let (mut order, mut shorts, mut weights, mut traces) = (vec![], vec![], vec![], vec![]);
        for row in self.starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize) {
            order.clear();
            let delays = self.delays[row.clone()].iter();
            order.extend(delays.zip(0..).map(|(&delay, at)| u64::from(delay) << 32 | at));
            order.sort_unstable();
            reorder(&mut self.targets, &row, &order, &mut shorts);
            reorder(&mut self.delays, &row, &order, &mut shorts);
            reorder(&mut self.weights, &row, &order, &mut weights);
            reorder(&mut self.traces, &row, &order, &mut traces);
        }
    }

    #[inline(always)]
    fn put(&mut self, index: usize, synapse: &SynapseState) {
        self.targets[index] = (synapse.target - self.first_target) as u16;
        if let Some(weight) = self.weights.get_mut(index) {
            *weight = synapse.weight;
        }
        if let Some(delay) = self.delays.get_mut(index) {
            *delay = synapse.delay;
        }
        if let Some(trace) = self.traces.get_mut(index) {
            *trace = (synapse.last_pre, synapse.pre_trace);
        }
    }

    pub fn get(&self, source: u32, index: usize) -> SynapseState {
        let (last_pre, pre_trace) = self.traces.get(index).copied().unwrap_or_default();
        let (target, delay, weight) = (self.target(index), self.delay(index), self.weight(index));
        SynapseState { source, target, delay, weight, last_pre, pre_trace }
    }

    #[inline(always)]
    fn row_of(&self, source: u32) -> Option<usize> {
        match &self.listed {
            None => Some(source.wrapping_sub(self.first_source) as usize),
            Some(listed) => listed.binary_search(&source).ok(),
        }
    }

    /// The synapses of a source; none if it is not one of the projection's.
    #[inline]
    pub fn row(&self, source: u32) -> Range<usize> {
        match self.row_of(source).and_then(|row| self.starts.get(row..row + 2)) {
            Some(&[start, end]) => start as usize..end as usize,
            _ => 0..0,
        }
    }

    /// Each source with its synapses.
    pub fn rows(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        self.starts.windows(2).enumerate().map(|(row, ends)| {
            let source = self.listed.as_ref().map_or(self.first_source + row as u32, |l| l[row]);
            (source, ends[0] as usize..ends[1] as usize)
        })
    }

    #[inline]
    pub fn target(&self, index: usize) -> u32 {
        self.first_target + u32::from(self.targets[index])
    }

    #[inline]
    pub fn weight(&self, index: usize) -> f64 {
        self.weights.get(index).copied().unwrap_or(self.weight)
    }

    #[inline]
    pub fn delay(&self, index: usize) -> u16 {
        self.delays.get(index).copied().unwrap_or(self.delay)
    }

    /// The synapses with these ends and this delay, oldest first.
    pub fn twins(&self, source: u32, target: u32, delay: u16) -> Range<usize> {
        fn equal(within: Range<usize>, sorted: &[u16], value: u16) -> Range<usize> {
            let (start, sorted) = (within.start, &sorted[within]);
            start + sorted.partition_point(|&v| v < value)
                ..start + sorted.partition_point(|&v| v <= value)
        }
        let row = match self.delays.is_empty() {
            true if delay != self.delay => 0..0,
            true => self.row(source),
            false => equal(self.row(source), &self.delays, delay),
        };
        equal(row, &self.targets, (target - self.first_target) as u16)
    }

    /// The synapses onto the targets that `chosen` accepts, by target, then source, delay and age.
    pub fn list(&self, chosen: impl Fn(u32) -> bool) -> Vec<SynapseState> {
        let all = self.rows().flat_map(|(source, row)| row.map(move |index| (source, index)));
        let all = all.filter(|&(_, index)| chosen(self.target(index)));
        let mut list: Vec<_> = all.map(|(source, index)| self.get(source, index)).collect();
        list.sort_by_key(|synapse| synapse.target);
        list
    }
}
