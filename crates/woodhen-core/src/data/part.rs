//! Neighbouring columns that share storage, seen through a selection of rows and columns.

use woodhen_kernels::{
    matrix::{Dense, Float, Matrix, Sparse, SparseBuilder},
    watch::{Cancelled, Watch, pace},
    with_floats,
};

use super::{Categorical, Column, Kind, Notation, Texts, picks::Picks};

/// Neighbouring columns that are stored alike.
#[derive(Clone, Debug)]
pub enum Block {
    /// Numeric columns with every cell stored. NaN is missing.
    Dense(Dense),
    /// Numeric columns whose absent cells are zero. A stored NaN is missing.
    Sparse(Sparse),
    /// One categorical or ordinal column.
    Categorical(Categorical),
    /// One column of free text.
    Text(Texts),
}

impl Block {
    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense(matrix) => (matrix.n_rows(), matrix.n_columns()),
            Self::Sparse(matrix) => (matrix.n_rows(), matrix.n_columns()),
            Self::Categorical(categories) => (categories.len(), 1),
            Self::Text(texts) => (texts.len(), 1),
        }
    }
}

impl From<Column> for Block {
    fn from(column: Column) -> Self {
        let n_rows = column.len();
        match column {
            Column::Numeric(numbers) => Self::Dense(Dense::new(numbers, n_rows, 1)),
            Column::Categorical(categories) => Self::Categorical(categories),
            Column::Text(texts) => Self::Text(texts),
        }
    }
}

impl From<Matrix> for Block {
    fn from(matrix: Matrix) -> Self {
        match matrix {
            Matrix::Dense(matrix) => Self::Dense(matrix),
            Matrix::Sparse(matrix) => Self::Sparse(matrix),
        }
    }
}

impl From<Dense> for Block {
    fn from(matrix: Dense) -> Self {
        Self::Dense(matrix)
    }
}

impl From<Sparse> for Block {
    fn from(matrix: Sparse) -> Self {
        Self::Sparse(matrix)
    }
}

impl From<Categorical> for Block {
    fn from(categories: Categorical) -> Self {
        Self::Categorical(categories)
    }
}

impl From<Texts> for Block {
    fn from(texts: Texts) -> Self {
        Self::Text(texts)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub block: Block,
    /// The dense block's rows are this part's columns, as in a column-major array.
    pub transposed: bool,
    pub rows: Picks,
    pub columns: Picks,
    pub notation: Notation,
}

impl Part {
    pub fn whole(block: Block) -> Self {
        let (n_rows, n_columns) = block.shape();
        let (rows, columns) = (Picks::all(n_rows), Picks::all(n_columns));
        Self { block, transposed: false, rows, columns, notation: Notation::Plain }
    }

    pub fn column_major(columns: Dense) -> Self {
        let whole = Self::whole(Block::Dense(columns));
        Self { transposed: true, rows: whole.columns, columns: whole.rows, ..whole }
    }

    pub fn with_columns(&self, columns: &Picks) -> Self {
        Self { columns: self.columns.then(columns), ..self.clone() }
    }

    /// The block, if nothing is selected from it.
    pub fn as_whole(&self) -> Option<&Block> {
        let (n_rows, n_columns) = self.block.shape();
        (!self.transposed && self.rows.is_all(n_rows) && self.columns.is_all(n_columns))
            .then_some(&self.block)
    }

    pub fn kind(&self) -> Kind {
        match &self.block {
            Block::Dense(_) | Block::Sparse(_) => Kind::Numeric,
            Block::Categorical(categories) => Kind::of(categories),
            Block::Text(_) => Kind::Text,
        }
    }

    pub fn column(&self, at: usize) -> Column {
        let (column, rows, whole) = (self.columns.get(at), self.rows.iter(), self.as_whole().is_some());
        match &self.block {
            Block::Dense(matrix) => {
                let (row_step, column_step) = self.strides(matrix);
                Column::Numeric(with_floats!(matrix.values(), values => {
                    rows.map(|row| values[row * row_step + column * column_step].to_f64()).collect()
                }))
            }
            Block::Sparse(matrix) => Column::Numeric(rows.map(|row| matrix.get(row, column)).collect()),
            Block::Categorical(cells) => {
                Column::Categorical(if whole { cells.clone() } else { cells.gathered(rows) })
            }
            Block::Text(cells) => Column::Text(if whole { cells.clone() } else { cells.gathered(rows) }),
        }
    }

    /// The dense columns in which every cell is missing. The first row settles nearly all of them.
    pub fn empty_columns(&self) -> impl Iterator<Item = usize> {
        let dense = if let Block::Dense(matrix) = &self.block { Some(matrix) } else { None };
        dense.into_iter().flat_map(move |matrix| {
            let cell = move |row, column| {
                if self.transposed { matrix.get(column, row) } else { matrix.get(row, column) }
            };
            let is_empty =
                move |&at: &usize| self.rows.iter().all(|row| cell(row, self.columns.get(at)).is_nan());
            (0..self.columns.len()).filter(is_empty)
        })
    }

    fn strides(&self, matrix: &Dense) -> (usize, usize) {
        if self.transposed { (1, matrix.n_columns()) } else { (matrix.n_columns(), 1) }
    }

    /// Writes rows from `first_row` on into the zeroed rows of `out`, starting at column `offset`.
    /// Categories are written as codes. A sparse part must be whole in its columns.
    pub fn write_rows<T: Float>(&self, first_row: usize, out: &mut [T], width: usize, offset: usize) {
        let count = self.columns.len();
        let rows = out.chunks_exact_mut(width).zip(first_row..);
        let rows = rows.map(|(out, row)| (&mut out[offset..offset + count], self.rows.get(row)));
        match &self.block {
            Block::Dense(matrix) => with_floats!(matrix.values(), values => {
                let (row_step, column_step) = self.strides(matrix);
                let convert = |value: &_| T::from_f64(Float::to_f64(*value));
                match &self.columns {
                    Picks::Range(columns) if count == 1 => rows.for_each(|(out, row)| {
                        out[0] = convert(&values[row * row_step + columns.start * column_step]);
                    }),
                    Picks::Range(columns) if column_step == 1 => rows.for_each(|(out, row)| {
                        let source = &values[row * row_step..][columns.clone()];
                        out.iter_mut().zip(source).for_each(|(out, value)| *out = convert(value));
                    }),
                    columns => rows.for_each(|(out, row)| {
                        let source = columns.iter().map(|column| &values[row * row_step + column * column_step]);
                        out.iter_mut().zip(source).for_each(|(out, value)| *out = convert(value));
                    }),
                }
            }),
            Block::Sparse(matrix) => rows.for_each(|(out, row)| {
                matrix.cells(row).for_each(|(column, value)| out[column] = T::from_f64(value));
            }),
            Block::Categorical(categories) => rows.for_each(|(out, row)| {
                let code = categories.codes()[row];
                out[0] = T::from_f64(if code == Categorical::MISSING { f64::NAN } else { code.into() });
            }),
            Block::Text(_) => unreachable!("text is refused before a matrix is assembled"),
        }
    }

    /// The same cells with any selection of sparse columns carried out.
    pub fn with_whole_sparse_columns(&self, watch: &dyn Watch) -> Result<Self, Cancelled> {
        let Block::Sparse(matrix) = &self.block else { return Ok(self.clone()) };
        if self.columns.is_all(matrix.n_columns()) {
            return Ok(self.clone());
        }
        // Pairs of old and new column, searched rather than tabulated because the width may be huge.
        let mut moves: Vec<(usize, usize)> = Vec::new();
        if let Picks::List(columns) = &self.columns {
            moves.extend(columns.iter().copied().zip(0..));
            moves.sort_unstable();
        }
        let mut out = SparseBuilder::new(self.columns.len(), 0);
        for (step, row) in self.rows.iter().enumerate() {
            pace(watch, step)?;
            for (column, value) in matrix.cells(row) {
                match &self.columns {
                    Picks::Range(kept) if kept.contains(&column) => out.push(column - kept.start, value),
                    Picks::Range(_) => {}
                    Picks::List(_) => {
                        let from = moves.partition_point(|&(old, _)| old < column);
                        let places = moves[from..].iter().take_while(|&&(old, _)| old == column);
                        places.for_each(|&(_, new)| out.push(new, value));
                    }
                }
            }
            out.end_row();
        }
        Ok(Self::whole(Block::Sparse(out.finish())))
    }
}
