use woodhen_check::Law;
use woodhen_cluster::{Geometry, KMeans};
use woodhen_core::{
    Assigner, ClusterModel, Clusterer, Dataset, Dense, ErrorKind, Model,
    ndarray::{Array2, Axis, array, s},
};
use woodhen_kernels::{
    cluster::{CentreSums, Move},
    distance::Metric,
    neighbors::{CentreSearch, nearest_centres},
    simd::Level,
    watch::Unwatched,
};

use crate::support::*;

#[test]
fn obeys_the_laws() {
    laws().check_clusterer(&KMeans::new(3)).unwrap();
    laws().check_clusterer(&KMeans::new(3).mini_batch(32).restarts(2)).unwrap();
    laws()
        .except(Law::LargeOffset, "a shift changes directions")
        .check_clusterer(&KMeans::new(3).cosine())
        .unwrap();
}

#[test]
fn agrees_with_scikit_learn() {
    let (data, peer) = (peer_rows().with_weights(numbers(&PEERS["weights"])).unwrap(), &PEERS["kmeans"]);
    let start = data.to_array().unwrap().slice(s![..4, ..]).to_owned();
    let model = KMeans::new(4).initial_centroids(start).tolerance(0.0).fit(&data).unwrap();
    assert_close(model.centroids(), &numbers(&peer["centroids"]), 1e-12);
    assert_close([&model.inertia()], &numbers(&peer["inertia"]), 1e-12);
    assert_eq!(model.assignments(), &peer_clusters(&peer["labels"]));
    assert!(model.converged() && model.notes().is_empty());
}

fn dense(x: Array2<f64>) -> Dense {
    Dense::new(x.iter().copied().collect(), x.nrows(), x.ncols())
}

/// The key from each row to each centre, one pair at a time.
fn all_keys(metric: &Metric, rows: &Dense, centres: &Dense) -> Vec<Vec<f64>> {
    let keys = |row| (0..centres.n_rows()).map(|at| metric.key(rows.row(row), centres.row(at))).collect();
    (0..rows.n_rows()).map(keys).collect()
}

fn plain_labels(metric: &Metric, rows: &Dense, centres: &Dense) -> Vec<u32> {
    let first_least = |keys: &Vec<f64>| (0..keys.len()).min_by_key(|&at| keys[at].to_bits()).unwrap() as u32;
    all_keys(metric, rows, centres).iter().map(first_least).collect()
}

/// Runs Lloyd's iterations, checking every label and gain against comparing every pair. One tracker keeps
/// bounds throughout, and the other from halfway.
fn check_against_plain(x: &Array2<f64>, k: usize, geometry: Geometry, case: &str) {
    let metric = if geometry == Geometry::Cosine { Metric::Cosine } else { Metric::Euclidean };
    let (rows, search) = (dense(x.clone()), CentreSearch::new(dense(x.clone()).into(), metric.clone()));
    let (data, mut centroids) = (Dataset::from(x.clone()), x.slice(s![..k, ..]).to_owned());
    let (mut trackers, mut labels) = ([search.tracker(), search.tracker()], vec![u32::MAX; x.nrows()]);
    for iteration in 0..8 {
        trackers[iteration / 4].keep_bounds();
        let centres = dense(centroids.clone());
        let before = std::mem::replace(&mut labels, plain_labels(&metric, &rows, &centres));
        let moves = (0..).zip(before).zip(&labels).map(|((row, from), &to)| Move { row, from, to });
        let moves = Vec::from_iter(moves.filter(|step| step.from != step.to));
        for tracker in &mut trackers {
            assert_eq!(tracker.update(&centres, &Unwatched).unwrap(), moves, "{case}, {iteration}");
            tracker.put(iteration, 0);
        }
        labels[iteration] = 0;
        let once = KMeans::new(k).initial_centroids(centroids).max_iter(1);
        let once = if geometry == Geometry::Cosine { once.cosine() } else { once };
        centroids = once.fit(&data).unwrap().centroids().to_owned();
    }
    let (keys, candidates) =
        (search.keys(&dense(centroids), |row| labels[row]), dense(x.slice(s![9..14, ..]).to_owned()));
    let (mut gains, mut takers) = (vec![0.0; 5], vec![0; keys.len()]);
    for ((others, key), taker) in all_keys(&metric, &rows, &candidates).iter().zip(&keys).zip(&mut takers) {
        for at in (0..5).filter(|&at| others[at] < *key) {
            (gains[at], *taker) = (gains[at] + (key - others[at]), *taker | 1 << at);
        }
    }
    let mut found = vec![7; keys.len()];
    assert_close(&search.gains(&candidates, &keys, None, &mut found, &Unwatched).unwrap(), &gains, 1e-13);
    assert_eq!(found, takers, "{case}");
}

#[test]
fn one_search_finds_the_plain_nearest_at_any_width_scale_and_level() {
    let cases =
        [(1, 3, 1.0), (7, 1, 1.0), (8, 9, 1e-21), (9, 17, 1.0), (16, 8, 1e14), (37, 34, 1.0), (5, 4, 1e40)];
    for (seed, shape) in (0..).zip(SHAPES) {
        for (width, k, unit) in cases {
            let mut x = rows(shape, 150, width, seed) * unit;
            // These rows are all but halfway between two centres.
            for row in 40..70 {
                let halfway = (&x.row(row % k) + &x.row((row + 1) % k)) * 0.5 + &x.row(row) * 1e-9;
                x.row_mut(row).assign(&halfway);
            }
            x.row_mut(99).fill(0.0);
            let narrow = Dense::new(x.iter().map(|&cell| (cell / unit) as f32).collect(), 150, width);
            let centres = dense(x.slice(s![..k, ..]).to_owned());
            for metric in [Metric::Euclidean, Metric::Cosine, Metric::Minkowski(3.0)] {
                for rows in [dense(x.clone()), narrow.clone()] {
                    let expected = Ok(Some(plain_labels(&metric, &rows, &centres)));
                    for level in Level::available() {
                        let search = || nearest_centres(&rows.clone().into(), &centres, &metric, &Unwatched);
                        assert_eq!(
                            level.install(search),
                            expected,
                            "{metric:?}, {shape:?}, {rows:?}, {level}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn a_row_that_cannot_be_placed_is_refused_in_a_table_and_alone() {
    let x = rows(Shape::Noise, 100, 20, 0);
    for means in [KMeans::new(3), KMeans::new(3).cosine()] {
        let model = means.fit(&x.clone().into()).unwrap();
        for (cell, word) in [(f64::NAN, "missing"), (f64::INFINITY, "holds inf"), (1e200, "rescale")] {
            let mut bad = x.clone();
            bad[[20, 5]] = cell;
            let errors = [
                model.assign(&bad.clone().into()).unwrap_err(),
                model.assign(&sparse(&bad)).unwrap_err(),
                model.scorer().assign(&bad.row(20).to_vec()).unwrap_err(),
                model.scorer().assign_sparse(&[(5, cell)]).unwrap_err(),
            ];
            errors.iter().for_each(|error| assert!(error.to_string().contains(word), "{error}"));
        }
    }
}

#[test]
fn sparse_rows_are_placed_as_dense_ones_are_in_a_table_and_alone() {
    let x = rows(Shape::Noise, 60, 600, 2).mapv(|value| if value > 0.9 { value } else { 0.0 });
    for means in [KMeans::new(2), KMeans::new(11), KMeans::new(11).cosine(), KMeans::new(40)] {
        let model = means.fit(&sparse(&x)).unwrap();
        assert_eq!(&model.assign(&x.clone().into()).unwrap(), model.assignments());
        assert_eq!(&model.assign(&sparse(&x)).unwrap(), model.assignments());
        let mut scorer = model.scorer();
        for (row, cluster) in x.rows().into_iter().zip(model.assignments().iter()) {
            let cells = Vec::from_iter(row.iter().copied().enumerate().filter(|cell| cell.1 != 0.0));
            assert_eq!(scorer.assign_sparse(&cells).unwrap(), cluster);
        }
    }
}

#[test]
fn bounds_and_sketches_change_no_label_at_any_level() {
    for level in Level::available() {
        for (seed, shape) in (0..).zip(SHAPES) {
            for (width, k, geometry) in
                [(3, 5, Geometry::Euclidean), (19, 70, Geometry::Euclidean), (4, 33, Geometry::Cosine)]
            {
                let case = format!("{level}, {shape:?}, {width} columns, k = {k}");
                level.install(|| check_against_plain(&rows(shape, 600, width, seed), k, geometry, &case));
            }
        }
    }
    check_against_plain(
        &rows(Shape::Noise, 1500, 2, 0),
        600,
        Geometry::Euclidean,
        "several panels in a group",
    );
    check_against_plain(&rows(Shape::Blobs, 100, 70, 0), 5, Geometry::Euclidean, "sketched from the start");
    let mut outliers = rows(Shape::Noise, 200, 3, 0);
    (outliers[[2, 0]], outliers[[50, 1]], outliers[[51, 1]]) = (1e30, -1e60, 1e13);
    check_against_plain(&outliers, 6, Geometry::Euclidean, "rows too far away to code");
}

#[test]
fn bounds_spare_the_work_once_centres_settle() {
    let x = rows(Shape::Blobs, 700, 4, 1);
    let (search, start) =
        (CentreSearch::new(dense(x.clone()).into(), Metric::Euclidean), x.slice(s![..7, ..]));
    let mut tracker = search.tracker();
    tracker.keep_bounds();
    for step in 0..5 {
        tracker.update(&dense(&start + 0.01 * f64::from(step)), &Unwatched).unwrap();
    }
    assert_eq!(tracker.meetings(), 700);
}

#[test]
fn duplicates_give_fewer_clusters_and_say_so() {
    for model in [KMeans::new(3), KMeans::new(3).mini_batch(4)] {
        let model = model.fit(&column(&[1.0, 1.0, 5.0, 5.0])).unwrap();
        assert_eq!(model.inertia(), 0.0);
        assert!(
            model.converged() && model.to_string().contains("found only 2 distinct clusters of 3"),
            "{model}"
        );
    }
    let tenths = column(&[0.1; 40]).with_weights((1..=40).map(|weight| f64::from(weight) / 7.0)).unwrap();
    let model = KMeans::new(2).fit(&tenths).unwrap();
    assert!(model.converged() && model.inertia() < 1e-30);
}

#[test]
fn an_empty_cluster_takes_the_farthest_row() {
    let means = KMeans::new(3).initial_centroids(array![[0.0], [10.0], [1000.0]]);
    assert_eq!(means.fit(&column(&[0.0, 1.0, 10.0, 11.0])).unwrap().inertia(), 0.5);
    let model = KMeans::new(9)
        .initial_centroids(Array2::zeros((9, 3)))
        .fit(&rows(Shape::Grid, 300, 3, 0).into())
        .unwrap();
    assert!(model.assignments().sizes().unwrap().iter().filter(|&&size| size > 0).count() == 9);
}

#[test]
fn centroids_are_exact_where_plain_sums_cancel() {
    assert_eq!(KMeans::new(1).fit(&column(&[1e16, 1.0, -1e16, 1.0])).unwrap().centroids()[[0, 0]], 0.5);
    let (rows, mut sums) = (dense(array![[0.25], [1e17], [0.5]]).into(), CentreSums::new(2, 1));
    sums.apply(&[0, 1, 2].map(|row| Move { row, from: u32::MAX, to: 0 }), &rows, None, None, &Unwatched)
        .unwrap();
    sums.apply(&[Move { row: 1, from: 0, to: 1 }], &rows, None, None, &Unwatched).unwrap();
    let mut mean = [0.0];
    sums.write_mean(0, &mut mean);
    assert_eq!(mean, [0.375], "an outlier that passes through leaves no trace");
}

#[test]
fn wide_centroids_are_the_means_of_their_rows() {
    let x = rows(Shape::Noise, 120, 900, 0);
    let model = KMeans::new(20)
        .initial_centroids(x.slice(s![..20, ..]).to_owned() * 0.1)
        .tolerance(0.0)
        .fit(&x.clone().into())
        .unwrap();
    for (cluster, centroid) in model.centroids().rows().into_iter().enumerate() {
        let members =
            Vec::from_iter((0..120).filter(|&row| model.assignments().as_slice()[row] == Some(cluster)));
        assert_close(centroid, &x.select(Axis(0), &members).mean_axis(Axis(0)).unwrap().to_vec(), 1e-14);
    }
}

#[test]
fn many_rows_give_the_same_bits_on_any_number_of_threads() {
    let data = Dataset::from(rows(Shape::Noise, 12_000, 6, 0));
    let fit =
        |threads| on_threads(threads, || KMeans::new(40).max_iter(4).fit(&data).unwrap().to_bytes().unwrap());
    assert!(fit(1) == fit(2) && fit(1) == fit(7));
}

#[test]
fn sparse_rows_cluster_as_dense_ones_do() {
    let mut x = rows(Shape::Noise, 200, 30, 2).mapv(|value| if value > 0.6 { value } else { 0.0 });
    x.row_mut(3).fill(0.0);
    for means in [KMeans::new(5), KMeans::new(5).cosine()] {
        let (dense, sparse) = (means.fit(&x.clone().into()).unwrap(), means.fit(&sparse(&x)).unwrap());
        assert_eq!(dense.assignments(), sparse.assignments());
        assert_close(sparse.centroids(), dense.centroids().as_slice().unwrap(), 1e-12);
    }
    let timestamps = sparse(&array![[1.7e9], [1.7e9 + 1.0], [1.7e9 + 5.0], [1.7e9 + 6.0]]);
    assert_eq!(KMeans::new(2).fit(&timestamps).unwrap().inertia(), 1.0);
}

#[test]
fn cosine_ignores_the_length_of_rows() {
    let model = KMeans::new(2)
        .cosine()
        .fit(&array![[3.0, 4.0], [300.0, 400.0], [0.0, -1.0], [0.0, -50.0]].into())
        .unwrap();
    let first = model.assignments().as_slice()[0].unwrap();
    assert_close(model.centroids().row(first), &[0.6, 0.8], 1e-15);
    assert!(model.inertia() < 1e-15 && model.assignments().sizes().unwrap() == [2, 2]);
}

#[test]
fn mini_batches_come_near_the_full_result_and_restarts_never_lose() {
    let data = Dataset::from(rows(Shape::Blobs, 4000, 4, 3));
    let (full, quick) =
        (KMeans::new(7).fit(&data).unwrap(), KMeans::new(7).mini_batch(200).fit(&data).unwrap());
    assert!(quick.converged() && quick.inertia() < 1.01 * full.inertia());
    assert_eq!(&quick.assign(&data).unwrap(), quick.assignments());
    let noise = Dataset::from(rows(Shape::Noise, 200, 2, 3));
    let inertias = [1, 3, 9].map(|restarts| KMeans::new(9).restarts(restarts).fit(&noise).unwrap().inertia());
    assert!(inertias.is_sorted_by(|a, b| a >= b) && inertias[2] < inertias[0]);
}

fn in_batches(data: &Dataset, rows: usize) -> woodhen_core::Source {
    let starts = (0..data.n_rows()).step_by(rows);
    let batches =
        Vec::from_iter(starts.map(|start| data.select_rows(start..data.n_rows().min(start + rows))));
    woodhen_core::Source::from_batches(move || Ok(batches.clone()))
}

#[test]
fn passes_make_the_iterations_of_the_whole_table() {
    let x = rows(Shape::Offset, 300, 3, 4);
    let data = Dataset::from(x.clone()).with_weights((0..300).map(|row| f64::from(1 + row % 3))).unwrap();
    // The repeated start leaves a cluster empty.
    for start in [x.slice(s![..5, ..]).to_owned(), x.select(woodhen_core::ndarray::Axis(0), &[0, 0, 0, 1, 2])]
    {
        let plain = KMeans::new(5).initial_centroids(start);
        for settings in [plain.clone().max_iter(1), plain.clone().tolerance(0.0), plain] {
            let (whole, ours) =
                (settings.fit(&data).unwrap(), settings.fit_in_passes(&in_batches(&data, 37)).unwrap());
            assert_eq!(ours.centroids(), whole.centroids());
            assert_eq!((ours.iterations(), ours.notes()), (whole.iterations(), whole.notes()));
            assert!((ours.inertia() / whole.inertia() - 1.0).abs() < 1e-12);
            assert_eq!(ours.profile().to_string(), whole.profile().to_string());
        }
    }
}

#[test]
fn the_start_of_passes_does_not_depend_on_the_batches() {
    let data = Dataset::from(rows(Shape::Offset, 300, 3, 4));
    let [few, many] = [300, 7].map(|rows| KMeans::new(6).fit_in_passes(&in_batches(&data, rows)).unwrap());
    assert_eq!(few.centroids(), many.centroids());
    let repeats = KMeans::new(3).fit_in_passes(&in_batches(&column(&[1.0, 1.0, 5.0, 5.0]), 1)).unwrap();
    assert!(repeats.inertia() == 0.0 && repeats.notes()[0].to_string().contains("only 2 distinct"));
}

#[test]
fn bad_settings_and_numbers_are_refused() {
    let (data, two) = (column(&[1.0, 2.0, 4.0]), KMeans::new(2));
    let starts = [array![[1.0]], array![[1.0], [f64::NAN]]].map(|start| two.clone().initial_centroids(start));
    let others = [
        KMeans::new(0),
        KMeans::new(4),
        two.clone().restarts(0),
        two.clone().mini_batch(0),
        two.clone().tolerance(-1.0),
    ];
    for means in starts.iter().chain(&others) {
        assert_eq!(means.fit(&data).unwrap_err().kind(), ErrorKind::Setting, "{means:?}");
    }
    for unit in [1e-200, 1e200] {
        assert!(
            two.fit(&column(&[unit, 2.0 * unit, 9.0 * unit])).unwrap_err().to_string().contains("rescale")
        );
    }
}

#[test]
fn rows_of_no_weight_keep_their_places() {
    let data = column(&[0.0, f64::NAN, 1.0, 9.0]).with_weights([1.0, 0.0, 1.0, 1.0]).unwrap();
    assert_eq!(
        renumbered(KMeans::new(2).fit(&data).unwrap().assignments()).as_slice(),
        [Some(0), None, Some(0), Some(1)]
    );
}
