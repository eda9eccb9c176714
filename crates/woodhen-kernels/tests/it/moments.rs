use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen_kernels::{
    matrix::{Dense, Matrix, SparseBuilder},
    moments::{CoMoments, Moment, Moments, Products, Rows},
    simd::Level,
    watch::{Cancelled, Unwatched, Watch},
};

/// Multiples of 1/64, a third of them zero: they survive `f32` and an offset of 2^30.
fn cells(count: usize, missing: f64) -> Vec<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(count as u64);
    let cell = |_| match random.random::<f64>() {
        draw if draw < missing => f64::NAN,
        draw if draw > 0.67 => 0.0,
        _ => f64::from(random.random_range(-300..900)) / 64.0,
    };
    (0..count).map(cell).collect()
}

fn dense(cells: &[f64], width: usize) -> Matrix {
    Dense::new(cells.to_vec(), cells.len() / width, width).into()
}

fn storages(cells: &[f64], width: usize) -> [Matrix; 3] {
    let mut sparse = SparseBuilder::new(width, 0);
    for row in cells.chunks(width) {
        row.iter().enumerate().for_each(|(column, &value)| sparse.push(column, value));
        sparse.end_row();
    }
    let single = Dense::new(cells.iter().map(|&cell| cell as f32).collect(), cells.len() / width, width);
    [dense(cells, width), single.into(), sparse.finish().into()]
}

fn naive(values: impl Iterator<Item = (f64, f64)>) -> [f64; 6] {
    let values: Vec<_> = values.filter(|(value, weight)| !value.is_nan() && *weight > 0.0).collect();
    let weight: f64 = values.iter().map(|v| v.1).sum();
    let mean = values.iter().map(|v| v.0 * v.1).sum::<f64>() / weight;
    let variance = values.iter().map(|v| (v.0 - mean).powi(2) * v.1).sum::<f64>() / weight;
    let min = values.iter().fold(f64::INFINITY, |min, v| min.min(v.0));
    let max = values.iter().fold(f64::NEG_INFINITY, |max, v| max.max(v.0));
    [values.len() as f64, weight, mean, variance, min, max]
}

fn summary(moment: &Moment) -> [f64; 6] {
    [moment.count() as f64, moment.weight(), moment.mean(), moment.variance(), moment.min(), moment.max()]
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (a, b) in found.iter().zip(expected) {
        assert!(
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= tolerance * b.abs().max(1.0),
            "{a} {b}"
        );
    }
}

#[test]
fn column_moments_match_the_naive_ones() {
    for (height, width) in [(0, 2), (1, 1), (9000, 1), (3001, 3), (700, 13), (600, 32), (131, 259)] {
        let cells = cells(height * width, 0.1);
        let weights: Vec<f64> = (0..height).map(|row| (row % 4) as f64 * 0.7).collect();
        let (all, some): (Vec<_>, Vec<_>) = ((0..height).collect(), (0..height).rev().step_by(3).collect());
        let storages = storages(&cells, width);
        for weights in [None, Some(&weights[..])] {
            for (rows, listed) in [(Rows::all(), &all), (Rows::only(&some), &some)] {
                let cell =
                    |row: usize, column| (cells[row * width + column], weights.map_or(1.0, |w| w[row]));
                let expected: Vec<_> =
                    (0..width).flat_map(|c| naive(listed.iter().map(|&row| cell(row, c)))).collect();
                for level in Level::available() {
                    for matrix in &storages {
                        let found = level.install(|| Moments::of(matrix, rows.weighted(weights)));
                        assert_close(&found.iter().flat_map(summary).collect::<Vec<_>>(), &expected, 1e-11);
                    }
                }
            }
        }
    }
}

#[test]
fn classes_merge_into_the_whole_and_unknown_classes_are_skipped() {
    let matrix = dense(&cells(150_000, 0.1), 3);
    let classes: Vec<u32> = (0..50_000).map(|row| [0, 2, 0, u32::MAX][row % 4]).collect();
    let by_class = Moments::by_class(&matrix, Rows::all(), &classes, 3, &Unwatched).unwrap();
    assert_eq!(by_class[1], Moments::empty(3));
    let mut merged = Moments::empty(3);
    by_class.iter().for_each(|class| merged.merge(class));
    let known: Vec<usize> = (0..50_000).filter(|row| row % 4 != 3).collect();
    assert_close(&summary(&merged[2]), &summary(&Moments::of(&matrix, Rows::only(&known))[2]), 1e-13);
}

#[test]
fn a_large_offset_costs_no_accuracy() {
    let near = cells(120_000, 0.0);
    let far: Vec<f64> = near.iter().map(|cell| cell + 2_f64.powi(30)).collect();
    let fit = |matrix| CoMoments::of(&[matrix], Rows::all(), Products::Double, &Unwatched).unwrap();
    let [far_dense, _, far_sparse] = storages(&far, 3);
    let expected = fit(dense(&near, 3));
    for found in [fit(far_dense), fit(far_sparse)] {
        assert_close(found.scatter(), expected.scatter(), 1e-11);
        // What summing 40,000 terms may lose anyway. A mean rounded at the offset would lose 1e-8.
        let summing = 40_000.0 * f64::EPSILON;
        assert_close(&found.columns().variances(), &expected.columns().variances(), summing);
        assert_close(
            &[found.columns()[0].deviation(far[0])],
            &[expected.columns()[0].deviation(near[0])],
            1e-13,
        );
    }
}

#[test]
fn a_constant_column_has_no_variance_at_all() {
    let weights: Vec<f64> = (0..5000).map(|row| 0.1 + f64::from(row % 7)).collect();
    for matrix in storages(&[0.1; 15_000], 3) {
        let rows = Rows::all().weighted(Some(&weights));
        let found = CoMoments::of(&[matrix], rows, Products::AsStored, &Unwatched).unwrap();
        assert_eq!(found.scatter(), [0.0; 9]);
        assert!(
            found.columns().iter().all(|c| c.variance() == 0.0 && c.mean() == c.min() && c.is_constant())
        );
    }
}

#[test]
fn a_far_value_of_tiny_weight_does_not_disturb_the_rest() {
    let found = Moment::of(&[1e18, 1.0, 2.0, 3.0], Rows::all().weighted(Some(&[1e-60, 1.0, 1.0, 1.0])));
    assert_close(&[found.mean(), found.variance()], &[2.0, 2.0 / 3.0], 1e-15);
}

#[test]
fn scatter_matches_the_naive_sums() {
    for (height, width) in [(0, 2), (40_000, 1), (1500, 5), (90, 70), (9, 601), (6, 1030)] {
        let (mut cells, extra) = (cells(height * width, 0.0), cells(height, 0.0));
        let weights: Vec<f64> = (0..height).map(|row| (row % 3) as f64).collect();
        cells.iter_mut().take(1).for_each(|weightless| *weightless = f64::NAN);
        let cell = |row: usize, column| if column < width { cells[row * width + column] } else { extra[row] };
        let means: Vec<_> =
            (0..=width).map(|c| naive((0..height).map(|row| (cell(row, c), weights[row])))[2]).collect();
        let sum = |a: usize, b: usize| -> f64 {
            let rows = (0..height).filter(|&row| weights[row] > 0.0);
            rows.map(|row| weights[row] * (cell(row, a) - means[a]) * (cell(row, b) - means[b])).sum()
        };
        let probes: Vec<usize> = (0..(width + 1).pow(2)).step_by(1 + width / 4).collect();
        let expected: Vec<f64> = probes.iter().map(|at| sum(at / (width + 1), at % (width + 1))).collect();
        for parts in storages(&cells, width).into_iter().zip(storages(&extra, 1)) {
            for (products, tolerance) in
                [(Products::Double, 1e-10), (Products::AsStored, 1e-6 * height as f64 * 20.0)]
            {
                let rows = Rows::all().weighted(Some(&weights));
                let found =
                    CoMoments::of(&[parts.0.clone(), parts.1.clone()], rows, products, &Unwatched).unwrap();
                assert_close(
                    &probes.iter().map(|&at| found.scatter()[at]).collect::<Vec<_>>(),
                    &expected,
                    tolerance,
                );
            }
        }
    }
}

#[test]
fn single_precision_products_neither_overflow_nor_vanish() {
    let (huge, tiny) = (2_f32.powi(100), 2_f32.powi(-100));
    let matrix = Dense::new(vec![huge, tiny, -huge, -tiny], 2, 2).into();
    let found = CoMoments::of(&[matrix], Rows::all(), Products::AsStored, &Unwatched).unwrap();
    assert_eq!(found.scatter(), [2_f64.powi(201), 2.0, 2.0, 2_f64.powi(-199)]);
}

#[test]
fn moments_have_the_same_bits_on_any_number_of_threads() {
    let cells: Vec<f64> = cells(600_000, 0.0).iter().map(|cell| cell / 3.0).collect();
    for matrix in storages(&cells, 12) {
        let parts = [matrix];
        let on = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                (
                    Moments::of(&parts[0], Rows::all()),
                    CoMoments::of(&parts, Rows::all(), Products::AsStored, &Unwatched),
                )
            })
        };
        assert!(on(1) == on(2) && on(1) == on(7));
    }
}

#[test]
fn scatter_can_be_cancelled() {
    struct Stop;
    impl Watch for Stop {
        fn advance(&self, _: usize) -> Result<(), Cancelled> {
            Err(Cancelled)
        }
    }
    assert_eq!(CoMoments::of(&[dense(&[1.0, 2.0], 1)], Rows::all(), Products::Double, &Stop), Err(Cancelled));
}
