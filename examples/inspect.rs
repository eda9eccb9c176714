//! Prints how a data file was read, and a summary of each of its columns.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;

#[derive(Parser)]
#[command(about = "Prints how a data file was read, and a summary of each of its columns")]
struct Arguments {
    /// Delimited text, ARFF, LibSVM, a counted table or a workbook
    file: PathBuf,
}

fn main() -> ExitCode {
    match woodhen::io::inspect(Arguments::parse().file) {
        Ok((data, inferred)) => {
            println!("{inferred}\n\n{data}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
