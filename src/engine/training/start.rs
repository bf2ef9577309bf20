//! The checks and preparation before the first step.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::checkpoint::Saver;
use super::ledger::Tally;
use super::run::Course;
use super::{Settings, Trainer, Training};
use crate::actor::Schedule;
use crate::actor::backprop::{Learning, Lessons, Load, Plan, Progress, Teacher};
use crate::actor::fault::FaultError;
use crate::data::Scaling;
use crate::engine::RunError;
use crate::engine::cast::Venue;
use crate::engine::predictor::check_columns;
use crate::kernel::random::Stream;
use crate::runtime::Needs;
use crate::{Control, Dataset, Error, Network, NeuronId, Runtime, Scale};

/// The most numbers that the batches in flight, or the updates held back, may take.
const MAX_NUMBERS: u128 = 1 << 30;

impl Trainer<'_> {
    /// Starts a run on a copy of `network`, to be taken on epoch by epoch.
    pub fn start(&self, network: &Network, data: &Dataset) -> Result<Training, Error> {
        let settings = &self.settings;
        settings.validate()?;
        self.stopping.validate()?;
        let (train, test) = match &self.test {
            Some(test) => (data.clone(), Some(test.clone())),
            None => data.split(settings.holdout, settings.seed)?,
        };
        let fingerprint =
            (self.checkpoint.is_some() || self.resumed.is_some()).then(|| train.digest());
        let mut network = match &self.resumed {
            Some(checkpoint) => checkpoint
                .matching(network, settings, (&train, fingerprint.as_deref()), test.as_ref())?
                .clone(),
            None => network.clone(),
        };
        [Some(&train), test.as_ref()]
            .into_iter()
            .flatten()
            .try_for_each(|data| check_fit(&network, data))?;
        let scaling = adopt_encoding(&mut network, &train, settings)?;
        network.previous_weights.clear();

        let batch = settings.batch_size(train.len());
        let shuffle = settings.shuffle.then(|| Stream::new(settings.seed, "shuffle"));
        let lessons = Lessons { data: train, scaling, batch, shuffle };
        // Keeping the best epoch would hide what a fault or staleness does.
        let is_plain = settings.faults.is_empty() && settings.schedule == Schedule::Lockstep;
        let is_patient = is_plain && self.test.is_none() && test.is_some();
        let stopping = self.stopping.resolve(lessons.steps_per_epoch(), is_patient);
        if stopping.patience.is_some() && test.is_none() {
            return Err(RunError::NothingToConfirm.into());
        }
        if settings.regrow > 0.0 && network.projections().iter().all(|p| p.sparse.is_none()) {
            return Err(RunError::NothingToRewire.into());
        }
        let needs = Needs {
            faults: !settings.faults.is_empty(),
            pipelining: settings.schedule.in_flight() > 1,
            observer: self.venue.observer.is_some()
                || self.trace.is_some() && self.venue.runtime != Runtime::Pool,
        };
        let mut venue = self.venue.resolve(needs)?;
        venue.order.get_or_insert_with(|| settings.order.seeded(settings.seed));
        let moments = Some(settings.optimizer.rule(1).moments());
        let course = Course {
            settings: settings.clone(),
            asked: self.stopping,
            stopping,
            // Fixed here, so that rewiring does not change the default rate.
            dendrites: self
                .resumed
                .as_ref()
                .map_or_else(|| most_dendrites(&network), |c| c.dendrites()),
            threads: venue.threads(&Load::new(&network, batch, moments))?,
            venue,
            test,
            confirms_each_epoch: stopping.patience.is_some() || self.callback.is_some(),
            keeps_previous: self.keeps_previous,
            control: self.control.clone(),
            tracer: None,
            pause_at: u64::MAX,
        };
        check_synapses_of_faults(&network, settings)?;
        let saver = self.checkpoint.as_ref().map(|path| Saver::new(path, self.checkpoint_interval));
        if let Some(saver) = saver.as_ref().filter(|_| course.venue.is_writer()) {
            saver.prepare(&network, self.resumed.as_deref())?;
        }
        let plan = course.plan(&network, batch)?;
        let host = course.venue.host(&network, &plan)?;
        // Ranks stop together, between stretches, so their coordinators must not stop by themselves.
        let brake =
            if course.venue.cluster.is_some() { Control::new() } else { self.control.clone() };
        let mut training = Training {
            span: tracing::info_span!("run", runtime = %course.venue.runtime, seed = settings.seed),
            teacher: Teacher::new(plan, lessons, Progress::default(), brake),
            host,
            network,
            course,
            records: super::run::Records::default(),
            elsewhere: Tally::default(),
            best: None,
            fingerprint,
            saver,
            timing: (Instant::now(), Duration::ZERO, 0),
            is_sound: true,
        };
        if let Some(checkpoint) = &self.resumed {
            training.restore(checkpoint)?;
        }
        training.agree_on_run()?;
        if let Some(options) = &self.trace {
            training.start_trace(options, data, self.test.as_ref())?;
        }
        tracing::info!(parent: &training.span, actors = training.host.actors.len(), "started");
        Ok(training)
    }
}

impl Course {
    /// What the actors of `network` need to know; refuses a run that would be absurdly large.
    pub fn plan(&self, network: &Network, batch: usize) -> Result<Arc<Plan>, Error> {
        let Settings { seed, optimizer, schedule, ref faults, feedback, .. } = self.settings;
        let (rule, keeps_previous) = (optimizer.rule(self.dendrites), self.keeps_previous);
        let learning = Learning { rule, schedule, feedback, keeps_previous, seed };
        let Venue { runtime, ref observer, .. } = self.venue;
        let mut plan = Plan::new(network, batch, runtime.hosts_lone_neurons(), Some(learning));
        if runtime == Runtime::Sim || !faults.is_empty() || observer.is_some() {
            plan.filter(network, faults, seed)?;
        }
        let copies = match schedule {
            Schedule::Pipelined { in_flight, keep_weights: true } => in_flight,
            _ => schedule.delay(),
        };
        let sizes = [
            ("the batches in flight", plan.numbers_per_batch() * u128::from(schedule.in_flight())),
            (
                "the weights of the steps in flight",
                network.synapse_count() as u128 * u128::from(copies),
            ),
        ];
        match sizes.into_iter().find(|size| size.1 > MAX_NUMBERS) {
            Some((what, numbers)) => {
                Err(RunError::TooLarge { what, numbers, limit: MAX_NUMBERS }.into())
            }
            None => Ok(Arc::new(plan)),
        }
    }
}

/// Refuses a network that cannot be trained on `data`.
pub(super) fn check_fit(network: &Network, data: &Dataset) -> Result<(), RunError> {
    check_columns(network, data)?;
    RunError::check_outputs(network, data.target_count())?;
    let delayed =
        network.has_delays().then(|| network.synapses().find(|synapse| synapse.delay() > 0));
    delayed.flatten().map_or(Ok(()), |synapse| Err(RunError::Delayed(synapse.target().to_string())))
}

/// Gives the network the data's names and a scaling, where it has none.
fn adopt_encoding(
    network: &mut Network,
    train: &Dataset,
    settings: &Settings,
) -> Result<Scaling, Error> {
    let scaling = network.scaling().cloned().unwrap_or_else(|| {
        let ranges = network.outputs().map(|neuron| neuron.activation().range());
        let common = ranges.reduce(|a, b| a.start().max(*b.start())..=a.end().min(*b.end()));
        Scaling::fit(train, settings.scale, common.unwrap_or(0.0..=1.0))
    });
    let schema =
        network.schema().filter(|schema| schema.is_named()).unwrap_or(train.schema()).clone();
    if network.scaling().is_none() && settings.scale == Scale::Auto {
        silence_constant_inputs(network, train, &scaling);
    }
    network.set_encoding(Some(schema), Some(scaling.clone()))?;
    Ok(scaling)
}

/// An input that is 0 in every scaled row never trains its weights. Left random, they would turn
/// any other value that it has later into noise of any size.
fn silence_constant_inputs(network: &mut Network, train: &Dataset, scaling: &Scaling) {
    let mut row = vec![0.0; train.input_count()];
    let mut constant: Vec<usize> = (0..row.len()).collect();
    for index in 0..train.len() {
        if constant.is_empty() {
            return;
        }
        train.write_inputs(index, &mut row);
        scaling.scale_inputs(&mut row);
        constant.retain(|&input| row[input] == 0.0);
    }
    for projection in network.projections.iter_mut().filter(|projection| projection.source == 0) {
        for at in 0..projection.weights.len() {
            if constant.binary_search(&projection.source_of(at, row.len())).is_ok() {
                projection.weights[at] = 0.0;
            }
        }
    }
}

fn most_dendrites(network: &Network) -> usize {
    let per_neuron = network.layers().map(|layer| {
        layer.projections().iter().map(|p| p.weights.len()).sum::<usize>().div_ceil(layer.size())
    });
    per_neuron.max().unwrap_or(1)
}

fn check_synapses_of_faults(network: &Network, settings: &Settings) -> Result<(), FaultError> {
    let mut named = settings.faults.rules.iter().flat_map(|(scope, _)| &scope.synapses);
    let unknown = named.find(|(from, to)| network.synapse(NeuronId(*from), NeuronId(*to)).is_err());
    unknown.map_or(Ok(()), |&(from, to)| Err(FaultError::UnknownSynapse(from, to)))
}
