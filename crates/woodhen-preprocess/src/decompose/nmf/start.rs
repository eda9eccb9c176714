//! Where the factors start.

use rand::Rng;
use woodhen_core::{Dataset, Matrix, Result, random};
use woodhen_kernels::{
    moments::{Moments, Products},
    weights::RowWeights,
};

use super::alternate::Factors;
use crate::decompose::{
    axes::{Axes, Origin, Wanted},
    products::times,
    transposed,
};

/// Each loading near what would give its column's mean, and no coordinates yet.
pub fn at_random(columns: &Moments, size: f64, n_rows: usize, width: usize, seed: u64) -> Factors {
    let (mut stream, unit) = (random::stream(seed, 0), (size * width as f64).sqrt());
    let means = columns.iter().flat_map(|column| std::iter::repeat_n(column.mean().max(0.0), width));
    let loadings = means.map(|mean| mean / unit * stream.random_range(0.1..1.9)).collect();
    Factors { width, coordinates: vec![0.0; n_rows * width], loadings }
}

/// Replaces components by the heavier signed half of each pair of singular vectors, as far as the table's
/// rank goes. This is the NNDSVD of Boutsidis and Gallopoulos (2008).
pub fn from_singular_vectors(data: &Dataset, table: &Matrix, factors: &mut Factors) -> Result<()> {
    let count = factors.width.min(table.n_rows()).min(table.n_columns());
    let axes = Axes::of(data, table, Origin::Zero, Wanted::Count(count), Products::AsStored)?;
    let right = transposed(&axes.vectors, table.n_columns());
    let left = times(table, &[], &right, count, data.monitor())?;
    let (left_lengths, right_lengths) =
        (half_lengths(&left, count, data.weights()), half_lengths(&right, count, None));
    let mean_weight = data.total_weight() / table.n_columns() as f64;
    for at in (0..count).filter(|&at| axes.squares[at] > 1e-12 * axes.squares[0]) {
        data.monitor().check()?;
        let size = |half: usize| left_lengths[at][half] * right_lengths[at][half];
        let (half, sign) = if size(0) >= size(1) { (0, 1.0) } else { (1, -1.0) };
        if size(half) > 0.0 {
            // Coordinates and loadings get equal mean squares, which is where the penalty is least.
            let balance = (left_lengths[at][half] / right_lengths[at][half] / mean_weight.sqrt()).sqrt();
            for (to, from, scale) in
                [(&mut factors.coordinates, &left, 1.0 / balance), (&mut factors.loadings, &right, balance)]
            {
                let rows = to.chunks_exact_mut(factors.width).zip(from.chunks_exact(count));
                rows.for_each(|(to, from)| to[at] = (sign * from[at]).max(0.0) * scale);
            }
        }
    }
    Ok(())
}

/// For each column, the lengths of its positive and its negative entries.
fn half_lengths(matrix: &[f64], width: usize, weights: Option<&[f64]>) -> Vec<[f64; 2]> {
    let mut squares = vec![[0.0; 2]; width];
    for (row, entries) in matrix.chunks_exact(width).enumerate() {
        let weight = weights.of_row(row);
        for (squares, entry) in squares.iter_mut().zip(entries) {
            squares[usize::from(*entry < 0.0)] += weight * entry * entry;
        }
    }
    squares.into_iter().map(|squares| squares.map(f64::sqrt)).collect()
}
