use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen_kernels::{
    linalg::{Cholesky, NotPositiveDefinite, View, axpy, dot, product, symmetric_eigen},
    simd::Level,
    watch::Unwatched,
};

pub fn noise(count: usize) -> Vec<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(count as u64);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

fn identity(size: usize) -> Vec<f64> {
    (0..size * size).map(|at| f64::from(at / size == at % size)).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(a, b)| assert!((a - b).abs() <= tolerance, "{a} {b}"));
}

const SHAPES: [(usize, usize, usize); 9] = [
    (0, 2, 3),
    (2, 3, 0),
    (1, 1, 1),
    (5, 3, 7),
    (300, 1, 77),
    (1, 300, 77),
    (3000, 40, 40),
    (40, 3000, 40),
    (20, 20, 12_000),
];

#[test]
fn products_match_the_naive_sums() {
    for (m, n, k) in SHAPES {
        let (a, b) = (noise(m * k), noise(n * k));
        let probes: Vec<usize> = (0..m * n).step_by(1 + m * n * k / 100_000).collect();
        let entry = |&at: &usize| (0..k).map(|i| a[at / n * k + i] * b[at % n * k + i]).sum::<f64>();
        let expected: Vec<f64> = probes.iter().map(entry).collect();
        let double = product(View::new(&a, m, k), View::new(&b, n, k).t());
        for double in [double, double.parallel()] {
            let mut out = vec![f64::NAN; m * n];
            double.scaled(3.0).write(&mut out);
            double.scaled(-2.0).add_to(&mut out);
            assert_close(&probes.iter().map(|&at| out[at]).collect::<Vec<_>>(), &expected, 1e-10);
        }
        let [a, b] = [&a, &b].map(|values| values.iter().map(|&value| value as f32).collect::<Vec<_>>());
        let single = product(View::new(&a, m, k), View::new(&b, n, k).t()).parallel().to_vec();
        assert_close(&probes.iter().map(|&at| single[at].into()).collect::<Vec<_>>(), &expected, 1e-3);
    }
}

#[test]
fn products_respect_strides_and_blocks() {
    let values = [1.0, 2.0, 9.0, 3.0, 4.0, 9.0, 9.0, 9.0, 9.0];
    let mut out = [-1.0; 6];
    let block = View::new(&values, 3, 3).rows(0..2).columns(0..2);
    product(View::strided(&values, 2, 2, 3), block).strided(4).write(&mut out);
    assert_eq!(out, [7.0, 10.0, -1.0, -1.0, 15.0, 22.0]);
}

#[test]
fn products_have_the_same_bits_on_any_threads_and_alignment() {
    for (m, n, k) in SHAPES {
        let (a, b) = (noise(m * k), noise(n * k));
        let on = |threads: usize| {
            let (a, b) = ([&vec![0.0; threads], &a[..]].concat(), [&vec![0.0; 2 * threads], &b[..]].concat());
            let (a, b) = (View::new(&a[threads..], m, k), View::new(&b[2 * threads..], n, k));
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| product(a, b.t()).parallel().to_vec())
        };
        assert!(on(1) == on(2) && on(1) == on(7), "{m} {n} {k}");
    }
}

fn positive_definite(size: usize) -> Vec<f64> {
    let tall = noise(3 * size * size);
    let tall = View::new(&tall, 3 * size, size);
    product(tall.t(), tall).to_vec()
}

#[test]
fn cholesky_factors_solves_and_inverts() {
    for size in [0, 1, 4, 150] {
        let matrix = positive_definite(size);
        let factor = Cholesky::new(&matrix, size).unwrap();
        let lower = View::new(factor.lower(), size, size);
        assert_close(&product(lower, lower.t()).to_vec(), &matrix, 1e-10);
        assert_close(
            &product(View::new(&factor.inverse_lower(&Unwatched).unwrap(), size, size), lower).to_vec(),
            &identity(size),
            1e-12,
        );
        let mut solved = matrix.clone();
        factor.solve(&mut solved);
        assert_close(&solved, &identity(size), 1e-12);
        let logs = symmetric_eigen(&matrix, size, &Unwatched)
            .unwrap()
            .unwrap()
            .values
            .iter()
            .map(|value| value.ln())
            .sum();
        assert_close(&[factor.log_determinant()], &[logs], 1e-9);
    }
    for corner in [1.0, f64::NAN, f64::INFINITY] {
        assert_eq!(
            Cholesky::new(&[1.0, 1.0, 1.0, corner], 2).unwrap_err(),
            NotPositiveDefinite { column: 1 }
        );
    }
}

#[test]
fn eigenvectors_rebuild_the_matrix_at_any_scale() {
    for size in [1, 2, 9, 200] {
        let flat = noise(2 * size);
        let of_rank_two = product(View::new(&flat, size, 2), View::new(&flat, size, 2).t()).to_vec();
        for matrix in [positive_definite(size), of_rank_two, identity(size), vec![0.0; size * size]] {
            let eigen = symmetric_eigen(&matrix, size, &Unwatched).unwrap().unwrap();
            assert!(eigen.values.iter().rev().is_sorted());
            let stretched: Vec<f64> =
                eigen.vectors.iter().enumerate().map(|(at, v)| v * eigen.values[at / size]).collect();
            let vectors = View::new(&eigen.vectors, size, size);
            assert_close(&product(vectors.t(), View::new(&stretched, size, size)).to_vec(), &matrix, 1e-9);
            assert_close(&product(vectors, vectors.t()).to_vec(), &identity(size), 1e-12);
            let tiny: Vec<f64> = matrix.iter().map(|entry| entry * 2_f64.powi(-600)).collect();
            assert_eq!(symmetric_eigen(&tiny, size, &Unwatched).unwrap().unwrap().vectors, eigen.vectors);
        }
    }
    assert!(symmetric_eigen(&[f64::NAN], 1, &Unwatched).unwrap().is_none());
}

#[test]
fn dot_and_axpy_match_plain_loops_at_every_level() {
    for level in Level::available() {
        level.install(|| {
            for len in 0..80 {
                let values = noise(2 * len);
                let (a, b) = values.split_at(len);
                assert_close(&[dot(a, b)], &[a.iter().zip(b).map(|(a, b)| a * b).sum()], 1e-13);
                let mut sums = a.to_vec();
                axpy(&mut sums, 0.3, b);
                assert_close(&sums, &a.iter().zip(b).map(|(a, b)| a + 0.3 * b).collect::<Vec<_>>(), 1e-15);
            }
        });
    }
}

#[test]
fn a_long_product_is_right_when_it_is_cut_for_a_watch() {
    const SIZE: usize = 1300;
    let (left, right) = (noise(SIZE * SIZE), noise(SIZE * (SIZE + 1)));
    let whole = product(View::new(&left, SIZE, SIZE), View::new(&right, SIZE, SIZE + 1)).to_vec();
    for at in (0..whole.len()).step_by(9973) {
        let (row, column) = (at / (SIZE + 1), at % (SIZE + 1));
        let terms = (0..SIZE).map(|step| left[row * SIZE + step] * right[step * (SIZE + 1) + column]);
        assert_close(&[whole[at]], &[terms.sum()], 1e-11);
    }
}
