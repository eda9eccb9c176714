use woodhen_core::{Column, Dataset, ErrorKind, LeaveOneOut, Model, Transformer, TransformerModel};
use woodhen_preprocess::prelude::*;

fn table(name: &str, cells: Column) -> Dataset {
    Dataset::from_columns([(name, cells)]).unwrap()
}

fn numbers(data: &Dataset) -> Vec<f64> {
    data.column(0).unwrap().into_numbers().unwrap()
}

#[test]
fn ranks_follow_the_given_order() {
    let step = OrdinalEncode::new().order("size", ["S", "M", "L"]);
    let model = step.fit(&table("size", Column::categorical(["L", "S"]))).unwrap();
    let coded =
        model.transform(&table("size", Column::categorical([Some("M"), Some("XL"), None, Some("L")])));
    assert_eq!(coded.unwrap().column(0).unwrap(), Column::numeric([Some(1.0), None, None, Some(2.0)]));
    assert_eq!(model.order("size").unwrap(), ["S", "M", "L"]);

    let stray = table("size", Column::categorical(["S", "XL"]));
    assert_eq!(step.fit(&stray).unwrap_err().value(), Some("XL"));
    assert_eq!(OrdinalEncode::new().fit(&stray).unwrap_err().kind(), ErrorKind::Setting);
    let reversed = OrdinalEncode::new().order("class", ["3", "2", "1"]);
    assert_eq!(
        numbers(&reversed.fit_transform(&table("class", Column::numeric([1.0, 3.0]))).unwrap()),
        [2.0, 0.0]
    );
}

#[test]
fn training_rows_are_encoded_from_the_other_rows() {
    let data = table("town", Column::categorical(["a", "a", "a", "b", "b", "a", "a"]));
    let targets = [Some(1.5), None, Some(2.5), Some(7.5), Some(8.5), Some(99.5), Some(5.0)];
    let data =
        data.with_target_values(targets).unwrap().with_weights([1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 1.0]).unwrap();
    let (model, encoded) =
        TargetEncode::new().smoothing(0.0).folds(LeaveOneOut).fit_and_transform(&data).unwrap();
    assert_eq!(numbers(&encoded), [3.75, 3.0, 3.25, 8.5, 7.5, 3.0, 2.0]);
    assert_eq!(numbers(&model.transform(&data).unwrap()), [3.0, 3.0, 3.0, 8.0, 8.0, 3.0, 3.0]);
}

#[test]
fn an_identifier_or_a_group_does_not_leak_the_target() {
    let rows = || 0..100;
    let by_row = table("id", Column::categorical(rows())).with_labels(rows().map(|row| row % 2)).unwrap();
    let by_group =
        table("id", Column::categorical(rows().map(|row| row / 5))).with_groups(rows().map(|row| row / 5));
    let by_group = by_group.unwrap().with_labels(rows().map(|row| row / 5 % 2)).unwrap();
    for data in [by_row, by_group] {
        let (model, encoded) = TargetEncode::new().fit_and_transform(&data).unwrap();
        assert!(numbers(&encoded).iter().all(|share| (share - 0.5).abs() < 1e-12));
        assert!(numbers(&model.transform(&data).unwrap()).iter().all(|share| (share - 0.5).abs() > 0.04));
    }
}

#[test]
fn each_of_several_classes_gets_a_column_and_missing_is_a_category() {
    let data =
        table("c", Column::categorical([Some("a"), None, Some("a")])).with_labels(["x", "y", "z"]).unwrap();
    let (model, encoded) = TargetEncode::new().smoothing(0.0).fit_and_transform(&data).unwrap();
    assert_eq!(encoded.names(), ["c_x", "c_y", "c_z"]);
    assert_eq!(model.encoding("c", None::<&str>).unwrap(), [0.0, 1.0, 0.0]);
}

#[test]
fn products_are_named_and_stay_sparse() {
    let data = Dataset::from_csr(3, vec![0, 2, 3], vec![0, 2, 1], vec![2.0, 3.0, f64::NAN]).unwrap();
    let wider = Polynomial::degree(3).fit_transform(&data.with_names(["a", "b", "c"]).unwrap()).unwrap();
    let names = "a b c a^2 a*b a*c b^2 b*c c^2 a^3 a^2*b a^2*c a*b^2 a*b*c a*c^2 b^3 b^2*c b*c^2 c^3";
    assert_eq!(wider.names().to_vec().join(" "), names);
    assert!(wider.is_sparse());
    assert_eq!(wider.column("a*c^2").unwrap(), Column::numeric([18.0, 0.0]));
    assert_eq!(wider.column("b^2").unwrap(), Column::numeric([Some(0.0), None]));
}

#[test]
fn too_many_products_are_refused() {
    let data = Dataset::from_rows([[1.0; 784]]).unwrap();
    assert_eq!(Polynomial::degree(3).fit(&data).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(Polynomial::degree(0).fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    assert_eq!(Polynomial::degree(1).fit_transform(&data).unwrap().n_columns(), 784);
}

#[test]
fn a_cell_with_no_logarithm_is_named() {
    let data = Dataset::from_csr(2, vec![0, 2, 3], vec![0, 1, 0], vec![1.0, 3.0, 7.0]).unwrap();
    let error = Log::natural().fit_transform(&data).unwrap_err();
    assert!(error.column() == Some("x1") && error.message().starts_with("row 1"), "{error}");
    assert!(Log::one_plus().fit_transform(&data).unwrap().is_sparse());
    let negative = table("x", Column::numeric([-3.0]));
    assert!(Log::one_plus().fit_transform(&negative).unwrap_err().message().contains("Log::signed"));
    assert!((numbers(&Log::signed().fit_transform(&negative).unwrap())[0] + 4_f64.ln()).abs() < 1e-15);
}

#[test]
fn a_closure_sees_no_target_and_cannot_be_saved() {
    let data = table("name", Column::text(["Mr Ash", "Mrs Elm"])).with_labels([0, 1]).unwrap();
    let title = Derive::column("title", |data| {
        assert!(data.target().is_none());
        Ok(Column::categorical(data.column("name")?.into_texts().iter().map(|name| name?.split(' ').next())))
    });
    let (model, titled) = title.fit_and_transform(&data).unwrap();
    assert_eq!(titled.column("title").unwrap(), Column::categorical(["Mr", "Mrs"]));
    assert!(model.to_bytes().unwrap_err().message().contains("`Derive` for \"title\""));
    assert_eq!(
        Derive::number("twice", ["name"], |[x]| 2.0 * x).fit(&data).unwrap_err().column(),
        Some("name")
    );
}
