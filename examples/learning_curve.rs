//! Shows whether more rows would help, and why a model errs.

use std::path::PathBuf;

use clap::Parser;
use woodhen::{Result, io, prelude::*};

/// Draws the learning curve of a random forest.
#[derive(Parser)]
struct Options {
    /// A table. Without one, the bundled breast cancer data is used.
    #[arg(requires = "target")]
    file: Option<PathBuf>,
    /// The column to predict.
    #[arg(long, requires = "file")]
    target: Option<String>,
    /// Where to draw the curve.
    #[arg(long, default_value = "woodhen-learning-curve.svg")]
    plot: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let data = match options.file.zip(options.target) {
        Some((file, target)) => io::read(file)?.with_target(target)?,
        None => io::datasets::breast_cancer(),
    };
    let data = data.with_monitor(woodhen::progress_bars());
    let forest = Pipeline::new(Prepare::new()).then(RandomForest::new().trees(50));

    let curve = learning_curve(&forest, &data, KFold::stratified(5), Accuracy, Sizes::Steps(6))?;
    println!("{curve}\n\n{}", bias_variance(&forest, &data, 20, 0)?);
    curve.plot().save(&options.plot)?;
    println!("\nWrote {}", options.plot.display());
    Ok(())
}
