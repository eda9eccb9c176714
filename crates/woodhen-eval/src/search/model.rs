//! A search's winner and its table.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Loadable, Model, Note, Registry, Result, Saved, Schema,
    display::{Table, counted, write_notes},
};

use crate::{
    Score,
    score::{figure, figure_or_dash},
    wrappers::{delegate_predictions, rewrap},
};

const TAG: &str = "woodhen.search";

/// How one candidate did in a search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CandidateResult {
    /// Its given name, or the settings in which it differs from the others.
    pub name: String,
    /// Its score, or why it has none.
    pub score: Result<Score, String>,
    /// The training rows behind the score, if successive halving dropped it before the last round.
    pub sample_rows: Option<usize>,
    /// What its fits want the user to know.
    pub notes: Vec<Note>,
}

impl CandidateResult {
    /// Phrases that qualify its score: dropped early, not converged, or undefined on some folds.
    pub fn remarks(&self) -> Vec<String> {
        let unconverged = self.notes.iter().any(|note| matches!(note, Note::NotConverged { .. }));
        let undefined = self.score.as_ref().map_or(0, Score::n_undefined_folds);
        let remarks = [
            self.sample_rows.map(|rows| format!("dropped after training on {rows} rows")),
            unconverged.then(|| "did not converge".into()),
            (undefined > 0).then(|| format!("no value on {}", counted(undefined, "fold"))),
        ];
        remarks.into_iter().flatten().collect()
    }

    pub(super) fn untried(name: String) -> Self {
        Self { name, score: Err(String::new()), sample_rows: None, notes: Vec::new() }
    }

    pub(super) fn record(&mut self, scored: Result<(Score, Vec<Note>)>, sample_rows: Option<usize>) {
        self.sample_rows = sample_rows;
        (self.score, self.notes) = match scored {
            Ok((score, notes)) => (Ok(score), notes),
            Err(error) => (Err(error.to_string()), Vec::new()),
        };
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    best: usize,
    results: Vec<CandidateResult>,
    notes: Vec<Note>,
}

/// A fitted [`GridSearch`](crate::GridSearch). It predicts with the winner, and prints the ranked table.
#[derive(Clone, Debug)]
pub struct GridSearchModel<M> {
    state: State,
    inner: M,
}

impl<M> GridSearchModel<M> {
    pub(super) fn new(winner: M, best: usize, results: Vec<CandidateResult>, notes: Vec<Note>) -> Self {
        Self { state: State { best, results, notes }, inner: winner }
    }

    /// The winner, refitted on all the rows.
    pub fn best(&self) -> &M {
        &self.inner
    }

    /// The winner's position among the candidates.
    pub fn best_index(&self) -> usize {
        self.state.best
    }

    /// How each candidate did, in the order given.
    pub fn results(&self) -> &[CandidateResult] {
        &self.state.results
    }

    /// Each candidate's [`Score::value`] in the order given, with NaN for one that has none.
    pub fn mean_scores(&self) -> Vec<f64> {
        self.results()
            .iter()
            .map(|result| result.score.as_ref().map_or(f64::NAN, |score| score.value))
            .collect()
    }

    /// How each candidate did, best first. Those that went further in successive halving come first.
    pub fn ranking(&self) -> Vec<&CandidateResult> {
        let reach =
            |result: &CandidateResult| (result.score.is_ok(), result.sample_rows.unwrap_or(usize::MAX));
        let merit = |result: &CandidateResult| result.score.as_ref().map_or(0.0, Score::merit);
        let mut ranking: Vec<&CandidateResult> = self.results().iter().collect();
        ranking.sort_by(|a, b| reach(b).cmp(&reach(a)).then(merit(b).total_cmp(&merit(a))));
        ranking
    }
}

impl<M: Model> Model for GridSearchModel<M> {
    fn inputs(&self) -> &Schema {
        self.inner.inputs()
    }

    fn parts(&self) -> Vec<&dyn Model> {
        vec![&self.inner]
    }

    fn own_notes(&self) -> Vec<Note> {
        let mut notes = self.state.notes.clone();
        let mut failures = self.results().iter().filter_map(|result| result.score.as_ref().err());
        if let Some(first) = failures.next() {
            let count = counted(1 + failures.count(), "candidate");
            notes
                .push(Note::Other(format!("{count} of the search had no score, the first because: {first}")));
        }
        notes
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(TAG, &self.state)?.with_parts(self.parts())
    }
}

delegate_predictions!(GridSearchModel);

/// Loads a search of either role.
impl Loadable for GridSearchModel<AnyModel> {
    const TAG: &'static str = TAG;

    fn load(saved: &Saved, registry: &Registry) -> Result<AnyModel> {
        let state: State = saved.state()?;
        saved.require(
            state.results.get(state.best).is_some_and(|best| best.score.is_ok()),
            "a winner with a score",
        )?;
        rewrap!(registry.restore_only_part(saved)?, inner => GridSearchModel { state, inner })
    }
}

impl<M: Model> fmt::Display for GridSearchModel<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let best = &self.results()[self.best_index()];
        let metric = best.score.as_ref().map_or("score", |score| &score.metric);
        writeln!(
            f,
            "Search over {}, won by {}",
            counted(self.results().len(), "candidate"),
            woodhen_core::display::one_line(&best.name)
        )?;
        let rows = self.ranking().into_iter().enumerate().map(|(place, result)| {
            let (value, deviation) = match &result.score {
                Ok(score) => (figure(score.value), figure_or_dash(score.deviation())),
                Err(_) => ("failed".into(), "-".into()),
            };
            [(place + 1).to_string(), value, deviation, result.name.clone(), result.remarks().join("; ")]
        });
        write!(f, "{}", Table::new(["rank", metric, "sd", "candidate", ""]).left(3).left(4).rows(rows))?;
        write!(f, "\nThe winner's score is optimistic; cross-validate the search itself for an honest one.")?;
        write_notes(f, &self.notes())
    }
}
