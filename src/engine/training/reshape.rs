//! Changing the network of a run in progress.

use std::collections::BTreeMap;

use super::Training;
use super::start::check_fit;
use crate::actor::Traffic;
use crate::actor::backprop::NeuronState;
use crate::engine::RunError;
use crate::model::ModelError;
use crate::{Error, Network, Neuron, NeuronId};

impl Training {
    /// Changes the network between epochs: its weights, or through
    /// [`to_blueprint`](Network::to_blueprint) its neurons and synapses. Synapses that remain keep
    /// their optimizer state. After an error the run goes on unchanged.
    pub fn edit(
        &mut self,
        change: impl FnOnce(&mut Network) -> Result<(), ModelError>,
    ) -> Result<(), Error> {
        self.reshape(change)?;
        self.trace_edit()
    }

    /// Replaces the actors with those of the changed network, at the current venue.
    pub(super) fn reshape(
        &mut self,
        change: impl FnOnce(&mut Network) -> Result<(), ModelError>,
    ) -> Result<(), Error> {
        self.check_sound()?;
        self.sync();
        let mut network = self.network.clone();
        change(&mut network)?;
        check_fit(&network, &self.teacher.lessons.data)?;
        network.set_encoding(self.network.schema().cloned(), self.network.scaling().cloned())?;
        let plan = self.course.plan(&network, self.teacher.lessons.batch)?;
        let host = self.course.venue.host(&network, &plan)?;

        let before = self.states()?;
        // A new neuron starts blank, but at the same point in the schedule as the others.
        let output = self.network.outputs().next().and_then(|output| before.get(&output.id()));
        let blank = output.cloned().unwrap_or_default();
        let states = network.neurons().map(|neuron| {
            let old =
                self.network.neuron(neuron.id()).ok().filter(|old| old.input_synapse().is_none());
            let state = old.and_then(|old| before.get(&old.id())).unwrap_or(&blank);
            (neuron.id(), carry_over(state, old, neuron))
        });
        let states = states.collect();
        (self.records.tally, self.elsewhere) = (self.tally(), Default::default());
        (self.network, self.teacher.plan, self.host) = (network, plan, host);
        self.trace_graph();
        Ok(self.install(&states)?)
    }

    /// Each neuron's state, without its counts: those belong to the tally.
    pub(super) fn states(&self) -> Result<BTreeMap<NeuronId, NeuronState>, Error> {
        let all = self.host.tiers().flat_map(|tier| tier.ids().iter().zip(tier.states()));
        let without_counts = all.map(|(&id, mut state)| {
            state.inbox.traffic = Traffic::default();
            (NeuronId(id), state)
        });
        self.all_states(without_counts.collect())
    }

    /// Gives new actors the state of their neurons.
    pub(super) fn install(
        &mut self,
        states: &BTreeMap<NeuronId, NeuronState>,
    ) -> Result<(), RunError> {
        let steps = self.steps();
        for tier in self.host.actors.iter_mut().flat_map(|group| group.tiers_mut()) {
            // Input neurons have no state on `pool`, where they have no actor.
            let state = |&id: &u32| states.get(&NeuronId(id)).cloned().unwrap_or_default();
            let ours: Vec<_> = tier.ids().iter().map(state).collect();
            tier.restore(&ours, steps)
                .ok_or_else(|| RunError::OtherRun("other neuron state".into()))?;
        }
        Ok(())
    }
}

/// `state`, which belonged to `old`, for the dendrites of `new`; those that are new get zeros.
fn carry_over(state: &NeuronState, old: Option<Neuron<'_>>, new: Neuron<'_>) -> NeuronState {
    let sources = |neuron: Neuron<'_>| -> Vec<_> {
        neuron.dendrites().map(|dendrite| Some(dendrite.source().id())).chain([None]).collect()
    };
    let places: BTreeMap<_, _> =
        old.map(sources).unwrap_or_default().into_iter().zip(0_usize..).collect();
    let picks: Vec<_> = sources(new).iter().map(|source| places.get(source).copied()).collect();
    let pick =
        |numbers: &Vec<f32>| picks.iter().map(|at| at.map_or(0.0, |at| numbers[at])).collect();
    let mut inbox = state.inbox.clone();
    inbox.last = Default::default();
    NeuronState {
        updates: state.updates,
        moments: state.moments.iter().map(pick).collect(),
        late: state.late.iter().map(|(then, gradients)| (*then, pick(gradients))).collect(),
        inbox,
    }
}
