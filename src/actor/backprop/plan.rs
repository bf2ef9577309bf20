//! What every actor of a run knows and none changes: the graph, the functions and the rules.

use std::ops::Range;
use std::sync::Arc;

use super::cost::Load;
use super::signal::Signal;
use crate::actor::fault::{FaultError, FaultFilter, Faults, Members};
use crate::actor::optimizer::Rule;
use crate::actor::protocol::{Address, Channel, Outbox};
use crate::actor::{Feedback, Observer, Schedule};
use crate::model::function::{Loss, Shared};
use crate::model::{Network, Neuron, Role, Run, SparseWiring};

pub(crate) struct Plan {
    /// By layer.
    pub(super) stages: Vec<Arc<Stage>>,
    pub(super) links: Vec<Link>,
    /// The positions of the output layers.
    pub(super) output_stages: Vec<usize>,
    /// The ids of the outputs, in order.
    pub(super) outputs: Vec<u32>,
    pub(super) loss: Shared<dyn Loss>,
    /// The usual number of samples in a signal.
    pub batch: usize,
    /// Whether each neuron is its own actor. Otherwise the inputs have no actor: they would only
    /// pass the coordinator's message on unchanged.
    pub(super) lone: bool,
    /// The synapses that the coordinator then serves in their place.
    pub(super) fed_synapses: u64,
    /// Whether anyone needs the inputs with a row for each, and not only by sample.
    pub(super) feeds_rows: bool,
    /// `None` for prediction.
    pub(super) learning: Option<Learning>,
    /// With one, lone neurons keep logical time and take each signal through their inbox.
    pub(super) filter: Option<FaultFilter>,
    /// 0, 1, 2, ...: the rows that a neuron's synapses pick from a personal signal.
    pub(super) counting: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Learning {
    pub rule: Rule,
    pub schedule: Schedule,
    pub feedback: Feedback,
    pub keeps_previous: bool,
    pub seed: u64,
}

pub(super) struct Stage {
    pub ids: Vec<u32>,
    pub runs: Vec<Run>,
    pub incoming: Range<usize>,
    pub outgoing: Vec<usize>,
    /// For an output layer, each neuron's position among the outputs.
    pub output_slots: Vec<usize>,
    /// Whether some input function is not the weighted sum, so that each dendrite has its own delta.
    pub per_dendrite: bool,
    /// Whether a dense link reads it by sample.
    pub is_turned: bool,
    /// The earliest layer that deltas go back to, or itself if there is none.
    pub last_reader: usize,
    /// The address of its first neuron, when neurons are lone.
    pub first_address: u32,
}

impl Stage {
    /// A layer that feeds nothing hears the errors too, as its cue to finish the step.
    #[inline]
    pub fn hears_errors(&self) -> bool {
        !self.output_slots.is_empty() || self.outgoing.is_empty()
    }
}

/// A projection without its weights.
pub(super) struct Link {
    pub source: usize,
    pub target: usize,
    pub source_len: usize,
    pub target_len: usize,
    pub delay: u64,
    /// `None` if dense.
    pub wiring: Option<Arc<SparseWiring>>,
    /// For sparse wiring, the same synapses by source.
    pub axons: Option<Axons>,
    /// Whether it is dense and has so few targets that turning its weights is less work than
    /// turning its source's values. Its vectors then run along the batch.
    pub runs_along_batch: bool,
    /// `None` for an empty link that only tells a layer without inputs when to fire.
    pub projection: Option<usize>,
}

pub(super) struct Axons {
    /// One row for each source, listing its targets.
    pub targets: SparseWiring,
    /// Where each of those synapses is in the link's own order.
    pub positions: Vec<u32>,
}

impl Link {
    /// Where the synapses into some target neurons are in the link's own order.
    #[inline]
    pub fn synapses(&self, targets: &Range<usize>) -> Range<usize> {
        match &self.wiring {
            None => targets.start * self.source_len..targets.end * self.source_len,
            Some(wiring) => {
                wiring.starts[targets.start] as usize..wiring.starts[targets.end] as usize
            }
        }
    }

    /// Where the synapses out of some source neurons are among the axons.
    #[inline]
    pub fn branches(&self, sources: &Range<usize>) -> Range<usize> {
        match self.axons.as_ref().map(|axons| &axons.targets.starts) {
            None => sources.start * self.target_len..sources.end * self.target_len,
            Some(starts) => starts[sources.start] as usize..starts[sources.end] as usize,
        }
    }

    /// The sources of one target neuron.
    pub fn sources_of(&self, target: usize) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        let row = self.synapses(&(target..target + 1));
        let first = row.start;
        row.map(move |at| self.wiring.as_ref().map_or(at - first, |w| w.sources[at] as usize))
    }

    /// The targets of one source neuron, each with the place of its weight in a deltas signal.
    pub fn targets_of(&self, source: usize) -> impl ExactSizeIterator<Item = (usize, usize)> + '_ {
        let row = self.branches(&(source..source + 1));
        let first = row.start;
        row.map(move |at| match &self.axons {
            None => (at - first, at),
            Some(axons) => (axons.targets.sources[at] as usize, axons.positions[at] as usize),
        })
    }
}

/// What a channel carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    /// The batch, from the coordinator to lone input neurons.
    Feed,
    /// From the coordinator to the outputs.
    Errors,
    /// To the coordinator: every neuron has learned from the step.
    Done,
    /// A layer's activations.
    Values(usize),
    /// A link's deltas.
    Deltas(usize),
}

impl Topic {
    #[inline]
    pub fn channel(self) -> Channel {
        match self {
            Self::Feed => 0,
            Self::Errors => 1,
            Self::Done => 2,
            Self::Values(layer) => 3 + 2 * layer as Channel,
            Self::Deltas(link) => 4 + 2 * link as Channel,
        }
    }

    #[inline]
    pub fn of(channel: Channel) -> Self {
        match channel as usize {
            0 => Self::Feed,
            1 => Self::Errors,
            2 => Self::Done,
            odd if odd % 2 == 1 => Self::Values((odd - 3) / 2),
            even => Self::Deltas((even - 4) / 2),
        }
    }
}

impl Plan {
    pub fn new(network: &Network, batch: usize, lone: bool, learning: Option<Learning>) -> Self {
        let (mut stages, mut links) = (Vec::<Stage>::new(), Vec::new());
        let mut first_address = 0;
        for (target, layer) in network.layers.iter().enumerate() {
            let per_dendrite = layer.sees_each_input();
            let start = links.len();
            let has_few_targets =
                !lone && batch >= 16 && layer.ids.len() < 32 && 2 * layer.ids.len() <= batch;
            let link =
                |source: usize, delay: u32, mut wiring: Option<Arc<SparseWiring>>, projection| {
                    let (source_len, target_len) =
                        (network.layers[source].ids.len(), layer.ids.len());
                    if per_dendrite {
                        wiring.get_or_insert_with(|| uniform_wiring(source_len, target_len));
                    }
                    let axons = wiring.as_ref().map(|wiring| by_source(wiring, source_len));
                    let delay = delay.into();
                    // The inputs come by sample anyway.
                    let runs_along_batch = has_few_targets && wiring.is_none() && source > 0;
                    Link {
                        source,
                        target,
                        source_len,
                        target_len,
                        delay,
                        wiring,
                        axons,
                        runs_along_batch,
                        projection,
                    }
                };
            for index in network.incoming(target) {
                let stored = &network.projections[index];
                links.push(link(stored.source, stored.delay, stored.sparse.clone(), Some(index)));
            }
            if target > 0 && links[start..].iter().all(|link| link.delay > 0) {
                links.insert(start, link(0, 0, Some(uniform_wiring(0, layer.ids.len())), None));
            }
            let outputs = if layer.role == Role::Output { layer.ids.len() } else { 0 };
            stages.push(Stage {
                ids: layer.ids.clone(),
                runs: layer.runs.clone(),
                incoming: start..links.len(),
                outgoing: Vec::new(),
                output_slots: vec![0; outputs],
                per_dendrite,
                is_turned: false,
                last_reader: links[start..]
                    .iter()
                    .map(|link| link.source)
                    .find(|&s| s > 0)
                    .unwrap_or(target),
                first_address,
            });
            first_address += layer.ids.len() as u32;
        }
        for (index, link) in links.iter().enumerate() {
            stages[link.source].outgoing.push(index);
            stages[link.source].is_turned |= link.wiring.is_none() && !link.runs_along_batch;
        }
        for (slot, neuron) in network.outputs().enumerate() {
            stages[neuron.layer().index()].output_slots[neuron.index()] = slot;
        }
        let fed = network.projections().iter().filter(|projection| projection.source == 0 && !lone);
        Self {
            fed_synapses: fed.map(|projection| projection.weights.len() as u64).sum(),
            feeds_rows: lone || links.iter().any(|link| link.source == 0 && link.wiring.is_some()),
            output_stages: (0..stages.len())
                .filter(|&s| !stages[s].output_slots.is_empty())
                .collect(),
            stages: stages.into_iter().map(Arc::new).collect(),
            links,
            outputs: network.outputs().map(|neuron| neuron.id().0).collect(),
            loss: network.loss().clone(),
            batch,
            lone,
            learning,
            filter: None,
            counting: Vec::new(),
        }
    }

    /// Puts an inbox before every neuron, which must be lone.
    pub fn filter(
        &mut self,
        network: &Network,
        faults: &Faults,
        seed: u64,
    ) -> Result<(), FaultError> {
        let layers = network.layers.iter();
        let members =
            layers.map(|l| Members { name: &l.name, ids: &l.ids, hidden: l.role == Role::Hidden });
        self.filter = Some(FaultFilter::new(faults, seed, &members.collect::<Vec<_>>())?);
        let widest = self.stages.iter().map(|stage| stage.ids.len()).max().unwrap_or(0);
        self.counting = (0..widest as u32).collect();
        Ok(())
    }

    /// The positions of the links from one layer into another: one for each delay.
    #[inline]
    pub(super) fn links_between(&self, source: usize, target: usize) -> Range<usize> {
        let incoming = &self.stages[target].incoming;
        let links = &self.links[incoming.clone()];
        let first = links.partition_point(|link| link.source < source);
        let count = links[first..].iter().take_while(|link| link.source == source).count();
        incoming.start + first..incoming.start + first + count
    }

    /// Whoever is watching. A watched run keeps time, so the others need not even ask.
    #[inline(always)]
    pub(super) fn observer<'a>(&self, outbox: &'a dyn Outbox<Signal>) -> Option<&'a dyn Observer> {
        self.filter.as_ref().and_then(|_| outbox.observer())
    }

    /// Its work on `network`, which it was made from.
    pub fn load<'a>(&self, network: &'a Network) -> Load<'a> {
        let moments = self.learning.map(|learning| learning.rule.moments());
        Load::new(network, self.batch, moments)
    }

    /// Whether it is for training.
    pub fn learns(&self) -> bool {
        self.learning.is_some()
    }

    /// Whether the actors keep logical time.
    #[inline(always)]
    pub fn keeps_time(&self) -> bool {
        self.filter.is_some()
    }

    /// The address of a lone neuron.
    pub fn address(&self, neuron: Neuron<'_>) -> Address {
        self.stages[neuron.layer().index()].first_address + neuron.index() as Address
    }

    /// Whether the neuron is crashed during `step`.
    #[inline]
    pub fn is_down(&self, neuron: u32, step: u64) -> bool {
        self.filter.as_ref().is_some_and(|filter| filter.is_down(neuron, step))
    }

    /// The numbers that the actors hold for each batch in flight.
    pub fn numbers_per_batch(&self) -> u128 {
        let neurons: usize = self.stages.iter().map(|stage| stage.ids.len()).sum();
        let own_rows =
            |link: &&Link| self.filter.is_some() || self.stages[link.target].per_dendrite;
        let synapses =
            self.links.iter().filter(own_rows).map(|l| l.synapses(&(0..l.target_len)).len());
        (neurons + synapses.sum::<usize>()) as u128 * self.batch as u128
    }

    /// A number for the order of work within a step: forward through the layers, the coordinator
    /// as one more layer, then backward. Each has four parts.
    pub(super) fn phase(&self, layer: usize, backward: bool, part: u32) -> u32 {
        let turn = if backward { 2 * self.stages.len() - layer } else { layer };
        4 * turn as u32 + part
    }
}

/// Rows that each list the first `sources` neurons.
fn uniform_wiring(sources: usize, targets: usize) -> Arc<SparseWiring> {
    let mut wiring = SparseWiring::default();
    (0..targets).for_each(|_| wiring.push_row(0..sources as u32));
    Arc::new(wiring)
}

fn by_source(wiring: &SparseWiring, sources: usize) -> Axons {
    let mut starts = vec![0; sources + 1];
    wiring.sources.iter().for_each(|&source| starts[source as usize + 1] += 1);
    (0..sources).for_each(|source| starts[source + 1] += starts[source]);
    let mut next = starts.clone();
    let (mut targets, mut positions) =
        (vec![0; wiring.sources.len()], vec![0; wiring.sources.len()]);
    for target in 0..wiring.starts.len() - 1 {
        for position in wiring.row(target) {
            let next = &mut next[wiring.sources[position] as usize];
            (targets[*next as usize], positions[*next as usize]) = (target as u32, position as u32);
            *next += 1;
        }
    }
    Axons { targets: SparseWiring { starts, sources: targets }, positions }
}
