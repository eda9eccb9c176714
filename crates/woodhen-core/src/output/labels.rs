//! Predicted or true classes.

use std::{fmt, str::FromStr};

use serde::Serialize;
use woodhen_kernels::weights::RowWeights;

use crate::{
    Categorical, Error, Label, Levels, Result,
    data::{greatest, tally},
    display::{counted, listed, quoted},
};

/// A class for each row, under the user's own names.
///
/// ```
/// use woodhen_core::Labels;
///
/// let labels = Labels::from_names([10, 2, 10])?;
/// assert!(labels.iter().eq(["10", "2", "10"]));
/// assert_eq!(labels.indices(), [1, 0, 1]);
/// assert_eq!(labels.parse::<u8>()?, [10, 2, 10]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Serialize)]
pub struct Labels {
    pub(super) classes: Levels,
    pub(super) indices: Vec<u32>,
}

impl Labels {
    /// Labels from each row's position among `classes`.
    pub fn new(classes: Levels, indices: Vec<u32>) -> Result<Self> {
        match (!indices.is_empty()).then(|| greatest(&indices, |index| index)) {
            Some(Categorical::MISSING) => Err(Error::data("a label is missing; leave that row out")),
            Some(index) if index as usize >= classes.len() => Err(Error::data(format!(
                "there is no class {index} among {}",
                counted(classes.len(), "class")
            ))),
            _ => Ok(Self { classes, indices }),
        }
    }

    /// The same position among `classes` for each of `n_rows` rows.
    pub fn repeated(classes: Levels, index: u32, n_rows: usize) -> Result<Self> {
        Self::new(classes, vec![index]).map(|one| Self { indices: vec![index; n_rows], ..one })
    }

    /// Labels from each row's class: text, numbers or booleans.
    pub fn from_names<L: Label>(names: impl IntoIterator<Item = L>) -> Result<Self> {
        let (indices, classes) = Categorical::from_labels(names).into_parts();
        Self::new(classes, indices)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// The classes that a row can have.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The classes, in the shared form that a model keeps.
    pub fn levels(&self) -> &Levels {
        &self.classes
    }

    /// Each row's position among the [`classes`](Self::classes).
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// The classes, and each row's position among them.
    pub fn into_parts(self) -> (Levels, Vec<u32>) {
        (self.classes, self.indices)
    }

    /// One row's class, if there is such a row.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.indices.get(row).map(|&class| self.classes[class as usize].as_str())
    }

    /// Each row's class.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.indices.iter().map(|&class| self.classes[class as usize].as_str())
    }

    /// Each row's class as another type, such as a number or your own enum.
    pub fn parse<T: FromStr + Clone>(&self) -> Result<Vec<T>> {
        let parse = |name: &String| {
            let refusal =
                || format!("the class {} is not a valid {}", quoted(name), std::any::type_name::<T>());
            name.parse::<T>().map_err(|_| Error::data(refusal()).with_value(name))
        };
        let classes: Vec<T> = self.classes.iter().map(parse).collect::<Result<_>>()?;
        Ok(self.indices.iter().map(|&class| classes[class as usize].clone()).collect())
    }

    /// The total weight of each class, or its count if there are no weights.
    pub fn totals(&self, weights: Option<&[f64]>) -> Vec<f64> {
        tally(
            self.classes.len(),
            self.indices.iter().enumerate().map(|(row, &class)| (class, weights.of_row(row))),
        )
    }

    /// The rows of each class, ascending.
    pub fn rows_by_class(&self) -> Vec<Vec<usize>> {
        let mut rows = vec![Vec::new(); self.classes.len()];
        self.indices.iter().enumerate().for_each(|(row, &class)| rows[class as usize].push(row));
        rows
    }

    /// Each row's weight times the factor of its class.
    ///
    /// # Panics
    /// If a row has no weight among those given, or a class has no factor.
    pub fn scaled_weights(&self, weights: Option<&[f64]>, factors: &[f64]) -> Vec<f64> {
        let scaled = |(row, &class): (usize, &u32)| weights.of_row(row) * factors[class as usize];
        self.indices.iter().enumerate().map(scaled).collect()
    }

    /// The same labels as positions among other `classes`, which must include these.
    pub fn recoded(mut self, classes: &Levels) -> Result<Self> {
        if self.classes != *classes && !classes.starts_with(&self.classes) {
            let place = |class: &String| {
                let unknown =
                    || format!("the class {} is not among {}", quoted(class), listed(classes.iter()));
                classes
                    .find(class)
                    .map(|place| place as u32)
                    .ok_or_else(|| Error::data(unknown()).with_value(class))
            };
            let places: Vec<u32> = self.classes.iter().map(place).collect::<Result<_>>()?;
            self.indices.iter_mut().for_each(|index| *index = places[*index as usize]);
        }
        Ok(Self { classes: classes.clone(), ..self })
    }
}

impl std::ops::Index<usize> for Labels {
    type Output = str;

    fn index(&self, row: usize) -> &str {
        &self.classes[self.indices[row] as usize]
    }
}

/// Labels are equal if each row's name is.
impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<const N: usize> PartialEq<[&str; N]> for Labels {
    fn eq(&self, other: &[&str; N]) -> bool {
        self.iter().eq(other.iter().copied())
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listed(self.iter()))
    }
}
