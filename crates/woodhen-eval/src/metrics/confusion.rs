//! Counts of what was predicted for what.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser::SerializeStruct};
use woodhen_core::{
    Levels, Result, check_dense_budget,
    display::{Table, number},
    ndarray::Array2,
};

use super::counting::counted_pairs;
use crate::{ClassEvidence, Evidence};

/// One class against all the others, as sums of row weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ClassCounts {
    /// Rows of the class that were predicted to be.
    pub true_positives: f64,
    /// Other rows that were predicted to be of the class.
    pub false_positives: f64,
    /// Rows of the class that were predicted not to be.
    pub false_negatives: f64,
    /// Other rows that were predicted not to be of the class.
    pub true_negatives: f64,
}

fn share(part: f64, rest: f64) -> Option<f64> {
    (part + rest > 0.0).then(|| part / (part + rest))
}

impl ClassCounts {
    /// The rows that are of the class.
    pub fn actual(&self) -> f64 {
        self.true_positives + self.false_negatives
    }

    /// The rows that were predicted to be of the class.
    pub fn predicted(&self) -> f64 {
        self.true_positives + self.false_positives
    }

    /// The share of the rows predicted to be of the class that are, if any were.
    pub fn precision(&self) -> Option<f64> {
        share(self.true_positives, self.false_positives)
    }

    /// The share of the class's rows that were found, if it has any.
    pub fn recall(&self) -> Option<f64> {
        share(self.true_positives, self.false_negatives)
    }

    /// The share of the other rows that were not taken for the class, if there are any.
    pub fn specificity(&self) -> Option<f64> {
        share(self.true_negatives, self.false_positives)
    }

    /// The harmonic mean of precision and recall, with recall `beta` times as important, if the class
    /// is true or predicted of any row.
    pub fn f_score(&self, beta: f64) -> Option<f64> {
        let square = beta * beta;
        share((1.0 + square) * self.true_positives, square * self.false_negatives + self.false_positives)
    }
}

impl ClassEvidence {
    /// Visits the true class, predicted class and weight of every row, or of equal rows together.
    fn each_pair(&self, mut visit: impl FnMut(usize, usize, f64)) {
        let pairs = self.truth().iter().zip(self.predicted()).map(|(&a, &b)| (a as usize, b as usize));
        let width = self.classes().len();
        match self.weights().is_none().then(|| counted_pairs(pairs.clone(), (width, width))).flatten() {
            Some(cells) => cells.for_each(|(actual, predicted, count)| visit(actual, predicted, count)),
            None => pairs.enumerate().for_each(|(row, pair)| visit(pair.0, pair.1, self.weight(row))),
        }
    }

    /// The counts of each of the [`classes`](Self::classes) against the others.
    pub fn class_counts(&self) -> Vec<ClassCounts> {
        let mut counts = vec![ClassCounts::default(); self.classes().len()];
        self.each_pair(|actual, predicted, weight| {
            let right = weight * f64::from(actual == predicted);
            counts[actual].true_positives += right;
            counts[actual].false_negatives += weight - right;
            counts[predicted].false_positives += weight - right;
        });
        let total: f64 = counts.iter().map(ClassCounts::actual).sum();
        for class in &mut counts {
            class.true_negatives = (total - class.actual() - class.false_positives).max(0.0);
        }
        counts
    }

    /// How often each class was predicted for each true class.
    pub fn confusion_matrix(&self) -> ConfusionMatrix {
        let mut cells = BTreeMap::new();
        self.each_pair(|actual, predicted, weight| {
            *cells.entry((actual as u32, predicted as u32)).or_default() += weight;
        });
        ConfusionMatrix { classes: self.classes().clone(), cells }
    }
}

/// One cell of a [`ConfusionMatrix`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ConfusionCell<'a> {
    /// The true class.
    pub actual: &'a str,
    /// The predicted class.
    pub predicted: &'a str,
    /// The number of such rows, or their total weight.
    pub count: f64,
}

/// How often each class was predicted for each true class. It prints with both axes labelled.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfusionMatrix {
    classes: Levels,
    /// By actual and predicted class. Empty cells are absent, so thousands of classes cost little.
    cells: BTreeMap<(u32, u32), f64>,
}

impl ConfusionMatrix {
    /// Adds up cells, as from the batches of a table too large to hold. Classes keep the order of
    /// `classes`, and others follow as they appear.
    pub fn from_cells<'a>(
        classes: &[String],
        cells: impl IntoIterator<Item = ConfusionCell<'a>>,
    ) -> Result<Self> {
        let (known, mut names, mut sums) = (Levels::new(classes)?, classes.to_vec(), BTreeMap::new());
        let mut others = BTreeMap::new();
        let mut place = |class: &'a str| {
            let add = || {
                names.push(class.to_owned());
                names.len() - 1
            };
            known.find(class).unwrap_or_else(|| *others.entry(class).or_insert_with(add)) as u32
        };
        for cell in cells {
            woodhen_core::settings::non_negative("a count", cell.count)?;
            *sums.entry((place(cell.actual), place(cell.predicted))).or_default() += cell.count;
        }
        Ok(Self { classes: Levels::new(names)?, cells: sums })
    }

    /// The classes along both axes.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The cells that any row fell in.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = ConfusionCell<'_>> {
        let name = |class: u32| self.classes[class as usize].as_str();
        self.cells.iter().map(move |(&(actual, predicted), &count)| ConfusionCell {
            actual: name(actual),
            predicted: name(predicted),
            count,
        })
    }

    /// The counts, with a row for each true class and a column for each predicted one.
    pub fn to_array(&self) -> Result<Array2<f64>> {
        check_dense_budget(self.classes.len(), self.classes.len(), "use `cells`")?;
        Ok(Array2::from_shape_fn((self.classes.len(), self.classes.len()), |(actual, predicted)| {
            self.count(actual, predicted)
        }))
    }

    /// The cells as weighted rows, on which any metric of labels has its usual value.
    pub fn evidence(&self) -> ClassEvidence {
        ClassEvidence::from_cells(&self.classes, self.cells.iter().map(|(&cell, &count)| (cell, count)))
    }

    /// Adds the cells of `other`, in time that depends on them alone, unless it has a class that this lacks.
    pub(crate) fn add_known(&mut self, other: &Self) -> bool {
        let places = other.classes.iter().map(|class| Some(self.classes.find(class)? as u32));
        let Some(places) = places.collect::<Option<Vec<_>>>() else { return false };
        for (&(actual, predicted), count) in &other.cells {
            *self.cells.entry((places[actual as usize], places[predicted as usize])).or_default() += count;
        }
        true
    }

    fn count(&self, actual: usize, predicted: usize) -> f64 {
        self.cells.get(&(actual as u32, predicted as u32)).copied().unwrap_or(0.0)
    }

    fn write_commonest(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut mistakes: Vec<_> = self.cells().filter(|cell| cell.actual != cell.predicted).collect();
        mistakes.sort_by(|a, b| b.count.total_cmp(&a.count));
        let rows = mistakes
            .iter()
            .take(20)
            .map(|cell| [cell.actual.into(), cell.predicted.into(), number(cell.count)]);
        write!(
            f,
            "The commonest confusions\n{}",
            Table::new(["actual", "predicted", "rows"]).left(1).rows(rows)
        )
    }
}

impl Serialize for ConfusionMatrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("ConfusionMatrix", 2)?;
        fields.serialize_field("classes", &self.classes)?;
        fields.serialize_field("cells", &self.cells().collect::<Vec<_>>())?;
        fields.end()
    }
}

impl<'de> Deserialize<'de> for ConfusionMatrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Cell {
            actual: String,
            predicted: String,
            count: f64,
        }
        #[derive(Deserialize)]
        struct Fields {
            classes: Vec<String>,
            cells: Vec<Cell>,
        }
        let Fields { classes, cells } = Fields::deserialize(deserializer)?;
        let cells = cells.iter().map(|Cell { actual, predicted, count }| ConfusionCell {
            actual,
            predicted,
            count: *count,
        });
        Self::from_cells(&classes, cells).map_err(de::Error::custom)
    }
}

impl fmt::Display for ConfusionMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_CLASSES: usize = 30;
        const WIDEST_HEADER: usize = 80;
        let classes = &self.classes;
        if classes.len() > MOST_CLASSES {
            return self.write_commonest(f);
        }
        // Where the names do not fit across the page, the rows are numbered and the columns take the numbers.
        let fits = classes.iter().map(|class| class.chars().count() + 2).sum::<usize>() <= WIDEST_HEADER;
        let column = |class: usize| if fits { classes[class].clone() } else { format!("[{}]", class + 1) };
        let mut table =
            Table::new(["actual \\ predicted".to_owned()].into_iter().chain((0..classes.len()).map(column)));
        for actual in 0..classes.len() {
            let name = if fits { column(actual) } else { format!("{} {}", column(actual), classes[actual]) };
            table.row(
                [name]
                    .into_iter()
                    .chain((0..classes.len()).map(|predicted| number(self.count(actual, predicted)))),
            );
        }
        table.fmt(f)
    }
}
