//! Which neurons form a group, where it lives, and who hears whom.

use std::ops::Range;
use std::sync::Arc;

use super::cost::cut;
use super::group::Members;
use super::plan::{Plan, Topic};
use crate::actor::protocol::{Address, COORDINATOR, Route};
use crate::model::Network;

/// The dendrites' own deltas that a group may hold and still find in its core's cache.
const CACHED_SHARES: usize = 1 << 16;

/// The groups of a run, in the order of their addresses.
pub(crate) struct Placement {
    pub groups: Vec<Members>,
    /// Each group's thread.
    pub homes: Vec<usize>,
    /// Each group's rank.
    pub ranks: Vec<usize>,
}

impl Placement {
    /// One group for each neuron.
    pub fn lone(network: &Network) -> Self {
        let layers = network.layers.iter().enumerate();
        let groups = layers
            .flat_map(|(l, layer)| (0..layer.ids.len()).map(move |n| Members::Part(l, n..n + 1)));
        Self { groups: groups.collect(), homes: Vec::new(), ranks: Vec::new() }
    }

    /// Splits each layer evenly among the ranks, and each rank's part among as many of its threads
    /// as that can keep busy, or into groups of `size`. If no split pays, one group takes all.
    pub fn split(
        network: &Network,
        plan: &Plan,
        (ranks, threads): (usize, usize),
        size: Option<usize>,
    ) -> Self {
        let load = plan.load(network);
        // Only messages can wait out a delay, or hold each dendrite's own delta.
        let needs_messages =
            network.has_delays() || plan.stages.iter().any(|stage| stage.per_dendrite);
        if !needs_messages && ranks == 1 && size.is_none() && !load.gains_from(threads) {
            return Self { groups: vec![Members::Whole], homes: vec![0], ranks: vec![0] };
        }
        let mut placement = Self { groups: Vec::new(), homes: Vec::new(), ranks: Vec::new() };
        for (layer, stage) in plan.stages.iter().enumerate().skip(1) {
            let neurons = stage.ids.len();
            let shares = if size.is_some() { 1 } else { load.best_split(layer, ranks, threads).0 };
            let links = plan.links[stage.incoming.clone()].iter();
            let dendrites: usize = links.map(|link| link.synapses(&(0..1)).len()).sum();
            let cached = (CACHED_SHARES / (dendrites * plan.batch).max(1)).max(1);
            let most =
                size.unwrap_or(if stage.per_dendrite && plan.learns() { cached } else { neurons });
            for rank in 0..ranks {
                let part = rank * neurons / ranks..(rank + 1) * neurons / ranks;
                for (home, share) in cut(part, shares).enumerate() {
                    for (turn, first) in share.clone().step_by(most).enumerate() {
                        let neurons = first..share.end.min(first.saturating_add(most));
                        placement.groups.push(Members::Part(layer, neurons));
                        placement.homes.push(if size.is_some() { turn % threads } else { home });
                        placement.ranks.push(rank);
                    }
                }
            }
        }
        placement
    }

    /// The senders and listeners of every channel.
    pub fn routes(&self, plan: &Plan) -> Arc<[Route]> {
        let members = |layer: usize| {
            let start = |layer| {
                self.groups
                    .partition_point(|group| matches!(group, Members::Part(l, _) if *l < layer))
                    as Address
            };
            start(layer)..start(layer + 1)
        };
        let layers = 0..plan.stages.len();
        let last =
            Topic::Values(layers.end).channel().max(Topic::Deltas(plan.links.len()).channel());
        let mut routes = vec![Route::default(); last as usize];
        let mut add = |topic: Topic, senders: Vec<Address>, listeners: Vec<Address>| {
            routes[topic.channel() as usize] = Route { senders, listeners };
        };
        if self.groups == [Members::Whole] {
            let outputs = plan.output_stages.iter().map(|&layer| Topic::Values(layer));
            outputs.chain([Topic::Done]).for_each(|topic| add(topic, vec![0], vec![COORDINATOR]));
            add(Topic::Values(0), vec![COORDINATOR], vec![0]);
            add(Topic::Errors, vec![COORDINATOR], vec![0]);
            return routes.into();
        }
        add(Topic::Feed, vec![COORDINATOR], members(0).collect());
        for (layer, stage) in plan.stages.iter().enumerate() {
            let mut targets: Vec<_> =
                stage.outgoing.iter().map(|&l| plan.links[l].target).collect();
            targets.dedup();
            let coordinator = (!stage.output_slots.is_empty()).then_some(COORDINATOR);
            let listeners = targets.into_iter().flat_map(members).chain(coordinator).collect();
            let is_fed = layer == 0 && !plan.lone;
            let senders = if is_fed { vec![COORDINATOR] } else { members(layer).collect() };
            add(Topic::Values(layer), senders, listeners);
        }
        if plan.learning.is_some() {
            for (index, link) in plan.links.iter().enumerate().filter(|(_, link)| link.source > 0) {
                add(
                    Topic::Deltas(index),
                    members(link.target).collect(),
                    members(link.source).collect(),
                );
            }
            let hearing = layers.skip(1).filter(|&layer| plan.stages[layer].hears_errors());
            add(Topic::Errors, vec![COORDINATOR], hearing.flat_map(members).collect());
            let reporting = (0..).zip(&self.groups).filter(
                |(_, group)| matches!(group, Members::Part(l, n) if plan.reports_done(*l, n)),
            );
            add(Topic::Done, reporting.map(|(address, _)| address).collect(), vec![COORDINATOR]);
        }
        routes.into()
    }
}

impl Plan {
    /// The synapses that leave some neurons of a layer.
    pub(super) fn fan_out(&self, layer: usize, neurons: &Range<usize>) -> usize {
        self.stages[layer].outgoing.iter().map(|&l| self.links[l].branches(neurons).len()).sum()
    }

    /// Whether nobody else can vouch that the neurons have finished a step. An input's listeners
    /// do. So do the groups that a layer sends deltas to, as each waits for the whole layer; a lone
    /// neuron on `sim` waits only for its own synapses.
    #[inline]
    pub(super) fn reports_done(&self, layer: usize, neurons: &Range<usize>) -> bool {
        match self.links[self.stages[layer].incoming.clone()].last() {
            Some(last) => self.lone || last.source == 0,
            None => self.fan_out(layer, neurons) == 0,
        }
    }
}
