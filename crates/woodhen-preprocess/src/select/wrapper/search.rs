//! The greedy search, one column at a time, in either direction.

use std::{fmt, sync::Arc};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Error, Folds, Note, Result, Task, Training, display::listed, role::Learner, settings,
};
use woodhen_eval::{Score, Scored, Validation, metrics::undefined, score_candidates};

use super::{SelectionModel, SelectionStep};
use crate::select::kept::Kept;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Direction {
    Forward,
    Backward,
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Forward { "ForwardSelection" } else { "BackwardElimination" })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Search<L, R: Scored> {
    pub learner: Arc<L>,
    pub direction: Direction,
    pub validation: Validation<R>,
    pub keep: Option<usize>,
    pub tolerance: f64,
}

/// `columns`, which ascend, with `column` added or removed.
fn toggled(columns: &[usize], column: usize) -> Vec<usize> {
    let mut columns = columns.to_vec();
    match columns.binary_search(&column) {
        Ok(at) => _ = columns.remove(at),
        Err(at) => columns.insert(at, column),
    }
    columns
}

/// What came of trying each column.
#[derive(Default)]
struct Round {
    /// The first of the best columns, with its score and the notes of its fits.
    best: Option<(usize, Score, Vec<Note>)>,
    failures: Vec<(usize, Error)>,
}

impl<L: Learner<R>, R: Scored> Search<L, R> {
    /// Learners, splitters and metrics cannot be compared, so only copies of one search are known to agree.
    pub fn same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.learner, &other.learner)
            && Arc::ptr_eq(&self.validation.splitter, &other.validation.splitter)
            && Arc::ptr_eq(&self.validation.metric, &other.validation.metric)
            && (self.keep, self.tolerance) == (other.keep, other.tolerance)
    }

    pub fn run(&self, data: &Dataset) -> Result<SelectionModel> {
        let (direction, forward) = (self.direction, self.direction == Direction::Forward);
        settings::at_least(&format!("{direction}::keep"), self.keep.unwrap_or(1), 1)?;
        settings::non_negative(&format!("{direction}::tolerance"), self.tolerance)?;
        let Training { data, inputs, .. } = Training::supervised(data)?;
        let (folds, width) = (self.validation.folds(&data)?.0, data.n_columns());
        let goal = self.keep.unwrap_or(if forward { width } else { 1 }).min(width);
        let rounds = if forward { goal } else { width - goal };
        let trials = (width - rounds + 1..=width).fold(0, usize::saturating_add);
        let task = data.monitor().task("selecting features", trials);

        let (mut columns, mut steps, mut notes, mut failures) = (vec![], vec![], vec![], vec![]);
        if !forward {
            columns.extend(0..width);
            let score;
            (score, notes) = self.score(&folds, &columns)?;
            steps.push(SelectionStep { n_columns: width, column: None, score, taken: true });
        }
        let mut record = steps.first().map_or(f64::NEG_INFINITY, |step| step.score.merit());
        for _ in 0..rounds {
            let round = self.round(&folds, &columns, &task)?;
            let Some((column, score, fit_notes)) = round.best else {
                // Without a score, or short of what was asked for, there is no result to give.
                if steps.is_empty() || self.keep.is_some() {
                    return Err(round.failures[0].1.clone());
                }
                failures.extend(round.failures);
                break;
            };
            failures.extend(round.failures);
            let (next, change) = (toggled(&columns, column), score.merit() - record);
            let taken = self.keep.is_some()
                || if forward { change > self.tolerance } else { change >= -self.tolerance };
            record = record.max(score.merit());
            steps.push(SelectionStep { n_columns: next.len(), column: Some(column), score, taken });
            if !taken {
                break;
            }
            (columns, notes) = (next, fit_notes);
        }
        notes.extend(self.failure_note(&data, failures));
        Ok(SelectionModel { kept: Kept::new(inputs, columns), direction, steps, notes })
    }

    fn round(&self, folds: &Folds, columns: &[usize], task: &Task) -> Result<Round> {
        let is_open =
            |column: &usize| columns.binary_search(column).is_ok() == (self.direction == Direction::Backward);
        let open: Vec<usize> = (0..folds.data().n_columns()).filter(is_open).collect();
        let mut round = Round::default();
        // A thread that waits for a fold may start another candidate, so batches bound the memory.
        for batch in open.chunks(16 * rayon::current_num_threads()) {
            let attempt = |&column: &usize| {
                let scored = self.score(folds, &toggled(columns, column));
                task.advance(1).map(|()| (column, scored))
            };
            for (column, scored) in
                batch.par_iter().with_max_len(1).map(attempt).collect::<Result<Vec<_>>>()?
            {
                match scored {
                    Err(error) => round.failures.push((column, error)),
                    Ok((score, _))
                        if round.best.as_ref().is_some_and(|best| best.1.merit() >= score.merit()) => {}
                    Ok((score, notes)) => round.best = Some((column, score, notes)),
                }
            }
        }
        Ok(round)
    }

    fn score(&self, folds: &Folds, columns: &[usize]) -> Result<(Score, Vec<Note>)> {
        let folds = folds.with_data(folds.data().select_columns(columns.iter().copied())?)?;
        let (score, notes) =
            score_candidates(&[&*self.learner], &folds, &self.validation.metric)?.remove(0)?;
        match score.value.is_finite() {
            true => Ok((score, notes)),
            false => Err(undefined(&format!("a finite {}", score.metric), "it is infinite here")),
        }
    }

    fn failure_note(&self, data: &Dataset, mut failures: Vec<(usize, Error)>) -> Option<Note> {
        failures.sort_by_key(|failure| failure.0);
        failures.dedup_by_key(|failure| failure.0);
        let (reason, how) =
            (&failures.first()?.1, if self.direction == Direction::Forward { "with" } else { "without" });
        let columns = listed(failures.iter().map(|failure| data.names().get(failure.0)));
        Some(Note::Other(format!("{} got no score {how} {columns}: {reason}", self.direction)))
    }
}
