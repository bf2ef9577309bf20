//! Networks made layer by layer.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::function::{
    Activation, Identity, InputFunction, Loss, Shared, SquaredError, WeightedSum,
};
use super::{
    InitialWeights, LayerData, MAX_LAYERS, MAX_NEURONS, MAX_SYNAPSES, ModelError, Network,
    NeuronId, Projection, Role, Run, SparseWiring,
};
use crate::kernel::random::Stream;

/// Builds a layered network. The last layer is the output.
///
/// Layers are named `input`, `hidden1`, `hidden2`, ... and `output`. Methods that describe a layer
/// apply to the one added last.
///
/// ```
/// use neuractor::{CrossEntropy, Identity, Network, Relu};
/// let network = Network::builder(20)
///     .layer(50, Relu)
///     .density(0.2)
///     .layer(3, Identity)
///     .skip_from("input")
///     .loss(CrossEntropy)
///     .build()?;
/// assert_eq!(network.synapse_count(), 200 + 150 + 60);
/// # Ok::<(), neuractor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct NetworkBuilder {
    layers: Vec<Draft>,
    loss: Shared<dyn Loss>,
    seed: u64,
}

#[derive(Clone, Debug)]
struct Draft {
    name: Option<String>,
    functions: Run,
    follows_last: bool,
    skips: Vec<String>,
    density: f64,
}

impl NetworkBuilder {
    pub(super) fn new(inputs: usize) -> Self {
        Self { layers: Vec::new(), loss: SquaredError.into(), seed: 1 }.layer(inputs, Identity)
    }

    /// Adds a layer, fully connected to the last.
    pub fn layer(mut self, size: usize, activation: impl Into<Shared<dyn Activation>>) -> Self {
        let functions = Run { end: size, input: WeightedSum.into(), activation: activation.into() };
        let follows_last = !self.layers.is_empty();
        self.layers.push(Draft {
            name: None,
            functions,
            follows_last,
            skips: vec![],
            density: 1.0,
        });
        self
    }

    /// Names the layer.
    pub fn named(self, name: impl Into<String>) -> Self {
        self.with_last(|layer| layer.name = Some(name.into()))
    }

    /// Sets the layer's input function, in place of the weighted sum.
    pub fn input_function(self, function: impl Into<Shared<dyn InputFunction>>) -> Self {
        self.with_last(|layer| layer.functions.input = function.into())
    }

    /// Keeps only this share of the synapses into the layer, picked by the seed. They are spread
    /// evenly, and each neuron keeps at least one from each of its source layers.
    pub fn density(self, density: f64) -> Self {
        self.with_last(|layer| layer.density = density)
    }

    /// Also connects an earlier layer to this one.
    pub fn skip_from(self, name: impl Into<String>) -> Self {
        self.with_last(|layer| layer.skips.push(name.into()))
    }

    /// Connects these earlier layers to this one, in place of the last.
    pub fn only_from(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with_last(|layer| {
            (layer.follows_last, layer.skips) =
                (false, names.into_iter().map(Into::into).collect());
        })
    }

    /// Sets what training minimises, in place of the squared error.
    pub fn loss(self, loss: impl Into<Shared<dyn Loss>>) -> Self {
        Self { loss: loss.into(), ..self }
    }

    /// Sets the seed of the wiring and the weights; 1 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    fn with_last(mut self, change: impl FnOnce(&mut Draft)) -> Self {
        self.layers.last_mut().map(change);
        self
    }

    /// Draws the wiring and the weights.
    pub fn build(self) -> Result<Network, ModelError> {
        let sources = self.check()?;
        let mut first = 0;
        let layers = self.layers.iter().enumerate().map(|(index, draft)| {
            let size = draft.functions.end;
            first += size as u32;
            LayerData {
                name: self.name(index),
                role: self.role(index),
                ids: (first - size as u32..first).collect(),
                biases: vec![0.0; size],
                last: Vec::new(),
                runs: vec![draft.functions.clone()],
            }
        });
        let layers: Vec<LayerData> = layers.collect();
        let projections = (1..layers.len()).flat_map(|to| self.connect(&layers, &sources[to], to));
        let projections = projections.collect();
        let outputs = layers[layers.len() - 1].ids.iter().map(|&id| NeuronId(id)).collect();
        Network::assemble(layers, projections, outputs, BTreeMap::new(), self.loss)
    }

    fn role(&self, index: usize) -> Role {
        match index {
            0 => Role::Input,
            _ if index + 1 == self.layers.len() => Role::Output,
            _ => Role::Hidden,
        }
    }

    fn name(&self, index: usize) -> String {
        self.layers[index].name.clone().unwrap_or_else(|| match self.role(index) {
            Role::Input => "input".into(),
            Role::Hidden => format!("hidden{index}"),
            Role::Output => "output".into(),
        })
    }

    fn size(&self, index: usize) -> usize {
        self.layers[index].functions.end
    }

    fn synapses(&self, source: usize, target: usize) -> usize {
        let all = self.size(source) * self.size(target);
        ((all as f64 * self.layers[target].density).round() as usize).max(self.size(target))
    }

    /// Refuses a bad or absurd network before anything is allocated; gives each layer's sources.
    fn check(&self) -> Result<Vec<Vec<usize>>, ModelError> {
        let count = self.layers.len();
        ModelError::limit("layers", count as u128, MAX_LAYERS)?;
        ModelError::limit("neurons", (0..count).map(|i| self.size(i) as u128).sum(), MAX_NEURONS)?;
        let (mut all, mut synapses) = (Vec::new(), 0);
        let (mut is_heard, mut earlier) = (vec![false; count], BTreeMap::new());
        for (index, draft) in self.layers.iter().enumerate() {
            if self.size(index) == 0 {
                return Err(ModelError::EmptyLayer(self.name(index)));
            }
            if !(draft.density > 0.0 && draft.density <= 1.0) {
                return Err(ModelError::Density(draft.density.to_string()));
            }
            let skips = draft.skips.iter().map(|name| {
                earlier.get(name).copied().ok_or_else(|| ModelError::UnknownLayer {
                    layer: self.name(index),
                    source_layer: name.clone(),
                })
            });
            let mut sources = skips.collect::<Result<Vec<_>, _>>()?;
            sources.extend(draft.follows_last.then(|| index - 1));
            sources.sort_unstable();
            sources.dedup();
            for &source in &sources {
                synapses += self.synapses(source, index) as u128;
                is_heard[source] = true;
            }
            all.push(sources);
            earlier.entry(self.name(index)).or_insert(index);
        }
        let first_neuron = |index| {
            let id: usize = (0..index).map(|earlier| self.size(earlier)).sum();
            format!("neuron {id} ({}[0])", self.name(index))
        };
        if let Some(unfed) = (1..count).find(|&index| all[index].is_empty()) {
            return Err(ModelError::Unreached(first_neuron(unfed)));
        }
        if let Some(unheard) = (0..count - 1).find(|&index| !is_heard[index]) {
            return Err(ModelError::DeadEnd(first_neuron(unheard)));
        }
        ModelError::limit("synapses", synapses, MAX_SYNAPSES)?;
        Ok(all)
    }

    fn connect(&self, layers: &[LayerData], sources: &[usize], target: usize) -> Vec<Projection> {
        let size = self.size(target);
        // Spreads a projection's synapses over the neurons as evenly as they divide.
        let share = |source: usize, row: usize| {
            let synapses = self.synapses(source, target);
            (row + 1) * synapses / size - row * synapses / size
        };
        let gain = self.layers[target].functions.activation.gain();
        let (seed, picks) = (Stream::new(self.seed, "weights"), Stream::new(self.seed, "wiring"));
        let project = |&source: &usize| {
            let (ids, synapses) = (&layers[source].ids, self.synapses(source, target));
            let mut wiring = (synapses < ids.len() * size).then(SparseWiring::default);
            let mut weights = Vec::with_capacity(synapses);
            for (row, &id) in layers[target].ids.iter().enumerate() {
                let dendrites = sources.iter().map(|&source| share(source, row)).sum();
                let initial = InitialWeights::new(seed, id, gain, dendrites);
                let Some(wiring) = &mut wiring else {
                    weights.extend(ids.iter().map(|&source| initial.of(source)));
                    continue;
                };
                let mut stream = picks.key(id.into()).key(source as u64);
                let picked = rand::seq::index::sample(&mut stream, ids.len(), share(source, row));
                let mut picked = picked.into_vec();
                picked.sort_unstable();
                weights.extend(picked.iter().map(|&index| initial.of(ids[index])));
                wiring.push_row(picked.into_iter().map(|index| index as u32));
            }
            Projection { source, target, delay: 0, sparse: wiring.map(Arc::new), weights }
        };
        sources.iter().map(project).collect()
    }
}
