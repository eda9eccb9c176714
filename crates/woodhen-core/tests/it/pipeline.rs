use std::sync::atomic::Ordering;

use woodhen_core::{ndarray::array, *};

use crate::{assert_fails, steps::*};

#[test]
fn steps_run_in_order_and_keep_their_types() {
    let recipe = Pipeline::new(add(1.0)).then(add(100.0).on(["b"])).then(Repeat("b"));
    let model = recipe.fit(&table()).unwrap();
    assert_eq!(model.prepare(&table()).unwrap().to_array().unwrap(), array![[2.0, 111.0], [3.0, 121.0]]);
    assert_eq!((model.last().1, model.step::<AddModel>().unwrap().amount), ("b", 1.0));
    assert_eq!(model.to_string(), "Pipeline of 3 steps\n\n1. Add 1\n\n2. On \"b\": Add 100\n\n3. Repeat b");

    let boxed = recipe.boxed().boxed().fit(&table()).unwrap();
    assert_eq!(boxed.predict(&table()).unwrap(), [111.0, 121.0]);
    assert!(
        boxed.downcast_ref::<PipelineModel<RepeatModel>>().is_some() && boxed.find::<RepeatModel>().is_some()
    );
}

#[test]
fn the_scorer_serves_a_step_that_takes_only_some_columns() {
    let model = Pipeline::new(add(1.0)).then(Repeat("b")).fit(&table()).unwrap();
    let mut scorer = model.scorer();
    assert_eq!(scorer.predict(&[5.0, 50.0]).unwrap(), 51.0);
    assert_eq!(scorer.predict(&[Value::Missing, "7".into()]).unwrap(), 8.0);
    assert_eq!(scorer.predict_sparse(&[(0, 3.0)]).unwrap(), 1.0);
    assert_fails(
        scorer.predict(&[5.0]),
        "the row has 1 value but the model takes 2, in this order: [\"a\", \"b\"]",
    );
}

#[test]
fn a_common_prefix_is_fitted_once() {
    let (first, second) = (add(1.0), add(0.0));
    let candidates = [(10.0, "a"), (20.0, "a"), (10.0, "b"), (10.0, "absent")].map(|(amount, column)| {
        Pipeline::new(first.clone()).then(Add(amount, second.1.clone())).then(Repeat(column)).boxed()
    });
    let bare = Repeat("a").boxed();
    let mixed = [&candidates[0], &bare, &candidates[1], &candidates[2], &candidates[3]];
    let trials = BoxedRegressor::try_each(&mixed, &table(), &table().select_rows([0]).unwrap());
    let predictions =
        Vec::from_iter(trials.into_iter().map(|trial| trial.ok().map(|trial| trial.prediction[0])));
    assert_eq!(predictions, [Some(12.0), Some(1.0), Some(22.0), Some(21.0), None]);
    assert_eq!([first, second].map(|step| step.1.load(Ordering::Relaxed)), [1, 2]);
}
