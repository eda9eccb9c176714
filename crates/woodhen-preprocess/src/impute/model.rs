use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Block, Categorical, ColumnRef, Dataset, Dense, Kind, Levels, Loadable, Model, Monitor, Names,
    Note, Registry, Result, RowTransformer, Saved, Schema, SparseBuilder, TransformerModel, Value,
    display::{Table, counted, number, write_notes},
};
use woodhen_kernels::{memory, packed};

use crate::columns::{are_columns, empty_column_notes, flag_name};
use crate::numeric::rewrite_blocks;

/// A fitted [`Impute`](crate::Impute).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImputeModel {
    pub(super) inputs: Schema,
    /// One for each column, used by the numeric ones.
    #[serde(with = "packed")]
    pub(super) numbers: Vec<f64>,
    /// One for each column that is not numeric.
    pub(super) levels: Vec<Option<String>>,
    pub(super) flagged: Vec<usize>,
    pub(super) empty_columns: Vec<usize>,
}

impl ImputeModel {
    /// What fills a column's missing cells. For text that is [`Value::Missing`].
    pub fn fill(&self, column: impl Into<ColumnRef>) -> Result<Value<'_>> {
        Ok(self.fill_at(self.inputs.names().position(column)?))
    }

    fn fill_at(&self, column: usize) -> Value<'_> {
        match self.inputs.non_numeric().binary_search_by_key(&column, |entry| entry.0) {
            Ok(slot) => self.levels[slot].as_deref().into(),
            Err(_) => self.numbers[column].into(),
        }
    }

    fn filled(&self, columns: Range<usize>, block: Block, monitor: &Monitor) -> Result<Block> {
        let fills = &self.numbers[columns.clone()];
        let or_fill = |cell: f64, fill: f64| if cell.is_nan() { fill } else { cell };
        Ok(match (block, self.fill_at(columns.start)) {
            (Block::Dense(matrix), _) if matrix.first_non_finite().is_some() => {
                matrix.mapped([fills], monitor, move |cell, [fill]| or_fill(cell, fill))?.into()
            }
            (Block::Sparse(matrix), _) if matrix.find(f64::is_nan).is_some() => {
                matrix.mapped(monitor, |_, column, cell| or_fill(cell, fills[column]))?.into()
            }
            (Block::Categorical(cells), Value::Text(fill)) => filled_categories(&cells, fill)?.into(),
            (other, _) => other,
        })
    }

    /// The flags of those of `columns` that have one, which `block` holds.
    fn flags(&self, columns: Range<usize>, block: &Block) -> Option<(Names, Block)> {
        let from = |column: usize| self.flagged.partition_point(|&flagged| flagged < column);
        let flagged =
            Some(&self.flagged[from(columns.start)..from(columns.end)]).filter(|list| !list.is_empty())?;
        let height = block.shape().0;
        let dense = |is_missing: &dyn Fn(usize, usize) -> bool| {
            let mut cells = memory::with_capacity(height * flagged.len());
            for row in 0..height {
                cells.extend(flagged.iter().map(|column| f64::from(is_missing(row, column - columns.start))));
            }
            Dense::new(cells, height, flagged.len()).into()
        };
        let flags = match block {
            Block::Dense(matrix) => dense(&|row, column| matrix.get(row, column).is_nan()),
            Block::Categorical(cells) => dense(&|row, _| cells.get(row).is_none()),
            Block::Text(cells) => dense(&|row, _| cells.get(row).is_none()),
            Block::Sparse(matrix) => {
                let mut flags = SparseBuilder::new(flagged.len(), 0);
                for row in 0..height {
                    let gaps = matrix.cells(row).filter(|cell| cell.1.is_nan());
                    let places =
                        gaps.filter_map(|(column, _)| flagged.binary_search(&(columns.start + column)).ok());
                    places.for_each(|place| flags.push(place, 1.0));
                    flags.end_row();
                }
                flags.finish().into()
            }
        };
        Some((Names::new(flagged.iter().map(|&column| flag_name(&self.inputs, column))), flags))
    }
}

fn filled_categories(cells: &Categorical, fill: &str) -> Result<Categorical> {
    if !cells.codes().contains(&Categorical::MISSING) {
        return Ok(cells.clone());
    }
    let known = cells.levels();
    let (code, levels) = match known.find(fill) {
        Some(code) => (code, known.clone()),
        None => (known.len(), Levels::new(known.iter().map(String::as_str).chain([fill]))?),
    };
    let codes = cells.codes().iter().map(|&old| if old == Categorical::MISSING { code as u32 } else { old });
    Ok(Categorical::new(codes.collect(), levels)?.ordered(cells.is_ordered()))
}

impl Model for ImputeModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        empty_column_notes(&self.inputs, &self.empty_columns)
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for ImputeModel {
    const TAG: &'static str = "woodhen.impute";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        let Self { inputs, numbers, levels, flagged, empty_columns } = &model;
        let is_full = numbers.len() == inputs.n_columns() && levels.len() == inputs.non_numeric().len();
        saved.require(is_full && numbers.iter().all(|fill| fill.is_finite()), "a fill for each column")?;
        let exist = are_columns(flagged, inputs) && are_columns(empty_columns, inputs);
        saved.require(exist, "flagged and empty columns that exist")?;
        Ok(AnyModel::transformer(model))
    }
}

impl TransformerModel for ImputeModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.inputs.align(data)?;
        let mut flags = Vec::new();
        let mut features = rewrite_blocks(&data, data.watched_blocks()?, |columns, block| {
            flags.extend(self.flags(columns.clone(), &block));
            self.filled(columns, block, data.monitor())
        })?;
        for (names, block) in flags {
            features.push_block(names, block);
        }
        data.with_features(features)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        let width = self.inputs.n_columns();
        Box::new(move |row, output| {
            output.copy_from(row, 0..width, 0)?;
            for (column, _) in row.non_zero().filter(|cell| cell.1.is_nan()) {
                output.set(column, self.fill_at(column))?;
                if let Ok(place) = self.flagged.binary_search(&column) {
                    output.set(width + place, 1.0)?;
                }
            }
            Ok(())
        })
    }
}

impl fmt::Display for ImputeModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = &self.inputs;
        let columns: Vec<usize> =
            (0..inputs.n_columns()).filter(|&column| *inputs.kind(column) != Kind::Text).collect();
        let mut table = Table::new(["column", "filled with"]);
        table.rows(columns.iter().map(|&column| {
            let fill = match self.fill_at(column) {
                Value::Number(fill) => number(fill),
                other => other.to_string(),
            };
            [inputs.names().get(column).into_owned(), fill]
        }));
        write!(f, "Impute: {}", counted(columns.len(), "column"))?;
        if !self.flagged.is_empty() {
            write!(f, ", {} with a flag", self.flagged.len())?;
        }
        write!(f, "\n{table}")?;
        write_notes(f, &self.notes())
    }
}
