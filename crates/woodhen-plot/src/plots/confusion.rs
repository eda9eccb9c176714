//! The confusion matrix.

use woodhen_eval::{ClassificationReport, metrics::ConfusionMatrix};

use super::shown_of;
use crate::{
    Figure, Plot,
    draw::matrix::{Cell, MOST_NAMES, Matrix},
};

impl Plot for ClassificationReport {
    fn plot(&self) -> Figure {
        self.confusion_matrix().plot()
    }
}

/// Of more than 40 classes, it shows those that take part in most mistakes.
impl Plot for ConfusionMatrix {
    fn plot(&self) -> Figure {
        let (classes, evidence) = (self.classes(), self.evidence());
        let counts = evidence.class_counts();
        let mistakes = |class: usize| counts[class].false_negatives + counts[class].false_positives;
        let mut shown: Vec<usize> = (0..classes.len()).collect();
        shown.sort_by(|&a, &b| mistakes(b).total_cmp(&mistakes(a)));
        shown.truncate(MOST_NAMES);
        shown.sort_unstable();
        let names: Vec<String> = shown.iter().map(|&class| classes[class].clone()).collect();
        let place = |name: &str| names.iter().position(|shown| shown == name);
        let cells = self.cells().filter(|cell| cell.count > 0.0).filter_map(|cell| {
            let (row, column) = (place(cell.actual)?, place(cell.predicted)?);
            let share = cell.count / counts[shown[row]].actual();
            Some(Cell { row, column, count: cell.count, share, is_right: row == column })
        });
        let chart = Matrix {
            cells: cells.collect(),
            row_title: "True class".into(),
            rows: names.clone(),
            column_title: "Predicted class".into(),
            columns: names,
            right_and_wrong: ["right", "wrong"],
        };
        Figure::new("Confusion matrix", chart)
            .caption("Darker cells hold more of their true class.")
            .remark(shown_of("most confused", shown.len(), classes.len(), "class"))
    }
}
