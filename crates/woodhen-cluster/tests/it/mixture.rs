use woodhen_cluster::{Covariance, GaussianMixture};
use woodhen_core::{ClusterModel, Clusterer, Dataset, ErrorKind, Model, ndarray::Axis};
use woodhen_kernels::simd::Level;

use crate::support::*;

const SHAPES: [(&str, Covariance); 4] = [
    ("full", Covariance::Full),
    ("tied", Covariance::Tied),
    ("diag", Covariance::Diagonal),
    ("spherical", Covariance::Spherical),
];

#[test]
fn obeys_the_laws() {
    for (_, shape) in SHAPES {
        laws().large_rows(2500).check_clusterer(&GaussianMixture::new(3).covariance(shape)).unwrap();
    }
}

fn from_classes(shape: Covariance) -> GaussianMixture {
    let mixture =
        GaussianMixture::new(3).covariance(shape).initial_assignments(peer_clusters(&PEERS["classes"]));
    mixture.variance_floor(0.0).tolerance(0.0).max_iter(6)
}

#[test]
fn agrees_with_scikit_learn_at_every_level() {
    for (level, (name, shape)) in
        Level::available().into_iter().flat_map(|level| SHAPES.map(|shape| (level, shape)))
    {
        let (model, peer) = (level.install(|| from_classes(shape).fit(&peer_rows()).unwrap()), &PEERS[name]);
        let first = peer_rows().select_rows(0..6).unwrap();
        assert_close(model.weights(), &numbers(&peer["weights"]), 1e-10);
        assert_close(&model.means(), &numbers(&peer["means"]), 1e-10);
        assert_close(model.covariances().iter(), &numbers(&peer["covariances"]), 1e-10);
        assert_close(&model.memberships(&first).unwrap(), &numbers(&peer["memberships"]), 1e-10);
        assert_close(&model.log_densities(&first).unwrap(), &numbers(&peer["densities"]), 1e-10);
        assert_close(&[model.log_likelihood(), model.bic(), model.aic()], &numbers(&peer["criteria"]), 1e-10);
        assert_eq!(model.assignments(), &peer_clusters(&peer["labels"]));
        assert_eq!(model.variances()[[2, 3]], model.covariances()[[2, 3, 3]]);
    }
}

#[test]
fn weights_count_as_repetitions() {
    let (weights, classes) = (numbers(&PEERS["weights"]), peer_clusters(&PEERS["classes"]));
    let copies: Vec<usize> = (0..48).flat_map(|row| vec![row; 4 * weights[row] as usize]).collect();
    let weighted = from_classes(Covariance::Full)
        .fit(&peer_rows().with_weights(weights.iter().map(|w| 4.0 * w)).unwrap())
        .unwrap();
    let start = copies.iter().map(|&row| classes.as_slice()[row]).collect();
    let repeated = from_classes(Covariance::Full)
        .initial_assignments(start)
        .fit(&peer_rows().select_rows(copies).unwrap())
        .unwrap();
    assert_close(
        weighted.covariances().iter(),
        repeated.covariances().to_array().unwrap().as_slice().unwrap(),
        1e-10,
    );
    assert_close([&weighted.bic()], &[repeated.bic()], 1e-10);
}

#[test]
fn one_component_has_the_rows_own_covariance_at_any_width() {
    for width in [1, 4, 7, 18] {
        let x = rows(Shape::Noise, 300, width, 0);
        let centred = &x - &x.mean_axis(Axis(0)).unwrap();
        let model = GaussianMixture::new(1).variance_floor(0.0).fit(&x.into()).unwrap();
        assert_close(model.covariances().iter(), &Vec::from_iter(centred.t().dot(&centred) / 300.0), 1e-12);
    }
}

#[test]
fn a_large_offset_does_not_ruin_the_variance() {
    let (data, one) = (
        column(&[1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0]),
        GaussianMixture::new(1).covariance(Covariance::Diagonal),
    );
    assert_close(&one.fit(&data).unwrap().variances(), &[2.0 / 3.0], 1e-6);
    assert_close(&one.variance_floor(0.0).fit(&data).unwrap().variances(), &[2.0 / 3.0], 1e-15);
}

#[test]
fn the_likelihood_never_falls() {
    let data = Dataset::from(rows(Shape::Noise, 200, 3, 1));
    let fit = |iterations| {
        GaussianMixture::new(4).variance_floor(0.0).tolerance(0.0).max_iter(iterations).fit(&data)
    };
    assert!([1, 2, 3, 8, 20].map(|iterations| fit(iterations).unwrap().log_likelihood()).is_sorted());
}

#[test]
fn degenerate_components_are_reported_or_refused() {
    let data = column(&[1.0, 1.0, 5.0, 5.0]);
    let model = GaussianMixture::new(3).fit(&data).unwrap();
    assert!(model.notes()[0].to_string().contains("1 component had no rows"));
    assert!(
        GaussianMixture::new(2)
            .variance_floor(0.0)
            .fit(&data)
            .unwrap_err()
            .to_string()
            .contains("variance_floor")
    );
    assert!(model.memberships(&column(&[1e300])).unwrap_err().to_string().contains("too far"));
    for start in [[0, 0, 0, 0], [0, 1, 2, 0]] {
        let error =
            GaussianMixture::new(2).initial_assignments(start.into_iter().collect()).fit(&data).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Setting);
    }
}
