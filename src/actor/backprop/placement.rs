//! Which neurons form a group, where it lives, and who hears whom.

use std::ops::Range;
use std::sync::Arc;

use super::group::Members;
use super::plan::{Plan, Topic};
use crate::actor::protocol::{Address, COORDINATOR, Route};
use crate::model::Network;

/// Groups end on multiples of this, so that their rows of weights fill whole cache lines.
const GRAIN: usize = 16;

/// Work is counted in dense synapses times samples. A share smaller than this takes less time than
/// handing it to another thread.
const LEAST_SHARE: usize = 120_000;

/// Deltas bring their weights, and taking one to another core costs about this much work.
const WEIGHT_FARE: usize = 16;

/// The groups of a run, in the order of their addresses.
pub(crate) struct Placement {
    pub groups: Vec<Members>,
    /// Each group's thread.
    pub homes: Vec<usize>,
    /// Each group's rank.
    pub ranks: Vec<usize>,
}

fn work(network: &Network, layer: usize, batch: usize) -> usize {
    let projections = network.projections[network.incoming(layer)].iter();
    let synapses = projections.map(|p| p.weights.len() * if p.sparse.is_some() { 4 } else { 1 });
    synapses.sum::<usize>().saturating_mul(batch)
}

/// How many threads the heaviest layer can keep busy, if splitting pays at all.
pub(crate) fn worthwhile_threads(
    network: &Network,
    batch: usize,
    lone: bool,
    learns: bool,
) -> usize {
    let sent_back = network.projections.iter().filter(|projection| learns && projection.source > 0);
    let fares = WEIGHT_FARE * sent_back.map(|projection| projection.weights.len()).sum::<usize>();
    let all = (1..network.layers.len()).map(|layer| work(network, layer, batch));
    if all.fold(0, usize::saturating_add) < fares {
        return 1;
    }
    let shares = (1..network.layers.len()).map(|layer| {
        let (work, neurons) = (work(network, layer, batch), network.layers[layer].ids.len());
        // Tasks change threads one by one, so it is the single neuron that must be worth it.
        if lone && work / neurons < LEAST_SHARE / 8 { 1 } else { work / LEAST_SHARE }
    });
    shares.max().unwrap_or(1)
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
    /// as that can keep busy, or into groups of `size`. If that splits nothing, one group takes all.
    pub fn split(
        network: &Network,
        plan: &Plan,
        (ranks, threads): (usize, usize),
        size: Option<usize>,
    ) -> Self {
        let mut placement = Self { groups: Vec::new(), homes: Vec::new(), ranks: Vec::new() };
        for layer in 1..network.layers.len() {
            let neurons = network.layers[layer].ids.len();
            let shares = (work(network, layer, plan.batch) / ranks / LEAST_SHARE).clamp(1, threads);
            for rank in 0..ranks {
                let part = rank * neurons / ranks..(rank + 1) * neurons / ranks;
                let size = size
                    .unwrap_or_else(|| part.len().max(1).div_ceil(shares).next_multiple_of(GRAIN));
                for (share, first) in part.clone().step_by(size).enumerate() {
                    placement.groups.push(Members::Part(
                        layer,
                        first..part.end.min(first.saturating_add(size)),
                    ));
                    placement.homes.push(share % threads);
                    placement.ranks.push(rank);
                }
            }
        }
        // Only messages can wait out a delay, or hold each dendrite's own delta.
        let needs_messages =
            network.has_delays() || plan.stages.iter().any(|stage| stage.per_dendrite);
        let is_split = ranks > 1 || size.is_some() || placement.homes.iter().any(|&home| home > 0);
        match needs_messages || is_split {
            true => placement,
            false => Self { groups: vec![Members::Whole], homes: vec![0], ranks: vec![0] },
        }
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
