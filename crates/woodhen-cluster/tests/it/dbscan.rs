use woodhen_check::{Inputs, Law};
use woodhen_cluster::Dbscan;
use woodhen_core::{Assignments, ClusterModel, Clusterer, Distance, ErrorKind};

use crate::support::*;

#[test]
fn obeys_the_laws() {
    laws().except(Law::TinyScale, "the radius has units").check_clusterer(&Dbscan::new(1.5)).unwrap();
    laws()
        .inputs(Inputs::Mixed)
        .large_rows(400)
        .check_clusterer(&Dbscan::new(0.1).distance(Distance::Gower))
        .unwrap();
}

#[test]
fn agrees_with_scikit_learn() {
    let model = Dbscan::new(1.7)
        .min_points(6)
        .fit(&peer_rows().with_weights(numbers(&PEERS["weights"])).unwrap())
        .unwrap();
    assert!(model.core_rows().map(|row| row as f64).eq(numbers(&PEERS["dbscan"]["cores"])));
    assert_eq!(model.assignments(), &renumbered(&peer_clusters(&PEERS["dbscan"]["labels"])));
}

fn by_definition(distances: &[Vec<f64>], radius: f64, min_points: usize) -> Assignments {
    let near = |a: usize| (0..distances.len()).filter(move |&b| distances[a][b] <= radius);
    let cores: Vec<bool> = (0..distances.len()).map(|row| near(row).count() >= min_points).collect();
    let mut clusters = vec![None; cores.len()];
    for first in 0..cores.len() {
        let mut waiting = vec![first];
        while let Some(row) = waiting.pop() {
            if cores[row] && clusters[row].is_none() {
                clusters[row] = Some(first);
                waiting.extend(near(row));
            }
        }
    }
    let nearest_core =
        |a: usize| near(a).filter(|&b| cores[b]).min_by(|&b, &c| distances[a][b].total_cmp(&distances[a][c]));
    renumbered(&(0..cores.len()).map(|row| clusters[nearest_core(row)?]).collect())
}

#[test]
fn follows_the_definition_on_awkward_data() {
    for (seed, shape) in (0..).zip(SHAPES) {
        for (width, radius, min_points) in [(2, 0.11, 6), (2, 1.0, 120), (9, 1.2, 3)] {
            let x = rows(shape, 550, width, seed);
            let model = Dbscan::new(radius).min_points(min_points).fit(&x.clone().into()).unwrap();
            assert_eq!(
                model.assignments(),
                &by_definition(&distances(&x), radius, min_points),
                "{shape:?}, {radius}"
            );
        }
    }
}

#[test]
fn the_order_of_neighbours_does_not_change_their_total_weight() {
    // Added from the left, the first comes to just under 1 and the second to 1.
    for weights in [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]] {
        let data = column(&[0.0, 1.0, 2.0]).with_weights(weights.to_vec()).unwrap();
        let n_cores =
            |min_points| Dbscan::new(5.0).min_points(min_points).fit(&data).unwrap().core_rows().len();
        assert_eq!([n_cores(1), n_cores(2)], [3, 0], "{weights:?}");
    }
}

#[test]
fn all_noise_is_explained_and_bad_settings_are_refused() {
    let data = column(&[0.0, 1.0, 2.0]);
    assert!(Dbscan::new(0.5).fit(&data).unwrap().to_string().contains("every row is noise"));
    for settings in [Dbscan::new(0.0), Dbscan::new(f64::NAN), Dbscan::new(1.0).min_points(0)] {
        assert_eq!(settings.fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    }
}
