//! Files that Polars, pandas and Spark wrote, against the same table as CSV. `fixtures/make.py` makes them.

use woodhen::{Column, Dataset, io, prelude::*};
use woodhen_arrow::Parquet;

use crate::{assert_same, fixture, is_single, message};

fn read(name: &str) -> Dataset {
    Parquet::new().read(fixture(name)).unwrap()
}

fn csv() -> Dataset {
    io::read(fixture("table.csv")).unwrap()
}

#[test]
fn each_peer_gives_the_table_that_the_csv_file_does() {
    let ordinal = csv().with_ordinal("size", ["small", "medium", "large", "énorme"]).unwrap();
    for (name, expected) in [("polars.parquet", &ordinal), ("pandas.parquet", &ordinal), ("spark", &csv())] {
        let found = read(name);
        assert_eq!(found.names(), expected.names());
        for (at, column) in expected.names().iter().enumerate() {
            assert_eq!(found.column(at).unwrap(), expected.column(at).unwrap(), "{column} of {name}");
            assert_eq!(found.notation(at).unwrap(), expected.notation(at).unwrap(), "{column} of {name}");
            assert_eq!(is_single(&found, at), column == "ratio");
        }
        assert_eq!(found.kind("review").unwrap(), woodhen::Kind::Text);
    }
}

#[test]
fn a_model_of_the_csv_file_scores_the_copies_alike() {
    let model = Pipeline::new(Prepare::new())
        .then(Ridge::new(1.0))
        .fit(&csv().with_target("count").unwrap())
        .unwrap();
    let expected = model.predict(&csv()).unwrap();
    for name in ["polars.parquet", "pandas.parquet", "spark"] {
        assert_eq!(model.predict(&read(name)).unwrap(), expected, "{name}");
    }
}

#[test]
fn batches_have_the_kinds_of_the_whole() {
    for name in ["polars.parquet", "pandas.parquet", "spark"] {
        let whole = read(name);
        let batches: Vec<Dataset> =
            Parquet::new().batches(fixture(name), 1).unwrap().map(Result::unwrap).collect();
        assert_eq!(batches.len(), 6);
        for (row, batch) in batches.iter().enumerate() {
            for at in 0..whole.n_columns() {
                let (found, expected) = (batch.column(at).unwrap(), whole.column(at).unwrap());
                assert_eq!(found.get(0), expected.get(row));
                assert_eq!(found.kind().to_string(), expected.kind().to_string());
                assert!(found.kind().to_string() != "ordinal" || found.kind() == expected.kind());
            }
        }
    }
}

#[test]
fn an_index_of_pandas_names_the_rows() {
    assert_eq!(read("pandas.parquet").row_names().unwrap().get(2), Some("13"));
    let visits = Dataset::from_columns([
        ("mass", Column::numeric([1.5, 2.5, 3.5])),
        ("grade", Column::categorical([3, 1, 3])),
        ("ward", Column::categorical([10, 9, 10])),
    ]);
    let visits = visits.unwrap().with_row_names(["r1, 1", "r2, 1", "r3, 2"]).unwrap();
    assert_same(&read("pandas-index.parquet"), &visits);

    let chosen = Parquet::new().columns(["visit", "mass"]).read(fixture("pandas-index.parquet")).unwrap();
    assert_eq!(chosen.to_array().unwrap().as_slice().unwrap(), [1.0, 1.5, 1.0, 2.5, 2.0, 3.5]);
}

#[test]
fn a_list_is_refused_unless_it_is_left_out() {
    let path = fixture("polars-list.parquet");
    assert!(
        message(Parquet::new().read(&path))
            .contains("polars-list.parquet, column \"tags\": this holds lists")
    );
    let rest = Parquet::new().columns(["x"]).read(&path).unwrap();
    assert_eq!(rest.column(0).unwrap(), Column::numeric([1.0, 2.0]));
    assert!(message(Parquet::new().columns(["X"]).read(&path)).contains("did you mean \"x\"?"));
}
