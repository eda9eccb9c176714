use woodhen_core::{Column, Dataset, ErrorKind, Row, Schema, Transformer, TransformerModel, ndarray::array};
use woodhen_preprocess::OneHot;

fn letters<const N: usize>(cells: [Option<&str>; N]) -> Dataset {
    Dataset::from_columns([("letter", Column::categorical(cells))]).unwrap()
}

#[test]
fn an_unseen_category_never_passes_for_the_dropped_level() {
    let train = letters([Some("a"), Some("b")]);
    let model = OneHot::new().drop_first(true).fit(&train).unwrap();
    let encoded = model.transform(&train).unwrap();
    assert_eq!(encoded.to_array().unwrap(), array![[0.0], [1.0]]);

    let error = model.transform(&letters([Some("a"), Some("z")])).unwrap_err();
    assert_eq!((error.column(), error.value()), (Some("letter"), Some("z")));
    assert!(model.transform(&letters([None])).unwrap_err().message().contains("`Impute`"));

    let mut row = Row::new(&Schema::of(&train));
    row.set(0, "z").unwrap();
    let alone = model.row_transformer()(&row, &mut Row::new(&Schema::of(&encoded))).unwrap_err();
    assert_eq!(alone.to_string(), error.to_string());
}

#[test]
fn levels_match_by_name_and_unseen_ones_are_all_zeros() {
    let model = OneHot::new().fit(&letters([Some("b"), Some("c"), None])).unwrap();
    assert_eq!(model.indicators("letter").unwrap(), ["letter=b", "letter=c", "letter_missing"]);
    let encoded = model.transform(&letters([Some("a"), Some("c"), None])).unwrap();
    assert_eq!(encoded.to_array().unwrap(), array![[0.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
}

#[test]
fn a_level_held_only_by_other_rows_gets_no_indicator() {
    let fold = letters([Some("a"), Some("b"), Some("c")]).select_rows([0, 2]).unwrap();
    assert_eq!(OneHot::new().fit_transform(&fold).unwrap().names(), ["letter=a", "letter=c"]);
}

#[test]
fn many_levels_are_stored_sparse_and_refused_dense() {
    let ids = |count: u32| Dataset::from_columns([("id", Column::categorical(0..count))]).unwrap();
    assert!(!OneHot::new().fit_transform(&ids(64)).unwrap().is_sparse());
    assert!(OneHot::new().fit_transform(&ids(65)).unwrap().is_sparse());
    assert_eq!(OneHot::new().sparse(false).fit_transform(&ids(25_000)).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn neighbouring_columns_are_encoded_alike_in_either_storage() {
    let codes =
        |period: usize| Column::categorical((0..3000).map(|row| (row % 11 > 0).then_some(row % period)));
    let columns =
        [codes(3), codes(20), codes(70), codes(2), Column::numeric([0.5; 3000]), codes(4), codes(5)];
    let data = Dataset::from_columns(["a", "b", "c", "d", "e", "f", "g"].into_iter().zip(columns)).unwrap();
    let [mixed, dense, sparse] = [OneHot::new(), OneHot::new().sparse(false), OneHot::new().sparse(true)]
        .map(|step| step.fit_transform(&data).unwrap())
        .map(|encoded| (encoded.names().to_vec(), encoded.to_array().unwrap()));
    assert!(mixed == sparse && dense == sparse);
}
