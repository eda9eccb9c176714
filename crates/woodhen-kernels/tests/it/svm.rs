use woodhen_kernels::{
    matrix::{Matrix, SparseBuilder},
    simd::Level,
    svm::{Kernel, Panel, Space},
};

fn sparse(rows: &[[f64; 2]]) -> Matrix {
    let mut builder = SparseBuilder::new(100, 2 * rows.len());
    for row in rows {
        builder.push(3, row[0]);
        builder.push(40, row[1]);
        builder.end_row();
    }
    builder.finish().into()
}

/// The radial kernel between one row and those of a panel.
fn radial(matrix: &Matrix, row: usize, panel: &[usize]) -> Vec<f64> {
    let space = Space::exact(Kernel::Rbf { gamma: 1.0 }, matrix);
    let packed = Panel::new(&space, &space.points(matrix, panel.iter().copied()));
    let mut values = vec![0.0; packed.stride()];
    packed.values(&space.points(matrix, [row]), 0..1, &mut values);
    values[..panel.len()].to_vec()
}

#[test]
fn a_sparse_kernel_value_depends_on_its_pair_alone() {
    // Close pairs: near the origin, on either side of where distances are recomputed, and far out.
    let rows = [[30.1, 7.3], [30.2, 7.4], [99.9, 0.3], [100.1, 0.4], [1e8, 0.1], [1e8, 0.7]];
    let (matrix, all) = (sparse(&rows), [0, 1, 2, 3, 4, 5]);
    for a in all {
        for (b, together) in radial(&matrix, a, &all).into_iter().enumerate() {
            assert_eq!([radial(&matrix, a, &[b])[0], radial(&matrix, b, &[a])[0]], [together; 2], "{a}, {b}");
            let distance = (rows[a][0] - rows[b][0]).powi(2) + (rows[a][1] - rows[b][1]).powi(2);
            assert!((together - (-distance).exp()).abs() < 1e-10, "{a}, {b}");
        }
    }
}

#[test]
fn rows_whose_squares_overflow_are_like_themselves_alone() {
    let matrix = sparse(&[[1e308, 1.0], [2.0, 1.0], [-1e308, 1.0]]);
    for level in Level::available() {
        level.install(|| {
            for (a, b) in (0..9).map(|pair| (pair / 3, pair % 3)) {
                let value = radial(&matrix, a, &[b])[0];
                assert!(
                    if a == b { value == 1.0 } else { (0.0..1e-200).contains(&value) },
                    "{a}, {b}: {value}"
                );
            }
        });
    }
}
