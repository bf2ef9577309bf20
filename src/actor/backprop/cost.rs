//! What splitting a layer among threads saves and costs.
//!
//! Times are rough nanoseconds, fitted to `benches/wide`. They change where neurons live, never a
//! result.

use std::ops::Range;

use crate::kernel::widest_strip;
use crate::model::{Network, Projection};

/// One synapse for one sample, and what reading it costs once for the whole batch.
const DENSE: [f64; 2] = [0.028, 0.04];
/// The same for strips of twice the 64 columns that those were fitted to.
const DENSE_IN_WIDE_STRIPS: [f64; 2] = [0.016, 0.008];
const SPARSE: [f64; 2] = [0.06, 0.5];
const PER_DENDRITE: [f64; 2] = [0.35, 0.5];
/// One neuron for one sample.
const NEURON: f64 = 0.6;
/// An optimizer's work on one weight, by the number of its moments.
const UPDATE: [f64; 3] = [0.03, 0.15, 0.4];

/// Handing work to other threads and hearing back, and what each of them adds.
const HANDOVER: f64 = 900.0;
const HANDOVER_EACH: f64 = 200.0;
/// Taking one number to another core.
const FARE: f64 = 0.35;
/// Without one group for the whole network, a layer's messages, and each number copied into them.
const MESSAGES: f64 = 300.0;
const COPY: f64 = 0.1;

/// A lone neuron is worth another core from this much work, as tasks change threads one by one.
const LEAST_TASK: f64 = 1_500.0;

/// The most threads that are taken without being asked for.
const MAX_SHARES: usize = 128;

/// What the actors of a network are to do.
pub(crate) struct Load<'a> {
    network: &'a Network,
    batch: usize,
    moments: Option<usize>,
    /// By layer, the freight of the synapses that leave it.
    fan_outs: Vec<usize>,
}

impl<'a> Load<'a> {
    /// `moments` are the optimizer's for each weight; `None` for prediction.
    pub fn new(network: &'a Network, batch: usize, moments: Option<usize>) -> Self {
        let mut fan_outs = vec![0; network.layers.len()];
        network.projections.iter().for_each(|p| fan_outs[p.source] += freight(p));
        Self { network, batch, moments, fan_outs }
    }

    /// How many threads it can keep busy.
    pub fn worthwhile_threads(&self, lone: bool) -> usize {
        let layers = 1..self.network.layers.len();
        let shares = layers.map(|layer| match lone {
            true if self.compute(layer) < LEAST_TASK * self.size(layer) as f64 => 1,
            _ => self.best_split(layer, 1, MAX_SHARES).0,
        });
        if lone || self.gains_from(2) { shares.max().unwrap_or(1) } else { 1 }
    }

    /// Whether the best split among `threads` beats one group for the whole network.
    pub fn gains_from(&self, threads: usize) -> bool {
        let gains = (1..self.network.layers.len()).map(|layer| {
            let numbers = (self.size(layer) * self.batch) as f64 * self.passes()
                + 1.5 * self.sent_back(layer);
            self.best_split(layer, 1, threads).1 - MESSAGES * self.passes() - COPY * numbers
        });
        gains.sum::<f64>() > 0.0
    }

    /// Into how many shares one of `ranks` parts of a layer is best cut, and what that saves.
    pub fn best_split(&self, layer: usize, ranks: usize, threads: usize) -> (usize, f64) {
        let (size, compute) =
            (self.size(layer).div_ceil(ranks), self.compute(layer) / ranks as f64);
        let projections = self.network.projections[self.network.incoming(layer)].iter();
        let heard: usize = projections.map(|projection| self.size(projection.source)).sum();
        let numbers = ((heard + size) * self.batch) as f64 * self.passes().sqrt();
        // Half of the weights that come back to it, too, are then on another core.
        let weights =
            self.sent_back(layer) + (self.passes() - 1.0) * self.fan_outs[layer] as f64 / 2.0;
        let fares = FARE * (numbers + weights / ranks as f64);
        let cost =
            |shares: usize| (HANDOVER + HANDOVER_EACH * shares as f64) * self.passes() + fares;
        let gain = |shares: usize| {
            let largest = cut(0..size, shares).map(|share| share.len()).max().unwrap_or(0);
            compute * (1.0 - largest as f64 / size as f64) - cost(shares)
        };
        // Past this, one more thread costs more than it could save.
        let most = (compute / (HANDOVER_EACH * self.passes())).sqrt() as usize + 1;
        let splits = (2..=threads.min(size / 8).min(most)).map(|shares| (shares, gain(shares)));
        splits.fold((1, 0.0), |best, split| if split.1 > best.1 { split } else { best })
    }

    fn size(&self, layer: usize) -> usize {
        self.network.layers[layer].ids.len()
    }

    /// Forward, and in training also backward.
    fn passes(&self) -> f64 {
        if self.moments.is_some() { 2.0 } else { 1.0 }
    }

    /// The weights that a layer's deltas bring with them.
    fn sent_back(&self, layer: usize) -> f64 {
        let projections = self.network.projections[self.network.incoming(layer)].iter();
        let sent = projections.filter(|projection| self.moments.is_some() && projection.source > 0);
        sent.map(freight).sum::<usize>() as f64
    }

    /// A layer's time in one step, on one thread.
    fn compute(&self, layer: usize) -> f64 {
        let (network, batch) = (self.network, self.batch as f64);
        let per_dendrite = network.layers[layer].sees_each_input();
        let synapses = network.projections[network.incoming(layer)].iter().map(|projection| {
            let [each, once] = match projection.sparse {
                _ if per_dendrite => PER_DENDRITE,
                Some(_) => SPARSE,
                None if widest_strip() >= 128 => DENSE_IN_WIDE_STRIPS,
                None => DENSE,
            };
            let product = each * batch + once;
            // Its source's errors are one more product, which is made if that is not an input.
            let products = if projection.source > 0 { 3.0 } else { 2.0 };
            let time = self.moments.map_or(product, |moments| products * product + UPDATE[moments]);
            time * projection.weights.len() as f64
        });
        synapses.sum::<f64>() + NEURON * self.passes() * batch * self.size(layer) as f64
    }
}

/// A projection's weights as numbers to move. A share of a layer has to sort sparse ones first.
fn freight(projection: &Projection) -> usize {
    projection.weights.len() * if projection.sparse.is_some() { 3 } else { 1 }
}

/// Even shares that fill whole vectors, or whole cache lines if they are large.
pub(super) fn cut(neurons: Range<usize>, shares: usize) -> impl Iterator<Item = Range<usize>> {
    let (first, len) = (neurons.start, neurons.len());
    let grain = if len / shares >= 64 { 16 } else { 8 };
    let edge = move |share: usize| match share == shares {
        true => first + len,
        false => first + len.min((len * share / shares + grain / 2) / grain * grain),
    };
    (0..shares).map(move |share| edge(share)..edge(share + 1)).filter(|share| !share.is_empty())
}
