//! A neuron model applied to many neurons at once.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::{Drive, Intake, Kind, NeuronModel, ParameterError, Parameters, Quantity};
use crate::kernel::random::Stream;

/// Neurons that are integrated side by side.
const LANES: usize = 8;
const MAX_VARIABLES: usize = 16;

/// The state of neighbouring neurons of one population: a column for each variable, then one for
/// the summed input.
#[derive(Clone, Debug)]
pub(crate) struct Columns {
    pub values: Vec<f64>,
    /// The first neuron's position in its population.
    pub offset: usize,
    pub len: usize,
    /// From one column to the next.
    pub stride: usize,
}

impl Columns {
    pub fn new(variables: usize, offset: usize, len: usize) -> Self {
        // Whole cache lines apart, so that all columns are aligned from the same neuron on.
        let stride = if len < LANES { len } else { len.next_multiple_of(LANES) };
        Self { values: vec![0.0; (variables + 1) * stride], offset, len, stride }
    }

    #[inline]
    pub fn column(&self, variable: usize) -> &[f64] {
        &self.values[variable * self.stride..][..self.len]
    }

    #[inline]
    pub fn column_mut(&mut self, variable: usize) -> &mut [f64] {
        &mut self.values[variable * self.stride..][..self.len]
    }

    #[inline(always)]
    fn load<M: NeuronModel>(&self, index: usize) -> M::State {
        let mut state = M::State::default();
        for (variable, value) in state.as_mut().iter_mut().enumerate() {
            *value = self.values[variable * self.stride + index];
        }
        state
    }

    #[inline(always)]
    fn store(&mut self, index: usize, state: &[f64]) {
        for (variable, value) in state.iter().enumerate() {
            self.values[variable * self.stride + index] = *value;
        }
    }
}

/// A population's model with its parameters. Indices count from the start of the columns.
pub(crate) trait Dynamics: Send + Sync {
    fn start(&self, columns: &mut Columns, index: usize, random: Stream);

    /// Takes one step, uses up the summed input, and lists the neurons that would fire.
    /// `currents` is empty if there are none.
    fn integrate(&self, columns: &mut Columns, currents: &[f64], firing: &mut Vec<u32>);

    /// Resets a neuron; gives the value that it emits and its refractory steps.
    fn fire(&self, columns: &mut Columns, index: usize, random: Stream) -> (f64, u32);
}

/// Hands each neuron's parameters, or those that all share, to a visitor.
pub(super) type EachNeuron<'a> = dyn FnMut(
        &mut dyn FnMut(&Parameters<'_>) -> Result<(), ParameterError>,
    ) -> Result<(), ParameterError>
    + 'a;

/// A [`NeuronModel`] without its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Model {
    pub name: &'static str,
    pub parameters: &'static [Quantity],
    pub variables: &'static [Quantity],
    pub kind: Kind,
    pub intake: Intake,
    pub weight_unit: &'static str,
    pub current_unit: &'static str,
    pub(super) build: fn(&mut EachNeuron<'_>) -> Result<Arc<dyn Dynamics>, ParameterError>,
}

impl Model {
    pub fn of<M: NeuronModel>() -> Self {
        const {
            let count = M::VARIABLES.len();
            assert!(count <= MAX_VARIABLES, "a model has at most 16 variables");
            assert!(count * 8 == size_of::<M::State>(), "State needs an f64 for each of VARIABLES");
            if let Intake::Currents { excitatory, inhibitory } = M::INTAKE {
                assert!(excitatory < count && inhibitory < count, "INTAKE names no variable");
            }
        }
        Self {
            name: M::NAME,
            parameters: M::PARAMETERS,
            variables: M::VARIABLES,
            kind: M::KIND,
            intake: M::INTAKE,
            weight_unit: M::WEIGHT_UNIT,
            current_unit: M::CURRENT_UNIT,
            build: |each_neuron| {
                let mut neurons = Vec::new();
                each_neuron(&mut |parameters| M::new(parameters).map(|model| neurons.push(model)))?;
                Ok(Arc::new(Neurons { neurons, level: Level::new() }))
            },
        }
    }
}

struct Neurons<M> {
    /// One for each neuron, or one for all.
    neurons: Vec<M>,
    level: Level,
}

impl<M: NeuronModel> Neurons<M> {
    #[inline(always)]
    fn at(&self, columns: &Columns, index: usize) -> &M {
        &self.neurons[(columns.offset + index).min(self.neurons.len() - 1)]
    }
}

impl<M: NeuronModel> Dynamics for Neurons<M> {
    fn start(&self, columns: &mut Columns, index: usize, mut random: Stream) {
        columns.store(index, self.at(columns, index).start(&mut random).as_ref());
    }

    fn integrate(&self, columns: &mut Columns, currents: &[f64], firing: &mut Vec<u32>) {
        let (offset, len) = (columns.offset, columns.len);
        let head = columns.values.as_ptr().align_offset(8 * LANES).min(len);
        let tail = len - (len - head) % LANES;
        let model = |index: usize| &self.neurons[(offset + index).min(self.neurons.len() - 1)];
        let current = |index: usize| [currents.get(index).copied().unwrap_or(0.0)];
        let singly = |neurons: Range<usize>, columns: &mut Columns, firing: &mut _| {
            advance::<M, 1>(|index| [model(index)], current, columns, neurons, firing);
        };
        let lanes = |first: usize| -> [f64; LANES] {
            currents.get(first..).and_then(<[f64]>::first_chunk).copied().unwrap_or_default()
        };
        singly(0..head, columns, firing);
        match &self.neurons[..] {
            _ if head == tail => {}
            [shared] => dispatch!(self.level, _simd => {
                // A local copy cannot alias the columns, so its constants stay in registers.
                let model = shared.clone();
                if currents.is_empty() {
                    advance::<M, LANES>(|_| [&model; LANES], |_| [0.0; LANES], columns, head..tail, firing);
                } else {
                    advance::<M, LANES>(|_| [&model; LANES], lanes, columns, head..tail, firing);
                }
            }),
            own => dispatch!(self.level, _simd => {
                let models = |first: usize| own[offset + first..].as_chunks::<LANES>().0[0].each_ref();
                advance::<M, LANES>(models, lanes, columns, head..tail, firing);
            }),
        }
        singly(tail..len, columns, firing);
    }

    fn fire(&self, columns: &mut Columns, index: usize, mut random: Stream) -> (f64, u32) {
        let (model, mut state) = (self.at(columns, index), columns.load::<M>(index));
        let strength = model.strength(&state);
        model.reset(&mut state, &mut random);
        columns.store(index, state.as_ref());
        (strength, model.refractory_steps())
    }
}

/// Integrates `neurons`, `N` at a time. All loads come before all stores, which lets the compiler
/// use SIMD, and the inner loop has no call or bounds check.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indices of constant range unroll")]
fn advance<'a, M: NeuronModel, const N: usize>(
    models: impl Fn(usize) -> [&'a M; N],
    currents: impl Fn(usize) -> [f64; N],
    columns: &mut Columns,
    neurons: Range<usize>,
    firing: &mut Vec<u32>,
) {
    let (variables, count) = (M::VARIABLES.len(), neurons.len() / N);
    let mut chunks: [&mut [[f64; N]]; MAX_VARIABLES + 1] = Default::default();
    let mut rest = &mut columns.values[..];
    for variable in 0..variables + 1 {
        let (column, after) = rest.split_at_mut(columns.stride);
        (chunks[variable], rest) = (&mut column[neurons.start..].as_chunks_mut().0[..count], after);
    }
    let load = |chunks: &[&mut [[f64; N]]; MAX_VARIABLES + 1], chunk: usize| {
        let mut states = [M::State::default(); N];
        for variable in 0..variables {
            for lane in 0..N {
                states[lane].as_mut()[variable] = chunks[variable][chunk][lane];
            }
        }
        states
    };
    let mut chunk = 0;
    while chunk < count {
        let mut any = false;
        while chunk < count && !any {
            let first = neurons.start + chunk * N;
            let (mut states, current, models) =
                (load(&chunks, chunk), currents(first), models(first));
            let synaptic = match M::INTAKE {
                Intake::Summed => std::mem::replace(&mut chunks[variables][chunk], [0.0; N]),
                Intake::Currents { .. } => [0.0; N],
            };
            for lane in 0..N {
                let drive = Drive { synaptic: synaptic[lane], current: current[lane] };
                models[lane].integrate(&mut states[lane], drive);
                any |= models[lane].fires(&states[lane]);
            }
            for variable in 0..variables {
                for lane in 0..N {
                    chunks[variable][chunk][lane] = states[lane].as_ref()[variable];
                }
            }
            chunk += 1;
        }
        if any {
            // Reading the states again keeps the loop above from holding them lane by lane.
            let last = std::hint::black_box(chunk - 1);
            let (first, states) = (neurons.start + last * N, load(&chunks, last));
            let (models, mut fired, mut found) = (models(first), [0; N], 0);
            for lane in 0..N {
                fired[found % N] = (first + lane) as u32;
                found += usize::from(models[lane].fires(&states[lane]));
            }
            firing.extend(&fired[..found]);
        }
    }
}
