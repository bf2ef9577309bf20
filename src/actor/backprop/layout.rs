//! Where a tier keeps each weight.
//!
//! Link follows link, and the biases come last. Sparse weights keep the model's order. Dense ones
//! are cut into panels of neighbouring neurons, each stored source by source, so that one vector
//! holds the same dendrite of several neurons.

use std::ops::Range;
use std::sync::Arc;

use super::heard::Values;
use super::plan::{Link, Plan, Stage};
use crate::kernel::sparse::Picks;
use crate::kernel::widest_strip;
use crate::model::Run;

/// Some neurons of one layer, with all that a step needs to know of them worked out once.
#[derive(Clone)]
pub(super) struct Layout {
    pub plan: Arc<Plan>,
    pub stage: Arc<Stage>,
    pub layer: usize,
    pub neurons: Range<usize>,
    /// In the order of their weights. Each link has at least one.
    pub panels: Box<[Panel]>,
    first_run: u32,
    weight_count: u32,
    fan_out: u32,
    fan_back: u32,
}

/// One link's weights for some neurons: all of them if it is sparse or runs along the batch. Its
/// numbers are short, as every lone neuron has its own.
#[derive(Clone)]
pub(super) struct Panel {
    slot: u32,
    source: u16,
    pub is_sparse: bool,
    neurons: Range<u32>,
    weights: Range<u32>,
}

impl Panel {
    /// The link's position among the layer's incoming ones.
    #[inline(always)]
    pub fn slot(&self) -> usize {
        self.slot as usize
    }

    /// The layer that the link comes from.
    #[inline(always)]
    pub fn source(&self) -> usize {
        self.source.into()
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        (self.neurons.end - self.neurons.start) as usize
    }

    /// Its neurons' share of the tier's rows of `batch` numbers.
    #[inline(always)]
    pub fn rows(&self, batch: usize) -> Range<usize> {
        self.neurons.start as usize * batch..self.neurons.end as usize * batch
    }

    #[inline(always)]
    pub fn weights(&self) -> Range<usize> {
        self.weights.start as usize..self.weights.end as usize
    }
}

impl Layout {
    pub fn new(plan: &Arc<Plan>, layer: usize, neurons: Range<usize>) -> Self {
        Self::in_panels(plan, layer, neurons, widest_strip())
    }

    /// As on a processor whose strips are at most `widest` columns.
    pub fn in_panels(plan: &Arc<Plan>, layer: usize, neurons: Range<usize>, widest: usize) -> Self {
        let (stage, len) = (Arc::clone(&plan.stages[layer]), neurons.len());
        // Too few neurons to fill a vector are taken one by one, with vectors along the batch.
        let dense_width = if len < 8 && plan.batch >= 8 { 1 } else { widest };
        let (mut panels, mut end, mut fan_back) = (Vec::with_capacity(stage.incoming.len()), 0, 0);
        for (slot, link) in (0..).zip(&plan.links[stage.incoming.clone()]) {
            let is_sparse = link.wiring.is_some();
            let width = if is_sparse || link.runs_along_batch { len } else { dense_width };
            for first in (0..len).step_by(width.max(1)) {
                let last = len.min(first + width);
                let count =
                    link.synapses(&(neurons.start + first..neurons.start + last)).len() as u32;
                let (neurons, weights) = (first as u32..last as u32, end..end + count);
                panels.push(Panel {
                    slot,
                    source: link.source as u16,
                    is_sparse,
                    neurons,
                    weights,
                });
                end += count;
                fan_back += if link.source > 0 { count } else { 0 };
            }
        }
        Self {
            first_run: Run::index_of(&stage.runs, neurons.start) as u32,
            weight_count: end,
            fan_out: plan.fan_out(layer, &neurons) as u32,
            fan_back,
            plan: Arc::clone(plan),
            panels: panels.into(),
            stage,
            layer,
            neurons,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.neurons.end - self.neurons.start
    }

    /// The id of the neuron at `index`.
    #[inline]
    pub fn id(&self, index: usize) -> u32 {
        self.stage.ids[self.neurons.start + index]
    }

    /// The layer's runs, from the one that holds the first neuron.
    #[inline(always)]
    pub fn runs(&self) -> &[Run] {
        &self.stage.runs[self.first_run as usize..]
    }

    #[inline(always)]
    pub fn weight_count(&self) -> usize {
        self.weight_count as usize
    }

    /// The synapses that leave the neurons.
    #[inline(always)]
    pub fn fan_out(&self) -> u64 {
        self.fan_out.into()
    }

    /// The dendrites that deltas go back through: all but those from the inputs.
    #[inline(always)]
    pub fn fan_back(&self) -> u64 {
        self.fan_back.into()
    }

    #[inline(always)]
    pub fn link(&self, panel: &Panel) -> &Link {
        &self.plan.links[self.stage.incoming.start + panel.slot()]
    }

    /// The panels of one incoming link.
    #[inline(always)]
    pub fn panels_of(&self, slot: usize) -> impl Iterator<Item = &Panel> {
        let first = if slot == 0 { 0 } else { self.panels.partition_point(|p| p.slot() < slot) };
        self.panels[first..].iter().take_while(move |panel| panel.slot() == slot)
    }

    /// A panel's neurons as positions in their layer.
    #[inline]
    pub fn targets(&self, panel: &Panel) -> Range<usize> {
        let ours = panel.rows(1);
        self.neurons.start + ours.start..self.neurons.start + ours.end
    }

    /// The rows of `values` that each neuron's dendrites of a sparse panel read.
    #[inline(always)]
    pub fn picks<'a>(
        &'a self,
        panel: &Panel,
        values: Values<'a>,
        batch: usize,
    ) -> Option<Picks<'a>> {
        let link = panel.is_sparse.then(|| self.link(panel))?;
        let wiring = link.wiring.as_deref()?;
        let indices = match values.is_personal {
            true => &self.plan.counting[..panel.weights().len()],
            false => &wiring.sources[link.synapses(&self.neurons)],
        };
        let starts = &wiring.starts[self.neurons.start..=self.neurons.end];
        Some(Picks { starts, indices, rows: values.rows, columns: batch })
    }

    /// Where one of a panel's neurons has its weights, by source.
    pub fn slots(
        &self,
        panel: &Panel,
        index: usize,
    ) -> impl ExactSizeIterator<Item = usize> + use<> {
        let (link, row) = (self.link(panel), self.neurons.start + index);
        let ours = link.synapses(&(row..row + 1));
        let (first, stride) = match panel.is_sparse {
            true => (ours.start - link.synapses(&self.neurons).start, 1),
            false => (index - panel.rows(1).start, panel.width()),
        };
        let first = panel.weights().start + first;
        (0..ours.len()).map(move |dendrite| first + dendrite * stride)
    }

    /// Where all of one neuron's weights are, dendrite by dendrite, and then its bias.
    pub fn all_slots(&self, index: usize) -> impl Iterator<Item = usize> + '_ {
        let mut rest = &self.panels[..];
        // A link's panels are equally wide, but for the last.
        let own = std::iter::from_fn(move || {
            let width = rest.first()?.width();
            let panels = rest.split_off(..self.len().div_ceil(width))?;
            Some(&panels[index / width])
        });
        own.flat_map(move |panel| self.slots(panel, index)).chain([self.weight_count() + index])
    }
}
