//! Trying candidates that differ only in `C` as one model, whose machines are those of each in turn.

use woodhen_core::{Dataset, Model, Note, Result, trial::Trial};

use super::problem::Solution;

/// What to tell the user about these solutions.
pub(super) fn notes(solutions: &[Solution]) -> Vec<Note> {
    let cure = "add a `Standardize` step, lower `c`, or raise `max_iter` or `tolerance`";
    let most = solutions.iter().filter_map(|solution| solution.gave_up_after).max();
    most.map(|iterations| Note::NotConverged {
        model: "the support vector machine".into(),
        iterations,
        cure: cure.into(),
    })
    .into_iter()
    .collect()
}

/// A trial for each prediction of the `stacked` model, with the notes of its own share of `solutions`.
pub(super) fn trials<P>(
    stacked: &dyn Model,
    solutions: &[Solution],
    test: &Dataset,
    predictions: Vec<P>,
) -> Result<Vec<Trial<P>>> {
    let mut common = Trial::new(stacked, test, ())?.notes;
    common.retain(|note| !matches!(note, Note::NotConverged { .. }));
    let shares = solutions.chunks(solutions.len() / predictions.len());
    let trial = |(prediction, own)| Trial { prediction, notes: [common.clone(), notes(own)].concat() };
    Ok(predictions.into_iter().zip(shares).map(trial).collect())
}

/// Runs the candidates together. If that fails it runs each alone, since one may have spoiled the rest.
pub(super) fn together_or_apart<C, T>(
    candidates: &[C],
    run: impl Fn(&[C]) -> Result<Vec<T>>,
) -> Vec<Result<T>> {
    match (candidates.len() > 1).then(|| run(candidates)) {
        Some(Ok(results)) => results.into_iter().map(Ok).collect(),
        _ => candidates.chunks(1).map(|alone| Ok(run(alone)?.swap_remove(0))).collect(),
    }
}
