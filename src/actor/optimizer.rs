//! How a gradient changes a weight.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::kernel::{Finite, with_simd};

/// A learning method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Stochastic gradient descent: `velocity = momentum * velocity + gradient`.
    Sgd,
    /// Adam, with a second decay of 0.999 and an epsilon of 1e-8.
    #[default]
    Adam,
    /// RPROP without backtracking (iRPROP-): steps grow by 1.2 and shrink by 0.5, within 1e-6 to 50.
    Rprop,
}

impl FromStr for Method {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}

/// A method with its numbers. The default is Adam at a rate chosen from the network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Optimizer {
    /// The method.
    pub method: Method,
    /// The learning rate; for RPROP, the first step. By default 0.05 for SGD, 0.01 for RPROP, and
    /// for Adam a quarter divided by the largest number of dendrites, kept within 0.001 to 0.01.
    pub rate: Option<f32>,
    /// 0 by default for SGD; for Adam the first decay, 0.9 by default.
    pub momentum: Option<f32>,
    /// This times each weight is added to its gradient. Biases do not decay.
    pub weight_decay: f32,
}

impl Optimizer {
    /// Stochastic gradient descent.
    pub fn sgd(rate: f32) -> Self {
        Self { method: Method::Sgd, rate: Some(rate), ..Self::default() }
    }

    /// Adam.
    pub fn adam(rate: f32) -> Self {
        Self { method: Method::Adam, rate: Some(rate), ..Self::default() }
    }

    /// RPROP. It trains on all the data at once unless a batch size is given.
    pub fn rprop() -> Self {
        Self { method: Method::Rprop, ..Self::default() }
    }

    /// Sets the momentum.
    #[must_use]
    pub fn momentum(self, momentum: f32) -> Self {
        Self { momentum: Some(momentum), ..self }
    }

    /// Sets the weight decay.
    #[must_use]
    pub fn weight_decay(self, weight_decay: f32) -> Self {
        Self { weight_decay, ..self }
    }

    /// The same, with its rate and momentum spelled out.
    pub(crate) fn with_defaults(self, dendrites: usize) -> Self {
        let Rule { rate, momentum, .. } = self.rule(dendrites);
        Self { rate: Some(rate), momentum: Some(momentum), ..self }
    }

    /// Fills in the defaults, for a network whose neurons have at most that many dendrites.
    pub(crate) fn rule(self, dendrites: usize) -> Rule {
        let (rate, momentum) = match self.method {
            Method::Sgd => (0.05, 0.0),
            Method::Adam => ((0.25 / dendrites as f32).clamp(0.001, 0.01), 0.9),
            Method::Rprop => (0.01, 0.0),
        };
        Rule {
            method: self.method,
            rate: self.rate.unwrap_or(rate),
            momentum: self.momentum.unwrap_or(momentum),
            decay: self.weight_decay,
        }
    }
}

/// An [`Optimizer`] ready to use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    method: Method,
    pub rate: f32,
    momentum: f32,
    decay: f32,
}

/// A rule at one update.
#[derive(Clone, Copy)]
pub(crate) struct Update {
    rule: Rule,
    /// Adam's correction of its second moment.
    spread: f32,
}

const SECOND_DECAY: f32 = 0.999;

impl Rule {
    /// How many numbers it remembers for each weight.
    pub fn moments(&self) -> usize {
        match self.method {
            Method::Sgd => usize::from(self.momentum != 0.0),
            Method::Adam | Method::Rprop => 2,
        }
    }

    /// Whether an update is only `weight - rate * gradient`.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.method == Method::Sgd && self.momentum == 0.0 && self.decay == 0.0
    }

    /// The rule for the update that follows `earlier` others.
    #[inline]
    pub fn after(mut self, earlier: u64) -> Update {
        let mut spread = 1.0;
        if self.method == Method::Adam {
            let filled = |decay: f32| 1.0 - power(decay.into(), earlier + 1);
            self.rate = (f64::from(self.rate) / filled(self.momentum)) as f32;
            spread = filled(SECOND_DECAY).sqrt().recip() as f32;
        }
        Update { rule: self, spread }
    }
}

/// By squaring: `powi` may round differently from one system to the next.
fn power(mut base: f64, mut exponent: u64) -> f64 {
    let mut result = 1.0;
    while exponent > 0 {
        result *= if exponent & 1 == 1 { base } else { 1.0 };
        (base, exponent) = (if base < 1e-30 { 0.0 } else { base * base }, exponent >> 1);
    }
    result
}

impl Update {
    /// The same update for biases.
    pub fn without_decay(mut self) -> Self {
        self.rule.decay = 0.0;
        self
    }

    /// Changes `weights`. Each moment that the rule keeps is as long as they are, and starts at 0.
    /// False if a weight is no longer finite.
    pub fn apply(
        self,
        weights: &mut [f32],
        gradients: &[f32],
        first: &mut [f32],
        second: &mut [f32],
    ) -> bool {
        let Rule { method, rate, momentum, decay } = self.rule;
        let (all, spread) = (weights.iter_mut().zip(gradients), self.spread);
        with_simd!(widest _ => {
            let mut finite = Finite::default();
            match method {
                Method::Sgd if momentum == 0.0 => {
                    for (weight, gradient) in all {
                        *weight = finite.see(decay.mul_add(*weight, *gradient).mul_add(-rate, *weight));
                    }
                }
                Method::Sgd => {
                    for ((weight, gradient), velocity) in all.zip(first.iter_mut()) {
                        let gradient = decay.mul_add(*weight, *gradient);
                        *velocity = faded(momentum.mul_add(*velocity, gradient));
                        *weight = finite.see(velocity.mul_add(-rate, *weight));
                    }
                }
                Method::Adam => {
                    for ((weight, gradient), (mean, square)) in all.zip(first.iter_mut().zip(second.iter_mut())) {
                        let gradient = decay.mul_add(*weight, *gradient);
                        *mean = faded(momentum.mul_add(*mean, (1.0 - momentum) * gradient));
                        let fresh = (1.0 - SECOND_DECAY) * gradient * gradient;
                        *square = faded(SECOND_DECAY.mul_add(*square, fresh));
                        let step = *mean / square.sqrt().mul_add(spread, 1e-8);
                        *weight = finite.see(step.mul_add(-rate, *weight));
                    }
                }
                Method::Rprop => {
                    for ((weight, gradient), (last_sign, step)) in all.zip(first.iter_mut().zip(second.iter_mut())) {
                        let gradient = decay.mul_add(*weight, *gradient);
                        let sign = if gradient == 0.0 { 0.0 } else { gradient.signum() };
                        let agreement = sign * *last_sign;
                        let factor = if agreement > 0.0 { 1.2 } else if agreement < 0.0 { 0.5 } else { 1.0 };
                        *step = if *step == 0.0 { rate } else { (*step * factor).clamp(1e-6, 50.0) };
                        *last_sign = if agreement < 0.0 { 0.0 } else { sign };
                        *weight = finite.see(*weight - *last_sign * *step);
                    }
                }
            }
            finite.holds()
        })
    }
}

/// Ends the decay of an idle weight's moment before it reaches the slow subnormal numbers.
#[inline(always)]
fn faded(moment: f32) -> f32 {
    if moment.abs() < 1e-30 { 0.0 } else { moment }
}
