//! Collecting errors and turning them into deltas.

use super::flight::Turn;
use super::heard::{Deltas, Heard};
use super::layout::Layout;
use super::plan::Link;
use crate::actor::Failure;
use crate::kernel::buffer::Buffer;
use crate::kernel::dense::Product;
use crate::kernel::sparse::Picks;

/// Up to this batch, going through a sparse link by target beats sorting its weights by source.
const MAX_SCATTERED: usize = 16;

impl<H: Heard> Turn<'_, H> {
    /// Works out the neurons' deltas. `review` gets their errors first.
    #[inline(always)]
    pub fn find_deltas(&mut self, review: impl FnOnce(&mut [f32])) -> Result<(), Failure> {
        let (blame, layout, batch) = (self.blame(true), self.layout, self.batch);
        if !layout.plan.keeps_time() {
            self.body.delivered += layout.fan_out();
        }
        let [sums, values, deltas] = self.work.parts();
        layout.collect_errors(&self.heard, deltas, batch, &mut self.scratch.weights);
        review(deltas);
        let (is_output, mut finite) = (!layout.stage.output_slots.is_empty(), true);
        blame.each_run(0, |run, neurons| {
            let at = neurons.start * batch..neurons.end * batch;
            let (sums, values) = (&sums[at.clone()], &values[at.clone()]);
            finite &= run.activation.deltas(sums, values, &mut deltas[at], is_output);
        })?;
        if !finite {
            return Err(blame.not_finite(1, "delta", deltas));
        }
        tracing::trace!(delta = deltas[0], "learning");
        self.body.sent += layout.fan_back();
        Ok(())
    }
}

impl Layout {
    /// One chain for each neuron: the coordinator's error, then its synapses link by link.
    #[inline(always)]
    pub fn collect_errors(
        &self,
        heard: &impl Heard,
        errors: &mut [f32],
        batch: usize,
        spare: &mut Buffer,
    ) {
        let mut resume = false;
        if let Some(slots) = self.stage.output_slots.get(self.neurons.clone())
            && let Some(all) = heard.errors()
        {
            let (rows, all) = (errors.chunks_exact_mut(batch).zip(slots), &*all.rows);
            rows.for_each(|(row, &slot)| row.copy_from_slice(&all[slot * batch..][..batch]));
            resume = true;
        }
        heard.each_answer(
            self,
            #[inline(always)]
            |deltas| match deltas {
                Deltas::Dense { terms: 0, .. } => {}
                Deltas::Dense { rows, weights, terms } => {
                    Product { factors: weights, count: self.len(), terms, rows, columns: batch }
                        .store(errors, std::mem::replace(&mut resume, true));
                }
                Deltas::Sparse { rows, weights, link } => {
                    let resume = std::mem::replace(&mut resume, true);
                    self.add_sparse_errors(link, (rows, batch), weights, (errors, resume), spare);
                }
            },
        );
        if !resume {
            errors.fill(0.0);
        }
    }

    #[inline(never)]
    fn add_sparse_errors(
        &self,
        link: &Link,
        (rows, columns): (&[f32], usize),
        theirs: &[f32],
        (errors, resume): (&mut [f32], bool),
        spare: &mut Buffer,
    ) {
        let (Some(wiring), Some(axons)) = (&link.wiring, &link.axons) else { return };
        let per_dendrite = self.plan.stages[link.target].per_dendrite;
        if self.len() == link.source_len && columns <= MAX_SCATTERED && !per_dendrite {
            if !resume {
                errors.fill(0.0);
            }
            let (starts, indices) = (&wiring.starts, &wiring.sources);
            return Picks { starts, indices, rows, columns }.scatter(theirs, errors);
        }
        let ours = link.branches(&self.neurons);
        let positions = &axons.positions[ours.clone()];
        let weights = spare.at_least(positions.len());
        weights.iter_mut().zip(positions).for_each(|(weight, &at)| *weight = theirs[at as usize]);
        let indices = if per_dendrite { positions } else { &axons.targets.sources[ours] };
        let starts = &axons.targets.starts[self.neurons.start..=self.neurons.end];
        Picks { starts, indices, rows, columns }.accumulate(weights, errors, resume);
    }
}
