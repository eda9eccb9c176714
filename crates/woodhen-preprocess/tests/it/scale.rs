use rand::Rng;
use woodhen_core::{
    Column, Dataset, ErrorKind, Model, Note, Transformer, TransformerModel,
    ndarray::{Array2, array},
    random,
};
use woodhen_kernels::simd::Level;
use woodhen_preprocess::prelude::*;

fn scaled(step: impl Transformer, data: &Dataset) -> Array2<f64> {
    step.fit_transform(data).unwrap().into_array().unwrap()
}

fn column<const N: usize>(values: [f64; N]) -> Dataset {
    Dataset::from_row_major(1, values).unwrap()
}

#[test]
fn a_large_offset_does_not_ruin_the_variance() {
    let model = Standardize::new().fit(&column([1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0])).unwrap();
    assert_eq!(model.scale(0).unwrap(), (2.0_f64 / 3.0).sqrt());
}

#[test]
fn a_column_major_array_is_read_by_its_rows() {
    let model =
        Standardize::new().fit(&array![[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]].reversed_axes().into()).unwrap();
    assert_eq!([0, 1, 2].map(|column| model.center(column).unwrap()), [2.5, 3.5, 4.5]);
}

#[test]
fn a_constant_column_becomes_exactly_zero() {
    assert!(scaled(Standardize::new(), &column([0.1; 777])).iter().all(|&cell| cell == 0.0));
}

#[test]
fn numbers_whose_squares_overflow_or_vanish_are_scaled_all_the_same() {
    for unit in [2_f64.powi(1000), 2_f64.powi(-1000), 5e-324] {
        assert_eq!(scaled(Standardize::new(), &column([unit, 3.0 * unit])), array![[-1.0], [1.0]]);
        assert_eq!(scaled(UnitLength::new(), &array![[3.0 * unit, 4.0 * unit]].into()), array![[0.6, 0.8]]);
    }
    let extremes = column([f64::MIN, f64::MAX]);
    assert_eq!(MinMax::new().fit(&extremes).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(scaled(MaxAbs::new(), &extremes), array![[-1.0], [1.0]]);
}

#[test]
fn robust_scaling_of_a_mostly_constant_column_ignores_its_unit() {
    for unit in [1.0, 1e-9] {
        let found = scaled(RobustScale::new(), &column([0.0, 0.0, 0.0, 0.0, 0.0, unit]));
        assert_eq!(found.column(0).to_vec(), [0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    }
}

#[test]
fn other_columns_and_gaps_pass_through_and_the_model_prints_what_it_learned() {
    let data = Dataset::from_columns([
        ("island", Column::categorical([Some("Dream"), None, Some("Biscoe")])),
        ("mass", Column::numeric([Some(10.0), None, Some(30.0)])),
        ("blank", Column::numeric([f64::NAN; 3])),
    ])
    .unwrap();
    let (model, output) = Standardize::new().fit_and_transform(&data).unwrap();
    assert_eq!(output.column("island").unwrap(), data.column("island").unwrap());
    assert_eq!(output.column("mass").unwrap(), Column::numeric([Some(-1.0), None, Some(1.0)]));
    assert_eq!(model.notes(), [Note::EmptyColumn { column: "blank".into() }]);
    assert_eq!(model.scale("island").unwrap_err().column(), Some("island"));
    assert!(model.to_string().lines().any(|line| line.split_whitespace().eq(["mass", "20", "10"])));
}

#[test]
fn wide_sparse_data_stays_sparse_or_is_refused_with_the_cure() {
    let size = 25_000;
    let data =
        Dataset::from_csr(size, (0..=size).collect(), (0..size as u32).collect(), vec![2.0; size]).unwrap();
    assert!(Standardize::new().center(false).fit_transform(&data).unwrap().is_sparse());
    assert!(MaxAbs::new().fit_transform(&data).unwrap().is_sparse());
    assert!(MinMax::new().fit_transform(&data).unwrap().is_sparse());
    assert!(Prepare::new().center(false).fit_transform(&data).unwrap().is_sparse());
    assert!(Standardize::new().fit_transform(&data).unwrap_err().message().contains("`center(false)`"));
    assert!(MinMax::new().range(-1.0, 1.0).fit_transform(&data).unwrap_err().message().contains("`MaxAbs`"));
}

#[test]
fn bad_settings_and_infinite_cells_are_named() {
    let data = column([1.0, 2.0]);
    for (low, high) in [(1.0, 1.0), (1.0, 0.0), (f64::NAN, 1.0), (0.0, f64::INFINITY)] {
        assert!(
            MinMax::new().range(low, high).fit(&data).unwrap_err().message().starts_with("MinMax::range")
        );
        assert_eq!(
            RobustScale::new().quantiles(low, high).fit(&data).unwrap_err().kind(),
            ErrorKind::Setting
        );
    }
    let infinite = Dataset::from(array![[1.0, 2.0], [3.0, f64::INFINITY]]);
    for error in [
        Standardize::new().fit(&infinite).unwrap_err(),
        UnitLength::new().fit_transform(&infinite).unwrap_err(),
    ] {
        assert_eq!((error.column(), error.value()), (Some("x1"), Some("inf")));
    }
}

#[test]
fn every_width_and_level_matches_the_plain_formula_and_inverts() {
    let mut stream = random::stream(0, 0);
    for shape in [(35_000, 1), (999, 3), (50, 33), (9, 70)] {
        let cells = Array2::from_shape_fn(shape, |(_, column)| stream.random_range(0.0..9.0) + column as f64);
        let axis = woodhen_core::ndarray::Axis(0);
        let expected = (&cells - cells.mean_axis(axis).unwrap()) / cells.std_axis(axis, 0.0);
        let data = Dataset::from(cells.clone());
        for level in Level::available() {
            assert!(
                (level.install(|| scaled(Standardize::new(), &data)) - &expected)
                    .iter()
                    .all(|gap| gap.abs() < 1e-12)
            );
        }
        let model = MinMax::new().range(-2.0, 5.0).fit(&data).unwrap();
        let back = model.inverse_transform(&model.transform(&data).unwrap()).unwrap().into_array().unwrap();
        assert!((back - cells).iter().all(|gap| gap.abs() < 1e-12));
    }
}

#[test]
fn sparse_quantiles_match_dense_ones_under_fractional_weights() {
    let mut stream = random::stream(1, 0);
    for height in 1..40 {
        let cells: Vec<f64> =
            (0..height).map(|_| [0.0, 0.0, f64::NAN, -2.0, 1.0, 5.0][stream.random_range(0..6)]).collect();
        let weights: Vec<f64> = (0..height).map(|_| stream.random_range(0.2..2.0)).collect();
        let mut sparse = woodhen_core::SparseBuilder::new(1, 0);
        for &cell in &cells {
            sparse.push(0, cell);
            sparse.end_row();
        }
        let mut features = woodhen_core::Features::new();
        features.push("x0", sparse.finish());
        let [dense, sparse] =
            [Dataset::from_row_major(1, cells), Dataset::new(height, features)].map(|data| {
                RobustScale::new().fit(&data.unwrap().with_weights(weights.clone()).unwrap()).unwrap()
            });
        assert!((dense.center(0).unwrap() - sparse.center(0).unwrap()).abs() < 1e-12);
        assert!((dense.scale(0).unwrap() - sparse.scale(0).unwrap()).abs() < 1e-12);
    }
}
