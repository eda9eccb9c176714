//! A table in memory and as partitioned Parquet.

use std::{fs, ops::Range};

use tempfile::TempDir;
use woodhen::{Source, prelude::*, random::scramble};
use woodhen_arrow::ParquetWriter;
use woodhen_ballista::{
    Parquet,
    datafusion::prelude::{DataFrame, SessionContext},
    read_parquet,
};

pub const N_PARTS: usize = 8;

/// Visits to a shop, with a class (`plan`), a number (`spend`), gaps, and a category that only the last rows hold.
pub fn visits(rows: Range<usize>) -> Dataset {
    let noise =
        |row: usize, column: u64| (scramble(row as u64 ^ column << 40) >> 11) as f64 / (1_u64 << 53) as f64;
    let plan = |row: usize| (noise(row, 0) * 3.0) as usize;
    let age = |row: usize| 20.0 + 9.0 * plan(row) as f64 + 20.0 * noise(row, 1);
    let minutes = |row: usize| 1e6 + [5.0, 0.0, 9.0][plan(row)] + 8.0 * noise(row, 2);
    let region = |row: usize| match row % 997 {
        0 if row > 3000 => Some("antarctic"),
        _ if noise(row, 3) < 0.05 => None,
        _ => Some(["north", "south", "west"][(plan(row) + (noise(row, 4) * 2.0) as usize) % 3]),
    };
    let spend = |row: usize| 2.0 * age(row) - 3.0 * (minutes(row) - 1e6) + noise(row, 5);
    Dataset::from_columns([
        ("id", Column::numeric(rows.clone().map(|row| row as f64))),
        ("Age", Column::numeric(rows.clone().map(|row| (noise(row, 6) > 0.1).then(|| age(row))))),
        ("minutes.total", Column::numeric(rows.clone().map(minutes))),
        ("region", Column::categorical(rows.clone().map(region))),
        ("spend", Column::numeric(rows.clone().map(spend))),
        ("plan", Column::categorical(rows.map(|row| ["free", "paid", "trial"][plan(row)]))),
    ])
    .unwrap()
}

pub struct Stored {
    pub folder: TempDir,
    pub whole: Dataset,
}

impl Stored {
    pub fn new(n_rows: usize) -> Self {
        let stored = Self { folder: TempDir::new().unwrap(), whole: visits(0..n_rows) };
        fs::create_dir(stored.path()).unwrap();
        for part in 0..N_PARTS {
            stored.write(part, &visits(part * n_rows / N_PARTS..(part + 1) * n_rows / N_PARTS));
        }
        stored
    }

    pub fn write(&self, part: usize, rows: &Dataset) {
        ParquetWriter::new().write(format!("{}part-{part}.parquet", self.path()), rows).unwrap();
    }

    pub fn path(&self) -> String {
        format!("{}/visits/", self.folder.path().display())
    }

    pub async fn frame(&self, context: &SessionContext) -> DataFrame {
        read_parquet(context, Parquet::new(), self.path()).await.unwrap()
    }

    /// The table in memory and as a source, without its IDs.
    pub async fn with_target(&self, context: &SessionContext, target: &str) -> (Dataset, Source) {
        let source = woodhen_ballista::source(self.frame(context).await).unwrap();
        (
            self.whole.drop_columns(["id"]).unwrap().with_target(target).unwrap(),
            source.drop_columns(["id"]).with_target(target),
        )
    }
}
