//! Settling what a column's type leaves open, by looking at its cells before the table is read.

use std::ops::ControlFlow::{self, Break, Continue};

use arrow::array::{ArrayRef, AsArray};
use parquet::file::statistics::Statistics;
use woodhen::{
    Levels, Result, Texts,
    io::{
        ColumnKind,
        conventions::{date, is_free_text, kind_of},
    },
};

use super::{scan::Scan, table::Table};
use crate::{
    field::Reading,
    numbers::{EXACT, Numbers, holds_long_integers},
    store::{order_with, spelled, strings},
};

/// How many strings, from the top of a column, tell free text from categories.
const SAMPLE: usize = 1_000;

impl Table {
    /// How a planned column is to be read.
    pub fn survey(&self, at: usize) -> Result<Reading> {
        let column = &self.plan.columns[at];
        let field = self.schema.field(column.source);
        let keys = self.parts.iter().zip(&self.fields).map(|(part, fields)| part.key(fields[at]));
        Ok(match (&column.reading, keys.collect::<Option<Vec<_>>>()) {
            (reading, _) if column.declared => reading.clone(),
            (Reading::Categories(None), Some(keys)) => Reading::of(field, Some(key_kind(&keys)))?,
            (Reading::Categories(None), _) if field.data_type().is_string() && self.is_free_text(at)? => {
                Reading::Text
            }
            (Reading::Ordinal(None), _) => Reading::Ordinal(self.order(at)?),
            (&Reading::PLAIN, _) if self.has_long_integers(at)? => Reading::Categories(None),
            (reading, _) => reading.clone(),
        })
    }

    /// Shows `visit` one column of one row group piece by piece, and says whether it broke off.
    fn visit(
        &self,
        at: usize,
        (part, group): (usize, usize),
        mut visit: impl FnMut(&ArrayRef) -> Result<ControlFlow<()>>,
    ) -> Result<bool> {
        let mut pieces = || {
            let mut scan = Scan::new(&self.parts[part], group, &[self.fields[part][at]], self.limit)?;
            while let Some(piece) = scan.next_piece()? {
                self.monitor.check()?;
                if visit(&piece.arrays[0])?.is_break() {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        pieces().map_err(|error| self.parts[part].blame(error))
    }

    fn is_free_text(&self, at: usize) -> Result<bool> {
        let mut sample = Texts::default();
        let mut collect = |array: &ArrayRef| {
            for first in (0..array.len()).step_by(SAMPLE) {
                let cells = spelled(&array.slice(first, SAMPLE.min(array.len() - first)))?;
                sample.extend(strings(&cells).flatten().take(SAMPLE - sample.len()).map(Some));
                if sample.len() == SAMPLE {
                    return Ok(Break(()));
                }
            }
            Ok(Continue(()))
        };
        for &group in &self.groups {
            if self.visit(at, group, &mut collect)? {
                break;
            }
        }
        Ok(is_free_text(&sample))
    }

    /// The order in which the row groups' dictionaries hold the categories.
    fn order(&self, at: usize) -> Result<Option<Levels>> {
        let mut order = None;
        for &group in &self.groups {
            self.visit(at, group, |array| {
                order = order_with(order.take(), array)?;
                let empty = array.as_any_dictionary_opt().is_some_and(|cells| cells.values().is_empty());
                Ok(if empty { Continue(()) } else { Break(()) })
            })?;
        }
        Ok(order)
    }

    /// Nearly always the footer's statistics answer this, and no cell is read.
    fn has_long_integers(&self, at: usize) -> Result<bool> {
        let rounding = Reading::Numbers { notation: Default::default(), rounding: true };
        let any_long = |array: &ArrayRef| {
            let mut numbers = Vec::new();
            Numbers::new("", array, &rounding)?.append_to(&mut numbers)?;
            Ok(if numbers.iter().any(|number| number.abs() >= EXACT) { Break(()) } else { Continue(()) })
        };
        for &(index, group) in &self.groups {
            let (part, field) = (&self.parts[index], self.fields[index][at]);
            let data_type = part.schema.field(field).data_type();
            if !holds_long_integers(data_type) {
                continue;
            }
            // An unsigned number of 2^63 or more is stored as a negative one.
            let lowest = if data_type.is_unsigned_integer() { 0 } else { 1 - EXACT as i64 };
            let is_short =
                |bound: Option<&i64>| bound.is_some_and(|bound| (lowest..EXACT as i64).contains(bound));
            let statistics = part.metadata.row_group(group).column(part.leaves[field]).statistics();
            let short = matches!(statistics, Some(Statistics::Int64(range)) if is_short(range.min_opt()) && is_short(range.max_opt()));
            if !short && self.visit(at, (index, group), any_long)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// What the values of a `key=value` folder are. There are never enough of them to be free text.
fn key_kind(values: &[Option<&str>]) -> ColumnKind {
    let mut values = values.iter().flatten().copied();
    match kind_of(values.clone()) {
        ColumnKind::Numeric if values.all(|value| value.parse::<f64>().is_ok()) => ColumnKind::Numeric,
        ColumnKind::Date if values.all(|value| date(value).is_some()) => ColumnKind::Date,
        ColumnKind::Boolean => ColumnKind::Boolean,
        _ => ColumnKind::Categorical,
    }
}
