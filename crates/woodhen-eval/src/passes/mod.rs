//! Evaluation and cross-validation of rows that are read batch by batch.

mod report;
mod totals;

use std::sync::Arc;

pub use report::TotalsReport;
use serde::{Deserialize, Serialize};
pub(crate) use totals::check_metric;
pub use totals::{ErrorTotals, Totals};
use woodhen_core::{
    Dataset, Model, Note, Registry, Result, Saved, Source, Splitter,
    passes::{Catalog, Pass, Portable, SourceFolds},
    role::{Classify, Learner, Predictor, Regress},
};

use crate::{Scored, metrics::Needs};

/// Adds this crate's passes to `catalog`.
pub fn register_passes(catalog: Catalog) -> Catalog {
    catalog.register::<Test<Classify>>().register::<Test<Regress>>()
}

/// As [`evaluate`](crate::evaluate), in one pass over a source.
pub fn evaluate_in_passes<R: Scored, M: Predictor<R> + Clone>(
    model: &M,
    source: &Source,
) -> Result<TotalsReport<R>> {
    TotalsReport::new(vec![test::<R>(Arc::new(model.clone()), source)?], 0)
}

/// As [`cross_validate`](crate::cross_validate), on a source, with folds from a
/// [`FoldColumn`](woodhen_core::FoldColumn).
///
/// The folds are fitted side by side, so it takes two passes more than the longest of their fits.
pub fn cross_validate_in_passes<R: Scored, L: Learner<R>>(
    learner: &L,
    source: &Source,
    splitter: impl Splitter,
) -> Result<TotalsReport<R>> {
    let run = |rows: &Source| test_all(&[learner], rows, &rows.folds(&splitter)?)?.remove(0);
    let (tests, missing_targets) = source.labelled(run)?;
    TotalsReport::new(tests, missing_targets)
}

/// Cross-validates every candidate on the same folds. One candidate's failure is its own result.
pub(crate) fn report_on_candidates<R: Scored, L: Learner<R>>(
    candidates: &[&L],
    rows: &Source,
    folds: &SourceFolds,
) -> Result<Vec<Result<TotalsReport<R>>>> {
    Ok(test_all(candidates, rows, folds)?.into_iter().map(|tests| TotalsReport::new(tests?, 0)).collect())
}

type FoldTests<R> = Result<Vec<Tested<<R as Scored>::Totals>>>;

fn test_all<R: Scored, L: Learner<R>>(
    candidates: &[&L],
    rows: &Source,
    folds: &SourceFolds,
) -> Result<Vec<FoldTests<R>>> {
    let n_folds = folds.n_folds();
    let task = rows.monitor().task("cross-validation", candidates.len() * n_folds);
    let attempt = |index: usize, rows: &Source| {
        let (train, tested) = folds.sources(rows, index % n_folds);
        let tested = test::<R>(Arc::new(candidates[index / n_folds].learn_in_passes(&train)?), &tested)?;
        task.advance(1).map(|()| tested)
    };
    let mut tests = rows.side_by_side(candidates.len() * n_folds, attempt)?.into_iter();
    // Each candidate takes all its folds, even after one that failed.
    Ok(candidates
        .iter()
        .map(|_| Vec::from_iter(tests.by_ref().take(n_folds)).into_iter().collect())
        .collect())
}

fn test<R: Scored>(model: Arc<dyn Predictor<R>>, source: &Source) -> Result<Tested<R::Totals>> {
    // The model's own count is of its training rows, and would read as if it were of these.
    let own = model.notes().into_iter().filter(|note| !matches!(note, Note::MissingTargets { .. }));
    let mut tested = source.ask(Test(model))?;
    tested.notes.splice(..0, own);
    Ok(tested)
}

struct Test<R: Scored>(Arc<dyn Predictor<R>>);

#[derive(Serialize, Deserialize)]
struct Tested<T> {
    /// `None` if no row has a target.
    totals: Option<T>,
    n_rows: usize,
    missing_targets: usize,
    notes: Vec<Note>,
}

impl<R: Scored> Portable for Test<R> {
    fn pack(&self, tag: &str) -> Result<Saved> {
        Saved::new(tag, &())?.with_parts([&*self.0 as &dyn Model])
    }

    fn unpack(saved: &Saved, registry: &Registry) -> Result<Self> {
        R::Totals::predictor(registry.restore_only_part(saved)?).map(Self)
    }
}

impl<R: Scored> Pass for Test<R> {
    const TAG: &'static str = R::Totals::TAG;
    type Answer = Tested<R::Totals>;

    fn answer(&self, batch: &Dataset) -> Result<Self::Answer> {
        let (data, missing_targets) = self.0.inputs().with_target_of(batch)?.labelled_rows()?;
        let n_rows = data.n_rows();
        if n_rows == 0 {
            return Ok(Tested { totals: None, n_rows, missing_targets, notes: Vec::new() });
        }
        let (truth, rows) = (R::truth(&data)?, Vec::from_iter(0..n_rows));
        let (evidence, mut notes) = R::pair(&truth, &rows, self.0.prediction(&data)?, Needs::Labels)?;
        notes.extend(self.0.inputs().unseen_categories(&data)?);
        Ok(Tested { totals: Some(R::Totals::of(&evidence)), n_rows, missing_targets, notes })
    }

    fn merge(&self, ours: &mut Self::Answer, theirs: Self::Answer) -> Result<()> {
        const MOST_NAMED: usize = 1000;
        (ours.n_rows, ours.missing_targets) =
            (ours.n_rows + theirs.n_rows, ours.missing_targets + theirs.missing_targets);
        ours.notes = Note::merged(ours.notes.drain(..).chain(theirs.notes));
        for note in &mut ours.notes {
            if let Note::UnseenCategories { categories, .. } = note {
                categories.truncate(MOST_NAMED);
            }
        }
        match (&mut ours.totals, theirs.totals) {
            (Some(ours), Some(theirs)) => ours.merge(&theirs)?,
            (ours, theirs) => *ours = ours.take().or(theirs),
        }
        Ok(())
    }
}
