//! A training run in progress.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::checkpoint::Saver;
use super::ledger::{History, Tally};
use super::{Epoch, Report, Settings, Stop, Stopping};
use crate::actor::backprop::{Group, Teacher, Tier};
use crate::actor::{Control, Failure, Signals, Staleness};
use crate::engine::cast::Venue;
use crate::engine::{Evaluation, RunError};
use crate::kernel::random::Stream;
use crate::runtime::{Host, RuntimeError};
use crate::{Dataset, Error, Network, Predictor};

/// Between two chances to write a checkpoint, about this many synapses times samples.
const WORK_PER_STRETCH: u64 = 1 << 30;

/// A run that can be taken on an epoch at a time, looked at and changed in between.
pub struct Training {
    /// Its weights are the actors' only after [`sync`](Self::sync).
    pub(super) network: Network,
    pub(super) course: Course,
    pub(crate) host: Host<Group>,
    pub(crate) teacher: Teacher,
    pub(super) records: Records,
    /// The counts of the other ranks' actors.
    pub(super) elsewhere: Tally,
    /// With patience, the best epoch's network.
    pub(super) best: Option<Network>,
    /// The digest of the training data, once needed.
    pub(super) fingerprint: Option<String>,
    pub(super) saver: Option<Saver>,
    /// When the actors were last started, their time so far, and the samples before this process.
    pub(super) timing: (Instant, Duration, u64),
    /// False while the actors run, and for good if they fail.
    pub(super) is_sound: bool,
    pub(super) span: tracing::Span,
}

/// What is fixed at the start.
#[derive(Clone)]
pub(super) struct Course {
    pub settings: Settings,
    /// The stopping rule as given, and with its defaults.
    pub asked: Stopping,
    pub stopping: Stopping,
    pub dendrites: usize,
    pub venue: Venue,
    pub threads: usize,
    pub test: Option<Dataset>,
    pub confirms_each_epoch: bool,
    pub keeps_previous: bool,
    pub control: Control,
    pub tracer: Option<super::record::Tracer>,
    /// No stretch goes past this step.
    pub pause_at: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Records {
    pub history: History,
    pub best: Option<Epoch>,
    /// The counts of actors that have been replaced.
    pub tally: Tally,
    /// The step before which the wiring was last regrown.
    pub regrown_at: u64,
}

impl Training {
    /// Trains for the rest of an epoch; `None` once training is over or has been stopped.
    pub fn run_epoch(&mut self) -> Result<Option<Epoch>, Error> {
        while let Some(span) = self.begin()? {
            let failures = span.in_scope(|| self.host.run(&mut self.teacher));
            if let Some(epoch) = self.conclude(failures)? {
                return Ok(Some(epoch));
            }
        }
        Ok(None)
    }

    /// The steps finished.
    pub fn steps(&self) -> u64 {
        self.teacher.progress.steps
    }

    /// The epochs finished, as in [`Report::history`].
    pub fn epochs(&self) -> &[Epoch] {
        self.records.history.epochs()
    }

    /// The steps in an epoch.
    pub fn steps_per_epoch(&self) -> u64 {
        self.teacher.lessons.steps_per_epoch()
    }

    /// The steps after which it ends, unless it ends early.
    pub fn planned_steps(&self) -> u64 {
        self.course.stopping.epochs.unwrap_or(0).saturating_mul(self.steps_per_epoch())
    }

    /// The network as it is now. A crashed neuron sends nothing, so its outgoing weights are 0.
    pub fn network(&self) -> Network {
        let mut network = self.network.clone();
        self.host.tiers().for_each(|tier| tier.write_to(&mut network));
        let Some(step) =
            self.steps().checked_sub(1).filter(|_| !self.course.settings.faults.is_empty())
        else {
            return network;
        };
        let down =
            network.neurons().filter(|neuron| self.teacher.plan.is_down(neuron.id().0, step));
        let silent: Vec<_> =
            down.flat_map(|neuron| neuron.axon()).map(|synapse| synapse.slot()).collect();
        silent
            .into_iter()
            .for_each(|(projection, at)| network.projections[projection].weights[at] = 0.0);
        network
    }

    /// The signal count so far.
    pub fn signals(&self) -> Signals {
        let mut signals = self.records.tally.signals;
        signals += self.elsewhere.signals;
        signals.sent += self.teacher.progress.sent;
        self.host.tiers().for_each(|tier| signals += tier.signals());
        let unread: u64 = self.host.tiers().map(Tier::unread).sum();
        signals.in_flight = match self.host.sim() {
            Some(sim) => sim.in_flight() + unread,
            None if self.is_sound => unread,
            // A failure leaves messages half posted, and only their senders have counted those.
            None => (signals.sent + signals.duplicated)
                .saturating_sub(signals.delivered + signals.dropped),
        };
        signals
    }

    /// Ends the run, writes the checkpoint if one was asked for, and gives the trained network.
    pub fn finish(mut self) -> Result<(Network, Report), Error> {
        self.check_sound()?;
        let (network, mut report) = self.results().or_else(|error| self.trace_failure(error))?;
        self.trace_end(&mut report)?;
        Ok((network, report))
    }

    fn results(&mut self) -> Result<(Network, Report), Error> {
        self.save(true)?;
        let stop = self.stop_reason().unwrap_or(Stop::Interrupted);
        let best = self
            .records
            .best
            .zip(self.best.take())
            .filter(|_| self.course.stopping.patience.is_some());
        let (best_epoch, network) =
            best.map_or_else(|| (None, self.network()), |best| (Some(best.0), best.1));
        let history = self.records.history.epochs();
        let train_loss = match best_epoch.as_ref().or(history.last()) {
            Some(epoch) => epoch.train_loss,
            None => self.evaluate(&network, &self.teacher.lessons.data)?.loss,
        };
        let test =
            self.course.test.as_ref().map(|test| self.evaluate(&network, test)).transpose()?;
        let tally = self.tally();
        let of_layer =
            |name: &String| (name.clone(), tally.staleness.get(name).copied().unwrap_or_default());
        let mut staleness = Staleness::default();
        tally.staleness.values().for_each(|layer| staleness += *layer);
        let (_, elapsed, earlier_samples) = self.timing;
        let (virtual_time, actors) = (self.virtual_time(), self.actor_count()?);
        let report = Report {
            runtime: self.course.venue.runtime,
            threads: self.course.threads,
            seed: self.course.settings.seed,
            actors,
            epochs: self.steps() / self.steps_per_epoch(),
            steps: self.steps(),
            stop,
            best_epoch: best_epoch.map(|epoch| epoch.number),
            train_samples: self.teacher.lessons.data.len(),
            samples_per_s: (self.teacher.progress.samples - earlier_samples) as f64
                / elapsed.as_secs_f64().max(1e-9),
            train_loss,
            test_loss: test.as_ref().map(|test| test.loss),
            test_accuracy: test.as_ref().and_then(|test| test.accuracy),
            test,
            weights_digest: network.weights_digest(),
            signals: self.signals(),
            staleness,
            layer_staleness: network.layers[1..]
                .iter()
                .map(|layer| of_layer(&layer.name))
                .collect(),
            virtual_time,
            busiest: tally.busiest(),
            traffic: virtual_time.map(|_| tally.traffic),
            settings: self.course.settings.clone(),
            history: history.to_vec(),
        };
        tracing::info!(parent: &self.span, epochs = report.epochs, train_loss, ?stop, "finished");
        Ok((network, report))
    }

    /// Gives the coordinator its next stretch of steps, and the span to run it in.
    pub(crate) fn begin(&mut self) -> Result<Option<tracing::Span>, Error> {
        self.check_sound()?;
        if self.stop_reason().is_some()
            || self.course.venue.anywhere(self.course.control.is_stopped())?
        {
            return Ok(None);
        }
        let (steps, per_epoch) = (self.steps(), self.steps_per_epoch());
        let Settings { seed, regrow, schedule, .. } = self.course.settings;
        let most = self.prepare_trace()?.min(self.course.pause_at.saturating_sub(steps));
        // Rewiring before an epoch, not after, leaves the last epoch's result trained.
        if regrow > 0.0 && steps.is_multiple_of(per_epoch) && steps > self.records.regrown_at {
            self.records.regrown_at = steps;
            self.reshape(|network| {
                network.prune_and_regrow(regrow, Stream::new(seed, "regrow").key(steps));
                Ok(())
            })?;
        }
        // A pause drains the pipeline, which would change a pipelined run's result.
        let must_pause = self.saver.is_some() || self.course.venue.cluster.is_some();
        let stretch = if must_pause && schedule.in_flight() == 1 {
            let cost = if self.course.venue.runtime.hosts_lone_neurons() { 32 } else { 1 };
            let work = (self.network.synapse_count() + 2000) * self.teacher.lessons.batch * cost;
            (WORK_PER_STRETCH / work as u64).max(1)
        } else {
            per_epoch
        };
        self.teacher.assign(stretch.min(most));
        self.trace_stretch(stretch.min(most));
        (self.timing.0, self.is_sound) = (Instant::now(), false);
        Ok(Some(tracing::info_span!(parent: &self.span, "epoch", number = steps / per_epoch + 1)))
    }

    /// Takes the outcome of a stretch; gives the epoch if that ended one.
    pub(crate) fn conclude(
        &mut self,
        failures: Result<Vec<Failure>, RuntimeError>,
    ) -> Result<Option<Epoch>, Error> {
        self.timing.1 += self.timing.0.elapsed();
        let epoch = self.settle(failures);
        self.trace_rest(epoch)
    }

    fn settle(
        &mut self,
        failures: Result<Vec<Failure>, RuntimeError>,
    ) -> Result<Option<Epoch>, Error> {
        if let Some(error) = RunError::explain(failures?, &self.network, || self.signals()) {
            return Err(error.into());
        }
        self.catch_up()?;
        self.is_sound = true;
        let done = self.records.history.epochs().last().map_or(0, |epoch| epoch.steps);
        let has_ended = self.steps() >= done.saturating_add(self.steps_per_epoch());
        let epoch = has_ended.then(|| self.end_epoch()).transpose()?;
        self.save(false)?;
        Ok(epoch)
    }

    fn end_epoch(&mut self) -> Result<Epoch, Error> {
        let loss = std::mem::take(&mut self.teacher.progress.epoch_loss);
        let mut epoch = Epoch {
            number: self.steps() / self.steps_per_epoch(),
            steps: self.steps(),
            train_loss: loss / self.teacher.lessons.data.len() as f64,
            test_loss: None,
            test_accuracy: None,
            virtual_time: self.virtual_time(),
        };
        if let Some(test) = self.course.test.as_ref().filter(|_| self.course.confirms_each_epoch) {
            let network = self.network();
            let Evaluation { loss, accuracy, .. } = self.evaluate(&network, test)?;
            (epoch.test_loss, epoch.test_accuracy) = (Some(loss), accuracy);
            let is_best = self.records.best.is_none_or(|best| epoch.test_loss < best.test_loss);
            if is_best && self.course.stopping.patience.is_some() {
                (self.records.best, self.best) = (Some(epoch), Some(network));
            }
        }
        let Epoch { number, train_loss, test_loss, .. } = epoch;
        tracing::info!(parent: &self.span, number, train_loss, test_loss, "epoch ended");
        self.records.history.push(epoch);
        Ok(epoch)
    }

    pub(super) fn stop_reason(&self) -> Option<Stop> {
        let Stopping { epochs, until_loss, patience } = self.course.stopping;
        let last = self.records.history.epochs().last();
        let number = last.map_or(0, |epoch| epoch.number);
        let since_best = self.records.best.map(|best| number.saturating_sub(best.number));
        if last.zip(until_loss).is_some_and(|(epoch, loss)| epoch.train_loss <= loss) {
            Some(Stop::Loss)
        } else if since_best.zip(patience).is_some_and(|(since, patience)| since >= patience) {
            Some(Stop::Patience)
        } else {
            epochs.filter(|&epochs| number >= epochs).map(|_| Stop::Epochs)
        }
    }

    /// Without faults and on `pool`, whatever the run's own runtime.
    fn evaluate(&self, network: &Network, data: &Dataset) -> Result<Evaluation, Error> {
        let evaluation = Predictor::new(network).threads(self.course.threads).evaluate(data);
        // The predictor counts its own steps; the run's are what the user can find.
        evaluation.map_err(|mut error| {
            if let Error::Run(RunError::NotFinite { step, .. } | RunError::Panic { step, .. }) =
                &mut error
            {
                *step = self.steps();
            }
            error
        })
    }

    /// The counts of all actors, past and present.
    pub(super) fn tally(&self) -> Tally {
        let mut tally = self.records.tally.plus(&self.host.actors, &self.network);
        tally.add(&self.elsewhere);
        tally
    }

    fn virtual_time(&self) -> Option<u64> {
        self.teacher.plan.keeps_time().then_some(self.teacher.progress.clock)
    }

    /// Brings `self.network` up to date, crashed neurons' weights included.
    pub(super) fn sync(&mut self) {
        self.host.tiers().for_each(|tier| tier.write_to(&mut self.network));
    }

    pub(super) fn check_sound(&self) -> Result<(), RunError> {
        if self.is_sound { Ok(()) } else { Err(RunError::AlreadyFailed) }
    }
}
