//! Rows of inputs and targets.

use std::fmt;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{DataError, Scaling, Schema, Target};
use crate::kernel::random::Stream;
use crate::kernel::with_simd;

/// The most classes that a target may have.
pub const MAX_CLASSES: usize = 100_000;

/// A data set's inputs, row after row.
#[derive(Clone, Debug, PartialEq)]
pub enum Inputs {
    /// Numbers, with NaN for a missing cell.
    Numbers(Vec<f32>),
    /// The pixels of byte images.
    Bytes(Vec<u8>),
}

/// A data set's targets, row after row.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Targets {
    /// None: the data is only for prediction.
    None,
    /// Finite numbers.
    Numbers(Vec<f32>),
    /// An index into the schema's classes for each row.
    Classes(Vec<u32>),
}

struct Table {
    schema: Schema,
    input_count: usize,
    target_count: usize,
    rows: usize,
    inputs: Inputs,
    targets: Targets,
}

/// Rows of encoded, unscaled inputs with their targets. Never empty; clones and selections share the rows.
///
/// ```
/// use neuractor::data::Dataset;
/// let xor = Dataset::from_rows([([0., 0.], [0.]), ([0., 1.], [1.]), ([1., 0.], [1.]), ([1., 1.], [0.])])?;
/// assert_eq!((xor.len(), xor.input_count(), xor.target_count()), (4, 2, 1));
/// # Ok::<(), neuractor::data::DataError>(())
/// ```
#[derive(Clone)]
pub struct Dataset {
    table: Arc<Table>,
    view: Option<Arc<[usize]>>,
}

impl Dataset {
    /// Takes whole matrices that `schema` describes, without copying them.
    pub fn new(schema: Schema, inputs: Inputs, targets: Targets) -> Result<Self, DataError> {
        let input_count = schema.input_count();
        let rows = count_rows(&inputs, input_count)?;
        let target_count = count_targets(&targets, &schema, rows)?;
        Ok(Self {
            table: Arc::new(Table { schema, input_count, target_count, rows, inputs, targets }),
            view: None,
        })
    }

    /// Collects `(inputs, targets)` pairs.
    pub fn from_rows(
        rows: impl IntoIterator<Item = (impl AsRef<[f32]>, impl AsRef<[f32]>)>,
    ) -> Result<Self, DataError> {
        let (mut inputs, mut targets) = (Matrix::new("inputs"), Matrix::new("targets"));
        for (input, target) in rows {
            inputs.push(input.as_ref())?;
            targets.push(target.as_ref())?;
        }
        Self::numeric(inputs.values, inputs.width, targets.values, targets.width, inputs.rows)
    }

    /// Copies flat, row-major slices.
    pub fn from_slices(
        inputs: &[f32],
        input_count: usize,
        targets: &[f32],
        target_count: usize,
    ) -> Result<Self, DataError> {
        let rows = inputs.len().checked_div(input_count).ok_or(DataError::NoInputs)?;
        check_shape("inputs", inputs.len(), rows, input_count)?;
        check_shape("targets", targets.len(), rows, target_count)?;
        Self::numeric(inputs.to_vec(), input_count, targets.to_vec(), target_count, rows)
    }

    /// Collects `(inputs, class)` pairs. Classes count from 0, and the largest decides how many there are.
    pub fn from_classes(
        rows: impl IntoIterator<Item = (impl AsRef<[f32]>, usize)>,
    ) -> Result<Self, DataError> {
        let (mut inputs, mut classes) = (Matrix::new("inputs"), Vec::new());
        for (row, (input, class)) in rows.into_iter().enumerate() {
            if class >= MAX_CLASSES {
                return Err(DataError::ClassOutOfRange { row, class, classes: MAX_CLASSES });
            }
            inputs.push(input.as_ref())?;
            classes.push(class as u32);
        }
        let last = *classes.iter().max().ok_or(DataError::Empty)? as usize;
        let schema =
            Schema::positional(inputs.width, 0).with_target(Target::numbered_classes(last + 1));
        Self::new(schema, Inputs::Numbers(inputs.values), Targets::Classes(classes))
    }

    /// Collects rows that have no targets, for prediction.
    pub fn from_inputs(
        rows: impl IntoIterator<Item = impl AsRef<[f32]>>,
    ) -> Result<Self, DataError> {
        Self::from_rows(rows.into_iter().map(|inputs| (inputs, [])))
    }

    fn numeric(
        inputs: Vec<f32>,
        width: usize,
        targets: Vec<f32>,
        count: usize,
        rows: usize,
    ) -> Result<Self, DataError> {
        if rows == 0 {
            return Err(DataError::Empty);
        }
        let targets = if count == 0 { Targets::None } else { Targets::Numbers(targets) };
        Self::new(Schema::positional(width, count), Inputs::Numbers(inputs), targets)
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.view.as_ref().map_or(self.table.rows, |view| view.len())
    }

    /// Always false, since an empty data set is refused.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of input neurons it feeds.
    #[inline]
    pub fn input_count(&self) -> usize {
        self.table.input_count
    }

    /// The number of output neurons it trains: one per numeric target or class, and 0 without targets.
    #[inline]
    pub fn target_count(&self) -> usize {
        self.table.target_count
    }

    /// The names and kinds of its columns.
    pub fn schema(&self) -> &Schema {
        &self.table.schema
    }

    /// Whether its inputs are the pixels of byte images.
    pub fn has_byte_inputs(&self) -> bool {
        matches!(self.table.inputs, Inputs::Bytes(_))
    }

    #[inline]
    fn stored_row(&self, row: usize) -> usize {
        self.view.as_ref().map_or(row, |view| view[row])
    }

    #[inline]
    fn span(&self, row: usize, width: usize) -> std::ops::Range<usize> {
        let start = self.stored_row(row) * width;
        start..start + width
    }

    /// Copies a row's unscaled inputs, with NaN for a missing cell.
    ///
    /// # Panics
    /// If there is no such row, or `out` is not [`input_count`](Self::input_count) long.
    #[inline]
    pub fn write_inputs(&self, row: usize, out: &mut [f32]) {
        let span = self.span(row, self.input_count());
        match &self.table.inputs {
            Inputs::Numbers(values) => out.copy_from_slice(&values[span]),
            Inputs::Bytes(bytes) => {
                assert_eq!(out.len(), span.len(), "one slot for each input");
                out.iter_mut().zip(&bytes[span]).for_each(|(out, &byte)| *out = byte.into());
            }
        }
    }

    /// Fills `out` with the inputs of one of `rows` after another, scaled in the same pass.
    #[inline]
    pub(crate) fn write_scaled(
        &self,
        rows: impl Iterator<Item = usize>,
        scaling: Option<&Scaling>,
        mut out: &mut [f32],
    ) {
        let width = self.input_count();
        with_simd!(_ => for row in rows {
            let Some(out) = out.split_off_mut(..width) else { break };
            match (scaling, &self.table.inputs, self.span(row, width)) {
                (None, ..) => self.write_inputs(row, out),
                (Some(scaling), Inputs::Numbers(values), span) => {
                    scaling.write_inputs(out.iter_mut().zip(values[span].iter().copied()));
                }
                (Some(scaling), Inputs::Bytes(bytes), span) => {
                    let values = bytes[span].iter().map(|&byte| f32::from(byte));
                    scaling.write_inputs(out.iter_mut().zip(values));
                }
            }
        });
    }

    /// Copies a row's unscaled targets, a class as one-hot. Without targets it writes nothing.
    ///
    /// # Panics
    /// If there is no such row, or `out` is not [`target_count`](Self::target_count) long.
    #[inline]
    pub fn write_targets(&self, row: usize, out: &mut [f32]) {
        match &self.table.targets {
            Targets::None => {}
            Targets::Numbers(values) => {
                out.copy_from_slice(&values[self.span(row, self.target_count())])
            }
            Targets::Classes(classes) => {
                out.fill(0.0);
                out[classes[self.stored_row(row)] as usize] = 1.0;
            }
        }
    }

    /// Fills `out` with the scaled targets of one of `rows` after another.
    #[inline]
    pub(crate) fn write_scaled_targets(
        &self,
        rows: &[u32],
        scaling: &Scaling,
        mut out: &mut [f32],
    ) {
        let width = self.target_count();
        // One call clears the whole batch; a few numbers are not worth a call for each row.
        if let Targets::Classes(_) = self.table.targets {
            out.fill(0.0);
        }
        for &row in rows {
            let Some(out) = out.split_off_mut(..width) else { break };
            match (&self.table.targets, self.stored_row(row as usize), &mut *out) {
                (Targets::Classes(classes), stored, out) => out[classes[stored] as usize] = 1.0,
                (Targets::Numbers(values), stored, [only]) => *only = values[stored],
                (.., out) => self.write_targets(row as usize, out),
            }
            scaling.scale_targets(out);
        }
    }

    /// A row's class, if the target is a class.
    #[inline]
    pub fn class(&self, row: usize) -> Option<usize> {
        match &self.table.targets {
            Targets::Classes(classes) => Some(classes[self.stored_row(row)] as usize),
            _ => None,
        }
    }

    /// A view of some rows, in the order given.
    pub fn select(&self, rows: &[usize]) -> Result<Self, DataError> {
        if rows.is_empty() {
            return Err(DataError::Empty);
        }
        if let Some(&row) = rows.iter().find(|&&row| row >= self.len()) {
            return Err(DataError::RowOutOfRange { row, rows: self.len() });
        }
        Ok(Self {
            table: self.table.clone(),
            view: Some(rows.iter().map(|&row| self.stored_row(row)).collect()),
        })
    }

    /// Sets a random share of the rows aside, rounding down. Both parts keep their order.
    pub fn split(&self, holdout: f64, seed: u64) -> Result<(Self, Option<Self>), DataError> {
        if !(0.0..1.0).contains(&holdout) {
            return Err(DataError::Holdout(holdout));
        }
        // The nudge keeps 0.29 of 100 rows from rounding down to 28.
        let held = ((self.len() as f64 * holdout + 1e-9) as usize).min(self.len() - 1);
        if held == 0 {
            return Ok((self.clone(), None));
        }
        let stream = Stream::new(seed, "holdout");
        let mut rows: Vec<usize> = (0..self.len()).collect();
        rows.select_nth_unstable_by_key(held, |&row| (stream.key(row as u64).bits(), row));
        let (held, kept) = rows.split_at_mut(held);
        held.sort_unstable();
        kept.sort_unstable();
        Ok((self.select(kept)?, Some(self.select(held)?)))
    }

    /// The SHA-256 of its shape and values, in hexadecimal. Names play no part.
    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for size in
            [self.len(), self.input_count(), self.target_count(), self.has_byte_inputs().into()]
        {
            hash.update((size as u64).to_le_bytes());
        }
        let bits =
            |value: &f32| if value.is_nan() { u32::MAX } else { value.to_bits() }.to_le_bytes();
        let (mut targets, mut bytes) = (vec![0.0; self.target_count()], Vec::new());
        for row in 0..self.len() {
            bytes.clear();
            let span = self.span(row, self.input_count());
            match &self.table.inputs {
                Inputs::Numbers(values) => bytes.extend(values[span].iter().flat_map(bits)),
                Inputs::Bytes(pixels) => bytes.extend_from_slice(&pixels[span]),
            }
            self.write_targets(row, &mut targets);
            bytes.extend(targets.iter().flat_map(bits));
            hash.update(&bytes);
        }
        super::hex(&hash.finalize())
    }

    /// Copies out the rows in view, as [`new`](Self::new) takes them.
    pub fn to_matrices(&self) -> (Inputs, Targets) {
        let inputs = match &self.table.inputs {
            Inputs::Numbers(values) => Inputs::Numbers(self.gather(values, self.input_count())),
            Inputs::Bytes(bytes) => Inputs::Bytes(self.gather(bytes, self.input_count())),
        };
        let targets = match &self.table.targets {
            Targets::None => Targets::None,
            Targets::Numbers(values) => Targets::Numbers(self.gather(values, self.target_count())),
            Targets::Classes(classes) => Targets::Classes(self.gather(classes, 1)),
        };
        (inputs, targets)
    }

    /// The mean of each pixel, in integers because images are many and wide; zeros if the inputs are numbers.
    pub(super) fn byte_means(&self) -> Vec<f32> {
        let mut sums = vec![0_u64; self.input_count()];
        if let Inputs::Bytes(bytes) = &self.table.inputs {
            for row in 0..self.len() {
                let pixels = &bytes[self.span(row, self.input_count())];
                sums.iter_mut().zip(pixels).for_each(|(sum, &pixel)| *sum += u64::from(pixel));
            }
        }
        sums.into_iter().map(|sum| (sum as f64 / self.len() as f64) as f32).collect()
    }

    fn gather<T: Copy>(&self, values: &[T], width: usize) -> Vec<T> {
        let mut gathered = Vec::with_capacity(self.len() * width);
        (0..self.len()).for_each(|row| gathered.extend_from_slice(&values[self.span(row, width)]));
        gathered
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset")
            .field("rows", &self.len())
            .field("inputs", &self.input_count())
            .field("targets", &self.target_count())
            .finish_non_exhaustive()
    }
}

fn check_shape(
    part: &'static str,
    values: usize,
    rows: usize,
    width: usize,
) -> Result<(), DataError> {
    if rows.checked_mul(width) == Some(values) {
        Ok(())
    } else {
        Err(DataError::Shape { part, values, rows, width })
    }
}

fn count_rows(inputs: &Inputs, width: usize) -> Result<usize, DataError> {
    let (values, infinite) = match inputs {
        Inputs::Numbers(values) => {
            (values.len(), values.iter().position(|value| value.is_infinite()))
        }
        Inputs::Bytes(bytes) => (bytes.len(), None),
    };
    let rows = values.checked_div(width).ok_or(DataError::NoInputs)?;
    check_shape("inputs", values, rows, width)?;
    match infinite {
        Some(at) => Err(DataError::InfiniteInput { row: at / width, column: at % width }),
        None if rows == 0 => Err(DataError::Empty),
        None => Ok(rows),
    }
}

fn count_targets(targets: &Targets, schema: &Schema, rows: usize) -> Result<usize, DataError> {
    let count = schema.target_count();
    match (targets, schema.target()) {
        (Targets::None, _) => return Ok(0),
        (Targets::Numbers(values), Target::Numbers(_)) => {
            check_shape("targets", values.len(), rows, count)?;
            if let Some(at) = values.iter().position(|value| !value.is_finite()) {
                return Err(DataError::NonFiniteTarget { row: at / count, column: at % count });
            }
        }
        (Targets::Classes(classes), Target::Classes { .. }) => {
            check_shape("targets", classes.len(), rows, 1)?;
            if let Some(row) = classes.iter().position(|&class| class as usize >= count) {
                return Err(DataError::ClassOutOfRange {
                    row,
                    class: classes[row] as usize,
                    classes: count,
                });
            }
        }
        _ => {
            return Err(DataError::Schema(
                "it and the targets disagree on whether they are classes",
            ));
        }
    }
    Ok(count)
}

/// Rows that must all be as long as the first.
struct Matrix {
    part: &'static str,
    values: Vec<f32>,
    width: usize,
    rows: usize,
}

impl Matrix {
    fn new(part: &'static str) -> Self {
        Self { part, values: Vec::new(), width: 0, rows: 0 }
    }

    fn push(&mut self, row: &[f32]) -> Result<(), DataError> {
        if self.rows > 0 && row.len() != self.width {
            return Err(DataError::Ragged {
                row: self.rows,
                part: self.part,
                expected: self.width,
                found: row.len(),
            });
        }
        self.values.extend_from_slice(row);
        self.width = row.len();
        self.rows += 1;
        Ok(())
    }
}
