//! From each of woodhen's results to a chart.

mod clustering;
mod columns;
mod confusion;
mod curves;
mod groups;
mod plane;
mod predictions;
mod rankings;
mod regions;
mod scores;
mod trees;

pub use columns::{histogram, histograms, scatter_matrix};
pub(crate) use groups::has_classes;
pub use plane::{classes, clusters, scatter};
pub use predictions::residuals;
pub use rankings::{comparison, importances};
pub use regions::decision_regions;
pub use scores::{calibration, precision_recall, roc};
pub use trees::tree;

use crate::draw::text::{amount, count};

/// Says that only some of the things are drawn, if so: "Shown: the best 20 of 96 candidates."
fn shown_of(which: &str, shown: usize, total: usize, noun: &str) -> Option<String> {
    (shown < total).then(|| format!("Shown: the {which} {} of {}.", amount(shown as f64), count(total, noun)))
}

/// One of the library's own phrases, such as a metric's name, as the start of a label.
pub(crate) fn capitalised(phrase: &str) -> String {
    let mut letters = phrase.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
