//! The columns and categories of a source.

use serde::{Deserialize, Serialize};

use super::{Pass, Source, job::garbled};
use crate::{Column, Dataset, Levels, Result, Schema, Training};

/// How many rows there are, and how much of each category and gap the columns that are not numeric hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Census {
    /// With the categories that no row holds too, since those fix the order of the others.
    declared: Schema,
    n_rows: usize,
    /// One for each column that is not numeric.
    tallies: Vec<Tally>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tally {
    weights: Vec<f64>,
    n_missing: usize,
}

impl Census {
    /// Of one table, which must have a row and a column, and no row of weight 0.
    pub fn of(data: &Dataset) -> Result<Self> {
        Training::check(data)?;
        let tally = |(column, _)| {
            data.monitor().check()?;
            let cells = data.column(column)?;
            let weights = match &cells {
                Column::Categorical(cells) => cells.totals(0..cells.len(), data.weights()),
                _ => Vec::new(),
            };
            Ok(Tally { weights, n_missing: cells.n_missing() })
        };
        let tallies = data.non_numeric().map(tally).collect::<Result<_>>()?;
        Ok(Self { declared: Schema::of(data), n_rows: data.n_rows(), tallies })
    }

    /// Adds other rows of the same columns.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let declared = self.declared.union(&other.declared)?;
        let unite = |(column, kind): &(usize, crate::Kind)| {
            let union = kind.levels();
            let mut sum = Tally { weights: vec![0.0; union.map_or(0, |union| union.len())], n_missing: 0 };
            for side in [&*self, other] {
                sum.n_missing += side.n_missing(*column);
                for (name, weight) in side.weights(*column) {
                    let place = union.and_then(|union| union.find(name));
                    sum.weights[place.ok_or_else(|| garbled("a category was lost"))?] += weight;
                }
            }
            Ok(sum)
        };
        let tallies = declared.non_numeric().iter().map(unite).collect::<Result<_>>()?;
        *self = Self { declared, n_rows: self.n_rows + other.n_rows, tallies };
        Ok(())
    }

    /// What a model keeps: the columns, with the categories that some row holds.
    pub fn inputs(&self) -> Schema {
        self.declared.with_categories(|column| {
            let held = self.weights(column).filter(|level| level.1 > 0.0);
            Levels::distinct(held.map(|level| level.0.to_owned()).collect())
        })
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The missing cells of a column that is not numeric.
    pub fn n_missing(&self, column: usize) -> usize {
        self.tally(column).map_or(0, |tally| tally.n_missing)
    }

    /// Each category of a column, with the weight of the rows that hold it.
    pub fn weights(&self, column: usize) -> impl Iterator<Item = (&str, f64)> {
        let names = self.declared.kind(column).levels().into_iter().flat_map(|levels| levels.iter());
        names
            .map(String::as_str)
            .zip(self.tally(column).into_iter().flat_map(|tally| &tally.weights).copied())
    }

    fn tally(&self, column: usize) -> Option<&Tally> {
        self.tallies.get(self.declared.slot(column)?)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct TakeCensus;

impl Pass for TakeCensus {
    const TAG: &'static str = "woodhen.census";
    type Answer = Census;

    fn answer(&self, batch: &Dataset) -> Result<Census> {
        Census::of(batch)
    }

    fn merge(&self, ours: &mut Census, theirs: Census) -> Result<()> {
        ours.merge(&theirs)
    }
}

impl Source {
    /// Counts the rows and categories, in one pass.
    pub fn census(&self) -> Result<Census> {
        self.ask(TakeCensus)
    }
}
