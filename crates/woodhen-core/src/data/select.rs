//! Choosing rows and columns, and changing a column's kind.

use std::sync::Arc;

use super::{Column, ColumnRef, Dataset, Features, Levels, features::Table, part::Part, picks::Picks};
use crate::{Error, Result, display::counted};

impl Dataset {
    /// These rows, in this order, sharing the feature cells. A row may repeat.
    pub fn select_rows(&self, rows: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut stray = None;
        let exists = |row: &usize| {
            stray = (*row >= self.n_rows()).then_some(*row);
            stray.is_none()
        };
        let rows: Picks = rows.into_iter().take_while(exists).collect();
        if let Some(row) = stray {
            let rows = counted(self.n_rows(), "row");
            return Err(Error::data(format!("there is no row {row} among {rows}, counting from 0")));
        }
        if rows.is_all(self.n_rows()) {
            return Ok(self.clone());
        }
        // Parts nearly always share one selection, which is then composed once.
        let mut composed: Vec<(Picks, Picks)> = Vec::new();
        let mut compose = |outer: &Picks| {
            if let Some((_, known)) = composed.iter().find(|(seen, _)| seen.is_same(outer)) {
                return known.clone();
            }
            composed.push((outer.clone(), outer.then(&rows)));
            composed[composed.len() - 1].1.clone()
        };
        let parts =
            self.table.parts.iter().map(|part| Part { rows: compose(&part.rows), ..part.clone() }).collect();
        Ok(Self {
            table: Arc::new(Table { names: self.names().clone(), parts, ends: self.table.ends.clone() }),
            matching: self.matching,
            source_rows: compose(&self.source_rows),
            target: self
                .target
                .as_deref()
                .map(|(name, cells)| Arc::new((name.clone(), cells.gathered(rows.iter())))),
            weights: self
                .weights
                .as_ref()
                .map(|weights| Arc::new(rows.iter().map(|row| weights[row]).collect())),
            groups: self.groups.as_ref().map(|groups| groups.gathered(rows.iter())),
            row_names: self.row_names.as_ref().map(|names| names.gathered(rows.iter())),
            monitor: self.monitor.clone(),
            inside_pipeline: self.inside_pipeline,
        })
    }

    /// These feature columns, in this order, sharing their cells.
    pub fn select_columns<C: Into<ColumnRef>>(&self, columns: impl IntoIterator<Item = C>) -> Result<Self> {
        let mut features = Features::new();
        features.keep_listed(self, &self.positions(columns)?);
        self.with_features(features)
    }

    /// All feature columns but these.
    pub fn drop_columns<C: Into<ColumnRef>>(&self, columns: impl IntoIterator<Item = C>) -> Result<Self> {
        self.splice(self.positions(columns)?.into_iter().map(|column| (column, None)).collect())
    }

    /// Treats columns as categories, as is right for numbers that are only codes.
    pub fn with_categorical<C: Into<ColumnRef>>(&self, columns: impl IntoIterator<Item = C>) -> Result<Self> {
        self.convert(columns, |cells| Ok(Column::Categorical(cells.into_categories().ordered(false))))
    }

    /// Treats a column as categories that `order` lists from lowest to highest.
    pub fn with_ordinal<S: Into<String>>(
        &self,
        column: impl Into<ColumnRef>,
        order: impl IntoIterator<Item = S>,
    ) -> Result<Self> {
        let order = Levels::new(order)?;
        self.convert([column], |cells| cells.into_ordinal(&order).map(Column::Categorical))
    }

    /// Treats columns as numbers. A cell that is not one is an error.
    pub fn with_numeric<C: Into<ColumnRef>>(&self, columns: impl IntoIterator<Item = C>) -> Result<Self> {
        self.convert(columns, |cells| cells.into_numbers().map(Column::Numeric))
    }

    /// Treats columns as free text.
    pub fn with_text<C: Into<ColumnRef>>(&self, columns: impl IntoIterator<Item = C>) -> Result<Self> {
        self.convert(columns, |cells| Ok(Column::Text(cells.into_texts())))
    }

    /// Replaces the feature column with this name, or adds it at the end.
    pub fn with_column(&self, name: &str, cells: Column) -> Result<Self> {
        if let Some(column) = self.names().find(name)? {
            return self.splice(vec![(column, Some(cells))]);
        }
        let mut features = Features::new();
        features.keep(self, 0..self.n_columns()).push(name, cells);
        self.with_features(features)
    }

    pub(crate) fn positions<C: Into<ColumnRef>>(
        &self,
        columns: impl IntoIterator<Item = C>,
    ) -> Result<Vec<usize>> {
        columns.into_iter().map(|column| self.position(column.into())).collect()
    }

    fn position(&self, column: ColumnRef) -> Result<usize> {
        self.names().position(column.clone()).map_err(|error| match column {
            ColumnRef::Name(name) if self.target_name() == Some(&name) => {
                Error::new(error.kind(), "this is the target, and no longer a feature column").in_column(name)
            }
            _ => error,
        })
    }

    fn convert<C: Into<ColumnRef>>(
        &self,
        columns: impl IntoIterator<Item = C>,
        change: impl Fn(Column) -> Result<Column>,
    ) -> Result<Self> {
        let changed = self.positions(columns)?.into_iter().map(|column| {
            let cells =
                change(self.column(column)?).map_err(|error| error.in_column(self.names().get(column)))?;
            Ok((column, Some(cells)))
        });
        self.splice(changed.collect::<Result<_>>()?)
    }

    /// Replaces each listed column with new cells, or removes it.
    pub(crate) fn splice(&self, mut changes: Vec<(usize, Option<Column>)>) -> Result<Self> {
        if changes.is_empty() {
            return Ok(self.clone());
        }
        changes.sort_by_key(|change| change.0);
        changes.dedup_by_key(|change| change.0);
        let (mut features, mut next) = (Features::new(), 0);
        for (column, cells) in changes {
            features.keep(self, next..column);
            if let Some(cells) = cells {
                features.push_block(self.names().slice(column..column + 1), cells);
            }
            next = column + 1;
        }
        features.keep(self, next..self.n_columns());
        self.with_features(features)
    }
}
