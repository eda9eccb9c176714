//! Finds groups in a table, choosing how many by the silhouette.

use std::path::PathBuf;

use clap::Parser;
use woodhen::{Result, cluster::Profile, io, metrics, prelude::*};

/// Clusters the rows of a table, and writes a report.
#[derive(Parser)]
struct Options {
    /// A table. Without one, the bundled wines are used.
    file: Option<PathBuf>,
    /// A column of known classes, which is kept from the clustering and compared with it.
    #[arg(long)]
    classes: Option<String>,
    /// Where to write the report.
    #[arg(long, default_value = "woodhen-cluster.html")]
    report: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut data = options.file.map_or_else(|| Ok(io::datasets::wine()), io::read)?;
    if let Some(classes) = options.classes {
        data = data.with_target(classes)?;
    }
    let data = data.with_monitor(woodhen::progress_bars());

    let choice = ChooseClusters::by_silhouette(2..=8, |k| KMeans::new(k).restarts(5));
    let model = Pipeline::new(Prepare::new()).then(choice).fit(&data)?;
    println!("{}", Profile::new(&data, model.assignments())?);
    if data.target().is_some() {
        println!("\n{}", metrics::classes_to_clusters(&data, model.assignments())?);
    }

    Page::new(format!("{} clusters", model.last().n_clusters()))
        .section(Section::clustering(&model, &data)?)
        .section(Section::new("How many").figure(model.plot()))
        .save(&options.report)?;
    println!("\nWrote {}", options.report.display());
    Ok(())
}
