//! A run on `sim`, one signal at a time.

use super::{Epoch, Report, Training};
use crate::actor::Signals;
use crate::actor::protocol::Envelope;
use crate::{Error, Network, NeuronId};

/// Training that moves only when told to. In its envelopes, `from` and `to` are neuron ids, or
/// [`COORDINATOR`](crate::actor::protocol::COORDINATOR).
///
/// ```
/// use neuractor::{Dataset, Network, Tanh, Trainer};
/// let data = Dataset::from_rows([([0.0, 1.0], [0.5]), ([1.0, 0.0], [-0.5])])?;
/// let network = Network::builder(2).layer(3, Tanh).layer(1, Tanh).build()?;
/// let mut run = Trainer::new().epochs(5).stepper(&network, &data)?;
/// run.run_until(|run| run.signals().delivered >= 6)?;
/// let fork = run.fork();
/// assert_eq!(fork.finish()?.1.weights_digest, run.finish()?.1.weights_digest);
/// # Ok::<(), neuractor::Error>(())
/// ```
pub struct Stepper {
    pub(crate) training: Training,
    is_running: bool,
}

impl Stepper {
    pub(crate) fn new(training: Training) -> Self {
        Self { training, is_running: false }
    }

    /// Delivers one envelope, whose receiver acts if it then has all it waits for. `None` at the end.
    pub fn step(&mut self) -> Result<Option<Envelope>, Error> {
        loop {
            let is_starting = !self.is_running;
            if is_starting && self.training.begin()?.is_none() {
                return Ok(None);
            }
            let Training { host, teacher, .. } = &mut self.training;
            let Some((sim, actors)) = host.sim_mut() else { return Ok(None) };
            if is_starting {
                sim.start(actors, teacher);
            }
            let envelope = sim.step(actors, teacher);
            self.is_running = envelope.is_some();
            if let Some(envelope) = envelope {
                return Ok(Some(self.by_id(&envelope)));
            }
            let failures = sim.take_failures();
            self.training.conclude(Ok(failures))?;
        }
    }

    /// Steps until `condition` holds; false if training ends first.
    pub fn run_until(&mut self, mut condition: impl FnMut(&Self) -> bool) -> Result<bool, Error> {
        while !condition(self) {
            if self.step()?.is_none() {
                return Ok(condition(self));
            }
        }
        Ok(true)
    }

    /// The virtual time.
    pub fn now(&self) -> u64 {
        self.training
            .host
            .sim()
            .map_or(0, |sim| sim.now())
            .max(self.training.teacher.progress.clock)
    }

    /// The steps of training finished.
    pub fn steps(&self) -> u64 {
        self.training.steps()
    }

    /// The epochs finished.
    pub fn epochs(&self) -> &[Epoch] {
        self.training.epochs()
    }

    /// The signal count now.
    pub fn signals(&self) -> Signals {
        self.training.signals()
    }

    /// The network now.
    pub fn network(&self) -> Network {
        self.training.network()
    }

    /// The envelopes on their way.
    pub fn in_transit(&self) -> impl Iterator<Item = Envelope> {
        self.training.host.sim().into_iter().flat_map(|sim| sim.in_transit()).map(|e| self.by_id(e))
    }

    /// The envelopes that have reached a neuron while it waits for more from the same layer.
    pub fn mailbox(&self, id: NeuronId) -> Result<Vec<Envelope>, Error> {
        let address = self.training.teacher.plan.address(self.training.network.neuron(id)?);
        let waiting = self.training.host.sim().map_or(&[][..], |sim| sim.mailbox(address));
        Ok(waiting.iter().map(|envelope| self.by_id(envelope)).collect())
    }

    /// Changes the weight of a synapse now, whatever is in flight.
    pub fn set_weight(&mut self, from: NeuronId, to: NeuronId, weight: f32) -> Result<(), Error> {
        let Training { network, host, teacher, .. } = &mut self.training;
        network.set_weight(from, to, weight)?;
        let neuron = network.neuron(to)?;
        host.actors[teacher.plan.address(neuron) as usize].parameters_mut()
            [neuron.dendrite_position(from)] = weight;
        self.training.trace_meddling();
        Ok(())
    }

    /// An independent copy of the run, signals in flight included. It writes no checkpoint, and
    /// has no observer.
    #[must_use]
    pub fn fork(&self) -> Self {
        let training = &self.training;
        let mut course = training.course.clone();
        (course.venue.observer, course.tracer) = (None, None);
        let training = Training {
            network: training.network.clone(),
            course,
            host: training.host.fork().expect("a stepper runs on sim"),
            teacher: training.teacher.clone(),
            records: training.records.clone(),
            elsewhere: training.elsewhere.clone(),
            best: training.best.clone(),
            fingerprint: training.fingerprint.clone(),
            saver: None,
            timing: training.timing,
            is_sound: training.is_sound,
            span: training.span.clone(),
        };
        Self { training, is_running: self.is_running }
    }

    /// Runs to the end, and gives the trained network.
    pub fn finish(mut self) -> Result<(Network, Report), Error> {
        while self.step()?.is_some() {}
        self.training.finish()
    }

    fn by_id(&self, envelope: &Envelope) -> Envelope {
        let actors = &self.training.host.actors;
        let id = |address: u32| {
            actors.get(address as usize).map_or(address, |group| group.lone().ids()[0])
        };
        Envelope { from: id(envelope.from), to: id(envelope.to), ..*envelope }
    }
}
