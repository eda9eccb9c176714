//! A function of each stored cell, in one parallel pass.

use std::mem::MaybeUninit;

use rayon::prelude::*;

use super::{Dense, Float, Sparse};
use crate::{
    memory,
    simd::{self, Cpu},
    watch::{Cancelled, Watch},
    with_floats,
};

/// The fewest cells that are worth a task of their own.
pub const CELLS_PER_TASK: usize = 1 << 15;

impl Dense {
    /// Maps each cell, with its column's entry in each of `parameters`, to an `f64`.
    ///
    /// ```
    /// use woodhen_kernels::{matrix::Dense, watch::Unwatched};
    ///
    /// let matrix = Dense::new(vec![2.0, 9.0, 4.0, 3.0], 2, 2);
    /// let mapped = matrix.mapped([&[2.0, 3.0]], &Unwatched, |cell, [unit]| cell / unit);
    /// assert_eq!(mapped.unwrap().into_vec(), [1.0, 3.0, 2.0, 1.0]);
    /// ```
    pub fn mapped<const N: usize>(
        &self,
        parameters: [&[f64]; N],
        watch: &dyn Watch,
        map: impl Fn(f64, [f64; N]) -> f64 + Sync + Copy,
    ) -> Result<Self, Cancelled> {
        self.mapped_watching(
            parameters,
            watch,
            #[inline(always)]
            move |_, cell, entries| map(cell, entries),
            |_| false,
        )
        .map(|(mapped, _)| mapped)
    }

    /// As [`mapped`](Self::mapped), and says from the same pass whether any cell `stands_out`.
    pub fn mapped_watching<const N: usize>(
        &self,
        parameters: [&[f64]; N],
        watch: &dyn Watch,
        map: impl Fn(Cpu, f64, [f64; N]) -> f64 + Sync + Copy,
        stands_out: impl Fn(f64) -> bool + Sync + Copy,
    ) -> Result<(Self, bool), Cancelled> {
        let (height, width) = (self.n_rows(), self.n_columns());
        // Several narrow rows make one line, which is long enough to vectorise.
        let rows_per_line = if width < 64 { 32 * (8 / width.max(1)).max(1) } else { 1 };
        let parameters = parameters.map(|entries| entries.repeat(rows_per_line.min(height)));
        let line = if N == 0 { CELLS_PER_TASK } else { (rows_per_line * width).max(1) };
        let (task, mut out) = (CELLS_PER_TASK.next_multiple_of(line), memory::with_capacity(height * width));
        let found = with_floats!(self.values(), cells => {
            let room = &mut out.spare_capacity_mut()[..cells.len()];
            let tasks = room.par_chunks_mut(task).zip(cells.par_chunks(task)).map(|(out, cells)| {
                watch.advance(0)?;
                simd::vectorize(#[inline(always)] |cpu| {
                    let mut found = false;
                    for (out, cells) in out.chunks_mut(line).zip(cells.chunks(line)) {
                        found |= map_line(cpu, cells, &parameters, map, stands_out, out);
                    }
                    Ok(found)
                })
            });
            tasks.try_reduce(|| false, |a, b| Ok(a | b))?
        });
        // SAFETY: the matrix has this many cells. They and the room were cut alike into lines, and `map_line`
        // wrote a value for each.
        unsafe { out.set_len(height * width) };
        Ok((Self::new(out, height, width), found))
    }
}

#[inline(always)]
fn map_line<T: Float, const N: usize>(
    cpu: Cpu,
    cells: &[T],
    parameters: &[Vec<f64>; N],
    map: impl Fn(Cpu, f64, [f64; N]) -> f64,
    stands_out: impl Fn(f64) -> bool,
    out: &mut [MaybeUninit<f64>],
) -> bool {
    let parameters: [&[f64]; N] = std::array::from_fn(|which| &parameters[which][..cells.len()]);
    let (out, mut found) = (&mut out[..cells.len()], false);
    for at in 0..cells.len() {
        out[at].write(map(cpu, cells[at].to_f64(), std::array::from_fn(|which| parameters[which][at])));
        found |= stands_out(cells[at].to_f64());
    }
    found
}

impl Sparse {
    /// Maps each stored cell, given its column.
    pub fn mapped(
        &self,
        watch: &dyn Watch,
        map: impl Fn(Cpu, usize, f64) -> f64 + Sync + Copy,
    ) -> Result<Self, Cancelled> {
        #[inline(always)]
        fn map_run(
            cpu: Cpu,
            columns: &[u32],
            cells: &[f64],
            map: impl Fn(Cpu, usize, f64) -> f64,
            out: &mut [f64],
        ) {
            for ((out, &column), &cell) in out.iter_mut().zip(columns).zip(cells) {
                *out = map(cpu, column as usize, cell);
            }
        }
        let mut out = memory::zeroed(self.values().len());
        out.par_chunks_mut(CELLS_PER_TASK).enumerate().try_for_each(|(task, out)| {
            let first = task * CELLS_PER_TASK;
            simd::vectorize(
                #[inline(always)]
                |cpu| map_run(cpu, &self.columns()[first..], &self.values()[first..], map, out),
            );
            watch.advance(0)
        })?;
        Ok(self.with_values(out))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{simd::Level, watch::Unwatched};

    #[test]
    fn every_cell_meets_its_own_column_at_every_level() {
        let shapes = [(0, 3), (5, 0), (1, 1), (7, 3), (70, 9), (3, 65), (11_001, 3), (521, 67)];
        for (level, (height, width)) in
            Level::available().into_iter().flat_map(|at| shapes.map(|shape| (at, shape)))
        {
            let matrix = Dense::new((0..height * width).map(|at| at as f32).collect(), height, width);
            let columns = Vec::from_iter((0..width).map(|column| column as f64));
            let last = (height * width) as f64 - 1.0;
            let (starts, found) = level.install(|| {
                matrix
                    .mapped_watching(
                        [&columns],
                        &Unwatched,
                        |_, cell, [column]| cell - column,
                        |cell| cell == last,
                    )
                    .unwrap()
            });
            assert!(starts.into_vec().into_iter().eq((0..height * width).map(|at| (at - at % width) as f64)));
            assert_eq!(found, height * width > 0);
            assert_eq!(
                level.install(|| matrix.mapped([], &Unwatched, |cell, []| cell).unwrap()).into_vec(),
                matrix.into_vec()
            );
        }
    }
}
