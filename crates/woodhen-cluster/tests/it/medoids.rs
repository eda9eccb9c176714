use woodhen_check::Inputs;
use woodhen_cluster::KMedoids;
use woodhen_core::{Assigner, ClusterModel, Clusterer, Dataset, Distance, Model};

use crate::support::*;

#[test]
fn obeys_the_laws() {
    laws().large_rows(300).check_clusterer(&KMedoids::new(3)).unwrap();
    laws()
        .large_rows(300)
        .inputs(Inputs::Mixed)
        .check_clusterer(&KMedoids::new(3).distance(Distance::Gower))
        .unwrap();
}

#[test]
fn no_single_swap_improves_the_result() {
    for ((seed, shape), k) in (0..).zip(SHAPES).zip([1, 3, 6, 4, 2]) {
        let (x, weights) =
            (rows(shape, 140, 3, seed), Vec::from_iter((0..140).map(|row| 0.5 + f64::from(row % 3))));
        let (distances, data) = (distances(&x), Dataset::from(x).with_weights(weights.clone()).unwrap());
        let cost = |medoids: &[usize]| -> f64 {
            (0..140)
                .map(|row| {
                    weights[row] * medoids.iter().map(|&m| distances[row][m]).fold(f64::INFINITY, f64::min)
                })
                .sum()
        };
        let model = KMedoids::new(k).fit(&data).unwrap();
        assert_close([&model.cost()], &[cost(model.medoid_rows())], 1e-12);
        assert!(model.converged() && model.assign(&data).unwrap() == *model.assignments());
        for (medoid, row) in (0..k).flat_map(|medoid| (0..140).map(move |row| (medoid, row))) {
            let mut swapped = model.medoid_rows().to_vec();
            swapped[medoid] = row;
            assert!(cost(&swapped) >= model.cost() * (1.0 - 1e-11), "{shape:?}");
        }
    }
}

#[test]
fn duplicates_give_fewer_clusters_and_say_so() {
    let model = KMedoids::new(3).fit(&column(&[1.0, 1.0, 5.0, 5.0])).unwrap();
    assert!(model.cost() == 0.0 && model.notes()[0].to_string().contains("only 2 distinct clusters"));
}
