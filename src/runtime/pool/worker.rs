//! The actors that share a thread, and the loop that hands them their messages.

use std::borrow::BorrowMut;

use super::Opening;
use super::post::{Desk, Exchange, Post, home};
use crate::actor::protocol::{Actor, Address, COORDINATOR, Coordinator, Delivery, Route};
use crate::actor::{Failure, catch_panic};
use crate::runtime::{coordinate, panicked};

/// Aligned, so that neighbouring workers share no cache line.
#[repr(align(128))]
pub(super) struct Worker<A: Actor> {
    /// By channel, its listeners as positions among this worker's actors.
    listeners: Vec<Vec<Address>>,
    scratch: A::Scratch,
    pub desk: Desk<A::Message>,
    /// How many of its listeners have had the message at the front of the queue.
    handed: usize,
}

impl<A: Actor> Worker<A> {
    pub fn new(worker: usize, routes: &[Route], homes: &[usize]) -> Self {
        let is_here = |address: &Address| home(homes, *address) == worker;
        let hosted: Vec<_> = (0..homes.len() as Address).filter(is_here).collect();
        let position =
            |address| hosted.binary_search(&address).map_or(COORDINATOR, |at| at as Address);
        let listeners = routes
            .iter()
            .map(|route| route.listeners.iter().copied().filter(is_here).map(position).collect());
        let desk = Desk::new(worker, routes, homes);
        Self { listeners: listeners.collect(), scratch: A::Scratch::default(), desk, handed: 0 }
    }
}

/// A worker with its actors, for one run.
pub(super) struct Shift<'a, A: Actor, H> {
    worker: &'a mut Worker<A>,
    actors: &'a mut [H],
    coordinator: Option<&'a mut dyn Coordinator<A::Message>>,
    pub failures: Vec<Failure>,
}

impl<'a, A: Actor, H: BorrowMut<A>> Shift<'a, A, H> {
    pub fn new(
        worker: &'a mut Worker<A>,
        actors: &'a mut [H],
        coordinator: Option<&'a mut dyn Coordinator<A::Message>>,
    ) -> Self {
        Self { worker, actors, coordinator, failures: Vec::new() }
    }

    /// Starts the run, and does all that this leads to here.
    pub fn open(&mut self, opening: Opening<A::Message>, exchange: &Exchange<A::Message>) {
        let desk = &mut self.worker.desk;
        match (opening, &mut self.coordinator) {
            (Opening::Start, None) => {}
            (Opening::Start, Some(coordinator)) => {
                let started = coordinate(*coordinator, None, &mut Post { desk, exchange });
                self.failures.extend(started.err());
            }
            (Opening::Deliver(arrived), _) => arrived.into_iter().for_each(|delivery| {
                exchange.multicast(delivery, desk.worker, &mut desk.queue);
            }),
        }
        self.drain(exchange);
    }

    /// Takes mail from another worker, likewise.
    pub fn take(&mut self, delivery: Delivery<A::Message>, exchange: &Exchange<A::Message>) {
        self.worker.desk.queue.push_back(delivery);
        self.drain(exchange);
    }

    fn drain(&mut self, exchange: &Exchange<A::Message>) {
        // One guard for many messages. After a panic, the run goes on until it has wound down.
        let mut step = 0;
        while let Err(message) = catch_panic(|| self.hand_out(exchange, &mut step)) {
            self.failures.push(panicked(step, message));
        }
    }

    fn hand_out(&mut self, exchange: &Exchange<A::Message>, step: &mut u64) {
        let Self {
            worker: Worker { listeners, scratch, desk, handed },
            actors,
            coordinator,
            failures,
        } = self;
        let mut outbox = Post { desk, exchange };
        while let Some(delivery) = outbox.desk.queue.pop_front() {
            let listeners = &listeners[delivery.channel as usize];
            let Some(&to) = listeners.get(*handed) else { continue };
            *handed += 1;
            if *handed < listeners.len() {
                outbox.desk.queue.push_front(delivery.clone());
            } else {
                *handed = 0;
            }
            *step = delivery.step;
            let outcome = match (actors.get_mut(to as usize), &mut *coordinator) {
                (Some(actor), _) => actor.borrow_mut().handle(delivery, scratch, &mut outbox),
                (None, Some(coordinator)) => coordinator.handle(delivery, &mut outbox),
                (None, None) => Ok(()),
            };
            if let Err(failure) = outcome {
                failures.push(failure);
            }
        }
    }
}
