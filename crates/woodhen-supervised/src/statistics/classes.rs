//! Statistics that are kept for each class or category, and merged by its name.

use serde::{Deserialize, Serialize};
use woodhen_core::{ClassWeights, Labels, Levels, Result, Training};
use woodhen_kernels::moments::{Moment, Moments};

use super::require_fit;

/// The classes of some rows, and the weight of each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ClassTotals {
    pub names: Levels,
    pub totals: Vec<f64>,
    /// The classes that the target could have had.
    declared: Levels,
}

impl ClassTotals {
    pub fn of(training: &Training<Labels>) -> Self {
        let names = training.target.levels().clone();
        let declared = training.data.target().and_then(|target| target.kind().levels().cloned());
        Self { declared: declared.unwrap_or_else(|| names.clone()), names, totals: training.class_totals() }
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn is_consistent(&self) -> bool {
        self.len() > 0 && self.totals.len() == self.len()
    }

    /// The classes of both, and where those of each went.
    pub fn union(&self, other: &Self) -> Result<(Self, Placement)> {
        let (mut names, declared) = (self.names.union(&other.names), self.declared.union(&other.declared));
        if names != self.names && names.iter().all(|name| declared.contains(name)) {
            names = Levels::new(declared.iter().filter(|name| names.contains(name)))?;
        }
        let placement = Placement::new(&self.names, &other.names, &names)?;
        let totals = placement.merge(self.totals.clone(), &other.totals, || 0.0, |a, b| *a += b);
        Ok((Self { names, totals, declared }, placement))
    }

    /// What multiplies each class's weights, and each class's share of the weight after that.
    pub fn factors_and_priors(&self, class_weights: &ClassWeights) -> Result<(Vec<f64>, Vec<f64>)> {
        let factors = class_weights.factors(&self.names, &self.totals, Some(&self.declared))?;
        let weighted = || self.totals.iter().zip(&factors).map(|(total, factor)| total * factor);
        let sum: f64 = weighted().sum();
        let priors = weighted().map(|weight| weight / sum).collect();
        Ok((factors, priors))
    }
}

/// Where the names of two lists stand in their union.
pub(crate) struct Placement {
    ours: Vec<usize>,
    pub theirs: Vec<usize>,
    len: usize,
}

impl Placement {
    pub fn new(ours: &Levels, theirs: &Levels, union: &Levels) -> Result<Self> {
        let place = |names: &Levels| -> Vec<usize> {
            match names == union {
                true => (0..names.len()).collect(),
                false => names.iter().filter_map(|name| union.find(name)).collect(),
            }
        };
        let placement = Self { ours: place(ours), theirs: place(theirs), len: union.len() };
        require_fit((placement.ours.len(), placement.theirs.len()) == (ours.len(), theirs.len()))?;
        Ok(placement)
    }

    /// An item for each name of the union: ours or an `empty` one, with theirs added to it.
    pub fn merge<T>(
        &self,
        ours: Vec<T>,
        theirs: &[T],
        empty: impl Fn() -> T,
        mut add: impl FnMut(&mut T, &T),
    ) -> Vec<T> {
        let mut slots: Vec<Option<T>> = (0..self.len).map(|_| None).collect();
        ours.into_iter().zip(&self.ours).for_each(|(item, &at)| slots[at] = Some(item));
        let mut merged: Vec<T> = slots.into_iter().map(|slot| slot.unwrap_or_else(&empty)).collect();
        theirs.iter().zip(&self.theirs).for_each(|(item, &at)| add(&mut merged[at], item));
        merged
    }

    /// [`merge`](Self::merge) for rows of `width` sums.
    pub fn merge_sums(&self, ours: &mut Vec<Vec<f64>>, theirs: &[Vec<f64>], width: usize) {
        let add = |a: &mut Vec<f64>, b: &Vec<f64>| a.iter_mut().zip(b).for_each(|(a, b)| *a += b);
        *ours = self.merge(std::mem::take(ours), theirs, || vec![0.0; width], add);
    }
}

/// One column's mean and variance over all classes, with their weights multiplied by factors.
pub(crate) struct Spread {
    pub mean: f64,
    /// Zero only if the column is constant or empty.
    pub variance: f64,
    pub is_empty: bool,
}

impl Spread {
    /// `None` if the variance is outside the range of `f64`.
    pub fn of(by_class: &[Moments], column: usize, factors: &[f64]) -> Option<Self> {
        let held =
            || by_class.iter().map(|moments| &moments[column]).zip(factors).filter(|m| m.0.count() > 0);
        let Some((origin, _)) = held().next() else {
            return Some(Self { mean: f64::NAN, variance: 0.0, is_empty: true });
        };
        let sum = |term: &dyn Fn(&Moment) -> f64| held().map(|(m, factor)| factor * term(m)).sum::<f64>();
        let weight = sum(&Moment::weight);
        let shift = sum(&|m| m.weight() * m.mean_minus(origin)) / weight;
        let variance = sum(&|m| m.scatter() + m.weight() * (m.mean_minus(origin) - shift).powi(2)) / weight;
        let constant = held().all(|(m, _)| m.is_constant() && m.min() == origin.min());
        // Room is left for a floor far below the variance.
        (constant || (variance * f64::EPSILON).is_normal()).then(|| Self {
            mean: origin.mean() + shift,
            variance: if constant { 0.0 } else { variance },
            is_empty: false,
        })
    }
}
