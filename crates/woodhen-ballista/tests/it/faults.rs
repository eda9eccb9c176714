//! Lost processes and unfit tables.

use std::{net::TcpListener, process::Command, thread, time::Duration};

use woodhen::{ErrorKind, prelude::*};
use woodhen_ballista::{connect, embedded, source};

use crate::{
    cluster::rows_answered,
    processes::{Cluster, free_port},
    tables::{Stored, visits},
};

#[tokio::test]
async fn killing_an_executor_in_mid_job_changes_nothing() {
    const N_ROWS: usize = 400_000;
    let (mut cluster, stored) = (Cluster::start(2), Stored::new(N_ROWS));
    let (_, rows) = stored.with_target(&connect(&cluster.address).await.unwrap(), "plan").await;
    let fit = || NaiveBayes::new().fit_in_passes(&rows).unwrap().to_bytes().unwrap();
    let undisturbed = fit();

    let before = [0, 1].map(|executor| rows_answered(&cluster.executors[executor]));
    let disturbed = thread::scope(|scope| {
        let job = scope.spawn(fit);
        while rows_answered(&cluster.executors[0]) == before[0] && !job.is_finished() {
            thread::sleep(Duration::from_millis(2));
        }
        cluster.executors[0].kill();
        job.join().unwrap()
    });
    assert!(disturbed == undisturbed);
    // The answers that died with the executor were worked out again.
    assert!(rows_answered(&cluster.executors[0]) > before[0]);
    assert_eq!(rows_answered(&cluster.executors[1]) - before[1], N_ROWS);
}

#[tokio::test]
async fn a_table_that_does_not_fit_the_model_is_named() {
    let (cluster, stored) = (Cluster::start(2), Stored::new(800));
    for context in [connect(&cluster.address).await.unwrap(), embedded()] {
        let (data, rows) = stored.with_target(&context, "plan").await;
        let model = NaiveBayes::new().fit(&data).unwrap();

        let error = evaluate_in_passes(&model, &rows.drop_columns(["Age"])).unwrap_err();
        assert_eq!(
            error.to_string(),
            model.predict(&data.drop_columns(["Age"]).unwrap()).unwrap_err().to_string()
        );
        assert_eq!((error.kind(), error.column()), (ErrorKind::Columns, Some("Age")));

        let error = Lda::new().fit_in_passes(&rows).unwrap_err();
        assert_eq!(error.column(), Some("region"), "{error}");

        let listed = context.sql("SELECT [1, 2] AS pair").await.unwrap();
        assert_eq!(source(listed).unwrap_err().column(), Some("pair"));
    }
}

#[tokio::test]
async fn a_partition_of_another_schema_is_named() {
    let (cluster, stored) = (Cluster::start(2), Stored::new(800));
    let (_, rows) = stored.with_target(&connect(&cluster.address).await.unwrap(), "plan").await;
    stored.write(3, &visits(0..2).with_column("spend", Column::text(["much", "little"])).unwrap());
    let error = NaiveBayes::new().fit_in_passes(&rows).unwrap_err().to_string();
    assert!(error.contains(&cluster.address) && error.contains("much"), "{error}");
}

#[tokio::test]
async fn a_scheduler_that_cannot_serve_is_an_error() {
    let refusal = async |address: &str| connect(address).await.map(drop).unwrap_err().to_string();
    let nobody = format!("127.0.0.1:{}", free_port());
    assert!(refusal(&nobody).await.starts_with(&format!("cannot reach a scheduler at {nobody}")));
    assert!(refusal("127.0.0.1").await.contains("give its host and port"));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    assert!(refusal(&address).await.contains(&format!("the scheduler at {address} failed")));

    assert!(refusal(&Cluster::start(0).address).await.starts_with("the scheduler has no executor"));
}

#[tokio::test]
async fn losing_every_executor_or_the_scheduler_is_an_error() {
    let (mut cluster, stored) = (Cluster::start(1), Stored::new(800));
    let (_, rows) = stored.with_target(&connect(&cluster.address).await.unwrap(), "plan").await;
    cluster.executors[0].kill();
    for _ in 0..2 {
        let error = NaiveBayes::new().fit_in_passes(&rows).unwrap_err().to_string();
        assert!(error.contains("no executor"), "{error}");
    }
    cluster.scheduler.kill();
    let error = NaiveBayes::new().fit_in_passes(&rows).unwrap_err().to_string();
    assert!(error.contains(&format!("the scheduler at {} failed", cluster.address)), "{error}");
}

#[test]
fn the_program_says_why_it_cannot_start() {
    let complaint = |arguments: &[&str]| {
        let output = Command::new(env!("CARGO_BIN_EXE_woodhen-node")).args(arguments).output().unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    let nobody = format!("127.0.0.1:{}", free_port());
    assert!(
        complaint(&["executor", "--scheduler", &nobody])
            .contains(&format!("the scheduler at {nobody} stopped"))
    );
    assert!(complaint(&["executor", "--scheduler", "nowhere"]).contains("not a host and a port"));
    assert!(complaint(&["scheduler", "--bind", "0.0.0.0"]).contains("add --advertise"));
}
