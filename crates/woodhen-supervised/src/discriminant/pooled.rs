//! The covariance that the classes share, and their means in its terms.

use woodhen_core::{ClassWeights, Monitor, Note, Result, display::counted};
use woodhen_kernels::linalg::axpy;

use super::{
    ClassScatter,
    scatter::Detail,
    share::{Evidence, Shrunk},
};
use crate::statistics::{Origin, Spread, Whitening, require_fit, unsquarable};

/// The least variance within classes, as a share of a column's whole variance. It keeps a column that
/// tells the classes apart perfectly.
const VARIANCE_FLOOR: f64 = 1e-9;

/// How far covariances are pulled towards those of uncorrelated columns. It helps when rows are few for
/// the number of columns, and does not depend on the columns' units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shrinkage {
    /// As `Automatic` if there are fewer than two rows for each column that varies, not counting one row
    /// for each class. Otherwise not at all. [`Qda`](super::Qda) asks that of each class.
    #[default]
    IfRowsAreFew,
    /// Not at all.
    None,
    /// By this share, from 0 to 1.
    Fixed(f64),
    /// By the oracle-approximating share for the pooled correlations (Chen, Wiesel, Eldar and Hero, 2010), or by
    /// up to `d / (d + n)` for `n` rows of `d` columns if that should make fewer errors on new rows.
    /// [`Qda`](super::Qda) instead gives each class a share by its rows.
    Automatic,
}

impl From<f64> for Shrinkage {
    fn from(share: f64) -> Self {
        Self::Fixed(share)
    }
}

/// Class weights are known only after the last batch, so they need each class's own scatter.
pub(super) fn detail_for(class_weights: &ClassWeights) -> Detail {
    if *class_weights == ClassWeights::Equal { Detail::Pooled } else { Detail::ByClass }
}

pub(super) struct Pooled {
    pub priors: Vec<f64>,
    pub origin: Origin,
    /// Each column's variance within classes.
    pub variances: Vec<f64>,
    pub shrinkage: f64,
    pub whitening: Whitening,
    /// Each class's mean, measured from the origin and whitened.
    pub centroids: Vec<f64>,
    pub notes: Vec<Note>,
}

impl Pooled {
    pub fn new(
        statistics: &ClassScatter,
        shrinkage: Shrinkage,
        class_weights: &ClassWeights,
        monitor: &Monitor,
    ) -> Result<Self> {
        let ClassScatter { inputs, classes, moments, detail, scatters } = statistics;
        require_fit(
            statistics.is_consistent() && [Detail::ByClass, detail_for(class_weights)].contains(detail),
        )?;
        let (width, (factors, priors)) = (inputs.n_columns(), classes.factors_and_priors(class_weights)?);
        let spread = |column| {
            Spread::of(moments, column, &factors).ok_or_else(|| unsquarable(inputs.names().get(column)))
        };
        let spreads = (0..width).map(spread).collect::<Result<Vec<_>>>()?;
        let weight: f64 = classes.totals.iter().zip(&factors).map(|(total, factor)| total * factor).sum();
        let mut covariances = vec![0.0; width * width];
        for (scatter, factor) in scatters.iter().zip(&factors) {
            monitor.check()?;
            axpy(&mut covariances, factor / weight, &scatter.0);
        }
        let floored =
            |(at, all): (usize, &Spread)| covariances[at * (width + 1)].max(VARIANCE_FLOOR * all.variance);
        let variances: Vec<f64> = spreads.iter().enumerate().map(floored).collect();
        // Weights that average less than 1 would otherwise make a large table look like a few rows.
        let n_rows: usize = moments.iter().map(|class| class[0].count()).sum();
        let observations = classes.totals.iter().sum::<f64>().max(n_rows as f64);
        let n_varying = variances.iter().filter(|&&variance| variance > 0.0).count();
        let has_enough = n_varying < 2 || observations >= (2 * n_varying + classes.len()) as f64;
        let origin = Origin::new(spreads.iter().map(|all| (all.mean, 0.0, all.variance)));
        let offsets = moments
            .iter()
            .flat_map(|class| class.iter().enumerate().map(|(at, rows)| origin.offset(at, rows)));
        let rows_per_weight = observations / classes.totals.iter().sum::<f64>();
        let evidence = Evidence {
            covariances: &covariances,
            variances: &variances,
            means: &offsets.collect::<Vec<_>>(),
            sizes: &classes.totals.iter().map(|total| total * rows_per_weight).collect::<Vec<_>>(),
            priors: &priors,
        };
        let Shrunk { share: shrinkage, whitening, centroids } = match shrinkage {
            Shrinkage::IfRowsAreFew if has_enough => evidence.shrunk(0.0, monitor)?,
            Shrinkage::None => evidence.shrunk(0.0, monitor)?,
            Shrinkage::Fixed(share) => evidence.shrunk(share, monitor)?,
            Shrinkage::Automatic | Shrinkage::IfRowsAreFew => evidence.automatic(monitor)?,
        };
        let notes = Vec::from_iter((whitening.dependent > 0).then(|| {
            let lost = counted(whitening.dependent, "direction");
            let cure = if has_enough { "" } else { "; with so few rows, set a `shrinkage`" };
            Note::Other(format!("left out {lost} with no spread within classes{cure}"))
        }));
        Ok(Self { priors, origin, variances, shrinkage, whitening, centroids, notes })
    }

    pub fn centroid(&self, class: usize) -> &[f64] {
        &self.centroids[class * self.whitening.rank..][..self.whitening.rank]
    }
}

/// The builder methods and the gathering that the discriminants share.
macro_rules! discriminant_settings {
    ($settings:ty, $model:ty, $detail:expr) => {
        impl $settings {
            /// How far covariances are shrunk: a share from 0 to 1, or a [`Shrinkage`]. By default they
            /// are shrunk only if rows are few.
            pub fn shrinkage(self, shrinkage: impl Into<Shrinkage>) -> Self {
                Self { shrinkage: shrinkage.into(), ..self }
            }

            /// How much each class counts.
            pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
                Self { class_weights: class_weights.into(), ..self }
            }
        }

        impl Incremental for $settings {
            type Statistics = ClassScatter;
            type Finished = $model;

            fn gather(&self, batch: &Dataset) -> Result<ClassScatter> {
                ClassScatter::of(batch, $detail(&self.class_weights))
            }

            fn gather_in_passes(&self, source: &woodhen_core::Source) -> Result<ClassScatter> {
                $crate::statistics::gather_from(
                    source,
                    super::GatherScatter { detail: $detail(&self.class_weights) },
                )
            }

            fn finish(&self, statistics: &ClassScatter) -> Result<$model> {
                self.finish_watched(statistics, &Monitor::new())
            }

            fn finish_watched(&self, statistics: &ClassScatter, monitor: &Monitor) -> Result<$model> {
                if let Shrinkage::Fixed(share) = self.shrinkage {
                    woodhen_core::settings::unit_interval(
                        concat!(stringify!($settings), "::shrinkage"),
                        share,
                    )?;
                }
                let pooled = Pooled::new(statistics, self.shrinkage, &self.class_weights, monitor)?;
                self.model(statistics, pooled, monitor)
            }

            fn gathers_like(&self, other: &Self) -> bool {
                $detail(&self.class_weights) == $detail(&other.class_weights)
            }
        }
    };
}
pub(super) use discriminant_settings;
