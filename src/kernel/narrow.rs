//! Dense products with too few columns for a vector, such as a sample's way back through a layer.
//!
//! A vector holds eight rows' chains instead, so the factors are turned as they are read.

use fearless_simd::{Simd, f32x8, prelude::*};

use super::dense::Product;
use super::transpose::four_columns;
use super::with_simd;

pub(super) const MAX_COLUMNS: usize = 3;

/// As [`Product::store`].
#[inline(never)]
pub(super) fn store(product: Product<'_>, out: &mut [f32], resume: bool) {
    if !resume {
        out.fill(0.0);
    }
    with_simd!(simd => match product.columns {
        1 => add::<_, 1>(simd, product, out),
        2 => add::<_, 2>(simd, product, out),
        _ => add::<_, MAX_COLUMNS>(simd, product, out),
    });
}

#[inline(always)]
fn add<S: Simd, const COLUMNS: usize>(simd: S, product: Product<'_>, out: &mut [f32]) {
    let Product { mut factors, terms, .. } = product;
    let rows = &product.rows.as_chunks::<COLUMNS>().0[..terms];
    let mut out = out.as_chunks_mut::<COLUMNS>().0;
    // A single column needs two tiles side by side, or each multiply-add would wait for the last.
    while COLUMNS == 1
        && let Some(sums) = out.split_off_mut(..16)
    {
        add_tiles::<S, COLUMNS, 2>(simd, factors, rows, sums);
        factors = &factors[16 * terms..];
    }
    while let Some(sums) = out.split_off_mut(..8) {
        add_tiles::<S, COLUMNS, 1>(simd, factors, rows, sums);
        factors = &factors[8 * terms..];
    }
    for (index, sums) in out.iter_mut().enumerate() {
        let mut chains = *sums;
        for (factor, row) in factors[index * terms..].iter().zip(rows) {
            for (chain, value) in chains.iter_mut().zip(row) {
                *chain = factor.mul_add(*value, *chain);
            }
        }
        *sums = chains;
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indices of constant range unroll")]
fn add_tiles<S: Simd, const COLUMNS: usize, const TILES: usize>(
    simd: S,
    factors: &[f32],
    rows: &[[f32; COLUMNS]],
    out: &mut [[f32; COLUMNS]],
) {
    let (terms, out) = (rows.len(), &mut out[..8 * TILES]);
    let (mut lines, mut rest) = ([[factors; 8]; TILES], factors);
    let mut sums = [[f32x8::splat(simd, 0.0); COLUMNS]; TILES];
    for tile in 0..TILES {
        for line in &mut lines[tile] {
            (*line, rest) = rest.split_at(terms);
        }
        for column in 0..COLUMNS {
            sums[tile][column] = f32x8::from_fn(simd, |lane| out[8 * tile + lane][column]);
        }
    }
    macro_rules! add_term {
        ($tile:expr, $factors:expr, $row:expr) => {
            for column in 0..COLUMNS {
                let value = f32x8::splat(simd, $row[column]);
                sums[$tile][column] = $factors.mul_add_precise(value, sums[$tile][column]);
            }
        };
    }
    let mut term = 0;
    while term + 4 <= terms {
        for tile in 0..TILES {
            let turned = four_columns(simd, lines[tile], term);
            for index in 0..4 {
                add_term!(tile, turned[index], rows[term..term + 4][index]);
            }
        }
        term += 4;
    }
    for term in term..terms {
        for tile in 0..TILES {
            let turned = f32x8::from_fn(simd, |lane| lines[tile][lane][term]);
            add_term!(tile, turned, rows[term]);
        }
    }
    for tile in 0..TILES {
        for column in 0..COLUMNS {
            for (lane, sum) in sums[tile][column].to_array().into_iter().enumerate() {
                out[8 * tile + lane][column] = sum;
            }
        }
    }
}
