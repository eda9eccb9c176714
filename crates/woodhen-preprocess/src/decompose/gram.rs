//! A sparse table's products with itself, for the Lanczos iteration.

use std::ops::Range;

use woodhen_core::{Monitor, Result, Sparse};
use woodhen_kernels::{
    linalg::{axpy, axpy_with},
    memory::Aligned,
    reduce,
    simd::{self, Cpu},
};

use super::products::line_times;

/// The vectors that are multiplied together.
const STRIP: usize = 4;
type Strip = [f64; STRIP];

/// `AᵀA`, where `A` has the entries `(cell - line_shift * shift) * line_factor * factor`.
///
/// Each line of cells is multiplied and at once added back, so the table is read once, and no vector is as
/// long as its long side.
pub struct SparseGram {
    lines: Sparse,
    /// The shift and factor of each line.
    along: Vec<(f64, f64)>,
    /// The shift and factor of each place in a line.
    across: Vec<(f64, f64)>,
}

impl SparseGram {
    /// For the shorter side of a table that has `centre` subtracted, unless that is empty, and each row then
    /// multiplied by a factor.
    pub fn new(table: &Sparse, centre: &[f64], factors: &[f64], monitor: &Monitor) -> Result<Self> {
        let of_rows = factors.iter().map(|&factor| (1.0, factor)).collect();
        let of_columns =
            (0..table.n_columns()).map(|at| (centre.get(at).copied().unwrap_or(0.0), 1.0)).collect();
        Ok(match table.n_columns() <= table.n_rows() {
            true => Self { lines: table.clone(), along: of_rows, across: of_columns },
            false => Self { lines: table.transposed_watched(monitor)?, along: of_columns, across: of_rows },
        })
    }

    /// The table's rows, or its columns if those are more.
    pub fn lines(&self) -> &Sparse {
        &self.lines
    }

    /// Multiplies each of some vectors, which lie one after another.
    pub fn times(&self, vectors: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
        let (size, mut images) = (self.across.len(), Vec::with_capacity(vectors.len()));
        for vectors in vectors.chunks(STRIP * size) {
            // The shifts act as one more place in every line.
            let mut cells = Aligned::zeroed(STRIP * (size + 1));
            let (right, shifts) = cells.as_chunks_mut::<STRIP>().0.split_at_mut(size);
            for (lane, vector) in vectors.chunks_exact(size).enumerate() {
                for ((right, entry), (shift, factor)) in right.iter_mut().zip(vector).zip(&self.across) {
                    right[lane] = entry * factor;
                    shifts[0][lane] -= shift * right[lane];
                }
            }
            let sums = self.there_and_back(cells.as_chunks().0, monitor)?;
            let (sums, shifts) = sums.as_chunks::<STRIP>().0.split_at(size);
            for lane in 0..vectors.len() / size {
                let entry = |(sums, (shift, factor)): (&Strip, &(f64, f64))| {
                    (sums[lane] - shift * shifts[0][lane]) * factor
                };
                images.extend(sums.iter().zip(&self.across).map(entry));
            }
        }
        Ok(images)
    }

    fn there_and_back(&self, right: &[Strip], monitor: &Monitor) -> Result<Aligned<f64>> {
        const WATCHED_LINES: usize = 1024;
        // A task has its own sums, so it should have many cells for each. A few tasks make do with fewer.
        let (starts, n_cells) = (self.lines.starts(), self.lines.values().len());
        let n_tasks = (n_cells / (32 * right.len()))
            .max((n_cells / (6 * right.len())).min(16))
            .min(n_cells >> 15)
            .max(1);
        let first_line = |task: usize| match task < n_tasks {
            true => starts.partition_point(|&start| start < n_cells / n_tasks * task),
            false => self.along.len(),
        };
        let task = |tasks: Range<usize>| {
            let span = first_line(tasks.start)..first_line(tasks.end);
            let mut sums = Aligned::zeroed(STRIP * right.len());
            for first in span.clone().step_by(WATCHED_LINES) {
                monitor.check()?;
                let (lines, sums) = (first..span.end.min(first + WATCHED_LINES), sums.as_chunks_mut().0);
                simd::vectorize(
                    #[inline(always)]
                    |cpu| self.add_lines(cpu, lines, right, sums),
                );
            }
            Ok(sums)
        };
        reduce::try_in_order(n_tasks, 1, task, |mut sums, more| {
            axpy(&mut sums, 1.0, &more);
            sums
        })
    }

    #[inline(always)]
    fn add_lines(&self, cpu: Cpu, lines: Range<usize>, right: &[Strip], sums: &mut [Strip]) {
        let (last, sums) = (right.len() - 1, &mut sums[..right.len()]);
        for line in lines {
            self.lines.prefetch_past(line);
            let ((places, values), (shift, factor)) = (self.lines.row(line), self.along[line]);
            let mut product = line_times::<STRIP, 4>(cpu, (places, values), right.as_flattened(), STRIP);
            axpy_with(cpu, &mut product, shift, &right[last]);
            product = product.map(|entry| entry * factor * factor);
            for (&place, &value) in places.iter().zip(values) {
                axpy_with(cpu, &mut sums[place as usize], value, &product);
            }
            axpy_with(cpu, &mut sums[last], shift, &product);
        }
    }
}
