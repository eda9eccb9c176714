//! Linear functions and top scores, against plain loops.

use woodhen_kernels::{
    matrix::{Dense, Matrix, SparseBuilder},
    scoring::{Affine, top_positions},
    simd::Level,
};

/// Small whole numbers, whose sums are exact in any order.
fn whole_numbers(len: usize, seed: usize) -> Vec<f64> {
    (0..len).map(|at| ((at * at + seed * at + seed) % 11) as f64 - 5.0).collect()
}

fn check_affine(width: usize, n_outputs: usize, centre: Vec<f64>) {
    const ROWS: usize = 11;
    let (cells, weights) = (whole_numbers(ROWS * width, 1), whole_numbers(width * n_outputs, 2));
    let offsets = whole_numbers(n_outputs, 3);
    let plain = |at: usize| {
        let (row, output) = (&cells[at / n_outputs * width..], at % n_outputs);
        let term = |column: usize| (row[column] - centre[column]) * weights[column * n_outputs + output];
        offsets[output] + (0..width).map(term).sum::<f64>()
    };
    let expected: Vec<f64> = (n_outputs..ROWS * n_outputs).map(plain).collect();
    let mut sparse = SparseBuilder::new(width, 0);
    for row in cells.chunks(width) {
        row.iter().enumerate().for_each(|(column, &cell)| sparse.push(column, cell));
        sparse.end_row();
    }
    let single = Dense::new(cells.iter().map(|&cell| cell as f32).collect(), ROWS, width);
    let affine = Affine::new(centre, weights, offsets);
    let mut out = vec![f64::NAN; expected.len()];
    for matrix in
        [Dense::new(cells.clone(), ROWS, width).into(), single.into(), Matrix::from(sparse.finish())]
    {
        out.fill(f64::NAN);
        affine.write_rows(&matrix, 1..ROWS, &mut out);
        assert_eq!(out, expected, "{matrix:?} to {n_outputs}");
    }
    affine.write_row(&cells[3 * width..][..width], &mut out[..n_outputs]);
    assert_eq!(out[..n_outputs], expected[2 * n_outputs..][..n_outputs]);
}

#[test]
fn every_shape_of_linear_function_gives_the_plain_sum_at_every_level() {
    for level in Level::available() {
        level.install(|| {
            for width in [1, 2, 3, 4, 7, 8, 19, 41] {
                for n_outputs in [1, 2, 3, 7, 20] {
                    check_affine(width, n_outputs, vec![0.0; width]);
                    check_affine(width, n_outputs, whole_numbers(width, 4));
                }
            }
        });
    }
}

#[test]
fn the_first_of_the_highest_scores_wins_at_every_level() {
    for level in Level::available() {
        for width in [1, 2, 3, 4, 9, 16, 17, 23, 100] {
            let mut scores = whole_numbers(40 * width, width);
            (0..20).for_each(|row| scores[row * width + width - 1 - row % width] = 9.0);
            let mut tops = [0; 40];
            level.install(|| top_positions(&scores, width, &mut tops));
            for (row, top) in scores.chunks(width).zip(tops) {
                let highest = row.iter().copied().fold(f64::MIN, f64::max);
                assert_eq!(row.iter().position(|&score| score == highest), Some(top as usize));
            }
        }
    }
}
