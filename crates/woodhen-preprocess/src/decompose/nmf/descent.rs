//! Non-negative least squares by coordinate descent, for one factor while the other is held.
//!
//! Each row `w` of the free factor minimises `w G wᵀ / 2 - p wᵀ` over `w >= 0`, where `G` is the held
//! factor's Gram matrix and `p` is the row's cells times that factor.

use woodhen_core::{Monitor, Result};
use woodhen_kernels::{
    dispatch,
    linalg::{Real, View, axpy_with, dot_with, product},
    matrix::Float,
    simd::{self, Cpu, fearless_simd::Simd},
};

/// The rows that descend side by side in vectors.
const LANES: usize = 32;
/// A row has settled once a sweep moves no entry by more than this share of its greatest.
const SETTLED: f64 = 1e-12;
/// The sweeps that are allowed for a row's final coordinates.
pub const FINAL_SWEEPS: usize = 5000;

/// `G` for a factor with rows of `width`, plus `ridge` on the diagonal.
pub fn gram(factor: &[f64], width: usize, ridge: f64, monitor: &Monitor) -> Result<Vec<f64>> {
    let factor = View::new(factor, factor.len() / width, width);
    let mut gram = product(factor.t(), factor).parallel().to_vec_watched(monitor)?;
    add_ridge(&mut gram, width, ridge);
    Ok(gram)
}

pub fn add_ridge(gram: &mut [f64], width: usize, ridge: f64) {
    gram.iter_mut().step_by(width + 1).for_each(|cell| *cell += ridge);
}

/// Improves rows that share one `G`, by at most so many sweeps.
pub fn descend<T: Real>(
    gram: &[f64],
    width: usize,
    products: &[T],
    rows: &mut [f64],
    sweeps: usize,
    monitor: &Monitor,
) -> Result<()> {
    let (mut targets, mut lanes) = (vec![[0.0; LANES]; width], vec![[0.0; LANES]; width]);
    for (products, rows) in products.chunks(LANES * width).zip(rows.chunks_mut(LANES * width)) {
        for (lane, (products, row)) in products.chunks_exact(width).zip(rows.chunks_exact(width)).enumerate()
        {
            for (((target, entries), product), entry) in
                targets.iter_mut().zip(&mut lanes).zip(products).zip(row)
            {
                (target[lane % LANES], entries[lane % LANES]) = (Float::to_f64(*product), *entry);
            }
        }
        simd::vectorize(
            #[inline(always)]
            |cpu| descend_lanes(cpu, gram, &targets, &mut lanes, sweeps, monitor),
        )?;
        for (lane, row) in rows.chunks_exact_mut(width).enumerate() {
            row.iter_mut().zip(&lanes).for_each(|(entry, entries)| *entry = entries[lane % LANES]);
        }
    }
    Ok(())
}

#[inline(always)]
fn descend_lanes(
    cpu: Cpu,
    gram: &[f64],
    targets: &[[f64; LANES]],
    lanes: &mut [[f64; LANES]],
    sweeps: usize,
    monitor: &Monitor,
) -> Result<()> {
    let greater = |a: f64, b: f64| if a > b { a } else { b };
    for _ in 0..sweeps {
        monitor.check()?;
        let (mut moved, mut greatest) = ([0.0; LANES], [0.0; LANES]);
        for (at, gram) in gram.chunks_exact(lanes.len()).enumerate() {
            if gram[at] <= 0.0 {
                continue;
            }
            let mut slopes = targets[at];
            for (&coupling, entries) in gram.iter().zip(&*lanes) {
                axpy_with(cpu, &mut slopes, -coupling, entries);
            }
            let (step, entries) = (gram[at].recip(), &mut lanes[at]);
            for lane in 0..LANES {
                let new = greater(cpu.mul_add(slopes[lane], step, entries[lane]), 0.0);
                moved[lane] = greater((new - entries[lane]).abs(), moved[lane]);
                greatest[lane] = greater(new, greatest[lane]);
                entries[lane] = new;
            }
        }
        if moved.iter().zip(greatest).all(|(&moved, greatest)| moved <= SETTLED * greatest) {
            break;
        }
    }
    Ok(())
}

/// The problem of one row that has a `G` of its own, because some of its cells are missing.
pub struct OneRow {
    pub gram: Vec<f64>,
    pub products: Vec<f64>,
}

impl OneRow {
    pub fn new(width: usize) -> Self {
        Self { gram: vec![0.0; width * width], products: vec![0.0; width] }
    }

    /// Takes the row's known cells, each with its row of the held factor and its weight. Each adds its
    /// weight times `ridge` to the diagonal. Gives their total weight.
    pub fn observe<'a>(&mut self, cells: impl Iterator<Item = (f64, &'a [f64], f64)>, ridge: f64) -> f64 {
        self.gram.fill(0.0);
        self.products.fill(0.0);
        let total = simd::vectorize(
            #[inline(always)]
            |cpu| accumulate(cpu, cells, &mut self.gram, &mut self.products),
        );
        add_ridge(&mut self.gram, self.products.len(), ridge * total);
        total
    }

    /// Improves the row by at most so many sweeps.
    pub fn descend(&self, row: &mut [f64], sweeps: usize) {
        dispatch!(simd => descend_alone(simd, &self.gram, &self.products, row, sweeps));
    }
}

#[inline(always)]
fn accumulate<'a>(
    cpu: Cpu,
    cells: impl Iterator<Item = (f64, &'a [f64], f64)>,
    gram: &mut [f64],
    products: &mut [f64],
) -> f64 {
    let mut total = 0.0;
    for (cell, held, weight) in cells {
        axpy_with(cpu, products, weight * cell, held);
        for (sums, entry) in gram.chunks_exact_mut(held.len()).zip(held) {
            axpy_with(cpu, sums, weight * entry, held);
        }
        total += weight;
    }
    total
}

#[inline(always)]
fn descend_alone<S: Simd>(simd: S, gram: &[f64], products: &[f64], row: &mut [f64], sweeps: usize) {
    for _ in 0..sweeps {
        let (mut moved, mut greatest) = (0.0_f64, 0.0_f64);
        for (at, gram) in gram.chunks_exact(row.len()).enumerate() {
            if gram[at] > 0.0 {
                let new = (row[at] + (products[at] - dot_with(simd, gram, row)) / gram[at]).max(0.0);
                (moved, greatest) = (moved.max((new - row[at]).abs()), greatest.max(new));
                row[at] = new;
            }
        }
        if moved <= SETTLED * greatest {
            break;
        }
    }
}
