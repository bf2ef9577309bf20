//! The records of a run that outlive its actors.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Epoch;
use crate::actor::backprop::Group;
use crate::actor::{Signals, Staleness, Traffic};
use crate::{Network, NeuronId};

const MAX_HISTORY: usize = 1 << 16;

/// The actors' counts, added up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub signals: Signals,
    pub traffic: Traffic,
    /// By layer name.
    pub staleness: BTreeMap<String, Staleness>,
    /// By neuron, the signals that passed its inbox.
    received: BTreeMap<NeuronId, u64>,
}

impl Tally {
    pub fn plus(&self, groups: &[Group], network: &Network) -> Self {
        let mut total = self.clone();
        let tiers: Vec<_> = groups.iter().flat_map(Group::tiers).collect();
        for layer in tiers.chunk_by(|a, b| a.layer() == b.layer()) {
            let name = network.layers[layer[0].layer()].name.clone();
            let staleness = total.staleness.entry(name).or_default();
            for tier in layer {
                let signals = tier.signals();
                total.signals += signals;
                *staleness += tier.staleness();
                if let Some(traffic) =
                    tier.traffic().filter(|_| signals.delivered > 0 || signals.dropped > 0)
                {
                    total.traffic.merge(traffic);
                    *total.received.entry(NeuronId(tier.ids()[0])).or_default() +=
                        traffic.signals().delivered;
                }
            }
        }
        total
    }

    /// Adds the counts of another rank, which has no inboxes.
    pub fn add(&mut self, other: &Self) {
        self.signals += other.signals;
        for (layer, staleness) in &other.staleness {
            *self.staleness.entry(layer.clone()).or_default() += *staleness;
        }
    }

    pub fn busiest(&self) -> Vec<(NeuronId, u64)> {
        let mut neurons: Vec<_> = self.received.iter().map(|(&id, &count)| (id, count)).collect();
        neurons.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        neurons.truncate(5);
        neurons
    }
}

/// The epochs so far, thinned so that a long run's memory stays bounded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    epochs: Vec<Epoch>,
    /// Epochs are kept if their number is a multiple of two to this power.
    thinning: u8,
}

impl History {
    pub fn push(&mut self, epoch: Epoch) {
        let is_kept =
            |epoch: &Epoch, thinning: u8| epoch.number.trailing_zeros() >= thinning.into();
        self.epochs.pop_if(|last| !is_kept(last, self.thinning));
        if self.epochs.len() >= MAX_HISTORY {
            self.thinning = self.thinning.saturating_add(1);
            self.epochs.retain(|epoch| is_kept(epoch, self.thinning));
        }
        self.epochs.push(epoch);
    }

    pub fn epochs(&self) -> &[Epoch] {
        &self.epochs
    }
}
