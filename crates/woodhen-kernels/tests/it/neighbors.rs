//! Every search method, at every level, against comparing all pairs.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicUsize, Ordering},
};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen_kernels::{
    distance::Metric,
    matrix::{Dense, Floats, Matrix},
    neighbors::{Index, KdTree, Neighbor, Queries, Reach, Visitor},
    simd::Level,
    watch::{Cancelled, Unwatched, Watch},
};

use crate::distance::{metrics, sparse};

type Found = Vec<(f64, u32)>;

#[derive(Clone, Copy, Debug)]
enum Shape {
    Noise,
    /// Small whole numbers, half of them zero.
    Ties,
    HeavyTails,
    /// Two tight clusters, far from each other and from the origin.
    FarApart,
    /// Clusters that 8 bits cannot see into and 16 can.
    Clustered,
    /// A few rows are enormous, tiny or zero.
    Outliers,
    Copies,
}

fn generate(shape: Shape, n_rows: usize, width: usize, seed: u64) -> Vec<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let cell = |at: usize| {
        let (row, column, noise) = (at / width, at % width, rng.random_range(-1.0..1.0_f64));
        match shape {
            Shape::Noise => noise,
            Shape::Ties => (noise * 2.0).trunc(),
            Shape::HeavyTails => noise.recip() * 10_f64.powi(column as i32 % 5),
            Shape::FarApart => 1.7e9 + (row % 2) as f64 * 1e7 + noise,
            Shape::Clustered => (row % 2 * (50 + column)) as f64 + noise,
            Shape::Outliers => noise * [1e30, 1e-30, 0.0, 1e11].get(row % 23).unwrap_or(&1.0),
            Shape::Copies if row % 3 > 0 => ((row % 5 + column) % 3) as f64,
            Shape::Copies => noise,
        }
    };
    (0..n_rows * width).map(cell).collect()
}

fn all_pairs(metric: &Metric, values: &[f64], query: &[f64]) -> Found {
    let key = |row| metric.key(Floats::F64(query), Floats::F64(row));
    let mut all: Found = values.chunks(query.len()).map(key).zip(0..).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all
}

fn within_reach(metric: &Metric, all: &Found, reach: Reach) -> Found {
    let is_in = |found: &&(f64, u32)| match reach {
        Reach::Nearest(k) => found.0 <= all[k.min(all.len()) - 1].0,
        Reach::Within(radius) => metric.distance(found.0) <= radius,
    };
    all.iter().take_while(is_in).copied().collect()
}

fn expanded(index: &Index, found: &[Neighbor]) -> Found {
    let rows = |neighbor: &Neighbor| {
        assert_eq!(index.rows_of(neighbor).len(), neighbor.copies as usize);
        index.rows_of(neighbor).iter().map(|&row| (neighbor.key, row)).collect::<Found>()
    };
    let mut all: Found = found.iter().flat_map(rows).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    all
}

/// Checks batches and single rows in each storage, and returns the methods that were chosen.
fn check(metric: &Metric, shape: Shape, n_rows: usize, width: usize) -> BTreeSet<&'static str> {
    let mut values = generate(shape, n_rows, width, 1);
    let mut storages = vec![Dense::new(values.clone(), n_rows, width).into(), sparse(&values, width)];
    if matches!(shape, Shape::Noise | Shape::Outliers) {
        let narrow: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        values = narrow.iter().map(|&value| value.into()).collect();
        storages = vec![Dense::new(narrow, n_rows, width).into(), sparse(&values, width)];
    }
    let queries = [&generate(shape, 5, width, 2), &values[..2 * width]].concat();
    let batches = [Matrix::from(Dense::new(queries.clone(), 7, width)), sparse(&queries, width)];
    let all: Vec<Found> = queries.chunks(width).map(|query| all_pairs(metric, &values, query)).collect();
    let radius = metric.distance(all[4][n_rows / 50].0);
    let reaches = [Reach::Nearest(1), Reach::Nearest(5), Reach::Nearest(40), Reach::Within(radius)];
    let expected =
        reaches.map(|reach| all.iter().map(|all| within_reach(metric, all, reach)).collect::<Vec<_>>());
    let mut methods = BTreeSet::new();
    let mut check_storage = |matrix: &Matrix| {
        let index = Index::new(matrix.clone(), metric.clone());
        methods.insert(index.method());
        let case = format!("{metric:?}, {shape:?}, {index:?}, {}", Level::active());
        for (at, (&reach, expected)) in reaches.iter().zip(&expected).enumerate() {
            let found = index.map(&batches[at % 2], reach, &Unwatched, |_, found| expanded(&index, found));
            assert!(found.as_ref() == Ok(expected), "{case}, {reach:?}");
            let mut searcher = index.searcher(reach);
            for query in [at, 6] {
                let found = searcher.search(&queries[query * width..][..width]);
                assert!(expanded(&index, found) == expected[query], "{case}, {reach:?}, alone");
                let is_ordered = found.is_sorted_by_key(|found| (found.key, found.row));
                assert!(is_ordered || matches!(reach, Reach::Within(_)));
            }
        }
    };
    Level::available().into_iter().for_each(|level| level.install(|| check_storage(&storages[0])));
    check_storage(&storages[1]);
    methods
}

const SHAPES: [Shape; 7] = [
    Shape::Noise,
    Shape::Ties,
    Shape::HeavyTails,
    Shape::FarApart,
    Shape::Clustered,
    Shape::Outliers,
    Shape::Copies,
];

#[test]
fn every_metric_is_exact_on_awkward_data() {
    let mut methods = BTreeSet::new();
    for (n_rows, width) in [(2, 2), (600, 2), (450, 19)] {
        for shape in SHAPES {
            metrics(width).iter().for_each(|metric| methods.extend(check(metric, shape, n_rows, width)));
        }
    }
    assert!(
        ["kd-tree", "exact scan", "sparse scan", "32-bit sketch", "8-bit grid"]
            .iter()
            .all(|m| methods.contains(m))
    );
}

#[test]
fn sketches_are_exact_and_give_way_when_they_rule_out_too_little() {
    let has = |name: &str| Level::available().iter().any(|level| level.name() == name);
    for shape in SHAPES {
        check(&Metric::Cosine, shape, 1100, 37);
        check(&Metric::Manhattan, shape, 1100, 37);
        let methods = check(&Metric::Euclidean, shape, 1100, 37);
        match shape {
            Shape::Noise => assert_eq!(methods.contains("8-bit sketch"), has("avx512")),
            Shape::Clustered => {
                assert!(!methods.contains("8-bit sketch") && methods.contains("16-bit sketch") == has("avx2"))
            }
            Shape::FarApart => assert_eq!(Vec::from_iter(methods), ["exact scan", "sparse scan"]),
            _ => {}
        }
    }
    check(&Metric::Euclidean, Shape::Noise, 100, 785);
}

#[test]
fn large_and_wide_trees_are_exact() {
    for (metric, shape, n_rows, width) in [
        (Metric::Euclidean, Shape::HeavyTails, 20_000, 3),
        (Metric::Manhattan, Shape::Ties, 5_000, 7),
        (Metric::Chebyshev, Shape::Noise, 6_000, 11),
    ] {
        assert!(check(&metric, shape, n_rows, width).contains("kd-tree"));
    }
}

#[test]
fn queries_unlike_the_rows_are_exact() {
    let values = generate(Shape::Noise, 3000, 20, 0);
    let index = Index::new(Dense::new(values.clone(), 3000, 20).into(), Metric::Euclidean);
    let scales = [1.0, 1e3, 1e9, 1e20, 1e160, 1e-200];
    let queries: Vec<f64> =
        scales.iter().flat_map(|scale| values[..20].iter().map(move |v| v * scale)).collect();
    let matrix = Matrix::from(Dense::new(queries.clone(), 6, 20));
    let found =
        index.map(&matrix, Reach::Nearest(3), &Unwatched, |_, found| expanded(&index, found)).unwrap();
    for (query, found) in queries.chunks(20).zip(found) {
        let all = all_pairs(index.metric(), &values, query);
        assert!(found == within_reach(index.metric(), &all, Reach::Nearest(3)));
    }
}

#[test]
fn a_searcher_never_allocates() {
    for (shape, width) in [(Shape::Noise, 2), (Shape::Noise, 20), (Shape::Ties, 20), (Shape::Copies, 20)] {
        let values = generate(shape, 700, width, 0);
        let storages = [Dense::new(values.clone(), 700, width).into(), sparse(&values, width)];
        for (metric, matrix) in
            metrics(width).into_iter().flat_map(|m| storages.clone().map(|s| (m.clone(), s)))
        {
            let index = Index::new(matrix, metric);
            for reach in [Reach::Nearest(3), Reach::Nearest(100), Reach::Within(1e9)] {
                let mut searcher = index.searcher(reach);
                let count = crate::allocations::during(|| {
                    assert!(!searcher.search(&values[..width]).is_empty());
                    assert!(!searcher.search_cells([(1, 0.5)].into_iter()).is_empty());
                });
                assert_eq!(count, 0, "{index:?}, {reach:?}");
            }
        }
    }
}

#[test]
fn queries_that_outgrow_their_room_still_find_everything() {
    let matrix = Matrix::from(Dense::new(generate(Shape::Noise, 5000, 17, 0), 5000, 17));
    let rows: Vec<u32> = (0..480).rev().collect();
    for metric in [Metric::Euclidean, Metric::Manhattan] {
        let index = Index::new(matrix.clone(), metric);
        let count = |query: usize, found: &[Neighbor]| (query, found.len());
        let counts = index.map(Queries::rows_of(&matrix, &rows), Reach::Within(100.0), &Unwatched, count);
        assert!(counts.unwrap().into_iter().eq((0..480).map(|query| (query, 5000))));
    }
}

#[test]
fn a_million_copies_are_one_neighbor() {
    let mut values = vec![1.0_f32; 1_000_000];
    values[7] = 3.0;
    let matrix = Matrix::from(Dense::new(values, 1_000_000, 1));
    let index = Index::new(matrix, Metric::Euclidean);
    assert_eq!(index.groups().map(<[u32]>::len).collect::<Vec<_>>(), [999_999]);
    let expected = [Neighbor { key: 0.0, row: 7, copies: 1 }, Neighbor { key: 4.0, row: 0, copies: 999_999 }];
    assert_eq!(index.searcher(Reach::Nearest(2)).search(&[3.0]), expected);
}

#[test]
fn no_rows_no_columns_and_no_neighbors() {
    let zeros = |n_rows, width| Matrix::from(Dense::new(vec![0.0; n_rows * width], n_rows, width));
    let count = |rows: Matrix, queries: Matrix, k| {
        let copies = |_, found: &[Neighbor]| found.iter().map(|found| found.copies).sum::<u32>();
        Index::new(rows, Metric::Euclidean).map(&queries, Reach::Nearest(k), &Unwatched, copies).unwrap()
    };
    assert_eq!(count(zeros(0, 2), zeros(2, 2), 3), [0, 0]);
    assert_eq!(count(zeros(5, 2), zeros(0, 2), 3), []);
    assert_eq!(count(zeros(5, 0), zeros(2, 0), 3), [5, 5]);
    assert_eq!(count(zeros(5, 2), zeros(2, 2), 0), [0, 0]);
    assert_eq!(count(zeros(5, 2), zeros(2, 2), usize::MAX), [5, 5]);
}

#[test]
fn a_search_reports_each_query_and_stops_when_asked() {
    struct StopAfter(usize, AtomicUsize);
    impl Watch for StopAfter {
        fn advance(&self, units: usize) -> Result<(), Cancelled> {
            if self.1.fetch_add(units, Ordering::Relaxed) >= self.0 { Err(Cancelled) } else { Ok(()) }
        }
    }
    for (metric, width) in [(Metric::Euclidean, 2), (Metric::Euclidean, 20), (Metric::Hamming, 20)] {
        let matrix = Matrix::from(Dense::new(generate(Shape::Noise, 600, width, 0), 600, width));
        let index = Index::new(matrix.clone(), metric);
        let patient = StopAfter(usize::MAX, AtomicUsize::new(0));
        assert!(index.map(&matrix, Reach::Nearest(1), &patient, |_, _| ()).is_ok());
        assert_eq!(patient.1.into_inner(), 600);
        let impatient = StopAfter(0, AtomicUsize::new(0));
        assert_eq!(index.map(&matrix, Reach::Nearest(1), &impatient, |_, _| ()), Err(Cancelled));
    }
}

#[test]
fn a_visitor_can_skip_nodes_and_a_walk_prunes() {
    /// The nearest row at a position from 2000 on.
    struct Later<'a> {
        tree: &'a KdTree,
        best: f64,
        n_entered: std::cell::Cell<usize>,
    }
    impl Visitor for Later<'_> {
        fn bound(&self) -> f64 {
            self.best
        }
        fn visit(&mut self, position: usize, key: f64) {
            self.best = if position >= 2000 { self.best.min(key) } else { self.best };
        }
        fn enters(&self, node: usize) -> bool {
            self.n_entered.update(|n| n + 1);
            self.tree.nodes()[node].positions().end > 2000
        }
    }
    let values = generate(Shape::Noise, 9000, 2, 0);
    let tree = KdTree::new(&Dense::new(values.clone(), 9000, 2), None, &Unwatched).unwrap();
    let mut query = [0.0; 2];
    tree.read_point(5, &mut query);
    let mut visitor = Later { tree: &tree, best: f64::INFINITY, n_entered: 0.into() };
    tree.walk(&Metric::Euclidean, &query, &mut visitor);
    let all = all_pairs(&Metric::Euclidean, &values, &query);
    assert_eq!(all[0], (0.0, tree.rows()[5]));
    assert_eq!(visitor.best, all.iter().find(|found| !tree.rows()[..2000].contains(&found.1)).unwrap().0);
    assert!(visitor.n_entered.get() < tree.nodes().len() / 5);
}

#[test]
fn a_spanning_tree_is_as_light_as_prims_at_ragged_sizes() {
    for (n_rows, width) in [(2, 1), (9, 1), (63, 1), (65, 2), (131, 2), (517, 3)] {
        let values = generate(Shape::Noise, n_rows, width, 1);
        let matrix = Matrix::from(Dense::new(values, n_rows, width));
        let (mut outside, mut newest, mut expected) =
            (Vec::from_iter((1..n_rows).map(|row| (f64::MAX, row))), 0, vec![]);
        while !outside.is_empty() {
            outside
                .iter_mut()
                .for_each(|(key, row)| *key = key.min(Metric::Manhattan.key_within(&matrix, newest, *row)));
            let nearest = (0..outside.len()).min_by(|&a, &b| outside[a].0.total_cmp(&outside[b].0)).unwrap();
            expected.push(outside[nearest].0);
            newest = outside.swap_remove(nearest).1;
        }
        expected.sort_by(f64::total_cmp);
        for level in Level::available() {
            let edges =
                level.install(|| Index::new(matrix.clone(), Metric::Manhattan).spanning_tree(&Unwatched));
            assert_eq!(
                Vec::from_iter(edges.unwrap().iter().map(|edge| edge.key)),
                expected,
                "{n_rows} at {level}"
            );
        }
    }
}
