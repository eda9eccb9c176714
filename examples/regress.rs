//! Compares regressors, tests whether they really differ, and gives intervals for new rows.

use std::path::PathBuf;

use clap::Parser;
use woodhen::{Result, io, prelude::*};

/// Compares the main regressors on a table, and writes a report.
#[derive(Parser)]
struct Options {
    /// A table. Without one, the mass of the bundled penguins is predicted.
    #[arg(requires = "target")]
    file: Option<PathBuf>,
    /// The column to predict.
    #[arg(long)]
    target: Option<String>,
    /// Where to write the report.
    #[arg(long, default_value = "woodhen-regress.html")]
    report: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let data = options.file.map_or_else(|| Ok(io::datasets::penguins()), io::read)?;
    let target = options.target.unwrap_or("body_mass_g".into());
    let data = data.with_target(&target)?.with_monitor(woodhen::progress_bars());

    let forest = Pipeline::new(Prepare::new()).then(RandomForestRegressor::new());
    let results = Experiment::new(KFold::new(5).repeats(2), Rmse)
        .learner("ridge", Pipeline::new(Prepare::new()).then(Ridge::new(1.0)))
        .learner("the mean", MeanValue::new())
        .learner("forest", forest.clone())
        .learner("boosting", Pipeline::new(Prepare::new()).then(GradientBoostingRegressor::new()))
        .data(&target, &data)
        .run()?;
    let report = results.report(0, 2)?;
    println!("{results}\n\nThe forest:\n{report}\n");

    let (train, new) = HoldOut::new(0.02).train_test(&data)?;
    let intervals = Conformal::new(forest, 0.8).fit(&train)?.predict_intervals(&new)?;
    for (interval, actual) in intervals.iter().zip(new.target().iter().flat_map(|cells| cells.iter())).take(5)
    {
        println!("80% interval {:.4} to {:.4}, and it was {actual}", interval.low, interval.high);
    }

    Page::new(format!("Predicting {target}"))
        .section(Section::experiment(&results))
        .section(Section::evaluation(report).title("The forest"))
        .section(Section::data(&data))
        .save(&options.report)?;
    println!("\nWrote {}", options.report.display());
    Ok(())
}
