//! From counts and moments to distributions.

use woodhen_core::{Error, Monitor, Note, Result, Schema};
use woodhen_kernels::{moments::Moments, scoring::Gaussians, watch::pace};

use super::{
    BayesStatistics, NaiveBayes, NaiveBayesModel, Variant, columns,
    model::{Likelihoods, LogTable},
    statistics::{ByClass, Numbers},
};
use crate::statistics::{Spread, require_fit, unsquarable};

impl NaiveBayes {
    pub(super) fn estimate(
        &self,
        statistics: &BayesStatistics,
        monitor: &Monitor,
    ) -> Result<NaiveBayesModel> {
        require_fit(statistics.is_consistent())?;
        let BayesStatistics { inputs, classes, numbers, categories } = statistics;
        let (factors, priors) = classes.factors_and_priors(&self.class_weights)?;
        let mut offsets: Vec<f64> = priors.iter().map(|prior| prior.ln()).collect();
        let mut empty = Vec::new();
        let numbers = match (self.variant, numbers) {
            (Variant::Gaussian, Numbers::Moments(moments)) => {
                self.gaussians(inputs, moments, &factors, &mut empty, monitor)?
            }
            (Variant::Multinomial, Numbers::Counts(counts)) => {
                Likelihoods::Counts(self.log_shares(counts, &factors, monitor)?)
            }
            (Variant::Complement, Numbers::Counts(counts)) => {
                offsets.fill(0.0);
                let mut table = self.log_shares(
                    &complements(counts, &factors, monitor)?,
                    &vec![1.0; factors.len()],
                    monitor,
                )?;
                table.0.iter_mut().for_each(|weight| *weight = -*weight);
                Likelihoods::Counts(table)
            }
            (Variant::Bernoulli, Numbers::Flags { present, missing }) => {
                let table = |of_present: bool| {
                    LogTable::from_fn(present[0].len(), classes.len(), monitor, |column, class| {
                        let seen = (classes.totals[class] - missing[class][column]).max(0.0);
                        let count = present[class][column];
                        let count = if of_present { count } else { (seen - count).max(0.0) };
                        (factors[class] * count + self.smoothing)
                            / (factors[class] * seen + 2.0 * self.smoothing)
                    })
                };
                let absent = table(false)?;
                for row in absent.0.chunks_exact(classes.len()) {
                    offsets.iter_mut().zip(row).for_each(|(offset, term)| *offset += term);
                }
                Likelihoods::Flags { present: table(true)?, absent }
            }
            _ => return Err(Error::data("the statistics were gathered for another kind of naive Bayes")),
        };
        let overflowed = |table: &LogTable| !table.0.iter().all(|entry| entry.is_finite());
        if matches!(&numbers, Likelihoods::Counts(table) if overflowed(table)) {
            return Err(Error::data("the counts are too large to be added up; rescale them"));
        }
        let unfilled = columns::categorical(inputs).zip(categories);
        empty.extend(
            unfilled.filter(|(_, table)| table.iter().flatten().all(|&w| w == 0.0)).map(|(at, _)| at.0),
        );
        let note = |column| Note::EmptyColumn { column: inputs.names().get(column).into_owned() };
        Ok(NaiveBayesModel {
            inputs: inputs.clone(),
            classes: classes.names.clone(),
            variant: self.variant,
            priors,
            offsets,
            numbers,
            categories: categories
                .iter()
                .map(|counts| self.log_shares(counts, &factors, monitor))
                .collect::<Result<_>>()?,
            notes: empty.into_iter().map(note).collect(),
        })
    }

    /// Each entry's smoothed share of its class's counts.
    fn log_shares(&self, counts: &ByClass, factors: &[f64], monitor: &Monitor) -> Result<LogTable> {
        let width = counts[0].len();
        let total = |(row, factor): (&Vec<f64>, &f64)| {
            factor * row.iter().sum::<f64>() + self.smoothing * width as f64
        };
        let totals: Vec<f64> = counts.iter().zip(factors).map(total).collect();
        LogTable::from_fn(width, counts.len(), monitor, |entry, class| {
            (factors[class] * counts[class][entry] + self.smoothing) / totals[class]
        })
    }

    fn gaussians(
        &self,
        inputs: &Schema,
        by_class: &[Moments],
        factors: &[f64],
        empty: &mut Vec<usize>,
        monitor: &Monitor,
    ) -> Result<Likelihoods> {
        let (mut means, mut variances) = (Vec::new(), Vec::new());
        for (at, column) in columns::numeric(inputs).enumerate() {
            pace(monitor, at)?;
            let all =
                Spread::of(by_class, at, factors).ok_or_else(|| unsquarable(inputs.names().get(column)))?;
            empty.extend(all.is_empty.then_some(column));
            for moment in by_class.iter().map(|class| &class[at]) {
                // A class with no values here is taken to be like the rows in general.
                let (mean, variance) = match moment.count() {
                    0 => (all.mean, all.variance),
                    _ => (moment.mean(), moment.variance()),
                };
                means.push(mean);
                variances.push(match all.variance > 0.0 {
                    true => variance.max(self.variance_floor * all.variance).max(f64::MIN_POSITIVE),
                    false => 0.0,
                });
            }
        }
        Ok(Likelihoods::Gaussian(Gaussians::new(by_class.len(), means, variances)))
    }
}

/// For each class, the counts of all the others.
fn complements(counts: &ByClass, factors: &[f64], monitor: &Monitor) -> Result<ByClass> {
    let mut all = vec![0.0; counts[0].len()];
    for (row, factor) in counts.iter().zip(factors) {
        all.iter_mut().zip(row).for_each(|(all, count)| *all += factor * count);
    }
    let others =
        |(row, factor): (&Vec<f64>, &f64)| all.iter().zip(row).map(|(all, own)| all - factor * own).collect();
    counts.iter().zip(factors).map(|class| monitor.check().map(|()| others(class))).collect()
}
