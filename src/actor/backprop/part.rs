//! A group within one layer, which exchanges everything with its neighbours by message.

use std::sync::Arc;

use super::flight::{Flight, Scratch, Turn, neuron_span};
use super::heard::{Deltas, Heard, Values};
use super::layout::{Layout, Panel};
use super::plan::{Learning, Plan, Topic};
use super::signal::{Signal, widen};
use super::tier::Tier;
use crate::actor::Failure;
use crate::actor::fault::Direction;
use crate::actor::protocol::{Delivery, Outbox};

/// The messages of one flight, and where to post.
pub(super) struct Mail<'a> {
    pub signals: &'a mut [Option<Arc<Signal>>],
    pub outbox: &'a mut dyn Outbox<Signal>,
}

impl Heard for Mail<'_> {
    #[inline(always)]
    fn values(&self, panel: &Panel) -> Option<Values<'_>> {
        self.signals[panel.slot()].as_deref().map(Signal::values)
    }

    fn messages(&self) -> &[Option<Arc<Signal>>] {
        self.signals
    }

    #[inline(always)]
    fn errors(&self) -> Option<&Signal> {
        self.signals.last()?.as_deref()
    }

    #[inline(always)]
    fn each_answer(&self, layout: &Layout, mut take: impl FnMut(Deltas<'_>)) {
        let answers =
            layout.stage.outgoing.iter().zip(&self.signals[layout.stage.incoming.len()..]);
        for (&link, deltas) in answers {
            let Some(deltas) = deltas else { continue };
            let (link, rows, weights) = (&layout.plan.links[link], &*deltas.rows, &*deltas.weights);
            take(if deltas.is_personal {
                Deltas::Dense { rows, weights, terms: weights.len() }
            } else if link.wiring.is_some() {
                Deltas::Sparse { rows, weights, link }
            } else {
                let weights = &weights[link.branches(&layout.neurons)];
                Deltas::Dense { rows, weights, terms: link.target_len }
            });
        }
    }
}

impl Tier {
    pub(super) fn handle(
        &mut self,
        Delivery { channel, step, message }: Delivery<Signal>,
        scratch: &mut Scratch,
        outbox: &mut dyn Outbox<Signal>,
    ) -> Result<(), Failure> {
        let Layout { plan, stage, layer, .. } = &self.layout;
        let incoming = stage.incoming.clone();
        let place = match Topic::of(channel) {
            Topic::Feed | Topic::Done => {
                self.relay(step, &message, outbox);
                return Ok(());
            }
            Topic::Errors => (step, incoming.len() + stage.outgoing.len()),
            Topic::Deltas(link) => {
                (step, incoming.len() + stage.outgoing.partition_point(|&l| l < link))
            }
            Topic::Values(source) => {
                let mut links = plan.links_between(source, *layer);
                let place = |plan: &Plan, link: usize| {
                    (step + plan.links[link].delay, link - incoming.start)
                };
                let Some(last) = links.next_back() else { return Ok(()) };
                for link in links {
                    let place = place(&self.layout.plan, link);
                    self.hear(place, Arc::clone(&message), scratch, outbox)?;
                }
                place(&self.layout.plan, last)
            }
        };
        self.hear(place, message, scratch, outbox)
    }

    /// Passes an input neuron's value on.
    fn relay(&mut self, step: u64, feed: &Signal, outbox: &mut dyn Outbox<Signal>) {
        let Self { layout, body, .. } = self;
        let values = feed.row(layout.neurons.start);
        if layout.plan.filter.is_some() {
            body.extras().inbox.wait_until(feed.time + 1);
        }
        if let Some(observer) = layout.plan.observer(outbox) {
            observer.observe(&body.fired(layout.id(0), step, values, values, false));
        }
        body.sent += layout.fan_out();
        layout.emit((step, body.clock()), values, feed.batch, outbox);
        if layout.plan.learning.is_some() && layout.fan_out() == 0 {
            report_done(step, body.clock(), outbox);
        }
    }

    /// Files a signal under its step, then fires or learns if that is now due.
    fn hear(
        &mut self,
        (step, slot): (u64, usize),
        signal: Arc<Signal>,
        scratch: &mut Scratch,
        outbox: &mut dyn Outbox<Signal>,
    ) -> Result<(), Failure> {
        let Self { layout, body, flights } = self;
        let open = flights.iter().position(|f| f.unfinished > 0 && f.work.step == step);
        let index = open.unwrap_or_else(|| open_flight(flights, layout, step));
        let Flight { unheard, unfinished, heard, work } = &mut flights[index];
        let (batch, is_forward) = (signal.batch, slot < layout.stage.incoming.len());
        heard[slot] = Some(signal);
        *unheard -= u32::from(is_forward);
        *unfinished -= 1;
        if *unheard > 0 || !is_forward && *unfinished > 0 {
            return Ok(());
        }
        let _span = neuron_span(layout, step);
        let heard = Mail { signals: heard, outbox };
        let mut turn = Turn { layout, body, work, heard, scratch, batch };
        if is_forward {
            turn.fire_and_emit().inspect_err(|failure| {
                turn.report_failure(failure, false);
                // The step must never look ready for its deltas.
                *unfinished += 1;
            })?;
        }
        if *unfinished == 0 {
            if let Some(learning) = &layout.plan.learning {
                turn.learn(learning).inspect_err(|failure| turn.report_failure(failure, true))?;
                if layout.plan.reports_done(layout.layer, &layout.neurons) {
                    report_done(step, turn.body.clock(), turn.heard.outbox);
                }
            }
            turn.heard.signals.fill(None);
        }
        Ok(())
    }
}

#[inline]
pub(super) fn report_done(step: u64, time: u64, outbox: &mut dyn Outbox<Signal>) {
    outbox.post(Topic::Done.channel(), step, &mut |done| done.time = done.time.max(time));
}

#[inline]
fn open_flight(flights: &mut Vec<Flight>, layout: &Layout, step: u64) -> usize {
    let Layout { plan, stage, .. } = layout;
    let answers = stage.outgoing.len() + usize::from(stage.hears_errors());
    let answers = if plan.learning.is_some() { answers } else { 0 };
    let index = flights.iter().position(|flight| flight.unfinished == 0).unwrap_or_else(|| {
        let heard = vec![None; stage.incoming.len() + answers].into();
        flights.reserve_exact(1);
        flights.push(Flight { heard, ..Flight::default() });
        flights.len() - 1
    });
    // Until its first signal is due, a link with a delay is silent.
    let due = plan.links[stage.incoming.clone()].iter().filter(|link| link.delay <= step).count();
    let flight = &mut flights[index];
    flight.work.step = step;
    (flight.unheard, flight.unfinished) = (due as u32, (due + answers) as u32);
    index
}

impl Turn<'_, Mail<'_>> {
    fn fire_and_emit(&mut self) -> Result<(), Failure> {
        let (layout, step) = (self.layout, self.work.step);
        let plan = &*layout.plan;
        if let Some(filter) = &plan.filter {
            self.screen(filter, Direction::Forward)?;
        }
        if plan.learning.is_some_and(|learning| learning.schedule.keeps_weights()) {
            let seen = self.body.parameters.clone();
            self.body.extras().kept.push((step, seen));
        }
        self.fire()?;
        let ([sums, values, _], is_down) = (self.work.parts(), layout.is_down(step));
        if is_down {
            values.fill(0.0);
        }
        if let Some(observer) = plan.observer(self.heard.outbox) {
            observer.observe(&self.body.fired(layout.id(0), step, sums, values, is_down));
        }
        layout.emit((step, self.body.clock()), values, self.batch, self.heard.outbox);
        Ok(())
    }

    fn learn(&mut self, learning: &Learning) -> Result<(), Failure> {
        let (plan, is_down) = (&*self.layout.plan, self.layout.is_down(self.work.step));
        if let Some(filter) = &plan.filter {
            self.screen(filter, Direction::Backward)?;
        }
        let (is_watched, mut errors) = (plan.observer(self.heard.outbox).is_some(), Vec::new());
        self.find_deltas(|collected| {
            if is_down {
                collected.fill(0.0);
            }
            if is_watched {
                errors = collected.to_vec();
            }
        })?;
        // Deltas leave before the update, so that they go back through the weights as they were.
        self.pass_back()?;
        if !is_down {
            self.update(learning)?;
        }
        self.body.finished += 1;
        if is_watched {
            let deltas = self.work.deltas(self.batch);
            self.report_learning(&errors, deltas, self.layout.stage.per_dendrite);
        }
        Ok(())
    }

    #[inline]
    fn pass_back(&mut self) -> Result<(), Failure> {
        let blame = self.blame(true);
        let Self { layout, body, work, heard, scratch, batch } = self;
        let (step, batch, time) = (work.step, *batch, body.clock());
        let kept = body.extras.as_mut().and_then(|extras| {
            let position = extras.kept.iter().position(|kept| kept.0 == step)?;
            Some(extras.kept.swap_remove(position).1)
        });
        let seen = kept.as_ref().unwrap_or(&body.parameters);
        let deltas = work.deltas(layout.len() * batch);
        if layout.stage.per_dendrite {
            blame.share_deltas(seen, heard.signals, deltas, scratch)?;
        }
        let weights = body.feedback().unwrap_or(seen);
        let links = layout.panels.chunk_by(|a, b| a.slot() == b.slot());
        for panels in links.filter(|panels| panels[0].source() > 0) {
            let index = layout.stage.incoming.start + panels[0].slot();
            let link = &layout.plan.links[index];
            let synapses = link.synapses(&(0..link.target_len)).len();
            heard.outbox.post(Topic::Deltas(index).channel(), step, &mut |signal| {
                if layout.stage.per_dendrite {
                    let ours = panels[0].weights();
                    let rows = &scratch.dendrite_deltas[ours.start * batch..ours.end * batch];
                    signal.put_rows(link.synapses(&layout.neurons), synapses, batch, rows);
                } else {
                    signal.put_rows(layout.neurons.clone(), link.target_len, batch, deltas);
                }
                let all = signal.weights.sized(synapses);
                panels.iter().for_each(|panel| layout.put_weights(panel, weights, all));
                if link.wiring.is_some() {
                    widen(&mut signal.sparse_weights, &link.synapses(&layout.neurons));
                }
                if layout.plan.filter.is_some() {
                    signal.stamp(layout.neurons.start, link.target_len, time);
                }
            });
        }
        Ok(())
    }
}

impl Layout {
    /// Whether its lone neuron is crashed during `step`.
    #[inline]
    fn is_down(&self, step: u64) -> bool {
        self.plan.filter.is_some() && self.plan.is_down(self.id(0), step)
    }

    /// Posts the neurons' values to all their synapses at once.
    #[inline]
    fn emit(
        &self,
        (step, time): (u64, u64),
        values: &[f32],
        batch: usize,
        outbox: &mut dyn Outbox<Signal>,
    ) {
        let total = self.stage.ids.len();
        outbox.post(Topic::Values(self.layer).channel(), step, &mut |signal| {
            signal.put_rows(self.neurons.clone(), total, batch, values);
            if self.stage.is_turned {
                signal.put_turned(self.neurons.clone(), total, values);
            }
            if self.plan.filter.is_some() {
                signal.stamp(self.neurons.start, total, time);
            }
        });
    }

    /// Copies a panel to its place among its link's weights.
    #[inline]
    fn put_weights(&self, panel: &Panel, weights: &[f32], all: &mut [f32]) {
        let (link, weights, targets) =
            (self.link(panel), &weights[panel.weights()], self.targets(panel));
        if panel.is_sparse || panel.width() == link.target_len {
            return all[link.synapses(&targets)].copy_from_slice(weights);
        }
        let rows = all.chunks_exact_mut(link.target_len);
        match panel.width() {
            1 => rows.zip(weights).for_each(|(row, weight)| row[targets.start] = *weight),
            width => rows.zip(weights.chunks_exact(width)).for_each(|(row, weights)| {
                row[targets.clone()].copy_from_slice(weights);
            }),
        }
    }
}
