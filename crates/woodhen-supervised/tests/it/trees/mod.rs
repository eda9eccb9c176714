//! Decision trees, forests and boosting.

mod boosting;
mod explain;
mod forest;
mod laws;
mod oracle;
mod peer;
mod single;

use rand::Rng;
use woodhen_core::{Column, Dataset, Features, Matrix, Names, SparseBuilder, random};
use woodhen_supervised::trees::{Comparison, Condition};

/// A seeded table of awkward columns, with whole-number targets and weights.
#[derive(Clone)]
struct Table {
    /// Continuous, heavily tied, mostly zero, gappy, a copy of the first, and category codes with gaps.
    rows: Vec<[f64; 6]>,
    targets: Vec<f64>,
    weights: Vec<f64>,
}

const CATEGORICAL: usize = 5;

impl Table {
    fn new(n_rows: usize, n_targets: u32, n_categories: u32, seed: u64) -> Self {
        let mut stream = random::stream(seed, 0);
        let mut table = Self { rows: vec![], targets: vec![], weights: vec![] };
        for _ in 0..n_rows {
            let [a, b, c, d]: [f64; 4] = std::array::from_fn(|_| stream.random_range(-1.0..1.0));
            let code = f64::from(stream.random_range(0..n_categories));
            let mut gap = |value: f64| if stream.random_bool(0.1) { f64::NAN } else { value };
            table.rows.push([
                a,
                (3.0 * b).round() + 0.0,
                if c.abs() < 0.7 { 0.0 } else { c },
                gap(d),
                a,
                gap(code),
            ]);
            let signal = (2.0 * (a * b + c.abs() + d + code % 3.0 + 2.0)) as u32;
            let target = if stream.random_bool(0.15) { stream.random() } else { signal };
            table.targets.push(f64::from(target % n_targets));
            table.weights.push(f64::from(stream.random_range(1..4)));
        }
        table
    }

    fn data(&self, sparse: bool) -> Dataset {
        let numbers = match sparse {
            false => {
                Dataset::from_rows(self.rows.iter().map(|row| &row[..CATEGORICAL])).unwrap().matrix().unwrap()
            }
            true => {
                let mut matrix = SparseBuilder::new(CATEGORICAL, 0);
                for row in &self.rows {
                    (0..CATEGORICAL).for_each(|column| matrix.push(column, row[column]));
                    matrix.end_row();
                }
                Matrix::Sparse(matrix.finish())
            }
        };
        let mut features = Features::new();
        features.push_block(Names::numbered("x", 0..CATEGORICAL), numbers);
        features.push("kind", Column::categorical(self.rows.iter().map(|row| row[CATEGORICAL])));
        let data = Dataset::new(self.rows.len(), features).unwrap().with_target_values(self.targets.clone());
        data.unwrap().with_weights(self.weights.clone()).unwrap()
    }
}

/// Whether a row of a [`Table`] takes a branch, from the public description alone.
fn meets(condition: &Condition<'_>, row: &[f64]) -> bool {
    let value = row[condition.column];
    match &condition.comparison {
        _ if value.is_nan() => condition.takes_missing,
        Comparison::AtMost(threshold) => value <= *threshold,
        Comparison::Above(threshold) => value > *threshold,
        Comparison::OneOf(names) => names.contains(&value.to_string().as_str()),
        Comparison::NoneOf(names) => !names.contains(&value.to_string().as_str()),
        other => *other == Comparison::Present,
    }
}

fn line<const N: usize>(cells: [f64; N]) -> Dataset {
    Dataset::from_row_major(1, cells).unwrap()
}
