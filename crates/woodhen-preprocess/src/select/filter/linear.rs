//! Statistics of means and variances.

use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, FisherSnedecor};
use woodhen_core::{
    Block, Categorical, Dataset, Dense, Error, Labels, Matrix, Monitor, Result, check_dense_budget,
};
use woodhen_kernels::{
    matrix::Float,
    moments::{Moment, Moments, Rows},
    reduce, simd, with_floats,
};

use super::ranking::Measure;
use crate::target::Target;

/// How one side's scatter divides between what the other side explains and the rest.
#[derive(Clone, Copy, Default)]
pub(super) struct Explained {
    explained: f64,
    rest: f64,
    /// The numbers fitted besides the mean.
    parameters: usize,
    weight: f64,
}

impl Explained {
    /// By the means of groups. Also gives the moment of all the groups together.
    fn by_groups<'a>(groups: impl Iterator<Item = &'a Moment> + Clone) -> (Self, Moment) {
        let (groups, mut all) = (groups.filter(|group| group.count() > 0), Moment::EMPTY);
        groups.clone().for_each(|group| all.merge(group));
        let explained = groups.clone().map(|group| group.weight() * group.mean_minus(&all).powi(2)).sum();
        let (rest, parameters) =
            (groups.clone().map(Moment::scatter).sum(), groups.count().saturating_sub(1));
        let found = Self { explained, rest, parameters, weight: all.weight() };
        (if all.is_constant() { Self::default() } else { found }, all)
    }

    pub fn f_test(self) -> Measure {
        let (used, left) = (self.parameters as f64, self.weight - self.parameters as f64 - 1.0);
        match FisherSnedecor::new(used, left) {
            Ok(distribution) if self.explained > 0.0 => {
                let score = self.explained / self.rest * (left / used);
                let p_value = if (score * used).is_finite() { distribution.sf(score) } else { 0.0 };
                Measure { score, p_value: Some(p_value) }
            }
            _ => Measure::NO_EVIDENCE,
        }
    }

    pub fn correlation(self) -> Measure {
        match self.f_test() {
            test if test.score > 0.0 => {
                Measure { score: (self.explained / (self.explained + self.rest)).sqrt(), ..test }
            }
            nothing => nothing,
        }
    }
}

/// Neighbouring columns of a table that has no text. Ordinal columns count as their ranks.
enum Piece {
    Numbers(Matrix),
    Categories(Categorical),
}

/// Calls `measure` with each piece and the position of its first column, and joins the results.
fn by_piece<T>(data: &Dataset, measure: impl Fn(usize, Piece) -> Result<Vec<T>>) -> Result<Vec<T>> {
    let (mut all, task) = (Vec::new(), data.monitor().task("scoring features", data.n_columns()));
    for (columns, block) in data.watched_blocks()? {
        let piece = match block {
            Block::Dense(matrix) => Piece::Numbers(matrix.into()),
            Block::Sparse(matrix) => Piece::Numbers(matrix.into()),
            Block::Categorical(cells) if !cells.is_ordered() => Piece::Categories(cells),
            _ => Piece::Numbers(data.select_columns(columns.clone())?.matrix()?),
        };
        all.extend(measure(columns.start, piece)?);
        task.advance(columns.len())?;
    }
    Ok(all)
}

/// Refuses numbers whose scatter is not a number that can be trusted.
fn check_scatter(moment: &Moment, name: impl FnOnce() -> String) -> Result<()> {
    let in_range =
        if moment.is_constant() { moment.min().is_finite() } else { moment.variance().is_normal() };
    if moment.count() == 0 || in_range {
        return Ok(());
    }
    Err(Error::unsquarable().in_column(name()))
}

/// Refuses the first column of `matrix`, which starts at column `first`, that is infinite or out of range.
fn check_columns(data: &Dataset, first: usize, matrix: &Matrix, moments: &[Moment]) -> Result<()> {
    let check = |(at, moment)| check_scatter(moment, || data.names().get(first + at).into());
    moments.iter().enumerate().try_for_each(check).map_err(|error| match matrix.find(f64::is_infinite) {
        Some((row, at, value)) => data.not_finite(row, first + at, value),
        None => error,
    })
}

fn checked_moments(data: &Dataset, first: usize, matrix: &Matrix) -> Result<Moments> {
    let moments = Moments::watched(matrix, Rows::all().weighted(data.weights()), data.monitor())?;
    check_columns(data, first, matrix, &moments).map(|()| moments)
}

pub(super) fn variances(data: &Dataset) -> Result<Vec<Measure>> {
    by_piece(data, |first, piece| match piece {
        Piece::Numbers(matrix) => {
            let variance =
                |column: &Moment| if column.is_constant() { 0.0 } else { column.variance() }.into();
            Ok(checked_moments(data, first, &matrix)?.iter().map(variance).collect())
        }
        Piece::Categories(cells) => {
            let levels = by_level(&cells, data, |_| 0.0);
            let total: f64 = levels.iter().map(Moment::weight).sum();
            let shares = levels.iter().map(|level| level.weight() / total);
            Ok(vec![shares.fold(0.0, |sum, share| sum + share * (1.0 - share)).into()])
        }
    })
}

/// The moment of a number over each category's rows.
fn by_level(cells: &Categorical, data: &Dataset, number: impl Fn(usize) -> f64) -> Vec<Moment> {
    let mut levels = vec![Moment::EMPTY; cells.levels().len()];
    for (row, &code) in cells.codes().iter().enumerate() {
        if let Some(level) = levels.get_mut(code as usize) {
            level.merge(&Moment::repeated(number(row), 1, data.weight(row)));
        }
    }
    levels
}

pub(super) fn measures(
    data: &Dataset,
    target: &Target,
    measure: fn(Explained) -> Measure,
) -> Result<Vec<Measure>> {
    let explained = match target {
        Target::Classes(labels) => by_piece(data, |first, piece| match piece {
            Piece::Numbers(matrix) => by_classes(data, first, &matrix, labels),
            Piece::Categories(_) => {
                let cure = "filter by `chi_squared` or `mutual_information`, or add a `OneHot` step";
                let message = format!("neither these categories nor the classes are numbers; {cure}");
                Err(Error::data(message).in_column(data.names().get(first)))
            }
        })?,
        Target::Numbers(values) => {
            let moment = Moment::of(values, Rows::all().weighted(data.weights()));
            check_scatter(&moment, || data.target_name().unwrap_or_default().into())?;
            by_piece(data, |first, piece| match piece {
                Piece::Numbers(matrix) => {
                    by_line(data, &matrix, &checked_moments(data, first, &matrix)?, values, &moment)
                }
                Piece::Categories(cells) => {
                    Ok(vec![Explained::by_groups(by_level(&cells, data, |row| values[row]).iter()).0])
                }
            })?
        }
    };
    Ok(explained.into_par_iter().with_min_len(256).map(measure).collect())
}

fn by_classes(data: &Dataset, first: usize, matrix: &Matrix, labels: &Labels) -> Result<Vec<Explained>> {
    let (n_classes, width) = (labels.classes().len(), matrix.n_columns());
    check_dense_budget(n_classes * size_of::<Moment>() / 8, width, "use fewer columns or classes")?;
    let classes = Moments::by_class(
        matrix,
        Rows::all().weighted(data.weights()),
        labels.indices(),
        n_classes,
        data.monitor(),
    )?;
    let column = |at: usize| Explained::by_groups(classes.iter().map(move |class| &class[at]));
    let (explained, all): (_, Vec<Moment>) = (0..width).into_par_iter().with_min_len(256).map(column).unzip();
    check_columns(data, first, matrix, &all).map(|()| explained)
}

/// By a straight line through the rows in which each column is present.
fn by_line(
    data: &Dataset,
    matrix: &Matrix,
    columns: &[Moment],
    values: &[f64],
    target: &Moment,
) -> Result<Vec<Explained>> {
    if target.is_constant() {
        return Ok(vec![Explained::default(); columns.len()]);
    }
    // The target is scaled to a scatter of 1, so that no product can overflow.
    let scaled: Vec<f64> =
        values.iter().map(|&value| target.deviation(value) / target.scatter().sqrt()).collect();
    let weight = |row: usize| data.weight(row);
    let weighted: Vec<f64> = scaled.iter().enumerate().map(|(row, value)| weight(row) * value).collect();
    // A sparse column that may hold zeros is measured from zero, which then lies among its values.
    let from_zero =
        |column: &Moment| matches!(matrix, Matrix::Sparse(_)) && (column.min()..=column.max()).contains(&0.0);
    let origins: Vec<f64> =
        columns.iter().map(|column| if from_zero(column) { 0.0 } else { column.mean() }).collect();
    let products =
        column_sums(
            matrix,
            &origins,
            &weighted,
            data.monitor(),
            |cell| if cell.is_nan() { 0.0 } else { cell },
        )?;
    let has_gaps = columns.iter().any(|column| column.count() < values.len());
    let over_gaps = |factors: &[f64]| match has_gaps {
        true => column_sums(matrix, &vec![0.0; columns.len()], factors, data.monitor(), |cell| {
            f64::from(cell.is_nan())
        }),
        false => Ok(vec![0.0; columns.len()]),
    };
    let squares: Vec<f64> = weighted.iter().zip(&scaled).map(|(a, b)| a * b).collect();
    let (lost_sums, lost_squares) = (over_gaps(&weighted)?, over_gaps(&squares)?);
    let rounding = values.len() as f64 * f64::EPSILON;
    let line = |(at, column): (usize, &Moment)| {
        let scatter = 1.0 - lost_squares[at] - lost_sums[at].powi(2) / column.weight();
        if column.is_constant() || scatter <= rounding {
            return Explained::default();
        }
        let covariation = products[at] - column.deviation(origins[at]) * lost_sums[at];
        let explained = ((covariation / column.scatter().sqrt()).powi(2) / scatter).min(1.0);
        Explained { explained, rest: 1.0 - explained, parameters: 1, weight: column.weight() }
    };
    Ok(columns.iter().enumerate().map(line).collect())
}

/// For each column, the sum over its stored cells of `term(cell - origin)` times the row's factor.
fn column_sums(
    matrix: &Matrix,
    origins: &[f64],
    factors: &[f64],
    monitor: &Monitor,
    term: impl Fn(f64) -> f64 + Sync + Copy,
) -> Result<Vec<f64>> {
    #[inline(always)]
    fn add_rows<T: Float>(
        sums: &mut [f64],
        cells: &[T],
        origins: &[f64],
        factors: &[f64],
        term: impl Fn(f64) -> f64,
    ) {
        for (row, factor) in cells.chunks_exact(origins.len()).zip(factors) {
            for ((sum, cell), origin) in sums.iter_mut().zip(row).zip(origins) {
                *sum += factor * term(cell.to_f64() - origin);
            }
        }
    }
    let width = origins.len();
    let add_dense = |sums: &mut [f64], matrix: &Dense, rows: std::ops::Range<usize>| {
        with_floats!(matrix.values(), cells => {
            let cells = &cells[rows.start * width..];
            simd::vectorize(#[inline(always)] |_| add_rows(sums, cells, origins, &factors[rows], term))
        })
    };
    let task = |rows: std::ops::Range<usize>| {
        monitor.check()?;
        let mut sums = vec![0.0; width];
        match matrix {
            Matrix::Dense(matrix) => add_dense(&mut sums, matrix, rows),
            Matrix::Sparse(matrix) => rows.for_each(|row| {
                matrix.cells(row).for_each(|(at, cell)| sums[at] += factors[row] * term(cell - origins[at]));
            }),
        }
        Ok(sums)
    };
    let per_row =
        if let Matrix::Sparse(matrix) = matrix { matrix.values().len() / factors.len() } else { width };

    reduce::try_in_order(factors.len(), (16 * width).max(1 << 17) / per_row.max(1), task, reduce::added)
}
