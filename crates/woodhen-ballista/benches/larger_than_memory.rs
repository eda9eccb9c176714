//! Trains on a table far larger than the executors' memory, and prints the times and their peaks.
//!
//! It writes 2 GiB of Parquet to the temporary folder, and reads peak memory from Linux's `/proc`.

#[path = "../tests/it/processes.rs"]
mod processes;

use std::{
    error::Error,
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use processes::{Cluster, Node};
use rayon::prelude::*;
use woodhen::{prelude::*, random::scramble};
use woodhen_arrow::ParquetWriter;
use woodhen_ballista::{Parquet, datafusion::prelude::SessionContext, read_parquet};

const PARTS: usize = 64;
const PART_ROWS: usize = 1 << 17;
const COLUMNS: usize = 32;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Four overlapping classes.
fn part(index: usize) -> woodhen::Result<Dataset> {
    let class = |row: usize| scramble(row as u64) % 4;
    let cell = |row: usize, column: usize| {
        let noise = (scramble((row * COLUMNS + column) as u64) >> 11) as f64 / (1_u64 << 53) as f64;
        noise + 0.04 * (scramble(class(row) << 8 | column as u64) % 8) as f64
    };
    let rows = || index * PART_ROWS..(index + 1) * PART_ROWS;
    let features = (0..COLUMNS)
        .map(|column| (format!("x{column}"), Column::numeric(rows().map(|row| cell(row, column)))));
    let roles = [
        ("id", Column::numeric(rows().map(|row| row as f64))),
        ("class", Column::numeric(rows().map(|row| class(row) as f64))),
    ];
    Dataset::from_columns(features.chain(roles.map(|(name, cells)| (name.to_owned(), cells))))
}

fn peak_mib(node: &Node) -> Outcome<usize> {
    let status = fs::read_to_string(format!("/proc/{}/status", node.process.id()))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no peak is recorded")?;
    Ok(line.trim_end_matches("kB").trim().parse::<usize>()? >> 10)
}

async fn time_fits(context: &SessionContext, folder: &str) -> Outcome {
    let jobs = Arc::new(AtomicUsize::new(0));
    let counter = jobs.clone();
    let monitor = Monitor::with_listener(move |now| {
        counter.fetch_add(usize::from(now.task == "a pass over the rows" && now.finished), Relaxed);
    });
    let frame = read_parquet(context, Parquet::new(), folder).await?;
    let with_ids = woodhen_ballista::source(frame)?.with_target("class").with_monitor(monitor.clone());
    let rows = with_ids.drop_columns(["id"]);
    let time = |name: &str, work: &dyn Fn() -> woodhen::Result<String>| -> Outcome {
        let start = Instant::now();
        let (result, seconds, jobs) = (work()?, start.elapsed().as_secs_f64(), jobs.swap(0, Relaxed));
        println!("  {name}: {seconds:.2} s in {jobs} jobs, {:.3} s each; {result}", seconds / jobs as f64);
        Ok(())
    };
    let one_row = woodhen_ballista::source(context.sql("SELECT 1 AS one").await?)?.with_monitor(monitor);
    time("jobs of one row", &|| {
        (0..20).try_for_each(|_| one_row.census().map(drop)).map(|()| "the overhead".into())
    })?;
    time("reading alone", &|| Ok(format!("{} rows", rows.census()?.n_rows())))?;
    time("Lda", &|| Ok(format!("{} classes", Lda::new().fit_in_passes(&rows)?.classes().len())))?;
    time("LogisticRegression", &|| {
        Ok(format!("{} iterations", LogisticRegression::new().fit_in_passes(&rows)?.iterations()))
    })?;
    time("Prepare", &|| Ok(format!("{} steps", Prepare::new().fit_in_passes(&rows)?.parts().len())))?;
    time("KMeans", &|| {
        Ok(format!("{} iterations", KMeans::new(16).max_iter(5).fit_in_passes(&rows)?.iterations()))
    })?;
    time("five folds of Lda", &|| {
        Ok(format!(
            "accuracy {:.4}",
            cross_validate_in_passes(&Lda::new(), &with_ids, FoldColumn::hashed("id", 5))?.accuracy()
        ))
    })
}

#[tokio::main]
async fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    let file = |index: usize| folder.path().join(format!("part-{index}.parquet"));
    (0..PARTS)
        .into_par_iter()
        .try_for_each(|index| ParquetWriter::new().write(file(index), &part(index)?))?;
    let stored = (0..PARTS).map(|index| Ok(fs::metadata(file(index))?.len())).sum::<Outcome<u64>>()?;
    let (path, table_mib) =
        (format!("{}/", folder.path().display()), (PARTS * PART_ROWS * COLUMNS * 8) >> 20);
    println!(
        "{} rows of {COLUMNS} features: {table_mib} MiB in memory, {} MiB of Parquet",
        PARTS * PART_ROWS,
        stored >> 20
    );

    let cluster = Cluster::start(2);
    println!("two executors of one core:");
    time_fits(&woodhen_ballista::connect(&cluster.address).await?, &path).await?;
    for executor in &cluster.executors {
        let peak = peak_mib(executor)?;
        println!(
            "  an executor's peak: {peak} MiB; the table is {:.1} times that",
            table_mib as f64 / peak as f64
        );
    }
    println!("  the scheduler's peak: {} MiB", peak_mib(&cluster.scheduler)?);
    drop(cluster);

    println!("embedded:");
    time_fits(&woodhen_ballista::embedded(), &path).await
}
