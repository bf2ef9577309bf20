//! Products of dense matrices, as weighted sums of rows.
//!
//! Silent neurons and blank inputs are common, so zero factors are skipped.

use super::lanes::{Lanes, MAX_VECTORS, Strips, cover, each_non_zero};
use super::{narrow, single};

/// The columns of one strip. Weights stored in panels this wide are read front to back.
pub(crate) const PANEL: usize = 8 * MAX_VECTORS;

/// Terms per pass: a bit each in a mask, and with a panel's width half of the first-level cache.
pub(crate) const BLOCK: usize = 64;

/// From this many rows on, it pays to look at the factors and to pack the rows.
const MANY_ROWS: usize = 12;

/// A block of a narrow strip.
#[repr(align(64))]
struct Packed([f32; 16 * BLOCK]);

/// The sums `factors[r][0] * rows[0] + factors[r][1] * rows[1] + ...` for each `r` below `count`.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    /// `count` rows of `terms` numbers.
    pub factors: &'a [f32],
    /// `terms` rows of `columns` numbers.
    pub rows: &'a [f32],
    pub count: usize,
    pub terms: usize,
    pub columns: usize,
}

impl Product<'_> {
    /// Writes the sums to `out`. With `resume`, each chain goes on from what is there.
    #[inline(always)]
    pub fn store(self, out: &mut [f32], resume: bool) {
        let Self { factors, rows, .. } = self;
        match (self.count, self.terms, self.columns) {
            (1, ..) => single::accumulate(factors, rows, out, resume),
            (_, 1, 1) => single::accumulate(rows, factors, out, resume),
            (.., 1..=narrow::MAX_COLUMNS) => narrow::store(self, out, resume),
            _ => self.store_in_tiles(out, resume),
        }
    }

    /// Subtracts `rate` times the sums from `weights`, for at most [`BLOCK`] terms. False means that
    /// a weight may no longer be finite.
    #[inline(always)]
    pub fn descend(self, weights: &mut [f32], rate: f32) -> bool {
        debug_assert!(self.terms <= BLOCK);
        match (self.terms, self.factors) {
            (1, &[factor]) => {
                factor == 0.0 || single::descend_along(self.rows, factor, weights, rate)
            }
            (1, _) => single::descend(self.factors, self.rows, weights, rate),
            _ => self.descend_in_tiles(weights, rate),
        }
    }

    // Never inlined, or each caller would compile every strip again.
    #[inline(never)]
    fn store_in_tiles(self, out: &mut [f32], resume: bool) {
        cover(&mut Store { product: self, out, resume }, self.columns, self.vectors());
    }

    #[inline(never)]
    fn descend_in_tiles(self, weights: &mut [f32], rate: f32) -> bool {
        let mut descend = Descend { product: self, weights, rate, finite: true };
        cover(&mut descend, self.columns, self.vectors());
        descend.finite
    }

    /// How wide a strip is best. Narrow ones share each load among several rows; wide ones go row
    /// by row, and so can skip zeros. Both give the same bits, so a sample of the factors decides.
    #[inline]
    fn vectors(&self) -> usize {
        const SAMPLES: u64 = 32;
        if self.count < MANY_ROWS || self.terms < 8 {
            return MAX_VECTORS;
        }
        let len = (self.count * self.terms) as u64;
        let spread = (0..SAMPLES)
            .map(|sample| (u64::from((sample as u32).wrapping_mul(0x9e37_79b9)) * len) >> 32);
        let zeros = spread.filter(|&at| self.factors[at as usize] == 0.0).count() as u64;
        if zeros > SAMPLES / 4 { MAX_VECTORS } else { 2 }
    }

    /// One block of a strip's rows, and their stride. Rows that many tiles will
    /// read are first copied together, as far-apart ones crowd each other out of the cache.
    #[inline(always)]
    fn block<'p, const N: usize>(
        &'p self,
        packed: &'p mut Option<Packed>,
        block: usize,
        (start, width): (usize, usize),
    ) -> (&'p [f32], usize) {
        let rows = &self.rows[block * self.columns + start..];
        if N > 2 || self.count < MANY_ROWS || self.columns <= 16 {
            return (rows, self.columns);
        }
        let Packed(packed) = packed.get_or_insert_with(|| Packed([0.0; 16 * BLOCK]));
        for (term, to) in packed.chunks_exact_mut(16).take(self.terms - block).enumerate() {
            to[..width].copy_from_slice(&rows[term * self.columns..][..width]);
        }
        (packed, 16)
    }

    /// Adds one block of terms to the sums of rows `first..first + ROWS`.
    #[inline(always)]
    fn add_block<L: Lanes, const N: usize, const ROWS: usize>(
        &self,
        lanes: L,
        sums: &mut [[L::Vector; N]; ROWS],
        (first, block): (usize, usize),
        ((rows, stride), width): ((&[f32], usize), usize),
    ) {
        let len = (self.terms - block).min(BLOCK);
        let mut factors = [&self.factors[..0]; ROWS];
        for (row, factors) in factors.iter_mut().enumerate() {
            *factors = &self.factors[(first + row) * self.terms + block..][..len];
        }
        macro_rules! add_term {
            ($term:expr) => {{
                let row = lanes.load_row::<N>(&rows[$term * stride..][..width]);
                for index in 0..ROWS {
                    lanes.add_scaled(&mut sums[index], factors[index][$term], &row);
                }
            }};
        }
        // Several rows are seldom all zero at once.
        if ROWS == 1 {
            return each_non_zero!(lanes, factors[0], |term| add_term!(term));
        }
        for term in 0..len {
            add_term!(term);
        }
    }
}

/// Calls `$this.tile` for rows in groups of `$rows`, then in smaller ones.
macro_rules! each_tile {
    ($this:ident, $lanes:ident, $vectors:ident, $rows:ident, |$first:ident| $($argument:expr),*) => {{
        let count = $this.product.count;
        let mut $first = 0;
        while $first + $rows <= count {
            $this.tile::<L, $vectors, $rows>($lanes, $($argument),*);
            $first += $rows;
        }
        if const { $rows > 4 } && $first + 4 <= count {
            $this.tile::<L, $vectors, 4>($lanes, $($argument),*);
            $first += 4;
        }
        if const { $rows > 4 } && $first + 2 <= count {
            $this.tile::<L, $vectors, 2>($lanes, $($argument),*);
            $first += 2;
        }
        while const { $rows > 1 } && $first < count {
            $this.tile::<L, $vectors, 1>($lanes, $($argument),*);
            $first += 1;
        }
    }};
}

struct Store<'a> {
    product: Product<'a>,
    out: &'a mut [f32],
    resume: bool,
}

impl Store<'_> {
    #[inline(always)]
    fn tile<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        (first, block): (usize, usize),
        (start, width): (usize, usize),
        rows: (&[f32], usize),
    ) {
        let out = &mut self.out[first * self.product.columns + start..];
        let mut sums = [[lanes.splat(0.0); N]; ROWS];
        if self.resume || block > 0 {
            for (row, sums) in sums.iter_mut().enumerate() {
                *sums = lanes.load_row(&out[row * self.product.columns..][..width]);
            }
        }
        self.product.add_block(lanes, &mut sums, (first, block), (rows, width));
        for (row, sums) in sums.iter().enumerate() {
            L::store_row(*sums, &mut out[row * self.product.columns..][..width]);
        }
    }
}

impl Strips for Store<'_> {
    #[inline(always)]
    fn strip<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        start: usize,
        width: usize,
    ) {
        // A local copy tells the compiler that writing the output changes none of the fields.
        let mut this = Store { out: &mut *self.out, ..*self };
        let (product, mut packed, mut block) = (this.product, None, 0);
        while block < product.terms {
            let rows = product.block::<N>(&mut packed, block, (start, width));
            each_tile!(this, lanes, N, ROWS, |first| (first, block), (start, width), rows);
            block += BLOCK;
        }
    }
}

struct Descend<'a> {
    product: Product<'a>,
    weights: &'a mut [f32],
    rate: f32,
    finite: bool,
}

impl Descend<'_> {
    #[inline(always)]
    fn tile<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        first: usize,
        strip: (usize, usize),
        rows: (&[f32], usize),
        total: &mut L::Vector,
    ) {
        let mut gradients = [[lanes.splat(0.0); N]; ROWS];
        self.product.add_block(lanes, &mut gradients, (first, 0), (rows, strip.1));
        for (row, gradient) in (first..).zip(&gradients) {
            let weights = &mut self.weights[row * self.product.columns + strip.0..][..strip.1];
            lanes.descend(weights, self.rate, gradient, total);
        }
    }
}

impl Strips for Descend<'_> {
    #[inline(always)]
    fn strip<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        start: usize,
        width: usize,
    ) {
        let mut this = Descend { weights: &mut *self.weights, ..*self };
        let mut total = lanes.splat(0.0);
        let (product, mut packed) = (this.product, None);
        let rows = product.block::<N>(&mut packed, 0, (start, width));
        each_tile!(this, lanes, N, ROWS, |first| first, (start, width), rows, &mut total);
        self.finite &= L::is_finite(total);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::random::Stream;

    #[test]
    fn every_shape_matches_a_scalar_chain_bit_for_bit() {
        let mut stream = Stream::new(1, "test");
        let mut draw = |len: usize| -> Vec<f32> {
            let zeros = if stream.unit() < 0.5 { 0.5 } else { 0.02 };
            (0..len).map(|_| (stream.unit() as f32 - zeros).max(0.0) * 1.7).collect()
        };
        for columns in (1..=75).chain([129, 200]) {
            for (count, terms) in [
                (1, 1),
                (1, 5),
                (1, 133),
                (3, 1),
                (70, 1),
                (2, 3),
                (11, 7),
                (9, 64),
                (3, 150),
                (23, 40),
                (35, 70),
            ] {
                let (factors, rows) = (draw(count * terms), draw(terms * columns));
                let before = draw(count * columns);
                let chain = |at: usize, from: f32| {
                    let term =
                        |k| (factors[at / columns * terms + k], rows[k * columns + at % columns]);
                    (0..terms).map(term).fold(from, |sum, (a, b): (f32, f32)| a.mul_add(b, sum))
                };
                let product = Product { factors: &factors, rows: &rows, count, terms, columns };

                let mut out = before.clone();
                product.store(&mut out, true);
                assert!((0..out.len()).all(|at| out[at] == chain(at, before[at])));
                product.store(&mut out, false);
                assert!((0..out.len()).all(|at| out[at] == chain(at, 0.0)));
                if terms <= BLOCK {
                    out.clone_from(&before);
                    assert!(product.descend(&mut out, 0.1));
                    let stepped = |at| chain(at, 0.0).mul_add(-0.1, before[at]);
                    assert!((0..out.len()).all(|at| out[at] == stepped(at)));
                }
            }
        }
    }
}
