//! Saved pipelines as SQL functions.

use woodhen::{AnyModel, prelude::*};
use woodhen_ballista::{
    connect,
    datafusion::{
        error::DataFusionError,
        prelude::{ParquetReadOptions, SessionContext},
    },
    embedded, register_model,
};
use woodhen_check::assert_close;

use crate::{
    processes::Cluster,
    tables::{Stored, visits},
};

async fn query(context: &SessionContext, sql: &str) -> Result<Dataset, DataFusionError> {
    let batches = context.sql(sql).await?.collect().await?;
    Ok(woodhen_arrow::from_batches(&batches[0].schema(), &batches).unwrap())
}

async fn functions_answer_as_their_models_do(context: &SessionContext) {
    let stored = Stored::new(400);
    context.register_parquet("visits", stored.path(), ParquetReadOptions::default()).await.unwrap();
    let all = &stored.whole;
    let data = |target| {
        all.select_columns(["Age", "minutes.total", "region", target]).unwrap().with_target(target).unwrap()
    };
    let (ready, file) = (|| Pipeline::new(Prepare::new()), stored.folder.path().join("model.woodhen"));

    let svm = ready().then(Svm::rbf()).fit(&data("plan")).unwrap();
    svm.save(&file).unwrap();
    let boosted = GradientBoostingRegressor::new().rounds(5).fit(&data("spend")).unwrap();
    let groups = ready().then(KMeans::new(3)).fit(&data("plan")).unwrap();
    let filled = Impute::mean().fit(&data("plan")).unwrap();
    register_model(context, "Guess", woodhen::load(&file).unwrap()).unwrap();
    register_model(context, "worth", AnyModel::regressor(boosted.clone())).unwrap();
    register_model(context, "segment", AnyModel::clusterer(groups.clone())).unwrap();
    register_model(context, "filled", AnyModel::transformer(filled.clone())).unwrap();

    let sql = r#"SELECT guess() AS found, guess(region, "Age", "minutes.total") AS named,
        guess("Age" + 0.0, "minutes.total", lower(region)) AS placed, guess_probabilities()['paid'] AS paid,
        worth() AS worth, segment() AS segment, filled()['region'] AS region, filled()['Age'] AS age
        FROM visits ORDER BY id"#;
    let scored = query(context, sql).await.unwrap();
    let numbers = |name: &str| scored.column(name).unwrap().into_numbers().unwrap();
    for name in ["found", "named", "placed"] {
        assert_eq!(scored.column(name).unwrap(), Column::categorical(svm.predict(all).unwrap().iter()));
    }
    assert_close(&numbers("paid"), svm.predict_proba(all).unwrap().column(1), 1e-12);
    assert_eq!(numbers("worth"), boosted.predict(all).unwrap());
    assert!(numbers("segment").iter().map(|&cluster| Some(cluster as usize)).eq(groups.assignments().iter()));
    for (ours, theirs) in [("region", "region"), ("age", "Age")] {
        assert_eq!(scored.column(ours).unwrap(), filled.transform(all).unwrap().column(theirs).unwrap());
    }

    let sql = "SELECT guess() AS class, count(*) AS n FROM visits WHERE guess() = plan GROUP BY guess() ORDER BY class";
    let right = query(context, sql).await.unwrap().column("n").unwrap().into_numbers().unwrap();
    assert_eq!(right, evaluate(&svm, all).unwrap().confusion_matrix().to_array().unwrap().diag().to_vec());

    let one = query(context, "SELECT guess(NULL, 1000003, 'elsewhere') AS class").await.unwrap();
    let row =
        svm.scorer().predict(&[Value::Missing, 1_000_003.into(), "elsewhere".into()]).unwrap().to_owned();
    assert_eq!(one.column("class").unwrap(), Column::categorical([row]));

    for (call, complaint) in [
        ("guess() FROM (SELECT region FROM visits)", "one column named \"Age\""),
        ("guess(region) FROM visits", "takes 3 arguments"),
        ("guess(region, 1, 2) FROM visits", "out of order"),
        ("guess(plan, 1, region) FROM visits", "is not a number"),
    ] {
        let error = query(context, &format!("SELECT {call}")).await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[tokio::test]
async fn functions_score_in_one_process() {
    functions_answer_as_their_models_do(&embedded()).await;
    let tree = Hierarchical::new(Linkage::Ward)
        .clusters(2)
        .fit(&visits(0..9).select_columns(["id"]).unwrap())
        .unwrap();
    assert!(
        register_model(&embedded(), "branch", AnyModel::clusterer(tree))
            .unwrap_err()
            .message()
            .contains("new rows")
    );
}

#[tokio::test]
async fn functions_score_on_a_cluster() {
    let cluster = Cluster::start(2);
    functions_answer_as_their_models_do(&connect(&cluster.address).await.unwrap()).await;
}

#[tokio::test]
async fn a_model_past_ballistas_usual_limit_travels_with_its_query() {
    let (cluster, n_rows) = (Cluster::start(1), 1_200_000);
    let data = Dataset::from_columns([("x", Column::numeric((0..n_rows).map(f64::from)))]).unwrap();
    let model = KnnRegressor::new(1)
        .fit(&data.with_target_values((0..n_rows).map(|row| f64::from(2 * row))).unwrap())
        .unwrap();
    assert!(model.to_bytes().unwrap().len() > 16 << 20);
    let context = connect(&cluster.address).await.unwrap();
    register_model(&context, "twice", AnyModel::regressor(model)).unwrap();
    let answer = query(&context, "SELECT twice() AS y FROM (VALUES (21.0)) AS t(x)").await.unwrap();
    assert_eq!(answer.column("y").unwrap(), Column::numeric([42.0]));
}
