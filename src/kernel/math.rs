//! Scalar functions without branches, so that a loop over them vectorises and keeps its bits.

use fearless_simd::{Simd, f32x8, prelude::*};

use super::with_simd;

/// `e` to the power `x`, to 2 units in the last place, with the same bits on every processor.
///
/// `f32::exp` may differ between systems, so use this one in your own functions. Results below
/// the smallest normal number are 0.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    const LOWEST: f32 = -87.33;
    const HIGHEST: f32 = 88.722_83;
    // Adding it leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = 0.693_359_4;
    const LN_2_LOW: f32 = -2.121_944_4e-4;

    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let whole = rounded - ROUNDER;
    let rest = whole.mul_add(-LN_2_LOW, whole.mul_add(-LN_2_HIGH, x));
    // Taylor's series to the seventh power, paired up to shorten the chain of dependencies.
    let square = rest * rest;
    let low = rest.mul_add(1.0 / 6.0, 0.5);
    let middle = rest.mul_add(1.0 / 120.0, 1.0 / 24.0);
    let high = rest.mul_add(1.0 / 5040.0, 1.0 / 720.0);
    let series = square.mul_add(square.mul_add(square.mul_add(high, middle), low), rest) + 1.0;
    let power = f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23));
    // A NaN fails both comparisons and comes out of the product.
    let beyond = if x < LOWEST { 0.0 } else { x * f32::INFINITY };
    let is_within = (LOWEST <= x, x <= HIGHEST);
    if is_within.0 & is_within.1 { power } else { beyond }
}

/// The hyperbolic tangent, with the same bits on every processor.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    // Near zero the closed form cancels, so the series takes over.
    let square = x * x;
    let series = square.mul_add(62.0 / 2835.0, -17.0 / 315.0).mul_add(square, 2.0 / 15.0);
    let near = (x * square).mul_add(series.mul_add(square, -1.0 / 3.0), x);
    let far = (1.0 - 2.0 / (exp(2.0 * x.abs()) + 1.0)).copysign(x);
    if x.abs() < 0.3 { near } else { far }
}

/// Watches numbers for a NaN or infinity, in a way that vectorises with the loop that makes them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Finite(u32);

impl Finite {
    #[inline(always)]
    pub fn all(values: &[f32]) -> bool {
        let mut finite = Self::default();
        values.iter().for_each(|&value| _ = finite.see(value));
        finite.holds()
    }

    /// Gives `value` back.
    #[inline(always)]
    pub fn see(&mut self, value: f32) -> f32 {
        // Only the largest exponent carries into the sign.
        self.0 |= value.abs().to_bits() + (1 << 23);
        value
    }

    #[inline(always)]
    pub fn holds(self) -> bool {
        self.0 >> 31 == 0
    }
}

/// The position of the first NaN or infinity.
#[inline]
pub(crate) fn first_not_finite(values: &[f32]) -> Option<usize> {
    let fine = match values.len() {
        ..16 => Finite::all(values),
        _ => with_simd!(_ => Finite::all(values)),
    };
    if fine { None } else { values.iter().position(|value| !value.is_finite()) }
}

/// Eight at a time, as the order makes no difference. A NaN never wins.
#[inline(always)]
pub(crate) fn largest(values: &[f32]) -> f32 {
    let larger = |most: f32, value: f32| if value > most { value } else { most };
    let (eights, rest) = values.as_chunks::<8>();
    let most = rest.iter().copied().fold(f32::NEG_INFINITY, larger);
    if eights.is_empty() {
        return most;
    }
    let mut lanes = [most; 8];
    for eight in eights {
        lanes = std::array::from_fn(|lane| larger(lanes[lane], eight[lane]));
    }
    let fours: [f32; 4] = std::array::from_fn(|lane| larger(lanes[lane], lanes[lane + 4]));
    larger(larger(fours[0], fours[2]), larger(fours[1], fours[3]))
}

/// Adds up along a batch: eight interleaved sums, then what is left over, in order.
#[inline(always)]
pub(crate) fn sum(values: &[f32]) -> f32 {
    let (eights, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for eight in eights {
        lanes = std::array::from_fn(|lane| lanes[lane] + eight[lane]);
    }
    rest.iter().fold(add_lanes(lanes), |sum, value| sum + value)
}

#[inline(always)]
pub(super) fn add_lanes([a, b, c, d, e, f, g, h]: [f32; 8]) -> f32 {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// [`add_lanes`] of four vectors at once.
#[inline(always)]
pub(super) fn add_lanes_of_four<S: Simd>([a, b, c, d]: [f32x8<S>; 4]) -> [f32; 4] {
    let (a, b, c, d) = (a.split(), b.split(), c.split(), d.split());
    let (ac, bd) = ((a.0 + a.1).interleave(c.0 + c.1), (b.0 + b.1).interleave(d.0 + d.1));
    let (even, odd) = (ac.0 + ac.1).interleave(bd.0 + bd.1);
    (even + odd).to_array()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_tanh_match_f64() {
        for step in -87_300..88_700 {
            let x = step as f32 / 1000.0;
            let exact = f64::from(x).exp();
            assert!((f64::from(exp(x)) / exact - 1.0).abs() < 2.0 * f64::from(f32::EPSILON), "{x}");
            let exact = f64::from(x / 16.0).tanh();
            assert!((f64::from(tanh(x / 16.0)) - exact).abs() <= 1e-6 * exact.abs(), "{x}");
        }
    }

    #[test]
    fn extremes_saturate_and_nan_spreads() {
        assert_eq!([exp(-1e30), exp(0.0), exp(1e30)], [0.0, 1.0, f32::INFINITY]);
        assert_eq!([tanh(-1e30), tanh(f32::INFINITY)], [-1.0, 1.0]);
        assert!(exp(f32::NAN).is_nan() && tanh(f32::NAN).is_nan());
    }
}
