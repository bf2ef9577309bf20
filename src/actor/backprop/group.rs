//! The one actor of a trained network. One neuron is a group of one.

use std::ops::Range;
use std::sync::Arc;

use super::flight::Scratch;
use super::plan::Plan;
use super::signal::Signal;
use super::tier::Tier;
use super::whole::Whole;
use crate::actor::Failure;
use crate::actor::protocol::{Actor, Delivery, Outbox};
use crate::model::Network;

/// The neurons that an actor hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Members {
    /// A layer, and some of its neurons.
    Part(usize, Range<usize>),
    /// Every layer after the inputs.
    Whole,
}

/// Both kinds fire and learn through the same [`Turn`](super::flight::Turn). They differ in where
/// a neuron finds what its neighbours sent.
#[derive(Clone)]
pub(crate) struct Group(Kind);

#[derive(Clone)]
enum Kind {
    Part(Tier),
    Whole(Whole),
}

impl Group {
    /// The group for some neurons of `network`, which `plan` was made from.
    pub fn new(plan: &Arc<Plan>, network: &Network, members: Members) -> Self {
        Self(match members {
            Members::Part(layer, neurons) => Kind::Part(Tier::new(plan, network, layer, neurons)),
            Members::Whole => Kind::Whole(Whole::new(plan, network)),
        })
    }

    /// Its neurons, layer by layer. There is at least one.
    pub fn tiers(&self) -> &[Tier] {
        match &self.0 {
            Kind::Part(tier) => std::slice::from_ref(tier),
            Kind::Whole(whole) => &whole.tiers,
        }
    }

    pub fn tiers_mut(&mut self) -> &mut [Tier] {
        match &mut self.0 {
            Kind::Part(tier) => std::slice::from_mut(tier),
            Kind::Whole(whole) => &mut whole.tiers,
        }
    }

    /// A lone neuron.
    pub fn lone(&self) -> &Tier {
        &self.tiers()[0]
    }

    /// A lone neuron's weights, dendrite by dendrite, and then its bias.
    pub fn parameters_mut(&mut self) -> &mut [f32] {
        &mut self.tiers_mut()[0].body.parameters
    }
}

impl Actor for Group {
    type Message = Signal;
    type Scratch = Scratch;

    #[inline(always)]
    fn handle(
        &mut self,
        delivery: Delivery<Signal>,
        scratch: &mut Scratch,
        outbox: &mut dyn Outbox<Signal>,
    ) -> Result<(), Failure> {
        match &mut self.0 {
            Kind::Part(tier) => tier.handle(delivery, scratch, outbox),
            Kind::Whole(whole) => whole.handle(delivery, scratch, outbox),
        }
    }
}
