//! From a free graph to layers and projections.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Blueprint, Cell, SynapseDraft};
use crate::kernel::random::Stream;
use crate::model::function::{Identity, WeightedSum};
use crate::model::{
    InitialWeights, LayerData, MAX_NEURONS, MAX_SYNAPSES, ModelError, Network, NeuronId,
    Projection, Role, Run, SparseWiring,
};

/// The neurons that will form one layer.
struct Bunch {
    name: String,
    role: Role,
    ids: Vec<NeuronId>,
}

impl Blueprint {
    /// Checks the graph, and draws the weights that were not given.
    ///
    /// A layer whose neurons feed each other without a delay is split by depth.
    pub fn build(&self) -> Result<Network, ModelError> {
        ModelError::limit("neurons", self.neurons.len() as u128, MAX_NEURONS)?;
        self.check_inputs()?;
        let instant = self.synapses.iter().filter(|synapse| synapse.delay == 0);
        let edges = instant.map(|synapse| (synapse.from.0 as usize, synapse.to.0 as usize));
        let depths = match depths(self.neurons.len(), edges.clone()) {
            Ok(depths) => depths,
            Err(on_cycle) => return Err(ModelError::Cycle(self.title(NeuronId(on_cycle as u32))?)),
        };
        self.check_dangling()?;
        let whole = in_order(self.bunches(&depths, false), self.neurons.len(), edges);
        let bunches = whole.unwrap_or_else(|| self.bunches(&depths, true));
        let layers = bunches.into_iter().map(|bunch| self.layer(bunch));
        let layers = layers.collect::<Result<Vec<_>, _>>()?;
        let projections = self.projections(&layers)?;
        let (outputs, loss) = (self.outputs.clone(), self.loss.clone());
        let mut network = Network::assemble(layers, projections, outputs, self.names(), loss)?;
        let ends = |network: &Network| {
            let inputs = network.layers[0].ids.iter().map(|&id| NeuronId(id));
            inputs.chain(network.outputs.clone()).all(|id| self.is_inherited(id))
        };
        // Other inputs or outputs no longer match the old columns.
        if ends(&network) {
            let _ = network.set_encoding(self.encoding.0.clone(), self.encoding.1.clone());
        }
        Ok(network)
    }

    fn is_inherited(&self, id: NeuronId) -> bool {
        (id.0 as usize) < self.inherited_ids
    }

    fn cells(&self) -> impl Iterator<Item = (NeuronId, &Cell)> {
        let added = (self.inherited_ids..self.neurons.len()).map(|id| NeuronId(id as u32));
        self.inherited.iter().copied().chain(added).filter_map(|id| Some((id, self.cell(id).ok()?)))
    }

    fn check_inputs(&self) -> Result<(), ModelError> {
        for synapse in &self.synapses {
            self.cell(synapse.from)?;
            if self.cell(synapse.to)?.role == Role::Input {
                return Err(ModelError::InputNeuron(self.title(synapse.to)?));
            }
        }
        let mut inputs = self.cells().filter(|(_, cell)| cell.role == Role::Input).peekable();
        inputs.peek().ok_or(ModelError::Lacks("input"))?;
        let altered = inputs.find(|(_, cell)| {
            cell.bias != 0.0
                || cell.input.downcast::<WeightedSum>().is_none()
                || cell.activation.downcast::<Identity>().is_none()
        });
        altered.map_or(Ok(()), |(id, _)| Err(ModelError::InputNeuron(self.title(id)?)))
    }

    fn check_dangling(&self) -> Result<(), ModelError> {
        let mut axons = vec![Vec::new(); self.neurons.len()];
        self.synapses.iter().for_each(|s| axons[s.from.0 as usize].push(s.to));
        let inputs = self.cells().filter(|(_, cell)| cell.role == Role::Input);
        let mut frontier: Vec<_> = inputs.map(|(id, _)| id).collect();
        let mut is_reached = vec![false; self.neurons.len()];
        while let Some(id) = frontier.pop() {
            if !std::mem::replace(&mut is_reached[id.0 as usize], true) {
                frontier.extend(&axons[id.0 as usize]);
            }
        }
        let strict = || self.cells().filter(|(id, _)| !self.allows_idle && !self.is_inherited(*id));
        if let Some((id, _)) =
            strict().find(|(id, c)| c.role == Role::Output && !is_reached[id.0 as usize])
        {
            return Err(ModelError::Unreached(self.title(id)?));
        }
        match strict().find(|(id, c)| c.role == Role::Hidden && axons[id.0 as usize].is_empty()) {
            Some((id, _)) => Err(ModelError::DeadEnd(self.title(id)?)),
            None => Ok(()),
        }
    }

    /// Groups neurons by layer name, and with `split` by depth too, which puts them in order.
    fn bunches(&self, depths: &[usize], split: bool) -> Vec<Bunch> {
        let mut bunches: Vec<(usize, Bunch)> = Vec::new();
        let mut positions = BTreeMap::new();
        for (id, cell) in self.cells() {
            let depth = depths[id.0 as usize];
            let name = cell.layer.clone().unwrap_or_else(|| match cell.role {
                Role::Input => "input".into(),
                Role::Hidden => format!("hidden{}", depth.max(1)),
                Role::Output => "output".into(),
            });
            let key = (cell.role != Role::Input)
                .then(|| (name.clone(), cell.role, split.then_some(depth)));
            let position = *positions.entry(key).or_insert(bunches.len());
            if position == bunches.len() {
                bunches.push((depth, Bunch { name, role: cell.role, ids: Vec::new() }));
            }
            bunches[position].1.ids.push(id);
        }
        bunches.sort_by_key(|(depth, bunch)| (bunch.role != Role::Input, split.then_some(*depth)));
        let mut taken = BTreeSet::new();
        let unique = bunches.into_iter().map(|(depth, mut bunch)| {
            while !taken.insert(bunch.name.clone()) {
                bunch.name = format!("{}.{depth}", bunch.name);
            }
            bunch
        });
        unique.collect()
    }

    fn layer(&self, Bunch { name, role, ids }: Bunch) -> Result<LayerData, ModelError> {
        let cells = ids.iter().map(|&id| self.cell(id)).collect::<Result<Vec<_>, _>>()?;
        let runs = Run::merged((1..).zip(&cells).map(|(end, cell)| Run {
            end,
            input: cell.input.clone(),
            activation: cell.activation.clone(),
        }));
        let biases = cells.iter().map(|cell| cell.bias).collect();
        let ids = ids.into_iter().map(u32::from).collect();
        Ok(LayerData { name, role, ids, biases, last: Vec::new(), runs })
    }

    fn projections(&self, layers: &[LayerData]) -> Result<Vec<Projection>, ModelError> {
        let mut places = vec![(0, 0); self.neurons.len()];
        for (layer, data) in layers.iter().enumerate() {
            (0_u32..).zip(&data.ids).for_each(|(index, &id)| places[id as usize] = (layer, index));
        }
        let mut dendrites = vec![0; self.neurons.len()];
        self.synapses.iter().for_each(|synapse| dendrites[synapse.to.0 as usize] += 1);
        let key = |synapse: &SynapseDraft| {
            let (from, to) = (places[synapse.from.0 as usize], places[synapse.to.0 as usize]);
            ((to.0, from.0, synapse.delay), to.1, from.1)
        };
        let mut synapses = Cow::from(&self.synapses);
        if !synapses.is_sorted_by_key(key) {
            synapses.to_mut().sort_unstable_by_key(key);
        }
        if let Some([twin, _]) = synapses.windows(2).find(|pair| key(&pair[0]) == key(&pair[1])) {
            let (from, to) = (self.title(twin.from)?, self.title(twin.to)?);
            return Err(ModelError::DuplicateSynapse { from, to });
        }
        let bundles = || synapses.chunk_by(|a, b| key(a).0 == key(b).0);
        let rows = bundles().map(|bundle| layers[key(&bundle[0]).0.0].ids.len() as u128).sum();
        ModelError::limit(
            "pairs of a neuron and a layer that feeds its layer",
            rows,
            MAX_SYNAPSES,
        )?;

        let seed = Stream::new(self.seed, "weights");
        let weight = |synapse: &SynapseDraft| {
            let SynapseDraft { from, to, weight, .. } = *synapse;
            let gain = self.cell(to)?.activation.gain();
            let initial = || InitialWeights::new(seed, to.0, gain, dendrites[to.0 as usize]);
            Ok(weight.unwrap_or_else(|| initial().of(from.0)))
        };
        let project = |bundle: &[SynapseDraft]| {
            let (target, source, delay) = key(&bundle[0]).0;
            let mut wiring = SparseWiring::default();
            let mut rest = bundle.iter().map(key).peekable();
            for row in 0..layers[target].ids.len() as u32 {
                wiring.push_row(std::iter::from_fn(|| Some(rest.next_if(|key| key.1 == row)?.2)));
            }
            let weights = bundle.iter().map(weight).collect::<Result<_, ModelError>>()?;
            Ok(Projection { source, target, delay, sparse: Some(Arc::new(wiring)), weights })
        };
        bundles().map(project).collect()
    }
}

/// The bunches sorted so that every edge leads to a later one, if they can be.
fn in_order(
    bunches: Vec<Bunch>,
    ids: usize,
    edges: impl Iterator<Item = (usize, usize)> + Clone,
) -> Option<Vec<Bunch>> {
    let mut bunch_of = vec![0; ids];
    for (position, bunch) in bunches.iter().enumerate() {
        bunch.ids.iter().for_each(|id| bunch_of[id.0 as usize] = position);
    }
    let between = edges.map(|(from, to)| (bunch_of[from], bunch_of[to]));
    if between.clone().all(|(from, to)| from < to) {
        return Some(bunches);
    }
    let mut ranked: Vec<_> =
        depths(bunches.len(), between).ok()?.into_iter().zip(bunches).collect();
    ranked.sort_by_key(|(depth, _)| *depth);
    Some(ranked.into_iter().map(|(_, bunch)| bunch).collect())
}

/// The longest path to each node, or else a node on a cycle.
fn depths(
    nodes: usize,
    edges: impl Iterator<Item = (usize, usize)> + Clone,
) -> Result<Vec<usize>, usize> {
    let (mut successors, mut waiting) = (vec![Vec::new(); nodes], vec![0_usize; nodes]);
    for (from, to) in edges.clone() {
        successors[from].push(to as u32);
        waiting[to] += 1;
    }
    let mut depths = vec![0; nodes];
    let mut ready: Vec<usize> = (0..nodes).filter(|&node| waiting[node] == 0).collect();
    while let Some(node) = ready.pop() {
        for next in successors[node].iter().map(|&next| next as usize) {
            depths[next] = depths[next].max(depths[node] + 1);
            waiting[next] -= 1;
            ready.extend((waiting[next] == 0).then_some(next));
        }
    }
    let Some(stuck) = waiting.iter().position(|&count| count > 0) else { return Ok(depths) };
    // A stuck node may only hang off a cycle; walking back along stuck nodes ends on one.
    let mut predecessor = vec![0; nodes];
    edges.filter(|edge| waiting[edge.0] > 0).for_each(|(from, to)| predecessor[to] = from);
    Err((0..nodes).fold(stuck, |node, _| predecessor[node]))
}
