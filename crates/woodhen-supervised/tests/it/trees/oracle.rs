//! Every split of an unpruned tree against a search that tries each parting from scratch.

use woodhen_core::{Classifier, Model, Regressor};
use woodhen_kernels::simd::Level;
use woodhen_supervised::trees::*;

use super::{CATEGORICAL, Table, meets};

type Cost = fn(&[(f64, f64)]) -> f64;

fn weight(rows: &[(f64, f64)]) -> f64 {
    rows.iter().map(|row| row.1).sum()
}

fn by_class(rows: &[(f64, f64)], cost: fn(f64) -> f64) -> f64 {
    let (mut totals, all) = ([0.0; 8], weight(rows));
    rows.iter().for_each(|&(class, weight)| totals[class as usize] += weight);
    totals.iter().filter(|&&total| total > 0.0).map(|total| total * cost(total / all)).sum()
}

const GINI: Cost = |rows| by_class(rows, |share| 1.0 - share);
const ENTROPY: Cost = |rows| by_class(rows, |share| -share.log2());
const SQUARED: Cost = |rows| {
    let mean = rows.iter().map(|row| row.0 * row.1).sum::<f64>() / weight(rows);
    rows.iter().map(|row| row.1 * (row.0 - mean).powi(2)).sum()
};
const ABSOLUTE: Cost = |rows| {
    let about = |centre: u8| rows.iter().map(|row| row.1 * (row.0 - f64::from(centre)).abs()).sum();
    (0..8).map(about).fold(f64::INFINITY, f64::min)
};

/// Each parting as its column and which rows go left, in the order that breaks ties.
fn partings(table: &Table, rows: &[usize], n_columns: usize) -> Vec<(usize, Vec<bool>)> {
    let mut partings = vec![];
    for column in 0..n_columns {
        let cells: Vec<f64> = rows.iter().map(|&row| table.rows[row][column]).collect();
        let mut values: Vec<f64> = cells.iter().copied().filter(|cell| !cell.is_nan()).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let mut add = |left: &dyn Fn(f64) -> bool| {
            partings.push((column, cells.iter().map(|&cell| left(cell)).collect()))
        };
        if column == CATEGORICAL {
            (0..32).for_each(|subset: u32| add(&|cell| !cell.is_nan() && subset >> cell as u32 & 1 == 1));
            continue;
        }
        values.iter().for_each(|&value| add(&|cell| cell <= value));
        if cells.iter().any(|cell| cell.is_nan()) {
            values.iter().for_each(|&value| add(&|cell| cell <= value || cell.is_nan()));
        }
    }
    partings
}

fn verify(tree: TreeView<'_>, table: &Table, n_columns: usize, min_leaf: usize, cost: Cost, by_ratio: bool) {
    let mut pending = vec![(tree.root(), Vec::from_iter(0..table.rows.len()))];
    while let Some((node, rows)) = pending.pop() {
        let all: Vec<(f64, f64)> = rows.iter().map(|&row| (table.targets[row], table.weights[row])).collect();
        assert_eq!((node.n_rows(), node.weight()), (rows.len(), weight(&all)));
        let judge = |left: &[bool]| {
            let sides = [true, false]
                .map(|side| Vec::from_iter((0..all.len()).filter(|&at| left[at] == side).map(|at| all[at])));
            let allowed = sides.iter().all(|side| side.len() >= min_leaf);
            let spread = ENTROPY(&[(0.0, weight(&sides[0])), (1.0, weight(&sides[1]))]);
            allowed.then(|| (cost(&all) - cost(&sides[0]) - cost(&sides[1]), spread))
        };
        let judged = partings(table, &rows, n_columns)
            .into_iter()
            .filter_map(|parting| Some((judge(&parting.1)?, parting)));
        let judged: Vec<_> = judged.collect();
        let best_of = |column: Option<usize>| {
            let own = || judged.iter().filter(|entry| column.is_none_or(|column| entry.1.0 == column));
            let top = own().map(|entry| entry.0.0).fold(f64::NEG_INFINITY, f64::max);
            own().find(|entry| entry.0.0 >= top - 1e-9)
        };
        let Some([(condition, left), (_, right)]) = node.children() else {
            assert!(cost(&all) < 1e-9 || judged.is_empty(), "a leaf could be split");
            continue;
        };
        let sides: Vec<bool> = rows.iter().map(|&row| meets(&condition, &table.rows[row])).collect();
        let ((gain, spread), ((best_gain, _), best)) = (judge(&sides).unwrap(), best_of(None).unwrap());
        if by_ratio {
            let offers: Vec<_> = (0..n_columns).filter_map(|column| Some(best_of(Some(column))?.0)).collect();
            let mean = offers.iter().map(|offer| offer.0).sum::<f64>() / offers.len() as f64;
            assert!(gain >= mean - 1e-9);
            assert!(
                offers.iter().all(|offer| offer.0 < mean + 1e-9 || offer.0 / offer.1 <= gain / spread + 1e-9)
            );
        } else {
            assert!((gain - best_gain).abs() < 1e-9, "{condition} gains {gain}, not {best_gain}");
            assert_eq!(condition.column, best.0);
            assert!(
                condition.column == CATEGORICAL || sides == best.1,
                "{condition} is not the first of its equals"
            );
        }
        for (child, side) in [(left, true), (right, false)] {
            pending.push((
                child,
                rows.iter().zip(&sides).filter(|entry| *entry.1 == side).map(|entry| *entry.0).collect(),
            ));
        }
    }
}

#[test]
fn each_split_is_the_first_best() {
    for seed in 0..6 {
        let table = Table::new([110, 30, 70][seed as usize % 3], 2 + seed as u32, 5, seed);
        let min_leaf = if seed < 4 { 1 } else { 3 };
        // An order of categories finds the best subset only if every size of leaf is allowed.
        let n_columns = if min_leaf == 1 { 6 } else { CATEGORICAL };
        let all = table.data(seed == 2);
        let (data, numeric) =
            (all.select_columns(0..n_columns).unwrap(), all.select_columns(0..CATEGORICAL).unwrap());
        let classifier = DecisionTree::new().unpruned().min_leaf(min_leaf);
        for (criterion, cost) in
            [(Criterion::Gini, GINI), (Criterion::Entropy, ENTROPY), (Criterion::GainRatio, ENTROPY)]
        {
            let model = classifier.clone().criterion(criterion).fit(&data).unwrap();
            verify(model.tree(), &table, n_columns, min_leaf, cost, criterion == Criterion::GainRatio);
        }
        let regressor = DecisionTreeRegressor::new().unpruned().min_leaf(min_leaf);
        verify(regressor.fit(&data).unwrap().tree(), &table, n_columns, min_leaf, SQUARED, false);
        let robust = regressor.loss(Loss::Absolute).fit(&numeric).unwrap();
        verify(robust.tree(), &table, CATEGORICAL, min_leaf, ABSOLUTE, false);
    }
}

/// Sparse storage is searched by a plain sweep of every cut, so it checks the bounds that dense storage
/// skips cuts by, on more rows than the oracle above can take.
#[test]
fn skipping_buckets_misses_no_split_at_any_level() {
    for (n_rows, n_targets, min_leaf) in [(7000, 3, 1), (900, 2, 1), (1200, 7, 5)] {
        let table = Table::new(n_rows, n_targets, 90, n_rows as u64);
        let fit = |sparse: bool| {
            let (data, depth) = (table.data(sparse), (n_rows > 5000).then_some(4));
            let classifier = DecisionTree::new().unpruned().min_leaf(min_leaf).max_depth(depth);
            let criteria = [Criterion::Gini, Criterion::Entropy, Criterion::GainRatio];
            let regressor = DecisionTreeRegressor::new().unpruned().min_leaf(min_leaf).max_depth(depth);
            let classifiers = criteria.map(|criterion| {
                classifier.clone().criterion(criterion).fit(&data).unwrap().to_bytes().unwrap()
            });
            (classifiers, regressor.fit(&data).unwrap().to_bytes().unwrap())
        };
        let expected = fit(true);
        for level in Level::available() {
            assert!(level.install(|| fit(false)) == expected, "{n_rows} rows at {level}");
        }
    }
}
