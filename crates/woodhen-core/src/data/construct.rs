//! Making a [`Dataset`] from arrays, rows, columns and text.

use std::sync::Arc;

use ndarray::{Array2, ArrayBase, ArrayView2, Data, Ix2};
use woodhen_kernels::matrix::{Dense, Float, Matrix, Sparse};

use super::{
    Column, Dataset, Features, Matching, Names, features::Table, levels::first_repeat, names::repeated_name,
    part::Part, picks::Picks,
};
use crate::{Error, ErrorKind, Monitor, Result, display::counted};

impl Dataset {
    /// A table of `n_rows` rows with these features.
    pub fn new(n_rows: usize, features: Features) -> Result<Self> {
        Ok(Self::from_table(n_rows, features.finish(n_rows)?, Matching::ByName))
    }

    fn from_table(n_rows: usize, table: Table, matching: Matching) -> Self {
        Self {
            table: Arc::new(table),
            matching,
            source_rows: Picks::all(n_rows),
            target: None,
            weights: None,
            groups: None,
            row_names: None,
            monitor: Monitor::new(),
            inside_pipeline: false,
        }
    }

    fn unnamed(part: Part) -> Self {
        let (n_rows, width) = (part.rows.len(), part.columns.len());
        let (parts, ends) = if width == 0 { (vec![], vec![]) } else { (vec![part], vec![width]) };
        Self::from_table(
            n_rows,
            Table { names: Names::placeholders(width), parts, ends },
            Matching::ByPosition,
        )
    }

    /// A table of named columns, all of one length.
    pub fn from_columns<S: Into<String>>(columns: impl IntoIterator<Item = (S, Column)>) -> Result<Self> {
        let (names, columns): (Vec<String>, Vec<Column>) =
            columns.into_iter().map(|(name, column)| (name.into(), column)).unzip();
        let names = distinct(names)?;
        let mut features = Features::new();
        for (at, column) in columns.into_iter().enumerate() {
            features.push_block(names.slice(at..at + 1), column);
        }
        Self::new(features.n_rows().unwrap_or(0), features)
    }

    /// A table of unnamed numeric columns from rows of one length, such as a `Vec<Vec<f64>>`.
    pub fn from_rows<T: Float, R: AsRef<[T]>>(rows: impl IntoIterator<Item = R>) -> Result<Self> {
        let (mut values, mut n_rows, mut width) = (Vec::new(), 0, None);
        for row in rows {
            let row = row.as_ref();
            let expected = *width.get_or_insert(row.len());
            if row.len() != expected {
                let found = counted(row.len(), "value");
                return Err(Error::data(format!("row {n_rows} has {found} but row 0 has {expected}")));
            }
            values.extend_from_slice(row);
            n_rows += 1;
        }
        Ok(Dense::new(values, n_rows, width.unwrap_or(0)).into())
    }

    /// A table of unnamed numeric columns from its cells, row after row. A `Vec` is not copied.
    pub fn from_row_major<T: Float>(n_columns: usize, values: impl Into<Vec<T>>) -> Result<Self> {
        let values = values.into();
        if n_columns == 0 || values.len() % n_columns != 0 {
            let (values, columns) = (counted(values.len(), "value"), counted(n_columns, "column"));
            return Err(Error::data(format!("{values} do not make whole rows of {columns}")));
        }
        let n_rows = values.len() / n_columns;
        Ok(Dense::new(values, n_rows, n_columns).into())
    }

    /// A table of unnamed sparse columns, in compressed sparse row form, without a copy. Row `i` is
    /// `starts[i]..starts[i + 1]` of `columns` and `values`, in any order.
    pub fn from_csr(
        n_columns: usize,
        starts: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<f64>,
    ) -> Result<Self> {
        let matrix = Sparse::new(n_columns, starts, columns, values)
            .map_err(|fault| Error::data(format!("the sparse matrix is malformed: {fault}")))?;
        let (n_rows, mut features) = (matrix.n_rows(), Features::new());
        features.push_block(Names::placeholders(n_columns), matrix);
        Ok(Self::new(n_rows, features)?.with_matching(Matching::ByPosition))
    }

    /// A table of one unnamed column of free text.
    pub fn from_texts<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Self {
        Self::unnamed(Part::whole(Column::text(texts).into()))
    }

    /// Names the feature columns, so that models find them by name.
    pub fn with_names<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        let names = distinct(names.into_iter().map(Into::into).collect())?;
        if names.len() != self.n_columns() {
            let (names, columns) = (counted(names.len(), "name"), counted(self.n_columns(), "column"));
            return Err(Error::new(ErrorKind::Columns, format!("got {names} for {columns}; give one each")));
        }
        Ok(self.renamed(names).with_matching(Matching::ByName))
    }

    pub(super) fn renamed(self, names: Names) -> Self {
        let table = Table { names, parts: self.table.parts.clone(), ends: self.table.ends.clone() };
        Self { table: Arc::new(table), ..self }
    }
}

fn distinct(names: Vec<String>) -> Result<Names> {
    match first_repeat(&names) {
        Some(name) => Err(repeated_name(name)),
        None => Ok(Names::new(names)),
    }
}

/// Takes the array's cells without a copy, whether it is row-major or column-major. NaN is missing.
impl<T: Float> From<Array2<T>> for Dataset {
    fn from(array: Array2<T>) -> Self {
        let (n_rows, n_columns) = array.dim();
        let row_major = array.is_standard_layout();
        if !row_major && !array.t().is_standard_layout() {
            return array.view().into();
        }
        // An array that was sliced in place still owns the cells around it.
        let (mut values, offset) = array.into_raw_vec_and_offset();
        values.drain(..offset.unwrap_or(0));
        values.truncate(n_rows * n_columns);
        match row_major {
            true => Dense::new(values, n_rows, n_columns).into(),
            false => Self::unnamed(Part::column_major(Dense::new(values, n_columns, n_rows))),
        }
    }
}

/// Copies a view of any layout.
impl<T: Float> From<ArrayView2<'_, T>> for Dataset {
    fn from(view: ArrayView2<'_, T>) -> Self {
        let mut values = woodhen_kernels::memory::with_capacity(view.len());
        match view.as_slice() {
            Some(cells) => values.extend_from_slice(cells),
            None => view.iter().for_each(|&value| values.push(value)),
        }
        Dense::new(values, view.nrows(), view.ncols()).into()
    }
}

/// Copies an array of any layout.
impl<T: Float, S: Data<Elem = T>> From<&ArrayBase<S, Ix2>> for Dataset {
    fn from(array: &ArrayBase<S, Ix2>) -> Self {
        array.view().into()
    }
}

impl From<Dense> for Dataset {
    fn from(matrix: Dense) -> Self {
        Matrix::Dense(matrix).into()
    }
}

impl From<Matrix> for Dataset {
    fn from(matrix: Matrix) -> Self {
        Self::unnamed(Part::whole(matrix.into()))
    }
}

impl<T: Float> TryFrom<Vec<Vec<T>>> for Dataset {
    type Error = Error;

    fn try_from(rows: Vec<Vec<T>>) -> Result<Self> {
        Self::from_rows(rows)
    }
}
