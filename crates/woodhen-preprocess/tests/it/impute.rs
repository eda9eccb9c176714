use woodhen_core::{
    Column, Dataset, ErrorKind, Model, Note, Transformer, TransformerModel, Value, ndarray::array,
};
use woodhen_preprocess::Impute;

const GAP: f64 = f64::NAN;

#[test]
fn a_column_that_was_empty_in_training_is_kept_and_reported() {
    let train = Dataset::from(array![[GAP, 2.0], [GAP, 4.0]]);
    for step in [Impute::mean(), Impute::median(), Impute::constant(3.0)] {
        let model = step.fit(&train).unwrap();
        let filled = model.transform(&Dataset::from(array![[9.0, GAP]])).unwrap();
        assert_eq!(filled.to_array().unwrap(), array![[9.0, 3.0]]);
        assert_eq!(model.notes(), [Note::EmptyColumn { column: "x0".into() }]);
        assert!(model.to_string().ends_with("Note: column \"x0\" was empty in training"));
    }
}

fn survey() -> Dataset {
    let sizes = Column::ordinal([Some("L"), None, Some("S"), Some("S")], ["S", "M", "L"]).unwrap();
    let columns = [
        ("age", Column::numeric([20.0, 30.0, 30.0, 90.0])),
        ("town", Column::categorical([Some("York"), Some("Bath"), None, Some("Bath")])),
        ("size", sizes),
        ("pet", Column::categorical([None::<&str>; 4])),
    ];
    Dataset::from_columns(columns).unwrap()
}

#[test]
fn weights_decide_the_fills() {
    let fills = |data: &Dataset| {
        let model = Impute::most_frequent().fit(data).unwrap();
        ["age", "town", "size", "pet"].map(|column| model.fill(column).unwrap().to_string())
    };
    assert_eq!(fills(&survey()), ["30", "Bath", "S", "missing"]);
    assert_eq!(fills(&survey().with_weights([2.5, 1.0, 1.0, 1.0]).unwrap()), ["20", "York", "L", "missing"]);
}

#[test]
fn a_named_category_fills_only_unordered_columns_and_flags_follow_the_rest() {
    let filled = Impute::mean().category("unknown").flags(true).fit_transform(&survey()).unwrap();
    assert_eq!(filled.names(), ["age", "town", "size", "pet", "town_missing", "size_missing", "pet_missing"]);
    assert_eq!(filled.column("town").unwrap().get(2), Value::Text("unknown"));
    assert_eq!(filled.column("size").unwrap().get(1), Value::Text("S"));
    assert_eq!(filled.kind("size").unwrap(), survey().kind("size").unwrap());
    assert_eq!(filled.column("size_missing").unwrap(), Column::numeric([0.0, 1.0, 0.0, 0.0]));
}

#[test]
fn absent_sparse_cells_count_as_zeros_and_stay_absent() {
    let data = Dataset::from_csr(2, vec![0, 1, 3, 3, 3], vec![0, 0, 1], vec![GAP, 6.0, 1.0]).unwrap();
    let filled = Impute::mean().flags(true).fit_transform(&data).unwrap();
    assert!(filled.is_sparse());
    assert_eq!(
        filled.select_rows(0..2).unwrap().to_array().unwrap(),
        array![[2.0, 0.0, 1.0], [6.0, 1.0, 0.0]]
    );
    assert_eq!(Impute::median().fit(&data).unwrap().fill(0).unwrap(), Value::Number(0.0));
}

#[test]
fn a_fill_must_be_finite() {
    assert_eq!(Impute::constant(GAP).fit(&survey()).unwrap_err().kind(), ErrorKind::Setting);
    assert_eq!(
        Impute::mean().fit(&Dataset::from(array![[1.0, f64::INFINITY]])).unwrap_err().column(),
        Some("x1")
    );
}
