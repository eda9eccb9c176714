use rand::Rng;
use woodhen_check::{Inputs, Law, Laws, assert_close};
use woodhen_core::{
    Dataset, ErrorKind, Matrix, Model, Registry, SparseBuilder, Transformer, TransformerModel,
    ndarray::{Array2, ArrayView2, array, s},
    random,
};
use woodhen_kernels::linalg::{View, product, symmetric_eigen};
use woodhen_preprocess::{Nmf, Pca, TruncatedSvd};

fn fixture(name: &str) -> Array2<f64> {
    let all: serde_json::Value = serde_json::from_str(include_str!("../fixtures/decompose.json")).unwrap();
    let rows: Vec<Vec<f64>> = serde_json::from_value(all[name].clone()).unwrap();
    Dataset::from_rows(rows).unwrap().to_array().unwrap()
}

/// Numbers from 0 to 4 that survive a shift of 2^30, most of them zero.
fn noise(n_rows: usize, n_columns: usize) -> Array2<f64> {
    let mut stream = random::stream(1, 0);
    Array2::from_shape_fn((n_rows, n_columns), |_| f64::from(stream.random_range(-4096..1024).max(0)) / 256.0)
}

fn sparse(table: &Array2<f64>) -> Dataset {
    let mut matrix = SparseBuilder::new(table.ncols(), 0);
    for row in table.rows() {
        row.iter().enumerate().for_each(|(column, &cell)| matrix.push(column, cell));
        matrix.end_row();
    }
    Matrix::from(matrix.finish()).into()
}

fn times(left: ArrayView2<'_, f64>, right: ArrayView2<'_, f64>) -> Array2<f64> {
    let cells = |table: ArrayView2<'_, f64>| Vec::from_iter(table.iter().copied());
    let (a, b) = (cells(left), cells(right));
    let out = product(View::new(&a, left.nrows(), left.ncols()), View::new(&b, right.nrows(), right.ncols()));
    Array2::from_shape_vec((left.nrows(), right.ncols()), out.to_vec()).unwrap()
}

/// Requires orthonormal eigenvectors of `tableᵀ table`, with the greatest of all its eigenvalues.
#[track_caller]
fn assert_leading(table: &Array2<f64>, components: ArrayView2<'_, f64>, squares: &[f64]) {
    let gram = times(table.t(), table.view());
    let all = symmetric_eigen(gram.as_slice().unwrap(), table.ncols(), &woodhen_core::Monitor::new())
        .unwrap()
        .unwrap()
        .values;
    assert_close(squares, &all[..squares.len()], 1e-9);
    assert_close(&times(components, components.t()), &Array2::eye(squares.len()), 1e-9);
    let stretched = Array2::from_shape_fn(components.dim(), |at| components[at] * squares[at.0]);
    assert_close(&times(components, gram.view()), &stretched, 1e-6);
}

fn laws() -> Laws {
    Laws::new().registry(woodhen_preprocess::register(Registry::new()))
}

#[test]
fn factorisations_obey_the_laws() {
    laws().check_transformer(&Pca::variance(0.9).whiten(true)).unwrap();
    let laws = laws().except(Law::TinyScale, "coordinates keep the units");
    laws.check_transformer(&Pca::new(2)).unwrap();
    let laws = laws.except(Law::LargeOffset, "it does not centre");
    laws.check_transformer(&TruncatedSvd::new(3)).unwrap();
    let laws = laws.inputs(Inputs::Counts).large_rows(300);
    laws.check_transformer(&Nmf::new(2).max_iter(5)).unwrap();
    laws.check_transformer(&Nmf::new(2).max_iter(2).l2(0.2).zeros_are_missing(true)).unwrap();
}

#[test]
fn results_match_scikit_learn() {
    let data = Dataset::from(fixture("x"));
    let (pca, scores) = Pca::variance(0.97).whiten(true).fit_and_transform(&data).unwrap();
    assert_close(&scores.to_array().unwrap(), &fixture("pca"), 1e-9);
    assert_close(
        &pca.inverse_transform(&scores).unwrap().to_array().unwrap(),
        &fixture("pca restored"),
        1e-9,
    );
    assert_close(
        pca.explained_variance().iter().chain(pca.explained_variance_ratio()),
        &fixture("variances"),
        1e-9,
    );
    let (svd, scores) = TruncatedSvd::new(2).fit_and_transform(&data).unwrap();
    assert_close(&scores.to_array().unwrap(), &fixture("svd"), 1e-9);
    assert_close(svd.singular_values(), &fixture("singular values"), 1e-9);
    let (nmf, amounts) = Nmf::new(3).tolerance(1e-9).max_iter(5000).fit_and_transform(&data).unwrap();
    let errors = nmf.inverse_transform(&amounts).unwrap().to_array().unwrap() - fixture("x");
    for error in [nmf.reconstruction_error(), errors.iter().map(|error| error * error).sum::<f64>().sqrt()] {
        assert_close([&error], &fixture("nmf error"), 1e-5);
    }
}

#[test]
fn a_share_of_variance_is_of_all_the_columns() {
    let points = Dataset::from(array![[2.0, 0.0], [-2.0, 0.0], [0.0, 1.0], [0.0, -1.0]]);
    for pca in [Pca::new(1), Pca::variance(0.8)] {
        let model = pca.fit(&points).unwrap();
        assert_close(
            model.explained_variance().iter().chain(model.explained_variance_ratio()),
            &[8.0 / 3.0, 0.8],
            1e-15,
        );
        let printed = "Pca: 2 columns as 1 component, keeping 80.0%\n\
                       component  variance  share  heaviest columns\n\
                       pc1           2.667  80.0%  x0 1";
        assert_eq!(model.to_string(), printed);
    }
}

#[test]
fn every_route_finds_the_leading_axes() {
    for (n_rows, n_columns) in [(300, 90), (280, 260), (100, 260), (12, 260)] {
        let table = noise(n_rows, n_columns);
        let weights = Vec::from_iter((0..n_rows).map(|row| 1.0 + (row % 3) as f64));
        let rooted =
            |table: &Array2<f64>| Array2::from_shape_fn(table.dim(), |at| table[at] * weights[at.0].sqrt());
        for data in [Dataset::from(&table), sparse(&table)] {
            let data = data.with_weights(weights.clone()).unwrap();
            let svd = TruncatedSvd::new(3).fit(&data).unwrap();
            let squares = Vec::from_iter(svd.singular_values().iter().map(|value| value * value));
            assert_leading(&rooted(&table), svd.components(), &squares);

            let pca = Pca::new(3).fit(&data).unwrap();
            let freedom = weights.iter().sum::<f64>() - 1.0;
            let squares = Vec::from_iter(pca.explained_variance().iter().map(|variance| variance * freedom));
            let centred = Array2::from_shape_fn(table.dim(), |at| table[at] - pca.means()[at.1]);
            assert_leading(&rooted(&centred), pca.components(), &squares);
            let scores = pca.transform(&data).unwrap().to_array().unwrap();
            assert_close(&scores, &times(centred.view(), pca.components().t()), 1e-12);
        }
    }
}

#[test]
fn repeated_and_zero_singular_values_are_all_found() {
    let diagonals: [fn(usize) -> f64; 3] =
        [|at| if at < 7 { 9.0 } else { 8.0 - at as f64 / 40.0 }, |_| 1.0, |at| f64::from(at < 3)];
    for diagonal in diagonals {
        let table = Array2::from_shape_fn((270, 280), |(i, j)| if i == j { diagonal(i) } else { 0.0 });
        let svd = TruncatedSvd::new(9).fit(&sparse(&table)).unwrap();
        let squares = Vec::from_iter(svd.singular_values().iter().map(|value| value * value));
        assert_leading(&table, svd.components(), &squares);
    }
}

#[test]
fn a_wide_table_ignores_an_offset_and_keeps_its_share() {
    let table = noise(30, 300);
    let scores = |data: Dataset| Pca::variance(0.5).fit_transform(&data).unwrap().to_array().unwrap();
    assert_close(&scores((&table + f64::from(1 << 30)).into()), &scores(sparse(&table)), 1e-5);
    let shares = Pca::variance(0.5).fit(&sparse(&table)).unwrap().explained_variance_ratio().to_vec();
    assert!(shares.iter().sum::<f64>() >= 0.5 && shares[..shares.len() - 1].iter().sum::<f64>() < 0.5);
}

#[test]
fn whitening_does_not_magnify_rounding() {
    let line = Dataset::from(array![[0.1, 0.3], [0.2, 0.6], [0.7, 2.1]]);
    let (model, scores) = Pca::new(2).whiten(true).fit_and_transform(&line).unwrap();
    assert_eq!(scores.to_array().unwrap().column(1), array![0.0, 0.0, 0.0]);
    assert_eq!(model.notes().len(), 1);
}

#[test]
fn training_rows_are_encoded_as_any_others() {
    let data = Dataset::from(array![[1.0, 1.0], [2.0, 1.0], [4.0, 1.0]]);
    let (model, amounts) = Nmf::new(2).fit_and_transform(&data).unwrap();
    assert_eq!(amounts.to_array().unwrap(), model.transform(&data).unwrap().to_array().unwrap());
    assert_close(
        &model.inverse_transform(&amounts).unwrap().to_array().unwrap(),
        &data.to_array().unwrap(),
        1e-3,
    );
}

#[test]
fn tiles_of_a_tall_table_add_up_to_the_sparse_fit() {
    let table = noise(700, 520);
    let nmf = Nmf::new(3).max_iter(2).l2(0.01);
    let fit = |data: Dataset| {
        nmf.fit(&data.with_weights((0..700).map(|row| f64::from(1 + row % 4))).unwrap()).unwrap()
    };
    let expected = fit(sparse(&table));
    assert_close(fit(Dataset::from(&table)).components(), expected.components(), 1e-7);
    assert_close(fit(table.mapv(|cell| cell as f32).into()).components(), expected.components(), 1e-3);
}

#[test]
fn hidden_ratings_are_recovered() {
    let mut stream = random::stream(2, 0);
    let [tastes, traits] =
        [(60, 2), (2, 30)].map(|shape| Array2::from_shape_fn(shape, |_| stream.random_range(0.2..1.6)));
    let truth = times(tastes.view(), traits.view());
    let mut given = truth.mapv(|rating| if stream.random_bool(0.4) { rating } else { f64::NAN });
    given.row_mut(0).fill(f64::NAN);
    let stored = sparse(&given.mapv(|rating| if rating.is_nan() { 0.0 } else { rating }));
    let complete = |nmf: Nmf, data: &Dataset| {
        nmf.max_iter(40).fit(data).unwrap().complete(data).unwrap().to_array().unwrap()
    };
    let completed = complete(Nmf::new(2), &Dataset::from(&given));
    assert_close(&complete(Nmf::new(2).zeros_are_missing(true), &stored), &completed, 1e-12);
    assert!(given.iter().zip(&completed).all(|(given, completed)| given.is_nan() || given == completed));
    let error = (&completed - &truth).slice(s![1.., ..]).mapv(f64::abs).mean().unwrap();
    assert!(error < 0.04, "{error}");
    assert_close(completed.row(0), &truth.mean_axis(woodhen_core::ndarray::Axis(0)).unwrap(), 0.1);
}

#[test]
fn bad_settings_and_cells_are_refused() {
    let data = Dataset::from(array![[1.0, 2.0], [3.0, 5.0], [4.0, 4.0]]);
    for bad in [
        Pca::new(0).boxed(),
        Pca::new(3).boxed(),
        Pca::variance(1.5).boxed(),
        TruncatedSvd::new(usize::MAX).boxed(),
        Nmf::new(usize::MAX).boxed(),
        Nmf::new(1).l2(-1.0).boxed(),
        Nmf::new(1).max_iter(0).boxed(),
    ] {
        assert_eq!(bad.fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    }
    let (negative, gap) =
        (array![[1.0, -2.0], [3.0, 4.0]].into(), array![[1.0, f64::NAN], [3.0, 4.0]].into());
    assert_eq!(Nmf::new(1).fit(&negative).unwrap_err().column(), Some("x1"));
    assert_eq!(Nmf::new(1).fit(&data).unwrap().transform(&negative).unwrap_err().column(), Some("x1"));
    assert!(Pca::new(1).fit(&gap).unwrap_err().message().contains("Impute"));
    assert!(Pca::new(1).fit(&data).unwrap().transform(&gap).unwrap_err().message().contains("Impute"));
}
