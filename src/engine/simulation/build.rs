//! From a description to actors on a runtime.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::{Simulation, SimulationCheckpoint, SimulationError, Tally, checkpoint};
use crate::actor::fault::{FaultError, FaultFilter, Faults, Members, Missing};
use crate::actor::spiking::{Group, MAX_BLOCK, Setting, Snapshot, routes};
use crate::actor::{Control, Observer, catch_panic};
use crate::engine::cast::Venue;
use crate::model::spiking::plan::Plan;
use crate::model::spiking::{Kind, Registry, SpikingNetwork};
use crate::runtime::sim::DeliveryOrder;
use crate::runtime::{Cluster, Fabric, Needs, Runtime, RuntimeError, thread_count};
use crate::{Error, TraceOptions};

/// The most bytes that a network may be expected to take, unless
/// [`memory_limit`](SimulationBuilder::memory_limit) says otherwise.
pub const DEFAULT_MEMORY_LIMIT: u64 = 16 << 30;

/// The most steps between exchanges, however long the delays are.
const MAX_WINDOW: u64 = 64;

/// From this share of all pairs, rows are long enough to be cut into blocks of this many neurons,
/// whose sums fit the first-level cache.
const DENSE: f64 = 0.05;
const CACHED_BLOCK: usize = 3584;

/// A thread pays when it has this many nanoseconds of work between exchanges.
const WORTHWHILE_NS: f64 = 900.0;

#[derive(Clone, Default)]
pub(super) struct Options {
    pub venue: Venue,
    pub faults: Faults,
    pub control: Option<Control>,
    pub checkpoint: Option<(PathBuf, Duration)>,
    memory_limit: Option<u64>,
    pub tracer: Option<Arc<super::tracing::Tracer>>,
}

/// The options of a [`Simulation`]. Only the faults change its results.
#[must_use]
pub struct SimulationBuilder<'a> {
    network: &'a SpikingNetwork,
    options: Options,
    trace: Option<TraceOptions>,
}

impl<'a> SimulationBuilder<'a> {
    pub(super) fn new(network: &'a SpikingNetwork) -> Self {
        Self { network, options: Options::default(), trace: None }
    }

    /// Sets what moves the messages.
    pub fn runtime(mut self, runtime: Runtime) -> Self {
        self.options.venue.runtime = runtime;
        self
    }

    /// Runs on the ranks of `cluster`, each of which builds only its share of the synapses. Every rank must
    /// make the same calls; its recorder is given all that the network does.
    pub fn cluster(mut self, cluster: &Cluster) -> Self {
        self.options.venue.cluster = Some(cluster.clone());
        self.runtime(Runtime::Cluster)
    }

    /// Sets the number of threads; by default it follows the work between two exchanges.
    pub fn threads(mut self, threads: impl Into<Option<usize>>) -> Self {
        self.options.venue.threads = threads.into();
        self
    }

    /// Injects faults. A tick is a step, and scopes name populations.
    pub fn faults(mut self, faults: Faults) -> Self {
        self.options.faults = faults;
        self
    }

    /// Tells `observer` what each neuron does.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.options.venue.observer = Some(observer);
        self
    }

    /// Records the simulation in a [`Trace`](crate::Trace), until it is dropped or reset, or
    /// [`Simulation::end_trace`] is called. On `pool`, only the spikes are recorded.
    pub fn trace(mut self, options: TraceOptions) -> Self {
        self.trace = Some(options);
        self
    }

    /// A trace wants lone neurons, unless `pool` was asked for.
    fn settle_runtime(&mut self) -> Result<(), Error> {
        let Options { venue, faults, .. } = &mut self.options;
        if self.trace.is_some() && venue.runtime != Runtime::Pool {
            let needs = Needs { faults: !faults.is_empty(), observer: true, pipelining: false };
            venue.runtime = venue.runtime.resolve(needs)?;
        }
        Ok(())
    }

    /// Sets the order in which `sim` delivers.
    pub fn order(mut self, order: Box<dyn DeliveryOrder>) -> Self {
        self.options.venue.order = Some(order);
        self
    }

    /// Lets another thread follow the steps, and stop the run.
    pub fn control(mut self, control: Control) -> Self {
        self.options.control = Some(control);
        self
    }

    /// Saves a checkpoint at this interval of real time, and whenever a run ends or is stopped.
    pub fn checkpoint(mut self, path: impl Into<PathBuf>, every: Duration) -> Self {
        self.options.checkpoint = Some((path.into(), every));
        self
    }

    /// Refuses a network that is expected to take more bytes than this.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.options.memory_limit = Some(bytes);
        self
    }

    /// Makes the neurons and synapses.
    pub fn build(mut self) -> Result<Simulation, Error> {
        self.settle_runtime()?;
        self.options.prepare_checkpoint(None)?;
        let origin = checkpoint::fingerprint(self.network);
        Simulation::assemble(self.network.clone(), origin, 0, self.options, &Snapshot::default())?
            .traced(self.trace)
    }

    /// Goes on from a checkpoint of this network, with its faults and any changes made to it since.
    pub fn resume(mut self, checkpoint: &SimulationCheckpoint) -> Result<Simulation, Error> {
        let saved = &checkpoint.content;
        if saved.origin != checkpoint::fingerprint(self.network) {
            let same_seed = saved.network.seed == self.network.seed;
            Err(SimulationError::OtherRun(if same_seed {
                "another network"
            } else {
                "another seed"
            }))?;
        }
        if !self.options.faults.is_empty() && self.options.faults != saved.faults {
            Err(SimulationError::OtherRun("other faults"))?;
        }
        self.options.faults = saved.faults.clone();
        self.settle_runtime()?;
        let network = SpikingNetwork {
            registry: Registry::of(self.network),
            probes: self.network.probes.clone(),
            duration_ms: self.network.duration_ms,
            ..saved.network.clone()
        };
        checkpoint.verify(&planned(&network, saved.trial)?)?;
        self.options.prepare_checkpoint(Some(saved))?;
        let (origin, snapshot) = (saved.origin.clone(), &checkpoint.snapshot);
        let simulation =
            Simulation::assemble(network, origin, saved.trial, self.options, snapshot)?;
        Simulation { tally: checkpoint.tally.clone(), ..simulation }.traced(self.trace)
    }
}

/// Checks a description, which runs users' code.
pub(super) fn planned(network: &SpikingNetwork, trial: u64) -> Result<Plan, Error> {
    Ok(catch_panic(|| Plan::new(network, trial)).map_err(SimulationError::Panic)??)
}

impl Simulation {
    pub(super) fn assemble(
        network: SpikingNetwork,
        origin: String,
        trial: u64,
        mut options: Options,
        saved: &Snapshot,
    ) -> Result<Self, Error> {
        let started = Instant::now();
        let plan = Arc::new(planned(&network, trial)?);
        let (faults, observer) = (!options.faults.is_empty(), options.venue.observer.is_some());
        options.venue = options.venue.resolve(Needs { faults, observer, pipelining: false })?;
        let (runtime, (here, ranks)) = (options.venue.runtime, options.venue.place());
        if let Some(cluster) = &options.venue.cluster {
            let has_checkpoint = options.checkpoint.is_some();
            cluster.agree(&[
                ("network or seed", checkpoint::fingerprint(&network)),
                ("checkpoint", format!("{} {trial} {:?}", saved.now, saved.signals)),
                (
                    "set of options",
                    format!(
                        "{:?} {has_checkpoint} {} {:?}",
                        options.venue.threads, network.duration_ms, network.probes
                    ),
                ),
            ])?;
        }
        let is_lone = runtime.hosts_lone_neurons();
        check_size(
            &plan,
            is_lone,
            options.memory_limit.unwrap_or(DEFAULT_MEMORY_LIMIT).saturating_mul(ranks as u64),
        )?;
        let listed = saved.projections.iter().flat_map(|p| p.synapses.iter().flatten());
        let delays = plan.projections.iter().map(|projection| projection.least_delay);
        let window = delays.chain(listed.map(|s| s.delay.into())).fold(MAX_WINDOW, u64::min);
        let worthwhile = options.venue.worthwhile(worthwhile_threads(&plan, window, is_lone));
        let threads = thread_count(options.venue.threads, worthwhile)?;
        let threads = if runtime == Runtime::Sim { 1 } else { threads };
        let faults = faults.then(|| filter(&options.faults, network.seed, &plan)).transpose()?;
        let setting = Arc::new(Setting { plan, faults, window });

        let shares = match is_lone {
            true => {
                (0..setting.plan.neurons()).map(|id| Vec::from_iter(Some(id..id + 1))).collect()
            }
            false => split(&setting.plan, ranks * threads),
        };
        // Shares are dealt to the ranks in turn.
        let ours: Vec<_> = shares.iter().skip(here).step_by(ranks).collect();
        let make = |blocks: &&Vec<_>| Group::new(Arc::clone(&setting), blocks, saved);
        let groups: Result<Vec<Group>, String> = if threads == 1 {
            catch_panic(|| ours.iter().map(make).collect())
        } else {
            let builders = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            let builders = builders.map_err(|error| RuntimeError::Start(error.to_string()))?;
            catch_panic(|| builders.install(|| ours.par_iter().map(make).collect()))
        };
        let groups = groups.map_err(SimulationError::Panic)?;
        let blocks = shares
            .iter()
            .enumerate()
            .flat_map(|(g, blocks)| (0..blocks.len()).map(move |b| (g, b)));
        let mut blocks: Vec<_> = blocks.collect();
        blocks.sort_by_key(|&(group, block)| shares[group][block].start);
        let local = |(group, block)| ((group % ranks == here).then_some(group / ranks), block);
        let blocks = blocks.into_iter().map(local).collect();

        let homes = (0..shares.len()).filter(|_| !is_lone).map(|group| group / ranks).collect();
        let fabric = Fabric {
            routes: routes(shares.len()),
            homes,
            observer: options.venue.observer.clone(),
        };
        let placed: Vec<_> = (0..shares.len()).map(|group| group % ranks).collect();
        let mut simulation = Self {
            host: options.venue.open(threads, fabric, &placed, groups)?,
            overview: None,
            tally: Tally::new(setting.plan.neurons()),
            network,
            origin,
            trial,
            options,
            setting,
            threads,
            blocks,
            now: saved.now,
            earlier: (saved.signals, saved.traffic.clone()),
            has_failed: false,
            build_time: Duration::ZERO,
            run_time: Duration::ZERO,
        };
        simulation.find_axons();
        simulation.catch_up()?;
        simulation.build_time = started.elapsed();
        Ok(simulation)
    }

    /// On `sim`, tells each neuron whom its signals go to.
    pub(super) fn find_axons(&mut self) {
        if self.options.venue.runtime != Runtime::Sim {
            return;
        }
        let mut axons = vec![Vec::new(); self.host.actors.len()];
        for (target, neuron) in (0..).zip(&self.host.actors) {
            neuron.sources().for_each(|source| axons[source as usize].push(target));
        }
        self.host.actors.iter_mut().zip(axons).for_each(|(neuron, axon)| neuron.axon = axon);
    }
}

/// The blocks of each of `parts` groups: an equal slice of every population, so that all have the
/// same work in every step. A process can build any of the groups without the others.
fn split(plan: &Plan, parts: usize) -> Vec<Vec<Range<u32>>> {
    let mut shares = vec![Vec::new(); parts];
    for (turn, population) in plan.populations.iter().enumerate() {
        let density = population.projections.iter().map(|&projection| {
            let projection = &plan.projections[projection];
            projection.in_degree() / projection.sources.len() as f64
        });
        let is_dense = density.fold(0.0, f64::max) >= DENSE;
        let largest = if is_dense { CACHED_BLOCK } else { MAX_BLOCK };
        let (first, size) = (population.ids.start, population.ids.len());
        let each = size.div_ceil(parts * largest);
        let cut =
            |block: usize| first + (size as u64 * block as u64 / (parts * each) as u64) as u32;
        for block in (0..parts * each).filter(|&block| cut(block) < cut(block + 1)) {
            shares[(block / each + turn) % parts].push(cut(block)..cut(block + 1));
        }
    }
    shares.retain(|blocks| !blocks.is_empty());
    shares
}

fn worthwhile_threads(plan: &Plan, window: u64, is_lone: bool) -> usize {
    if is_lone {
        return plan.neurons() as usize / 20_000;
    }
    let synapses = plan.projections.iter().map(|projection| {
        // Spiking neurons are taken to fire at 10 Hz.
        let is_rate = plan.populations[projection.source].model.kind == Kind::Rate;
        let activity = if is_rate { 1.0 } else { plan.clock.dt / 100.0 };
        let ns = if projection.learning.is_some() { 20.0 } else { 1.0 };
        projection.in_degree() * projection.targets.len() as f64 * activity * ns
    });
    let inputs = plan
        .inputs
        .iter()
        .map(|input| input.targets.len() as f64 * if input.noise > 0.0 { 3.0 } else { 1.0 });
    let ns = f64::from(plan.neurons()) * 0.3 + inputs.sum::<f64>() + synapses.sum::<f64>();
    (ns * window as f64 / WORTHWHILE_NS) as usize
}

fn check_size(plan: &Plan, is_lone: bool, limit: u64) -> Result<(), SimulationError> {
    let mut bytes = f64::from(plan.neurons()) * if is_lone { 1200.0 } else { 100.0 };
    for projection in &plan.projections {
        let (degree, targets) = (projection.in_degree(), projection.targets.len() as f64);
        let each = match (projection.changes(), projection.weight.constant()) {
            (true, _) => 60.0,
            (false, Some(_)) => 2.0,
            (false, None) => 10.0,
        };
        let each = each + if projection.has_one_delay() { 0.0 } else { 2.0 };
        bytes += targets * if is_lone { 300.0 + degree * (each + 12.0) } else { degree * each };
        if bytes <= limit as f64 && degree * targets.min(MAX_BLOCK as f64) > 4e9 {
            return Err(SimulationError::TooManySynapses(projection.name.clone()));
        }
    }
    if bytes > limit as f64 {
        return Err(SimulationError::TooLarge {
            needed_mib: bytes as u64 >> 20,
            limit_mib: limit >> 20,
        });
    }
    Ok(())
}

fn filter(faults: &Faults, seed: u64, plan: &Plan) -> Result<Arc<FaultFilter>, Error> {
    if faults.missing != Missing::Zero {
        Err(SimulationError::Missing)?;
    }
    let ids: Vec<u32> = (0..plan.neurons()).collect();
    let populations = plan.populations.iter().map(|population| Members {
        name: &population.name,
        ids: &ids[population.ids.start as usize..population.ids.end as usize],
        hidden: population.model.kind != Kind::Source,
    });
    let filter = FaultFilter::new(faults, seed, &populations.collect::<Vec<_>>())?;
    // A synapse may yet grow wherever a projection runs.
    for &(source, target) in faults.rules.iter().flat_map(|(scope, _)| &scope.synapses) {
        let mut projections = plan.projections.iter();
        if !projections.any(|p| p.sources.contains(&source) && p.targets.position(target).is_some())
        {
            Err(FaultError::UnknownSynapse(source, target))?;
        }
    }
    Ok(Arc::new(filter))
}
