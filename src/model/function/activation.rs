//! What a neuron emits.

use std::any::Any;
use std::ops::RangeInclusive;

use crate::kernel::{Finite, exp, tanh, with_simd};

/// Turns a neuron's sum into the value it emits.
///
/// ```
/// use neuractor::Activation;
///
/// struct Softsign;
///
/// impl Activation for Softsign {
///     fn name(&self) -> String {
///         "softsign".into()
///     }
///     fn value(&self, sum: f32) -> f32 {
///         sum / (1.0 + sum.abs())
///     }
///     fn slope(&self, sum: f32, _value: f32) -> f32 {
///         (1.0 + sum.abs()).powi(-2)
///     }
/// }
/// ```
pub trait Activation: Any + Send + Sync {
    /// The name it is saved and loaded by; a parameter follows a colon, as in `sigmoid:0.7`.
    fn name(&self) -> String;

    /// What the neuron emits.
    fn value(&self, sum: f32) -> f32;

    /// The derivative of the value by the sum.
    fn slope(&self, sum: f32, value: f32) -> f32;

    /// The slope to use in an output neuron.
    #[inline(always)]
    fn output_slope(&self, sum: f32, value: f32) -> f32 {
        self.slope(sum, value)
    }

    /// The values it can emit. Numeric targets are scaled to fit.
    fn range(&self) -> RangeInclusive<f32> {
        f32::NEG_INFINITY..=f32::INFINITY
    }

    /// Initial weights have variance `gain / dendrites`.
    fn gain(&self) -> f32 {
        1.0
    }

    /// [`value`](Self::value) for many sums, compiled for SIMD. False if one is not finite.
    #[doc(hidden)]
    fn values(&self, sums: &[f32], values: &mut [f32]) -> bool {
        with_simd!(widest _ => {
            let mut finite = Finite::default();
            for (value, sum) in values.iter_mut().zip(sums) {
                *value = finite.see(self.value(*sum));
            }
            finite.holds()
        })
    }

    /// Multiplies errors by their slopes, likewise.
    #[doc(hidden)]
    fn deltas(&self, sums: &[f32], values: &[f32], errors: &mut [f32], is_output: bool) -> bool {
        with_simd!(widest _ => {
            let mut finite = Finite::default();
            let all = errors.iter_mut().zip(sums.iter().zip(values));
            if is_output {
                for (error, (sum, value)) in all {
                    *error = finite.see(*error * self.output_slope(*sum, *value));
                }
            } else {
                for (error, (sum, value)) in all {
                    *error = finite.see(*error * self.slope(*sum, *value));
                }
            }
            finite.holds()
        })
    }
}

fn with_parameter(name: &str, parameter: f32, default: f32) -> String {
    if parameter == default { name.to_owned() } else { format!("{name}:{parameter}") }
}

/// Emits the sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Identity;

impl Activation for Identity {
    fn name(&self) -> String {
        "identity".into()
    }

    #[inline(always)]
    fn value(&self, sum: f32) -> f32 {
        sum
    }

    #[inline(always)]
    fn slope(&self, _: f32, _: f32) -> f32 {
        1.0
    }
}

/// Emits 1 when the sum is strictly above the threshold, else 0.
///
/// An output neuron learns by the perceptron rule (a slope of 1). A hidden one uses the surrogate
/// slope `1 / (1 + |sum - threshold|)^2`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Step {
    /// 0 by default.
    pub threshold: f32,
}

impl Step {
    /// A step at `threshold`.
    pub fn new(threshold: f32) -> Self {
        Self { threshold }
    }
}

impl Activation for Step {
    fn name(&self) -> String {
        with_parameter("step", self.threshold, 0.0)
    }

    #[inline(always)]
    fn value(&self, sum: f32) -> f32 {
        if sum > self.threshold { 1.0 } else { 0.0 }
    }

    #[inline(always)]
    fn slope(&self, sum: f32, _: f32) -> f32 {
        let distance = 1.0 + (sum - self.threshold).abs();
        1.0 / (distance * distance)
    }

    #[inline(always)]
    fn output_slope(&self, _: f32, _: f32) -> f32 {
        1.0
    }

    fn range(&self) -> RangeInclusive<f32> {
        0.0..=1.0
    }
}

/// `1 / (1 + exp(-coefficient * sum))`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sigmoid {
    /// 1 by default.
    pub coefficient: f32,
}

impl Sigmoid {
    /// A sigmoid that is `coefficient` times as steep as the usual one.
    pub fn new(coefficient: f32) -> Self {
        Self { coefficient }
    }
}

impl Default for Sigmoid {
    fn default() -> Self {
        Self::new(1.0)
    }
}

impl Activation for Sigmoid {
    fn name(&self) -> String {
        with_parameter("sigmoid", self.coefficient, 1.0)
    }

    #[inline(always)]
    fn value(&self, sum: f32) -> f32 {
        1.0 / (1.0 + exp(-self.coefficient * sum))
    }

    #[inline(always)]
    fn slope(&self, _: f32, value: f32) -> f32 {
        self.coefficient * value * (1.0 - value)
    }

    fn range(&self) -> RangeInclusive<f32> {
        0.0..=1.0
    }
}

/// The hyperbolic tangent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tanh;

impl Activation for Tanh {
    fn name(&self) -> String {
        "tanh".into()
    }

    #[inline(always)]
    fn value(&self, sum: f32) -> f32 {
        tanh(sum)
    }

    #[inline(always)]
    fn slope(&self, _: f32, value: f32) -> f32 {
        1.0 - value * value
    }

    fn range(&self) -> RangeInclusive<f32> {
        -1.0..=1.0
    }
}

/// The rectifier: the sum if it is positive, else 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Relu;

impl Activation for Relu {
    fn name(&self) -> String {
        "relu".into()
    }

    #[inline(always)]
    fn value(&self, sum: f32) -> f32 {
        if sum > 0.0 { sum } else { 0.0 }
    }

    #[inline(always)]
    fn slope(&self, sum: f32, _: f32) -> f32 {
        if sum > 0.0 { 1.0 } else { 0.0 }
    }

    fn range(&self) -> RangeInclusive<f32> {
        0.0..=f32::INFINITY
    }

    fn gain(&self) -> f32 {
        2.0
    }
}

/// The sum if it is positive, else `leak` times the sum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeakyRelu {
    /// 0.01 by default.
    pub leak: f32,
}

impl LeakyRelu {
    /// A rectifier with slope `leak` below zero.
    pub fn new(leak: f32) -> Self {
        Self { leak }
    }
}

impl Default for LeakyRelu {
    fn default() -> Self {
        Self::new(0.01)
    }
}

impl Activation for LeakyRelu {
    fn name(&self) -> String {
        with_parameter("leaky-relu", self.leak, Self::default().leak)
    }

    #[inline(always)]
    fn value(&self, sum: f32) -> f32 {
        if sum > 0.0 { sum } else { self.leak * sum }
    }

    #[inline(always)]
    fn slope(&self, sum: f32, _: f32) -> f32 {
        if sum > 0.0 { 1.0 } else { self.leak }
    }

    fn gain(&self) -> f32 {
        2.0
    }
}
