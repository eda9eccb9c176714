//! Non-negative matrix factorisation.

mod alternate;
mod descent;
mod model;
mod start;

use alternate::{Cells, Problem};
pub use model::NmfModel;
use woodhen_core::{
    Dataset, Error, Matrix, Monitor, Result, Sparse, Training, Transformer, check_dense_budget, settings,
};
use woodhen_kernels::{
    matrix::Floats,
    moments::{Moment, Moments, Rows},
    watch::pace,
    weights::RowWeights,
};

use super::{
    axes::{Origin, total},
    projection::Loadings,
};

const MOST_COMPONENTS: usize = 4096;
/// The default penalty of a table with hardly a known cell.
const PENALTY_FOR_GAPS: f64 = 0.02;

/// Replaces the columns by `nmf1`, `nmf2` and so on: amounts of parts that add up to each row.
///
/// It minimises the squared error between the table and the product of two factors with no negative entry,
/// by coordinate descent, to a local optimum. The parts are often readable, as topics of text or tastes in
/// ratings. Missing cells are skipped, and [`NmfModel::complete`] fills them in. What matters most is the
/// number of components, and with many gaps the penalty, [`l2`](Self::l2).
///
/// An iteration takes time proportional to the stored cells times the components, or times their square if
/// cells are missing. See Cichocki and Phan (2009), "Fast local algorithms for large scale nonnegative
/// matrix and tensor factorizations".
///
/// ```
/// use woodhen_core::{Dataset, Transformer, ndarray::array};
/// use woodhen_preprocess::Nmf;
///
/// let ratings = Dataset::from(array![[1.0, 2.0], [1.5, 3.0], [2.0, f64::NAN]]);
/// let completed = Nmf::new(1).fit(&ratings)?.complete(&ratings)?.to_array()?;
/// assert!((completed[(2, 1)] - 4.0).abs() < 0.1);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Nmf {
    n_components: usize,
    max_iter: usize,
    tolerance: f64,
    penalty: Option<f64>,
    zeros_are_missing: bool,
    seed: u64,
}

impl Nmf {
    /// Finds this many parts, at most 4,096.
    pub fn new(n_components: usize) -> Self {
        Self {
            n_components,
            max_iter: 1000,
            tolerance: 1e-5,
            penalty: None,
            zeros_are_missing: false,
            seed: 0,
        }
    }

    /// The most iterations. The default is 1,000.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { max_iter, ..self }
    }

    /// Stops once an iteration changes the squared error by less than this share of it. The default is
    /// 1e-5, and 0 runs every iteration.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Charges each known cell for the squares of its row's and column's factors, at this share of the
    /// cells' root mean square. The default is 0.02 times the share of cells that are missing.
    #[doc(alias = "penalty")]
    pub fn l2(self, penalty: f64) -> Self {
        Self { penalty: Some(penalty), ..self }
    }

    /// Whether a zero is a missing cell too, as in a sparse table of ratings.
    pub fn zeros_are_missing(self, zeros_are_missing: bool) -> Self {
        Self { zeros_are_missing, ..self }
    }

    /// Seeds the start for a table with gaps, and for components beyond a table's rank. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    fn check(&self, data: &Dataset) -> Result<()> {
        settings::between("the components of Nmf", self.n_components, 1, MOST_COMPONENTS)?;
        settings::at_least("Nmf::max_iter", self.max_iter, 1)?;
        settings::non_negative("Nmf::tolerance", self.tolerance)?;
        settings::unit_interval("Nmf::l2", self.penalty.unwrap_or(0.0))?;
        check_dense_budget(data.n_rows() + data.n_columns(), self.n_components, "ask for fewer components")
    }
}

impl Transformer for Nmf {
    type Model = NmfModel;

    fn fit(&self, data: &Dataset) -> Result<NmfModel> {
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        self.check(&data)?;
        let (table, width, weights) = (data.matrix()?, self.n_components, data.weights());
        let mut columns = Moments::watched(&table, Rows::all().weighted(weights), data.monitor())?;
        if columns.iter().any(|column| column.min() < 0.0 || column.max() == f64::INFINITY) {
            check_cells(&data, &table)?;
        }
        let has_gaps = self.zeros_are_missing || columns.iter().any(|column| column.count() < data.n_rows());
        let known =
            has_gaps.then(|| known_cells(&table, self.zeros_are_missing, data.monitor())).transpose()?;
        let known = known
            .map(|rows| rows.transposed_watched(data.monitor()).map(|columns| (columns, rows)))
            .transpose()?;
        if let Some((by_column, _)) = &known {
            columns = known_moments(by_column, weights);
        }
        let (squares, known_weight) =
            (total(&columns, Origin::Zero)?, columns.iter().map(|one| one.weight()).sum::<f64>());
        let weight = weights.total(data.n_rows());
        let gaps =
            if has_gaps { (1.0 - known_weight / (weight * columns.len() as f64)).max(0.0) } else { 0.0 };
        let size = (squares / known_weight).sqrt();

        let mut factors = start::at_random(&columns, size, data.n_rows(), width, self.seed);
        let cells = match known {
            Some((by_column, by_row)) => Cells::Known(by_row, by_column),
            None => {
                start::from_singular_vectors(&data, &table, &mut factors)?;
                Cells::complete(table, size, data.monitor())?
            }
        };
        // Only ratios of weights matter, and at a mean of 1 they suit `f32` products.
        let mean_weight = weight / data.n_rows() as f64;
        let relative =
            weights.map(|weights| Vec::from_iter(weights.iter().map(|weight| weight / mean_weight)));
        let ridge = size * self.penalty.unwrap_or(PENALTY_FOR_GAPS * gaps);
        let problem = Problem { cells, weights: relative.as_deref(), ridge, monitor: data.monitor() };

        let task = data.monitor().task("factorising", self.max_iter);
        let (mut error, mut iterations, mut converged) = (f64::INFINITY, 0, false);
        while iterations < self.max_iter && !converged {
            let last = std::mem::replace(
                &mut error,
                (squares - mean_weight * problem.round(&mut factors)?).max(0.0),
            );
            // The error of an exact fit falls by a steady share for ever, so it is given a floor.
            converged = (last - error).abs() < self.tolerance * error.max(self.tolerance * squares);
            iterations += 1;
            task.advance(1)?;
        }
        let coordinates = Floats::F64(&factors.coordinates);
        let answered: Vec<usize> = match &problem.cells {
            Cells::Known(rows, _) => (0..rows.n_rows()).filter(|&row| rows.cells(row).len() > 0).collect(),
            _ => (0..data.n_rows()).collect(),
        };
        let state = model::State {
            typical: Moments::of_slice(coordinates, width, Rows::only(&answered).weighted(weights)).means(),
            loadings: Loadings { inputs, n_components: width, values: factors.loadings },
            ridge,
            zeros_are_missing: self.zeros_are_missing,
            empty_columns: (0..columns.len()).filter(|&column| columns[column].count() == 0).collect(),
            error: error.sqrt(),
            iterations,
            converged,
        };
        NmfModel::new(state, data.monitor())
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

fn is_missing(cell: f64, zeros_are_missing: bool) -> bool {
    cell.is_nan() || zeros_are_missing && cell == 0.0
}

fn is_unfit(cell: f64) -> bool {
    (cell < 0.0) | (cell == f64::INFINITY)
}

#[cold]
fn unfit(row: &str, column: &str, cell: f64) -> Error {
    let cure = if cell.is_finite() {
        "scale with `MinMax` first, or use `Pca`"
    } else {
        "correct it or make it missing"
    };
    let message = format!("{row} holds {cell}, but `Nmf` needs finite numbers, 0 or more; {cure}");
    Error::data(message).in_column(column).with_value(cell)
}

/// Refuses the first negative or infinite cell.
fn check_cells(data: &Dataset, table: &Matrix) -> Result<()> {
    let refusal = |(row, column, cell)| Err(unfit(&data.describe_row(row), &data.names().get(column), cell));
    table.find(is_unfit).map_or(Ok(()), refusal)
}

/// The cells that are not missing, with any zeros among them stored.
fn known_cells(table: &Matrix, zeros_are_missing: bool, monitor: &Monitor) -> Result<Sparse> {
    let (mut starts, mut columns, mut values, mut buffer) = (vec![0], Vec::new(), Vec::new(), Vec::new());
    if matches!(table, Matrix::Sparse(_)) && !zeros_are_missing {
        let cure = "impute the missing cells, or set `zeros_are_missing` if the zeros are unknown too";
        check_dense_budget(table.n_rows(), table.n_columns(), cure)?;
    }
    for row in 0..table.n_rows() {
        pace(monitor, row)?;
        read_known(table, row, zeros_are_missing, &mut buffer);
        columns.extend(buffer.iter().map(|cell| cell.0 as u32));
        values.extend(buffer.iter().map(|cell| cell.1));
        starts.push(values.len());
    }
    Ok(Sparse::new(table.n_columns(), starts, columns, values).expect("ascending columns within the width"))
}

/// The column and value of each cell of a row that is not missing.
fn read_known(table: &Matrix, row: usize, zeros_are_missing: bool, out: &mut Vec<(usize, f64)>) {
    out.clear();
    match table {
        Matrix::Dense(table) => {
            out.extend((0..table.n_columns()).map(|column| (column, table.get(row, column))))
        }
        Matrix::Sparse(table) if zeros_are_missing => out.extend(table.cells(row)),
        Matrix::Sparse(table) => {
            out.extend((0..table.n_columns()).map(|column| (column, 0.0)));
            table.cells(row).for_each(|cell| out[cell.0] = cell);
        }
    }
    out.retain(|cell| !is_missing(cell.1, zeros_are_missing));
}

fn known_moments(by_column: &Sparse, weights: Option<&[f64]>) -> Moments {
    let of_column = |column: usize| {
        let (rows, cells) = by_column.row(column);
        let weights = weights.map(|weights| Vec::from_iter(rows.iter().map(|&row| weights[row as usize])));
        Moment::of(cells, Rows::all().weighted(weights.as_deref()))
    };
    (0..by_column.n_rows()).map(of_column).collect()
}
