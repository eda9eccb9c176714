//! Reading and writing files.

use std::fs::{self, File};

use woodhen::{
    Matrix, Result,
    io::{self, Arff, CsvWriter, LibSvm},
    prelude::*,
};
#[cfg(feature = "formats")]
use woodhen_arrow::{Parquet, ParquetWriter};

use crate::{
    Answer,
    job::Job,
    tables::{cells, fingerprint},
};

fn numbers(data: &Dataset) -> Result<Matrix> {
    data.drop_columns(Vec::from_iter(data.non_numeric().map(|(column, _)| column)))?.matrix()
}

pub fn read(job: &Job) -> Answer {
    let data = job.time("fit", || (), |()| Ok(io::read(job.input(job.word("file")))?))?;
    Ok(fingerprint(&numbers(&data)?))
}

/// The answer is the rows in all, and the last row's numbers.
pub fn read_batches(job: &Job) -> Answer {
    let consume = |()| {
        let (mut n_rows, mut last) = (0, None);
        for batch in io::batches(job.input(job.word("file")), job.count("batch"))? {
            n_rows += last.insert(batch?).n_rows();
        }
        Ok((n_rows, last.ok_or("there are no batches")?))
    };
    let (n_rows, last) = job.time("fit", || (), consume)?;
    let last_row = cells(&numbers(&last)?, last.n_rows() - 1).into_iter().map(|(_, cell)| cell);
    Ok([n_rows as f64].into_iter().chain(last_row).collect())
}

/// The answer is the numbers' fingerprint, and how many rows each category has; cases/files.py has its twin.
#[cfg(feature = "formats")]
pub fn read_parquet(job: &Job) -> Answer {
    let data = job.time("fit", || (), |()| Ok(Parquet::new().read(job.input(job.word("file")))?))?;
    let matrix = numbers(&data)?;
    let filled = |(at, cell): (usize, f64)| (at, if cell.is_nan() { -1.0 } else { cell });
    let shape = [matrix.n_rows(), matrix.n_columns()];
    let mut answer = crate::job::fingerprint(shape, |row| cells(&matrix, row).into_iter().map(filled));
    for (column, _) in data.non_numeric() {
        let mut counts = data.column(column)?.into_categories().counts();
        counts.sort_unstable();
        answer.extend(counts.into_iter().map(|count| count as f64));
    }
    Ok(answer)
}

/// The answer is the file. It goes to an open `File`, since no peer waits for the disk as `io::write` does, and
/// to a new one, since ext4 sends a file that was overwritten to the disk as it is closed.
pub fn write(job: &Job) -> Answer {
    type Write = fn(File, &Dataset) -> Result<()>;
    let (name, path) = (job.word("file"), job.input(job.word("file")));
    let (data, write): (_, Write) = match name.rsplit('.').next() {
        #[cfg(feature = "formats")]
        Some("parquet") => {
            (Parquet::new().read(path)?, |file, data| ParquetWriter::new().write_to(file, data))
        }
        Some("arff") => (io::read(path)?, |file, data| Arff::new().write_to(file, data)),
        Some("libsvm") => (io::read(path)?, |file, data| LibSvm::new().write_to(file, data)),
        _ => (io::read(path)?, |file, data| CsvWriter::new().write_to(file, data)),
    };
    let path = job.folder.join(name);
    job.time("fit", || fs::remove_file(&path), |_| Ok(write(File::create(&path)?, &data)?))?;
    Ok(Vec::new())
}
