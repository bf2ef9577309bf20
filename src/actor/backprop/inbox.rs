//! A lone neuron's logical mailbox: where faults strike and time passes, on every runtime alike.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::flight::Turn;
use super::group::Group;
use super::layout::Layout;
use super::part::Mail;
use super::plan::{Link, Stage, Topic};
use super::signal::Signal;
use crate::actor::fault::{Arrival, Direction, Duplicates, Fate, Fates, FaultFilter, Missing};
use crate::actor::protocol::{Channel, Content, Delivery, Envelope, Synaptic};
use crate::actor::{Cause, Event, Failure, Traffic, Wait};
use crate::kernel::transpose::transpose;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inbox {
    /// The logical time at which the neuron last acted.
    pub clock: u64,
    pub traffic: Traffic,
    /// By direction, for [`Missing::LastValue`]: each synapse's last weight and values.
    pub last: [Vec<f32>; 2],
}

impl Inbox {
    #[inline]
    pub fn wait_until(&mut self, time: u64) {
        self.clock = self.clock.max(time);
    }
}

/// One of the synapses that a neuron hears a signal on.
struct Tap {
    /// The sender's position in its layer.
    sender: usize,
    /// Its row in the signal.
    row: usize,
    /// With deltas, its weight's place in the signal.
    weight: Option<usize>,
}

impl Layout {
    /// The links heard in one direction, each with its slot in a flight.
    pub fn heard_links(&self, direction: Direction) -> impl Iterator<Item = (usize, &Link)> {
        let Self { plan, stage, .. } = self;
        let (forward, backward) = (stage.incoming.len(), stage.outgoing.len());
        let slots =
            if direction == Direction::Forward { 0..forward } else { forward..forward + backward };
        slots.map(move |slot| match slot.checked_sub(forward) {
            None => (slot, &plan.links[stage.incoming.start + slot]),
            Some(answer) => (slot, &plan.links[stage.outgoing[answer]]),
        })
    }

    #[inline]
    fn each_tap(&self, link: &Link, direction: Direction, mut visit: impl FnMut(Tap)) {
        if direction == Direction::Forward {
            let sources = link.sources_of(self.neurons.start);
            return sources.for_each(|sender| visit(Tap { sender, row: sender, weight: None }));
        }
        let per_dendrite = self.plan.stages[link.target].per_dendrite;
        for (sender, at) in link.targets_of(self.neurons.start) {
            visit(Tap { sender, row: if per_dendrite { at } else { sender }, weight: Some(at) });
        }
    }

    pub fn synapse_count(&self, link: &Link, direction: Direction) -> usize {
        match direction {
            Direction::Forward => link.synapses(&self.neurons).len(),
            Direction::Backward => link.branches(&self.neurons).len(),
        }
    }
}

impl Turn<'_, Mail<'_>> {
    /// Takes all that the neuron has heard in one direction through the filter, synapse by
    /// synapse, and leaves in the flight what it is to use.
    pub fn screen(&mut self, filter: &FaultFilter, direction: Direction) -> Result<(), Failure> {
        if direction == Direction::Backward
            && self.layout.stage.hears_errors()
            && let Some(Some(errors)) = self.heard.signals.last()
        {
            self.body.extras().inbox.wait_until(errors.time + 1);
        }
        if filter.is_idle()
            && self.layout.heard_links(direction).all(|(_, link)| link.wiring.is_none())
        {
            self.admit_all(direction);
            return Ok(());
        }
        self.admit(filter, direction);
        if filter.missing() == Missing::Wait {
            self.refuse_to_go_on(filter, direction)?;
        }
        let remembers = filter.missing() == Missing::LastValue;
        let mut first = 0;
        for (slot, link) in self.layout.heard_links(direction) {
            let count = self.layout.synapse_count(link, direction);
            let is_clean =
                self.scratch.arrivals[first..first + count].iter().all(|a| a.fate == Fate::CLEAN);
            // On `sim` a sparse link's signal may still be growing; holding on to it would copy it.
            if (!is_clean || remembers || link.wiring.is_some())
                && let Some(signal) = self.heard.signals[slot].take()
            {
                let personal = self.personal(filter, direction, link, &signal, first);
                self.heard.signals[slot] = Some(Arc::new(personal));
            }
            first += count;
        }
        Ok(())
    }

    /// What [`admit`](Self::admit) comes to for dense links without faults, at a cost per link.
    fn admit_all(&mut self, direction: Direction) {
        let Self { layout, body, heard, .. } = self;
        let (inbox, mut count) = (&mut body.extras().inbox, 0);
        for (slot, link) in layout.heard_links(direction) {
            let Some(signal) = &heard.signals[slot] else { continue };
            inbox.wait_until(signal.time + 1);
            count += layout.synapse_count(link, direction) as u64;
        }
        if count > 0 {
            inbox.traffic.latency.record_many(Fate::CLEAN.delay, count);
            inbox.traffic.queue_depth.record(count);
        }
    }

    /// Lists each synapse's arrival, counts them, and moves the clock to the last.
    fn admit(&mut self, filter: &FaultFilter, direction: Direction) {
        let Self { layout, body, work, heard, scratch, .. } = self;
        let (id, step, arrivals) = (layout.id(0), work.step, &mut scratch.arrivals);
        let inbox = &mut body.extras().inbox;
        let fates = filter.fates(direction, step);
        arrivals.clear();
        for (slot, link) in layout.heard_links(direction) {
            let Some(signal) = &heard.signals[slot] else { continue };
            let senders = if direction == Direction::Forward { link.source } else { link.target };
            let (ids, before) = (&layout.plan.stages[senders].ids, arrivals.len());
            layout.each_tap(link, direction, |tap| {
                let (sender, sent_at) = (ids[tap.sender], signal.stamps[tap.sender]);
                arrivals.push(Arrival { sender, sent_at, fate: fates.of(sender, id) });
            });
            if arrivals.len() == before {
                inbox.wait_until(signal.time + 1);
            }
        }

        filter.admit(id, direction, step, arrivals);
        let (mut depth, is_logged) = (0, tracing::level_enabled!(tracing::Level::TRACE));
        for arrival in arrivals.iter() {
            if is_logged && arrival.fate != Fate::CLEAN {
                tracing::trace!(sender = arrival.sender, ?direction, fate = ?arrival.fate, "disturbed");
            }
            inbox.traffic.record(&arrival.fate);
            inbox.wait_until(arrival.time());
            depth += u64::from(arrival.fate.lost.is_none()) << u8::from(arrival.fate.duplicated);
        }
        if !arrivals.is_empty() {
            inbox.traffic.queue_depth.record(depth);
        }
    }

    /// Fails if the neuron, which waits for everything, has lost anything.
    fn refuse_to_go_on(&self, filter: &FaultFilter, direction: Direction) -> Result<(), Failure> {
        let (waiter, step) = (self.layout.id(0), self.work.step);
        let mut waits = Vec::new();
        for &Arrival { sender, fate, .. } in &self.scratch.arrivals {
            let Some(lost) = fate.lost else { continue };
            waits.push(Wait { step, waiter, sender, direction, lost });
        }
        if waits.is_empty() || filter.is_down(waiter, step) {
            return Ok(());
        }
        if let Some(observer) = self.heard.outbox.observer() {
            for arrival in
                self.scratch.arrivals.iter().filter(|arrival| arrival.fate.lost.is_some())
            {
                observer.observe(&disturbed(arrival, waiter, direction, step, &[], 0.0));
            }
        }
        Err(self.blame(direction == Direction::Backward).failure(0, 0, Cause::Stalled(waits)))
    }

    /// The neuron's own rows of `signal`, as the faults leave them. Its arrivals start at `first`.
    fn personal(
        &mut self,
        filter: &FaultFilter,
        direction: Direction,
        link: &Link,
        signal: &Signal,
        first: usize,
    ) -> Signal {
        let Self { layout, body, work, heard, scratch, batch } = self;
        let (id, step, batch) = (layout.id(0), work.step, *batch);
        let count = layout.synapse_count(link, direction);
        let mut personal = Signal { batch, is_personal: true, ..Signal::default() };
        let rows = personal.rows.sized(count * batch);
        let weights =
            personal.weights.sized(if direction == Direction::Backward { count } else { 0 });
        let (last, record) =
            (&mut body.extras().inbox.last[direction as usize], 1 + layout.plan.batch);
        let remembers = filter.missing() == Missing::LastValue;
        last.resize(if remembers { scratch.arrivals.len() * record } else { 0 }, 0.0);
        let observer = heard.outbox.observer();

        let mut synapse = 0;
        layout.each_tap(link, direction, |tap| {
            let (arrival, row) =
                (&scratch.arrivals[first + synapse], &mut rows[synapse * batch..][..batch]);
            let Fate { lost, duplicated, noise, .. } = arrival.fate;
            let mut weight = tap.weight.map_or(0.0, |at| signal.weights[at]);
            let last = remembers.then(|| &mut last[(first + synapse) * record..][..=batch]);
            if lost.is_none() {
                row.iter_mut().zip(signal.row(tap.row)).for_each(|(ours, sent)| *ours = *sent);
                if noise > 0.0 {
                    let draws = filter.noise(arrival.sender, id, direction, step);
                    row.iter_mut().zip(draws).for_each(|(value, draw)| *value += noise * draw);
                }
                if let Some(last) = last {
                    last[0] = weight;
                    last[1..].copy_from_slice(row);
                }
                if duplicated && filter.duplicates() == Duplicates::Add {
                    row.iter_mut().for_each(|value| *value *= 2.0);
                }
            } else if let Some(last) = last {
                weight = last[0];
                row.copy_from_slice(&last[1..]);
            }
            if let Some(ours) = weights.get_mut(synapse) {
                *ours = weight;
            }
            if let Some(observer) = observer.filter(|_| arrival.fate != Fate::CLEAN) {
                observer.observe(&disturbed(arrival, id, direction, step, row, weight));
            }
            synapse += 1;
        });
        if direction == Direction::Forward && link.wiring.is_none() && batch > 1 {
            transpose(rows, count, batch, personal.turned.sized(count * batch), count);
        }
        personal
    }
}

fn disturbed<'a>(
    arrival: &Arrival,
    to: u32,
    direction: Direction,
    step: u64,
    used: &'a [f32],
    weight: f32,
) -> Event<'a> {
    let Arrival { sender: from, sent_at, fate } = *arrival;
    Event::Disturbed { from, to, direction, step, sent_at, fate, used, weight }
}

impl Synaptic for Group {
    fn envelopes(&self, posted: &Delivery<Signal>, envelopes: &mut Vec<Envelope>) {
        let (layout, &Delivery { channel, step, .. }) = (&self.lone().layout, posted);
        let Layout { plan, stage, .. } = layout;
        let (id, index) = (layout.id(0), layout.neurons.start);
        let from = stage.first_address + index as u32;
        let sent_at = posted.message.stamps.get(index).copied().unwrap_or(0);
        let fates = |direction| plan.filter.as_ref().map(|filter| filter.fates(direction, step));
        let envelope = |fates: Option<Fates<'_>>, theirs: &Stage, receiver: usize, content| {
            let Fate { lost, delay, .. } =
                fates.map_or(Fate::CLEAN, |fates| fates.of(id, theirs.ids[receiver]));
            let (to, time) = (theirs.first_address + receiver as u32, sent_at + delay);
            let content = if lost.is_some() { Content::Tombstone } else { content };
            Envelope { from, to, channel, step, time, content }
        };
        match Topic::of(channel) {
            Topic::Values(_) => {
                let fates = fates(Direction::Forward);
                for link in stage.outgoing.iter().map(|&link| &plan.links[link]) {
                    let (theirs, targets) = (&plan.stages[link.target], link.targets_of(index));
                    envelopes.extend(
                        targets.map(|(target, _)| envelope(fates, theirs, target, Content::Signal)),
                    );
                }
            }
            Topic::Deltas(link) => {
                let (fates, link) = (fates(Direction::Backward), &plan.links[link]);
                let (theirs, sources) = (&plan.stages[link.source], link.sources_of(index));
                envelopes
                    .extend(sources.map(|source| envelope(fates, theirs, source, Content::Delta)));
            }
            Topic::Feed | Topic::Errors | Topic::Done => {}
        }
    }

    fn awaited(&self, channel: Channel) -> u32 {
        let layout = &self.lone().layout;
        let count = match Topic::of(channel) {
            Topic::Values(source) => {
                let links = &layout.plan.links[layout.plan.links_between(source, layout.layer)];
                links.iter().map(|link| link.synapses(&layout.neurons).len()).sum()
            }
            Topic::Deltas(link) => layout.plan.links[link].branches(&layout.neurons).len(),
            Topic::Feed | Topic::Errors | Topic::Done => 0,
        };
        count as u32
    }
}
