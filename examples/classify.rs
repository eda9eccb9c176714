//! Cross-validates a classifier on a table: the bundled penguins, or `FILE --target COLUMN`.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use woodhen::{Result, io, prelude::*};

/// Cross-validates a nearest-neighbour classifier.
#[derive(Parser)]
struct Options {
    /// A table. Without one, the bundled penguins are used.
    #[arg(requires = "target")]
    file: Option<PathBuf>,
    /// The column to predict.
    #[arg(long, requires = "file")]
    target: Option<String>,
}

fn run(options: Options) -> Result<()> {
    let data = match options.file.zip(options.target) {
        Some((file, target)) => io::read(file)?.with_target(target)?,
        None => io::datasets::penguins(),
    };
    let recipe = Pipeline::new(Prepare::new()).then(Knn::new(5));
    let report = cross_validate(&recipe, &data, KFold::stratified(10))?;
    println!("{data}\n\n{report}");
    Ok(())
}

fn main() -> ExitCode {
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
