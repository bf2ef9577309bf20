//! Layers with an input function other than the weighted sum, which see each input apart.

use std::ops::Range;
use std::sync::Arc;

use super::flight::{Blame, Scratch};
use super::layout::Layout;
use super::signal::Signal;
use crate::actor::Failure;
use crate::kernel::buffer::Buffer;
use crate::kernel::sparse::Picks;
use crate::kernel::transpose::transpose;
use crate::kernel::with_simd;

impl Layout {
    /// Where one neuron's weights are, link by link. All the links are sparse.
    #[inline(always)]
    fn dendrites(&self, index: usize) -> impl Iterator<Item = Range<usize>> {
        let (first, row) = (self.neurons.start, self.neurons.start + index);
        self.panels.iter().map(move |panel| {
            let link = self.link(panel);
            let start = panel.weights().start + link.synapses(&(first..row)).len();
            start..start + link.synapses(&(row..row + 1)).len()
        })
    }
}

impl Blame<'_> {
    /// Has each neuron's input function collect each sample.
    pub fn collect_each(
        self,
        weights: &[f32],
        heard: &[Option<Arc<Signal>>],
        sums: &mut [f32],
        scratch: &mut Scratch,
    ) -> Result<(), Failure> {
        self.each_run(0, |run, neurons| {
            for index in neurons {
                let sums = &mut sums[index * self.batch..][..self.batch];
                match self.weigh(index, weights, heard, &mut scratch.weights, &mut scratch.turned) {
                    [] => sums.fill(0.0),
                    weighted => run.input.collect_all(weighted, sums),
                }
            }
        })
    }

    /// Gives each dendrite its neuron's delta times the input function's slope.
    pub fn share_deltas(
        self,
        weights: &[f32],
        heard: &[Option<Arc<Signal>>],
        deltas: &[f32],
        scratch: &mut Scratch,
    ) -> Result<(), Failure> {
        let (layout, batch) = (self.layout, self.batch);
        let shares = scratch.dendrite_deltas.at_least(layout.weight_count() * batch);
        self.each_run(2, |run, neurons| {
            for index in neurons {
                let weighted =
                    self.weigh(index, weights, heard, &mut scratch.weights, &mut scratch.turned);
                if weighted.is_empty() {
                    continue;
                }
                let slopes = scratch.gradients.at_least(weighted.len());
                run.input.share_all(weighted, &deltas[index * batch..][..batch], slopes);
                let turned = scratch.weights.at_least(slopes.len());
                transpose(slopes, batch, slopes.len() / batch, turned, batch);
                let mut rest = &*turned;
                for slots in layout.dendrites(index) {
                    let ours;
                    (ours, rest) = rest.split_at(slots.len() * batch);
                    shares[slots.start * batch..slots.end * batch].copy_from_slice(ours);
                }
            }
        })
    }

    /// One neuron's weighted inputs, sample by sample.
    fn weigh<'b>(
        self,
        index: usize,
        all_weights: &[f32],
        heard: &[Option<Arc<Signal>>],
        by_dendrite: &mut Buffer,
        by_sample: &'b mut Buffer,
    ) -> &'b [f32] {
        let (layout, batch) = (self.layout, self.batch);
        let dendrites: usize = layout.dendrites(index).map(|slots| slots.len()).sum();
        let by_sample = by_sample.at_least(dendrites * batch);
        let mut rest =
            if batch == 1 { &mut *by_sample } else { by_dendrite.at_least(by_sample.len()) };
        for ((slots, panel), signal) in layout.dendrites(index).zip(&layout.panels).zip(heard) {
            let picks =
                signal.as_ref().and_then(|signal| layout.picks(panel, signal.values(), batch));
            let (weights, rows) = (&all_weights[slots], std::mem::take(&mut rest));
            let (rows, after) = rows.split_at_mut(weights.len() * batch);
            rest = after;
            let Some(Picks { indices, rows: values, .. }) =
                picks.map(|p| p.lists(index..index + 1))
            else {
                rows.fill(0.0);
                continue;
            };
            with_simd!(_ => if batch > 1 {
                for ((row, weight), &source) in rows.chunks_exact_mut(batch).zip(weights).zip(indices) {
                    let values = &values[source as usize * batch..][..batch];
                    row.iter_mut().zip(values).for_each(|(out, value)| *out = weight * value);
                }
            } else if indices.len() == values.len() {
                // It hears every source, and so in order.
                rows.iter_mut().zip(weights).zip(values).for_each(|((out, w), value)| *out = w * value);
            } else {
                let all = rows.iter_mut().zip(weights).zip(indices);
                all.for_each(|((out, weight), &source)| *out = weight * values[source as usize]);
            });
        }
        if batch > 1 && dendrites > 0 {
            transpose(
                by_dendrite.at_least(by_sample.len()),
                dendrites,
                batch,
                by_sample,
                dendrites,
            );
        }
        by_sample
    }
}
