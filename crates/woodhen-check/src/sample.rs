//! The seeded tables that the laws are tried on.

use rand::Rng;
use woodhen_core::{Column, Dataset, Dense, Features, Result, SparseBuilder, Texts, random};

/// The kind of table that an estimator takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Inputs {
    /// Five numeric columns, with some zeros.
    Numeric,
    /// Five columns of small counts.
    Counts,
    /// Numeric, categorical and ordinal columns, with missing cells.
    Mixed,
    /// Two numeric columns and one of free text.
    Text,
}

pub const CLASSES: [&str; 3] = ["ant", "bee", "cat"];

/// How numeric columns are stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Double,
    Single,
    Sparse,
}

/// Rows in three classes. Every number is a multiple of 1/256, so it survives `f32` and a shift of 2^30.
#[derive(Clone)]
pub struct Sample {
    pub numbers: Vec<Vec<f64>>,
    pub others: Vec<(&'static str, Column)>,
    pub classes: Vec<usize>,
    pub values: Vec<f64>,
}

impl Sample {
    pub fn new(inputs: Inputs, n_rows: usize, seed: u64) -> Self {
        let mut stream = random::stream(seed, 0);
        let classes: Vec<usize> = (0..n_rows).map(|row| [0, 1, 2, 0, 1, 0, 2][row % 7]).collect();
        let mut cell = |class: usize, column: usize| {
            let signal = if column % 3 == class && column < 4 { 4.0 } else { 0.0 };
            let noise = f64::from((0..3).map(|_| stream.random_range(-128..=128)).sum::<i32>()) / 256.0;
            let (blank, zero) = (stream.random_bool(0.06), stream.random_bool(0.3));
            match inputs {
                Inputs::Counts => (signal + (3.0 * noise).abs()).floor(),
                Inputs::Mixed if blank && column > 2 => f64::NAN,
                _ if zero && signal == 0.0 => 0.0,
                _ => signal + noise,
            }
        };
        let width = if inputs == Inputs::Text { 2 } else { 5 };
        let numbers: Vec<Vec<f64>> =
            (0..width).map(|column| classes.iter().map(|&class| cell(class, column)).collect()).collect();
        let jitter = |row: usize| (row * 37 % 101) as f64 / 256.0;
        let value = |row: usize| 2.0 * numbers[0][row] - numbers[1][row] + 3.0 + jitter(row);
        let values = (0..n_rows).map(value).collect();
        let mut hint = |class: usize, names: [&'static str; 4]| {
            let level = if stream.random_bool(0.75) { class } else { stream.random_range(0..4) };
            stream.random_bool(0.94).then_some(names[level])
        };
        let others = match inputs {
            Inputs::Mixed => {
                let sizes = ["S", "M", "L", "XL"];
                let colours =
                    Column::categorical(classes.iter().map(|&c| hint(c, ["red", "green", "blue", "grey"])));
                let ranked = Column::ordinal(classes.iter().map(|&class| hint(class, sizes)), sizes);
                vec![("colour", colours), ("size", ranked.expect("every size is listed"))]
            }
            Inputs::Text => {
                let words = [
                    ["Six", "Honey", "Purring", "The"],
                    ["legs", "hive", "fur", "a"],
                    ["nest", "sting", "café", "it"],
                ];
                let sentence = |&class: &usize| {
                    words.map(|words| hint(class, words)).into_iter().collect::<Option<Vec<_>>>()
                };
                let texts: Texts =
                    classes.iter().map(sentence).map(|words| words.map(|words| words.join(" "))).collect();
                vec![("remark", Column::Text(texts))]
            }
            Inputs::Numeric | Inputs::Counts => vec![],
        };
        Self { numbers, others, classes, values }
    }

    pub fn n_rows(&self) -> usize {
        self.classes.len()
    }

    /// Changes each number, given its row, column and value.
    pub fn map(&self, change: impl Fn(usize, usize, f64) -> f64) -> Self {
        let mut changed = self.clone();
        for (column, cells) in changed.numbers.iter_mut().enumerate() {
            cells.iter_mut().enumerate().for_each(|(row, cell)| *cell = change(row, column, *cell));
        }
        changed
    }

    /// Changes the cells of each column that is not numeric, given their row and value.
    pub fn map_names(&self, change: impl Fn(usize, Option<&str>) -> Option<String>) -> Self {
        let mut changed = self.clone();
        for (_, cells) in &mut changed.others {
            let old = cells.clone().into_texts();
            let new = old.iter().enumerate().map(|(row, cell)| change(row, cell));
            *cells = if matches!(cells, Column::Text(_)) {
                Column::Text(new.collect())
            } else {
                Column::categorical(new)
            };
        }
        changed
    }

    /// The named features, with no target.
    pub fn features(&self, storage: Storage) -> Result<Dataset> {
        let (n_rows, width) = (self.n_rows(), self.numbers.len());
        let cells = (0..n_rows * width).map(|at| self.numbers[at % width][at / width]);
        let mut features = Features::new();
        let names = woodhen_core::Names::new((0..width).map(|column| format!("number {column}")));
        match storage {
            Storage::Double => features.push_block(names, Dense::new(cells.collect(), n_rows, width)),
            Storage::Single => {
                features.push_block(names, Dense::new(cells.map(|cell| cell as f32).collect(), n_rows, width))
            }
            Storage::Sparse => {
                let mut matrix = SparseBuilder::new(width, 0);
                for row in 0..n_rows {
                    (0..width).for_each(|column| matrix.push(column, self.numbers[column][row]));
                    matrix.end_row();
                }
                features.push_block(names, matrix.finish())
            }
        };
        for (name, cells) in &self.others {
            features.push(*name, cells.clone());
        }
        Dataset::new(n_rows, features)
    }
}
