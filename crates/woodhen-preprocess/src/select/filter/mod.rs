//! Choosing columns by a statistic, with no learner.

mod association;
mod linear;
mod mrmr;
mod ranking;
mod relief;

use std::fmt;

pub use ranking::{RankedFeature, Ranking};
pub use relief::ReliefF;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Error, Kind, Model, Result, Training, Transformer,
    display::{number, quoted, write_notes},
    settings,
};

use self::{
    association::{Coded, Crosstab},
    linear::Explained,
    ranking::Measure,
};
use super::kept::{Kept, keeps_columns};
use crate::{
    discretize::MOST_BINS,
    target::{Target, TargetKind, counted_rows},
};

#[derive(Clone, Debug, PartialEq)]
enum Method {
    Variance,
    Pearson,
    AnovaF,
    ChiSquared,
    MutualInformation,
    GainRatio,
    ReliefF(ReliefF),
    Mrmr,
}

/// Ranks the columns by a statistic, and keeps the best few or those past a threshold.
///
/// The constructor chooses the statistic. [`keep`](Self::keep), [`threshold`](Self::threshold) and
/// [`significance`](Self::significance) say what stays: a column must meet all that are set. Missing cells
/// are skipped, and sparse data is never made dense. Unless its constructor says otherwise, a statistic
/// takes a few passes over the stored cells.
///
/// Put it in a pipeline, so that it is refitted inside each fold: choosing on all the rows first finds
/// skill in noise.
///
/// ```
/// use woodhen_core::{Dataset, Transformer};
/// use woodhen_preprocess::FeatureFilter;
///
/// let data = Dataset::from_rows([[5.0, 1.0], [5.0, 2.0], [5.0, 2.0], [5.0, 3.0]])?.with_labels([0, 0, 1, 1])?;
/// let model = FeatureFilter::anova_f().keep(1).fit(&data)?;
/// assert_eq!(model.selected(), [1]);
/// assert_eq!(model.ranking().of("x1")?.score, 2.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "SelectKBest", alias = "SelectFpr", alias = "VarianceThreshold", alias = "Ranker")]
pub struct FeatureFilter {
    method: Method,
    keep: Option<usize>,
    threshold: Option<f64>,
    significance: Option<f64>,
    bins: usize,
    target: Option<TargetKind>,
}

impl FeatureFilter {
    fn new(method: Method) -> Self {
        Self { method, keep: None, threshold: None, significance: None, bins: 10, target: None }
    }

    /// The population variance, which needs no target. For categories it is the chance that two rows
    /// differ. The threshold starts at 0, which drops constant columns.
    pub fn variance() -> Self {
        Self::new(Method::Variance).threshold(0.0)
    }

    /// The size of Pearson's correlation with the target, from 0 to 1, with its p-value. Between numbers
    /// and classes or categories it is the correlation ratio, which is the same thing if there are two.
    #[doc(alias = "r_regression", alias = "correlation")]
    pub fn pearson() -> Self {
        Self::new(Method::Pearson)
    }

    /// The F statistic of a one-way analysis of variance, or of a straight line if both sides are numbers.
    /// Columns are ranked by its p-value, which allows for their different degrees of freedom.
    #[doc(alias = "f_classif", alias = "f_regression")]
    pub fn anova_f() -> Self {
        Self::new(Method::AnovaF)
    }

    /// Pearson's chi-squared test of independence, on the table of categories or [`bins`](Self::bins)
    /// against the target. Columns are ranked by its p-value, so many categories are no advantage.
    #[doc(alias = "chi2")]
    pub fn chi_squared() -> Self {
        Self::new(Method::ChiSquared)
    }

    /// The bits that a column's categories or [`bins`](Self::bins) tell about the target, times the share
    /// of rows in which it is present. It sees any shape of dependence, and favours many categories.
    #[doc(alias = "information_gain", alias = "mutual_info_classif", alias = "mutual_info_regression")]
    pub fn mutual_information() -> Self {
        Self::new(Method::MutualInformation)
    }

    /// Mutual information divided by the column's own entropy, which offsets the advantage of many
    /// categories. Quinlan, "C4.5: programs for machine learning" (1993).
    pub fn gain_ratio() -> Self {
        Self::new(Method::GainRatio)
    }

    /// [`ReliefF`], which finds columns that matter only together.
    pub fn relief_f(settings: ReliefF) -> Self {
        Self::new(Method::ReliefF(settings))
    }

    /// Minimum redundancy, maximum relevance: picks `count` columns in turn, each for its mutual
    /// information with the target less its mean mutual information with those picked before. Only the
    /// picked columns are ranked.
    ///
    /// It takes `count` passes over the cells, and four bytes for each. Peng, Long and Ding, "Feature
    /// selection based on mutual information" (2005).
    pub fn mrmr(count: usize) -> Self {
        Self::new(Method::Mrmr).keep(count)
    }

    /// Keeps at most this many columns. The earlier of two equally good columns wins.
    pub fn keep(self, count: usize) -> Self {
        Self { keep: Some(count), ..self }
    }

    /// Keeps only columns whose score is above this.
    pub fn threshold(self, score: f64) -> Self {
        Self { threshold: Some(score), ..self }
    }

    /// Keeps only columns whose p-value is at most this. It is not corrected for the number of columns.
    pub fn significance(self, level: f64) -> Self {
        Self { significance: Some(level), ..self }
    }

    /// For the statistics that count, the bins of equal frequency into which numeric columns and a numeric
    /// target are put. The default is 10.
    pub fn bins(self, bins: usize) -> Self {
        Self { bins, ..self }
    }

    /// Says how to read the target. Otherwise [`pearson`](Self::pearson) reads any numbers as quantities,
    /// and the others go by the rule of [`TargetKind`].
    pub fn target(self, kind: TargetKind) -> Self {
        Self { target: Some(kind), ..self }
    }

    /// Ranks the columns without choosing any.
    pub fn rank(&self, data: &Dataset) -> Result<Ranking> {
        Ok(self.measure(data)?.1)
    }

    fn check(&self) -> Result<()> {
        settings::at_least("FeatureFilter::keep", self.keep.unwrap_or(1), 1)?;
        settings::finite("FeatureFilter::threshold", self.threshold.unwrap_or(0.0))?;
        settings::share("FeatureFilter::significance", self.significance.unwrap_or(1.0))?;
        settings::between("FeatureFilter::bins", self.bins, 2, MOST_BINS)?;
        if self.significance.is_some()
            && !matches!(self.method, Method::Pearson | Method::AnovaF | Method::ChiSquared)
        {
            let statistic = self.method.name();
            return Err(Error::setting(format!("{statistic} has no p-value; use `keep` or `threshold`")));
        }
        Ok(())
    }

    fn measure(&self, data: &Dataset) -> Result<(Training, Ranking)> {
        self.check()?;
        let training =
            if self.method == Method::Variance { Training::unsupervised(data) } else { counted_rows(data) }?;
        let data = &training.data;
        if let Some((column, _)) = data.non_numeric().find(|(_, kind)| *kind == Kind::Text) {
            let message = "free text has no score; add a `TfIdf` step first, or leave it out with `on`";
            return Err(Error::data(message).in_column(data.names().get(column)));
        }
        let is_quantity =
            self.method == Method::Pearson && data.target().is_some_and(|y| y.kind() == Kind::Numeric);
        let target = || Target::of(data, self.target.or(is_quantity.then_some(TargetKind::Numbers)));
        let counted = |measure: fn(&Crosstab) -> Measure| {
            let target = Coded::target(data, target()?, self.bins)?;
            let target = target.partner(data);
            association::each_coded(data, self.bins, |column| measure(&target.crosstab(&column)))
        };
        let (name, names) = (self.method.name(), data.names().clone());
        let measures = match &self.method {
            Method::Variance => linear::variances(data)?,
            Method::Pearson => linear::measures(data, &target()?, Explained::correlation)?,
            Method::AnovaF => linear::measures(data, &target()?, Explained::f_test)?,
            Method::ChiSquared => counted(Crosstab::chi_squared)?,
            Method::MutualInformation => counted(|table| table.information().into())?,
            Method::GainRatio => counted(|table| table.gain_ratio().into())?,
            Method::ReliefF(relief) => relief.scores(data, &target()?)?.into_iter().map(Into::into).collect(),
            Method::Mrmr => {
                let picks = mrmr::picks(data, target()?, self.bins, self.keep.unwrap_or(usize::MAX))?;
                return Ok((training, Ranking::in_order(name, names, picks)));
            }
        };
        let by_p_value = matches!(self.method, Method::AnovaF | Method::ChiSquared);
        Ok((training, Ranking::sorted(name, names, measures, by_p_value)))
    }
}

impl Method {
    fn name(&self) -> &'static str {
        match self {
            Self::Variance => "variance",
            Self::Pearson => "correlation",
            Self::AnovaF => "ANOVA F",
            Self::ChiSquared => "chi-squared",
            Self::MutualInformation => "mutual information",
            Self::GainRatio => "gain ratio",
            Self::ReliefF(_) => "ReliefF",
            Self::Mrmr => "mRMR",
        }
    }
}

impl Transformer for FeatureFilter {
    type Model = FeatureFilterModel;

    fn fit(&self, data: &Dataset) -> Result<FeatureFilterModel> {
        let (Training { inputs, .. }, ranking) = self.measure(data)?;
        let passes = |(_, measure): &(usize, Measure)| {
            self.threshold.is_none_or(|least| measure.score > least)
                && self.significance.is_none_or(|level| measure.p_value.is_some_and(|p| p <= level))
        };
        let passed = ranking.measures().filter(passes).take(self.keep.unwrap_or(usize::MAX));
        let kept = Kept::new(inputs, passed.map(|(column, _)| column));
        if let (true, Some(best)) = (kept.columns().is_empty(), ranking.iter().next()) {
            let p_value = best.p_value.map_or_else(String::new, |p| format!(" and p-value {}", number(p)));
            let best = format!(
                "{}, has {} {}{p_value}",
                quoted(&best.name),
                ranking.statistic(),
                number(best.score)
            );
            return Err(Error::data(format!(
                "no column passes the filter: the best, {best}; loosen it, or use `keep`"
            )));
        }
        Ok(FeatureFilterModel { kept, ranking })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

/// A fitted [`FeatureFilter`]. It prints its ranking.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeatureFilterModel {
    kept: Kept,
    ranking: Ranking,
}

impl FeatureFilterModel {
    /// The columns, best first, whether or not they were kept.
    pub fn ranking(&self) -> &Ranking {
        &self.ranking
    }

    fn is_sound(&self) -> bool {
        self.kept.is_sound()
    }
}

keeps_columns!(FeatureFilterModel, "woodhen.feature_filter");

impl fmt::Display for FeatureFilterModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = self.ranking.table(Some(&self.kept));
        write!(f, "FeatureFilter by {}: {}\n{table}", self.ranking.statistic(), self.kept.summary())?;
        write_notes(f, &self.notes())
    }
}
