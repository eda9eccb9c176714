//! A saved model and a file in, CSV out. A text file of any size is scored in constant memory.

use std::path::PathBuf;

use clap::Parser;
use woodhen::{
    AnyModel, Result,
    io::{self, AnyFormat, CsvWriter, Predictions},
    prelude::*,
};

/// Writes a model's predictions for each row of a file as CSV.
#[derive(Parser)]
struct Options {
    /// A saved model, as from `classify --save`. Without one, a model of the bundled penguins scores them.
    #[arg(requires = "file")]
    model: Option<PathBuf>,
    /// The rows to score.
    file: Option<PathBuf>,
    /// A column that names the rows, to copy to the output.
    #[arg(long, requires = "file")]
    id: Option<String>,
    /// Where to write, instead of standard output.
    #[arg(long)]
    output: Option<PathBuf>,
}

fn score(model: &AnyModel, rows: Dataset, id: Option<&str>) -> Result<Dataset> {
    let named = id.map_or(Ok(rows.clone()), |id| rows.clone().with_row_name_column(id))?;
    match model {
        AnyModel::Classifier(model) => model.classify(&rows)?.to_table(&named),
        AnyModel::Regressor(model) => model.predict(&rows)?.to_table(&named),
        AnyModel::Clusterer(model) => model.assign(&rows)?.to_table(&named),
        AnyModel::Transformer(model) => model.transform(&named),
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (model, batches): (_, Box<dyn Iterator<Item = _>>) = match options.model.zip(options.file) {
        Some((model, file)) => {
            let model = woodhen::load(model)?;
            let batches = AnyFormat::new().for_inputs(model.as_model().inputs()).batches(file, 100_000)?;
            (model, Box::new(batches))
        }
        None => {
            let (train, test) = HoldOut::stratified(0.03).train_test(&io::datasets::penguins())?;
            (AnyModel::classifier(RandomForest::new().fit(&train)?), Box::new([Ok(test)].into_iter()))
        }
    };
    let scored = batches.map(|rows| score(&model, rows?, options.id.as_deref()));
    match options.output {
        Some(path) => CsvWriter::new().write_batches(path, scored),
        None => CsvWriter::new().write_batches_to(std::io::stdout(), scored),
    }
}
