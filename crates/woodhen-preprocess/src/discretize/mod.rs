//! Numbers as intervals.

mod chi_merge;
mod fences;
mod frequency;
mod k_means;
mod mdl;
mod model;
mod tally;

use std::fmt;

pub(crate) use frequency::cuts as equal_frequency_cuts;
pub use model::DiscretizeModel;
pub(crate) use model::find_bins;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Result, Training, Transformer,
    display::{counted, number},
    settings,
};
use woodhen_kernels::moments::Moment;

use self::{chi_merge::Stop, tally::Tally};
use crate::{
    numeric::{Cells, NumericColumns},
    target::{Groups, counted_rows},
};

/// The most bins that can be asked for.
pub(crate) const MOST_BINS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Method {
    EqualWidth(usize),
    EqualFrequency(usize),
    KMeans(usize),
    ChiMerge(f64),
    ChiMergeTo(usize),
    Mdl,
}

/// Replaces each numeric column by an ordinal one whose levels are intervals, such as `[2.5, 4)`.
///
/// The constructor chooses where the cuts go. A value on a cut belongs to the interval above it, the outer
/// intervals are unbounded, and equal values are never parted, so a column may get fewer bins than were
/// asked for. Missing cells stay missing, and other columns pass through.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer, TransformerModel, Value};
/// use woodhen_preprocess::Discretize;
///
/// let data = Dataset::from_columns([("age", Column::numeric([20.0, 24.0, 31.0, 49.0, 58.0, 90.0]))])?;
/// let model = Discretize::equal_frequency(2).fit(&data)?;
/// assert_eq!(model.cuts("age")?, [40.0]);
/// assert_eq!(model.transform(&data)?.column("age")?.get(5), Value::Text("[40, inf)"));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "KBinsDiscretizer", alias = "Discretise", alias = "binning")]
pub struct Discretize(Method);

impl Discretize {
    /// Divides each column's range into equal parts, in one pass.
    pub fn equal_width(bins: usize) -> Self {
        Self(Method::EqualWidth(bins))
    }

    /// Gives each bin about the same weight of rows, in at most one sort of each column.
    ///
    /// A value that would overfill a bin counts as just filling one, which leaves the other bins to the
    /// other values. So a column has all its bins if it has that many different values.
    pub fn equal_frequency(bins: usize) -> Self {
        Self(Method::EqualFrequency(bins))
    }

    /// Finds the bins of least squared distance from their means, exactly, and cuts midway between the means.
    ///
    /// For `m` different values it takes at most time `bins * m * log(m)` and memory `bins * m`. The
    /// dynamic programme is that of Wang and Song, "Ckmeans.1d.dp" (2011).
    pub fn k_means(bins: usize) -> Self {
        Self(Method::KMeans(bins))
    }

    /// Starts with a bin for each value, and merges the two neighbours whose classes are most alike until
    /// every pair differs at this significance level of a chi-squared test. A lower level gives fewer bins.
    ///
    /// For `n` rows it takes time `n * (log(n) + classes)` and memory `n * classes`. Many tests are made,
    /// so a large table keeps many bins by chance; [`chi_merge_to`](Self::chi_merge_to) and
    /// [`mdl`](Self::mdl) do not. Kerber, "ChiMerge: discretization of numeric attributes" (1992).
    pub fn chi_merge(significance: f64) -> Self {
        Self(Method::ChiMerge(significance))
    }

    /// Merges as [`chi_merge`](Self::chi_merge) does, until at most this many bins are left.
    pub fn chi_merge_to(bins: usize) -> Self {
        Self(Method::ChiMergeTo(bins))
    }

    /// Cuts where the entropy of the classes falls most, and again on each side, for as long as a cut saves
    /// more bits than it takes to describe. A column that says nothing about the class gets one bin.
    ///
    /// It takes one sort, a short search for each cut, and memory `rows * classes`. Fayyad and Irani,
    /// "Multi-interval discretization of continuous-valued attributes for classification learning" (1993).
    pub fn mdl() -> Self {
        Self(Method::Mdl)
    }
}

impl Method {
    fn check(self) -> Result<()> {
        match self {
            Self::EqualWidth(bins)
            | Self::EqualFrequency(bins)
            | Self::KMeans(bins)
            | Self::ChiMergeTo(bins) => settings::between("the bins of Discretize", bins, 2, MOST_BINS),
            Self::ChiMerge(level) => settings::proper_share("the significance of Discretize", level),
            Self::Mdl => Ok(()),
        }
    }
}

fn equal_width_cuts(range: &Moment, bins: usize) -> Vec<f64> {
    let (low, high, parts) = (range.min(), range.max(), bins as f64);
    let cut = |step: f64| match (high - low) * step {
        reach if reach.is_finite() => low + reach / parts,
        _ => low * (1.0 - step / parts) + high * (step / parts),
    };
    let mut cuts: Vec<f64> = (1..bins).map(|step| cut(step as f64).clamp(low.next_up(), high)).collect();
    cuts.dedup();
    cuts
}

/// A cut that parts two values: their middle, unless no number lies between them.
fn between(low: f64, high: f64) -> f64 {
    low.midpoint(high).max(low.next_up())
}

impl Transformer for Discretize {
    type Model = DiscretizeModel;

    fn fit(&self, data: &Dataset) -> Result<DiscretizeModel> {
        let method = self.0;
        method.check()?;
        let supervised = matches!(method, Method::ChiMerge(_) | Method::ChiMergeTo(_) | Method::Mdl);
        let Training { data, inputs, .. } =
            if supervised { counted_rows(data) } else { Training::unsupervised(data) }?;
        model::check_size(&data)?;
        let labels = supervised.then(|| data.labels()).transpose()?;
        let groups = match &labels {
            Some(labels) => Groups::new(labels.indices(), labels.classes().len(), data.weights()),
            None => Groups::one(&data),
        };
        let columns = NumericColumns::of(&data)?;
        let ranges = columns.moments()?;
        let by_column = |cuts: &(dyn Fn(Cells<'_>) -> Result<Vec<f64>> + Sync)| {
            columns.each("discretising", |at, cells| {
                (!ranges[at].is_constant()).then(|| cuts(cells)).transpose()
            })
        };
        let monitor = data.monitor();
        let most_bins = match method {
            Method::EqualWidth(bins) => bins,
            Method::EqualFrequency(bins) | Method::KMeans(bins) | Method::ChiMergeTo(bins) => {
                bins.min(data.n_rows())
            }
            Method::ChiMerge(_) | Method::Mdl => 1,
        };
        // A bin is a cut and a name.
        let (width, cure) =
            (ranges.iter().filter(|range| !range.is_constant()).count(), "use fewer bins or columns");
        let (what, bytes) = (
            format_args!("{most_bins} bins for each of {width} columns"),
            80.0 * most_bins as f64 * width as f64,
        );
        monitor.check_memory(what, bytes, cure)?;
        let merge =
            |stop| by_column(&|cells| chi_merge::cuts(Tally::by_class(cells, &groups)?, stop, monitor));
        let cuts = match method {
            Method::EqualWidth(bins) => {
                let cuts = |range: &Moment| (!range.is_constant()).then(|| equal_width_cuts(range, bins));
                ranges.iter().map(cuts).collect()
            }
            Method::EqualFrequency(bins) => by_column(&|cells| frequency::cuts(cells, &groups, bins))?,
            Method::KMeans(bins) => {
                by_column(&|cells| k_means::cuts(&Tally::of(cells, &groups)?, bins, monitor))?
            }
            Method::ChiMerge(level) => merge(Stop::Significant(level))?,
            Method::ChiMergeTo(bins) => merge(Stop::Bins(bins))?,
            Method::Mdl => by_column(&|cells| mdl::cuts(&Tally::by_class(cells, &groups)?, monitor))?,
        };
        DiscretizeModel::new(inputs, method, cuts, &ranges, monitor)
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::EqualWidth(bins) => write!(f, "{} of equal width", counted(bins, "bin")),
            Self::EqualFrequency(bins) => write!(f, "{} of equal frequency", counted(bins, "bin")),
            Self::KMeans(bins) => write!(f, "{} by k-means", counted(bins, "bin")),
            Self::ChiMerge(level) => write!(f, "ChiMerge at significance {}", number(level)),
            Self::ChiMergeTo(bins) => write!(f, "ChiMerge to {}", counted(bins, "bin")),
            Self::Mdl => f.write_str("minimum description length"),
        }
    }
}
