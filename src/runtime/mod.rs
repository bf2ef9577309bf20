//! The runtimes. They only move messages; all of them host the same actors.

mod cluster;
mod gather;
mod host;
mod pool;
pub mod sim;
pub(crate) mod tasks;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use cluster::Cluster;
pub(crate) use host::{Host, OwnRuntime, thread_count};

use crate::actor::protocol::{Actor, Address, COORDINATOR, Coordinator, Delivery, Outbox, Route};
use crate::actor::{Cause, Event, Failure, Observer, catch_panic};

/// The most threads a run may ask for.
pub const MAX_THREADS: usize = 1024;

/// What moves the messages. In lockstep, all give the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Runtime {
    /// `Sim` when faults are injected, `Tasks` when tracing or pipelining, otherwise `Pool`.
    #[default]
    Auto,
    /// Each neuron is its own tokio task.
    Tasks,
    /// Neurons work in groups, on a few threads, with SIMD.
    Pool,
    /// A seeded scheduler delivers one signal at a time, in virtual time.
    Sim,
    /// Groups of neurons on the ranks of an MPI job.
    Cluster,
}

impl Runtime {
    const ALL: [Self; 5] = [Self::Auto, Self::Tasks, Self::Pool, Self::Sim, Self::Cluster];

    /// Replaces `Auto`, and refuses a runtime that cannot do what the run needs.
    pub(crate) fn resolve(self, needs: Needs) -> Result<Self, RuntimeError> {
        let special = [
            (needs.faults, "inject faults", Self::Sim),
            (needs.pipelining, "pipeline batches", Self::Tasks),
            (needs.observer, "trace neurons", Self::Tasks),
        ];
        match (self, special.into_iter().find(|need| need.0)) {
            (Self::Auto, need) => Ok(need.map_or(Self::Pool, |need| need.2)),
            (Self::Pool | Self::Cluster, Some((_, what, _))) => {
                Err(RuntimeError::Unsupported { runtime: self, what })
            }
            _ => Ok(self),
        }
    }

    /// Whether each actor is a single neuron.
    pub(crate) fn hosts_lone_neurons(self) -> bool {
        matches!(self, Self::Tasks | Self::Sim)
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Tasks => "tasks",
            Self::Pool => "pool",
            Self::Sim => "sim",
            Self::Cluster => "cluster",
        })
    }
}

impl FromStr for Runtime {
    type Err = RuntimeError;

    fn from_str(name: &str) -> Result<Self, RuntimeError> {
        let found = Self::ALL.into_iter().find(|r| r.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| RuntimeError::Unknown(name.to_owned()))
    }
}

/// What a run asks of its runtime beyond lockstep.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub faults: bool,
    pub pipelining: bool,
    pub observer: bool,
}

/// Why a runtime cannot start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum RuntimeError {
    #[error("`{0}` is not a runtime; choose auto, tasks, pool, sim or cluster")]
    Unknown(String),
    #[error("the {runtime} runtime cannot {what}; use tasks or sim")]
    Unsupported { runtime: Runtime, what: &'static str },
    #[error("threads must be 1 to {MAX_THREADS}, not {0}")]
    Threads(usize),
    #[error("cannot start threads: {0}")]
    Start(String),
    #[error(
        "this build has no cluster runtime; install an MPI library, then build with \
         `cargo install --features mpi`"
    )]
    NoCluster,
    #[error("the cluster runtime trains and simulates; to predict, use pool")]
    ClusterForPrediction,
    #[error("cannot use the cluster: {0}")]
    Cluster(String),
    #[error("rank {rank} has another {what} than rank 0; all ranks need the same")]
    Mismatch { rank: usize, what: &'static str },
    #[error("rank {rank}: {message}")]
    Rank { rank: usize, message: String },
    #[error("the tokio runtime shut down while neurons were running on it")]
    ShutDown,
}

/// How the actors of a run are connected, placed and watched.
#[derive(Clone, Default)]
pub(crate) struct Fabric {
    /// By channel.
    pub routes: Arc<[Route]>,
    /// For each group, the thread that hosts it; lone neurons need none.
    pub homes: Vec<usize>,
    pub observer: Option<Arc<dyn Observer>>,
}

/// Hands a message to an actor. A panic becomes a failure, so that the run still winds down.
#[inline(always)]
fn deliver<A: Actor>(
    actor: &mut A,
    to: Address,
    delivery: Delivery<A::Message>,
    scratch: &mut A::Scratch,
    outbox: &mut dyn Outbox<A::Message>,
) -> Result<(), Failure> {
    announce(to, &delivery, outbox);
    guarded(delivery.step, || actor.handle(delivery, scratch, outbox))
}

/// Starts the coordinator, or hands it a message.
#[inline(always)]
fn coordinate<M>(
    coordinator: &mut dyn Coordinator<M>,
    delivery: Option<Delivery<M>>,
    outbox: &mut dyn Outbox<M>,
) -> Result<(), Failure> {
    let Some(delivery) = delivery else { return guarded(0, || coordinator.start(outbox)) };
    announce(COORDINATOR, &delivery, outbox);
    guarded(delivery.step, || coordinator.handle(delivery, outbox))
}

#[inline(always)]
fn announce<M>(to: Address, delivery: &Delivery<M>, outbox: &dyn Outbox<M>) {
    if let Some(observer) = outbox.observer() {
        observer.observe(&Event::Delivered { to, channel: delivery.channel, step: delivery.step });
    }
}

#[inline]
fn guarded(step: u64, work: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    catch_panic(work).unwrap_or_else(|message| Err(panicked(step, message)))
}

#[cold]
fn panicked(step: u64, message: String) -> Failure {
    Failure { step, phase: 0, neuron: None, cause: Box::new(Cause::Panic(message)) }
}
