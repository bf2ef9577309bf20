//! Collecting signals and firing.

use super::flight::Turn;
use super::heard::{Heard, Values};
use crate::actor::Failure;
use crate::kernel::buffer::Buffer;
use crate::kernel::dense::Product;
use crate::kernel::transpose::transpose;
use crate::kernel::{Finite, single, with_simd};

impl<H: Heard> Turn<'_, H> {
    /// Works out the neurons' sums and values.
    #[inline(always)]
    pub fn fire(&mut self) -> Result<(), Failure> {
        let (blame, layout, batch) = (self.blame(false), self.layout, self.batch);
        let Self { body, work, heard, scratch, .. } = self;
        if !layout.plan.keeps_time() {
            body.delivered += layout.weight_count() as u64;
        }
        work.finished_before = body.finished;

        let (weights, biases) = body.parameters.split_at(layout.weight_count());
        let size = layout.len() * batch;
        let (sums, rest) = work.numbers.sized(3 * size).split_at_mut(size);
        let values = &mut rest[..size];
        if layout.stage.per_dendrite {
            blame.collect_each(weights, heard.messages(), sums, scratch)?;
        } else {
            // Each neuron's sum is one chain through all its links.
            for panel in &layout.panels {
                let (sums, resume) = (&mut sums[panel.rows(batch)], panel.slot() > 0);
                let (weights, values) = (&weights[panel.weights()], heard.values(panel));
                if let Some(values) = values.filter(|_| !panel.is_sparse) {
                    if batch == 1 {
                        single::accumulate(values.rows, weights, sums, resume);
                    } else {
                        let is_single = panel.width() == 1 && !values.rows.is_empty();
                        let along_batch = is_single || layout.link(panel).runs_along_batch;
                        let add = if along_batch { add_along_batch } else { add_by_sample };
                        add(values, weights, sums, (batch, resume), &mut scratch.turned);
                    }
                    continue;
                }
                match values.and_then(|values| layout.picks(panel, values, batch)) {
                    Some(picks) => picks.accumulate(weights, sums, resume),
                    None if resume => {}
                    None => sums.fill(0.0),
                }
            }
        }
        if !add_biases(sums, biases, batch) {
            return Err(blame.not_finite(1, "sum", sums));
        }
        let mut finite = true;
        blame.each_run(2, |run, neurons| {
            let numbers = neurons.start * batch..neurons.end * batch;
            finite &= run.activation.values(&sums[numbers.clone()], &mut values[numbers]);
        })?;
        if !finite {
            return Err(blame.not_finite(3, "value", values));
        }
        tracing::trace!(sum = sums[0], value = values[0], "fired");
        body.sent += layout.fan_out();
        Ok(())
    }
}

/// Takes the chains of one dense panel through a batch of several samples.
#[inline(never)]
fn add_by_sample(
    values: Values<'_>,
    weights: &[f32],
    sums: &mut [f32],
    (batch, resume): (usize, bool),
    turned: &mut Buffer,
) {
    let (width, terms) = (sums.len() / batch, values.by_sample.len() / batch);
    let turned = turned.at_least(sums.len());
    if resume {
        transpose(sums, width, batch, turned, width);
    }
    Product { factors: values.by_sample, count: batch, terms, rows: weights, columns: width }
        .store(turned, resume);
    transpose(turned, batch, width, sums, batch);
}

/// The same for one neuron, or for a link that [runs along the batch](super::plan::Link::runs_along_batch).
#[inline(never)]
fn add_along_batch(
    values: Values<'_>,
    weights: &[f32],
    sums: &mut [f32],
    (batch, resume): (usize, bool),
    turned: &mut Buffer,
) {
    let (count, terms) = (sums.len() / batch, values.rows.len() / batch);
    let mut factors = weights;
    if count > 1 {
        let turned = turned.at_least(weights.len());
        transpose(weights, terms, count, turned, terms);
        factors = turned;
    }
    Product { factors, count, terms, rows: values.rows, columns: batch }.store(sums, resume);
}

/// False if a sum is not finite. A bias of -0 counts as 0, since the sign of a chain that has
/// underflowed depends on which zero terms were skipped.
#[inline(always)]
fn add_biases(sums: &mut [f32], biases: &[f32], batch: usize) -> bool {
    let mut finite = Finite::default();
    if batch == 1 {
        sums.iter_mut().zip(biases).for_each(|(sum, bias)| *sum = finite.see(*sum + (bias + 0.0)));
        return finite.holds();
    }
    with_simd!(widest _ => {
        for (row, bias) in sums.chunks_exact_mut(batch).zip(biases) {
            row.iter_mut().for_each(|sum| *sum += bias + 0.0);
        }
        Finite::all(sums)
    })
}
