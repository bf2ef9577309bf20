//! How a neuron collects its inputs.

use std::any::Any;

use crate::kernel::{largest, sum, with_simd};

/// Collects a neuron's weighted inputs into one number, to which the bias is then added.
///
/// `weighted` holds weight times value for each dendrite, in order, and is never empty: a neuron
/// without dendrites collects 0.
pub trait InputFunction: Any + Send + Sync {
    /// The name it is saved and loaded by.
    fn name(&self) -> String;

    /// The collected input.
    fn collect(&self, weighted: &[f32]) -> f32;

    /// Writes the derivative of the collected input by each weighted input.
    fn slopes(&self, weighted: &[f32], slopes: &mut [f32]);

    /// [`collect`](Self::collect) for one sample after another, compiled for SIMD.
    #[doc(hidden)]
    fn collect_all(&self, weighted: &[f32], sums: &mut [f32]) {
        let samples = weighted.chunks_exact(weighted.len() / sums.len());
        with_simd!(_ => for (sum, weighted) in sums.iter_mut().zip(samples) {
            *sum = self.collect(weighted);
        });
    }

    /// Each sample's [`slopes`](Self::slopes) times its delta, likewise.
    #[doc(hidden)]
    fn share_all(&self, weighted: &[f32], deltas: &[f32], shares: &mut [f32]) {
        let dendrites = weighted.len() / deltas.len();
        let samples = weighted.chunks_exact(dendrites).zip(shares.chunks_exact_mut(dendrites));
        with_simd!(_ => for ((weighted, shares), delta) in samples.zip(deltas) {
            self.slopes(weighted, shares);
            shares.iter_mut().for_each(|share| *share *= delta);
        });
    }
}

/// The sum of the weighted inputs. Layers that use nothing else run on the SIMD kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WeightedSum;

impl InputFunction for WeightedSum {
    fn name(&self) -> String {
        "sum".into()
    }

    #[inline(always)]
    fn collect(&self, weighted: &[f32]) -> f32 {
        sum(weighted)
    }

    #[inline(always)]
    fn slopes(&self, _: &[f32], slopes: &mut [f32]) {
        slopes.fill(1.0);
    }
}

/// The mean of the weighted inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mean;

impl InputFunction for Mean {
    fn name(&self) -> String {
        "mean".into()
    }

    #[inline(always)]
    fn collect(&self, weighted: &[f32]) -> f32 {
        WeightedSum.collect(weighted) / weighted.len() as f32
    }

    #[inline(always)]
    fn slopes(&self, weighted: &[f32], slopes: &mut [f32]) {
        slopes.fill(1.0 / weighted.len() as f32);
    }
}

/// The largest weighted input. In a tie, the first dendrite learns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Max;

impl InputFunction for Max {
    fn name(&self) -> String {
        "max".into()
    }

    #[inline(always)]
    fn collect(&self, weighted: &[f32]) -> f32 {
        largest(weighted)
    }

    #[inline(always)]
    fn slopes(&self, weighted: &[f32], slopes: &mut [f32]) {
        let largest = self.collect(weighted);
        slopes.fill(0.0);
        // Asking eight at a time vectorises.
        let holds =
            |eight: &[f32; 8]| eight.iter().fold(false, |any, &input| any | (input == largest));
        let skipped = 8 * weighted.as_chunks().0.iter().take_while(|eight| !holds(eight)).count();
        if let Some(winner) = weighted[skipped..].iter().position(|&input| input == largest) {
            slopes[skipped + winner] = 1.0;
        }
    }
}

/// The product of the weighted inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Product;

impl InputFunction for Product {
    fn name(&self) -> String {
        "product".into()
    }

    #[inline(always)]
    fn collect(&self, weighted: &[f32]) -> f32 {
        weighted.iter().product()
    }

    #[inline(always)]
    fn slopes(&self, weighted: &[f32], slopes: &mut [f32]) {
        // The product of all the others; dividing the whole by each would fail at zero.
        let (mut before, mut after) = (1.0, 1.0);
        for (slope, input) in slopes.iter_mut().zip(weighted) {
            *slope = before;
            before *= input;
        }
        for (slope, input) in slopes.iter_mut().zip(weighted).rev() {
            *slope *= after;
            after *= input;
        }
    }
}
