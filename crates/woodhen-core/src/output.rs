//! What models return: labels, probabilities and cluster assignments.

use std::{fmt, ops::Deref, str::FromStr};

use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    Categorical, Error, Label, Levels, Result,
    display::{Table, counted, listed, quoted},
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
    classes: Levels,
    indices: Vec<u32>,
}

impl Labels {
    /// Labels from each row's position among `classes`.
    pub fn new(classes: Levels, indices: Vec<u32>) -> Result<Self> {
        match indices.iter().copied().max() {
            Some(Categorical::MISSING) => Err(Error::data("a label is missing; leave that row out")),
            Some(index) if index as usize >= classes.len() => Err(Error::data(format!(
                "there is no class {index} among {}",
                counted(classes.len(), "class")
            ))),
            _ => Ok(Self { classes, indices }),
        }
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
        let mut totals = vec![0.0; self.classes.len()];
        for (row, &class) in self.indices.iter().enumerate() {
            totals[class as usize] += weights.map_or(1.0, |weights| weights[row]);
        }
        totals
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

/// A number for each row and class, with the classes' names. It derefs to the array of numbers.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    classes: Levels,
    values: Array2<f64>,
}

/// [`ClassScores`] whose rows each add up to 1.
pub type Probabilities = ClassScores;

impl ClassScores {
    /// Names the columns of `values`, of which there must be one for each class and at least one.
    pub fn new(classes: Levels, values: Array2<f64>) -> Result<Self> {
        if values.ncols() != classes.len() || classes.is_empty() {
            let (columns, classes) = (counted(values.ncols(), "column"), counted(classes.len(), "class"));
            return Err(Error::data(format!("got {columns} of scores for {classes}; give one for each")));
        }
        let values =
            if values.is_standard_layout() { values } else { values.as_standard_layout().into_owned() };
        Ok(Self { classes, values })
    }

    /// Like [`new`](Self::new), from the numbers row after row.
    pub fn from_rows(classes: Levels, values: Vec<f64>) -> Result<Self> {
        let shape = (values.len() / classes.len().max(1), classes.len());
        let ragged = |_| Error::data("the scores do not make whole rows; give one for each row and class");
        Self::new(classes, Array2::from_shape_vec(shape, values).map_err(ragged)?)
    }

    /// The class of each column.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The classes, in the shared form that a model keeps.
    pub fn levels(&self) -> &Levels {
        &self.classes
    }

    /// Each row's number for the named class.
    pub fn of(&self, class: &str) -> Result<ArrayView1<'_, f64>> {
        let absent =
            || format!("there is no class {}; the classes are {}", quoted(class), listed(self.classes()));
        let column = self.classes.find(class).ok_or_else(|| Error::data(absent()).with_value(class))?;
        Ok(self.values.column(column))
    }

    /// Each row's numbers.
    pub fn iter_rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.as_slice().expect("row-major since construction").chunks_exact(self.classes.len())
    }

    /// Each row's class of highest score, the first if several tie.
    pub fn top_classes(&self) -> Labels {
        Labels {
            classes: self.classes.clone(),
            indices: self.iter_rows().map(|row| Self::top(row) as u32).collect(),
        }
    }

    /// The position of the highest of one row's scores, the first if several tie.
    #[inline]
    pub fn top(scores: &[f64]) -> usize {
        (1..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
    }

    /// The numbers, with a row for each row and a column for each class.
    pub fn into_array(self) -> Array2<f64> {
        self.values
    }
}

impl Deref for ClassScores {
    type Target = Array2<f64>;

    fn deref(&self) -> &Array2<f64> {
        &self.values
    }
}

impl fmt::Display for ClassScores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = |(row, scores): (usize, &[f64])| {
            [row.to_string()]
                .into_iter()
                .chain(scores.iter().map(|score| format!("{score:.4}")))
                .collect::<Vec<_>>()
        };
        let header = ["row"].into_iter().chain(self.classes.iter().map(String::as_str));
        Table::new(header).rows(self.iter_rows().enumerate().map(cells)).fmt(f)
    }
}

/// Everything that a classifier says about some rows, from one pass over them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Classification {
    labels: Labels,
    probabilities: Probabilities,
    scores: Option<ClassScores>,
}

impl Classification {
    /// Predicts the most probable class, the first if several tie, and ranks by probability.
    pub fn new(probabilities: Probabilities) -> Self {
        Self { labels: probabilities.top_classes(), probabilities, scores: None }
    }

    /// For a model with its own rule for ties: each row's index must be a most probable class.
    pub fn with_labels(probabilities: Probabilities, indices: Vec<u32>) -> Result<Self> {
        if indices.len() != probabilities.nrows() {
            return Err(Error::data("there must be one label for each row of probabilities"));
        }
        Ok(Self { labels: Labels::new(probabilities.classes.clone(), indices)?, probabilities, scores: None })
    }

    /// Ranks by these scores, row after row, which do not saturate as probabilities do.
    pub fn with_scores(self, scores: Vec<f64>) -> Result<Self> {
        if scores.len() != self.probabilities.len() {
            return Err(Error::data("there must be one score for each probability"));
        }
        Ok(Self { scores: Some(ClassScores::from_rows(self.probabilities.classes.clone(), scores)?), ..self })
    }

    /// The predicted classes.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// The probability of each class.
    pub fn probabilities(&self) -> &Probabilities {
        &self.probabilities
    }

    /// Scores for ranking: within a class's column, a higher score means a likelier member.
    pub fn scores(&self) -> &ClassScores {
        self.scores.as_ref().unwrap_or(&self.probabilities)
    }

    /// The predicted classes alone.
    pub fn into_labels(self) -> Labels {
        self.labels
    }

    /// The probabilities alone.
    pub fn into_probabilities(self) -> Probabilities {
        self.probabilities
    }

    /// The scores alone.
    pub fn into_scores(self) -> ClassScores {
        self.scores.unwrap_or(self.probabilities)
    }
}

/// A cluster for each row, counting from 0, or `None` for noise.
///
/// ```
/// use woodhen_core::Assignments;
///
/// let clusters: Assignments = [Some(1), None, Some(0), Some(1)].into_iter().collect();
/// assert_eq!((clusters.sizes(), clusters.n_noise()), (vec![1, 2], 1));
/// ```
#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Assignments(Vec<Option<usize>>);

impl Assignments {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each row's cluster.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<usize>> + Clone {
        self.0.iter().copied()
    }

    /// Each row's cluster.
    pub fn as_slice(&self) -> &[Option<usize>] {
        &self.0
    }

    /// One more than the highest cluster number.
    pub fn n_clusters(&self) -> usize {
        self.iter().flatten().max().map_or(0, |highest| highest.saturating_add(1))
    }

    /// How many rows each cluster has.
    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.n_clusters()];
        self.iter().flatten().for_each(|cluster| sizes[cluster] += 1);
        sizes
    }

    /// How many rows are in no cluster.
    pub fn n_noise(&self) -> usize {
        self.iter().filter(Option::is_none).count()
    }
}

impl<C: Into<Option<usize>>> FromIterator<C> for Assignments {
    fn from_iter<I: IntoIterator<Item = C>>(clusters: I) -> Self {
        Self(clusters.into_iter().map(Into::into).collect())
    }
}

impl fmt::Debug for Assignments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de> Deserialize<'de> for Assignments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let clusters = Self(Vec::deserialize(deserializer)?);
        match clusters.n_clusters() <= clusters.len() {
            true => Ok(clusters),
            false => Err(serde::de::Error::custom("there are more clusters than rows")),
        }
    }
}
