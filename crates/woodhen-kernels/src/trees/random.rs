//! Random cuts, for extremely randomised trees: up to eight columns at once, one in each SIMD lane.

use fearless_simd::{f64x8, prelude::*};

use super::{
    ranks::{LANES, Lane, for_lanes, gather},
    tally::{Impurity, Item, Tally},
};
use crate::{dispatch, matrix::Dense, with_floats};

/// The most rows whose cells are held at once. A larger node is read twice.
const BLOCK: usize = 4096;

/// A threshold that was drawn for one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RandomCut {
    /// Numbers above this go right.
    pub threshold: f64,
    /// Whether missing cells go right, if the node has any.
    pub missing_right: Option<bool>,
}

impl RandomCut {
    /// Draws evenly between the least and the greatest value, and puts missing cells on a random side. There
    /// is no cut if all the cells are alike.
    #[inline(always)]
    pub fn draw(low: f64, high: f64, has_missing: bool, luck: u64) -> Option<Self> {
        if low > high || (low == high && !has_missing) {
            return None;
        }
        let share = (luck >> 11) as f64 / (1_u64 << 53) as f64;
        let (threshold, missing_right) = match low.max(f64::MIN) * (1.0 - share) + high.min(f64::MAX) * share
        {
            _ if low == high => (f64::INFINITY, true),
            drawn => (if (low..high).contains(&drawn) { drawn } else { low + 0.0 }, luck & 1 == 1),
        };
        Some(Self { threshold, missing_right: has_missing.then_some(missing_right) })
    }

    /// Whether a cell goes to the right.
    #[inline(always)]
    pub fn sends_right(self, value: f64) -> bool {
        (value > self.threshold) | ((self.missing_right == Some(true)) & value.is_nan())
    }
}

/// A cut for each lane that has one, with what [`Tally::judge`] says of it.
pub type Judged = [Option<(RandomCut, (f64, f64))>; LANES];

/// The buffers for judging random cuts of a dense matrix.
#[derive(Default)]
pub struct RandomSearch {
    cells: Vec<[f64; LANES]>,
    /// By channel, what goes left.
    sums: Vec<[f64; LANES]>,
}

impl RandomSearch {
    /// Draws a cut of each lane's column by its `luck`. `tally` is of these `items`.
    pub fn judge(
        &mut self,
        matrix: &Dense,
        tally: &Tally,
        items: &[Item],
        lanes: &[Lane],
        luck: &[u64; LANES],
    ) -> Judged {
        assert!((1..=LANES).contains(&lanes.len()));
        self.cells.resize(self.cells.len().max(items.len().min(BLOCK)), [0.0; LANES]);
        self.sums.clear();
        self.sums.resize(tally.totals.len(), [0.0; LANES]);
        dispatch!(simd => {
            let cuts = self.draw(simd, matrix, items, lanes, luck);
            self.add_up(simd, matrix, tally, items, lanes, &cuts);
            let (gains, weights) = tally.gain(#[inline(always)] |channel| f64x8::load_array(simd, self.sums[channel]));
            let (gains, weights, mut judged) = (gains.to_array(), weights.to_array(), [None; LANES]);
            for lane in 0..LANES {
                judged[lane] = cuts[lane].map(|cut| (cut, (gains[lane], weights[lane])));
            }
            judged
        })
    }

    #[inline(never)]
    fn read(&mut self, matrix: &Dense, items: &[Item], lanes: &[Lane]) {
        with_floats!(matrix.values(), values => {
            for_lanes!(lanes.len(), gather::<_, _>(values, matrix.n_columns(), items, lanes, &mut self.cells))
        });
    }

    #[inline(always)]
    fn draw<S: Simd>(
        &mut self,
        simd: S,
        matrix: &Dense,
        items: &[Item],
        lanes: &[Lane],
        luck: &[u64; LANES],
    ) -> [Option<RandomCut>; LANES] {
        let (mut low, mut high) = (f64x8::splat(simd, f64::INFINITY), f64x8::splat(simd, f64::NEG_INFINITY));
        let mut is_complete = low.simd_eq(low);
        for block in items.chunks(BLOCK) {
            self.read(matrix, block, lanes);
            for cells in &self.cells[..block.len()] {
                let cells = f64x8::load_array_ref(simd, cells);
                (low, high) =
                    (cells.simd_lt(low).select(cells, low), high.simd_lt(cells).select(cells, high));
                is_complete &= cells.simd_eq(cells);
            }
        }
        let (low, high, complete, mut cuts) =
            (low.to_array(), high.to_array(), is_complete.to_bitmask(), [None; LANES]);
        for lane in 0..lanes.len().min(LANES) {
            cuts[lane] = RandomCut::draw(low[lane], high[lane], complete >> lane & 1 == 0, luck[lane]);
        }
        cuts
    }

    #[inline(always)]
    fn add_up<S: Simd>(
        &mut self,
        simd: S,
        matrix: &Dense,
        tally: &Tally,
        items: &[Item],
        lanes: &[Lane],
        cuts: &[Option<RandomCut>; LANES],
    ) {
        // A missing cell stands in as a number on its side.
        let (mut thresholds, mut stand_ins) = ([0.0; LANES], [f64::NEG_INFINITY; LANES]);
        for lane in 0..LANES {
            thresholds[lane] = cuts[lane].map_or(0.0, |cut| cut.threshold);
            if cuts[lane].is_some_and(|cut| cut.missing_right == Some(true)) {
                stand_ins[lane] = f64::NAN;
            }
        }
        let (thresholds, stand_ins) =
            (f64x8::load_array(simd, thresholds), f64x8::load_array(simd, stand_ins));
        let (zero, is_numeric) = (f64x8::splat(simd, 0.0), tally.impurity == Impurity::Variance);
        let (mut weight, mut deviation, mut rows) = (zero, zero, zero);
        for (first, block) in (0..).step_by(BLOCK).zip(items.chunks(BLOCK)) {
            if items.len() > BLOCK {
                self.read(matrix, block, lanes);
            }
            for (at, (item, cells)) in block.iter().zip(&self.cells).enumerate() {
                let cells = f64x8::load_array_ref(simd, cells);
                let left = cells.simd_eq(cells).select(cells, stand_ins).simd_le(thresholds);
                let own = left.select(f64x8::splat(simd, item.weight), zero);
                if is_numeric {
                    weight += own;
                    deviation += left.select(f64x8::splat(simd, tally.deviations[first + at]), zero);
                } else {
                    let sums = &mut self.sums[usize::from(item.channel)];
                    (f64x8::load_array_ref(simd, sums) + own).store_array(sums);
                }
                rows += left.select(f64x8::splat(simd, 1.0), zero);
            }
        }
        // A gain needs only the sum of the two channels of deviations.
        if is_numeric {
            (self.sums[0], self.sums[1]) = (weight.to_array(), deviation.to_array());
        }
        if tally.min_rows > 1 {
            self.sums[tally.totals.len() - 1] = rows.to_array();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Level;

    #[test]
    fn lanes_judge_as_adding_row_by_row_does() {
        let cell = |at: usize| match (at % 7, at * 31 % 97) {
            (0, _) => 2.0,
            (1, ..30) | (2, _) => f64::NAN,
            (3, ..9) => f64::INFINITY,
            (4, number) => [f64::NAN, 1.0][number % 2],
            (_, number) => number as f64 - 40.0,
        };
        let kinds =
            [(Impurity::Gini, 1), (Impurity::Entropy, 3), (Impurity::Variance, 1), (Impurity::Variance, 3)];
        for (n_rows, (impurity, min_rows)) in
            [2, 9, BLOCK + 5].into_iter().flat_map(|n| kinds.map(|kind| (n, kind)))
        {
            let matrix = Dense::new((0..7 * n_rows).map(cell).collect(), n_rows, 7);
            let mut items = Vec::from_iter(
                (0..n_rows).rev().map(|row| Item::new(row, (row % 3) as u16, (1 + row % 5) as f64)),
            );
            let mut tally = Tally::new(impurity, 3, min_rows);
            assert!(match impurity {
                Impurity::Variance =>
                    tally.of_numbers(&items, &Vec::from_iter((0..n_rows).map(|row| (row as f64).sin()))),
                _ => tally.of_classes(&mut items),
            });
            let lanes = Vec::from_iter((0..7).map(|column| Lane { column, missing_left: false }));
            let luck: [u64; LANES] =
                std::array::from_fn(|lane| ((lane + n_rows) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let mut expected = [None; LANES];
            for (column, expected) in expected[..7].iter_mut().enumerate() {
                let values = Vec::from_iter(items.iter().map(|item| matrix.get(item.row as usize, column)));
                let low = values.iter().copied().fold(f64::INFINITY, f64::min);
                let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                let cut = RandomCut::draw(low, high, values.iter().any(|value| value.is_nan()), luck[column]);
                *expected = cut.map(|cut| {
                    let mut sums = vec![0.0; tally.totals().len()];
                    (0..n_rows)
                        .filter(|&at| !cut.sends_right(values[at]))
                        .for_each(|at| tally.add(&mut sums, &items, at));
                    (cut, tally.judge(&sums))
                });
            }
            assert!(expected[0].is_none() && expected[5].is_some());
            for level in Level::available() {
                let judged =
                    level.install(|| RandomSearch::default().judge(&matrix, &tally, &items, &lanes, &luck));
                assert_eq!(judged, expected, "{n_rows} rows at {level}");
            }
        }
    }
}
