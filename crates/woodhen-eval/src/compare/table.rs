//! An experiment's results as text, Markdown and CSV.

use std::fmt;

use woodhen_core::{
    Note,
    display::{Table, number, one_line, quoted},
};

use super::{ExperimentResults, Verdict};
use crate::{Scored, score::figure};

impl<R: Scored> ExperimentResults<R> {
    /// The printed table as rows of cells: the header, each data set, the tally, and any mean ranks.
    pub fn table(&self) -> Vec<Vec<String>> {
        let row = |name: &str, cell: &dyn Fn(usize) -> String| {
            [name.to_owned()].into_iter().chain((0..self.learners().len()).map(cell)).collect::<Vec<_>>()
        };
        let mut rows = vec![row(self.metric(), &|learner| self.learners()[learner].clone())];
        rows.extend(
            self.data_sets()
                .iter()
                .enumerate()
                .map(|(data_set, name)| row(name, &|learner| self.cell(data_set, learner))),
        );
        rows.push(row("wins/ties/losses", &|learner| {
            let verdicts =
                || (0..self.data_sets().len()).filter_map(|data_set| self.comparison(data_set, learner));
            let count =
                |verdict: Verdict| verdicts().filter(|found| found.verdict == verdict).count().to_string();
            if learner == 0 {
                String::new()
            } else {
                [Verdict::Win, Verdict::Tie, Verdict::Loss].map(count).join("/")
            }
        }));
        rows.extend(
            self.friedman()
                .map(|test| row("mean rank", &|learner| format!("{:.2}", test.mean_ranks[learner]))),
        );
        rows
    }

    /// The sentences under the table: what the marks mean, Friedman's test, failures, and fits that did
    /// not converge.
    pub fn remarks(&self) -> Vec<String> {
        let (first, level) = (quoted(&self.learners()[0]), self.significance());
        let mut remarks = vec![format!(
            "(+) and (-) mark a learner that is better or worse than {first} by the corrected resampled t-test at {level}, with Holm's adjustment."
        )];
        remarks.extend(
            self.friedman()
                .map(|test| format!("Friedman's test of the ranks: p = {}.", number(test.p_value))),
        );
        for (data_set, learner) in self.places() {
            let place =
                format!("{} on {}", quoted(&self.learners()[learner]), quoted(&self.data_sets()[data_set]));
            match self.report(data_set, learner) {
                Err(error) => remarks.push(format!("{place} failed: {error}")),
                Ok(report) => {
                    let unconverged =
                        report.notes().iter().filter(|note| matches!(note, Note::NotConverged { .. }));
                    remarks.extend(unconverged.map(|note| format!("{place}: {note}")));
                }
            }
        }
        remarks
    }

    /// The table and its remarks as Markdown. Names stay text, whatever they hold.
    pub fn to_markdown(&self) -> String {
        let line = |cells: &Vec<String>| {
            format!("| {} |\n", Vec::from_iter(cells.iter().map(|cell| markdown_text(cell))).join(" | "))
        };
        let mut lines: Vec<String> = self.table().iter().map(line).collect();
        lines.insert(1, format!("|---|{}\n", "---:|".repeat(self.learners().len())));
        lines.extend(self.remarks().iter().map(|remark| format!("\n{}\n", markdown_text(remark))));
        lines.concat()
    }

    /// One CSV row for each data set and learner, with every digit. Names that a spreadsheet would run as
    /// formulas stay text.
    #[cfg(feature = "csv")]
    pub fn to_csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let header = [
            "data_set",
            "learner",
            "metric",
            "score",
            "sd",
            "p_value",
            "adjusted_p_value",
            "verdict",
            "error",
        ];
        let records = self.places().map(|(data_set, learner)| {
            let (score, comparison) = (self.score(data_set, learner), self.comparison(data_set, learner));
            let text = |text: &str| {
                if woodhen_core::display::is_formula(text) { format!("'{text}") } else { text.to_owned() }
            };
            let digits = |value: Option<f64>| value.map(|value| value.to_string()).unwrap_or_default();
            [
                text(&self.data_sets()[data_set]),
                text(&self.learners()[learner]),
                text(self.metric()),
                digits(score.as_ref().ok().map(|score| score.value)),
                digits(score.as_ref().ok().and_then(|score| score.deviation())),
                digits(comparison.map(|found| found.difference.p_value)),
                digits(comparison.map(|found| found.adjusted_p_value)),
                comparison.map(|found| format!("{:?}", found.verdict).to_lowercase()).unwrap_or_default(),
                score.err().map(|error| text(&error.to_string())).unwrap_or_default(),
            ]
        });
        for record in [header.map(String::from)].into_iter().chain(records) {
            writer.write_record(record).expect("memory takes records of one length");
        }
        String::from_utf8(writer.into_inner().expect("memory takes any bytes"))
            .expect("only text was written")
    }

    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.data_sets().len())
            .flat_map(|data_set| (0..self.learners().len()).map(move |learner| (data_set, learner)))
    }

    fn cell(&self, data_set: usize, learner: usize) -> String {
        let Ok(score) = self.score(data_set, learner) else { return "failed".into() };
        let mark = match self.comparison(data_set, learner).map(|found| found.verdict) {
            Some(Verdict::Win) => "(+) ",
            Some(Verdict::Loss) => "(-) ",
            _ => "",
        };
        let spread =
            score.deviation().map(|deviation| format!(" ± {}", figure(deviation))).unwrap_or_default();
        format!("{mark}{}{spread}", figure(score.value))
    }
}

/// Escapes whatever could start emphasis, code, a link, a tag, an entity, mathematics or another cell.
fn markdown_text(text: &str) -> String {
    let escaped = |character: char| {
        "\\`*_[]<>&|~#!$@:".contains(character).then_some('\\').into_iter().chain([character])
    };
    one_line(text).chars().flat_map(escaped).collect::<String>().replace("www.", "www\\.")
}

impl<R: Scored> fmt::Display for ExperimentResults<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.table();
        let mut table = Table::new(&rows[0]);
        rows[1..].iter().for_each(|row| _ = table.row(row));
        write!(f, "{table}\n\n{}", self.remarks().join("\n"))
    }
}
