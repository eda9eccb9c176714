use std::{fmt::Write, ops::Range};

use woodhen_kernels::{matrix::Dense, memory::Aligned, scoring::all_finite, simd};

use crate::{
    Block, Column, Dataset, Error, ErrorKind, Features, Kind, Matching, Result, Schema, Texts, Value,
    data::not_finite, display::counted,
};

/// One row of a model's inputs, in buffers that are reused from call to call.
///
/// A cell is converted to its column's kind as it is set, by the rules of [`Schema::align`]. The row
/// remembers which cells were set, so a wide sparse row costs only its non-zero cells.
#[derive(Clone, Debug)]
pub struct Row {
    schema: Schema,
    numbers: Aligned<f64>,
    /// For each column that is not numeric, its free text or unseen category.
    texts: Vec<String>,
    /// The columns that were set, ascending, unless `scan_all`.
    touched: Vec<usize>,
    scan_all: bool,
}

impl Row {
    /// A cleared row of these columns.
    pub fn new(schema: &Schema) -> Self {
        let mut row = Self {
            schema: schema.clone(),
            numbers: Aligned::zeroed(schema.n_columns()),
            texts: schema.non_numeric().iter().map(|_| String::with_capacity(256)).collect(),
            touched: Vec::with_capacity(schema.n_columns().min(1 << 16)),
            scan_all: false,
        };
        // A lookup builds the index of names now, so that no call has to.
        schema
            .non_numeric()
            .iter()
            .filter_map(|(_, kind)| kind.levels())
            .for_each(|levels| _ = (levels.find(""), levels.find_number(0.0)));
        row.clear();
        row
    }

    /// The row's columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Every cell as a number, as in [`Dataset::coded_matrix`]: NaN if missing, a category's code, the
    /// number of known levels for an unseen category, and 0 for text.
    #[inline]
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }

    /// Like [`numbers`](Self::numbers), but a missing or infinite cell is refused, naming the cure.
    pub fn finite_numbers(&self) -> Result<&[f64]> {
        let finite = match self.scan_all {
            true => all_finite(&self.numbers),
            false => self.touched.iter().all(|&column| self.numbers[column].is_finite()),
        };
        match finite {
            true => Ok(&self.numbers),
            false => {
                Err(self.not_finite(self.numbers.iter().position(|number| !number.is_finite()).unwrap_or(0)))
            }
        }
    }

    /// The error for a missing or infinite cell that a model cannot use, naming the cure.
    pub fn not_finite(&self, column: usize) -> Error {
        not_finite("the row", &self.schema.names().get(column), self.numbers[column])
    }

    /// Whether [`non_zero`](Self::non_zero) costs only the cells that were set. If not, it reads every column.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        !self.scan_all
    }

    /// The position and number of each cell that is not zero, from left to right.
    pub fn non_zero(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (all, some) =
            if self.scan_all { (0..self.numbers.len(), &[][..]) } else { (0..0, &self.touched[..]) };
        all.chain(some.iter().copied())
            .map(|column| (column, self.numbers[column]))
            .filter(|cell| cell.1 != 0.0)
    }

    /// One cell.
    pub fn get(&self, column: usize) -> Value<'_> {
        let number = self.numbers[column];
        match self.schema.slot(column) {
            Some(slot) if !number.is_nan() => {
                let known =
                    self.schema.non_numeric()[slot].1.levels().and_then(|levels| levels.get(number as usize));
                Value::Text(known.unwrap_or(&self.texts[slot]))
            }
            _ => number.into(),
        }
    }

    /// Makes every numeric cell zero and every other cell missing.
    pub fn clear(&mut self) {
        match self.scan_all {
            true => self.numbers.fill(0.0),
            false => self.touched.iter().for_each(|&column| self.numbers[column] = 0.0),
        }
        self.touched.clear();
        self.scan_all = !self.texts.is_empty();
        self.schema.non_numeric().iter().for_each(|(column, _)| self.numbers[*column] = f64::NAN);
    }

    /// Sets one cell. Setting cells from left to right keeps a sparse row cheap.
    #[inline]
    pub fn set<'v>(&mut self, column: usize, value: impl Into<Value<'v>>) -> Result<()> {
        self.check_width(column + 1)?;
        self.numbers[column] = match (value.into(), self.schema.slot(column)) {
            (Value::Missing, _) => f64::NAN,
            (Value::Number(number), None) => number,
            (value, slot) => self
                .encode(column, value, slot)
                .map_err(|error| error.in_column(self.schema.names().get(column)))?,
        };
        if !self.scan_all {
            self.scan_all = self.touched.last().is_some_and(|&last| last >= column);
            self.touched.push(column);
        }
        Ok(())
    }

    /// Sets neighbouring cells, from column `start` on, to numbers.
    #[inline]
    pub fn set_numbers(&mut self, start: usize, numbers: impl ExactSizeIterator<Item = f64>) -> Result<()> {
        let columns = start..start + numbers.len();
        self.check_width(columns.end)?;
        // A short run in a wide row is set cell by cell, so that the row stays cheap.
        if !self.texts.is_empty() || columns.len() * 8 < self.numbers.len() {
            return columns.zip(numbers).try_for_each(|(column, number)| self.set(column, number));
        }
        self.scan_all = true;
        self.numbers[columns].iter_mut().zip(numbers).for_each(|(cell, number)| *cell = number);
        Ok(())
    }

    /// Copies a range of another row's cells to cleared cells here, from column `start` on.
    pub fn copy_from(&mut self, other: &Row, columns: Range<usize>, start: usize) -> Result<()> {
        self.check_width(start + columns.len())?;
        if other.scan_all || !self.texts.is_empty() {
            if other.texts.is_empty() {
                return self.set_numbers(start, other.numbers[columns].iter().copied());
            }
            return columns.zip(start..).try_for_each(|(from, to)| self.set(to, other.get(from)));
        }
        let mut cells = other.non_zero().filter(|cell| columns.contains(&cell.0));
        cells.try_for_each(|(column, number)| self.set(start + column - columns.start, number))
    }

    /// Replaces the cells with one row of a table that has the same columns in the same order.
    pub fn read(&mut self, data: &Dataset, row: usize) -> Result<()> {
        self.clear();
        data.select_rows([row])?.blocks().try_for_each(|(columns, block)| match block {
            Block::Dense(matrix) => {
                self.set_numbers(columns.start, (0..columns.len()).map(|at| matrix.get(0, at)))
            }
            Block::Sparse(matrix) => {
                matrix.cells(0).try_for_each(|(at, number)| self.set(columns.start + at, number))
            }
            Block::Categorical(categories) => self.set(columns.start, categories.get(0)),
            Block::Text(texts) => self.set(columns.start, texts.get(0)),
        })
    }

    /// The row as a table of its own. This allocates.
    pub fn to_dataset(&self) -> Result<Dataset> {
        let (mut features, mut next, names) = (Features::new(), 0, self.schema.names());
        let push_numbers = |features: &mut Features, columns: Range<usize>| {
            let matrix = Dense::new(self.numbers[columns.clone()].to_vec(), 1, columns.len());
            features.push_block(names.slice(columns), matrix);
        };
        for &(column, _) in self.schema.non_numeric() {
            push_numbers(&mut features, next..column);
            let text = if let Value::Text(text) = self.get(column) { Some(text) } else { None };
            features.push_block(names.slice(column..column + 1), Column::Text(Texts::from_iter([text])));
            next = column + 1;
        }
        push_numbers(&mut features, next..names.len());
        let matching = if self.schema.is_positional() { Matching::ByPosition } else { Matching::ByName };
        self.schema.align(&Dataset::new(1, features)?.with_matching(matching))
    }

    #[inline]
    pub(super) fn fill<'v, V: Into<Value<'v>> + Copy>(&mut self, values: &[V]) -> Result<()> {
        if values.len() != self.numbers.len() {
            return Err(self.wrong_width(values.len()));
        }
        // Every cell is overwritten, so nothing needs clearing.
        self.scan_all = true;
        let is_copied = self.texts.is_empty()
            && simd::vectorize(
                #[inline(always)]
                |_| copy_numbers(values, &mut self.numbers),
            );
        if is_copied { Ok(()) } else { self.set_each(values) }
    }

    #[inline(never)]
    fn set_each<'v, V: Into<Value<'v>> + Copy>(&mut self, values: &[V]) -> Result<()> {
        values.iter().enumerate().try_for_each(|(column, &value)| self.set(column, value))
    }

    pub(super) fn fill_sparse(&mut self, cells: &[(usize, f64)]) -> Result<()> {
        self.clear();
        cells.iter().try_for_each(|&(column, number)| self.set(column.min(usize::MAX - 1), number))
    }

    fn encode(&mut self, column: usize, value: Value<'_>, slot: Option<usize>) -> Result<f64> {
        let (slot, kind) = match (slot, value) {
            (Some(slot), Value::Text(_)) => (slot, &self.schema.non_numeric()[slot].1),
            (Some(slot), Value::Number(number)) if !number.is_nan() => {
                (slot, &self.schema.non_numeric()[slot].1)
            }
            (None, Value::Text(text)) => return self.schema.number(column, text),
            _ => return Ok(f64::NAN),
        };
        let code = match (kind.levels(), value) {
            (Some(levels), Value::Text(name)) => levels.find(name),
            (Some(levels), Value::Number(number)) => levels.find_number(number)?,
            _ => None,
        };
        Ok(match (code, kind) {
            (Some(code), _) => code as f64,
            (None, Kind::Ordinal(_)) => f64::NAN,
            (None, _) => {
                self.texts[slot].clear();
                write!(self.texts[slot], "{value}").expect("a string takes any text");
                kind.levels().map_or(0, |levels| levels.len()) as f64
            }
        })
    }

    #[inline]
    fn check_width(&self, needed: usize) -> Result<()> {
        if needed <= self.numbers.len() { Ok(()) } else { Err(self.wrong_width(needed)) }
    }

    #[cold]
    fn wrong_width(&self, given: usize) -> Error {
        let (given, names) = (counted(given, "value"), self.schema.names());
        let message =
            format!("the row has {given} but the model takes {}, in this order: {names:?}", names.len());
        Error::new(ErrorKind::Columns, message)
    }
}

/// Copies the numbers, and tells whether there was no text. It has no early exit, so that it vectorises.
#[inline(always)]
fn copy_numbers<'v, V: Into<Value<'v>> + Copy>(values: &[V], out: &mut [f64]) -> bool {
    let mut has_text = false;
    for (out, &value) in out.iter_mut().zip(values) {
        let value = value.into();
        has_text |= matches!(value, Value::Text(_));
        *out = if let Value::Number(number) = value { number } else { f64::NAN };
    }
    !has_text
}
