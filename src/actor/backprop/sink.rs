//! Where gradients go: straight into the weights, through an optimizer, or aside for later.

use crate::actor::optimizer::Update;
use crate::kernel::buffer::Buffer;
use crate::kernel::dense::{BLOCK, Product};
use crate::kernel::single;

/// Gradients are made and used this many at a time, while they are in the nearest cache.
pub(super) const CHUNK: usize = 3072;

pub(super) trait Sink: Sized {
    /// Takes the gradients of the weights from `start` on.
    fn take(&mut self, start: usize, gradients: &[f32]);

    /// The same for the biases.
    #[inline(always)]
    fn take_biases(&mut self, start: usize, gradients: &[f32]) {
        self.take(start, gradients);
    }

    /// Takes gradients that are yet to be multiplied out.
    #[inline(always)]
    fn take_product(&mut self, start: usize, product: Product<'_>, spare: &mut Buffer) {
        take_in_chunks(self, start, product, spare);
    }
}

#[inline(never)]
fn take_in_chunks(sink: &mut impl Sink, start: usize, product: Product<'_>, spare: &mut Buffer) {
    let Product { factors, terms, columns, .. } = product;
    // A long batch is gone through once for each chunk, so chunks must not be too short for it.
    let rows = (CHUNK * terms.div_ceil(BLOCK).min(8) / columns).max(1);
    let spare = spare.at_least(rows.min(product.count) * columns);
    for (chunk, factors) in factors.chunks(rows * terms).enumerate() {
        let count = factors.len() / terms;
        let gradients = &mut spare[..count * columns];
        Product { factors, count, ..product }.store(gradients, false);
        sink.take(start + chunk * rows * columns, gradients);
    }
}

/// `weight - rate * gradient`, which the kernels can do as they go.
pub(super) struct Descent<'a> {
    pub parameters: &'a mut [f32],
    pub rate: f32,
    /// False if a parameter may no longer be finite.
    pub finite: bool,
}

impl Sink for Descent<'_> {
    #[inline(always)]
    fn take(&mut self, start: usize, gradients: &[f32]) {
        self.finite &=
            single::descend_along(gradients, 1.0, &mut self.parameters[start..], self.rate);
    }

    #[inline(always)]
    fn take_product(&mut self, start: usize, product: Product<'_>, spare: &mut Buffer) {
        match product.terms {
            ..=BLOCK => self.finite &= product.descend(&mut self.parameters[start..], self.rate),
            _ => take_in_chunks(self, start, product, spare),
        }
    }
}

/// Any optimizer.
pub(super) struct Optimizing<'a> {
    pub parameters: &'a mut [f32],
    pub moments: &'a mut [f32],
    pub update: Update,
    pub finite: bool,
}

impl Optimizing<'_> {
    fn apply(&mut self, update: Update, start: usize, gradients: &[f32]) {
        let range = start..start + gradients.len();
        let (first, second) =
            self.moments.split_at_mut(self.parameters.len().min(self.moments.len()));
        let [first, second] = [first, second].map(|m| m.get_mut(range.clone()).unwrap_or_default());
        self.finite &= update.apply(&mut self.parameters[range], gradients, first, second);
    }
}

impl Sink for Optimizing<'_> {
    fn take(&mut self, start: usize, gradients: &[f32]) {
        self.apply(self.update, start, gradients);
    }

    fn take_biases(&mut self, start: usize, gradients: &[f32]) {
        self.apply(self.update.without_decay(), start, gradients);
    }
}

/// Holds them back.
impl Sink for Buffer {
    fn take(&mut self, start: usize, gradients: &[f32]) {
        self[start..][..gradients.len()].copy_from_slice(gradients);
    }

    fn take_product(&mut self, start: usize, product: Product<'_>, _: &mut Buffer) {
        product.store(&mut self[start..][..product.count * product.columns], false);
    }
}
