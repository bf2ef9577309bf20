//! The threads of one run. Each serves its own worker, and stands in for one whose thread is asleep
//! or has lost its core, so that a busy machine does not hold every step up.

use std::borrow::BorrowMut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};

use crossbeam_channel::{Receiver, Select, Sender};
use tracing::Span;

use super::Opening;
use super::post::{Apart, Exchange, SPINS, lock, try_lock};
use super::worker::Shift;
use crate::actor::Failure;
use crate::actor::protocol::Actor;

/// Spins between two looks at the others' mail. A worker that nobody serves at both is overdue.
const ROUND: u32 = 64;

pub(super) struct Crew<'a, A: Actor, H> {
    shifts: Vec<Apart<Mutex<Shift<'a, A, H>>>>,
    exchange: &'a Exchange<A::Message>,
    /// Dropped at the end, which wakes the sleepers.
    running: Mutex<Option<Sender<()>>>,
    ended: Receiver<()>,
}

impl<'a, A: Actor, H: BorrowMut<A> + Send> Crew<'a, A, H> {
    pub fn new(
        shifts: impl Iterator<Item = Shift<'a, A, H>>,
        exchange: &'a Exchange<A::Message>,
    ) -> Self {
        let (running, ended) = crossbeam_channel::bounded(0);
        let shifts = shifts.map(|shift| Apart(Mutex::new(shift))).collect();
        Self { shifts, exchange, running: Mutex::new(Some(running)), ended }
    }

    pub fn run(self, opening: Opening<A::Message>, helpers: &rayon::ThreadPool) -> Vec<Failure> {
        self.exchange.unsettled.0.store(1, SeqCst);
        // The coordinator logs to the caller's subscriber and span, whichever thread serves it.
        let (logger, span) = (tracing::dispatcher::get_default(Clone::clone), Span::current());
        let help = |worker| {
            tracing::dispatcher::with_default(&logger, || span.in_scope(|| self.work(worker)))
        };
        helpers.in_place_scope(|scope| {
            (1..self.shifts.len()).for_each(|worker| scope.spawn(move |_| help(worker)));
            lock(&self.shifts[0].0).open(opening, self.exchange);
            self.settle();
            self.work(0);
        });
        let shifts = self.shifts.into_iter().map(|shift| shift.0.into_inner());
        shifts.flat_map(|shift| shift.unwrap_or_else(PoisonError::into_inner).failures).collect()
    }

    /// Returns when no message is in flight anywhere.
    fn work(&self, own: usize) {
        let inboxes = &self.exchange.inboxes;
        let (mut idle, mut overdue) = (0, None);
        loop {
            if !inboxes[own].is_empty() {
                self.serve(own, &mut lock(&self.shifts[own].0));
                (idle, overdue) = (0, None);
            }
            idle += 1;
            std::hint::spin_loop();
            if idle % ROUND != 0 {
                continue;
            }
            if self.exchange.unsettled.0.load(SeqCst) == 0 {
                return;
            }
            let others = (own + 1..inboxes.len()).chain(0..own);
            let waiting = others.filter(|&other| !inboxes[other].is_empty());
            let unattended =
                waiting.filter_map(|at| Some((at, try_lock(&self.shifts[at].0)?))).next();
            overdue = match unattended {
                Some((other, mut shift)) if overdue == Some(other) => {
                    self.serve(other, &mut shift);
                    idle = 0;
                    None
                }
                unattended => unattended.map(|found| found.0),
            };
            if idle >= SPINS && overdue.is_none() {
                let mut wait = Select::new();
                wait.recv(&inboxes[own]);
                wait.recv(&self.ended);
                wait.ready();
                idle = 0;
            }
        }
    }

    fn serve(&self, worker: usize, shift: &mut Shift<'a, A, H>) {
        for delivery in self.exchange.inboxes[worker].try_iter() {
            shift.take(delivery, self.exchange);
            self.settle();
        }
    }

    fn settle(&self) {
        if self.exchange.unsettled.0.fetch_sub(1, SeqCst) == 1 {
            lock(&self.running).take();
        }
    }
}
