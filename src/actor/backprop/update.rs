//! Each neuron's update of its own dendrites and bias.

use super::flight::{Blame, Scratch, Turn};
use super::heard::{Heard, Values};
use super::layout::{Layout, Panel};
use super::plan::Learning;
use super::sink::{CHUNK, Descent, Optimizing, Sink};
use super::tier::Body;
use crate::actor::{Cause, Failure};
use crate::kernel::buffer::Buffer;
use crate::kernel::dense::Product;
use crate::kernel::sparse::Picks;
use crate::kernel::transpose::transpose;
use crate::kernel::{sum, with_simd};

impl<H: Heard> Turn<'_, H> {
    #[inline(always)]
    pub fn update(&mut self, learning: &Learning) -> Result<(), Failure> {
        let (blame, layout, batch) = (self.blame(true), self.layout, self.batch);
        let Self { body, work, heard, scratch, .. } = self;
        if learning.keeps_previous {
            body.keep_previous();
        }
        let deltas = work.deltas(layout.len() * batch);
        let mut finished_before = work.finished_before;
        let finite = if learning.schedule.delay() > 0 {
            let mut held = std::mem::take(&mut body.extras().spent);
            held.sized(body.parameters.len());
            layout.gradients(heard, (deltas, batch), &mut held, scratch);
            let late = &mut body.extras().late;
            late.push_back((finished_before, held));
            let due = if late.len() > learning.schedule.delay() as usize {
                late.pop_front()
            } else {
                None
            };
            let Some((then, due)) = due else { return Ok(()) };
            finished_before = then;
            let (mut sink, weights) = (body.optimizing(learning), layout.weight_count());
            sink.take(0, &due[..weights]);
            sink.take_biases(weights, &due[weights..]);
            let finite = sink.finite;
            body.extras().spent = due;
            finite
        } else if learning.rule.is_plain() {
            let rate = learning.rule.rate;
            let mut sink = Descent { parameters: &mut body.parameters, rate, finite: true };
            layout.gradients(heard, (deltas, batch), &mut sink, scratch);
            sink.finite
        } else {
            let mut sink = body.optimizing(learning);
            layout.gradients(heard, (deltas, batch), &mut sink, scratch);
            sink.finite
        };
        body.updates += 1;
        body.staleness.record(body.finished.saturating_sub(finished_before), layout.len() as u64);
        if finite { Ok(()) } else { blame.check_weights(&body.parameters) }
    }
}

impl Body {
    #[inline(never)]
    fn keep_previous(&mut self) {
        let previous = &mut self.extras.get_or_insert_default().previous;
        previous.get_or_insert_default().clone_from(&self.parameters);
    }

    #[inline]
    fn optimizing(&mut self, learning: &Learning) -> Optimizing<'_> {
        let (update, finite) = (learning.rule.after(self.updates), true);
        Optimizing { parameters: &mut self.parameters, moments: &mut self.moments, update, finite }
    }
}

impl Blame<'_> {
    #[cold]
    fn check_weights(self, parameters: &[f32]) -> Result<(), Failure> {
        let is_broken =
            |&index: &usize| self.layout.all_slots(index).any(|at| !parameters[at].is_finite());
        let culprit = (0..self.layout.len()).find(is_broken);
        culprit.map_or(Ok(()), |index| Err(self.failure(3, index, Cause::NotFinite("weight"))))
    }
}

impl Layout {
    #[inline(always)]
    fn gradients(
        &self,
        heard: &impl Heard,
        (deltas, batch): (&[f32], usize),
        sink: &mut impl Sink,
        scratch: &mut Scratch,
    ) {
        for panel in &self.panels {
            let Some(mut values) = heard.values(panel) else { continue };
            let (start, deltas) = (panel.weights().start, &deltas[panel.rows(batch)]);
            if let Some(picks) = self.picks(panel, values, batch) {
                self.sparse_gradients(start, picks, deltas, sink, scratch);
            } else {
                if values.rows.is_empty() && panel.width() > 1 {
                    let rows = scratch.inputs.at_least(values.by_sample.len());
                    // The link's other panels follow its first.
                    if panel.rows(1).start == 0 {
                        transpose(values.by_sample, batch, rows.len() / batch, rows, batch);
                    }
                    values.rows = rows;
                }
                let product = dense_gradients(panel, values, (deltas, batch), &mut scratch.turned);
                sink.take_product(start, product, &mut scratch.gradients);
            }
        }
        let gradients = match batch {
            1 => deltas,
            _ => row_sums(deltas, batch, scratch.gradients.at_least(self.len())),
        };
        sink.take_biases(self.weight_count(), gradients);
    }

    #[inline(never)]
    fn sparse_gradients(
        &self,
        mut start: usize,
        picks: Picks<'_>,
        deltas: &[f32],
        sink: &mut impl Sink,
        scratch: &mut Scratch,
    ) {
        let (batch, lists) =
            (picks.columns, (CHUNK * self.len() / picks.indices.len().max(1)).max(1));
        for (chunk, deltas) in deltas.chunks(lists * batch).enumerate() {
            let picks = picks.lists(chunk * lists..chunk * lists + deltas.len() / batch);
            let gradients = scratch.gradients.at_least(picks.indices.len());
            match self.stage.per_dendrite {
                true => picks.dots_in_pairs(&scratch.dendrite_deltas[start * batch..], gradients),
                false => picks.dots(deltas, gradients),
            }
            sink.take(start, gradients);
            start += gradients.len();
        }
    }
}

/// Each weight's gradient is one chain over the batch of its source's values and its deltas.
#[inline(always)]
fn dense_gradients<'a>(
    panel: &Panel,
    values: Values<'a>,
    (deltas, terms): (&'a [f32], usize),
    turned: &'a mut Buffer,
) -> Product<'a> {
    let (width, sources) = (panel.width(), values.by_sample.len().max(values.rows.len()) / terms);
    let (factors, count, rows, columns) = if width == 1 && !values.by_sample.is_empty() {
        (deltas, 1, values.by_sample, sources)
    } else if terms == 1 {
        (values.rows, sources, deltas, width)
    } else {
        let turned = turned.at_least(deltas.len());
        transpose(deltas, width, terms, turned, width);
        (values.rows, sources, &*turned, width)
    };
    Product { factors, count, terms, rows, columns }
}

#[inline(never)]
fn row_sums<'a>(rows: &[f32], batch: usize, sums: &'a mut [f32]) -> &'a [f32] {
    let pairs = sums.iter_mut().zip(rows.chunks_exact(batch));
    with_simd!(_ => for (total, row) in pairs {
        *total = sum(row);
    });
    sums
}
