//! One way to write a kernel for sixteen columns at a time, for eight, for four and for one.

use fearless_simd::{Level, Simd, f32x4, f32x8, prelude::*};

/// Vectors side by side in the widest tile: enough chains to hide the latency of an FMA.
const MAX_VECTORS: usize = 8;

pub(super) trait Lanes: Copy {
    type Vector: Copy;
    const WIDTH: usize;

    /// Runs `work` with this instruction set enabled.
    fn enter<T>(self, work: impl FnOnce() -> T) -> T;
    fn splat(self, value: f32) -> Self::Vector;
    fn load(self, from: &[f32]) -> Self::Vector;
    fn store(vector: Self::Vector, to: &mut [f32]);
    /// `a * b + c`, rounded once.
    fn fma(a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn is_finite(vector: Self::Vector) -> bool;
    /// A bit for each of up to 64 values that is not zero. Of fewer than 8, all are set.
    fn non_zero(self, values: &[f32]) -> u64;

    /// The `N` vectors that cover `row`. The last may overlap the one before it; both then compute
    /// the same numbers, which spares a separate path for the remainder.
    #[inline(always)]
    fn load_row<const N: usize>(self, row: &[f32]) -> [Self::Vector; N] {
        let mut vectors = [self.load(&row[row.len() - Self::WIDTH..]); N];
        let whole = &row[..(N - 1) * Self::WIDTH];
        for (index, vector) in vectors[..N - 1].iter_mut().enumerate() {
            *vector = self.load(&whole[index * Self::WIDTH..]);
        }
        vectors
    }

    #[inline(always)]
    fn store_row<const N: usize>(vectors: [Self::Vector; N], row: &mut [f32]) {
        let whole = &mut row[..(N - 1) * Self::WIDTH];
        for (index, vector) in vectors[..N - 1].iter().enumerate() {
            Self::store(*vector, &mut whole[index * Self::WIDTH..]);
        }
        let last = row.len() - Self::WIDTH;
        Self::store(vectors[N - 1], &mut row[last..]);
    }

    /// `sums += factor * row`.
    #[inline(always)]
    fn add_scaled<const N: usize>(
        self,
        sums: &mut [Self::Vector; N],
        factor: f32,
        row: &[Self::Vector; N],
    ) {
        let factor = self.splat(factor);
        for index in 0..N {
            sums[index] = Self::fma(factor, row[index], sums[index]);
        }
    }

    /// `row -= rate * gradient`, and adds the row to `total`, where a NaN or infinity will stay.
    #[inline(always)]
    fn descend<const N: usize>(
        self,
        row: &mut [f32],
        rate: f32,
        gradient: &[Self::Vector; N],
        total: &mut Self::Vector,
    ) {
        let mut weights = self.load_row::<N>(row);
        self.add_scaled(&mut weights, -rate, gradient);
        Self::store_row(weights, row);
        let mut sum = weights[0];
        for weights in &weights[1..] {
            sum = Self::add(sum, *weights);
        }
        *total = Self::add(*total, sum);
    }
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
struct Sixteen<S>(S);

#[derive(Clone, Copy)]
struct Eight<S>(S);

#[derive(Clone, Copy)]
struct Four<S>(S);

#[derive(Clone, Copy)]
struct One<S>(S);

macro_rules! vector_lanes {
    ($lanes:ident, $vector:ty, $width:literal) => {
        impl<S: Simd> Lanes for $lanes<S> {
            type Vector = $vector;
            const WIDTH: usize = $width;

            #[inline(always)]
            fn enter<T>(self, work: impl FnOnce() -> T) -> T {
                self.0.vectorize(work)
            }

            #[inline(always)]
            fn splat(self, value: f32) -> Self::Vector {
                <$vector>::splat(self.0, value)
            }

            #[inline(always)]
            fn load(self, from: &[f32]) -> Self::Vector {
                <$vector>::from_slice(self.0, &from[..$width])
            }

            #[inline(always)]
            fn store(vector: Self::Vector, to: &mut [f32]) {
                vector.store_slice(&mut to[..$width]);
            }

            #[inline(always)]
            fn fma(a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
                a.mul_add_precise(b, c)
            }

            #[inline(always)]
            fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector {
                a + b
            }

            #[inline(always)]
            fn is_finite(vector: Self::Vector) -> bool {
                vector.is_finite().all_true()
            }

            #[inline(always)]
            fn non_zero(self, values: &[f32]) -> u64 {
                if $width < 8 || values.len() != 64 {
                    return non_zero(self.0, values);
                }
                let mut bits = 0;
                for at in (0..64).step_by($width) {
                    bits |= self.load(&values[at..]).simd_ne(0.0).to_bitmask() << at;
                }
                bits
            }
        }
    };
}
#[cfg(target_arch = "x86_64")]
vector_lanes!(Sixteen, fearless_simd::f32x16<S>, 16);
vector_lanes!(Eight, f32x8<S>, 8);
vector_lanes!(Four, f32x4<S>, 4);

#[inline(always)]
fn non_zero<S: Simd>(simd: S, values: &[f32]) -> u64 {
    // The last eight may overlap those before them.
    let Some(last) = values.last_chunk() else { return (1 << values.len()) - 1 };
    let mut bits = 0;
    for eight in values.as_chunks().0.iter().rev() {
        bits = bits << 8 | f32x8::load_array_ref(simd, eight).simd_ne(0.0).to_bitmask();
    }
    bits | f32x8::load_array_ref(simd, last).simd_ne(0.0).to_bitmask() << (values.len() - 8)
}

impl<S: Simd> Lanes for One<S> {
    type Vector = f32;
    const WIDTH: usize = 1;

    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        self.0.vectorize(work)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> f32 {
        value
    }

    #[inline(always)]
    fn load(self, from: &[f32]) -> f32 {
        from[0]
    }

    #[inline(always)]
    fn store(vector: f32, to: &mut [f32]) {
        to[0] = vector;
    }

    #[inline(always)]
    fn fma(a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn add(a: f32, b: f32) -> f32 {
        a + b
    }

    #[inline(always)]
    fn is_finite(vector: f32) -> bool {
        vector.is_finite()
    }

    #[inline(always)]
    fn non_zero(self, values: &[f32]) -> u64 {
        non_zero(self.0, values)
    }
}

/// Work that is done strip by strip of its columns.
pub(super) trait Strips {
    /// Does columns `start..start + width`, which `N` vectors cover, `ROWS` rows at a time if it
    /// can. Implementations are `#[inline(always)]`, so that they get the instruction set.
    fn strip<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        start: usize,
        width: usize,
    );
}

/// The shape of the tiles that a strip is worked in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tile {
    /// As many columns as there are chains to keep busy, so that one row at a time will do.
    Wide,
    /// Fewer columns, and as many rows as the registers hold, which share each load.
    Tall,
}

/// The columns of this processor's widest strip.
#[inline]
pub(crate) fn widest_strip() -> usize {
    #[cfg(target_arch = "x86_64")]
    if Level::new().as_avx512().is_some() {
        return 16 * MAX_VECTORS;
    }
    8 * MAX_VECTORS
}

/// Covers `columns` with strips.
#[inline(always)]
pub(super) fn cover(work: &mut impl Strips, columns: usize, tile: Tile) {
    let level = Level::new();
    #[cfg(target_arch = "x86_64")]
    match (level.as_avx512(), level.as_avx2(), level.as_sse2()) {
        (Some(simd), ..) if columns >= 16 => cover_by_sixteen(Sixteen(simd), work, columns, tile),
        (_, Some(simd), _) => cover_with(simd, work, columns, tile),
        // Without FMA instructions, vectors are no faster than the library's scalar FMA.
        (_, None, Some(simd)) => cover_singly(simd, work, columns),
        (_, None, None) => unreachable!("every x86-64 processor has SSE2"),
    }
    #[cfg(not(target_arch = "x86_64"))]
    fearless_simd::dispatch!(level, simd => cover_with(simd, work, columns, tile));
}

/// Its tiles fit 16 registers.
#[inline(always)]
fn cover_with<S: Simd>(simd: S, work: &mut impl Strips, columns: usize, tile: Tile) {
    match columns {
        0 => return,
        1 => return strip::<_, 1, 8>(One(simd), work, 0, 1),
        2 => return strip::<_, 2, 6>(One(simd), work, 0, 2),
        3 => return strip::<_, 3, 3>(One(simd), work, 0, 3),
        4 => return strip::<_, 1, 8>(Four(simd), work, 0, 4),
        5..8 => return strip::<_, 2, 6>(Four(simd), work, 0, columns),
        8.. => {}
    }
    let lanes = Eight(simd);
    for (start, width) in strips(columns, 8, if tile == Tile::Tall { 2 } else { MAX_VECTORS }) {
        match width.div_ceil(8) {
            1 => strip::<_, 1, 8>(lanes, work, start, width),
            2 => strip::<_, 2, 6>(lanes, work, start, width),
            3 => strip::<_, 3, 3>(lanes, work, start, width),
            4 => strip::<_, 4, 2>(lanes, work, start, width),
            5 => strip::<_, 5, 1>(lanes, work, start, width),
            6 => strip::<_, 6, 1>(lanes, work, start, width),
            7 => strip::<_, 7, 1>(lanes, work, start, width),
            _ => strip::<_, MAX_VECTORS, 1>(lanes, work, start, width),
        }
    }
}

/// Its tiles fit 32 registers.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn cover_by_sixteen(lanes: impl Lanes, work: &mut impl Strips, columns: usize, tile: Tile) {
    for (start, width) in strips(columns, 16, if tile == Tile::Tall { 4 } else { MAX_VECTORS }) {
        match width.div_ceil(16) {
            1 => strip::<_, 1, 8>(lanes, work, start, width),
            2 => strip::<_, 2, 8>(lanes, work, start, width),
            3 => strip::<_, 3, 6>(lanes, work, start, width),
            4 => strip::<_, 4, 6>(lanes, work, start, width),
            5 => strip::<_, 5, 1>(lanes, work, start, width),
            6 => strip::<_, 6, 1>(lanes, work, start, width),
            7 => strip::<_, 7, 1>(lanes, work, start, width),
            _ => strip::<_, MAX_VECTORS, 1>(lanes, work, start, width),
        }
    }
}

/// The start and width of each strip of up to `vectors` vectors of `lanes` columns.
#[inline(always)]
fn strips(columns: usize, lanes: usize, vectors: usize) -> impl Iterator<Item = (usize, usize)> {
    let (most, mut end) = (lanes * vectors, 0);
    std::iter::from_fn(move || {
        let width = match columns - end {
            0 => return None,
            rest if rest <= most => rest,
            // A remainder too short for a vector takes one from the strip before it.
            rest if rest < most + lanes => most - lanes,
            _ => most,
        };
        end += width;
        Some((end - width, width))
    })
}

#[cfg(target_arch = "x86_64")]
#[cold]
fn cover_singly<S: Simd>(simd: S, work: &mut impl Strips, columns: usize) {
    (0..columns).for_each(|start| work.strip::<_, 1, 1>(One(simd), start, 1));
}

#[inline(always)]
fn strip<L: Lanes, const N: usize, const ROWS: usize>(
    lanes: L,
    work: &mut impl Strips,
    start: usize,
    width: usize,
) {
    lanes.enter(
        #[inline(always)]
        move || {
            // Spelling the range out lets the compiler drop bounds checks.
            let width = width.clamp(L::WIDTH.max((N - 1) * L::WIDTH + 1), N * L::WIDTH);
            // Fewer than eight columns are one strip.
            work.strip::<L, N, ROWS>(lanes, if L::WIDTH < 8 { 0 } else { start }, width);
        },
    );
}
