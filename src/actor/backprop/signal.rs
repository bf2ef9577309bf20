//! The one message of a trained network.

use std::ops::Range;

use crate::actor::protocol::Message;
use crate::kernel::buffer::Buffer;
use crate::kernel::transpose::transpose;

/// A layer's activations, a projection's deltas or the outputs' errors, for a whole batch.
///
/// It carries factors, never products: the receiver does each multiply-add, so a lone neuron
/// rounds exactly as a group does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signal {
    pub batch: usize,
    /// One row of `batch` numbers for each sender.
    pub rows: Buffer,
    /// The same turned, if a dense projection reads it by sample and the batch has several samples.
    pub turned: Buffer,
    /// With deltas, the weights as they were: source by source if dense, else as the model has them.
    pub weights: Buffer,
    /// When each sender posted, if the run keeps time.
    pub stamps: Vec<u64>,
    pub time: u64,
    /// Whether an inbox has reduced it to one row, and one weight, for each synapse of its neuron.
    pub is_personal: bool,
    /// The span of the rows posted so far, and of the weights if they are sparse. One rank's
    /// neurons are neighbours, so that is its part.
    pub written: Option<Range<usize>>,
    pub sparse_weights: Option<Range<usize>>,
}

impl Signal {
    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.rows[row * self.batch..][..self.batch]
    }

    /// Writes some of `total` rows.
    #[inline]
    pub fn put_rows(&mut self, which: Range<usize>, total: usize, batch: usize, rows: &[f32]) {
        self.batch = batch;
        widen(&mut self.written, &which);
        let ours = &mut self.rows.sized(total * batch)[which.start * batch..which.end * batch];
        match (ours, rows) {
            ([ours], [only]) => *ours = *only,
            (ours, rows) => ours.copy_from_slice(rows),
        }
    }

    /// Writes the same rows to the turned copy.
    #[inline]
    pub fn put_turned(&mut self, which: Range<usize>, total: usize, rows: &[f32]) {
        if self.batch > 1 {
            let turned = &mut self.turned.sized(total * self.batch)[which.start..];
            transpose(rows, which.len(), self.batch, turned, total);
        }
    }

    /// Notes when sender `index` of `total` posted.
    pub fn stamp(&mut self, index: usize, total: usize, time: u64) {
        self.stamps.resize(total, 0);
        self.stamps[index] = time;
        self.time = self.time.max(time);
    }
}

#[inline]
pub(super) fn widen(span: &mut Option<Range<usize>>, more: &Range<usize>) {
    let span = span.get_or_insert_with(|| more.clone());
    *span = span.start.min(more.start)..span.end.max(more.end);
}

impl Message for Signal {
    #[inline]
    fn reopen(&mut self) {
        (self.time, self.written, self.sparse_weights) = (0, None, None);
    }

    fn sent_at(&self) -> u64 {
        self.time
    }
}
