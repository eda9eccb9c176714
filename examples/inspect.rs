//! Prints how a data file was read, and a summary of each of its columns.

use std::path::PathBuf;

use clap::Parser;

/// Prints how a data file was read, and a summary of each of its columns.
#[derive(Parser)]
struct Options {
    /// Delimited text, ARFF, LibSVM, a counted table or a workbook.
    file: PathBuf,
}

fn main() -> woodhen::Result<()> {
    let (data, inferred) = woodhen::io::inspect(Options::parse().file)?;
    println!("{inferred}\n\n{data}");
    Ok(())
}
