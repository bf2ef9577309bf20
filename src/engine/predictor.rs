//! Running a network forward.

use std::sync::Arc;

use super::cast::Venue;
use super::{Evaluation, RunError};
use crate::actor::Signals;
use crate::actor::backprop::{Group, Plan, Reader, Reading};
use crate::kernel::with_simd;
use crate::model::Network;
use crate::runtime::{Host, Needs, Runtime};
use crate::{Dataset, Error};

/// Rows in one signal when there are many; fewer in a network so wide that they would be huge.
const BATCH: usize = 64;
const MAX_SIGNAL_NUMBERS: usize = 1 << 26;

/// Predicts with a copy of a network. It takes raw values and gives raw values: the network's
/// scaling is applied on both sides, and a NaN input counts as missing.
///
/// A network with delays has a memory: each sample is its next step.
pub struct Predictor {
    network: Network,
    venue: Venue,
    /// The actors for single samples and for many, each made when first needed.
    casts: [Option<Cast>; 2],
}

struct Cast {
    plan: Arc<Plan>,
    host: Host<Group>,
    reading: Reading,
}

impl Predictor {
    /// A predictor on the `pool` runtime.
    pub fn new(network: &Network) -> Self {
        Self::from(network.clone())
    }

    /// Sets the runtime.
    #[must_use]
    pub fn runtime(self, runtime: Runtime) -> Self {
        Self { venue: Venue { runtime, ..self.venue }, casts: [None, None], ..self }
    }

    /// Sets the number of threads, which is otherwise chosen from the work.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { venue: Venue { threads: Some(threads), ..self.venue }, casts: [None, None], ..self }
    }

    /// The network it predicts with.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Forgets the signals on synapses with a delay.
    pub fn reset(&mut self) {
        self.casts = [None, None];
    }

    /// The prediction for one sample: a value for each output, or a probability for each class.
    pub fn predict(&mut self, inputs: &[f32]) -> Result<Vec<f32>, Error> {
        let mut outputs = vec![0.0; self.network.output_count()];
        self.predict_into(inputs, &mut outputs).map(|()| outputs)
    }

    /// As [`predict`](Self::predict). On `pool` with one thread, only the first call allocates.
    pub fn predict_into(&mut self, inputs: &[f32], outputs: &mut [f32]) -> Result<(), Error> {
        check_sample(&self.network, inputs)?;
        RunError::check_outputs(&self.network, outputs.len())?;
        self.run(
            1,
            |network, _, row| {
                row.copy_from_slice(inputs);
                with_simd!(_ => scale(network, row));
            },
            |network, _, emitted| {
                outputs.copy_from_slice(emitted);
                read_out(network, outputs);
            },
        )
    }

    /// The predictions for every row of `data`, one after another.
    pub fn predict_all(&mut self, data: &Dataset) -> Result<Vec<f32>, Error> {
        check_columns(&self.network, data)?;
        let mut all = Vec::with_capacity(data.len() * self.network.output_count());
        self.run(
            data.len(),
            |network, first, inputs| data.write_scaled(first.., network.scaling(), inputs),
            |network, _, emitted| {
                read_out(network, emitted);
                all.extend_from_slice(emitted);
            },
        )?;
        Ok(all)
    }

    /// How well the network does on `data`.
    pub fn evaluate(&mut self, data: &Dataset) -> Result<Evaluation, Error> {
        check_columns(&self.network, data)?;
        RunError::check_outputs(&self.network, data.target_count())?;
        let mut scorer = super::evaluation::Scorer::new(data);
        let write = |network: &Network, first, inputs: &mut [f32]| {
            data.write_scaled(first.., network.scaling(), inputs)
        };
        self.run(data.len(), write, |network, row, emitted| scorer.add(network, row, emitted))?;
        Ok(scorer.finish())
    }

    #[inline]
    fn run(
        &mut self,
        rows: usize,
        write: impl Fn(&Network, usize, &mut [f32]) + Sync,
        mut take: impl FnMut(&Network, usize, &mut [f32]) + Send,
    ) -> Result<(), Error> {
        let network = &self.network;
        let is_bulk = rows > 1 && !network.has_delays();
        let slot = &mut self.casts[usize::from(is_bulk)];
        let Cast { plan, host, reading } = match slot {
            Some(cast) => cast,
            None => slot.insert(Cast::new(network, &self.venue, is_bulk)?),
        };
        let write = |first, inputs: &mut [f32]| write(network, first, inputs);
        let take = |row, emitted: &mut [f32]| take(network, row, emitted);
        let mut reader = Reader::new(plan, reading, rows, write, take);
        let failures = host.run(&mut reader);
        let unread = reader.current_rows();
        let error = match failures {
            Ok(failures) if failures.is_empty() => return Ok(()),
            Ok(failures) => RunError::explain(failures, network, Signals::default)
                .map(|error| if rows > 1 { error.in_rows(unread) } else { error }.into()),
            Err(error) => Some(error.into()),
        };
        // The failed step is still half done; new actors leave it behind.
        *slot = None;
        error.map_or(Ok(()), Err)
    }
}

impl From<Network> for Predictor {
    fn from(network: Network) -> Self {
        Self { network, venue: Venue::default(), casts: [None, None] }
    }
}

impl Cast {
    #[cold]
    fn new(network: &Network, venue: &Venue, is_bulk: bool) -> Result<Self, Error> {
        let mut venue =
            Venue { runtime: venue.runtime.resolve(Needs::default())?, ..venue.clone() };
        let batch =
            if is_bulk { (MAX_SIGNAL_NUMBERS / network.neuron_count()).clamp(1, BATCH) } else { 1 };
        // Waking another thread for each call costs more than all but the largest networks do.
        if !is_bulk && network.synapse_count() < 1 << 21 {
            venue.threads.get_or_insert(1);
        }
        let plan = Arc::new(Plan::new(network, batch, venue.runtime.hosts_lone_neurons(), None));
        Ok(Self { host: venue.host(network, &plan)?, plan, reading: Reading::default() })
    }
}

/// Turns raw values into the network's inputs.
#[inline(always)]
pub(super) fn scale(network: &Network, inputs: &mut [f32]) {
    if let Some(scaling) = network.scaling() {
        scaling.scale_inputs(inputs);
    }
}

/// Turns what the output neurons emitted into the prediction.
#[inline]
pub(super) fn read_out(network: &Network, emitted: &mut [f32]) {
    network.loss().read_out(emitted);
    if let Some(scaling) = network.scaling() {
        scaling.unscale_outputs(emitted);
    }
}

#[inline]
pub(super) fn check_sample(network: &Network, inputs: &[f32]) -> Result<(), RunError> {
    RunError::check_inputs(network, inputs.len())?;
    if crate::kernel::first_not_finite(inputs).is_none() {
        return Ok(());
    }
    let is_unusable =
        |value: &f32| value.is_infinite() || value.is_nan() && network.scaling().is_none();
    let culprit = inputs.iter().zip(network.neurons()).find(|(value, _)| is_unusable(value));
    culprit.map_or(Ok(()), |(_, neuron)| Err(RunError::UnusableInput(neuron.to_string())))
}

/// Refuses data whose inputs or classes mean something other than the network's.
pub(super) fn check_columns(network: &Network, data: &Dataset) -> Result<(), RunError> {
    RunError::check_inputs(network, data.input_count())?;
    let theirs = data.schema();
    let Some(ours) = network.schema().filter(|ours| ours.is_named() && theirs.is_named()) else {
        return Ok(());
    };
    let differ = |what, data: Vec<String>, network: Vec<String>| {
        let pairs = data.into_iter().zip(network).filter(|(a, b)| !a.eq_ignore_ascii_case(b));
        let (data, network): (Vec<_>, Vec<_>) = pairs.take(5).unzip();
        if data.is_empty() { Ok(()) } else { Err(RunError::OtherColumns { what, data, network }) }
    };
    if ours.columns() != theirs.columns() {
        differ("the inputs", theirs.input_names(), ours.input_names())?;
    }
    match (theirs.classes(), ours.classes()) {
        (Some(data), Some(network)) => differ("the classes", data.to_vec(), network.to_vec()),
        _ => Ok(()),
    }
}
