//! Classifies documents by their words, and shows which words decide.

use std::path::PathBuf;

use clap::Parser;
use woodhen::{Result, io, prelude::*};

/// Classifies documents by their words.
#[derive(Parser)]
struct Options {
    /// A table with a column of text. Without one, short reviews are made up.
    #[arg(requires = "target")]
    file: Option<PathBuf>,
    /// The column to predict. Without a header, columns are x0, x1 and so on.
    #[arg(long, requires = "file")]
    target: Option<String>,
}

/// Single words cannot tell "good" from "not good", but pairs can.
fn reviews() -> Result<Dataset> {
    let verdicts = [
        ("good", true),
        ("tasty", true),
        ("fresh", true),
        ("bad", false),
        ("stale", false),
        ("bland", false),
    ];
    let reviews = grid!(dish in ["soup", "bread", "fish", "cake", "tea", "pie"], verdict in verdicts, not in ["", "not "] => {
        let liked = verdict.1 == not.is_empty();
        (format!("The {dish} was {not}{}.", verdict.0), if liked { "liked" } else { "disliked" })
    });
    let (texts, labels): (Vec<_>, Vec<_>) = reviews.into_iter().unzip();
    Dataset::from_columns([("review", Column::text(texts))])?.with_labels(labels)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let data = match options.file.zip(options.target) {
        Some((file, target)) => io::read(file)?.with_target(target)?,
        None => reviews()?,
    };
    let data = data.with_monitor(woodhen::progress_bars());
    let recipe = |longest| {
        Pipeline::new(TfIdf::new().ngrams(1..=longest)).then(Prepare::new()).then(Svm::linear().c(10.0))
    };
    let search = GridSearch::named([("words", recipe(1)), ("words and pairs", recipe(2))]);

    println!("{}\n", cross_validate(&search, &data, KFold::stratified(5))?);
    let model = search.fit(&data)?;
    println!("{model}\n\n{}", model.best().last());
    Ok(())
}
