//! Turns many workers' answers into one label for each item, and finds the workers who guess.

use std::path::PathBuf;

use clap::Parser;
use woodhen::{
    Result,
    crowd::{Aggregator, Answers, DawidSkene, MajorityVote, Simulation, WorkerType},
    io,
    prelude::*,
};

/// Combines a crowd's answers.
#[derive(Parser)]
struct Options {
    /// A table whose first three columns are item, worker and answer. Without one, a crowd is simulated.
    file: Option<PathBuf>,
}

fn main() -> Result<()> {
    if let Some(file) = Options::parse().file {
        println!("{}", DawidSkene::new().aggregate(&Answers::from_table(&io::read(file)?, [0, 1, 2])?)?);
        return Ok(());
    }
    let crowd = Simulation::new(600, 3)
        .workers(WorkerType::Expert, 2)
        .workers(WorkerType::Normal, 3)
        .workers(WorkerType::Sloppy, 2)
        .workers(WorkerType::UniformSpammer, 2)
        .workers(WorkerType::RandomSpammer, 3)
        .answers_per_item(5)
        .run()?;
    let (vote, weighed) =
        (MajorityVote::new().aggregate(&crowd.answers)?, DawidSkene::new().aggregate(&crowd.answers)?);
    println!("{weighed}\n");
    for (method, consensus) in [("Majority vote", vote), ("Dawid-Skene", weighed)] {
        let evidence = Truth::labels(crowd.truth.iter())?.predicted(consensus.labels().iter())?;
        println!("{method} is right about {:.1}% of the items", 100.0 * evidence.score(Accuracy)?);
    }
    Ok(())
}
