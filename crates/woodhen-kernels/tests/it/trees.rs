//! The kernels of trees, which skip bounds checks, at sizes on either side of each of their blocks.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen_kernels::{
    matrix::Dense,
    simd::Level,
    trees::{
        Binned, Coding, Cover, Gathered, Impurity, Item, Lane, Packing, Ranks, Rows, Search, Split, Sum,
        Tally, Test, Tree, add_leaves,
    },
    watch::Unwatched,
};

/// Calls `check` at every level with tables of whole numbers, some missing, whose columns hold from two
/// values to hundreds.
fn for_ragged_tables(check: impl Fn(&[f64], usize, usize) + Sync) {
    let heights = [1, 2, 7, 63, 64, 65, 257, 513, 2049, 4097];
    let shapes =
        (1..=9).map(|width| (33, width)).chain([(9, 67)]).chain(heights.map(|rows| (rows, 1 + rows % 11)));
    for (n_rows, width) in shapes {
        let mut random = ChaCha8Rng::seed_from_u64((n_rows * width) as u64);
        let mut cell = |at: usize| match random.random_range(0..[900, 2, 30][at % width % 3]) {
            _ if at % width % 2 == 1 && at.is_multiple_of(5) => f64::NAN,
            value => f64::from(value),
        };
        let cells = Vec::from_iter((0..n_rows * width).map(&mut cell));
        Level::available().into_iter().for_each(|level| level.install(|| check(&cells, n_rows, width)));
    }
}

#[test]
fn bins_histograms_and_partitions_match_plain_loops() {
    for_ragged_tables(|cells, n_rows, width| {
        let cuts = |column: usize| {
            Vec::from_iter((0..[254, 1, 0, 6, 17][column % 5]).map(|at| 3.0 * f64::from(at) + 0.5))
        };
        let codings = Vec::from_iter((0..width).map(|column| Coding::Cuts(cuts(column))));
        let all_cuts = Vec::from_iter((0..width).map(cuts));
        let bin = |row: u32, column: usize| match cells[row as usize * width + column] {
            cell if cell.is_nan() => all_cuts[column].len() + 1,
            cell => all_cuts[column].partition_point(|&cut| cut < cell),
        };
        let binned =
            Binned::new(&Dense::new(cells.to_vec(), n_rows, width).into(), &codings, &Unwatched).unwrap();
        let packing = Packing::new(n_rows, n_rows as f64, n_rows as f64);
        let sums = Vec::from_iter((0..n_rows).map(|row| packing.pack(row as f64 / n_rows as f64, 1.0)));
        let mut rows = Vec::from_iter((0..n_rows as u32).filter(|&row| row != 1));
        let mut expected = vec![Sum::default(); binned.n_bins()];
        for (&row, column) in rows.iter().flat_map(|row| (0..width).map(move |column| (row, column))) {
            expected[binned.bins(column).start + bin(row, column)] += sums[row as usize];
        }
        for spread in [false, true] {
            let mut histogram = vec![Sum::default(); binned.n_bins()];
            binned.add_rows(&rows, &sums, &mut histogram, &mut Gathered::default(), spread);
            assert!(histogram == expected, "{n_rows} x {width}");
        }
        let (left, right): (Vec<u32>, _) = rows.iter().partition(|&&row| bin(row, 0) % 2 == 0);
        let spare = &mut vec![0; rows.len()];
        assert_eq!(
            binned.partition(&mut rows, spare, 0, &std::array::from_fn(|bin| bin % 2 == 1)),
            left.len()
        );
        assert_eq!(rows, [left, right].concat());
    });
}

/// The greatest gain of any cut of a column, with its missing cells on the right.
fn best_gain(tally: &Tally, items: &[Item], cell: impl Fn(usize) -> f64) -> Option<f64> {
    let mut order = Vec::from_iter(0..items.len());
    order.sort_by(|&a, &b| cell(a).total_cmp(&cell(b)));
    let mut left = vec![0.0; tally.totals().len()];
    let gains = order.windows(2).filter_map(|pair| {
        tally.add(&mut left, items, pair[0]);
        cell(pair[0]).total_cmp(&cell(pair[1])).is_ne().then(|| tally.judge(&left).0)
    });
    gains.filter(|&gain| gain >= 0.0).reduce(f64::max)
}

#[test]
fn the_search_finds_the_best_of_all_cuts() {
    for_ragged_tables(|cells, n_rows, width| {
        let ranks = Ranks::new(&Dense::new(cells.to_vec(), n_rows, width), &Unwatched).unwrap();
        let lanes = Vec::from_iter((0..width as u32).map(|column| Lane { column, missing_left: false }));
        let targets = Vec::from_iter((0..n_rows).map(|row| (row * row % 13) as f64));
        for (impurity, min_rows) in [(Impurity::Gini, 1), (Impurity::Entropy, 2), (Impurity::Variance, 3)] {
            let mut items =
                Vec::from_iter((0..n_rows).map(|row| Item::new(row, targets[row] as u16, 1024.0)));
            let mut tally = Tally::new(impurity, 13, min_rows);
            let varies = match impurity {
                Impurity::Variance => tally.of_numbers(&items, &targets),
                _ => tally.of_classes(&mut items),
            };
            for lanes in lanes.chunks(8).filter(|_| varies) {
                let cuts =
                    Search::default().best_cuts(&ranks, &tally, &items, lanes, None, &Unwatched).unwrap();
                for (lane, cut) in lanes.iter().zip(cuts) {
                    let expected = best_gain(&tally, &items, |row| cells[row * width + lane.column as usize]);
                    assert_eq!(cut.map(|cut| cut.gain), expected, "{impurity:?} on {n_rows} x {width}");
                }
            }
        }
    });
}

/// A tree that is `depth` deep on its left, and whose leaves give their own numbers.
fn ladder(depth: usize, width: usize, by_category: bool) -> Tree {
    let cover = Cover::new(1.0, 1);
    let (mut tree, mut node) = (Tree::new(cover), 0);
    for step in 0..depth {
        let test = match step % 3 {
            1 if by_category => Test::Among(vec![1, 7]),
            2 if by_category => Test::Among(vec![3, 70, 500]),
            _ => Test::Above(880.0 - 9.0 * step as f64),
        };
        let split = Split { column: width - 1 - step % width, test, missing_right: step % 4 == 3 };
        node = tree.branch(node, &split, 0.0, [cover; 2]);
        tree.set_outputs(node + 1, [(0, node as f64)]);
    }
    tree.set_outputs(node, [(0, -1.0)]);
    tree
}

#[test]
fn walks_side_by_side_reach_the_leaves_of_single_walks() {
    for_ragged_tables(|cells, n_rows, width| {
        for (count, by_category) in [(1, false), (5, true), (5, false), (1 + 300 / n_rows, true)] {
            let trees = Vec::from_iter((0..count).map(|at| ladder((7 * at + 13) % 20, width, by_category)));
            let mut expected = vec![0.0; n_rows];
            for (row, sum) in cells.chunks(width).zip(&mut expected) {
                for tree in &trees {
                    let leaf = std::iter::successors(Some(0), |&node| tree.next(node, row)).last().unwrap();
                    tree.for_outputs(leaf, |_, amount| *sum += amount);
                }
            }
            let (mut sums, has_missing) = (vec![0.0; n_rows], cells.iter().any(|cell| cell.is_nan()));
            add_leaves(&trees, Rows { cells, width, has_missing }, &mut sums);
            assert_eq!(sums, expected, "{count} trees on {n_rows} x {width}");
        }
    });
}
