//! Numbers that are fixed, listed or drawn.

use std::fmt;
use std::sync::Arc;

use rand_distr::{Distribution as _, StandardNormal};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::Mistake;
use crate::kernel::random::Stream;

/// A number for each neuron or synapse.
///
/// ```
/// use neuractor::model::spiking::Value;
/// let _: [Value; 4] =
///     [20.0.into(), "0.2 nF".into(), vec![1.0, 2.0].into(), Value::uniform(-60.0, -50.0)];
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// The same for all, in the parameter's own unit.
    Constant(f64),
    /// The same for all, as a number and a unit.
    Measured(String),
    /// One for each, in order.
    Each(Arc<[f64]>),
    /// Drawn for each, from the network's seed.
    Drawn(Distribution),
}

/// What a [`Value`] is drawn from: exactly one of `uniform`, `normal` and `lognormal`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Distribution {
    /// From the first up to the second.
    pub uniform: Option<[f64; 2]>,
    /// Mean and standard deviation.
    pub normal: Option<[f64; 2]>,
    /// Mean and standard deviation of the logarithm.
    pub lognormal: Option<[f64; 2]>,
    /// Smaller draws become this.
    pub min: Option<f64>,
    /// Larger draws become this.
    pub max: Option<f64>,
}

impl Value {
    /// Drawn from `low` up to `high`.
    pub fn uniform(low: f64, high: f64) -> Self {
        Self::Drawn(Distribution { uniform: Some([low, high]), ..Distribution::default() })
    }

    /// Drawn from a Gaussian.
    pub fn normal(mean: f64, deviation: f64) -> Self {
        Self::Drawn(Distribution { normal: Some([mean, deviation]), ..Distribution::default() })
    }

    /// Checks it and converts it to `unit`. A list must have `count` entries.
    pub(crate) fn resolve(&self, unit: &str, count: Option<usize>) -> Result<Self, Mistake> {
        let finite = |value: &f64| Mistake::require(value.is_finite(), "a finite number", value);
        match self {
            Self::Constant(value) => finite(value)?,
            Self::Measured(text) => {
                let example = format!("1.5 {unit}").trim().to_owned();
                let value = convert(text, unit).filter(|value| value.is_finite());
                return value
                    .map(Self::Constant)
                    .ok_or(Mistake::Unit { text: text.clone(), example });
            }
            Self::Each(values) => {
                let expected = count.ok_or(Mistake::Unsuitable(
                    "cannot be a list, as the number of synapses is left to chance",
                ))?;
                if values.len() != expected {
                    return Err(Mistake::Length { expected, found: values.len() });
                }
                values.iter().try_for_each(finite)?;
            }
            Self::Drawn(Distribution { uniform, normal, lognormal, min, max }) => {
                let shapes: Vec<_> = [uniform, normal, lognormal].into_iter().flatten().collect();
                let [&[first, second]] = shapes[..] else {
                    return Err(Mistake::Unsuitable("needs one of uniform, normal and lognormal"));
                };
                [first, second].iter().chain(min).chain(max).try_for_each(finite)?;
                let (valid, must) = match uniform {
                    Some(_) => (first <= second, "[low, high]"),
                    None => (second >= 0.0, "[mean, deviation] with a deviation of 0 or more"),
                };
                Mistake::require(valid, must, format_args!("[{first}, {second}]"))?;
                if min.zip(*max).is_some_and(|(min, max)| min > max) {
                    return Err(Mistake::Unsuitable("has a `min` above its `max`"));
                }
            }
        }
        Ok(self.clone())
    }

    /// The number for item `index` of a resolved value; `stream` must be that item's own.
    #[inline]
    pub(crate) fn at(&self, index: usize, stream: &mut Stream) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::Measured(_) => f64::NAN,
            Self::Each(values) => values[index],
            Self::Drawn(distribution) => distribution.clip(match *distribution {
                Distribution { uniform: Some([low, high]), .. } => {
                    low + (high - low) * stream.unit()
                }
                Distribution { normal: Some(shape), .. } => gaussian(shape, stream),
                Distribution { lognormal, .. } => {
                    libm::exp(gaussian(lognormal.unwrap_or_default(), stream))
                }
            }),
        }
    }

    pub(crate) fn constant(&self) -> Option<f64> {
        if let Self::Constant(value) = self { Some(*value) } else { None }
    }

    /// The least and the greatest number that a resolved value can give.
    pub(crate) fn bounds(&self) -> [f64; 2] {
        match self {
            Self::Constant(value) => [*value; 2],
            Self::Measured(_) => [f64::NAN; 2],
            Self::Each(values) => values
                .iter()
                .fold([f64::MAX, f64::MIN], |[low, high], &v| [low.min(v), high.max(v)]),
            Self::Drawn(distribution) => {
                let least = if distribution.normal.is_some() { f64::NEG_INFINITY } else { 0.0 };
                distribution.uniform.unwrap_or([least, f64::INFINITY]).map(|v| distribution.clip(v))
            }
        }
    }
}

impl Distribution {
    fn clip(&self, value: f64) -> f64 {
        let value = self.min.map_or(value, |min| value.max(min));
        self.max.map_or(value, |max| value.min(max))
    }
}

#[inline(always)]
pub(crate) fn gaussian([mean, deviation]: [f64; 2], stream: &mut Stream) -> f64 {
    let standard: f64 = StandardNormal.sample(stream);
    mean + deviation * standard
}

/// Reads "0.2 nF" as 200 when `unit` is "pF".
fn convert(text: &str, unit: &str) -> Option<f64> {
    fn power_and_base(unit: &str) -> (i32, &str) {
        let prefixes = [("p", -12), ("n", -9), ("u", -6), ("µ", -6), ("m", -3), ("k", 3)];
        let split = |&(prefix, power): &(&str, i32)| {
            let base = unit.strip_prefix(prefix)?;
            ["s", "V", "A", "F", "S", "Hz"].contains(&base).then_some((power, base))
        };
        prefixes.iter().find_map(split).unwrap_or((0, unit))
    }
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c));
    let (number, given) = text.split_at(end.unwrap_or(text.len()));
    let (number, given): (f64, _) = (number.parse().ok()?, given.trim());
    let ((from, base), (to, wanted)) = (power_and_base(given), power_and_base(unit));
    if given.is_empty() {
        return Some(number);
    }
    // Shifting the decimal point in text keeps 0.2 nF exactly 200 pF.
    (base == wanted).then(|| format!("{number}e{}", from - to).parse().ok())?
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Constant(value)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Measured(text.to_owned())
    }
}

impl From<Vec<f64>> for Value {
    fn from(values: Vec<f64>) -> Self {
        Self::Each(values.into())
    }
}

impl From<Distribution> for Value {
    fn from(distribution: Distribution) -> Self {
        Self::Drawn(distribution)
    }
}

// By hand, as serde's untagged enums hide which key was wrong.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, \"20 ms\", a list of numbers, or { uniform = [low, high] }")
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok((value as f64).into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok((value as f64).into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<Value, A::Error> {
        Vec::<f64>::deserialize(SeqAccessDeserializer::new(values)).map(Value::from)
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Value, A::Error> {
        Distribution::deserialize(MapAccessDeserializer::new(keys)).map(Value::Drawn)
    }
}

#[cfg(test)]
mod tests {
    use super::convert;

    #[test]
    fn units_convert_exactly_and_only_within_their_kind() {
        assert_eq!(convert("0.2 nF", "pF"), Some(200.0));
        assert_eq!(convert("-0.07V", "mV"), Some(-70.0));
        assert_eq!(convert("2e1 kHz", "Hz"), Some(20_000.0));
        assert_eq!(convert("3 mV/ms", "mV/ms"), Some(3.0));
        assert_eq!(convert("20 mV", "ms"), None);
        assert_eq!(convert("1,5 ms", "ms"), None);
    }
}
