//! The sending end of a multicast channel.

use std::sync::Arc;

use crate::actor::protocol::Message;

/// Collects the senders' parts of one channel into one message per step.
#[derive(Clone)]
pub(super) struct Gather<M> {
    senders: usize,
    /// Unfinished messages, and finished ones kept for their buffers. The coordinator's credit
    /// bounds how many are in use at once.
    slots: Vec<Slot<M>>,
}

#[derive(Clone)]
struct Slot<M> {
    step: u64,
    posts_missing: usize,
    message: Arc<M>,
}

impl<M: Message> Gather<M> {
    pub fn new(senders: usize) -> Self {
        Self { senders, slots: Vec::new() }
    }

    /// Adds one sender's part, and gives the message if that was the last.
    #[inline(always)]
    pub fn add(&mut self, step: u64, write: &mut dyn FnMut(&mut M)) -> Option<&Arc<M>> {
        // A lone sender finishes each message that it opens.
        let open = if self.senders == 1 { None } else { self.position(step) };
        let index = open.unwrap_or_else(|| self.vacancy());
        let slot = &mut self.slots[index];
        // Copies only on `sim`, where a neuron may hold a message that others still post to.
        let message = Arc::make_mut(&mut slot.message);
        if open.is_none() {
            (slot.step, slot.posts_missing) = (step, self.senders);
            message.reopen();
        }
        write(message);
        slot.posts_missing -= 1;
        if slot.posts_missing > 0 {
            return None;
        }
        message.seal();
        Some(&slot.message)
    }

    /// The message for `step` as far as it has been posted, unless it is finished.
    pub fn unfinished(&self, step: u64) -> Option<&Arc<M>> {
        self.position(step).map(|index| &self.slots[index].message)
    }

    #[inline]
    fn position(&self, step: u64) -> Option<usize> {
        self.slots.iter().position(|slot| slot.posts_missing > 0 && slot.step == step)
    }

    #[inline]
    fn vacancy(&mut self) -> usize {
        let is_free =
            |slot: &Slot<M>| slot.posts_missing == 0 && Arc::strong_count(&slot.message) == 1;
        self.slots.iter().position(is_free).unwrap_or_else(|| {
            self.slots.push(Slot { step: 0, posts_missing: 0, message: Arc::default() });
            self.slots.len() - 1
        })
    }
}
