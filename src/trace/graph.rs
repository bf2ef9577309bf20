//! A network as a trace knows it: wiring and names, so that reading needs no user's functions.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::error::damaged;
use super::{Filter, TraceError};
use crate::model::{MAX_SYNAPSES, Network, Role, SparseWiring};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Graph {
    pub(super) layers: Vec<Layer>,
    /// Layer by layer.
    pub(super) nodes: Vec<Node>,
    /// The names of the functions that nodes use.
    pub(super) functions: Vec<String>,
    /// The ids of the outputs, in the order of the targets.
    pub(super) outputs: Vec<u32>,
    pub(super) loss: String,
    /// By id, the position among the nodes.
    #[serde(skip)]
    places: BTreeMap<u32, usize>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Layer {
    pub name: String,
    pub role: Role,
    /// Its positions among the nodes.
    pub nodes: std::ops::Range<usize>,
    /// In the order of the dendrites, the layers it listens to; with no wiring, to all of one.
    pub links: Vec<(usize, Option<Arc<SparseWiring>>)>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Node {
    pub id: u32,
    pub layer: usize,
    /// Its own name, or that of its column or class.
    pub name: Option<String>,
    pub input: usize,
    pub activation: usize,
    /// Whether the filter keeps it.
    pub is_chosen: bool,
}

impl Graph {
    pub fn new(network: &Network, filter: &Filter) -> Self {
        let schema = network.schema().filter(|schema| schema.is_named());
        let [inputs, outputs] =
            schema.map(|s| [s.input_names(), s.output_names()]).unwrap_or_default();
        let mut columns: BTreeMap<_, _> = network.neurons().map(|n| n.id()).zip(inputs).collect();
        columns.extend(network.outputs().map(|neuron| neuron.id()).zip(outputs));
        let (mut layers, mut nodes, mut functions) = (Vec::new(), Vec::new(), Vec::new());
        let mut known = BTreeMap::new();
        let mut function = |name: String| {
            *known.entry(name).or_insert_with_key(|name| {
                functions.push(name.clone());
                functions.len() - 1
            })
        };
        for layer in network.layers() {
            let is_chosen = filter.layers.iter().any(|name| name == layer.name())
                || filter.layers.is_empty() && filter.neurons.is_empty();
            layers.push(Layer {
                name: layer.name().to_owned(),
                role: layer.role(),
                nodes: nodes.len()..nodes.len() + layer.size(),
                links: layer.projections().iter().map(|p| (p.source, p.sparse.clone())).collect(),
            });
            nodes.extend(layer.neurons().map(|neuron| Node {
                id: neuron.id().0,
                layer: layer.index(),
                name: neuron.name().map(str::to_owned).or_else(|| columns.remove(&neuron.id())),
                input: function(neuron.input_function().name()),
                activation: function(neuron.activation().name()),
                is_chosen,
            }));
        }
        let outputs = network.outputs().map(|neuron| neuron.id().0).collect();
        let (loss, places) = (network.loss().name(), places(&nodes));
        let mut graph = Self { layers, nodes, functions, outputs, loss, places };
        for name in &filter.neurons {
            if let Ok(node) = graph.find(name) {
                graph.nodes[node].is_chosen = true;
            }
        }
        graph
    }

    /// Refuses a filter that names what is not there.
    pub fn check(&self, filter: &Filter) -> Result<(), TraceError> {
        let known: Vec<_> = self.layers.iter().map(|layer| layer.name.clone()).collect();
        if let Some(name) = filter.layers.iter().find(|name| !known.contains(name)) {
            return Err(TraceError::UnknownLayer { name: name.clone(), known });
        }
        filter.neurons.iter().try_for_each(|name| self.find(name).map(drop))
    }

    /// Reads a graph, and makes sure that every position in it can be used.
    pub(super) fn decode(content: &[u8]) -> Result<Self, TraceError> {
        let mut graph: Self = postcard::from_bytes(content).map_err(damaged)?;
        graph.places = places(&graph.nodes);
        let (mut end, mut synapses) = (0, 0_usize);
        let layers_fit = graph.layers.iter().enumerate().all(|(index, layer)| {
            let mut link_fits = |(source, wiring): &(usize, Option<Arc<SparseWiring>>)| {
                let (sources, targets) = (graph.layers[*source].nodes.len(), layer.nodes.len());
                let count = wiring.as_ref().map_or(sources * targets, |w| w.sources.len());
                synapses = synapses.saturating_add(count);
                wiring.as_ref().is_none_or(|wiring| wiring.fits(sources, targets))
            };
            let nodes = graph.nodes.get(layer.nodes.clone()).unwrap_or_default();
            std::mem::replace(&mut end, layer.nodes.end) == layer.nodes.start
                && !nodes.is_empty()
                && nodes.iter().all(|node| node.layer == index)
                && layer.links.is_sorted_by(|a, b| a.0 < b.0)
                && layer.links.iter().all(|link| link.0 < index && link_fits(link))
        });
        let fits = layers_fit
            && synapses <= MAX_SYNAPSES
            && (end, end) == (graph.nodes.len(), graph.places.len())
            && graph.nodes.iter().all(|n| n.input.max(n.activation) < graph.functions.len())
            && !graph.outputs.is_empty()
            && graph.outputs.iter().all(|id| graph.places.contains_key(id));
        if fits { Ok(graph) } else { Err(damaged("its graph does not hold together")) }
    }

    pub(super) fn place(&self, id: u32) -> Result<usize, TraceError> {
        let place = self.places.get(&id).copied();
        place.ok_or_else(|| damaged(format!("it tells of a neuron {id} that its graph lacks")))
    }

    /// The node with that id, name or place.
    pub(super) fn find(&self, text: &str) -> Result<usize, TraceError> {
        let by_id = text.trim().parse().ok().and_then(|id| self.places.get(&id).copied());
        let is_named = |&node: &usize| {
            self.nodes[node].name.as_deref() == Some(text) || self.position(node) == text
        };
        let found = by_id.or_else(|| (0..self.nodes.len()).find(is_named));
        found.ok_or_else(|| TraceError::UnknownNeuron(text.to_owned()))
    }

    fn position(&self, node: usize) -> String {
        let layer = &self.layers[self.nodes[node].layer];
        format!("{}[{}]", layer.name, node - layer.nodes.start)
    }

    /// Its name, or else its place, as in `hidden1[3]`.
    pub(super) fn label(&self, node: usize) -> String {
        self.nodes[node].name.clone().unwrap_or_else(|| self.position(node))
    }

    /// As in `neuron 7 (hidden1[3])`.
    pub(super) fn title(&self, node: usize) -> String {
        format!("neuron {} ({})", self.nodes[node].id, self.label(node))
    }

    /// The nodes that one listens to, dendrite by dendrite.
    pub(super) fn sources(&self, node: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        let layer = &self.layers[self.nodes[node].layer];
        layer.links.iter().flat_map(move |(source, wiring)| {
            let all = self.layers[*source].nodes.clone();
            let row = wiring.as_ref().map(|wiring| wiring.row(node - layer.nodes.start));
            row.unwrap_or(0..all.len())
                .map(move |at| all.start + wiring.as_ref().map_or(at, |w| w.sources[at] as usize))
        })
    }

    pub(super) fn dendrites(&self, node: usize) -> usize {
        self.links(node).map(|link| link.0).sum()
    }

    /// For each link, a node's dendrites on it and whether it is sparse.
    pub(super) fn links(&self, node: usize) -> impl Iterator<Item = (usize, bool)> + '_ {
        let layer = &self.layers[self.nodes[node].layer];
        layer.links.iter().map(move |(source, wiring)| match wiring {
            Some(wiring) => (wiring.row(node - layer.nodes.start).len(), true),
            None => (self.layers[*source].nodes.len(), false),
        })
    }

    /// The nodes that listen to one, each with the number of its dendrite, in the order in which
    /// their deltas are added up.
    pub(super) fn listeners(&self, node: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
        let ours = self.nodes[node].layer;
        let index = node - self.layers[ours].nodes.start;
        let layers = self.layers.iter().filter(move |l| l.links.iter().any(|link| link.0 == ours));
        layers.flat_map(move |layer| {
            layer.nodes.clone().filter_map(move |target| {
                let mut before = 0;
                for (source, wiring) in &layer.links {
                    let row =
                        wiring.as_ref().map(|w| &w.sources[w.row(target - layer.nodes.start)]);
                    if *source == ours {
                        let at = row.map_or(Ok(index), |row| row.binary_search(&(index as u32)));
                        return at.ok().map(|at| (target, before + at));
                    }
                    before += row.map_or(self.layers[*source].nodes.len(), <[u32]>::len);
                }
                None
            })
        })
    }

    pub(super) fn synapses(&self) -> usize {
        (0..self.nodes.len()).map(|node| self.dendrites(node)).sum()
    }

    /// A node's position among the outputs.
    pub(super) fn output_slot(&self, node: usize) -> Option<usize> {
        self.outputs.iter().position(|&id| id == self.nodes[node].id)
    }
}

fn places(nodes: &[Node]) -> BTreeMap<u32, usize> {
    nodes.iter().map(|node| node.id).zip(0..).collect()
}
