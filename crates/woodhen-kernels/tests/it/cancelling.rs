//! Long kernels ask their watch as they go, and stop when it says so.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use woodhen_kernels::{
    cluster::{CentreSums, Move, silhouettes},
    distance::Metric,
    linalg::{Cholesky, Real, View, product, symmetric_eigen},
    matrix::{Dense, Matrix, transposed_watched},
    memory,
    moments::{Moments, Rows},
    neighbors::{CentreSearch, Index},
    network::{Activation, Examples, Layer, Network, Rule, Trainer},
    scoring::{Affine, Loss, Targets},
    sort::{self, Between},
    svm::{Design, Kernel, Space},
    trees::Ranks,
    watch::{Cancelled, Unwatched, Watch},
};

use crate::{distance::sparse, linalg::noise};

/// Says yes so many times, and then no.
struct Patience(AtomicUsize);

impl Watch for Patience {
    fn advance(&self, _units: usize) -> Result<(), Cancelled> {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).map(drop).map_err(|_| Cancelled)
    }
}

/// Whether `work` asks more than `times` times, and then stops.
fn asks_more_than<R>(times: usize, work: impl FnOnce(&dyn Watch) -> Result<R, Cancelled>) -> bool {
    work(&Patience(times.into())).is_err()
}

fn table(n_rows: usize, n_columns: usize) -> Matrix {
    Dense::new(noise(n_rows * n_columns), n_rows, n_columns).into()
}

#[test]
fn products_and_solves_ask_between_their_parts() {
    let zeros = vec![0.0; 4096 * 4096];
    let square = View::new(&zeros, 4096, 4096);
    assert!(asks_more_than(2, |watch| product(square, square).to_vec_watched(watch)));
    assert!(asks_more_than(2, |watch| product(square, square).parallel().to_vec_watched(watch)));
    assert!(asks_more_than(2, |watch| f64::lower_gram(square, &mut vec![0.0; zeros.len()], watch)));
    let factor = Cholesky::new(&[4.0], 1).unwrap();
    assert!(asks_more_than(2, |watch| factor.solve_lower(&mut [1.0; 20_000], watch)));
    assert!(asks_more_than(0, |watch| factor.inverse_lower(watch)));
    assert!(asks_more_than(0, |watch| Cholesky::watched(&[4.0], 1, watch)));
    assert!(asks_more_than(0, |watch| symmetric_eigen(&[4.0], 1, watch)));
}

#[test]
fn building_an_index_asks_as_it_goes() {
    for matrix in [table(70_000, 2), sparse(&noise(300), 3)] {
        assert!(asks_more_than(10, |watch| Index::watched(matrix, Metric::Euclidean, watch)));
    }
}

#[test]
fn one_task_of_a_pass_asks_many_times() {
    let (matrix, classes) = (table(1000, 2), Vec::from_iter((0..1000).map(|row| row % 2)));
    let (model, targets) = (Affine::new(vec![0.0; 2], vec![0.0; 2], vec![0.0]), Targets::Classes(&classes));
    assert!(asks_more_than(10, |watch| Loss::of(&model, &matrix, targets, None, watch)));
    assert!(asks_more_than(100, |watch| silhouettes(&matrix, &Metric::Euclidean, &classes, 2, None, watch)));

    let layers = [(2, 500), (500, 2)]
        .map(|(n_inputs, n_units)| Layer { n_units, weights: vec![0.0; (n_inputs + 1) * n_units] });
    let mut trainer = Trainer::new(
        Network::new(vec![0.0; 2], vec![1.0; 2], Activation::Relu, &layers),
        3,
        Rule::Adam,
        0.1,
        0.0,
    );
    let examples = Examples { matrix: &matrix, targets, weights: None };
    assert!(asks_more_than(10, |watch| trainer.step(examples, &[0, 1, 2], 1.0, watch)));
}

#[test]
fn one_pass_over_a_table_asks_as_it_goes() {
    let (wide, thin) = (table(4, 20_000), sparse(&noise(20_000), 2));
    let Matrix::Sparse(cells) = &thin else { unreachable!() };
    for matrix in [&wide, &thin] {
        let classes = vec![0; matrix.n_rows()];
        assert!(asks_more_than(20, |watch| Moments::watched(matrix, Rows::all(), watch)));
        assert!(asks_more_than(20, |watch| Moments::by_class(matrix, Rows::all(), &classes, 1, watch)));
    }
    assert!(asks_more_than(20, |watch| cells.transposed_watched(watch)));
    assert!(asks_more_than(20, |watch| transposed_watched(&noise(20_000), 2, watch)));
    let space = Space::exact(Kernel::Rbf { gamma: 1.0 }, &thin);
    assert!(asks_more_than(20, |watch| space.rounded(&thin, &[0.0; 2], watch)));
    assert!(asks_more_than(20, |watch| Design::new(&thin, vec![0.0; 2]).accumulate(
        100_000,
        watch,
        |_, _| ()
    )));
    let moves = vec![Move { row: 0, from: 0, to: 1 }; 50_000];
    for n_clusters in [2, 10_000] {
        assert!(asks_more_than(20, |watch| CentreSums::new(n_clusters, 2)
            .apply(&moves, &thin, None, None, watch)));
    }
}

#[test]
fn encoding_rows_asks_as_it_goes() {
    let matrix = table(3000, 70);
    for metric in [Metric::Euclidean, Metric::Manhattan] {
        assert!(asks_more_than(20, |watch| Index::watched(matrix.clone(), metric, watch)));
    }
    let copies = Dense::new(vec![1.0; 20_000], 20_000, 1).into();
    assert!(asks_more_than(20, |watch| Index::watched(copies, Metric::Hamming, watch)));
    let (search, centre) = (CentreSearch::new(matrix, Metric::Euclidean), Dense::new(noise(70), 1, 70));
    assert!(asks_more_than(10, |watch| search.gains(&centre, &[0.0; 3000], None, &mut [0; 3000], watch)));
}

#[test]
fn sorting_one_column_asks_as_it_goes() {
    let values = noise(600_000);
    assert!(asks_more_than(20, |watch| sort::watched(&mut values.clone(), watch)));
    assert!(asks_more_than(20, |watch| sort::order_watched(&values, watch)));
    assert!(asks_more_than(20, |watch| sort::quantiles_watched(
        &values,
        Some(&values),
        &[0.5],
        Between::Linear,
        watch
    )));
    assert!(asks_more_than(20, |watch| Ranks::new(&Dense::new(values.clone(), values.len(), 1), watch)));
    assert!(asks_more_than(2, |watch| sort::by(&mut values.clone(), &f64::total_cmp, watch)));

    let (mut compared, mut expected) = (values.clone(), values);
    sort::by(&mut compared, &f64::total_cmp, &Unwatched).unwrap();
    sort::floats(&mut expected);
    assert_eq!(compared, expected);
}

#[test]
fn repeating_matches_the_plain_way_and_asks_as_it_goes() {
    for (len, times) in [(0, 3), (3, 0), (1, 1), (7, 30_000), (70_001, 3)] {
        let items = Vec::from_iter(0..len);
        assert_eq!(memory::repeated(&items, times, &Unwatched), Ok(items.repeat(times)));
    }
    assert!(asks_more_than(20, |watch| memory::repeated(&[0_u8; 1 << 16], 30, watch)));
}
