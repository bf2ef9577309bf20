//! A tier's state, in and out, in a form that does not depend on the grouping.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::inbox::Inbox;
use super::layout::Layout;
use super::plan::Plan;
use super::tier::{Body, Tier};
use crate::actor::fault::Direction;
use crate::actor::{Feedback, Signals, Staleness, Traffic};
use crate::kernel::buffer::Buffer;
use crate::kernel::random::Stream;
use crate::kernel::transpose::transpose;
use crate::kernel::widest_strip;
use crate::model::{InitialWeights, Network};

/// What one neuron knows besides its weights. Each list has a number per dendrite, then the bias's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct NeuronState {
    pub updates: u64,
    pub moments: Vec<Vec<f32>>,
    /// Gradients held back, each with the steps finished when its batch fired.
    pub late: Vec<(u64, Vec<f32>)>,
    pub inbox: Inbox,
}

/// A tier's part of the network.
#[derive(Serialize, Deserialize)]
pub(crate) struct Share {
    layer: usize,
    neurons: Range<usize>,
    /// The sender's widest panel, which depends on its processor.
    widest: usize,
    parameters: Vec<f32>,
    previous: Option<Vec<f32>>,
    last: Vec<(f32, f32)>,
}

impl Share {
    pub fn write_to(&self, plan: &Arc<Plan>, network: &mut Network) {
        let layout = Layout::in_panels(plan, self.layer, self.neurons.clone(), self.widest);
        layout.write(
            network,
            &self.parameters,
            self.previous.as_deref(),
            self.last.iter().copied(),
        );
    }
}

impl Tier {
    /// The tier for some neurons of a layer of `network`, which `plan` was made from.
    pub fn new(plan: &Arc<Plan>, network: &Network, layer: usize, neurons: Range<usize>) -> Self {
        let layout = Layout::new(plan, layer, neurons);
        let mut body = Body::default();
        if layer > 0 {
            body.parameters = layout.pack(network);
        }
        if let Some(learning) = plan.learning.filter(|_| layer > 0) {
            body.moments = Buffer::zeros(learning.rule.moments() * body.parameters.len());
            if learning.feedback == Feedback::Alignment {
                body.extras().feedback = Some(layout.random_feedback(learning.seed));
            }
        }
        Self { layout, body, flights: Vec::new() }
    }

    /// Its layer.
    pub fn layer(&self) -> usize {
        self.layout.layer
    }

    /// The ids of its neurons.
    pub fn ids(&self) -> &[u32] {
        &self.layout.stage.ids[self.layout.neurons.clone()]
    }

    /// Writes its weights, biases, and last values and deltas to `network`.
    pub fn write_to(&self, network: &mut Network) {
        let last = (0..self.layout.len()).map(|index| self.last(index));
        self.layout.write(network, &self.body.parameters, self.previous(), last);
    }

    /// The same, for another rank to write.
    pub fn share(&self) -> Share {
        Share {
            layer: self.layer(),
            neurons: self.layout.neurons.clone(),
            widest: widest_strip(),
            parameters: self.body.parameters.to_vec(),
            previous: self.previous().map(<[f32]>::to_vec),
            last: (0..self.layout.len()).map(|index| self.last(index)).collect(),
        }
    }

    fn previous(&self) -> Option<&[f32]> {
        self.body.extras.as_ref()?.previous.as_deref()
    }

    /// A neuron's value and delta for the last sample it saw.
    pub fn last(&self, index: usize) -> (f32, f32) {
        let fired =
            self.flights.iter().filter(|flight| flight.unheard == 0).map(|flight| &flight.work);
        let last = fired.filter(|work| !work.numbers.is_empty()).max_by_key(|work| work.step);
        last.map_or((0.0, 0.0), |work| {
            let part = work.numbers.len() / 3;
            let at = (index + 1) * (part / self.layout.len()) - 1;
            (work.numbers[part + at], work.numbers[2 * part + at])
        })
    }

    /// Its side of the signal count.
    pub fn signals(&self) -> Signals {
        let mut signals = self.traffic().map(Traffic::signals).unwrap_or_default();
        signals +=
            Signals { sent: self.body.sent, delivered: self.body.delivered, ..Signals::default() };
        signals
    }

    /// The signals and deltas that it holds until the rest of their step's have come.
    pub fn unread(&self) -> u64 {
        let layout = &self.layout;
        let open = self.flights.iter().filter(|flight| flight.unfinished > 0);
        let held = open.flat_map(|flight| {
            let forward = (flight.unheard > 0).then_some(Direction::Forward);
            let links = forward.into_iter().chain([Direction::Backward]).flat_map(|direction| {
                layout.heard_links(direction).map(move |(slot, link)| (slot, link, direction))
            });
            links.filter(|(slot, ..)| flight.heard[*slot].is_some())
        });
        held.map(|(_, link, direction)| layout.synapse_count(link, direction) as u64).sum()
    }

    /// What has passed its inbox, if it has one.
    pub fn traffic(&self) -> Option<&Traffic> {
        let extras = self.body.extras.as_ref().filter(|_| self.layout.plan.keeps_time());
        extras.map(|extras| &extras.inbox.traffic)
    }

    pub fn staleness(&self) -> Staleness {
        self.body.staleness
    }

    /// The state of each of its neurons, at rest.
    pub fn states(&self) -> impl Iterator<Item = NeuronState> + '_ {
        let (layout, body) = (&self.layout, &self.body);
        (0..layout.len()).map(move |index| {
            let pick = |numbers: &[f32]| layout.all_slots(index).map(|at| numbers[at]).collect();
            let late = body.extras.iter().flat_map(|extras| &extras.late);
            NeuronState {
                updates: body.updates,
                moments: body.moments.chunks(body.parameters.len().max(1)).map(pick).collect(),
                late: late.map(|(then, gradients)| (*then, pick(gradients))).collect(),
                inbox: body.extras.as_ref().map(|extras| extras.inbox.clone()).unwrap_or_default(),
            }
        })
    }

    /// Takes on what [`states`](Self::states) gave after `steps` steps, or gives `None` if that
    /// does not fit.
    pub fn restore(&mut self, states: &[NeuronState], steps: u64) -> Option<()> {
        let layout = &self.layout;
        let (body, first) = (&mut self.body, states.first()?);
        (body.updates, body.finished) = (first.updates.min(steps), steps);
        if layout.plan.filter.is_some() {
            body.extras().inbox.clone_from(&first.inbox);
        }
        if layout.layer == 0 {
            return Some(());
        }
        let len = body.parameters.len();
        let place = |to: &mut [f32], pick: &dyn Fn(&NeuronState) -> Option<&Vec<f32>>| {
            states.iter().enumerate().try_for_each(|(index, state)| {
                let numbers = pick(state).filter(|n| n.len() == layout.all_slots(index).count())?;
                layout.all_slots(index).zip(numbers).for_each(|(at, number)| to[at] = *number);
                Some(())
            })
        };
        for (moment, to) in body.moments.chunks_mut(len).enumerate() {
            place(to, &|state| state.moments.get(moment))?;
        }
        for (turn, (then, _)) in first.late.iter().enumerate() {
            let mut gradients = Buffer::zeros(len);
            place(&mut gradients, &|state| state.late.get(turn).map(|late| &late.1))?;
            body.extras().late.push_back((*then, gradients));
        }
        Some(())
    }
}

impl Layout {
    fn pack(&self, network: &Network) -> Buffer {
        let mut parameters = Buffer::zeros(self.weight_count() + self.len());
        for panel in &self.panels {
            let (link, ours) = (self.link(panel), &mut parameters[panel.weights()]);
            let Some(projection) = link.projection else { continue };
            let rows =
                &network.projections[projection].weights[link.synapses(&self.targets(panel))];
            match panel.is_sparse {
                true => ours.copy_from_slice(rows),
                false => transpose(rows, panel.width(), link.source_len, ours, panel.width()),
            }
        }
        let biases = &network.layers[self.layer].biases[self.neurons.clone()];
        parameters[self.weight_count()..].copy_from_slice(biases);
        parameters
    }

    fn write(
        &self,
        network: &mut Network,
        parameters: &[f32],
        previous: Option<&[f32]>,
        last: impl Iterator<Item = (f32, f32)>,
    ) {
        if self.layer == 0 {
            return;
        }
        if previous.is_some() && network.previous_weights.is_empty() {
            network.previous_weights =
                network.projections.iter().map(|p| p.weights.clone()).collect();
        }
        self.unpack(parameters, &mut network.projections, |projection| &mut projection.weights);
        if let Some(previous) = previous {
            self.unpack(previous, &mut network.previous_weights, |weights| weights);
        }
        let layer = &mut network.layers[self.layer];
        layer.biases[self.neurons.clone()].copy_from_slice(&parameters[self.weight_count()..]);
        layer.last.resize(layer.ids.len(), (0.0, 0.0));
        layer.last[self.neurons.clone()].iter_mut().zip(last).for_each(|(to, last)| *to = last);
    }

    /// Writes the weights to their places among those of every projection.
    fn unpack<T>(
        &self,
        parameters: &[f32],
        projections: &mut [T],
        weights: fn(&mut T) -> &mut [f32],
    ) {
        for panel in &self.panels {
            let (link, ours) = (self.link(panel), &parameters[panel.weights()]);
            let Some(index) = link.projection else { continue };
            let rows = &mut weights(&mut projections[index])[link.synapses(&self.targets(panel))];
            match panel.is_sparse {
                true => rows.copy_from_slice(ours),
                false => transpose(ours, link.source_len, panel.width(), rows, link.source_len),
            }
        }
    }

    fn random_feedback(&self, seed: u64) -> Buffer {
        let (seed, mut feedback) =
            (Stream::new(seed, "feedback"), Buffer::zeros(self.weight_count()));
        for panel in &self.panels {
            let ids = &self.plan.stages[panel.source()].ids;
            for index in panel.rows(1) {
                let sources = self.link(panel).sources_of(self.neurons.start + index);
                let weights = InitialWeights::new(seed, self.id(index), 1.0, sources.len());
                for (slot, source) in self.slots(panel, index).zip(sources) {
                    feedback[slot] = weights.of(ids[source]);
                }
            }
        }
        feedback
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_from_another_kind_of_processor_lands_in_its_place() {
        let build = |seed| Network::builder(5).layer(200, crate::Relu).seed(seed).build().unwrap();
        let theirs = build(1);
        let plan = Arc::new(Plan::new(&theirs, 32, false, None));
        for widest in [64, 128] {
            let parameters = Layout::in_panels(&plan, 1, 0..200, widest).pack(&theirs).to_vec();
            let share = Tier::new(&plan, &theirs, 1, 0..200).share();
            let mut ours = build(2);
            Share { widest, parameters, ..share }.write_to(&plan, &mut ours);
            assert_eq!(ours.weights_digest(), theirs.weights_digest());
        }
    }
}
