//! Products and powers of the numeric columns.

use std::{fmt, ops::Range, sync::OnceLock};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Block, Dataset, Dense, Error, ErrorKind, Features, Loadable, Matrix, Model, Names, Notation,
    Registry, Result, RowTransformer, Saved, Schema, Sparse, SparseBuilder, Training, Transformer,
    TransformerModel, check_dense_budget, display::counted, settings,
};
use woodhen_kernels::{matrix::CELLS_PER_TASK, memory, simd};

use crate::numeric::numeric_positions;

const HIGHEST_DEGREE: usize = 32;
const MOST_PRODUCTS: usize = 1 << 20;
const CURE: &str = "lower the degree, select features first, or limit `Polynomial` to some columns with `on`";

/// Appends every product of the numeric columns up to a degree, named as `a^2` and `a*b`, so that a linear
/// model can follow curves and interactions.
///
/// Standardise first: powers of large numbers are nearly collinear. A product with a missing factor is
/// missing, unless another factor is zero. Sparse data stays sparse, and costs only its non-zero products.
/// `d` columns have about `d^degree / degree!` products, and more than 2^20 are refused.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::Polynomial;
///
/// let data = Dataset::from_columns([("a", Column::numeric([2.0])), ("b", Column::numeric([3.0]))])?;
/// let wider = Polynomial::degree(2).fit_transform(&data)?;
/// assert_eq!(wider.names(), ["a", "b", "a^2", "a*b", "b^2"]);
/// assert_eq!(wider.to_array()?.as_slice(), Some(&[2.0, 3.0, 4.0, 6.0, 9.0][..]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "PolynomialFeatures", alias = "interactions")]
pub struct Polynomial {
    degree: usize,
    powers: bool,
}

impl Polynomial {
    /// Products of up to this many factors, from 1 to 32.
    pub fn degree(degree: usize) -> Self {
        Self { degree, powers: true }
    }

    /// Whether a column may be a factor more than once, as it may by default.
    #[doc(alias = "interaction_only")]
    pub fn powers(self, powers: bool) -> Self {
        Self { powers, ..self }
    }
}

impl Transformer for Polynomial {
    type Model = PolynomialModel;

    fn fit(&self, data: &Dataset) -> Result<PolynomialModel> {
        let Self { degree, powers } = *self;
        PolynomialModel::new(State { inputs: Training::unsupervised(data)?.inputs, degree, powers })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    inputs: Schema,
    degree: usize,
    powers: bool,
}

impl State {
    /// How many products `width` columns have.
    fn n_products(&self, width: usize) -> f64 {
        let (mut count, mut total) = (width as f64, 0.0);
        for degree in 2..=self.degree {
            let choices = if self.powers { width + degree - 1 } else { (width + 1).saturating_sub(degree) };
            count = count * choices as f64 / degree as f64;
            total += count;
        }
        total
    }
}

/// One column times a run of terms of the degree below. The terms are the numeric columns, then the products.
#[derive(Clone, Debug)]
struct Run {
    lower: Range<usize>,
    /// The term that the first product is.
    start: usize,
}

/// A fitted [`Polynomial`].
#[derive(Clone, Debug)]
pub struct PolynomialModel {
    state: State,
    /// The position of each numeric column, if there are any products.
    numeric: Vec<usize>,
    /// For each degree from 2 up, a run for each numeric column.
    runs: Vec<Vec<Run>>,
    n_terms: usize,
    names: OnceLock<Names>,
}

#[inline(always)]
fn times(a: f64, b: f64) -> f64 {
    if (a == 0.0) | (b == 0.0) { 0.0 } else { a * b }
}

impl PolynomialModel {
    fn new(state: State) -> Result<Self> {
        settings::between("Polynomial::degree", state.degree, 1, HIGHEST_DEGREE)?;
        let width = state.inputs.n_columns() - state.inputs.non_numeric().len();
        let count = state.n_products(width);
        if count > MOST_PRODUCTS as f64 {
            let problem = format!("{} have {count:.3e} products", counted(width, "numeric column"));
            return Err(Error::new(
                ErrorKind::Limit,
                format!("{problem}, over the limit of {MOST_PRODUCTS}; {CURE}"),
            ));
        }
        let numeric: Vec<usize> =
            numeric_positions(&state.inputs).take(if count > 0.0 { width } else { 0 }).collect();
        // Where the terms of the last degree start, by their first factor, and where they end.
        let (mut starts, mut runs) = (Vec::from_iter(0..=numeric.len()), Vec::new());
        for _ in 2..=state.degree {
            let end = starts[numeric.len()];
            let mut next = end;
            let run = |&first: &usize| {
                next += end - first;
                Run { lower: first..end, start: next - (end - first) }
            };
            let degree: Vec<Run> =
                starts[usize::from(!state.powers)..][..numeric.len()].iter().map(run).collect();
            starts = degree.iter().map(|run| run.start).chain([next]).collect();
            runs.push(degree);
        }
        Ok(Self { n_terms: starts[numeric.len()], state, numeric, runs, names: OnceLock::new() })
    }

    /// The names of the appended columns.
    pub fn products(&self) -> &Names {
        self.names.get_or_init(|| {
            // Each term as its first factor, that factor's power, and the term of its other factors.
            let mut terms: Vec<(usize, usize, Option<usize>)> =
                (0..self.numeric.len()).map(|at| (at, 1, None)).collect();
            for (factor, run) in self.runs.iter().flat_map(|runs| runs.iter().enumerate()) {
                for lower in run.lower.clone() {
                    let (first, power, rest) = terms[lower];
                    terms.push(if first == factor {
                        (factor, power + 1, rest)
                    } else {
                        (factor, 1, Some(lower))
                    });
                }
            }
            let mut names: Vec<String> = Vec::with_capacity(terms.len());
            for (factor, power, rest) in terms {
                let name = self.state.inputs.names().get(self.numeric[factor]);
                let name = if power == 1 { name.into_owned() } else { format!("{name}^{power}") };
                names.push(rest.map_or(name.clone(), |rest| format!("{name}*{}", names[rest])));
            }
            Names::new(names.split_off(self.numeric.len()))
        })
    }

    fn n_products(&self) -> usize {
        self.n_terms - self.numeric.len()
    }

    /// Writes the products of one row's numeric cells.
    #[inline(always)]
    fn multiply(&self, cells: &[f64], products: &mut [f64]) {
        for (degree, runs) in self.runs.iter().enumerate() {
            for (&factor, Run { lower, start }) in cells.iter().zip(runs) {
                let (done, out) = products.split_at_mut(start - cells.len());
                let lower = if degree == 0 {
                    &cells[lower.clone()]
                } else {
                    &done[lower.start - cells.len()..lower.end - cells.len()]
                };
                out.iter_mut().zip(lower).for_each(|(out, &term)| *out = times(factor, term));
            }
        }
    }

    /// The products, after the first `kept` numeric columns.
    fn of_dense(&self, matrix: &Dense, kept: usize, data: &Dataset) -> Result<Block> {
        check_dense_budget(matrix.n_rows(), self.n_products(), CURE)?;
        let (height, width) = (matrix.n_rows(), kept + self.n_products());
        let (mut terms, rows_per_task) = (memory::zeroed(height * width), CELLS_PER_TASK.div_ceil(width));
        terms.par_chunks_mut(rows_per_task * width).enumerate().try_for_each(|(task, terms)| {
            let mut spare = vec![0.0; self.numeric.len()];
            for (terms, row) in terms.chunks_exact_mut(width).zip(task * rows_per_task..) {
                let (cells, products) = terms.split_at_mut(kept);
                let cells = if kept == 0 { &mut spare[..] } else { cells };
                matrix.read_row(row, cells);
                // Short runs are done before a loop of wide vectors would start.
                match cells.len() < 32 && self.runs.len() == 1 {
                    true => self.multiply(cells, products),
                    false => simd::vectorize(
                        #[inline(always)]
                        |_| self.multiply(cells, products),
                    ),
                }
            }
            data.monitor().check()
        })?;
        Ok(Dense::new(terms, height, width).into())
    }

    fn of_sparse(&self, matrix: &Sparse, data: &Dataset) -> Result<Block> {
        let stored: f64 =
            (0..matrix.n_rows()).map(|row| self.state.n_products(matrix.row(row).0.len())).sum();
        // A stored cell takes half as much room again as a dense one.
        check_dense_budget(matrix.n_rows(), (1.5 * stored / matrix.n_rows().max(1) as f64) as usize, CURE)?;
        let (mut products, mut terms) = (SparseBuilder::new(self.n_products(), stored as usize), Vec::new());
        for row in 0..matrix.n_rows() {
            data.monitor().check()?;
            terms.clear();
            terms.extend(matrix.cells(row));
            for runs in &self.runs {
                for (column, factor) in matrix.cells(row) {
                    let Run { lower, start } = &runs[column];
                    let [from, to] =
                        [lower.start, lower.end].map(|end| terms.partition_point(|term| term.0 < end));
                    for at in from..to {
                        let product = (start + terms[at].0 - lower.start, times(factor, terms[at].1));
                        products.push(product.0 - self.numeric.len(), product.1);
                        terms.push(product);
                    }
                }
            }
            products.end_row();
        }
        Ok(products.finish().into())
    }
}

impl Model for PolynomialModel {
    fn inputs(&self) -> &Schema {
        &self.state.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, &self.state)
    }
}

impl Loadable for PolynomialModel {
    const TAG: &'static str = "woodhen.polynomial";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        Self::new(saved.state()?).map(AnyModel::transformer).map_err(Error::damaged)
    }
}

impl TransformerModel for PolynomialModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.state.inputs.align(data)?;
        if self.n_products() == 0 {
            return Ok(data);
        }
        let is_plain = |column| data.notation(column).is_ok_and(|notation| notation == Notation::Plain);
        let (width, mut features) = (data.n_columns(), Features::new());
        match data.drop_columns(data.non_numeric().map(|(column, _)| column))?.matrix()? {
            // Written as one matrix, the result need not be gathered again by the next step.
            Matrix::Dense(matrix) if matrix.n_columns() == width && (0..width).all(is_plain) => {
                let names = Names::concat([data.names().clone(), self.products().clone()]);
                features.push_block(names, self.of_dense(&matrix, width, &data)?)
            }
            Matrix::Dense(matrix) => features
                .keep(&data, 0..width)
                .push_block(self.products().clone(), self.of_dense(&matrix, 0, &data)?),
            Matrix::Sparse(matrix) => features
                .keep(&data, 0..width)
                .push_block(self.products().clone(), self.of_sparse(&matrix, &data)?),
        };
        data.with_features(features)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        let (mut cells, mut products) = (vec![0.0; self.numeric.len()], vec![0.0; self.n_products()]);
        Box::new(move |row, output| {
            let width = self.state.inputs.n_columns();
            cells.iter_mut().zip(&self.numeric).for_each(|(cell, &column)| *cell = row.numbers()[column]);
            self.multiply(&cells, &mut products);
            output.copy_from(row, 0..width, 0)?;
            output.set_numbers(width, products.iter().copied())
        })
    }
}

impl fmt::Display for PolynomialModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (products, columns) =
            (counted(self.n_products(), "product"), counted(self.numeric.len(), "numeric column"));
        write!(f, "Polynomial of degree {}: {products} of {columns}", self.state.degree)
    }
}
