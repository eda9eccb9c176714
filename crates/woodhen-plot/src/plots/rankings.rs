//! Columns by importance, and models by score.

use woodhen_core::Result;
use woodhen_eval::{
    ExperimentResults, GridSearchModel, Importances, Interval, Report, Score, Scored, figure, metrics::Metric,
};
use woodhen_preprocess::FeatureFilterModel;

use super::{capitalised, shown_of};
use crate::{
    Figure, Plot,
    draw::{
        ranking::{Entry, Mark, Ranking},
        text::aligned,
    },
};

const MOST_COLUMNS: usize = 20;
const MOST_CANDIDATES: usize = 12;

/// The 20 greatest of any values of named columns, such as coefficients, as bars. Size counts, not sign.
///
/// ```
/// let figure = woodhen_plot::importances("Coefficient", [("mass", 0.8), ("year", -0.1)]);
/// assert!(figure.to_svg().contains("mass"));
/// ```
pub fn importances<S: AsRef<str>>(measure: &str, columns: impl IntoIterator<Item = (S, f64)>) -> Figure {
    let mut columns = Vec::from_iter(columns.into_iter().filter(|(_, value)| !value.is_nan()));
    columns.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    bars(measure, columns.iter().map(|(name, value)| bar(name.as_ref(), *value)))
}

fn bar(name: &str, value: f64) -> Entry {
    Entry { name: name.to_owned(), value, interval: None, text: String::new(), stands_out: true }
}

fn bars(measure: &str, entries: impl ExactSizeIterator<Item = Entry>) -> Figure {
    let remark = shown_of("top", MOST_COLUMNS, entries.len(), "column");
    let mut entries = Vec::from_iter(entries.take(MOST_COLUMNS));
    let largest =
        entries.iter().map(|entry| entry.value.abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
    entries.iter_mut().for_each(|entry| entry.text = aligned(entry.value, largest));
    let panels = vec![(String::new(), entries)];
    Figure::new("The columns that matter most", Ranking { axis: measure.to_owned(), mark: Mark::Bar, panels })
        .remark(remark)
}

impl Plot for Importances {
    fn plot(&self) -> Figure {
        let entries = self.columns.iter().map(|found| Entry {
            interval: found.deviation.map(|spread| (found.worsening - spread, found.worsening + spread)),
            ..bar(&found.column, found.worsening)
        });
        let has_lines = self.columns.iter().any(|found| found.deviation.is_some());
        bars(&format!("Worsening of {} when shuffled", self.metric), entries)
            .remark(has_lines.then(|| "Lines are one standard deviation over the shuffles.".to_owned()))
    }
}

impl Plot for woodhen_preprocess::Ranking {
    fn plot(&self) -> Figure {
        bars(&capitalised(self.statistic()), self.iter().map(|found| bar(&found.name, found.score)))
    }
}

impl Plot for FeatureFilterModel {
    fn plot(&self) -> Figure {
        let is_kept = |column: usize| self.selected().binary_search(&column).is_ok();
        let entries = self
            .ranking()
            .iter()
            .map(|found| Entry { stands_out: is_kept(found.column), ..bar(&found.name, found.score) });
        bars(&capitalised(self.ranking().statistic()), entries).remark("Blue columns were kept.".to_owned())
    }
}

fn dot(name: &str, score: Option<&Score>, interval: Option<(f64, f64)>) -> Entry {
    let (value, text) = score.map_or((f64::NAN, "failed".into()), |score| (score.value, figure(score.value)));
    Entry { name: name.to_owned(), value, interval, text, stands_out: false }
}

/// The best first and standing out, and failures last.
fn best_first<'a>(
    models: impl Iterator<Item = (&'a str, Option<&'a Score>, Option<Interval>)>,
) -> Vec<Entry> {
    let mut models = Vec::from_iter(models);
    let merit = |score: Option<&Score>| score.map_or(f64::NEG_INFINITY, Score::merit);
    models.sort_by(|a, b| merit(b.1).total_cmp(&merit(a.1)));
    let best = models.first().and_then(|model| model.1).map(Score::merit);
    let entry = |&(name, score, interval): &(&str, Option<&Score>, Option<Interval>)| Entry {
        stands_out: score.is_some() && score.map(Score::merit) == best,
        ..dot(name, score, interval.map(|interval| (interval.low, interval.high)))
    };
    models.iter().map(entry).collect()
}

fn compared(metric: &str, panels: Vec<(String, Vec<Entry>)>) -> Figure {
    Figure::new("Models compared", Ranking { axis: capitalised(metric), mark: Mark::Dot, panels })
        .caption("The best comes first. Lines are 95% confidence intervals.")
}

/// The score of each named report with its 95% confidence interval, the best first.
///
/// To test whether the differences are real, run an [`Experiment`](woodhen_eval::Experiment) and plot that.
pub fn comparison<'a, R: Scored, S: AsRef<str>>(
    reports: impl IntoIterator<Item = (S, &'a Report<R>)>,
    metric: impl Metric<R>,
) -> Result<Figure> {
    let scored = |(name, report): (S, &Report<R>)| {
        Ok((name, report.score(&metric)?, report.interval(&metric, 0.95).ok()))
    };
    let models = reports.into_iter().map(scored).collect::<Result<Vec<_>>>()?;
    let entries =
        best_first(models.iter().map(|(name, score, interval)| (name.as_ref(), Some(score), *interval)));
    Ok(compared(&metric.name(), vec![(String::new(), entries)]))
}

impl<R: Scored> Plot for ExperimentResults<R> {
    fn plot(&self) -> Figure {
        let panel = |(data_set, name): (usize, &String)| {
            let models = self.learners().iter().enumerate().map(|(learner, name)| {
                (
                    name.as_str(),
                    self.score(data_set, learner).ok(),
                    self.interval(data_set, learner, 0.95).ok(),
                )
            });
            (if self.data_sets().len() > 1 { name.clone() } else { String::new() }, best_first(models))
        };
        compared(self.metric(), self.data_sets().iter().enumerate().map(panel).collect())
    }
}

impl<M> Plot for GridSearchModel<M> {
    fn plot(&self) -> Figure {
        let ranking = self.ranking();
        let entries = ranking.iter().take(MOST_CANDIDATES).enumerate().map(|(place, result)| {
            let score = result.score.as_ref().ok();
            let spread = score
                .and_then(|score| Some((score.value - score.deviation()?, score.value + score.deviation()?)));
            Entry { stands_out: place == 0, ..dot(&result.name, score, spread) }
        });
        let metric = ranking
            .iter()
            .find_map(|result| result.score.as_ref().ok())
            .map_or("score", |score| &score.metric);
        let chart = Ranking {
            axis: capitalised(metric),
            mark: Mark::Dot,
            panels: vec![(String::new(), entries.collect())],
        };
        Figure::new("Candidates compared", chart)
            .caption("Lines are one standard deviation over the folds.")
            .remark(shown_of("best", MOST_CANDIDATES, ranking.len(), "candidate"))
    }
}
