//! Between one row per neuron and one row per sample.

use fearless_simd::{Simd, f32x4, f32x8, prelude::*};

use super::with_simd;

/// Writes the `rows` by `columns` matrix `from` to `to`, turned, with its rows `stride` apart.
#[inline]
pub(crate) fn transpose(from: &[f32], rows: usize, columns: usize, to: &mut [f32], stride: usize) {
    if columns == 1 || rows == 1 && stride == 1 {
        return match from {
            [only] => to[0] = *only,
            _ => to[..from.len()].copy_from_slice(from),
        };
    }
    turn(from, rows, columns, to, stride);
}

#[inline(never)]
fn turn(from: &[f32], rows: usize, columns: usize, to: &mut [f32], stride: usize) {
    with_simd!(simd => in_tiles(simd, from, rows, columns, to, stride));
}

#[inline(always)]
fn in_tiles<S: Simd>(
    simd: S,
    from: &[f32],
    rows: usize,
    columns: usize,
    to: &mut [f32],
    stride: usize,
) {
    let mut row = 0;
    if columns >= 4 {
        // Sixteen rows at a time fill whole cache lines of `to`, whatever its stride.
        row = rows / 16 * 16;
        // Long rows of `to` crowd each other out of the cache, so only a few are begun at once.
        let most = if stride > 128 { 16 } else { columns };
        for first in (0..columns).step_by(most).map(|first| first.min(columns - 4)) {
            for row in (0..row).step_by(16) {
                let which = first..columns.min(first + most);
                band::<S, 16>(
                    simd,
                    &from[row * columns..],
                    (columns, which),
                    &mut to[row..],
                    stride,
                );
            }
        }
        while row < rows && rows >= 8 {
            row = row.min(rows - 8);
            band::<S, 8>(
                simd,
                &from[row * columns..],
                (columns, 0..columns),
                &mut to[row..],
                stride,
            );
            row += 8;
        }
        while row < rows && rows >= 4 {
            row = row.min(rows - 4);
            band::<S, 4>(
                simd,
                &from[row * columns..],
                (columns, 0..columns),
                &mut to[row..],
                stride,
            );
            row += 4;
        }
    }
    // What is left is at most three rows or three columns; the long side is the inner loop.
    if columns < rows - row {
        for column in 0..columns {
            let to = to[column * stride..][..rows].iter_mut();
            to.zip(from.chunks_exact(columns)).for_each(|(to, row)| *to = row[column]);
        }
        return;
    }
    for row in row..rows {
        let to = to[row..].chunks_mut(stride);
        to.zip(&from[row * columns..][..columns]).for_each(|(to, value)| to[0] = *value);
    }
}

/// Turns some columns of `ROWS` rows, four at a time. The last four may overlap those before them.
#[inline(always)]
fn band<S: Simd, const ROWS: usize>(
    simd: S,
    from: &[f32],
    (columns, which): (usize, std::ops::Range<usize>),
    to: &mut [f32],
    stride: usize,
) {
    let mut lines = [from; ROWS];
    for (row, line) in lines.iter_mut().enumerate() {
        *line = &from[row * columns..][..columns];
    }
    let mut column = which.start;
    while column < which.end {
        column = column.min(columns - 4);
        let (first, rest) = to[column * stride..].split_at_mut(stride);
        let (second, rest) = rest.split_at_mut(stride);
        let (third, fourth) = rest.split_at_mut(stride);
        let outs =
            [&mut first[..ROWS], &mut second[..ROWS], &mut third[..ROWS], &mut fourth[..ROWS]];
        for eight in 0..ROWS.div_ceil(8) {
            let rows = std::array::from_fn(|row| lines[(8 * eight + row) % ROWS]);
            let turned = four_columns(simd, rows, column);
            for index in 0..4 {
                match ROWS {
                    4 => turned[index].split().0.store_slice(outs[index]),
                    _ => turned[index].store_slice(&mut outs[index][8 * eight..][..8]),
                }
            }
        }
        column += 4;
    }
}

/// Columns `first..first + 4` of eight rows.
#[inline(always)]
pub(super) fn four_columns<S: Simd>(simd: S, rows: [&[f32]; 8], first: usize) -> [f32x8<S>; 4] {
    let mut pairs = [f32x8::splat(simd, 0.0); 4];
    for (row, pair) in pairs.iter_mut().enumerate() {
        let low = f32x4::from_slice(simd, &rows[row][first..first + 4]);
        *pair = low.combine(f32x4::from_slice(simd, &rows[row + 4][first..first + 4]));
    }
    let (ac_low, ac_high) = interleave_halves(pairs[0], pairs[2]);
    let (bd_low, bd_high) = interleave_halves(pairs[1], pairs[3]);
    let (first, second) = interleave_halves(ac_low, bd_low);
    let (third, fourth) = interleave_halves(ac_high, bd_high);
    [first, second, third, fourth]
}

/// Interleaves each half by itself. Spelled this way, it compiles to two instructions.
#[inline(always)]
fn interleave_halves<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> (f32x8<S>, f32x8<S>) {
    let (low, high) = a.interleave(b);
    let (low, high) = (low.split(), high.split());
    (low.0.combine(high.0), low.1.combine(high.1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_element_lands_in_its_place() {
        for (rows, columns) in
            (1..40).chain([130, 149]).flat_map(|rows| (1..38).map(move |columns| (rows, columns)))
        {
            let from: Vec<f32> = (0..rows * columns).map(|at| at as f32).collect();
            let stride = rows + 3;
            let mut to = vec![-1.0; (columns - 1) * stride + rows];
            super::transpose(&from, rows, columns, &mut to, stride);
            assert!((0..from.len()).all(|at| to[at % columns * stride + at / columns] == from[at]));
            assert_eq!(to.iter().filter(|&&value| value >= 0.0).count(), from.len());
        }
    }
}
