//! The section that describes a table.

use woodhen_core::{ColumnSummary, Contents, Dataset, Kind, display::Table};

use super::Section;
use crate::{
    classes,
    draw::text::{amount, count, percent},
    histogram, histograms,
    plots::has_classes,
};

impl Section {
    /// A table's size, its first 60 columns, its target, [`histograms`], and its rows in two dimensions.
    ///
    /// Columns that look like IDs are marked, and left out of the figures.
    pub fn data(data: &Dataset) -> Self {
        let summary = data.summary();
        let (columns, target) = (Vec::from_iter(summary.columns().take(Table::MAX_ROWS)), summary.target());
        let mut section = Self::new("The data")
            .fact(
                "Rows",
                amount(data.n_rows() as f64),
                if data.weights().is_some() { "weighted" } else { "" },
            )
            .fact("Features", amount(data.n_columns() as f64), kinds(data));
        if columns.len() == data.n_columns() && data.n_rows() * columns.len() > 0 {
            let missing: usize = columns.iter().map(|column| column.missing).sum();
            let gappy = columns.iter().filter(|column| column.missing > 0).count();
            let share = percent(missing as f64 / (data.n_rows() * columns.len()) as f64);
            section = match missing {
                0 => section.fact("Missing cells", "None", ""),
                _ => section.fact("Missing cells", share, format!("in {}", count(gappy, "column"))),
            };
        }
        if let Some(target) = &target {
            let noun = if has_classes(data) { "class" } else { "different value" };
            section = section.fact("Target", &target.name, count(target.distinct, noun));
        }

        let rows = target
            .iter()
            .map(|target| cells(target, " (target)"))
            .chain(columns.iter().map(|column| cells(column, "")));
        let listed = Table::MAX_ROWS - usize::from(target.is_some());
        section = section.table(
            "Columns",
            ["Name", "Kind", "Missing", "Distinct", "Values"],
            rows.take(Table::MAX_ROWS),
        );
        if data.n_columns() > listed {
            section = section.remark(format!("… and {}", count(data.n_columns() - listed, "more column")));
        }

        let ids = columns.iter().enumerate().filter(|(_, column)| column.likely_id).map(|(at, _)| at);
        let drawn =
            data.drop_columns(ids).ok().filter(|rest| rest.n_columns() > 0).unwrap_or_else(|| data.clone());
        let is_all_text =
            drawn.non_numeric().filter(|(_, kind)| *kind == Kind::Text).count() == drawn.n_columns();
        let figures = [
            target.map(|target| ("histogram of the target", histogram(data, &target.name))),
            Some(("view in two dimensions", classes(&drawn))),
            (!is_all_text).then(|| ("histogram of the columns", histograms(&drawn))),
        ];
        section.attempts(figures.into_iter().flatten())
    }
}

/// "4 numeric, 2 categorical".
fn kinds(data: &Dataset) -> String {
    let texts = data.non_numeric().filter(|(_, kind)| *kind == Kind::Text).count();
    let others = data.non_numeric().count();
    let counts = [(data.n_columns() - others, "numeric"), (others - texts, "categorical"), (texts, "text")];
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(present.map(|(count, kind)| format!("{} {kind}", amount(count as f64)))).join(", ")
}

fn cells(column: &ColumnSummary, suffix: &str) -> [String; 5] {
    let kind = if matches!(column.contents, Contents::Dates { .. }) {
        "date".into()
    } else {
        column.kind.to_string()
    };
    let values = format!("{}{}", if column.likely_id { "likely an ID; " } else { "" }, column.contents);
    [
        format!("{}{suffix}", column.name),
        kind,
        amount(column.missing as f64),
        amount(column.distinct as f64),
        values,
    ]
}
