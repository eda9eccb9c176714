//! Finding a model's columns, categories and target in another table.

use std::ops::Range;

use woodhen_kernels::matrix::Sparse;

use super::{Categorical, Column, Dataset, Features, Kind, Levels, Matching, Schema};
use crate::{Error, ErrorKind, Note, Result, display::counted};

impl Schema {
    /// The rows of `data` with exactly these columns, in this order and of these kinds.
    ///
    /// Columns are found by name, or by position if either side is unnamed. Known categories get their
    /// training codes, and unseen ones the codes after those. An unseen ordinal level has no rank and
    /// becomes missing. Cells are shared unless their kind or codes change. A column that the model does not
    /// [need](Self::needs) may be absent, and what it then holds means nothing.
    pub fn align(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.find_columns(data)?;
        let to_numbers =
            data.non_numeric().map(|(column, _)| column).filter(|&column| self.slot(column).is_none());
        let mut changes = Vec::new();
        for column in to_numbers.chain(self.non_numeric().iter().map(|entry| entry.0)) {
            let kind = self.kind(column);
            if data.kind(column)? != *kind {
                let cells = match self.needs(column) {
                    true => data
                        .notation(column)?
                        .check_convertible(kind)
                        .and_then(|()| self.convert(column, data.column(column)?)),
                    false => self.convert(column, Column::Numeric(vec![f64::NAN; data.n_rows()])),
                };
                changes
                    .push((column, Some(cells.map_err(|error| error.in_column(self.names().get(column)))?)));
            }
        }
        if changes.is_empty() { Ok(data) } else { data.splice(changes) }
    }

    /// A table of these columns with no rows, to learn what a model makes of them.
    pub fn empty_table(&self) -> Result<Dataset> {
        let mut features = Features::new();
        features.push_block(self.names().clone(), Sparse::zeros(0, self.n_columns()));
        self.align(&Dataset::new(0, features)?)
    }

    /// A note for each column in which `data` holds categories that these columns did not.
    pub fn unseen_categories(&self, data: &Dataset) -> Result<Vec<Note>> {
        let (data, mut notes) = (self.find_columns(data)?, Vec::new());
        for (column, kind) in self.non_numeric() {
            let Some(known) = kind.levels().filter(|_| self.needs(*column)) else { continue };
            let categories = data.column(*column)?.into_recoded(known)?.levels()[known.len()..].to_vec();
            if !categories.is_empty() {
                notes.push(Note::UnseenCategories {
                    column: self.names().get(*column).into_owned(),
                    categories,
                });
            }
        }
        Ok(notes)
    }

    /// `data` with a target: its own, or else the column that is named as the training target was.
    pub fn with_target_of(&self, data: &Dataset) -> Result<Dataset> {
        match self.target_column(data)? {
            Some(column) if data.target().is_none() => data.clone().with_target(column),
            _ => Ok(data.clone()),
        }
    }

    fn convert(&self, column: usize, cells: Column) -> Result<Column> {
        Ok(match self.kind(column) {
            Kind::Numeric if self.was_empty(column) => {
                let number = |cell: Option<&str>| cell.map_or(Ok(f64::NAN), |text| self.number(column, text));
                Column::Numeric(cells.into_texts().iter().map(number).collect::<Result<_>>()?)
            }
            Kind::Numeric => Column::Numeric(cells.into_numbers()?),
            Kind::Text => Column::Text(cells.into_texts()),
            Kind::Categorical(known) => Column::Categorical(cells.into_recoded(known)?.ordered(false)),
            Kind::Ordinal(known) => Column::Categorical(ranked(cells.into_recoded(known)?, known)),
        })
    }

    fn target_column(&self, data: &Dataset) -> Result<Option<usize>> {
        // Placeholder names say where the target is only if the table is as wide as the training file was.
        let comparable = data.matching() != Matching::ByPosition || data.n_columns() == self.n_columns() + 1;
        match self.target_name() {
            Some(name) if comparable && self.names().find(name)?.is_none() => data.names().find(name),
            _ => Ok(None),
        }
    }

    fn find_columns(&self, data: &Dataset) -> Result<Dataset> {
        if self.names() == data.names() {
            return Ok(data.clone());
        }
        if self.is_positional() || data.matching() == Matching::ByPosition {
            return self.by_position(data);
        }
        let open_ended = data.matching() == Matching::ByIndex;
        if let (true, Some(wanted), Some(held)) =
            (open_ended, self.names().as_indices(), data.names().as_indices())
        {
            return Ok(data.with_features(by_index(data, wanted, held))?.renamed(self.names().clone()));
        }
        let locate = |column: usize, name: &str| match data.names().find(name)? {
            None if self.needs(column) && !(open_ended && name.parse::<usize>().is_ok()) => {
                Err(absent(data, name))
            }
            found => Ok(found),
        };
        let places: Vec<Option<usize>> = self
            .names()
            .iter()
            .enumerate()
            .map(|(column, name)| locate(column, &name))
            .collect::<Result<_>>()?;
        let mut features = Features::new();
        for run in places.chunk_by(|a, b| a.is_some() == b.is_some()) {
            match run[0] {
                Some(_) => features.keep_listed(data, &run.iter().flatten().copied().collect::<Vec<_>>()),
                None => push_zeros(&mut features, data, run.len()),
            };
        }
        Ok(data.with_features(features)?.renamed(self.names().clone()))
    }

    fn by_position(&self, data: &Dataset) -> Result<Dataset> {
        let data = match self.target_column(data)? {
            Some(target) if data.matching() == Matching::ByPosition => data.drop_columns([target])?,
            _ => data.clone(),
        };
        if data.n_columns() != self.n_columns() {
            let (fitted, given) = (counted(self.n_columns(), "column"), data.n_columns());
            let cure = "unnamed columns match by position, so give the same ones in the same order";
            let message = format!("the model was fitted on {fitted} but the data has {given}; {cure}");
            return Err(Error::new(ErrorKind::Columns, message));
        }
        let matching = if self.is_positional() { Matching::ByPosition } else { Matching::ByName };
        Ok(data.renamed(self.names().clone()).with_matching(matching))
    }
}

fn absent(data: &Dataset, name: &str) -> Error {
    match data.target_name() == Some(name) {
        true => Error::new(ErrorKind::Columns, "the model needs this as a feature, but it is the target")
            .in_column(name),
        false => data.names().absent(name, "the model needs this column, but the data lacks it"),
    }
}

/// The `wanted` indices of a sparse file that has the `held` ones, without visiting each.
fn by_index(data: &Dataset, wanted: Range<usize>, held: Range<usize>) -> Features {
    let shared = held.start.clamp(wanted.start, wanted.end)..held.end.clamp(wanted.start, wanted.end);
    let mut features = Features::new();
    push_zeros(&mut features, data, shared.start - wanted.start);
    if !shared.is_empty() {
        features.keep(data, shared.start - held.start..shared.end - held.start);
    }
    push_zeros(&mut features, data, wanted.end - shared.end);
    features
}

fn push_zeros<'a>(features: &'a mut Features, data: &Dataset, count: usize) -> &'a mut Features {
    features.push_block(super::Names::numbered("", 0..count), Sparse::zeros(data.n_rows(), count))
}

fn ranked(cells: Categorical, known: &Levels) -> Categorical {
    let unseen = cells.levels().len() > known.len();
    if unseen { cells.keeping(&Vec::from_iter(0..known.len())) } else { cells }.ordered(true)
}
