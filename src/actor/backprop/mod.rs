//! The actors of a trained network: groups of neurons, and their coordinators.

mod backward;
mod cost;
mod feed;
mod flight;
mod forward;
mod group;
mod heard;
mod inbox;
mod layout;
mod part;
mod per_dendrite;
mod placement;
mod plan;
mod portable;
mod reader;
mod report;
mod signal;
mod sink;
mod state;
mod teacher;
mod tier;
mod update;
mod whole;

pub(crate) use cost::Load;
pub(crate) use group::Group;
pub(crate) use placement::Placement;
pub(crate) use plan::{Learning, Plan};
pub(crate) use reader::{Reader, Reading};
pub(crate) use state::NeuronState;
pub use teacher::Control;
pub(crate) use teacher::{Lessons, Progress, Teacher};
pub(crate) use tier::Tier;
