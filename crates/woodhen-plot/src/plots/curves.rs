//! Scores along a number of rows, a setting, or a number of features, clusters or components.

use woodhen_cluster::ChooseClustersModel;
use woodhen_eval::{Curve, CurvePoint, Score};
use woodhen_preprocess::{PcaModel, SelectionModel};

use super::capitalised;
use crate::{
    Figure, Plot,
    draw::{
        axis::{Axis, Scale},
        legend::{Glyph, Key},
        lines::{Guide, Lines, Series},
        palette::Look,
    },
};

const BANDS: &str = "Bands are one standard deviation over the folds.";

/// A place on the axis, a value, and how far its band reaches.
type Sample = (f64, f64, f64);

fn sample(at: f64, score: &Score) -> Sample {
    (at, score.value, score.deviation().unwrap_or(0.0))
}

fn lines(x: &str, y: &str, named: Vec<(&str, Vec<Sample>)>, chosen: Option<(f64, String)>) -> Lines {
    let places = Vec::from_iter(named.iter().take(1).flat_map(|(_, samples)| samples).map(|sample| sample.0));
    let samples = named.iter().flat_map(|(_, samples)| samples);
    let heights = samples.flat_map(|(_, value, spread)| [value - spread, value + spread]);
    let mut chart = Lines {
        x: Axis::around(x, Scale::of_settings(&places), places),
        y: Axis::around(capitalised(y), Scale::Linear, heights),
        series: Vec::new(),
        guide: chosen.map(|(at, label)| (Guide::Vertical(at), label)),
        keys: Vec::new(),
    };
    for (index, (name, mut samples)) in named.into_iter().enumerate() {
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (look, points) = (Look::nth(index), samples.iter().map(|&(at, value, _)| (at, value)).collect());
        let spreads = samples.iter().map(|sample| sample.2).collect();
        chart.series.push(Series { look, points, spreads, marked: true });
        chart.keys.push(Key::new(Glyph::MarkedLine(look), name));
    }
    chart
}

impl Plot for Curve {
    fn plot(&self) -> Figure {
        let samples = |score: fn(&CurvePoint) -> &Score| {
            Vec::from_iter(self.points.iter().map(|point| sample(point.at, score(point))))
        };
        let named = vec![
            ("held-out rows", samples(|point| &point.test)),
            ("training rows", samples(|point| &point.train)),
        ];
        let metric = self.points.first().map_or("score", |point| &point.test.metric);
        let title = format!("{} by {}", capitalised(metric), self.axis);
        Figure::new(title, lines(&self.axis, metric, named, None))
            .caption(format!("A wide gap means overfitting. {BANDS}"))
    }
}

impl Plot for SelectionModel {
    fn plot(&self) -> Figure {
        let samples = self.steps().iter().map(|step| sample(step.n_columns as f64, &step.score)).collect();
        let (metric, kept) = (&self.score().metric, self.selected().len());
        let chosen = Some((kept as f64, format!("{kept} kept")));
        let chart = lines("Features", metric, vec![("best set of that size", samples)], chosen);
        Figure::new(format!("{} by number of features", capitalised(metric)), chart)
            .caption(format!("The scores are optimistic, since they chose the features. {BANDS}"))
    }
}

impl<M> Plot for ChooseClustersModel<M> {
    fn plot(&self) -> Figure {
        let samples =
            self.curve().iter().map(|&(count, score)| (count as f64, score.unwrap_or(f64::NAN), 0.0));
        let criterion = self.criterion().to_string();
        let chosen = Some((self.n_clusters() as f64, format!("{} chosen", self.n_clusters())));
        let chart = lines("Clusters", &criterion, vec![(&criterion, samples.collect())], chosen);
        Figure::new(format!("{} by number of clusters", capitalised(&criterion)), chart)
    }
}

impl Plot for PcaModel {
    fn plot(&self) -> Figure {
        let each = Vec::from_iter(
            (1..).zip(self.explained_variance_ratio()).map(|(at, &share)| (f64::from(at), share, 0.0)),
        );
        let so_far = each.iter().scan(0.0, |sum, &(at, share, _)| {
            *sum += share;
            Some((at, *sum, 0.0))
        });
        let named = vec![("with those before", so_far.collect()), ("alone", each)];
        let chart = Lines { y: Axis::unit("Share of variance"), ..lines("Component", "", named, None) };
        Figure::new("Variance held by the components", chart)
    }
}
