use rand::Rng;
use woodhen_core::{Assignments, Dataset, Distance, ErrorKind, Labels, random};
use woodhen_eval::metrics::*;

use crate::support::*;

fn all_measures(data: &Dataset, clusters: &Assignments) -> Vec<f64> {
    let Scatter { within, between, .. } = scatter(data, clusters).unwrap();
    let measures = [
        silhouette(data, clusters),
        silhouette_by(data, clusters, Distance::Manhattan),
        calinski_harabasz(data, clusters),
        davies_bouldin(data, clusters),
        adjusted_rand(data, clusters),
        normalized_mutual_information(data, clusters),
        purity(data, clusters),
        classes_to_clusters(data, clusters).map(|table| table.error_rate()),
    ];
    measures.into_iter().map(Result::unwrap).chain([within, between]).collect()
}

fn labelled(data: Dataset) -> Dataset {
    data.with_labels(numbers(&PEERS["classes"])).unwrap()
}

#[test]
fn agree_with_scikit_learn_in_any_storage() {
    let (x, clusters) = (peer_rows().to_array().unwrap(), peer_clusters(&PEERS["kmeans"]["labels"]));
    for data in [peer_rows(), sparse(&x)].map(labelled) {
        assert_close(&all_measures(&data, &clusters)[..6], &numbers(&PEERS["measures"]), 1e-12);
        let each = silhouettes(&data, &clusters, Distance::Euclidean).unwrap();
        assert_close(each.iter().flatten(), &numbers(&PEERS["silhouettes"]), 1e-12);
    }
    let shifted = all_measures(&labelled((x + 1e7).into()), &clusters);
    assert_close(&shifted[..6], &numbers(&PEERS["measures"]), 1e-7);
}

#[test]
fn weights_count_as_repetitions() {
    let weights = Vec::from_iter(numbers(&PEERS["weights"]).into_iter().map(|weight| weight - 1.0));
    let (data, clusters) = (labelled(peer_rows()), peer_clusters(&PEERS["kmeans"]["labels"]));
    let copies: Vec<usize> = (0..48).flat_map(|row| vec![row; weights[row] as usize]).collect();
    let repeated = all_measures(
        &data.select_rows(copies.clone()).unwrap(),
        &copies.iter().map(|&row| clusters.as_slice()[row]).collect(),
    );
    assert_close(&all_measures(&data.clone().with_weights(weights).unwrap(), &clusters), &repeated, 1e-12);
    let light = all_measures(&data.clone().with_weights([0.001; 48]).unwrap(), &clusters);
    assert_close(&light[..8], &all_measures(&data, &clusters)[..8], 1e-12);
}

#[test]
fn silhouettes_follow_the_definition_across_many_tiles() {
    let x = rows(Shape::Noise, 1400, 2, 0);
    let distances = distances(&x);
    for k in [3, 500] {
        let mut stream = random::stream(1, 0);
        let clusters: Vec<Option<usize>> =
            (0..1400).map(|row| (row % 50 > 0).then(|| stream.random_range(0..k))).collect();
        let got =
            silhouettes(&x.clone().into(), &clusters.iter().copied().collect(), Distance::Euclidean).unwrap();
        for row in (0..1400).step_by(3) {
            let Some(own) = clusters[row] else {
                assert_eq!(got[row], None);
                continue;
            };
            let mut sums = vec![(0.0, 0.0); k];
            for (other, cluster) in clusters.iter().enumerate().filter(|(other, _)| *other != row) {
                cluster.inspect(|&cluster| {
                    sums[cluster] = (sums[cluster].0 + distances[row][other], sums[cluster].1 + 1.0)
                });
            }
            let mean = |cluster: usize| sums[cluster].0 / sums[cluster].1;
            let (a, b) =
                (mean(own), (0..k).filter(|&other| other != own).map(mean).fold(f64::INFINITY, f64::min));
            assert_close(&got[row], &[if a.is_nan() { 0.0 } else { (b - a) / a.max(b) }], 1e-12);
        }
    }
}

#[test]
fn small_cases_have_their_known_values() {
    let data = column(&[0.0, 2.0, 10.0, 12.0, 99.0]).with_labels(["a", "a", "a", "b", "b"]).unwrap();
    let clusters: Assignments =
        [Some(7), Some(7), Some(usize::MAX), Some(usize::MAX), None].into_iter().collect();
    let Scatter { within, between, .. } = scatter(&data, &clusters).unwrap();
    assert_eq!((within, between, purity(&data, &clusters).unwrap()), (4.0, 100.0, 0.6));
    let table = classes_to_clusters(&data, &[Some(0), Some(0), Some(1), Some(1), None].into_iter().collect())
        .unwrap();
    let wanted = "cluster  matched to  a  b\n0        a           2  0\n1        b           1  1\nnoise    no class    0  1";
    assert_eq!(table.to_string(), format!("{wanted}\nWrongly clustered: 2 of 5 (40.00%)"));
    assert_eq!(adjusted_rand(&clusters, &clusters).unwrap(), 1.0);
    let one: Assignments = [0; 5].into_iter().collect();
    assert_eq!(
        [adjusted_rand(&data, &one), normalized_mutual_information(&data, &one)].map(Result::unwrap),
        [0.0; 2]
    );
    for measure in [silhouette, calinski_harabasz, davies_bouldin] {
        assert_eq!(measure(&data, &one).unwrap_err().kind(), ErrorKind::Undefined);
        assert_eq!(measure(&data, &(0..2).collect()).unwrap_err().kind(), ErrorKind::Data);
    }
}

/// The most rows that any one-to-one match of the clusters from `first` to the free classes gets right.
fn most_right(counts: &[[usize; 5]], first: usize, taken: u32) -> usize {
    let Some(row) = counts.get(first) else { return 0 };
    let matched = (0..5)
        .filter(|class| taken >> class & 1 == 0)
        .map(|class| row[class] + most_right(counts, first + 1, taken | 1 << class));
    matched.fold(most_right(counts, first + 1, taken), usize::max)
}

#[test]
fn the_match_of_classes_to_clusters_is_the_best_of_all() {
    for seed in 0..120 {
        let (mut stream, k) = (random::stream(seed, 0), 1 + seed as usize % 7);
        let pairs: Vec<(usize, usize)> =
            (0..60).map(|_| (stream.random_range(0..k), stream.random_range(0..5))).collect();
        let mut counts = vec![[0; 5]; k];
        pairs.iter().for_each(|&(cluster, class)| counts[cluster][class] += 1);
        let classes = Labels::from_names(pairs.iter().map(|pair| pair.1)).unwrap();
        let table = classes_to_clusters(&classes, &pairs.iter().map(|pair| pair.0).collect()).unwrap();
        assert_eq!(table.error_rate(), (60 - most_right(&counts, 0, 0)) as f64 / 60.0, "seed {seed}");
    }
}
