//! The metrics against their textbook definitions, and every route to a key against the others.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen_kernels::{
    distance::{Block, GowerColumn, Metric},
    matrix::{Dense, Floats, Matrix, SparseBuilder},
    simd::Level,
};

/// Every third column is categorical, and the others have a range of 4.
fn gower(width: usize) -> Metric {
    let column = |at| if at % 3 == 0 { GowerColumn::Category } else { GowerColumn::Range(4.0) };
    Metric::Gower((0..width).map(column).collect())
}

pub fn metrics(width: usize) -> Vec<Metric> {
    use Metric::*;
    vec![Euclidean, Cosine, Manhattan, Chebyshev, Hamming, Minkowski(3.0), Minkowski(1.5), gower(width)]
}

pub fn sparse(values: &[f64], width: usize) -> Matrix {
    let mut builder = SparseBuilder::new(width, 0);
    for row in values.chunks(width) {
        row.iter().enumerate().for_each(|(column, &value)| builder.push(column, value));
        builder.end_row();
    }
    builder.finish().into()
}

fn textbook(metric: &Metric, a: &[f64], b: &[f64]) -> f64 {
    let gaps = || a.iter().zip(b).map(|(a, b)| (a - b).abs());
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    match metric {
        Metric::Euclidean => gaps().map(|gap| gap * gap).sum::<f64>().sqrt(),
        Metric::Manhattan => gaps().sum(),
        Metric::Chebyshev => gaps().fold(0.0, f64::max),
        Metric::Minkowski(p) => gaps().map(|gap| gap.powf(*p)).sum::<f64>().powf(1.0 / p),
        Metric::Cosine if dot(a, a) * dot(b, b) == 0.0 => 1.0,
        Metric::Cosine => 1.0 - dot(a, b) / dot(a, a).sqrt() / dot(b, b).sqrt(),
        Metric::Hamming => gaps().filter(|&gap| gap > 0.0).count() as f64 / a.len() as f64,
        Metric::Gower(_) => {
            let part = |(at, gap): (usize, f64)| if at % 3 == 0 { f64::from(gap > 0.0) } else { gap / 4.0 };
            let parts: Vec<f64> = gaps().enumerate().filter(|(_, gap)| !gap.is_nan()).map(part).collect();
            if parts.is_empty() { 1.0 } else { parts.iter().sum::<f64>() / parts.len() as f64 }
        }
    }
}

#[test]
fn every_route_gives_the_same_bits_and_the_textbook_distance() {
    const ROWS: usize = 13;
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for width in [1, 3, 8, 9, 16, 23, 70] {
        for metric in metrics(width).into_iter().chain([Metric::Minkowski(0.7)]) {
            let cell = |at: usize| match rng.random_range(0..10) {
                0..4 => 0.0,
                4 if matches!(metric, Metric::Gower(_)) => f32::NAN,
                _ if (at % width).is_multiple_of(3) => rng.random_range(0..4) as f32,
                _ => rng.random_range(-5.0..5.0),
            };
            let narrow: Vec<f32> = (0..ROWS * width).map(cell).collect();
            let values: Vec<f64> = narrow.iter().map(|&value| value.into()).collect();
            let row = |at: usize| &values[at * width..][..width];
            let pairs = || (0..ROWS).flat_map(|a| (0..ROWS).map(move |b| (a, b)));
            let keys: Vec<f64> =
                pairs().map(|(a, b)| metric.key(Floats::F64(row(b)), Floats::F64(row(a)))).collect();
            for ((a, b), &key) in pairs().zip(&keys) {
                let expected = textbook(&metric, row(a), row(b));
                assert!((metric.distance(key) - expected).abs() <= 1e-13 * (1.0 + expected), "{metric:?}");
            }
            let storages: [Matrix; 3] = [
                Dense::new(values.clone(), ROWS, width).into(),
                Dense::new(narrow, ROWS, width).into(),
                sparse(&values, width),
            ];
            for level in Level::available() {
                level.install(|| {
                    for matrix in &storages {
                        assert!(
                            pairs().map(|(a, b)| metric.key_within(matrix, a, b)).eq(keys.iter().copied())
                        );
                        let (block, mut tile) = (Block::new(matrix, 0..ROWS), vec![0.0; ROWS * ROWS]);
                        metric.keys(&block, &block, &mut tile);
                        assert_eq!(tile, keys, "{metric:?} on {matrix:?} at {level}");
                    }
                    let (block, mut found) =
                        (Block::new(&storages[1], (0..ROWS).cycle().take(3 * ROWS)), [0.0; 3 * ROWS]);
                    for (at, keys) in keys.chunks(ROWS).enumerate() {
                        metric.keys_from(row(at), &block, &mut found);
                        assert_eq!(found[..], keys.repeat(3), "{metric:?} from one row at {level}");
                    }
                });
            }
        }
    }
}

#[test]
fn high_powers_neither_overflow_nor_vanish() {
    for scale in [1e-200, 1e-9, 1.0, 1e9, 1e200] {
        let key = Metric::Minkowski(100.0).key(Floats::F64(&[0.0, 0.0]), Floats::F64(&[scale, -scale]));
        assert!((key / scale - 2_f64.powf(0.01)).abs() < 1e-13);
    }
}

#[test]
fn the_largest_key_is_on_the_boundary() {
    for distance in [0.1, 0.12, 1.0, 2_f64.sqrt(), 3e-170, 1e200] {
        let key = Metric::Euclidean.largest_key(distance);
        assert!(key.sqrt() <= distance && key.next_up().sqrt() > distance);
    }
}
