//! The sections on an experiment, a search and importances.

use woodhen_core::Model;
use woodhen_eval::{CandidateResult, ExperimentResults, GridSearchModel, Importances, Scored, figure};

use super::Section;
use crate::{Plot, draw::text::count, plots::capitalised};

const MOST_CANDIDATES: usize = 15;

impl Section {
    /// Each learner's score with its interval, the table of significant wins and losses, and any failures.
    pub fn experiment<R: Scored>(results: &ExperimentResults<R>) -> Self {
        // Learners usually outnumber data sets, so they go down the page.
        let mut table = results.table();
        if results.data_sets().len() == 1 {
            // A tally over one data set would only repeat the marks.
            table.truncate(2);
        }
        let column = |at: usize| table.iter().map(move |row| &row[at]);
        let rows = (1..=results.learners().len()).map(column);
        let header = ["Learner"].into_iter().chain(column(0).skip(1).map(String::as_str));
        let title = format!("{}, ± its standard deviation over the folds", capitalised(results.metric()));
        let section = Self::new("Which learner is best").figure(results.plot()).table(title, header, rows);
        results.remarks().into_iter().fold(section, Self::remark)
    }

    /// A search's winner, and the table of its 15 best candidates.
    pub fn search<M: Model>(search: &GridSearchModel<M>) -> Self {
        let (ranking, winner) = (search.ranking(), &search.results()[search.best_index()]);
        let metric = winner.score.as_ref().map_or("Score".into(), |score| capitalised(&score.metric));
        let listed = &ranking[..ranking.len().min(MOST_CANDIDATES)];
        let width = if listed.iter().any(|result| !remarks(result).is_empty()) { 4 } else { 3 };
        let rows = listed.iter().map(|result| {
            let score = result.score.as_ref().ok();
            let value = score.map_or("failed".into(), |score| figure(score.value));
            let deviation = score.and_then(|score| score.deviation()).map_or("-".into(), figure);
            [result.name.clone(), value, deviation, remarks(result)].into_iter().take(width)
        });
        let which = if listed.len() < ranking.len() {
            format!("The best {}", listed.len())
        } else {
            "Best first".into()
        };
        Self::new("Tuning")
            .text(format!("Of {}, the winner is {}.", count(ranking.len(), "candidate"), winner.name))
            .warnings(search.own_notes())
            .table(which, &["Candidate", &metric, "SD over folds", "Remarks"][..width], rows)
            .remark("The winner's score is optimistic, because it was chosen for being the best.")
    }

    /// The columns whose shuffling hurts a model most.
    pub fn importances(importances: &Importances) -> Self {
        let (metric, baseline) = (&importances.metric, figure(importances.baseline));
        let caveat = "Columns that say the same thing hide each other's worth.";
        Self::new("What it relies on")
            .text(format!("With nothing shuffled, {metric} is {baseline}. {caveat}"))
            .figure(importances.plot())
    }
}

fn remarks(result: &CandidateResult) -> String {
    Vec::from_iter(result.score.clone().err().into_iter().chain(result.remarks())).join("; ")
}
