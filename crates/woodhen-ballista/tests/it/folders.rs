//! Folders of Parquet, against what reading them into memory gives.

use std::fs;

use tempfile::TempDir;
use woodhen::{AnyModel, ErrorKind, prelude::*};
use woodhen_arrow::ParquetWriter;
use woodhen_ballista::{Parquet, connect, embedded, read_parquet, register_model, source};
use woodhen_check::assert_close;

use crate::{
    processes::Cluster,
    tables::{Stored, visits},
};

#[tokio::test]
async fn keys_orders_and_roles_are_those_of_reading_it_whole() {
    let (cluster, folder) = (Cluster::start(2), TempDir::with_prefix("odd [name] ").unwrap());
    for (part, key) in
        ["year=2025/shop=a%2Fb", "year=2026/shop=__HIVE_DEFAULT_PARTITION__", "year=2026/shop=c"]
            .iter()
            .enumerate()
    {
        let rows = visits(100 * part..100 * (part + 1)).drop_columns(["id"]).unwrap();
        let rows =
            rows.with_ordinal("region", ["west", "north", "south"]).unwrap().with_target("plan").unwrap();
        let rows = rows.with_weights((0..100).map(|row| f64::from(row % 3))).unwrap();
        fs::create_dir_all(folder.path().join(key)).unwrap();
        ParquetWriter::new().write(folder.path().join(key).join("part-0.parquet"), &rows).unwrap();
    }
    fs::write(folder.path().join("_SUCCESS"), "").unwrap();
    let (data, recipe) =
        (Parquet::new().read(folder.path()).unwrap(), Pipeline::new(Prepare::new()).then(Lda::new()));
    let whole = recipe.fit(&data).unwrap();
    for context in [connect(&cluster.address).await.unwrap(), embedded()] {
        let frame = read_parquet(&context, Parquet::new(), folder.path()).await.unwrap();
        context.register_table("visits", frame.into_view()).unwrap();
        let ours = recipe
            .fit_in_passes(&source(context.sql("SELECT * FROM visits").await.unwrap()).unwrap())
            .unwrap();
        assert!(ours.inputs().same_columns(whole.inputs()), "{:?}", ours.inputs());
        assert_close(
            ours.predict_proba(&data).unwrap().iter(),
            whole.predict_proba(&data).unwrap().iter(),
            1e-9,
        );
    }
}

#[tokio::test]
async fn parts_that_would_be_padded_or_skipped_are_refused() {
    let (stored, context) = (Stored::new(80), embedded());
    let refusal = async || read_parquet(&context, Parquet::new(), stored.path()).await.unwrap_err();
    stored.write(3, &visits(0..5).drop_columns(["Age"]).unwrap());
    let error = refusal().await;
    assert_eq!((error.kind(), error.column()), (ErrorKind::Columns, Some("Age")));
    assert!(error.file().unwrap().ends_with("part-3.parquet"));

    stored.write(3, &visits(0..5));
    let path = |name: &str| format!("{}{name}", stored.path());
    fs::rename(path("part-3.parquet"), path("part-3")).unwrap();
    assert!(refusal().await.message().contains("end its name"));
    let alone = read_parquet(&context, Parquet::new(), path("part-3")).await.unwrap();
    assert_eq!(alone.count().await.unwrap(), 5);
    fs::create_dir(path("late")).unwrap();
    fs::rename(path("part-3"), path("late/part-3.parquet")).unwrap();
    assert!(refusal().await.message().contains("top folder"));
}

#[tokio::test]
async fn dates_that_were_fitted_as_categories_are_known_when_scoring() {
    let context = embedded();
    let sql = "SELECT * FROM (VALUES (DATE '2021-01-01', 'snow'), (DATE '2021-07-01', 'sun')) AS t(day, sky)";
    let frame = context.sql(sql).await.unwrap();
    let rows = source(frame.clone()).unwrap().with_categorical(["day"]).with_target("sky");
    register_model(&context, "guess", AnyModel::classifier(NaiveBayes::new().fit_in_passes(&rows).unwrap()))
        .unwrap();
    context.register_table("days", frame.into_view()).unwrap();
    assert_eq!(
        context.sql("SELECT * FROM days WHERE guess() = sky").await.unwrap().count().await.unwrap(),
        2
    );
}
