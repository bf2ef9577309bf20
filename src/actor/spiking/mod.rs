//! Simulated neurons as actors.
//!
//! The [`Conductor`] names a step to run to. Each [`Group`] then integrates its neurons for one
//! minimum delay, posts what they emitted, and goes on when it hears everyone's [`Volley`].
//!
//! A neuron adds up the signals of a step by projection, then step of sending, then sender, then
//! the order in which the synapses were made. None of that depends on how neurons are grouped or on
//! when groups exchange, so the sums have the same bits everywhere.

mod block;
mod calendar;
mod delivery;
mod dendrites;
mod group;
mod learning;
mod message;
mod rewire;
mod state;
mod store;

pub(crate) use block::{Block, MAX_BLOCK};
pub(crate) use group::{Group, Setting};
pub(crate) use message::{Conductor, Reading, Signal, routes};
pub(crate) use state::{Flight, PostSpike, ProjectionState, Snapshot, SynapseState};
