//! Products with a sparse matrix whose rows are lists of indices.

use fearless_simd::{Simd, f32x8, prelude::*};

use super::lanes::{Lanes, Strips, Tile, cover};
use super::math::{add_lanes, add_lanes_of_four};
use super::with_simd;

/// Consecutive lists that pick rows of a matrix.
#[derive(Clone, Copy)]
pub(crate) struct Picks<'a> {
    /// One more than there are lists. Only differences matter.
    pub starts: &'a [u32],
    /// The lists, end to end.
    pub indices: &'a [u32],
    /// Rows of `columns` numbers.
    pub rows: &'a [f32],
    pub columns: usize,
}

impl Picks<'_> {
    /// Some of the lists.
    #[inline]
    pub fn lists(self, lists: std::ops::Range<usize>) -> Self {
        let [start, end] = [lists.start, lists.end].map(|list| self.starts[list] - self.starts[0]);
        let indices = &self.indices[start as usize..end as usize];
        Self { starts: &self.starts[lists.start..=lists.end], indices, ..self }
    }

    /// Writes the sum of the rows that each list picks, times their `weights`, to its row of `out`.
    /// With `resume`, each chain goes on from what is there.
    #[inline(never)]
    pub fn accumulate(self, weights: &[f32], out: &mut [f32], resume: bool) {
        cover(&mut Accumulate { picks: self, weights, out, resume }, self.columns, Tile::Wide);
    }

    /// The other way: adds each list's row of `self.rows`, times the `weights`, to the rows of `out`
    /// that it picks. Each of those is a chain in the order of the lists.
    #[inline(never)]
    pub fn scatter(self, weights: &[f32], out: &mut [f32]) {
        cover(&mut Scatter { picks: self, weights, out }, self.columns, Tile::Wide);
    }

    /// For each pick, the dot product of its row with its list's row of `others`: eight
    /// interleaved chains, then what is left over, in order.
    #[inline(never)]
    pub fn dots(self, others: &[f32], out: &mut [f32]) {
        with_simd!(simd => match self.columns {
            // With the length known, a row takes no loop.
            1 => self.dots_by_list(simd, 1, others, out),
            2 => self.dots_by_list(simd, 2, others, out),
            3 => self.dots_by_list(simd, 3, others, out),
            4 => self.dots_by_list(simd, 4, others, out),
            16 => self.dots_by_list(simd, 16, others, out),
            32 => self.dots_by_list(simd, 32, others, out),
            64 => self.dots_by_list(simd, 64, others, out),
            columns => self.dots_by_list(simd, columns, others, out),
        });
    }

    /// The same, if each pick has a row of `others` to itself.
    #[inline(never)]
    pub fn dots_in_pairs(self, others: &[f32], out: &mut [f32]) {
        let pairs = out.iter_mut().zip(self.indices);
        with_simd!(simd => match self.columns {
            1 => for ((out, &index), other) in pairs.zip(others.chunks_exact(1)) {
                [*out] = self.dots_of(simd, [index], other);
            },
            columns => for ((out, &index), other) in pairs.zip(others.chunks_exact(columns)) {
                [*out] = self.dots_of(simd, [index], other);
            },
        });
    }

    #[inline(always)]
    fn dots_by_list<S: Simd>(self, simd: S, columns: usize, others: &[f32], out: &mut [f32]) {
        for (list, other) in others.chunks_exact(columns).enumerate() {
            let (indices, out) = (&self.indices[self.range(list)], &mut out[self.range(list)]);
            if other.iter().all(|&value| value == 0.0) {
                out.fill(0.0);
            } else if let [other] = *other {
                let picks = indices.iter().zip(out);
                picks
                    .for_each(|(&index, out)| *out = self.rows[index as usize].mul_add(other, 0.0));
            } else if columns <= 4 || indices.len() < 4 {
                for (&index, out) in indices.iter().zip(out) {
                    [*out] = self.dots_of(simd, [index], other);
                }
            } else {
                // The last four may overlap those before them.
                for first in (0..indices.len()).step_by(4).map(|at| at.min(indices.len() - 4)) {
                    let picks = std::array::from_fn(|pick| indices[first..first + 4][pick]);
                    out[first..first + 4]
                        .copy_from_slice(&self.dots_of::<S, 4>(simd, picks, other));
                }
            }
        }
    }

    /// For one pick or four.
    #[inline(always)]
    fn dots_of<S: Simd, const N: usize>(
        &self,
        simd: S,
        picks: [u32; N],
        other: &[f32],
    ) -> [f32; N] {
        let mut rows = [other; N];
        for index in 0..N {
            let at = picks[index] as usize * other.len();
            rows[index] = &self.rows[at..at + other.len()];
        }
        let (eights, rest) = other.as_chunks::<8>();
        let mut dots = [0.0; N];
        if !eights.is_empty() {
            let mut lanes = [f32x8::splat(simd, 0.0); N];
            for (at, eight) in eights.iter().enumerate() {
                let eight = f32x8::load_array_ref(simd, eight);
                for index in 0..N {
                    let row = f32x8::load_array_ref(simd, &rows[index].as_chunks::<8>().0[at]);
                    lanes[index] = row.mul_add_precise(eight, lanes[index]);
                }
            }
            match lanes[..] {
                [a, b, c, d] => dots.copy_from_slice(&add_lanes_of_four([a, b, c, d])),
                _ => dots[0] = add_lanes(lanes[0].to_array()),
            }
        }
        for at in other.len() - rest.len()..other.len() {
            for index in 0..N {
                dots[index] = rows[index][at].mul_add(other[at], dots[index]);
            }
        }
        dots
    }

    #[inline(always)]
    fn range(&self, list: usize) -> std::ops::Range<usize> {
        let at = |list: usize| (self.starts[list] - self.starts[0]) as usize;
        at(list)..at(list + 1)
    }
}

struct Accumulate<'a> {
    picks: Picks<'a>,
    weights: &'a [f32],
    out: &'a mut [f32],
    resume: bool,
}

impl Accumulate<'_> {
    #[inline(always)]
    fn each_tile<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        strip: (usize, usize, usize),
    ) {
        let (lists, mut first) = (self.picks.starts.len() - 1, 0);
        while const { L::WIDTH * N == 1 } && first + 4 <= lists {
            self.tile::<L, N, 4>(lanes, first, strip);
            first += 4;
        }
        while const { ROWS >= 3 } && first + 3 <= lists {
            self.tile::<L, N, 3>(lanes, first, strip);
            first += 3;
        }
        for first in first..lists {
            self.tile::<L, N, 1>(lanes, first, strip);
        }
    }

    /// Takes the chains of `LISTS` lists side by side while they all last, as one alone would wait
    /// for each multiply-add.
    #[inline(always)]
    fn tile<L: Lanes, const N: usize, const LISTS: usize>(
        &mut self,
        lanes: L,
        first: usize,
        (start, width, columns): (usize, usize, usize),
    ) {
        let (picks, rows) = (self.picks, &self.picks.rows[start.min(self.picks.rows.len())..]);
        let out = &mut self.out[first * columns + start..];
        let (mut terms, mut sums) = ([(&[][..], &[][..]); LISTS], [[lanes.splat(0.0); N]; LISTS]);
        let mut shortest = usize::MAX;
        for list in 0..LISTS {
            let range = picks.range(first + list);
            shortest = shortest.min(range.len());
            terms[list] = (&picks.indices[range.clone()], &self.weights[range]);
            if self.resume {
                sums[list] = lanes.load_row::<N>(&out[list * columns..][..width]);
            }
        }
        macro_rules! add_term {
            ($list:expr, $index:expr, $weight:expr) => {{
                let at = $index as usize * columns;
                lanes.add_scaled(&mut sums[$list], $weight, &lanes.load_row(&rows[at..at + width]));
            }};
        }
        let mut heads = terms;
        for (indices, weights) in &mut heads {
            (*indices, *weights) = (&indices[..shortest], &weights[..shortest]);
        }
        for at in 0..shortest {
            for (list, (indices, weights)) in heads.iter().enumerate() {
                add_term!(list, indices[at], weights[at]);
            }
        }
        for (list, (indices, weights)) in terms.iter().enumerate() {
            for (&index, &weight) in indices[shortest..].iter().zip(&weights[shortest..]) {
                add_term!(list, index, weight);
            }
            L::store_row(sums[list], &mut out[list * columns..][..width]);
        }
    }
}

impl Strips for Accumulate<'_> {
    #[inline(always)]
    fn strip<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        start: usize,
        width: usize,
    ) {
        let mut this = Accumulate { out: &mut *self.out, ..*self };
        // Knowing the length of a row spares each term a product and a check. Knowing that it fits
        // 32 bits still spares a check for overflow.
        match (this.picks.columns as u32 as usize, N * L::WIDTH) {
            (columns, whole) if columns == whole => {
                this.each_tile::<L, N, ROWS>(lanes, (0, whole, whole))
            }
            (columns, _) => this.each_tile::<L, N, ROWS>(lanes, (start, width, columns)),
        }
    }
}

struct Scatter<'a> {
    picks: Picks<'a>,
    weights: &'a [f32],
    out: &'a mut [f32],
}

impl Strips for Scatter<'_> {
    #[inline(always)]
    fn strip<L: Lanes, const N: usize, const ROWS: usize>(
        &mut self,
        lanes: L,
        start: usize,
        width: usize,
    ) {
        let (picks, all_weights, out) = (self.picks, self.weights, &mut self.out[start..]);
        for (list, row) in picks.rows.chunks_exact(picks.columns).enumerate() {
            let row = &row[start..][..width];
            if row.iter().all(|&value| value == 0.0) {
                continue;
            }
            let (row, range) = (lanes.load_row::<N>(row), picks.range(list));
            for (&index, &weight) in picks.indices[range.clone()].iter().zip(&all_weights[range]) {
                let at = index as usize * picks.columns;
                let mut sums = lanes.load_row::<N>(&out[at..at + width]);
                lanes.add_scaled(&mut sums, weight, &row);
                L::store_row(sums, &mut out[at..at + width]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::random::Stream;

    #[test]
    fn every_width_matches_scalar_chains_bit_for_bit() {
        const LISTS: usize = 13;
        let mut stream = Stream::new(1, "test");
        for columns in (1..=34).chain([48, 64, 75, 128, 150]) {
            let (mut starts, mut indices) = (vec![5], Vec::new());
            for _ in 0..LISTS {
                let share = stream.unit();
                indices.extend((0..LISTS as u32).filter(|_| stream.unit() < share));
                starts.push(5 + indices.len() as u32);
            }
            let mut draw = |len: usize| -> Vec<f32> {
                (0..len).map(|_| (stream.unit() as f32 - 0.3).max(0.0)).collect()
            };
            let (rows, others) = (draw(LISTS * columns), draw(LISTS * columns));
            let weights = draw(indices.len());
            let picks = Picks { starts: &starts, indices: &indices, rows: &rows, columns };

            let (mut gathered, mut scattered, mut dots) = (others.clone(), others.clone(), vec![]);
            for (list, at) in
                (0..LISTS).flat_map(|list| picks.range(list).map(move |at| (list, at)))
            {
                let (own, picked) = (list * columns, indices[at] as usize * columns);
                let (mut lanes, whole) = ([0.0; 8], columns / 8 * 8);
                let term = |sum, c: usize| rows[picked + c].mul_add(others[own + c], sum);
                (0..whole).for_each(|c| lanes[c % 8] = term(lanes[c % 8], c));
                dots.push((whole..columns).fold(add_lanes(lanes), term));
                for c in 0..columns {
                    gathered[own + c] = weights[at].mul_add(rows[picked + c], gathered[own + c]);
                    scattered[picked + c] =
                        weights[at].mul_add(rows[own + c], scattered[picked + c]);
                }
            }
            let mut ours = [others.clone(), others.clone(), vec![1.0; indices.len()]];
            picks.accumulate(&weights, &mut ours[0], true);
            picks.scatter(&weights, &mut ours[1]);
            picks.dots(&others, &mut ours[2]);
            assert_eq!(ours, [gathered, scattered, dots], "{columns} columns");

            let [resumed, fresh, _] = &mut ours;
            resumed.fill(0.0);
            picks.accumulate(&weights, resumed, true);
            picks.accumulate(&weights, fresh, false);
            assert_eq!(resumed, fresh, "{columns} columns");
        }
    }
}
