//! Dense products for one sample or one neuron, where each weight is used once.

use super::lanes::{Lanes, Strips, Tile, cover};
use super::{Finite, with_simd};

/// Writes `factors[0] * rows[0] + factors[1] * rows[1] + ...` to `out`, which is as long as a row.
/// With `resume`, each chain goes on from what is there.
#[inline(never)]
pub(crate) fn accumulate(factors: &[f32], rows: &[f32], out: &mut [f32], resume: bool) {
    let columns = out.len();
    cover(&mut Accumulate { factors, rows, out, resume }, columns, Tile::Wide);
}

/// Subtracts `rate * factors[r] * row` from each row `r` of `weights`. False means that a weight
/// may no longer be finite.
#[inline(never)]
pub(crate) fn descend(factors: &[f32], row: &[f32], weights: &mut [f32], rate: f32) -> bool {
    let mut descend = Descend { factors, row, weights, rate, finite: true };
    cover(&mut descend, row.len(), Tile::Wide);
    descend.finite
}

/// [`descend`] for one factor, which needs no strips. Its chains start from 0 too, or a
/// weight of -0 would lose its sign here alone.
#[inline]
pub(crate) fn descend_along(row: &[f32], factor: f32, weights: &mut [f32], rate: f32) -> bool {
    with_simd!(_ => {
        let mut finite = Finite::default();
        for (weight, value) in weights.iter_mut().zip(row) {
            *weight = finite.see(factor.mul_add(*value, 0.0).mul_add(-rate, *weight));
        }
        finite.holds()
    })
}

/// Evaluates `$body` for the `$index` of each of `$factors`, but skips most that are zero.
macro_rules! each_non_zero {
    ($lanes:expr, $factors:expr, |$index:ident| $body:expr) => {{
        let factors: &[f32] = $factors;
        if factors.len() < 8 {
            for $index in 0..factors.len() {
                $body;
            }
        } else {
            for (block, factors) in factors.chunks(64).enumerate() {
                let mut active = $lanes.non_zero(factors);
                while active != 0 {
                    let $index = 64 * block + active.trailing_zeros() as usize;
                    active &= active - 1;
                    $body;
                }
            }
        }
    }};
}

struct Accumulate<'a> {
    factors: &'a [f32],
    rows: &'a [f32],
    out: &'a mut [f32],
    resume: bool,
}

impl Strips for Accumulate<'_> {
    #[inline(always)]
    fn strip<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        start: usize,
        width: usize,
    ) {
        let (factors, rows, columns) = (self.factors, self.rows, self.out.len());
        let out = &mut self.out[start..start + width];
        let mut sums = if self.resume { lanes.load_row(out) } else { [lanes.splat(0.0); N] };
        each_non_zero!(lanes, factors, |term| {
            let at = term * columns + start;
            lanes.add_scaled(&mut sums, factors[term], &lanes.load_row(&rows[at..at + width]));
        });
        L::store_row(sums, out);
    }
}

struct Descend<'a> {
    factors: &'a [f32],
    row: &'a [f32],
    weights: &'a mut [f32],
    rate: f32,
    finite: bool,
}

impl Strips for Descend<'_> {
    #[inline(always)]
    fn strip<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        start: usize,
        width: usize,
    ) {
        let (factors, weights, rate) = (self.factors, &mut *self.weights, self.rate);
        let (columns, row) = (self.row.len(), lanes.load_row::<N>(&self.row[start..start + width]));
        let mut total = lanes.splat(0.0);
        each_non_zero!(lanes, factors, |index| {
            let (at, mut gradient) = (index * columns + start, [lanes.splat(0.0); N]);
            lanes.add_scaled(&mut gradient, factors[index], &row);
            lanes.descend(&mut weights[at..at + width], rate, &gradient, &mut total);
        });
        self.finite &= L::is_finite(total);
    }
}
