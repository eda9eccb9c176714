//! Long kernels ask their watch as they go, and stop when it says so.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use woodhen_kernels::{
    cluster::silhouettes,
    distance::Metric,
    linalg::{Cholesky, Real, View, product, symmetric_eigen},
    matrix::{Dense, Matrix},
    neighbors::Index,
    network::{Activation, Examples, Layer, Network, Rule, Trainer},
    scoring::{Affine, Loss, Targets},
    watch::{Cancelled, Watch},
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
