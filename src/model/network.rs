//! The network, and changes that leave its graph as it is.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::function::{Activation, InputFunction, Loss, Shared, WeightedSum};
use super::{Blueprint, Layer, ModelError, NetworkBuilder, Neuron, Projection, Synapse};
use crate::data::{Scaling, Schema};

/// A neuron's number. It stays the same through training, saving and rewiring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NeuronId(pub u32);

impl fmt::Display for NeuronId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<NeuronId> for u32 {
    fn from(id: NeuronId) -> Self {
        id.0
    }
}

/// What a layer's neurons are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// They pass outside values on. The first layer, and no other.
    Input,
    /// Neither.
    Hidden,
    /// The coordinator reads them.
    Output,
}

/// A directed graph of neurons, with the scaling and names of the data it was trained on.
///
/// It serialises through its [`Description`](super::Description).
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// Every synapse without a delay leads to a later layer.
    pub(crate) layers: Vec<LayerData>,
    /// By target, then source, then delay. This is the order of every neuron's dendrites.
    pub(crate) projections: Vec<Projection>,
    /// By projection, if a trainer was asked to keep them.
    pub(crate) previous_weights: Vec<Vec<f32>>,
    /// Sorted by id. Ids may have gaps, so this is not indexed by them.
    pub(super) places: Vec<Place>,
    pub(super) outputs: Vec<NeuronId>,
    pub(super) names: BTreeMap<NeuronId, String>,
    pub(super) loss: Shared<dyn Loss>,
    pub(super) schema: Option<Schema>,
    pub(super) scaling: Option<Scaling>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    pub id: u32,
    pub layer: u32,
    pub index: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct LayerData {
    pub name: String,
    pub role: Role,
    pub ids: Vec<u32>,
    pub biases: Vec<f32>,
    /// Each neuron's last value and delta; empty before any run.
    pub last: Vec<(f32, f32)>,
    pub runs: Vec<Run>,
}

impl LayerData {
    /// Whether some input function is not the weighted sum.
    pub fn sees_each_input(&self) -> bool {
        self.runs.iter().any(|run| run.input.downcast::<WeightedSum>().is_none())
    }
}

/// The last values are a record of a run, not part of the model.
impl PartialEq for LayerData {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.role, &self.ids, &self.biases, &self.runs)
            == (&other.name, other.role, &other.ids, &other.biases, &other.runs)
    }
}

/// Consecutive neurons with the same functions.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Run {
    /// The position after its last neuron.
    pub end: usize,
    pub input: Shared<dyn InputFunction>,
    pub activation: Shared<dyn Activation>,
}

impl Run {
    /// Joins neighbours with equal functions.
    pub fn merged(runs: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::new();
        for run in runs {
            match merged.last_mut() {
                Some(last) if (&last.input, &last.activation) == (&run.input, &run.activation) => {
                    last.end = run.end;
                }
                _ => merged.push(run),
            }
        }
        merged
    }

    #[inline]
    pub fn index_of(runs: &[Self], position: usize) -> usize {
        runs.partition_point(|run| run.end <= position)
    }
}

impl Network {
    /// Starts a layered network with that many inputs.
    pub fn builder(inputs: usize) -> NetworkBuilder {
        NetworkBuilder::new(inputs)
    }

    /// Starts a network wired by hand.
    pub fn blueprint() -> Blueprint {
        Blueprint::default()
    }

    /// The number of input neurons.
    pub fn input_count(&self) -> usize {
        self.layers[0].ids.len()
    }

    /// The number of output neurons.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// The number of neurons, inputs included.
    pub fn neuron_count(&self) -> usize {
        self.layers.iter().map(|layer| layer.ids.len()).sum()
    }

    /// The number of synapses between neurons.
    pub fn synapse_count(&self) -> usize {
        self.projections.iter().map(|projection| projection.weights.len()).sum()
    }

    /// The layers, inputs first.
    pub fn layers(&self) -> impl ExactSizeIterator<Item = Layer<'_>> + DoubleEndedIterator + Clone {
        (0..self.layers.len()).map(|index| Layer::new(self, index))
    }

    /// The layer of that name.
    pub fn layer(&self, name: &str) -> Option<Layer<'_>> {
        self.layers().find(|layer| layer.name() == name)
    }

    /// Every neuron, layer by layer.
    pub fn neurons(&self) -> impl Iterator<Item = Neuron<'_>> {
        self.layers().flat_map(Layer::neurons)
    }

    /// The neuron with that id.
    pub fn neuron(&self, id: NeuronId) -> Result<Neuron<'_>, ModelError> {
        let place = self.places.binary_search_by_key(&id.0, |place| place.id);
        let Place { layer, index, .. } =
            self.places[place.map_err(|_| ModelError::UnknownNeuron(id))?];
        Ok(Neuron::new(Layer::new(self, layer as usize), index as usize))
    }

    /// The output neurons, in the order of a prediction's values.
    pub fn outputs(&self) -> impl Iterator<Item = Neuron<'_>> + Clone {
        self.outputs.iter().filter_map(|&id| self.neuron(id).ok())
    }

    /// Every synapse, by target.
    pub fn synapses(&self) -> impl Iterator<Item = Synapse<'_>> {
        self.neurons().flat_map(Neuron::dendrites).map(|dendrite| dendrite.synapse())
    }

    /// The synapse between two neurons; of several, the one with the shortest delay.
    pub fn synapse(&self, from: NeuronId, to: NeuronId) -> Result<Synapse<'_>, ModelError> {
        let (from, to) = (self.neuron(from)?, self.neuron(to)?);
        let unknown = || ModelError::UnknownSynapse { from: from.to_string(), to: to.to_string() };
        let mut incoming = self.incoming(to.layer().index());
        incoming.find_map(|projection| Synapse::find(projection, from, to)).ok_or_else(unknown)
    }

    /// The storage behind the synapses: by target layer, then source layer, then delay.
    pub fn projections(&self) -> &[Projection] {
        &self.projections
    }

    /// The positions of the projections into a layer.
    pub(crate) fn incoming(&self, layer: usize) -> Range<usize> {
        let start = |layer| self.projections.partition_point(|p| p.target < layer);
        start(layer)..start(layer + 1)
    }

    /// Whether any synapse has a delay. Such a network can be run but not backpropagated.
    pub fn has_delays(&self) -> bool {
        self.projections.iter().any(|projection| projection.delay > 0)
    }

    /// What training minimises.
    pub fn loss(&self) -> &Shared<dyn Loss> {
        &self.loss
    }

    /// The columns and classes it was trained on.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// How raw values become inputs, and outputs raw values. The first training run fits it.
    pub fn scaling(&self) -> Option<&Scaling> {
        self.scaling.as_ref()
    }

    /// Sets the weight of the synapse between two neurons.
    pub fn set_weight(
        &mut self,
        from: NeuronId,
        to: NeuronId,
        weight: f32,
    ) -> Result<(), ModelError> {
        let (projection, position) = self.synapse(from, to)?.slot();
        self.adjustable(to, weight)?;
        self.projections[projection].weights[position] = weight;
        Ok(())
    }

    /// Sets a neuron's bias.
    pub fn set_bias(&mut self, id: NeuronId, bias: f32) -> Result<(), ModelError> {
        let (layer, index) = self.adjustable(id, bias)?;
        self.layers[layer].biases[index] = bias;
        Ok(())
    }

    /// Gives one neuron another activation.
    pub fn set_activation(
        &mut self,
        id: NeuronId,
        activation: impl Into<Shared<dyn Activation>>,
    ) -> Result<(), ModelError> {
        self.change_functions(id, |run| run.activation = activation.into())
    }

    /// Gives one neuron another input function.
    pub fn set_input_function(
        &mut self,
        id: NeuronId,
        function: impl Into<Shared<dyn InputFunction>>,
    ) -> Result<(), ModelError> {
        self.change_functions(id, |run| run.input = function.into())
    }

    /// Sets what training minimises.
    pub fn set_loss(&mut self, loss: impl Into<Shared<dyn Loss>>) -> Result<(), ModelError> {
        let before = std::mem::replace(&mut self.loss, loss.into());
        self.check_loss().inspect_err(|_| self.loss = before)
    }

    /// Sets the columns and classes, and the scaling.
    pub fn set_encoding(
        &mut self,
        schema: Option<Schema>,
        scaling: Option<Scaling>,
    ) -> Result<(), ModelError> {
        let sizes = (self.input_count(), self.output_count());
        if schema.as_ref().is_some_and(|s| (s.input_count(), s.target_count()) != sizes)
            || scaling.as_ref().is_some_and(|s| (s.input_count(), s.output_count()) != sizes)
        {
            let (inputs, outputs) = sizes;
            return Err(ModelError::Inconsistent(format!(
                "its columns or scaling do not fit its {inputs} inputs and {outputs} outputs"
            )));
        }
        if let Some(Err(error)) = scaling.as_ref().map(Scaling::validate) {
            return Err(ModelError::Inconsistent(error.to_string()));
        }
        (self.schema, self.scaling) = (schema, scaling);
        Ok(())
    }

    /// SHA-256, in hexadecimal, of every projection's weights and then every layer's biases, as
    /// little-endian `f32`. Both zeros count as the same.
    pub fn weights_digest(&self) -> String {
        let weights = self.projections.iter().map(|projection| &projection.weights);
        let biases = self.layers[1..].iter().map(|layer| &layer.biases);
        let mut hasher = Sha256::new();
        for chunk in weights.chain(biases).flat_map(|numbers| numbers.chunks(4096)) {
            let bytes: Vec<_> = chunk.iter().map(|number| (number + 0.0).to_le_bytes()).collect();
            hasher.update(bytes.as_flattened());
        }
        crate::data::hex(&hasher.finalize())
    }

    /// The place of a neuron that may take `number` as a weight or bias.
    pub(crate) fn adjustable(
        &self,
        id: NeuronId,
        number: f32,
    ) -> Result<(usize, usize), ModelError> {
        let neuron = self.neuron(id)?;
        match neuron.layer().index() {
            0 => Err(ModelError::InputNeuron(neuron.to_string())),
            _ if !number.is_finite() => Err(ModelError::NotFinite(neuron.to_string())),
            layer => Ok((layer, neuron.index())),
        }
    }

    fn change_functions(
        &mut self,
        id: NeuronId,
        change: impl FnOnce(&mut Run),
    ) -> Result<(), ModelError> {
        let (layer, index) = self.adjustable(id, 0.0)?;
        let runs = &mut self.layers[layer].runs;
        let at = Run::index_of(runs, index);
        let start = at.checked_sub(1).map_or(0, |before| runs[before].end);
        let old = runs[at].clone();
        let mut changed = Run { end: index + 1, ..old.clone() };
        change(&mut changed);
        let before = (start < index).then(|| Run { end: index, ..old.clone() });
        let after = (old.end > index + 1).then_some(old);
        // Merging with the neighbours alone keeps a change of every neuron in turn linear.
        let around = at.saturating_sub(1)..runs.len().min(at + 2);
        let pieces = runs[around.start..at].iter().cloned().chain(before).chain([changed]);
        let merged = Run::merged(pieces.chain(after).chain(runs[at + 1..around.end].to_vec()));
        runs.splice(around, merged);
        Ok(())
    }
}
