//! From an actor's outbox to the workers that host the listeners.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use crossbeam_channel::{Receiver, Sender};

use crate::actor::Observer;
use crate::actor::protocol::{Address, Channel, Delivery, Message, Outbox, Route};
use crate::runtime::gather::Gather;

/// Tries before a waiting thread sleeps: waking a sleeper takes longer than most layers do, and a
/// yield would give another process a whole time slice.
pub(super) const SPINS: u32 = 16_384;

/// The worker that hosts an actor or the coordinator.
pub(super) fn home(homes: &[usize], address: Address) -> usize {
    homes.get(address as usize).copied().unwrap_or(0)
}

/// What the workers share.
pub(super) struct Exchange<M> {
    /// By channel; used by those whose senders live on several workers.
    gathers: Vec<Mutex<Gather<M>>>,
    /// By channel, the workers that host a listener.
    audiences: Vec<Vec<usize>>,
    /// By channel, whether its messages go to `exports` instead; empty if none do.
    pub is_exported: Vec<bool>,
    pub exports: Mutex<Vec<Delivery<M>>>,
    /// By worker. Unbounded as channels go, but the coordinator's credit bounds what is in them.
    mailboxes: Vec<Sender<Delivery<M>>>,
    pub inboxes: Vec<Receiver<Delivery<M>>>,
    /// Mail sent but not yet worked off, with all that it led to on its worker.
    pub unsettled: Apart<AtomicUsize>,
}

/// On cache lines of its own, so that writing it does not slow down those who read its neighbours.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Apart<T>(pub T);

impl<M: Message> Exchange<M> {
    pub fn new(routes: &[Route], homes: &[usize], workers: usize) -> Self {
        let audience = |route: &Route| {
            let mut audience: Vec<_> = route.listeners.iter().map(|&to| home(homes, to)).collect();
            audience.sort_unstable();
            audience.dedup();
            audience
        };
        let (mailboxes, inboxes) = (0..workers).map(|_| crossbeam_channel::unbounded()).unzip();
        Self {
            gathers: routes.iter().map(|r| Mutex::new(Gather::new(r.senders.len()))).collect(),
            audiences: routes.iter().map(audience).collect(),
            is_exported: Vec::new(),
            exports: Mutex::default(),
            mailboxes,
            inboxes,
            unsettled: Apart::default(),
        }
    }

    /// Hands a message to each worker that hosts a listener; `queue` is that of worker `here`.
    pub fn multicast(&self, delivery: Delivery<M>, here: usize, queue: &mut VecDeque<Delivery<M>>) {
        let audience = &self.audiences[delivery.channel as usize];
        for (&worker, delivery) in
            audience.iter().zip(std::iter::repeat_n(delivery, audience.len()))
        {
            if worker == here {
                queue.push_back(delivery);
            } else {
                self.unsettled.0.fetch_add(1, SeqCst);
                // It owns every receiver, so this cannot fail.
                let _ = self.mailboxes[worker].send(delivery);
            }
        }
    }
}

pub(super) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Err(TryLockError::WouldBlock) => None,
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Ok(guard) => Some(guard),
    }
}

/// Spins before it sleeps.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    for _ in 0..SPINS {
        match try_lock(mutex) {
            Some(guard) => return guard,
            None => std::hint::spin_loop(),
        }
    }
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The part of a worker that its actors post to.
pub(super) struct Desk<M> {
    pub worker: usize,
    /// By channel.
    outlets: Vec<Outlet<M>>,
    pub queue: VecDeque<Delivery<M>>,
}

struct Outlet<M> {
    /// Used if all the senders live here, as it needs no lock.
    gather: Gather<M>,
    reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// The senders and listeners all live here.
    Private,
    /// The senders do.
    Outbound,
    Shared,
}

impl<M: Message> Desk<M> {
    pub fn new(worker: usize, routes: &[Route], homes: &[usize]) -> Self {
        let are_here = |actors: &[Address]| actors.iter().all(|&a| home(homes, a) == worker);
        let outlets = routes.iter().map(|route| Outlet {
            gather: Gather::new(route.senders.len()),
            reach: match (are_here(&route.senders), are_here(&route.listeners)) {
                (true, true) => Reach::Private,
                (true, false) => Reach::Outbound,
                (false, _) => Reach::Shared,
            },
        });
        Self { worker, outlets: outlets.collect(), queue: VecDeque::new() }
    }

    pub fn export(&mut self, channels: &[bool]) {
        for (outlet, &is_exported) in self.outlets.iter_mut().zip(channels) {
            if is_exported && outlet.reach == Reach::Private {
                outlet.reach = Reach::Outbound;
            }
        }
    }
}

pub(super) struct Post<'a, M> {
    pub desk: &'a mut Desk<M>,
    pub exchange: &'a Exchange<M>,
}

impl<M: Message> Post<'_, M> {
    #[inline(never)]
    fn post_abroad(&mut self, channel: Channel, step: u64, write: &mut dyn FnMut(&mut M)) {
        let (exchange, Desk { worker, outlets, queue }) = (self.exchange, &mut *self.desk);
        let message = match &mut outlets[channel as usize] {
            Outlet { reach: Reach::Shared, .. } => {
                lock(&exchange.gathers[channel as usize]).add(step, write).cloned()
            }
            Outlet { gather, .. } => gather.add(step, write).cloned(),
        };
        let Some(message) = message else { return };
        let delivery = Delivery { channel, step, message };
        match exchange.is_exported.get(channel as usize) {
            Some(true) => lock(&exchange.exports).push(delivery),
            _ => exchange.multicast(delivery, *worker, queue),
        }
    }
}

impl<M: Message> Outbox<M> for Post<'_, M> {
    fn post(&mut self, channel: Channel, step: u64, write: &mut dyn FnMut(&mut M)) {
        let Desk { outlets, queue, .. } = &mut *self.desk;
        let Outlet { gather, reach: Reach::Private } = &mut outlets[channel as usize] else {
            return self.post_abroad(channel, step, write);
        };
        if let Some(message) = gather.add(step, write) {
            queue.push_back(Delivery { channel, step, message: Arc::clone(message) });
        }
    }

    #[inline(always)]
    fn observer(&self) -> Option<&dyn Observer> {
        None
    }
}
