//! From records to whole steps, deriving the weights on the way.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::error::damaged;
use super::file::tag;
use super::record::{Change, Record, State, checksum, decode};
use super::step::{Disturbance, Firing, Learning, Step, Update, Weights};
use super::{Graph, Trace, TraceError};
use crate::actor::Rule;
use crate::actor::fault::Direction;
use crate::kernel::dense::Product;
use crate::kernel::sparse::Picks;
use crate::kernel::sum;
use crate::kernel::transpose::transpose;

/// Reads the steps of a range, starting at the latest opening that is early enough.
pub(super) struct Unfolder<'a> {
    trace: &'a Trace,
    wanted: Range<u64>,
    /// The blocks yet to be read.
    blocks: Range<usize>,
    records: std::vec::IntoIter<Record<'static>>,
    graph: Option<Arc<Graph>>,
    /// The steps that have begun and have not been handed out.
    open: BTreeMap<u64, Step>,
    /// By node.
    neurons: BTreeMap<usize, Learner>,
    shared_inputs: SharedInputs,
    rule: Rule,
}

/// The inputs that the neurons of a dense layer share, with their step and layer.
type SharedInputs = Option<((u64, usize), Arc<[f32]>)>;

struct Learner {
    weights: Weights,
    updates: u64,
    moments: Vec<f32>,
    feedback: Option<Weights>,
}

impl<'a> Unfolder<'a> {
    pub fn new(trace: &'a Trace, wanted: Range<u64>) -> Self {
        let mut blocks = trace.blocks.iter();
        let opening = blocks.rposition(|b| b.tag == tag::OPENING && b.steps.start <= wanted.start);
        Self {
            trace,
            wanted,
            blocks: opening.map_or(0..0, |opening| opening..trace.blocks.len()),
            records: Vec::new().into_iter(),
            graph: None,
            open: BTreeMap::new(),
            neurons: BTreeMap::new(),
            shared_inputs: None,
            rule: trace.run().optimizer.unwrap_or_default().rule(1),
        }
    }

    fn advance(&mut self) -> Result<Option<Step>, TraceError> {
        let mut has_more = true;
        while !self.wanted.is_empty() {
            if let Some(first) =
                self.open.first_entry().filter(|first| first.get().is_finished || !has_more)
            {
                let step = first.remove();
                if step.number >= self.wanted.start {
                    self.wanted.start = step.number.saturating_add(1);
                    return Ok((step.number < self.wanted.end).then_some(step));
                }
            } else if let Some(record) = self.records.next() {
                self.take(record)?;
            } else if has_more {
                has_more = self.read_block()?;
            } else {
                break;
            }
        }
        Ok(None)
    }

    fn read_block(&mut self) -> Result<bool, TraceError> {
        let Some(position) = self.blocks.next() else { return Ok(false) };
        let block = &self.trace.blocks[position];
        if block.tag == tag::GRAPH {
            self.graph = None;
        } else if block.has_records() {
            if self.graph.is_none() {
                self.graph = Some(Arc::new(self.trace.graph_at(position)?));
                // Actors are replaced only at rest.
                if !self.open.is_empty() {
                    return Err(damaged("its graph changes in the middle of a step"));
                }
                self.neurons.clear();
            }
            self.records =
                decode(&self.trace.read(block)?).collect::<Result<Vec<_>, _>>()?.into_iter();
        }
        Ok(true)
    }

    fn take(&mut self, record: Record<'static>) -> Result<(), TraceError> {
        let Some(graph) = self.graph.clone() else { return Ok(()) };
        let step = record.step().and_then(|step| self.open.get_mut(&step));
        match (record, step) {
            (Record::Fed { step: number, time, rows, targets }, step) => {
                require(
                    step.is_none()
                        && !rows.is_empty()
                        && targets.len() == rows.len() * graph.outputs.len(),
                )?;
                let step = Step {
                    number,
                    graph,
                    fed_at: time,
                    rows: rows.into(),
                    targets: targets.into(),
                    score: None,
                    fired: BTreeMap::new(),
                    learned: BTreeMap::new(),
                    faults: BTreeMap::new(),
                    is_finished: false,
                };
                self.open.insert(number, step);
            }
            // An update of a step that began before the opening matters only for its result.
            (Record::State { neuron, state }, _)
            | (Record::Learned { neuron, change: Change::Given(state), .. }, None) => {
                let node = graph.place(neuron)?;
                self.neurons.insert(node, Learner::new(state, graph.dendrites(node))?);
            }
            (_, None) => {}
            (Record::Fired { neuron, time, sums, values, is_down, .. }, Some(step)) => {
                require(fits(&sums, step.samples()) && fits(&values, step.samples()))?;
                let node = graph.place(neuron)?;
                let weights = self.neurons.get(&node).map(|learner| learner.weights.clone());
                step.fired.insert(
                    node,
                    Firing { time, sums: sums.into(), values: values.into(), weights, is_down },
                );
            }
            (Record::Learned { neuron, time, errors, deltas, shares, change, .. }, Some(step)) => {
                let (node, samples) = (graph.place(neuron)?, step.samples());
                let dendrites = graph.dendrites(node);
                require(
                    errors.len() == samples
                        && fits(&deltas, samples)
                        && fits(&shares, dendrites * samples),
                )?;
                let before = self.neurons.get(&node).map(|learner| learner.weights.clone());
                match change {
                    Change::None => {}
                    Change::Given(state) => {
                        drop(self.neurons.insert(node, Learner::new(state, dendrites)?))
                    }
                    Change::Derived(expected) => {
                        let inputs = inputs(step, node, &mut self.shared_inputs)?;
                        let learner = self.neurons.get_mut(&node).filter(|_| !deltas.is_empty());
                        let derived = learner.and_then(|learner| {
                            learner
                                .learn(self.rule, &gradients(graph.links(node), &inputs, &deltas))
                        });
                        if derived != Some(expected) {
                            let (neuron, step) = (graph.title(node), step.number);
                            return Err(damaged(format!(
                                "the update of {neuron} at step {step} does not follow from its inputs and deltas"
                            )));
                        }
                    }
                }
                let update = before.zip(self.neurons.get(&node)).map(|(before, learner)| {
                    let seen = step.fired.get(&node).and_then(|firing| firing.weights.clone());
                    let kept = seen.filter(|_| self.trace.run().schedule.keeps_weights());
                    let feedback =
                        learner.feedback.clone().or(kept).unwrap_or_else(|| before.clone());
                    Update { feedback, before, after: learner.weights.clone() }
                });
                let [errors, deltas, shares] = [errors, deltas, shares].map(Vec::from);
                step.learned.insert(node, Learning { time, errors, deltas, shares, update });
            }
            (
                Record::Disturbed { from, to, direction, sent_at, fate, used, weight, .. },
                Some(step),
            ) => {
                require(fits(&used, step.samples()))?;
                let fault = Disturbance { sent_at, fate, used: used.into(), weight };
                step.faults.insert((graph.place(to)?, direction, graph.place(from)?), fault);
            }
            (Record::Scored { time, loss, .. }, Some(step)) => step.score = Some((time, loss)),
            (Record::Finished { .. }, Some(step)) => step.is_finished = true,
        }
        Ok(())
    }
}

impl Iterator for Unfolder<'_> {
    type Item = Result<Step, TraceError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().inspect_err(|_| self.wanted = 0..0).transpose()
    }
}

impl Learner {
    fn new(state: State<'_>, dendrites: usize) -> Result<Self, TraceError> {
        let State { parameters, updates, moments, feedback } = state;
        require(parameters.len() == dendrites + 1 && fits(&feedback, dendrites))?;
        let feedback = (!feedback.is_empty()).then(|| feedback.0.into());
        Ok(Self { weights: parameters.0.into(), updates, moments: moments.into(), feedback })
    }

    /// Applies one update and gives the checksum of the result.
    fn learn(&mut self, rule: Rule, gradients: &[f32]) -> Option<u32> {
        let len = self.weights.len();
        if self.moments.len() != rule.moments() * len {
            return None;
        }
        let columns = len - 1;
        let next = self.updates.checked_add(1)?;
        let update = rule.after(std::mem::replace(&mut self.updates, next));
        let (weights, bias) = Arc::make_mut(&mut self.weights).split_at_mut(columns);
        let mut moments =
            self.moments.chunks_exact_mut(len).map(|moment| moment.split_at_mut(columns));
        let [first, second] = [(); 2].map(|()| moments.next().unwrap_or_default());
        update.apply(weights, &gradients[..columns], first.0, second.0);
        update.without_decay().apply(bias, &gradients[columns..], first.1, second.1);
        Some(checksum(&self.weights))
    }
}

/// A neuron's gradients, the bias's last, by its own kernels: dense and sparse links add a batch up in different
/// orders.
fn gradients(
    links: impl Iterator<Item = (usize, bool)>,
    inputs: &[f32],
    deltas: &[f32],
) -> Vec<f32> {
    let (samples, columns) = (deltas.len(), inputs.len() / deltas.len());
    let (mut gradients, mut rows, mut first) = (vec![0.0; columns], Vec::new(), 0);
    Product { factors: deltas, count: 1, terms: samples, rows: inputs, columns }
        .store(&mut gradients, false);
    for (count, is_sparse) in links {
        if is_sparse && count > 0 {
            if rows.is_empty() {
                rows.resize(inputs.len(), 0.0);
                transpose(inputs, samples, columns, &mut rows, samples);
            }
            let indices: Vec<u32> = (first as u32..).take(count).collect();
            Picks { starts: &[0, count as u32], indices: &indices, rows: &rows, columns: samples }
                .dots(deltas, &mut gradients[first..first + count]);
        }
        first += count;
    }
    gradients.push(sum(deltas));
    gradients
}

/// What a node's dendrites brought, sample by sample.
fn inputs(step: &Step, node: usize, shared: &mut SharedInputs) -> Result<Arc<[f32]>, TraceError> {
    let layer = step.graph.nodes[node].layer;
    let is_shared = step.graph.layers[layer].links.iter().all(|link| link.1.is_none())
        && step.faults_at(node, Direction::Forward).next().is_none();
    if let Some((_, inputs)) =
        shared.as_ref().filter(|shared| is_shared && shared.0 == (step.number, layer))
    {
        return Ok(inputs.clone());
    }
    let rows: Vec<_> =
        step.signals(node).map(|signal| signal.values).filter(|row| !row.is_empty()).collect();
    require(rows.len() == step.graph.dendrites(node))?;
    let inputs: Arc<[f32]> =
        (0..step.samples()).flat_map(|sample| rows.iter().map(move |row| row[sample])).collect();
    if is_shared {
        *shared = Some(((step.number, layer), inputs.clone()));
    }
    Ok(inputs)
}

fn fits(numbers: &[f32], len: usize) -> bool {
    numbers.is_empty() || numbers.len() == len
}

fn require(holds: bool) -> Result<(), TraceError> {
    if holds { Ok(()) } else { Err(damaged("a record does not fit its graph or its step")) }
}
