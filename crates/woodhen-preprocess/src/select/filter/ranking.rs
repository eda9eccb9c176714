//! Columns in order of merit.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use woodhen_core::{
    ColumnRef, Error, ErrorKind, Names, Result,
    display::{Table, number},
};
use woodhen_kernels::{
    packed,
    sort::{self, Pair},
};

use crate::select::kept::Kept;

/// What a statistic says about one column. Neither number is NaN.
#[derive(Clone, Copy, Default)]
pub(super) struct Measure {
    pub score: f64,
    pub p_value: Option<f64>,
}

impl Measure {
    /// What a test says when there is nothing to test.
    pub const NO_EVIDENCE: Self = Self { score: 0.0, p_value: Some(1.0) };
}

impl From<f64> for Measure {
    fn from(score: f64) -> Self {
        Self { score, p_value: None }
    }
}

/// One line of a [`Ranking`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankedFeature {
    /// The column's position in the training table.
    pub column: usize,
    /// Its name.
    pub name: String,
    /// Its statistic, which is never NaN. A perfect column has an infinite F.
    pub score: f64,
    /// The chance of a score as high if it had nothing to do with the target, if the statistic is a test.
    pub p_value: Option<f64>,
}

/// Columns with their scores, best first, from a [`FeatureFilter`](super::FeatureFilter). It prints as a table.
#[derive(Clone, Debug, Serialize)]
pub struct Ranking {
    statistic: String,
    names: Names,
    #[serde(with = "packed")]
    columns: Vec<u32>,
    #[serde(with = "packed")]
    scores: Vec<f64>,
    /// Empty unless the statistic is a test.
    #[serde(with = "packed")]
    p_values: Vec<f64>,
}

impl Ranking {
    /// From a measure for each column. Tiny p-values round to 0, and then the score decides.
    pub(super) fn sorted(statistic: &str, names: Names, measures: Vec<Measure>, by_p_value: bool) -> Self {
        let mut order = sort::order(&Vec::from_iter(measures.iter().map(|measure| -measure.score)));
        if by_p_value {
            for pair in &mut order {
                *pair =
                    Pair::new(sort::key(measures[pair.index as usize].p_value.unwrap_or(1.0)), pair.index);
            }
            sort::pairs(&mut order);
        }
        let ranked = order.iter().map(|pair| (pair.index as usize, measures[pair.index as usize]));
        Self::in_order(statistic, names, ranked.collect())
    }

    pub(super) fn in_order(statistic: &str, names: Names, ranked: Vec<(usize, Measure)>) -> Self {
        Self {
            statistic: statistic.into(),
            names,
            columns: ranked.iter().map(|entry| entry.0 as u32).collect(),
            scores: ranked.iter().map(|entry| entry.1.score).collect(),
            p_values: ranked.iter().filter_map(|entry| entry.1.p_value).collect(),
        }
    }

    /// The name of the statistic, such as `ANOVA F`.
    pub fn statistic(&self) -> &str {
        &self.statistic
    }

    /// Each ranked column, best first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = RankedFeature> {
        (0..self.columns.len()).map(|place| self.feature(place))
    }

    /// The line of one column. To visit many, [`iter`](Self::iter) is faster.
    pub fn of(&self, column: impl Into<ColumnRef>) -> Result<RankedFeature> {
        let column = self.names.position(column)?;
        let place = self.columns.iter().position(|&ranked| ranked as usize == column);
        place.map(|place| self.feature(place)).ok_or_else(|| {
            Error::new(ErrorKind::Columns, "this column was not picked, so it has no score")
                .in_column(self.names.get(column))
        })
    }

    fn measure(&self, place: usize) -> (usize, Measure) {
        let measure = Measure { score: self.scores[place], p_value: self.p_values.get(place).copied() };
        (self.columns[place] as usize, measure)
    }

    pub(super) fn measures(&self) -> impl Iterator<Item = (usize, Measure)> {
        (0..self.columns.len()).map(|place| self.measure(place))
    }

    fn feature(&self, place: usize) -> RankedFeature {
        let (column, Measure { score, p_value }) = self.measure(place);
        RankedFeature { column, name: self.names.get(column).into_owned(), score, p_value }
    }

    pub(super) fn table(&self, kept: Option<&Kept>) -> Table {
        let optional = [(!self.p_values.is_empty()).then_some("p-value"), kept.map(|_| "kept")];
        let header = ["rank", "column", &self.statistic].into_iter().chain(optional.into_iter().flatten());
        let mut table = Table::new(header).left(1);
        table.rows(self.iter().enumerate().map(|(place, feature)| {
            let mark = kept.map(|kept| if kept.holds(feature.column) { "yes" } else { "no" }.into());
            let cells = [(place + 1).to_string(), feature.name, number(feature.score)];
            cells.into_iter().chain(feature.p_value.map(number)).chain(mark)
        }));
        table
    }
}

impl<'de> Deserialize<'de> for Ranking {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(remote = "Ranking")]
        struct Unchecked {
            statistic: String,
            names: Names,
            #[serde(with = "packed")]
            columns: Vec<u32>,
            #[serde(with = "packed")]
            scores: Vec<f64>,
            #[serde(with = "packed")]
            p_values: Vec<f64>,
        }
        let ranking = Unchecked::deserialize(deserializer)?;
        let valid = ranking.scores.len() == ranking.columns.len()
            && [0, ranking.columns.len()].contains(&ranking.p_values.len())
            && ranking.columns.iter().all(|&column| (column as usize) < ranking.names.len());
        if valid { Ok(ranking) } else { Err(de::Error::custom("the ranking does not fit its columns")) }
    }
}

impl fmt::Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table(None).fmt(f)
    }
}
