//! How far workers agree with each other, beyond chance.

use woodhen_core::{Error, ErrorKind, Result, display::quoted};
use woodhen_kernels::moments::Moment;

use crate::Answers;

/// How far apart two labels are, for [`Answers::krippendorff_alpha`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// All different labels are equally far apart.
    #[default]
    Nominal,
    /// Labels are ranked in the order of [`Answers::classes`].
    Ordinal,
    /// Labels are numbers, and the distance is their squared difference.
    Interval,
}

impl Answers {
    /// Fleiss' kappa: 1 if workers always agree, and 0 if no more than by chance.
    ///
    /// Items with one answer are left out. Each other item counts equally, however many answers it has.
    /// It is an error of kind [`ErrorKind::Undefined`] if those items do not hold two different labels.
    ///
    /// ```
    /// let answers = woodhen_crowd::Answers::from_triples([(1, 1, "a"), (1, 2, "a"), (2, 1, "b"), (2, 2, "b")])?;
    /// assert_eq!(answers.fleiss_kappa()?, 1.0);
    /// # Ok::<(), woodhen_core::Error>(())
    /// ```
    pub fn fleiss_kappa(&self) -> Result<f64> {
        let (mut shares, mut disagreement, mut n_items) = (vec![0.0; self.classes.len()], 0.0, 0.0);
        self.for_each_shared_item(|counts, total| {
            counts.iter().for_each(|&(class, count)| shares[class] += count / total);
            disagreement += unlike_pairs(counts) / (total * (total - 1.0));
            n_items += 1.0;
        });
        let by_chance = unlike_pairs(&Vec::from_iter(shares.into_iter().enumerate())) / n_items;
        beyond_chance("Fleiss' kappa", disagreement, by_chance)
    }

    /// Krippendorff's alpha: 1 if workers always agree, and 0 if no more than by chance.
    ///
    /// Items with one answer are left out, and it is undefined where [`fleiss_kappa`](Self::fleiss_kappa) is.
    pub fn krippendorff_alpha(&self, scale: Scale) -> Result<f64> {
        let mut totals = vec![0.0; self.classes.len()];
        self.for_each_shared_item(|counts, _| {
            counts.iter().for_each(|&(class, count)| totals[class] += count)
        });
        let middle_rank = |below: &mut f64, total: &f64| {
            *below += total;
            Some(*below - total / 2.0)
        };
        let places: Option<Vec<f64>> = match scale {
            Scale::Nominal => None,
            Scale::Ordinal => Some(totals.iter().scan(0.0, middle_rank).collect()),
            Scale::Interval => Some(self.classes.iter().map(|name| as_number(name)).collect::<Result<_>>()?),
        };
        // The mean distance from one answer to each other one, summed over the answers.
        let spread = |counts: &[(usize, f64)], total: f64| {
            let distances =
                places.as_ref().map_or_else(|| unlike_pairs(counts), |at| squared_gaps(counts, at));
            distances / (total - 1.0)
        };
        let mut observed = 0.0;
        self.for_each_shared_item(|counts, total| observed += spread(counts, total));
        let total = totals.iter().sum();
        let by_chance = spread(&Vec::from_iter(totals.iter().copied().enumerate()), total);
        beyond_chance("Krippendorff's alpha", observed, by_chance)
    }

    /// Visits each item that has several answers, with the count of each label given and their total.
    fn for_each_shared_item(&self, mut visit: impl FnMut(&[(usize, f64)], f64)) {
        let (mut labels, mut counts) = (Vec::new(), Vec::new());
        for answers in (0..self.items.len()).map(|item| self.votes.of_item(item)) {
            if answers.len() > 1 {
                labels.clear();
                labels.extend(answers.map(|answer| answer.1));
                labels.sort_unstable();
                counts.clear();
                counts.extend(labels.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as f64)));
                visit(&counts, labels.len() as f64);
            }
        }
    }
}

/// The ordered pairs of answers whose labels differ.
fn unlike_pairs(counts: &[(usize, f64)]) -> f64 {
    let total: f64 = counts.iter().map(|count| count.1).sum();
    counts.iter().map(|(_, count)| count * (total - count)).sum()
}

/// The sum of squared differences over ordered pairs of answers.
fn squared_gaps(counts: &[(usize, f64)], places: &[f64]) -> f64 {
    let mut all = Moment::EMPTY;
    counts.iter().for_each(|&(class, count)| all.merge(&Moment::repeated(places[class], 1, count)));
    2.0 * all.weight() * all.scatter()
}

fn as_number(label: &str) -> Result<f64> {
    label.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| {
        let message =
            format!("the label {} is not a number; use `Scale::Nominal` or `Ordinal`", quoted(label));
        Error::data(message).with_value(label)
    })
}

fn beyond_chance(name: &str, disagreement: f64, by_chance: f64) -> Result<f64> {
    if by_chance > 0.0 && by_chance.is_finite() {
        return Ok(1.0 - disagreement / by_chance);
    }
    let need = "it needs items with several answers, and two different labels among them";
    Err(Error::new(ErrorKind::Undefined, format!("{name} is undefined here; {need}")))
}
