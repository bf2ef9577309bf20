//! Groups of neurons on a few threads.

mod crew;
mod post;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::PoisonError;
use std::thread::available_parallelism;

use self::crew::Crew;
use self::post::Exchange;
use self::worker::{Shift, Worker};
use super::{Fabric, RuntimeError};
use crate::actor::Failure;
use crate::actor::protocol::{Actor, Coordinator, Delivery};

/// What sets a run going.
pub(super) enum Opening<M> {
    /// The coordinator starts.
    Start,
    /// These messages have come from elsewhere.
    Deliver(Vec<Delivery<M>>),
}

/// Worker 0 hosts the coordinator, and the calling thread looks after it.
pub(crate) struct Pool<A: Actor> {
    helpers: Option<rayon::ThreadPool>,
    exchange: Exchange<A::Message>,
    workers: Vec<Worker<A>>,
    homes: Vec<usize>,
}

impl<A: Actor> Pool<A> {
    /// Threads beyond the cores would only wait for each other, so their groups share the rest.
    pub fn new(fabric: Fabric) -> Result<Self, RuntimeError> {
        let is_spread = fabric.homes.iter().any(|&home| home > 0);
        let cores = if is_spread { available_parallelism().map_or(1, usize::from) } else { 1 };
        Self::on_threads(fabric, cores)
    }

    fn on_threads(fabric: Fabric, most: usize) -> Result<Self, RuntimeError> {
        let homes: Vec<_> = fabric.homes.iter().map(|home| home % most).collect();
        let count = homes.iter().max().map_or(1, |last| last + 1);
        let exchange = Exchange::new(&fabric.routes, &homes, count);
        let workers = (0..count).map(|worker| Worker::new(worker, &fabric.routes, &homes));
        let helpers = (count > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(count - 1));
        let helpers = helpers.map(rayon::ThreadPoolBuilder::build).transpose();
        let helpers = helpers.map_err(|error| RuntimeError::Start(error.to_string()))?;
        Ok(Self { helpers, exchange, workers: workers.collect(), homes })
    }

    /// Runs until no message is in flight.
    pub fn run(
        &mut self,
        actors: &mut [A],
        coordinator: &mut dyn Coordinator<A::Message>,
    ) -> Vec<Failure> {
        self.run_from(Opening::Start, actors, coordinator)
    }

    /// Sets the messages of the marked channels aside: they are only this rank's parts.
    pub(super) fn export(&mut self, channels: Vec<bool>) {
        self.workers.iter_mut().for_each(|worker| worker.desk.export(&channels));
        self.exchange.is_exported = channels;
    }

    pub(super) fn take_exports(&mut self) -> Vec<Delivery<A::Message>> {
        std::mem::take(self.exchange.exports.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) fn run_from(
        &mut self,
        opening: Opening<A::Message>,
        actors: &mut [A],
        coordinator: &mut dyn Coordinator<A::Message>,
    ) -> Vec<Failure> {
        let exchange = &self.exchange;
        let Some(helpers) = &self.helpers else {
            let mut shift = Shift::new(&mut self.workers[0], actors, Some(coordinator));
            shift.open(opening, exchange);
            return shift.failures;
        };
        let mut hosted: Vec<Vec<&mut A>> = self.workers.iter().map(|_| Vec::new()).collect();
        actors.iter_mut().zip(&self.homes).for_each(|(actor, &home)| hosted[home].push(actor));
        let mut coordinator = Some(coordinator as &mut dyn Coordinator<_>);
        let shifts = self.workers.iter_mut().zip(&mut hosted);
        let shifts = shifts.map(|(worker, actors)| Shift::new(worker, actors, coordinator.take()));
        Crew::new(shifts, exchange).run(opening, helpers)
    }
}
