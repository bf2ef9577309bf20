//! How weights change with use.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ParameterError, Parameters, Quantity, Value};

/// A local learning rule.
///
/// Onto a spiking neuron, a synapse keeps a trace of the spikes on either side: each spike adds 1,
/// which then decays. As in NEST the whole delay is dendritic, and a weight changes when a signal
/// is sent: first by [`on_post`](Self::on_post) for each spike of the target since the last signal,
/// then by [`on_pre`](Self::on_pre). The signal travels with the new weight.
///
/// Onto a rate neuron, [`on_pre`](Self::on_pre) follows the step in which a signal arrives.
pub trait PlasticityRule: Sized + Send + Sync + 'static {
    /// What network files and checkpoints call it.
    const NAME: &'static str;
    /// What users can set.
    const PARAMETERS: &'static [Quantity];

    /// Checks the parameters.
    fn new(parameters: &Parameters<'_>) -> Result<Self, ParameterError>;

    /// The time constants of the presynaptic and the postsynaptic trace, in ms.
    fn time_constants(&self) -> [f64; 2] {
        [20.0; 2]
    }

    /// The least and the greatest weight that a synapse may start with.
    fn weight_range(&self) -> [f64; 2] {
        [f64::NEG_INFINITY, f64::INFINITY]
    }

    /// The weight after a presynaptic signal.
    fn on_pre(&self, weight: f64, pairing: Pairing) -> f64;

    /// The weight after a postsynaptic spike, given the trace of strictly earlier signals.
    fn on_post(&self, weight: f64, _pre_trace: f64) -> f64 {
        weight
    }
}

/// The activity on the two sides of a synapse when a signal passes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pairing {
    /// The signal: 1 for a spike, or a rate.
    pub pre: f64,
    /// The trace of the target's strictly earlier spikes, or its rate.
    pub post: f64,
}

/// A [`PlasticityRule`] with its parameters, without its type.
pub(crate) trait Learning: Send + Sync {
    fn time_constants(&self) -> [f64; 2];
    fn weight_range(&self) -> [f64; 2];
    /// One signal on many synapses, each with its target's trace.
    fn on_pres(&self, weights: &mut [f64], pre: f64, posts: &[f64]);
    /// Spikes of targets, each as the place of a weight and the presynaptic trace.
    fn on_posts(&self, weights: &mut [f64], spikes: &[(usize, f64)]);
}

impl<R: PlasticityRule> Learning for R {
    fn time_constants(&self) -> [f64; 2] {
        PlasticityRule::time_constants(self)
    }

    fn weight_range(&self) -> [f64; 2] {
        PlasticityRule::weight_range(self)
    }

    fn on_pres(&self, weights: &mut [f64], pre: f64, posts: &[f64]) {
        for (weight, &post) in weights.iter_mut().zip(posts) {
            *weight = self.on_pre(*weight, Pairing { pre, post });
        }
    }

    fn on_posts(&self, weights: &mut [f64], spikes: &[(usize, f64)]) {
        for &(index, pre_trace) in spikes {
            weights[index] = self.on_post(weights[index], pre_trace);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub name: &'static str,
    pub parameters: &'static [Quantity],
    pub build: fn(&Parameters<'_>) -> Result<Arc<dyn Learning>, ParameterError>,
}

impl Rule {
    pub fn of<R: PlasticityRule>() -> Self {
        Self { name: R::NAME, parameters: R::PARAMETERS, build: |p| Ok(Arc::new(R::new(p)?)) }
    }
}

/// The choice of a rule and its parameters.
///
/// ```
/// use neuractor::model::spiking::{AdditiveStdp, Plasticity};
/// let stdp = Plasticity::of::<AdditiveStdp>().set("lambda", 0.005).set("Wmax", 2.0);
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plasticity {
    /// The rule's name.
    pub rule: String,
    /// Those that differ from the rule's defaults.
    #[serde(flatten)]
    pub parameters: BTreeMap<String, Value>,
    #[serde(skip)]
    pub(super) known: Option<Rule>,
}

impl Plasticity {
    /// The rule `R` with its default parameters.
    pub fn of<R: PlasticityRule>() -> Self {
        Self { rule: R::NAME.to_owned(), parameters: BTreeMap::new(), known: Some(Rule::of::<R>()) }
    }

    /// Sets a parameter.
    #[must_use]
    pub fn set(mut self, name: &str, value: f64) -> Self {
        self.parameters.insert(name.to_owned(), value.into());
        self
    }
}

/// Pair-based spike-timing-dependent plasticity, as NEST's `stdp_synapse`.
#[derive(Clone, Copy, Debug)]
pub struct Stdp<const MULTIPLICATIVE: bool> {
    taus: [f64; 2],
    lambda: f64,
    alpha: f64,
    mu_plus: f64,
    mu_minus: f64,
    limit: f64,
}

/// STDP whose steps do not depend on the weight.
pub type AdditiveStdp = Stdp<false>;
/// STDP whose steps shrink as the weight nears the bound that it moves to.
pub type MultiplicativeStdp = Stdp<true>;

impl<const MULTIPLICATIVE: bool> PlasticityRule for Stdp<MULTIPLICATIVE> {
    const NAME: &'static str = if MULTIPLICATIVE { "stdp-multiplicative" } else { "stdp-additive" };
    const PARAMETERS: &'static [Quantity] = &[
        Quantity::new("tau_plus", 20.0, "ms").positive(),
        Quantity::new("tau_minus", 20.0, "ms").positive(),
        Quantity::new("lambda", 0.01, "").not_negative(),
        Quantity::new("alpha", 1.0, "").not_negative(),
        Quantity::new("mu_plus", MULTIPLICATIVE as u8 as f64, "").not_negative(),
        Quantity::new("mu_minus", MULTIPLICATIVE as u8 as f64, "").not_negative(),
        Quantity::new("Wmax", 100.0, ""),
    ];

    fn new(p: &Parameters<'_>) -> Result<Self, ParameterError> {
        p.require("Wmax", p.get("Wmax") != 0.0, "positive, or negative for inhibition")?;
        Ok(Self {
            taus: [p.get("tau_plus"), p.get("tau_minus")],
            lambda: p.get("lambda"),
            alpha: p.get("alpha"),
            mu_plus: p.get("mu_plus"),
            mu_minus: p.get("mu_minus"),
            limit: p.get("Wmax"),
        })
    }

    fn time_constants(&self) -> [f64; 2] {
        self.taus
    }

    fn weight_range(&self) -> [f64; 2] {
        [self.limit.min(0.0), self.limit.max(0.0)]
    }

    #[inline]
    fn on_pre(&self, weight: f64, pairing: Pairing) -> f64 {
        self.moved(weight, -self.alpha * self.scaled(weight, self.mu_minus) * pairing.post)
    }

    #[inline]
    fn on_post(&self, weight: f64, pre_trace: f64) -> f64 {
        self.moved(weight, self.scaled(self.limit - weight, self.mu_plus) * pre_trace)
    }
}

impl<const MULTIPLICATIVE: bool> Stdp<MULTIPLICATIVE> {
    /// Wmax (room / Wmax)^mu.
    #[inline]
    fn scaled(&self, room: f64, mu: f64) -> f64 {
        match mu {
            0.0 => self.limit,
            1.0 => room,
            _ => self.limit * libm::pow(room / self.limit, mu),
        }
    }

    #[inline]
    fn moved(&self, weight: f64, step: f64) -> f64 {
        let [low, high] = PlasticityRule::weight_range(self);
        (weight + self.lambda * step).clamp(low, high)
    }
}

const LEARNING_RATE: Quantity = Quantity::new("rate", 0.001, "");
const POST_TRACE: Quantity = Quantity::new("tau", 20.0, "ms").positive();

/// Each signal adds `rate` pre post to the weight, which stays between `Wmin` and `Wmax`.
#[derive(Clone, Copy, Debug)]
pub struct Hebb {
    rate: f64,
    tau: f64,
    range: [f64; 2],
}

impl PlasticityRule for Hebb {
    const NAME: &str = "hebb";
    const PARAMETERS: &[Quantity] = &[
        LEARNING_RATE,
        POST_TRACE,
        Quantity::new("Wmin", -100.0, ""),
        Quantity::new("Wmax", 100.0, ""),
    ];

    fn new(p: &Parameters<'_>) -> Result<Self, ParameterError> {
        p.require_below("Wmin", "Wmax")?;
        Ok(Self { rate: p.get("rate"), tau: p.get("tau"), range: [p.get("Wmin"), p.get("Wmax")] })
    }

    fn time_constants(&self) -> [f64; 2] {
        [self.tau; 2]
    }

    fn weight_range(&self) -> [f64; 2] {
        self.range
    }

    #[inline]
    fn on_pre(&self, weight: f64, Pairing { pre, post }: Pairing) -> f64 {
        (weight + self.rate * pre * post).clamp(self.range[0], self.range[1])
    }
}

/// Each signal adds `rate` post (pre - post weight), which keeps the weights' norm near 1.
#[derive(Clone, Copy, Debug)]
pub struct Oja {
    rate: f64,
    tau: f64,
}

impl PlasticityRule for Oja {
    const NAME: &str = "oja";
    const PARAMETERS: &[Quantity] = &[LEARNING_RATE, POST_TRACE];

    fn new(p: &Parameters<'_>) -> Result<Self, ParameterError> {
        Ok(Self { rate: p.get("rate"), tau: p.get("tau") })
    }

    fn time_constants(&self) -> [f64; 2] {
        [self.tau; 2]
    }

    #[inline]
    fn on_pre(&self, weight: f64, Pairing { pre, post }: Pairing) -> f64 {
        weight + self.rate * post * (pre - post * weight)
    }
}
