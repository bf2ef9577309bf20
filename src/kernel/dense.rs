//! Products of dense matrices, as weighted sums of rows.
//!
//! Silent neurons and blank inputs are common, so zero factors are skipped.

use super::lanes::{Lanes, Strips, Tile, cover, widest_strip};
use super::{narrow, single};

/// Terms per pass: a bit each in a mask, and at a strip's width most of the first-level cache.
pub(crate) const BLOCK: usize = 64;

/// From this many rows on, it pays to look at the factors and to pack the rows.
const MANY_ROWS: usize = 12;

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
        let tile = self.tile_shape();
        cover(&mut Store { product: self, tile, out, resume }, self.columns, tile);
    }

    #[inline(never)]
    fn descend_in_tiles(self, weights: &mut [f32], rate: f32) -> bool {
        let tile = self.tile_shape();
        let mut descend = Descend { product: self, tile, weights, rate, finite: true };
        cover(&mut descend, self.columns, tile);
        descend.finite
    }

    /// Wide tiles go row by row, and so can skip zeros. Both shapes give the same bits, so a sample
    /// of the factors decides.
    #[inline]
    fn tile_shape(&self) -> Tile {
        const SAMPLES: u64 = 32;
        if self.count < MANY_ROWS || self.terms < 8 {
            return Tile::Wide;
        }
        let len = (self.count * self.terms) as u64;
        let spread = (0..SAMPLES)
            .map(|sample| (u64::from((sample as u32).wrapping_mul(0x9e37_79b9)) * len) >> 32);
        let non_zero = spread.filter(|&at| self.factors[at as usize] != 0.0).count();
        // Row by row, a term costs a quarter more, and as much in a narrow strip as in the widest,
        // since each chain waits for itself.
        let (widest, busy) = (widest_strip(), self.columns.min(widest_strip()));
        if 5 * non_zero * widest < 4 * SAMPLES as usize * busy { Tile::Wide } else { Tile::Tall }
    }

    /// Goes through a strip block by block, and through each block tile by tile.
    #[inline(always)]
    fn in_tiles<L: Lanes, const N: usize, const ROWS: usize>(
        self,
        lanes: L,
        (start, width, tile): (usize, usize, Tile),
        tiles: &mut impl Tiles<L, N>,
    ) {
        let many = self.count >= MANY_ROWS;
        let skips = ROWS == 1 || const { N >= 3 && L::WIDTH >= 8 } && many && tile == Tile::Wide;
        // Rows that many tiles will read are first copied together, as far-apart ones crowd each
        // other out of the cache.
        let packs = match ROWS {
            1 => self.count >= 3 * MANY_ROWS && self.columns != N * L::WIDTH,
            _ => ROWS >= 6 && many,
        };
        let mut packed = None;
        let mut block = 0;
        while block < self.terms {
            let (rows, len) =
                (&self.rows[block * self.columns + start..], BLOCK.min(self.terms - block));
            let strided = Strided { lanes, rows, stride: self.columns, width };
            if const { ROWS == 1 } && len == BLOCK && self.columns == N * L::WIDTH {
                // With every length known, a term takes no bounds check.
                let (stride, width) = (N * L::WIDTH, N * L::WIDTH);
                let rows = Strided { lanes, rows: &rows[..BLOCK * stride], stride, width };
                self.row_by_row(lanes, (block, BLOCK), &rows, tiles);
            } else if const { L::WIDTH >= 8 } && packs {
                let packed =
                    &mut packed.get_or_insert_with(|| [[lanes.splat(0.0); N]; BLOCK])[..len];
                for (term, row) in packed.iter_mut().enumerate() {
                    *row = strided.row(term);
                }
                self.each_tile::<L, N, ROWS>(lanes, (block, len, skips), &*packed, tiles);
            } else {
                self.each_tile::<L, N, ROWS>(lanes, (block, len, skips), &strided, tiles);
            }
            block += BLOCK;
        }
    }

    /// Skips each row's zeros. The next row's are found while this one is added.
    #[inline(always)]
    fn row_by_row<L: Lanes, const N: usize>(
        self,
        lanes: L,
        (block, len): (usize, usize),
        rows: &(impl Terms<L, N> + ?Sized),
        tiles: &mut impl Tiles<L, N>,
    ) {
        let factors_of = |row: usize| &self.factors[row * self.terms + block..][..len];
        let mut active = lanes.non_zero(factors_of(0));
        for row in 0..self.count {
            let (factors, next) = (factors_of(row), factors_of((row + 1).min(self.count - 1)));
            let (mut sums, upcoming) = (tiles.begin(lanes, row, block), lanes.non_zero(next));
            while active != 0 {
                let term = active.trailing_zeros() as usize;
                active &= active - 1;
                lanes.add_scaled(&mut sums, factors[term], &rows.row(term));
            }
            tiles.end(lanes, row, &sums);
            active = upcoming;
        }
    }

    /// Takes the rows in groups of `ROWS`, then in smaller ones.
    #[inline(always)]
    fn each_tile<L: Lanes, const N: usize, const ROWS: usize>(
        self,
        lanes: L,
        (block, len, skips): (usize, usize, bool),
        rows: &(impl Terms<L, N> + ?Sized),
        tiles: &mut impl Tiles<L, N>,
    ) {
        if skips && len >= 8 {
            return self.row_by_row(lanes, (block, len), rows, tiles);
        }
        let mut first = 0;
        while first + ROWS <= self.count {
            self.tile::<L, N, ROWS>(lanes, (first, block, len), rows, tiles);
            first += ROWS;
        }
        if const { ROWS > 4 } && first + 4 <= self.count {
            self.tile::<L, N, 4>(lanes, (first, block, len), rows, tiles);
            first += 4;
        }
        if const { ROWS > 4 } && first + 2 <= self.count {
            self.tile::<L, N, 2>(lanes, (first, block, len), rows, tiles);
            first += 2;
        }
        while const { ROWS > 1 } && first < self.count {
            self.tile::<L, N, 1>(lanes, (first, block, len), rows, tiles);
            first += 1;
        }
    }

    /// Adds one block of terms to the sums of rows `first..first + ROWS`.
    #[inline(always)]
    fn tile<L: Lanes, const N: usize, const ROWS: usize>(
        self,
        lanes: L,
        (first, block, len): (usize, usize, usize),
        rows: &(impl Terms<L, N> + ?Sized),
        tiles: &mut impl Tiles<L, N>,
    ) {
        let (mut factors, mut sums) = ([self.factors; ROWS], [[lanes.splat(0.0); N]; ROWS]);
        for row in 0..ROWS {
            factors[row] = &self.factors[(first + row) * self.terms + block..][..len];
            sums[row] = tiles.begin(lanes, first + row, block);
        }
        for term in 0..len {
            let row = rows.row(term);
            for (sums, factors) in sums.iter_mut().zip(&factors) {
                lanes.add_scaled(sums, factors[term], &row);
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            tiles.end(lanes, first + row, sums);
        }
    }
}

/// One block of a strip's rows.
trait Terms<L: Lanes, const N: usize> {
    fn row(&self, term: usize) -> [L::Vector; N];
}

struct Strided<'a, L> {
    lanes: L,
    rows: &'a [f32],
    stride: usize,
    width: usize,
}

impl<L: Lanes, const N: usize> Terms<L, N> for Strided<'_, L> {
    #[inline(always)]
    fn row(&self, term: usize) -> [L::Vector; N] {
        self.lanes.load_row(&self.rows[term * self.stride..][..self.width])
    }
}

impl<L: Lanes, const N: usize> Terms<L, N> for [[L::Vector; N]] {
    #[inline(always)]
    fn row(&self, term: usize) -> [L::Vector; N] {
        self[term]
    }
}

/// Where a strip's sums start from and go to.
trait Tiles<L: Lanes, const N: usize> {
    fn begin(&self, lanes: L, row: usize, block: usize) -> [L::Vector; N];
    fn end(&mut self, lanes: L, row: usize, sums: &[L::Vector; N]);
}

/// A strip of a matrix that is written.
struct Strip<'a> {
    /// From the strip's first column on.
    numbers: &'a mut [f32],
    stride: usize,
    width: usize,
}

impl Strip<'_> {
    #[inline(always)]
    fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.numbers[row * self.stride..][..self.width]
    }
}

struct Store<'a> {
    product: Product<'a>,
    tile: Tile,
    out: &'a mut [f32],
    resume: bool,
}

struct Storing<'a> {
    out: Strip<'a>,
    resume: bool,
}

impl<L: Lanes, const N: usize> Tiles<L, N> for Storing<'_> {
    #[inline(always)]
    fn begin(&self, lanes: L, row: usize, block: usize) -> [L::Vector; N] {
        match self.resume || block > 0 {
            true => lanes.load_row(&self.out.numbers[row * self.out.stride..][..self.out.width]),
            false => [lanes.splat(0.0); N],
        }
    }

    #[inline(always)]
    fn end(&mut self, _: L, row: usize, sums: &[L::Vector; N]) {
        L::store_row(*sums, self.out.row_mut(row));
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
        let out = Strip { numbers: &mut self.out[start..], stride: self.product.columns, width };
        let mut tiles = Storing { out, resume: self.resume };
        self.product.in_tiles::<L, N, ROWS>(lanes, (start, width, self.tile), &mut tiles);
    }
}

struct Descend<'a> {
    product: Product<'a>,
    tile: Tile,
    weights: &'a mut [f32],
    rate: f32,
    finite: bool,
}

struct Descending<'a, L: Lanes> {
    weights: Strip<'a>,
    rate: f32,
    total: L::Vector,
}

impl<L: Lanes, const N: usize> Tiles<L, N> for Descending<'_, L> {
    #[inline(always)]
    fn begin(&self, lanes: L, _: usize, _: usize) -> [L::Vector; N] {
        [lanes.splat(0.0); N]
    }

    #[inline(always)]
    fn end(&mut self, lanes: L, row: usize, gradient: &[L::Vector; N]) {
        lanes.descend(self.weights.row_mut(row), self.rate, gradient, &mut self.total);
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
        let weights =
            Strip { numbers: &mut self.weights[start..], stride: self.product.columns, width };
        let mut tiles = Descending::<L> { weights, rate: self.rate, total: lanes.splat(0.0) };
        self.product.in_tiles::<L, N, ROWS>(lanes, (start, width, self.tile), &mut tiles);
        self.finite &= L::is_finite(tiles.total);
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
        for columns in (1..=75).chain([81, 100, 128, 129, 143, 200]) {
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
                (37, 70),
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
