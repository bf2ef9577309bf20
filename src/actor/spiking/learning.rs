//! Spike traces, and when a rule is applied.

use std::ops::Range;

use super::store::Store;
use crate::model::spiking::plan::LearningPlan;

/// Postsynaptic spikes wait for a synapse's next signal, but for at most twice this many steps,
/// which bounds the history. It is longer than any delay and exchange together, so no signal
/// travels with another weight for it.
pub(super) const SETTLING_STEPS: u64 = 1 << 16;

/// For each target of a block, its recent spikes: the step, and the trace just after it.
#[derive(Clone, Debug, Default)]
pub(super) struct History(pub Vec<Vec<(u64, f64)>>);

/// Working memory: the traces that a rule is about to be given, so that it is called once for many.
#[derive(Default)]
pub(super) struct Pairings {
    /// For each spike of a target, its synapse and the presynaptic trace.
    spikes: Vec<(usize, f64)>,
    /// For each synapse, the postsynaptic trace.
    pub posts: Vec<f64>,
}

/// The step up to which spikes have been applied to all synapses.
pub(super) fn settled_by(now: u64) -> u64 {
    (now / SETTLING_STEPS).saturating_sub(1) * SETTLING_STEPS
}

impl History {
    pub fn record(&mut self, learning: &LearningPlan, target: usize, step: u64) {
        let spikes = &mut self.0[target];
        let left = |&(last, trace): &(u64, f64)| trace * learning.post_decay.after(step - last);
        spikes.push((step, spikes.last().map_or(0.0, left) + 1.0));
    }

    /// Lists the target's spikes after `settled` and up to `until` that the synapse has not seen.
    /// Gives the spikes up to `until`.
    #[inline(always)]
    fn catch_up(
        &self,
        learning: &LearningPlan,
        store: &Store,
        index: usize,
        [settled, until]: [u64; 2],
        unseen: &mut Vec<(usize, f64)>,
    ) -> &[(u64, f64)] {
        let spikes = &self.0[usize::from(store.targets[index])];
        let (delay, (last_pre, pre_trace)) = (u64::from(store.delay(index)), store.traces[index]);
        let count_up_to = |spikes: &[(u64, f64)], step| {
            spikes.iter().rposition(|spike| spike.0 <= step).map_or(0, |last| last + 1)
        };
        let spikes = &spikes[..count_up_to(spikes, until)];
        let seen = count_up_to(spikes, settled.max(last_pre.saturating_sub(delay)));
        for &(step, _) in &spikes[seen..] {
            unseen.push((index, pre_trace * learning.pre_decay.after(step + delay - last_pre)));
        }
        spikes
    }

    /// Updates some synapses of one source for a signal sent in `step`.
    pub fn learn(
        &self,
        learning: &LearningPlan,
        store: &mut Store,
        synapses: Range<usize>,
        (step, pre, settled): (u64, f64, u64),
        Pairings { spikes: unseen, posts }: &mut Pairings,
    ) {
        unseen.clear();
        posts.resize(synapses.len(), 0.0);
        for (index, post) in synapses.clone().zip(posts.iter_mut()) {
            let until = step.saturating_sub(store.delay(index).into());
            let spikes = self.catch_up(learning, store, index, [settled, until], unseen);
            let earlier = spikes.iter().rfind(|spike| spike.0 < until);
            *post =
                earlier.map_or(0.0, |&(at, trace)| trace * learning.post_decay.after(until - at));
        }
        learning.rule.on_posts(&mut store.weights, unseen);
        learning.rule.on_pres(&mut store.weights[synapses.clone()], pre, posts);
        for (last_pre, trace) in &mut store.traces[synapses] {
            (*last_pre, *trace) = (step, *trace * learning.pre_decay.after(step - *last_pre) + pre);
        }
    }

    /// Applies and forgets old spikes; `now` is a multiple of [`SETTLING_STEPS`].
    pub fn settle(&mut self, learning: &LearningPlan, store: &mut Store, now: u64) {
        let (span, mut unseen) = ([settled_by(now - 1), settled_by(now)], Vec::new());
        for index in 0..store.targets.len() {
            unseen.clear();
            self.catch_up(learning, store, index, span, &mut unseen);
            learning.rule.on_posts(&mut store.weights, &unseen);
        }
        for spikes in &mut self.0 {
            // The last of them still carries the trace.
            spikes.drain(..spikes.partition_point(|spike| spike.0 <= span[1]).saturating_sub(1));
        }
    }
}
