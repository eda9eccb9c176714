//! Serves a saved pipeline one row at a time, from several threads, as a web service would.

use std::{hint::black_box, thread, time::Instant};

use woodhen::{Loader, Result, prelude::*};

const CALLS: u32 = 20_000;

fn main() -> Result<()> {
    let penguins =
        woodhen::io::datasets::penguins().select_columns(["island", "bill_length_mm", "body_mass_g"])?;
    let bytes = Pipeline::new(Impute::median()).then(RandomForest::new()).fit(&penguins)?.to_bytes()?;

    let model = Loader::new().load_bytes(&bytes)?.into_classifier()?;
    println!("A row is {:?}", model.inputs().names());
    let serve = |row: [Value<'_>; 3]| -> Result<()> {
        // The scorer owns the buffers, so each thread has its own. The model is shared.
        let mut scorer = model.scorer();
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| scorer.predict(black_box(&row)).map(drop))?;
        let each = start.elapsed() / CALLS;
        let (class, probabilities) = scorer.classify(&row)?;
        println!("{}, {}, {}: {class} {probabilities:.2?}, in {each:.1?}", row[0], row[1], row[2]);
        Ok(())
    };
    let requests =
        [["Biscoe".into(), 49.0.into(), 5400.into()], ["Dream".into(), 38.5.into(), Value::Missing]];
    thread::scope(|scope| {
        let threads = requests.map(|row| scope.spawn(move || serve(row)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("serving does not panic"))
    })
}
