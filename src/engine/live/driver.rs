//! The task that coordinates a live network.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::NeuronSnapshot;
use crate::actor::Signals;
use crate::actor::backprop::{Group, Plan, Reader, Reading};
use crate::engine::RunError;
use crate::engine::cast::Venue;
use crate::engine::predictor::{read_out, scale};
use crate::model::{Network, NeuronId};
use crate::runtime::tasks::{Tasks, Tokio};
use crate::{Error, Runtime};

pub(super) type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub(super) enum Command {
    Push(Vec<f32>),
    Inspect(NeuronId, Reply<NeuronSnapshot>),
    SetWeight { from: NeuronId, to: NeuronId, weight: f32, reply: Reply<()> },
    Stop(Reply<Network>),
}

pub(super) struct Driver {
    /// For its graph and scaling; the neurons own the weights.
    network: Network,
    plan: Arc<Plan>,
    tasks: Tasks<Group>,
    reading: Reading,
    /// What the input neurons last passed on.
    inputs: Vec<f32>,
    has_failed: bool,
}

impl Driver {
    pub fn start(platform: &Tokio, network: Network) -> Self {
        let plan = Arc::new(Plan::new(&network, 1, true, None));
        let (fabric, _, neurons) =
            Venue { runtime: Runtime::Tasks, ..Venue::default() }.cast(&network, &plan, 1);
        let (tasks, inputs) =
            (Tasks::start(platform, fabric, neurons), vec![0.0; network.input_count()]);
        Self { network, plan, tasks, reading: Reading::default(), inputs, has_failed: false }
    }

    pub async fn serve(
        mut self,
        mut commands: mpsc::UnboundedReceiver<Command>,
        outputs: mpsc::UnboundedSender<Result<Vec<f32>, Error>>,
    ) {
        // A send fails only when the handle no longer wants the answer.
        while let Some(command) = commands.recv().await {
            match command {
                Command::Push(inputs) => drop(outputs.send(self.predict(inputs).await)),
                Command::Inspect(id, reply) => drop(reply.send(self.inspect(id).await)),
                Command::SetWeight { from, to, weight, reply } => {
                    drop(reply.send(self.set_weight(from, to, weight).await));
                }
                Command::Stop(reply) => return drop(reply.send(self.stop().await)),
            }
        }
    }

    async fn predict(&mut self, inputs: Vec<f32>) -> Result<Vec<f32>, Error> {
        if self.has_failed {
            return Err(RunError::AlreadyFailed.into());
        }
        self.inputs = inputs;
        scale(&self.network, &mut self.inputs);
        let mut outputs = Vec::new();
        let write = |_, row: &mut [f32]| row.copy_from_slice(&self.inputs);
        let take = |_, emitted: &mut [f32]| {
            read_out(&self.network, emitted);
            outputs = emitted.to_vec();
        };
        let failures = self
            .tasks
            .settle(&mut Reader::new(&self.plan, &mut self.reading, 1, write, take))
            .await?;
        let error = RunError::explain(failures, &self.network, Signals::default);
        self.has_failed = error.is_some();
        error.map_or(Ok(outputs), |error| Err(error.into()))
    }

    async fn inspect(&self, id: NeuronId) -> Result<NeuronSnapshot, Error> {
        let neuron = self.network.neuron(id)?;
        let ask = |group: &mut Group| (group.lone().last(0).0, group.parameters_mut().to_vec());
        let (value, mut weights) = self.tasks.visit(self.plan.address(neuron), ask).await?;
        Ok(NeuronSnapshot {
            value: neuron.input_synapse().map_or(value, |_| self.inputs[neuron.index()]),
            bias: weights.pop().unwrap_or(0.0),
            dendrites: neuron
                .dendrites()
                .map(|dendrite| dendrite.source().id())
                .zip(weights)
                .collect(),
        })
    }

    async fn set_weight(&self, from: NeuronId, to: NeuronId, weight: f32) -> Result<(), Error> {
        let neuron = self.network.neuron(to)?;
        let dendrite = neuron.dendrite_position(from);
        let set = move |group: &mut Group| group.parameters_mut()[dendrite] = weight;
        Ok(self.tasks.visit(self.plan.address(neuron), set).await?)
    }

    async fn stop(mut self) -> Result<Network, Error> {
        self.tasks.stop().await?.iter().for_each(|group| group.lone().write_to(&mut self.network));
        Ok(self.network)
    }
}
