//! Bringing raw values into the range that neurons work in, and back.

use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{DataError, Dataset};

/// Whether to scale a data set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scale {
    /// Standardise numeric columns, divide byte images by 255, and fit numeric targets to the outputs' range.
    #[default]
    Auto,
    /// Use the values as they are. Missing cells are still filled.
    None,
}

impl FromStr for Scale {
    type Err = DataError;

    fn from_str(name: &str) -> Result<Self, DataError> {
        match name.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "none" => Ok(Self::None),
            _ => Err(DataError::UnknownScale(name.into())),
        }
    }
}

/// The map `scaled = (raw - offset) * factor`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    /// Subtracted first.
    pub offset: f32,
    /// Multiplied second.
    pub factor: f32,
}

impl Affine {
    /// The map that changes nothing.
    pub const IDENTITY: Self = Self { offset: 0.0, factor: 1.0 };

    /// Falls back to a factor of 1 for a column with no usable spread.
    fn fitted(offset: f64, factor: f64) -> Self {
        Self {
            offset: offset as f32,
            factor: if (factor as f32).is_normal() { factor as f32 } else { 1.0 },
        }
    }
}

/// An [`Affine`] map for each input and output, and a raw value to stand in for each missing input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vectors", into = "Vectors")]
pub struct Scaling {
    vectors: Vectors,
    maps_inputs: bool,
    maps_outputs: bool,
}

/// One vector per field, so that the loops over them vectorise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Vectors {
    input_offsets: Vec<f32>,
    input_factors: Vec<f32>,
    input_fills: Vec<f32>,
    output_offsets: Vec<f32>,
    output_factors: Vec<f32>,
}

impl From<Scaling> for Vectors {
    fn from(scaling: Scaling) -> Self {
        scaling.vectors
    }
}

impl TryFrom<Vectors> for Scaling {
    type Error = DataError;

    fn try_from(vectors: Vectors) -> Result<Self, DataError> {
        let scaling = Self::from_vectors(vectors);
        scaling.validate().map(|()| scaling)
    }
}

impl Scaling {
    /// Scales nothing, and reads a missing input as 0.
    pub fn identity(inputs: usize, outputs: usize) -> Self {
        Self::from_maps(
            &vec![Affine::IDENTITY; inputs],
            vec![0.0; inputs],
            &vec![Affine::IDENTITY; outputs],
        )
    }

    /// Takes the maps as given. An output's map goes from a raw target to the neuron's value.
    pub fn new(inputs: &[Affine], fills: &[f32], outputs: &[Affine]) -> Result<Self, DataError> {
        let scaling = Self::from_maps(inputs, fills.to_vec(), outputs);
        scaling.validate().map(|()| scaling)
    }

    /// Fits the training rows, for output neurons that can emit `output_range`.
    ///
    /// One-hot inputs and classes are never scaled. Numeric targets are standardised if the range is unbounded, left
    /// alone if they already lie in it, and otherwise mapped into it. A missing input is filled with its column's mean.
    pub fn fit(data: &Dataset, scale: Scale, output_range: RangeInclusive<f32>) -> Self {
        let mut inputs = vec![Affine::IDENTITY; data.input_count()];
        let mut outputs = vec![Affine::IDENTITY; data.target_count()];
        let fills = if data.has_byte_inputs() {
            if scale == Scale::Auto {
                inputs.fill(Affine { offset: 0.0, factor: 1.0 / 255.0 });
            }
            data.byte_means()
        } else {
            let summaries = Summaries::of(data.len(), data.input_count(), |row, out| {
                data.write_inputs(row, out)
            });
            let mut input = 0;
            for column in data.schema().columns() {
                if column.is_numeric() && scale == Scale::Auto {
                    inputs[input] = summaries.standardise(input);
                }
                input += column.width();
            }
            (0..input).map(|input| summaries.mean(input) as f32).collect()
        };
        if data.schema().classes().is_none() && scale == Scale::Auto {
            let targets = Summaries::of(data.len(), data.target_count(), |row, out| {
                data.write_targets(row, out)
            });
            outputs = (0..data.target_count())
                .map(|output| targets.fit_range(output, &output_range))
                .collect();
        }
        Self::from_maps(&inputs, fills, &outputs)
    }

    fn from_maps(inputs: &[Affine], input_fills: Vec<f32>, outputs: &[Affine]) -> Self {
        let (input_offsets, input_factors) =
            inputs.iter().map(|map| (map.offset, map.factor)).unzip();
        let (output_offsets, output_factors) =
            outputs.iter().map(|map| (map.offset, map.factor)).unzip();
        Self::from_vectors(Vectors {
            input_offsets,
            input_factors,
            input_fills,
            output_offsets,
            output_factors,
        })
    }

    fn from_vectors(vectors: Vectors) -> Self {
        let changes = |offsets, factors| maps(offsets, factors).any(|map| map != Affine::IDENTITY);
        let maps_inputs = changes(&vectors.input_offsets, &vectors.input_factors);
        let maps_outputs = changes(&vectors.output_offsets, &vectors.output_factors);
        Self { vectors, maps_inputs, maps_outputs }
    }

    /// The same scaling, for raw inputs that are `divisor` times as large.
    pub fn after_dividing_inputs(&self, divisor: f32) -> Result<Self, DataError> {
        let divide =
            |map: Affine| Affine { offset: map.offset * divisor, factor: map.factor / divisor };
        let fills: Vec<f32> = self.fills().iter().map(|fill| fill * divisor).collect();
        Self::new(
            &Vec::from_iter(self.inputs().map(divide)),
            &fills,
            &Vec::from_iter(self.outputs()),
        )
    }

    /// Checks that the vectors agree in length, are finite, and can be undone at the outputs.
    pub fn validate(&self) -> Result<(), DataError> {
        let Vectors { input_offsets, input_factors, input_fills, output_offsets, output_factors } =
            &self.vectors;
        let all = [input_offsets, input_factors, input_fills, output_offsets, output_factors];
        if input_factors.len() != input_offsets.len() || input_fills.len() != input_offsets.len() {
            Err(DataError::Scaling("each input needs one offset, one factor and one fill value"))
        } else if output_factors.len() != output_offsets.len() {
            Err(DataError::Scaling("each output needs one offset and one factor"))
        } else if !all.into_iter().flatten().all(|value| value.is_finite()) {
            Err(DataError::Scaling("every offset, factor and fill value must be finite"))
        } else if output_factors.contains(&0.0) {
            Err(DataError::Scaling("an output's factor must not be 0"))
        } else {
            Ok(())
        }
    }

    /// The number of inputs.
    pub fn input_count(&self) -> usize {
        self.vectors.input_offsets.len()
    }

    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        self.vectors.output_offsets.len()
    }

    /// Each input's map.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = Affine> {
        maps(&self.vectors.input_offsets, &self.vectors.input_factors)
    }

    /// Each output's map, from a raw target to the neuron's value.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = Affine> {
        maps(&self.vectors.output_offsets, &self.vectors.output_factors)
    }

    /// The raw value that stands in for each missing input.
    pub fn fills(&self) -> &[f32] {
        &self.vectors.input_fills
    }

    /// Whether any input's map changes it.
    pub fn scales_inputs(&self) -> bool {
        self.maps_inputs
    }

    /// Whether any output's map changes it.
    pub fn scales_outputs(&self) -> bool {
        self.maps_outputs
    }

    /// Fills one row's missing inputs and scales them all.
    #[inline(always)]
    pub fn scale_inputs(&self, row: &mut [f32]) {
        self.write_inputs(row.iter_mut().map(|slot| {
            let raw = *slot;
            (slot, raw)
        }));
    }

    /// The same, from each raw value to the slot that comes with it.
    #[inline(always)]
    pub(super) fn write_inputs<'a>(&self, row: impl Iterator<Item = (&'a mut f32, f32)>) {
        let Vectors { input_offsets, input_factors, input_fills, .. } = &self.vectors;
        let filled = |value: f32, fill: f32| if value.is_nan() { fill } else { value };
        if !self.maps_inputs {
            for ((slot, raw), &fill) in row.zip(input_fills) {
                *slot = filled(raw, fill);
            }
            return;
        }
        for ((((slot, raw), &fill), offset), factor) in
            row.zip(input_fills).zip(input_offsets).zip(input_factors)
        {
            *slot = (filled(raw, fill) - offset) * factor;
        }
    }

    /// Turns one row's raw targets into what the output neurons should emit.
    #[inline(always)]
    pub fn scale_targets(&self, row: &mut [f32]) {
        if self.maps_outputs {
            row.iter_mut()
                .zip(self.outputs())
                .for_each(|(value, map)| *value = (*value - map.offset) * map.factor);
        }
    }

    /// Turns what the output neurons emitted for one row into raw values.
    #[inline(always)]
    pub fn unscale_outputs(&self, row: &mut [f32]) {
        if self.maps_outputs {
            row.iter_mut()
                .zip(self.outputs())
                .for_each(|(value, map)| *value = *value / map.factor + map.offset);
        }
    }
}

#[inline(always)]
fn maps(offsets: &[f32], factors: &[f32]) -> impl ExactSizeIterator<Item = Affine> {
    offsets.iter().zip(factors).map(|(&offset, &factor)| Affine { offset, factor })
}

/// Statistics of each column's present values.
struct Summaries(Vec<Summary>);

#[derive(Clone, Copy, Default)]
struct Summary {
    count: f64,
    /// Sums are taken about the first value, so a large mean cannot cancel a small spread.
    origin: f64,
    sum: f64,
    squares: f64,
    below: f64,
    above: f64,
}

impl Summaries {
    fn of(rows: usize, width: usize, write: impl Fn(usize, &mut [f32])) -> Self {
        let (mut summaries, mut values) = (vec![Summary::default(); width], vec![0.0; width]);
        for row in 0..rows {
            write(row, &mut values);
            for (summary, &value) in
                summaries.iter_mut().zip(&values).filter(|(_, value)| !value.is_nan())
            {
                if summary.count == 0.0 {
                    summary.origin = value.into();
                }
                let distance = f64::from(value) - summary.origin;
                summary.count += 1.0;
                summary.sum += distance;
                summary.squares += distance * distance;
                summary.below = summary.below.min(distance);
                summary.above = summary.above.max(distance);
            }
        }
        Self(summaries)
    }

    fn mean(&self, column: usize) -> f64 {
        let Summary { origin, sum, count, .. } = self.0[column];
        origin + sum / count.max(1.0)
    }

    fn standardise(&self, column: usize) -> Affine {
        let Summary { sum, squares, count, .. } = self.0[column];
        Affine::fitted(
            self.mean(column),
            1.0 / (squares / count - (sum / count) * (sum / count)).sqrt(),
        )
    }

    fn fit_range(&self, column: usize, range: &RangeInclusive<f32>) -> Affine {
        let Summary { origin, below, above, .. } = self.0[column];
        let (least, most) = (origin + below, origin + above);
        let (low, high) = (f64::from(*range.start()), f64::from(*range.end()));
        let standard = self.standardise(column);
        let (anchor, image, factor) = match (low.is_finite(), high.is_finite()) {
            (false, false) => return standard,
            _ if low <= least && most <= high => return Affine::IDENTITY,
            (true, false) => (least, low, standard.factor),
            (false, true) => (most, high, standard.factor),
            (true, true) => (
                least.midpoint(most),
                low.midpoint(high),
                Affine::fitted(0.0, (high - low) / (most - least)).factor,
            ),
        };
        Affine { offset: (anchor - image / f64::from(factor)) as f32, factor }
    }
}
