//! Products of one sparse row with a dense vector, which check the vector's length once.

use super::Sparse;
use crate::simd::prefetch;

impl Sparse {
    /// Asks for cells that lie some way past this row's, for a loop that visits the rows in order. The CPU's
    /// own guesses stop at the end of each page.
    #[inline(always)]
    pub fn prefetch_past(&self, row: usize) {
        const AHEAD: usize = 768;
        for at in (self.starts()[row] + AHEAD..self.starts()[row + 1] + AHEAD).step_by(16) {
            prefetch(self.columns(), at);
            prefetch(self.values(), at);
            prefetch(self.values(), at + 8);
        }
    }

    /// The inner product of one row with `weights`, which has an entry for every column.
    #[inline]
    pub fn dot(&self, row: usize, weights: &[f64]) -> f64 {
        assert!(weights.len() >= self.n_columns());
        // SAFETY: every stored column is below `n_columns`, which `weights` was just seen to cover.
        let weight = |column: u32| unsafe { *weights.get_unchecked(column as usize) };
        let (columns, values) = self.row(row);
        let (columns, values, mut sums) = (columns.as_chunks::<4>(), values.as_chunks::<4>(), [0.0; 4]);
        for (columns, values) in columns.0.iter().zip(values.0) {
            for lane in 0..4 {
                sums[lane] += values[lane] * weight(columns[lane]);
            }
        }
        let rest = columns.1.iter().zip(values.1).map(|(&column, value)| value * weight(column));
        (sums[0] + sums[1]) + (sums[2] + sums[3]) + rest.sum::<f64>()
    }

    /// Adds `factor` times one row to `sums`, which has an entry for every column.
    #[inline]
    pub fn add_row(&self, row: usize, factor: f64, sums: &mut [f64]) {
        assert!(sums.len() >= self.n_columns());
        let mut add = |(&column, value): (&u32, &f64)| {
            // SAFETY: every stored column is below `n_columns`, which `sums` was just seen to cover.
            *unsafe { sums.get_unchecked_mut(column as usize) } += factor * value;
        };
        let (columns, values) = self.row(row);
        let (columns, values) = (columns.as_chunks::<4>(), values.as_chunks::<4>());
        columns
            .0
            .iter()
            .zip(values.0)
            .for_each(|(columns, values)| columns.iter().zip(values).for_each(&mut add));
        columns.1.iter().zip(values.1).for_each(add);
    }
}
