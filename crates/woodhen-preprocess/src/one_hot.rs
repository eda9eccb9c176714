//! Categories as columns of zeros and ones.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Block, Categorical, ColumnRef, Dataset, Dense, Error, Features, Loadable, Model, Names,
    Registry, Result, RowTransformer, Saved, Schema, Source, SparseBuilder, Training, Transformer,
    TransformerModel, Value, check_dense_budget,
    display::{Table, counted, listed, quoted},
};
use woodhen_kernels::{matrix::CELLS_PER_TASK, memory};

use crate::columns::{are_columns, categorical_columns, flag_name};

/// A column with more indicators than this is stored sparse, unless the user says otherwise.
const WIDEST_DENSE: usize = 64;

/// Replaces each unordered categorical column by an indicator `NAME=LEVEL` for each training level.
///
/// A column that had gaps in training also gets `NAME_missing`. A category that training never saw, and a
/// gap in a column that had none, is zero in every indicator. Numeric, ordinal and text columns pass
/// through. For an unpenalised linear model, see [`drop_first`](Self::drop_first).
///
/// A column with more than 64 indicators is stored sparse, so time and memory are linear in the rows.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::OneHot;
///
/// let birds = Dataset::from_columns([("island", Column::categorical(["Dream", "Biscoe", "Dream"]))])?;
/// let encoded = OneHot::new().fit_transform(&birds)?;
/// assert_eq!(encoded.names(), ["island=Biscoe", "island=Dream"]);
/// assert_eq!(encoded.column("island=Dream")?, Column::numeric([1.0, 0.0, 1.0]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(alias = "OneHotEncoder", alias = "get_dummies")]
pub struct OneHot {
    drop_first: bool,
    sparse: Option<bool>,
}

impl OneHot {
    /// Keeps every level.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to leave out each column's first level, so that its indicators do not sum to a constant.
    /// All zeros then means that level, so a category that training never saw is an error.
    pub fn drop_first(self, drop_first: bool) -> Self {
        Self { drop_first, ..self }
    }

    /// Stores the indicators sparse or dense, however many there are.
    pub fn sparse(self, sparse: bool) -> Self {
        Self { sparse: Some(sparse), ..self }
    }
}

impl Transformer for OneHot {
    type Model = OneHotModel;

    fn fit(&self, data: &Dataset) -> Result<OneHotModel> {
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        let mut with_gaps = Vec::new();
        for (column, _) in categorical_columns(&inputs) {
            if data.column(column)?.n_missing() > 0 {
                with_gaps.push(column);
            }
        }
        Ok(OneHotModel::new(State { inputs, with_gaps, drop_first: self.drop_first, sparse: self.sparse }))
    }

    fn fit_in_passes(&self, source: &Source) -> Result<OneHotModel> {
        let census = source.census()?;
        let inputs = census.inputs();
        let columns = categorical_columns(&inputs).map(|entry| entry.0);
        let with_gaps = columns.filter(|&column| census.n_missing(column) > 0).collect();
        Ok(OneHotModel::new(State { inputs, with_gaps, drop_first: self.drop_first, sparse: self.sparse }))
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    inputs: Schema,
    with_gaps: Vec<usize>,
    drop_first: bool,
    sparse: Option<bool>,
}

/// How one column becomes indicators.
#[derive(Clone, Debug)]
struct Encoding {
    column: usize,
    n_levels: usize,
    has_gaps: bool,
    dropped: usize,
    names: Names,
}

impl Encoding {
    /// Where a code stands among the levels and the gap after them, if training saw it.
    #[inline]
    fn rank(&self, code: u32) -> Option<usize> {
        match code {
            Categorical::MISSING => self.has_gaps.then_some(self.n_levels),
            _ => Some(code as usize).filter(|&code| code < self.n_levels),
        }
    }

    /// The indicator that a code sets, if any.
    #[inline]
    fn place(&self, code: u32) -> Option<usize> {
        self.rank(code)?.checked_sub(self.dropped)
    }

    /// Whether a code would pass for the dropped level without being it.
    #[inline]
    fn is_ambiguous(&self, code: u32) -> bool {
        self.dropped > 0 && self.rank(code).is_none()
    }
}

/// A fitted [`OneHot`].
#[derive(Clone, Debug)]
pub struct OneHotModel {
    state: State,
    encodings: Vec<Encoding>,
}

impl OneHotModel {
    fn new(state: State) -> Self {
        let State { inputs, with_gaps, drop_first, .. } = &state;
        let encodings = categorical_columns(inputs).map(|(column, levels)| {
            let (has_gaps, dropped) = (with_gaps.binary_search(&column).is_ok(), usize::from(*drop_first));
            let name = inputs.names().get(column);
            let names = levels.iter().map(|level| format!("{name}={level}"));
            let names = Names::new(names.chain(has_gaps.then(|| flag_name(inputs, column))).skip(dropped));
            Encoding { column, n_levels: levels.len(), has_gaps, dropped, names }
        });
        Self { encodings: encodings.collect(), state }
    }

    /// The names of the indicators that replace a categorical column.
    pub fn indicators(&self, column: impl Into<ColumnRef>) -> Result<&Names> {
        let inputs = &self.state.inputs;
        let column = inputs.names().position(column)?;
        let found = self.encodings.binary_search_by_key(&column, |encoding| encoding.column);
        found.map(|at| &self.encodings[at].names).map_err(|_| inputs.wrong_kind(column, "it is not encoded"))
    }

    fn is_sparse(&self, width: usize) -> bool {
        self.state.sparse.unwrap_or(width > WIDEST_DENSE) || width == 0
    }

    /// The indicators of one column that is stored sparse, or of neighbouring ones that are not. These share
    /// one matrix, so that the next step need not gather them.
    fn encode(&self, run: &[Encoding], data: &Dataset) -> Result<Block> {
        let checked = |encoding: &Encoding| {
            let cells = data.column(encoding.column)?.into_categories();
            match cells.codes().iter().position(|&code| encoding.is_ambiguous(code)) {
                Some(row) => Err(self.ambiguous(encoding, cells.get(row).into())),
                None => Ok(cells),
            }
        };
        let columns: Vec<Categorical> = run.iter().map(checked).collect::<Result<_>>()?;
        let (height, widths) = (data.n_rows(), run.iter().map(|encoding| encoding.names.len()));
        let width: usize = widths.clone().sum();
        if self.is_sparse(run[0].names.len()) {
            let mut indicators = SparseBuilder::new(width, height);
            for &code in columns[0].codes() {
                run[0].place(code).into_iter().for_each(|place| indicators.push(place, 1.0));
                indicators.end_row();
            }
            return Ok(indicators.finish().into());
        }
        for width in widths.filter(|&width| width > WIDEST_DENSE) {
            check_dense_budget(height, width, "leave out `OneHot::sparse(false)`")?;
        }
        let (mut indicators, task_rows) = (memory::zeroed(height * width), CELLS_PER_TASK.div_ceil(width));
        indicators.par_chunks_mut(task_rows * width).enumerate().try_for_each(|(task, rows)| {
            let mut first = 0;
            for (encoding, cells) in run.iter().zip(&columns) {
                for (row, &code) in rows.chunks_exact_mut(width).zip(&cells.codes()[task * task_rows..]) {
                    encoding.place(code).into_iter().for_each(|place| row[first + place] = 1.0);
                }
                first += encoding.names.len();
            }
            data.monitor().check()
        })?;
        Ok(Dense::new(indicators, height, width).into())
    }

    #[cold]
    fn ambiguous(&self, encoding: &Encoding, cell: Value<'_>) -> Error {
        let (what, cure) = match cell {
            Value::Text(category) => (format!("the category {}", quoted(category)), "turn `drop_first` off"),
            _ => ("a missing cell".into(), "add an `Impute` step, or turn `drop_first` off"),
        };
        Error::data(format!("{what} never occurred in training and would pass for the dropped level; {cure}"))
            .in_column(self.state.inputs.names().get(encoding.column))
            .with_value(cell)
    }
}

impl Model for OneHotModel {
    fn inputs(&self) -> &Schema {
        &self.state.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, &self.state)
    }
}

impl Loadable for OneHotModel {
    const TAG: &'static str = "woodhen.one_hot";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let state: State = saved.state()?;
        saved.require(are_columns(&state.with_gaps, &state.inputs), "columns that exist")?;
        Ok(AnyModel::transformer(Self::new(state)))
    }
}

impl TransformerModel for OneHotModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.state.inputs.align(data)?;
        let widths = self.encodings.iter().map(|encoding| encoding.names.len());
        let dense: usize = widths.filter(|&width| !self.is_sparse(width)).sum();
        let (what, bytes) =
            (format_args!("{dense} dense indicators"), 8.0 * dense as f64 * data.n_rows() as f64);
        data.monitor().check_memory(what, bytes, "set `OneHot::sparse(true)`")?;
        let (mut features, mut next) = (Features::new(), 0);
        let is_dense = |encoding: &Encoding| !self.is_sparse(encoding.names.len());
        for run in self.encodings.chunk_by(|a, b| a.column + 1 == b.column && is_dense(a) && is_dense(b)) {
            data.monitor().check()?;
            let names = Names::concat(run.iter().map(|encoding| encoding.names.clone()));
            features.keep(&data, next..run[0].column).push_block(names, self.encode(run, &data)?);
            next = run[0].column + run.len();
        }
        features.keep(&data, next..data.n_columns());
        data.with_features(features)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        Box::new(|row, output| {
            let (mut next, mut start) = (0, 0);
            for encoding in &self.encodings {
                output.copy_from(row, next..encoding.column, start)?;
                start += encoding.column - next;
                let number = row.numbers()[encoding.column];
                let code = if number.is_nan() { Categorical::MISSING } else { number as u32 };
                if encoding.is_ambiguous(code) {
                    return Err(self.ambiguous(encoding, row.get(encoding.column)));
                }
                encoding.place(code).map_or(Ok(()), |place| output.set(start + place, 1.0))?;
                (next, start) = (encoding.column + 1, start + encoding.names.len());
            }
            output.copy_from(row, next..self.state.inputs.n_columns(), start)
        })
    }
}

impl fmt::Display for OneHotModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = &self.state.inputs;
        let n_indicators = self.encodings.iter().map(|encoding| encoding.names.len()).sum();
        let columns = counted(self.encodings.len(), "categorical column");
        write!(f, "OneHot: {columns} as {}", counted(n_indicators, "indicator"))?;
        if self.encodings.is_empty() {
            return Ok(());
        }
        let levels = if self.state.drop_first { "levels (the first is dropped)" } else { "levels" };
        let mut table = Table::new(["column", "indicators", levels]).left(2);
        table.rows(self.encodings.iter().map(|encoding| {
            let levels = inputs.kind(encoding.column).levels().map(|levels| listed(levels.iter()));
            let levels = levels.unwrap_or_default() + if encoding.has_gaps { " or missing" } else { "" };
            [inputs.names().get(encoding.column).into_owned(), encoding.names.len().to_string(), levels]
        }));
        write!(f, "\n{table}")
    }
}
