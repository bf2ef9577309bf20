//! How wrong the outputs are.

use std::any::Any;

use crate::kernel::{exp, largest, sum, with_simd};

/// Compares one sample's outputs with its targets. The coordinator averages over the batch.
pub trait Loss: Any + Send + Sync {
    /// The name it is saved and loaded by.
    fn name(&self) -> String;

    /// Gives the loss, and writes its derivative by each output to `errors`.
    fn evaluate(&self, outputs: &[f32], targets: &[f32], errors: &mut [f32]) -> f32;

    /// Turns the output neurons' values into the prediction; by default they are the prediction.
    fn read_out(&self, _outputs: &mut [f32]) {}

    /// The sum of [`evaluate`](Self::evaluate) over samples of `width` outputs, compiled for SIMD.
    #[doc(hidden)]
    fn evaluate_all(
        &self,
        outputs: &[f32],
        targets: &[f32],
        errors: &mut [f32],
        width: usize,
    ) -> f64 {
        with_simd!(_ => {
            let (mut total, mut first) = (0.0, 0);
            while first < outputs.len() {
                let at = first..first + width;
                total += f64::from(self.evaluate(&outputs[at.clone()], &targets[at.clone()], &mut errors[at]));
                first += width;
            }
            total
        })
    }
}

/// `sum((output - target)^2) / 2`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SquaredError;

impl Loss for SquaredError {
    fn name(&self) -> String {
        "squared".into()
    }

    #[inline(always)]
    fn evaluate(&self, outputs: &[f32], targets: &[f32], errors: &mut [f32]) -> f32 {
        let mut total = 0.0;
        for (error, (output, target)) in errors.iter_mut().zip(outputs.iter().zip(targets)) {
            *error = output - target;
            total += *error * *error;
        }
        total / 2.0
    }
}

/// The cross-entropy of the outputs' softmax. Predictions are then probabilities.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CrossEntropy;

/// Replaces `values` by their softmax. Gives the largest and the sum of `exp(value - largest)`.
#[inline(always)]
fn softmax(values: &mut [f32]) -> (f32, f32) {
    with_simd!(_ => {
        let largest = largest(values);
        for value in values.iter_mut() {
            *value = exp(*value - largest);
        }
        let total = sum(values);
        for value in values.iter_mut() {
            *value /= total;
        }
        (largest, total)
    })
}

impl Loss for CrossEntropy {
    fn name(&self) -> String {
        "cross-entropy".into()
    }

    #[inline(always)]
    fn evaluate(&self, outputs: &[f32], targets: &[f32], errors: &mut [f32]) -> f32 {
        errors.copy_from_slice(outputs);
        let (largest, total) = softmax(errors);
        let (log_total, mass) = (libm::logf(total), sum(targets));
        let mut loss = 0.0;
        for (error, (output, target)) in errors.iter_mut().zip(outputs.iter().zip(targets)) {
            *error = *error * mass - target;
            loss += target * (log_total + (largest - output));
        }
        loss
    }

    fn read_out(&self, outputs: &mut [f32]) {
        softmax(outputs);
    }
}
