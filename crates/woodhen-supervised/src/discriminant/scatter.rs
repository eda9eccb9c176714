//! What discriminant analysis gathers from rows.

use serde::{Deserialize, Serialize};
use woodhen_core::{Dataset, Result, Schema, Training, check_dense_copies};
use woodhen_kernels::{
    linalg::axpy,
    moments::{CoMoments, Moments, Products, Rows},
    packed, reduce,
};

use crate::statistics::{ClassTotals, Statistics, check_cells, require_fit, statistics_pass};

statistics_pass!(GatherScatter { detail: Detail }, "woodhen.class_scatter", ClassScatter);

/// Whether each class needs a scatter matrix of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Detail {
    Pooled,
    ByClass,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scatter(#[serde(with = "packed")] pub Vec<f64>);

/// Each class's means and the scatter around them, from which [`Lda`](super::Lda), [`Qda`](super::Qda)
/// and [`LdaProjection`](super::LdaProjection) are fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassScatter {
    pub(super) inputs: Schema,
    pub(super) classes: ClassTotals,
    pub(super) moments: Vec<Moments>,
    pub(super) detail: Detail,
    /// One for each class, or just their sum.
    pub(super) scatters: Vec<Scatter>,
}

impl Detail {
    fn check_size(self, n_classes: usize, width: usize) -> Result<()> {
        let held = if self == Self::Pooled { 8 } else { 8 + 2 * n_classes };
        let cure = "covariances need fewer columns, so add a `Pca` step or use `LogisticRegression`";
        check_dense_copies(held, width, width, cure)
    }
}

impl ClassScatter {
    pub(super) fn of(batch: &Dataset, detail: Detail) -> Result<Self> {
        let training = Training::labelled(batch)?;
        let (data, classes) = (&training.data, ClassTotals::of(&training));
        let (matrix, width) = ([data.matrix()?], data.n_columns());
        // Threads and the factorisation hold several more matrices of this size.
        detail.check_size(classes.len(), width)?;
        let (what, bytes) = (
            format_args!("the means of {} classes", classes.len()),
            96.0 * classes.len() as f64 * width as f64,
        );
        data.monitor().check_memory(what, bytes, "use fewer classes or columns")?;
        let members = training.target.rows_by_class();
        let task = data.monitor().task("discriminant analysis", data.n_rows());
        let of_class = |class: std::ops::Range<usize>| -> Result<_> {
            let rows = Rows::only(&members[class.start]).weighted(data.weights());
            let gathered = CoMoments::of(&matrix, rows, Products::Double, &task)?;
            Ok((vec![gathered.columns().clone()], vec![Scatter(gathered.into_scatter())]))
        };
        let (moments, scatters) = reduce::in_order(classes.len(), 1, of_class, |left, right| {
            let (mut left, right) = (left?, right?);
            left.0.extend(right.0);
            match detail {
                Detail::Pooled => axpy(&mut left.1[0].0, 1.0, &right.1[0].0),
                Detail::ByClass => left.1.extend(right.1),
            }
            Ok(left)
        })?;
        check_cells(data, &matrix[0], &moments)?;
        Ok(Self { inputs: training.inputs, classes, moments, detail, scatters })
    }

    pub(super) fn is_consistent(&self) -> bool {
        let (width, n_classes) = (self.inputs.n_columns(), self.classes.len());
        self.classes.is_consistent()
            && width > 0
            && self.moments.len() == n_classes
            && self.moments.iter().all(|class| class.len() == width)
            && self.scatters.len() == if self.detail == Detail::Pooled { 1 } else { n_classes }
            && self.scatters.iter().all(|scatter| scatter.0.len() == width * width)
    }
}

impl Statistics for ClassScatter {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        require_fit(self.is_consistent() && other.is_consistent() && self.detail == other.detail)?;
        let (inputs, (classes, by_class)) =
            (self.inputs.union(&other.inputs)?, self.classes.union(&other.classes)?);
        let width = inputs.n_columns();
        self.detail.check_size(classes.len(), width)?;
        let add = |ours: &mut Scatter, theirs: &Scatter| axpy(&mut ours.0, 1.0, &theirs.0);
        if self.detail == Detail::Pooled {
            add(&mut self.scatters[0], &other.scatters[0]);
        } else {
            let empty = || Scatter(vec![0.0; width * width]);
            self.scatters = by_class.merge(std::mem::take(&mut self.scatters), &other.scatters, empty, add);
        }
        self.moments =
            by_class.merge(std::mem::take(&mut self.moments), &[], || Moments::empty(width), |_, _| {});
        for (theirs, &class) in other.moments.iter().zip(&by_class.theirs) {
            let scatter = &mut self.scatters[if self.detail == Detail::Pooled { 0 } else { class }];
            self.moments[class].add_gap_scatter(theirs, &mut scatter.0);
            self.moments[class].merge(theirs);
        }
        (self.inputs, self.classes) = (inputs, classes);
        Ok(())
    }

    fn skip(&mut self, missing_targets: usize) {
        self.inputs = self.inputs.clone().with_missing_targets(missing_targets);
    }

    fn size(&self) -> usize {
        let width = self.inputs.n_columns();
        8 * width * (self.scatters.len() * width + 7 * self.moments.len())
    }
}
