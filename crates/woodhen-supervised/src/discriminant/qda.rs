//! Quadratic discriminant analysis.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    ClassWeights, Classifier, Dataset, Error, Levels, Model, Monitor, Note, Result, Row, Schema,
    display::{Table, listed, number, write_notes},
    ndarray::{Array2, ArrayView2},
};
use woodhen_kernels::moments::Moments;
use woodhen_kernels::{
    linalg::{Cholesky, View, dot, product},
    scoring::Affine,
};

use super::{
    ClassScatter, Shrinkage,
    pooled::{Pooled, discriminant_settings},
    scatter::Detail,
};
use crate::{
    saving::saved_whole,
    scoring::{self, Kept, classify_by_log_scores},
    statistics::{Incremental, Origin, require_fit, share_statistics},
};

/// A class whose variance in some direction is below this share of the pooled one counts as singular.
const SINGULAR: f64 = 1e-10;
/// The share of the pooled covariance that a singular class is given. With much less, the count of its
/// singular directions would outweigh the evidence of a row.
const REPAIR: f64 = 0.1;

/// Quadratic discriminant analysis: the likeliest normal distribution for each class.
///
/// [`shrinkage`](Self::shrinkage) matters most, as every class needs more rows than there are columns. By
/// default, if any class has at most two rows a column or a singular covariance, each class of `m` rows is
/// shrunk by `d / (d + m)`, as if it had one more row for each column. A class that is still singular gets a
/// tenth of the pooled covariance added, with a note.
///
/// For `n` rows, `d` columns and `k` classes, fitting takes `n d² + k d³` time and `k d²` memory, and
/// predicting `k d²` a row. It can go batch by batch through [`Incremental`].
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset};
/// use woodhen_supervised::discriminant::Qda;
///
/// let data = Dataset::from_rows([[-1.0], [1.0], [-9.0], [9.0]])?;
/// let data = data.with_labels(["narrow", "narrow", "wide", "wide"])?;
/// assert_eq!(Qda::new().fit(&data)?.predict(&data)?, ["narrow", "narrow", "wide", "wide"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Friedman, "Regularized discriminant analysis", 1989.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Qda {
    shrinkage: Shrinkage,
    class_weights: ClassWeights,
}

impl Qda {
    /// With no shrinkage, unless a class has few rows or a singular covariance.
    pub fn new() -> Self {
        Self::default()
    }

    fn model(&self, statistics: &ClassScatter, pooled: Pooled, monitor: &Monitor) -> Result<QdaModel> {
        require_fit(statistics.detail == Detail::ByClass)?;
        let width = pooled.variances.iter().filter(|&&variance| variance > 0.0).count() as f64;
        // Weights that average less than 1 would otherwise make a large class look like a few rows.
        let observations = |(total, moments): (&f64, &Moments)| total.max(moments[0].count() as f64);
        let sizes: Vec<f64> =
            statistics.classes.totals.iter().zip(&statistics.moments).map(observations).collect();
        let may_shrink = self.shrinkage == Shrinkage::IfRowsAreFew && width > 1.0;
        let has_small_class = sizes.iter().any(|&size| size <= 2.0 * width);
        if !(self.shrinkage == Shrinkage::Automatic || may_shrink && has_small_class) {
            let shrinkages = vec![pooled.shrinkage; sizes.len()];
            let (model, is_regular) = Self::shrunk(statistics, pooled, shrinkages, monitor)?;
            if is_regular || !may_shrink {
                return Ok(model);
            }
        }
        // Any share above 0 gives a basis that keeps every direction, and the basis cancels from the scores.
        let pooled = Pooled::new(statistics, Shrinkage::Fixed(1.0), &self.class_weights, monitor)?;
        let shrinkages = sizes.iter().map(|size| width / (width + size)).collect();
        Ok(Self::shrunk(statistics, pooled, shrinkages, monitor)?.0)
    }

    /// The model with each class shrunk by its own share, and whether none had to be repaired.
    fn shrunk(
        statistics: &ClassScatter,
        mut pooled: Pooled,
        shrinkages: Vec<f64>,
        monitor: &Monitor,
    ) -> Result<(QdaModel, bool)> {
        let classes = &statistics.classes.names;
        let fitted = shrinkages
            .par_iter()
            .enumerate()
            .map(|(class, &share)| Normal::of(statistics, &pooled, class, share, monitor));
        let (normals, repaired): (Vec<_>, Vec<_>) = fitted.collect::<Result<_>>()?;
        let singular: Vec<&String> =
            classes.iter().zip(repaired).filter(|c| c.1).map(|class| class.0).collect();
        let is_regular = singular.is_empty();
        if !is_regular {
            let cure = "set a `shrinkage` or use `Lda`";
            pooled
                .notes
                .push(Note::Other(format!("the covariance is singular for {}; {cure}", listed(singular))));
        }
        let model = QdaModel {
            inputs: statistics.inputs.clone(),
            classes: classes.clone(),
            normals,
            means: statistics.moments.iter().flat_map(|class| class.means()).collect(),
            priors: pooled.priors,
            shrinkages,
            notes: pooled.notes,
        };
        Ok((model, is_regular))
    }
}

fn by_class(_: &ClassWeights) -> Detail {
    Detail::ByClass
}

discriminant_settings!(Qda, QdaModel, by_class);

impl Classifier for Qda {
    type Model = QdaModel;

    share_statistics!();
}

/// One class's distribution.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Normal {
    whitening: Affine,
    /// The log-score at the mean.
    peak: f64,
}

impl Normal {
    /// The distribution, and whether it had to be repaired.
    fn of(
        statistics: &ClassScatter,
        pooled: &Pooled,
        class: usize,
        shrinkage: f64,
        monitor: &Monitor,
    ) -> Result<(Self, bool)> {
        let (width, rank) = (pooled.whitening.width, pooled.whitening.rank);
        let (origin, log_prior) = (Origin::of(&statistics.moments[class]), pooled.priors[class].ln());
        if rank == 0 {
            return Ok((
                Self { whitening: origin.affine(vec![0.0; width], vec![0.0]), peak: log_prior },
                false,
            ));
        }
        let scale = (1.0 - shrinkage) / statistics.classes.totals[class];
        let mut own: Vec<f64> = statistics.scatters[class].0.iter().map(|scatter| scatter * scale).collect();
        own.iter_mut()
            .step_by(width + 1)
            .zip(&pooled.variances)
            .for_each(|(own, all)| *own += shrinkage * all);
        let half = pooled.whitening.coordinates(&own, width, monitor)?;
        let mut relative =
            product(pooled.whitening.view().t(), View::new(&half, width, rank)).to_vec_watched(monitor)?;
        let regular =
            |factor: &Cholesky| factor.lower().iter().step_by(rank + 1).all(|pivot| pivot * pivot > SINGULAR);
        let (factor, repaired) = match Cholesky::watched(&relative, rank, monitor)?.filter(regular) {
            Some(factor) => (Some(factor), false),
            None => {
                relative.iter_mut().step_by(rank + 1).for_each(|variance| *variance += REPAIR);
                (Cholesky::watched(&relative, rank, monitor)?, true)
            }
        };
        let factor =
            factor.ok_or_else(|| Error::data("the columns are nearly dependent; set a `shrinkage`"))?;
        let mut weights = pooled.whitening.basis.clone();
        factor.solve_lower(&mut weights, monitor)?;
        let peak = log_prior - 0.5 * factor.log_determinant();
        Ok((Self { whitening: origin.affine(weights, vec![0.0; rank]), peak }, repaired))
    }

    fn score(&self, whitened: &[f64]) -> f64 {
        self.peak - 0.5 * dot(whitened, whitened)
    }
}

/// A fitted [`Qda`]. Its ranking scores are log-odds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct QdaModel {
    inputs: Schema,
    classes: Levels,
    normals: Vec<Normal>,
    #[serde(with = "woodhen_kernels::packed")]
    means: Vec<f64>,
    priors: Vec<f64>,
    shrinkages: Vec<f64>,
    notes: Vec<Note>,
}

impl QdaModel {
    /// Each class's (rows) mean in each column.
    pub fn means(&self) -> ArrayView2<'_, f64> {
        scoring::by_output(&self.means, self.inputs.n_columns().max(1)).reversed_axes()
    }

    /// The inverse of the covariance matrix of the named class, if there is one.
    pub fn precision(&self, class: &str) -> Option<Array2<f64>> {
        let whitening = &self.normals[self.classes.find(class)?].whitening;
        let (width, rank) = whitening.shape();
        let weights = View::new(whitening.weights(), width, rank);
        Array2::from_shape_vec((width, width), product(weights, weights.t()).to_vec()).ok()
    }

    /// Each class's share of the training weight.
    pub fn priors(&self) -> &[f64] {
        &self.priors
    }

    /// The share by which each class's covariances were shrunk.
    pub fn shrinkages(&self) -> &[f64] {
        &self.shrinkages
    }

    fn rank(&self) -> usize {
        self.normals[0].whitening.shape().1
    }

    fn is_consistent(&self) -> bool {
        let (width, n_classes) = (self.inputs.n_columns(), self.classes.len());
        n_classes > 0
            && self.shrinkages.len() == n_classes
            && [self.normals.len(), self.priors.len(), self.means.len()]
                == [n_classes, n_classes, width * n_classes]
            && self.normals.iter().all(|normal| normal.whitening.shape() == (width, self.rank()))
    }

    fn log_scores<K: Kept>(&self, data: &Dataset) -> Result<Vec<K>> {
        let (matrix, n_classes) = (self.inputs.align(data)?.finite_matrix()?, self.classes.len());
        scoring::by_tiles(data, n_classes, n_classes * matrix.n_columns() * self.rank(), |rows, scores| {
            let mut whitened = vec![0.0; rows.len() * self.rank()];
            for (class, normal) in self.normals.iter().enumerate() {
                normal.whitening.write_rows(&matrix, rows.clone(), &mut whitened);
                let pairs = scores.chunks_exact_mut(n_classes).zip(whitened.chunks_exact(self.rank()));
                pairs.for_each(|(scores, whitened)| scores[class] = normal.score(whitened));
            }
        })
    }

    fn row_scorer(&self) -> impl FnMut(&Row, &mut [f64]) -> Result<()> + Send {
        let mut whitened = vec![0.0; self.rank()];
        move |row, scores| {
            scores.iter_mut().zip(&self.normals).try_for_each(|(score, normal)| {
                scoring::affine_row(&normal.whitening, row, &mut whitened)
                    .map(|()| *score = normal.score(&whitened))
            })
        }
    }
}

classify_by_log_scores!(QdaModel);
saved_whole!(QdaModel, classifier, "woodhen.qda");

impl fmt::Display for QdaModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line =
            |name: &str, cells: Vec<f64>| [name.to_owned()].into_iter().chain(cells.into_iter().map(number));
        let mut table = Table::new([""].into_iter().chain(self.classes.iter().map(String::as_str)));
        table.row(line("(prior)", self.priors.clone()));
        table.row(line("(shrinkage)", self.shrinkages.clone()));
        table.rows(
            self.inputs
                .names()
                .iter()
                .enumerate()
                .map(|(at, name)| line(&name, self.means().column(at).to_vec())),
        );
        write!(f, "Quadratic discriminants, with these means\n{table}")?;
        write_notes(f, &self.notes())
    }
}
