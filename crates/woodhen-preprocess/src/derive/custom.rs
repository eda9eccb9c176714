//! A column from the user's own closure.

use std::{fmt, sync::Arc};

use rayon::prelude::*;
use woodhen_core::{
    Column, ColumnRef, Dataset, Error, ErrorKind, Model, Result, RowTransformer, Saved, Schema, Training,
    Transformer, TransformerModel, display::quoted,
};
use woodhen_kernels::matrix::CELLS_PER_TASK;

type OfNumbers = dyn Fn(&[f64]) -> f64 + Send + Sync;
type OfTable = dyn Fn(&Dataset) -> Result<Column> + Send + Sync;

#[derive(Clone)]
enum Recipe {
    Numbers(Vec<ColumnRef>, Arc<OfNumbers>),
    Table(Arc<OfTable>),
}

/// Adds a column that your closure computes, or replaces the column of that name.
///
/// It learns nothing, and the closure never sees the target. A closure cannot be saved, so neither can a
/// pipeline that holds this step; for that, implement `Transformer` and `Loadable` on a type of your own.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::Derive;
///
/// let people = Dataset::from_columns([("kg", Column::numeric([80.0])), ("m", Column::numeric([2.0]))])?;
/// let step = Derive::number("bmi", ["kg", "m"], |[kg, m]| kg / (m * m));
/// assert_eq!(step.fit_transform(&people)?.column("bmi")?, Column::numeric([20.0]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "FunctionTransformer")]
pub struct Derive {
    name: String,
    recipe: Recipe,
}

impl Derive {
    /// A number from each row's cells in some numeric columns. NaN is missing, going in and coming out,
    /// and an ordinal column gives its ranks.
    pub fn number<C: Into<ColumnRef>, const N: usize>(
        name: impl Into<String>,
        columns: [C; N],
        compute: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
    ) -> Self {
        let compute = Arc::new(move |cells: &[f64]| compute(std::array::from_fn(|at| cells[at])));
        Self { name: name.into(), recipe: Recipe::Numbers(columns.map(Into::into).into(), compute) }
    }

    /// A column of any kind from a table of the features. Each cell must depend on its own row alone,
    /// since the closure is given other batches of rows later. Scoring one row through it allocates.
    pub fn column(
        name: impl Into<String>,
        compute: impl Fn(&Dataset) -> Result<Column> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), recipe: Recipe::Table(Arc::new(compute)) }
    }
}

impl fmt::Debug for Derive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Derive").field(&self.name).finish()
    }
}

impl Transformer for Derive {
    type Model = DeriveModel;

    fn fit(&self, data: &Dataset) -> Result<DeriveModel> {
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        let mut sources = Vec::new();
        if let Recipe::Numbers(columns, _) = &self.recipe {
            // This refuses categories and text.
            data.select_rows(0..0)?.select_columns(columns.iter().cloned())?.matrix()?;
            sources = columns
                .iter()
                .map(|column| inputs.names().position(column.clone()))
                .collect::<Result<_>>()?;
        }
        Ok(DeriveModel { inputs, sources, step: self.clone() })
    }

    fn same_as(&self, other: &Self) -> bool {
        self.name == other.name
            && match (&self.recipe, &other.recipe) {
                (Recipe::Numbers(_, ours), Recipe::Numbers(_, theirs)) => Arc::ptr_eq(ours, theirs),
                (Recipe::Table(ours), Recipe::Table(theirs)) => Arc::ptr_eq(ours, theirs),
                _ => false,
            }
    }
}

/// A fitted [`Derive`].
#[derive(Clone, Debug)]
pub struct DeriveModel {
    inputs: Schema,
    /// The columns that a closure of numbers takes.
    sources: Vec<usize>,
    step: Derive,
}

impl Model for DeriveModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        let cure = "apply it before the pipeline, or write a step that implements `Loadable`";
        let message = format!(
            "the step `Derive` for {} holds a closure, which cannot be saved; {cure}",
            quoted(&self.step.name)
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

impl TransformerModel for DeriveModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.inputs.align(data)?;
        let cells = match &self.step.recipe {
            Recipe::Table(compute) => compute(&data.clone().without_target())?,
            Recipe::Numbers(_, compute) => {
                let sources = data.select_columns(self.sources.iter().copied())?.matrix()?;
                let rows = (0..data.n_rows()).into_par_iter().with_min_len(CELLS_PER_TASK / 8);
                let number = |cells: &mut Vec<f64>, row: usize| {
                    sources.read_row(row, cells);
                    compute(cells)
                };
                Column::Numeric(rows.map_init(|| vec![0.0; self.sources.len()], number).collect())
            }
        };
        data.with_column(&self.step.name, cells)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        let Recipe::Numbers(_, compute) = &self.step.recipe else {
            return Box::new(|row, output| output.read(&self.transform(&row.to_dataset()?)?, 0));
        };
        let (width, mut cells) = (self.inputs.n_columns(), vec![0.0; self.sources.len()]);
        let place = self.inputs.names().position(&self.step.name).unwrap_or(width);
        Box::new(move |row, output| {
            cells.iter_mut().zip(&self.sources).for_each(|(cell, &source)| *cell = row.numbers()[source]);
            output.copy_from(row, 0..place, 0)?;
            output.set(place, compute(&cells))?;
            if place + 1 < width { output.copy_from(row, place + 1..width, place + 1) } else { Ok(()) }
        })
    }
}

impl fmt::Display for DeriveModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Derive: {} from a closure", quoted(&self.step.name))
    }
}
