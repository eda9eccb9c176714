//! Log-densities of independent normal distributions.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cells::visit_with;
use crate::{
    matrix::{Float, Matrix},
    packed,
    simd::{self, Cpu},
    with_floats,
};

/// Rows that are scored side by side, one in each vector lane.
const LANES: usize = 32;
/// Past this squared distance from zero, in deviations, subtracting the density at zero loses digits.
const FAR: f64 = 1e4;

/// A normal distribution for each column and class. Missing cells are skipped, and so is a column whose
/// variances are zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Parameters", into = "Parameters")]
pub struct Gaussians {
    parameters: Parameters,
    /// For each column and class, the mean, `1 / sqrt(2 variance)` and `ln(variance) / 2`.
    terms: Vec<[f64; 3]>,
    /// The columns that a sparse row visits even if it does not store them.
    far: Vec<usize>,
    /// Each class's log-density of zeros in all the other columns.
    at_zero: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Parameters {
    n_classes: usize,
    #[serde(with = "packed")]
    means: Vec<f64>,
    #[serde(with = "packed")]
    variances: Vec<f64>,
}

impl From<Gaussians> for Parameters {
    fn from(gaussians: Gaussians) -> Self {
        gaussians.parameters
    }
}

impl TryFrom<Parameters> for Gaussians {
    type Error = &'static str;

    fn try_from(Parameters { n_classes, means, variances }: Parameters) -> Result<Self, Self::Error> {
        let fits = n_classes > 0 && means.len() == variances.len() && means.len() % n_classes == 0;
        fits.then(|| Self::new(n_classes, means, variances)).ok_or("means and variances of unequal shapes")
    }
}

/// Minus the log-density, up to a constant.
#[inline(always)]
fn cost(value: f64, [mean, scale, height]: [f64; 3]) -> f64 {
    let distance = (value - mean) * scale;
    if value.is_nan() { 0.0 } else { distance * distance + height }
}

impl Gaussians {
    /// Takes a row for each column, with an entry for each class.
    pub fn new(n_classes: usize, means: Vec<f64>, variances: Vec<f64>) -> Self {
        let term = |(&mean, &variance): (&f64, &f64)| match variance > 0.0 {
            true => [mean, (0.5 / variance).sqrt(), 0.5 * variance.ln()],
            false => [0.0; 3],
        };
        let terms: Vec<_> = means.iter().zip(&variances).map(term).collect();
        let (mut far, mut at_zero) = (Vec::new(), vec![0.0; n_classes.min(terms.len())]);
        for (column, terms) in terms.chunks_exact(n_classes).enumerate() {
            if terms.iter().any(|[mean, scale, _]| (mean * scale).powi(2) > FAR) {
                far.push(column);
            } else {
                at_zero.iter_mut().zip(terms).for_each(|(sum, &term)| *sum -= cost(0.0, term));
            }
        }
        Self { parameters: Parameters { n_classes, means, variances }, terms, far, at_zero }
    }

    /// The numbers of columns and of classes.
    pub fn shape(&self) -> (usize, usize) {
        (self.terms.len() / self.parameters.n_classes, self.parameters.n_classes)
    }

    /// A row of means for each column.
    pub fn means(&self) -> &[f64] {
        &self.parameters.means
    }

    /// A row of variances for each column.
    pub fn variances(&self) -> &[f64] {
        &self.parameters.variances
    }

    /// Adds each class's log-density, up to a constant, to the scores of some rows.
    pub fn add_rows(&self, matrix: &Matrix, rows: Range<usize>, scores: &mut [f64]) {
        let (width, n_classes) = self.shape();
        assert_eq!((matrix.n_columns(), scores.len()), (width, rows.len() * n_classes));
        match matrix {
            _ if width == 0 => {}
            Matrix::Sparse(matrix) => rows
                .zip(scores.chunks_exact_mut(n_classes))
                .for_each(|(row, scores)| self.add_cells(matrix.cells(row), scores)),
            Matrix::Dense(matrix) => with_floats!(matrix.values(), values => {
                let values = &values[rows.start * width..rows.end * width];
                simd::vectorize(#[inline(always)] |cpu| add_dense(cpu, &self.terms, width, values, scores))
            }),
        }
    }

    /// [`add_rows`](Self::add_rows) for one row, given its ascending cells that are not zero.
    pub fn add_cells(&self, cells: impl Iterator<Item = (usize, f64)>, scores: &mut [f64]) {
        scores.iter_mut().zip(&self.at_zero).for_each(|(score, at_zero)| *score += at_zero);
        let mut far = self.far.iter().peekable();
        visit_with(cells, &self.far, |column, value| {
            let counted = far.next_if_eq(&&column).is_none();
            let terms = &self.terms[column * scores.len()..];
            for (score, &term) in scores.iter_mut().zip(terms) {
                *score -= cost(value, term) - if counted { cost(0.0, term) } else { 0.0 };
            }
        });
    }
}

#[inline(always)]
fn add_dense<T: Float>(cpu: Cpu, terms: &[[f64; 3]], width: usize, values: &[T], scores: &mut [f64]) {
    let n_classes = terms.len() / width;
    let mut columns = vec![[0.0; LANES]; width];
    for (values, scores) in values.chunks(LANES * width).zip(scores.chunks_mut(LANES * n_classes)) {
        for (lane, row) in (0..LANES).zip(values.chunks_exact(width)) {
            columns.iter_mut().zip(row).for_each(|(column, value)| column[lane] = value.to_f64());
        }
        for class in 0..n_classes {
            let mut sums = [0.0; LANES];
            for (column, terms) in columns.iter().zip(terms.chunks_exact(n_classes)) {
                let [mean, scale, height] = terms[class];
                for lane in 0..LANES {
                    let distance = (column[lane] - mean) * scale;
                    let cost = cpu.mul_add(distance, distance, height);
                    sums[lane] += if column[lane].is_nan() { 0.0 } else { cost };
                }
            }
            scores.chunks_exact_mut(n_classes).zip(sums).for_each(|(scores, sum)| scores[class] -= sum);
        }
    }
}
