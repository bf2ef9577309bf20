//! Why an actor could not go on.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;

use super::fault::{Direction, Lost};

/// An actor's reason for stopping. The order is causal: the least failure of a run came first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    /// The step it was working on.
    pub step: u64,
    /// How far into that step.
    pub phase: u32,
    /// The id of the neuron at fault, if it was one.
    pub neuron: Option<u32>,
    /// What happened.
    pub cause: Box<Cause>,
}

/// What stopped an actor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The named quantity became NaN or infinite.
    NotFinite(&'static str),
    /// A function panicked with this message.
    Panic(String),
    /// The neuron must wait for signals that will never come.
    Stalled(Vec<Wait>),
}

/// One neuron waiting for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Wait {
    /// The step that cannot finish.
    pub step: u64,
    /// The id of the neuron that waits.
    pub waiter: u32,
    /// The id of the neuron it waits for.
    pub sender: u32,
    /// Whether it waits for a signal or a delta.
    pub direction: Direction,
    /// What became of it.
    pub lost: Lost,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step, waiter, sender, direction, lost } = self;
        let what = direction.payload();
        write!(f, "neuron {waiter} waits for the {what} of neuron {sender} at step {step} ({lost})")
    }
}

/// Runs code that calls users' functions, turning a panic into its message.
#[inline(always)]
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    // A run ends at its first failure, so state left half-written is never used.
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => Ok(result),
        Err(panic) => Err(message_of(panic)),
    }
}

#[cold]
fn message_of(panic: Box<dyn Any + Send>) -> String {
    match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(panic) => panic.downcast_ref::<&str>().copied().unwrap_or("no message").to_owned(),
    }
}
