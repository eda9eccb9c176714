//! The fitted classifier and regressor.

use std::{fmt, sync::Arc};

use woodhen_core::{
    AnyModel, Classification, ClassifierModel, Dataset, Distance, Levels, Loadable, Model, Probabilities,
    Registry, RegressorModel, Result, RowClassifier, RowRegressor, Saved, Schema,
    display::{listed, write_notes},
};

use super::{Neighbors, memory::Memory, vote::Target};

/// A fitted [`Knn`](super::Knn).
#[derive(Clone, Debug)]
pub struct KnnModel(Arc<Memory>);

/// A fitted [`KnnRegressor`](super::KnnRegressor).
#[derive(Clone, Debug)]
pub struct KnnRegressorModel(Arc<Memory>);

macro_rules! impl_model {
    ($model:ident, $tag:literal, $role:ident, classifies: $classifies:literal) => {
        impl $model {
            pub(super) fn new(memory: Memory) -> Self {
                Self(Arc::new(memory))
            }

            pub(super) fn memory(&self) -> &Memory {
                &self.0
            }

            /// How many neighbours vote, not counting ties.
            pub fn k(&self) -> usize {
                self.0.rule.k
            }

            /// How nearness is measured.
            pub fn distance(&self) -> Distance {
                self.0.space.distance()
            }

            /// How many training rows it remembers.
            pub fn n_rows(&self) -> usize {
                self.0.n_rows()
            }

            /// The training rows that vote on each row of `data`.
            pub fn neighbors(&self, data: &Dataset) -> Result<Neighbors> {
                self.nearest(data, self.k())
            }

            /// The `k` training rows nearest to each row of `data`, and any tied with the last.
            pub fn nearest(&self, data: &Dataset, k: usize) -> Result<Neighbors> {
                Neighbors::find(&self.0, data, k)
            }
        }

        impl Model for $model {
            fn inputs(&self) -> &Schema {
                &self.0.inputs
            }

            fn saved(&self) -> Result<Saved> {
                self.0.saved(Self::TAG)
            }
        }

        impl Loadable for $model {
            const TAG: &'static str = $tag;

            fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
                Ok(AnyModel::$role(Self::new(Memory::load(saved, $classifies)?)))
            }
        }
    };
}
impl_model!(KnnModel, "woodhen.knn", classifier, classifies: true);
impl_model!(KnnRegressorModel, "woodhen.knn_regressor", regressor, classifies: false);

impl KnnModel {
    fn levels(&self) -> &Levels {
        let Target::Classes { classes, .. } = &self.0.voters.target else {
            unreachable!("a classifier has classes")
        };
        classes
    }

    /// Takes the winners out from among the probabilities, in place.
    pub(super) fn classification(&self, mut answers: Vec<f64>) -> Result<Classification> {
        let n_classes = self.levels().len();
        let winners: Vec<u32> =
            answers.chunks_exact(n_classes + 1).map(|answer| answer[n_classes] as u32).collect();
        for row in 0..winners.len() {
            answers.copy_within(row * (n_classes + 1)..row * (n_classes + 1) + n_classes, row * n_classes);
        }
        answers.truncate(winners.len() * n_classes);
        Classification::with_labels(Probabilities::from_rows(self.levels().clone(), answers)?, winners)
    }
}

impl ClassifierModel for KnnModel {
    fn classes(&self) -> &[String] {
        self.levels()
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        self.classification(self.0.answers(&[self.0.rule], data)?)
    }

    fn row_classifier(&self) -> RowClassifier<'_> {
        let (mut routine, mut answer) = (self.0.row_routine(), vec![0.0; self.0.voters.target.answer_len()]);
        Box::new(move |row, probabilities| {
            routine(row, &mut answer)?;
            probabilities.copy_from_slice(&answer[..probabilities.len()]);
            Ok(answer[probabilities.len()] as usize)
        })
    }
}

impl fmt::Display for KnnModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "A vote of {}\nClasses: {}", self.0, listed(self.classes()))?;
        write_notes(f, &self.notes())
    }
}

impl RegressorModel for KnnRegressorModel {
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
        self.0.answers(&[self.0.rule], data)
    }

    fn row_regressor(&self) -> RowRegressor<'_> {
        let (mut routine, mut answer) = (self.0.row_routine(), [0.0]);
        Box::new(move |row| routine(row, &mut answer).map(|()| answer[0]))
    }
}

impl fmt::Display for KnnRegressorModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The mean of {}", self.0)?;
        write_notes(f, &self.notes())
    }
}
