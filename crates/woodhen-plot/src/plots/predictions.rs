//! A regressor's predictions and errors.

use woodhen_eval::RegressionReport;

use super::plane::figure_of;
use crate::{
    Figure, Plot,
    draw::{
        axis::{Axis, Scale},
        lines::Guide,
        scatter::{Groups, Scatter},
    },
};

impl Plot for RegressionReport {
    fn plot(&self) -> Figure {
        let (xs, ys) = (self.evidence().predicted().to_vec(), self.evidence().truth().to_vec());
        let [x, y] = ["Predicted", "True"].map(|which| {
            Axis::around(
                format!("{which} {}", self.target_name()),
                Scale::Linear,
                xs.iter().chain(&ys).copied(),
            )
        });
        let (groups, guide) =
            (Groups::single(xs.len()), Some((Guide::Diagonal, "perfect prediction".into())));
        let chart = Scatter { x, y, xs, ys, groups, guide, regions: None };
        figure_of("True against predicted".into(), "Nearer the diagonal is better.", chart)
    }
}

/// Each row's true value less its predicted one, against the predicted one.
pub fn residuals(report: &RegressionReport) -> Figure {
    let xs = report.evidence().predicted().to_vec();
    let ys: Vec<f64> = (0..xs.len()).map(|row| report.evidence().residual(row)).collect();
    let x = Axis::around(format!("Predicted {}", report.target_name()), Scale::Linear, xs.iter().copied());
    let y = Axis::around("True less predicted", Scale::Linear, ys.iter().flat_map(|&error| [error, -error]));
    let (groups, guide) = (Groups::single(xs.len()), Some((Guide::Horizontal(0.0), "no error".into())));
    let chart = Scatter { x, y, xs, ys, groups, guide, regions: None };
    figure_of("Residuals".into(), "A curve or a funnel is a pattern that the model misses.", chart)
}
