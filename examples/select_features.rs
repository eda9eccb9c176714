//! Ranks columns, chooses a few, and measures honestly what the choice is worth.

use std::path::PathBuf;

use clap::Parser;
use woodhen::{Result, io, prelude::*};

/// Chooses the columns that predict a class.
#[derive(Parser)]
struct Options {
    /// A table. Without one, the bundled breast cancer data is used.
    #[arg(requires = "target")]
    file: Option<PathBuf>,
    /// The column to predict.
    #[arg(long, requires = "file")]
    target: Option<String>,
    /// Where to draw the score at each number of columns.
    #[arg(long, default_value = "woodhen-features.svg")]
    plot: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let data = match options.file.zip(options.target) {
        Some((file, target)) => io::read(file)?.with_target(target)?,
        None => io::datasets::breast_cancer(),
    };
    let data = data.with_monitor(woodhen::progress_bars());
    println!("{}\n", FeatureFilter::mutual_information().rank(&data)?);

    let selection = ForwardSelection::new(NaiveBayes::new());
    let chosen = selection.fit(&data)?;
    println!("{chosen}\n");
    chosen.plot().save(&options.plot)?;

    // In a pipeline the choice is made afresh in each fold, so the test rows have no say in it.
    let few = cross_validate(&Pipeline::new(selection).then(NaiveBayes::new()), &data, KFold::stratified(5))?;
    let all = cross_validate(&NaiveBayes::new(), &data, KFold::stratified(5))?;
    println!("Chosen columns: {}\nAll columns:    {}", few.score(Accuracy)?, all.score(Accuracy)?);
    println!("\nWrote {}", options.plot.display());
    Ok(())
}
