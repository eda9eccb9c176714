//! Choosing the number of clusters.

use std::fmt;

use rand::seq::index;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Assigner, Assignments, BoxedClusterModel, ClusterModel, Clusterer, Dataset, Distance, Error,
    ErrorKind, Loadable, Model, Note, Registry, Result, RowAssigner, Saved, Schema,
    display::{Table, counted, number},
    random, settings,
};
use woodhen_eval::metrics::silhouette_by;

use crate::GaussianMixtureModel;

const MAX_CANDIDATES: usize = 1000;
const TAG: &str = "woodhen.chosen_clusters";

/// What [`ChooseClusters`] goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Criterion {
    /// The highest mean silhouette. One cluster has none.
    Silhouette,
    /// The lowest Bayesian information criterion of a Gaussian mixture.
    Bic,
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Bic { "BIC" } else { "silhouette" })
    }
}

/// Fits a clusterer for each of up to 1,000 counts and keeps the best, with the curve of their scores.
///
/// Of equal scores the first wins. The silhouette is measured on the data that this is given, so in a
/// pipeline put it last, after any scaling. It costs one fit for each count, or one in all for a
/// [`Hierarchical`](crate::Hierarchical), and for the silhouette time quadratic in the
/// [`sample`](Self::sample).
///
/// ```
/// use woodhen_cluster::{ChooseClusters, KMeans};
/// use woodhen_core::{Clusterer, Dataset};
///
/// let data = Dataset::from_rows([[0.0], [1.0], [10.0], [11.0], [20.0], [21.0]])?;
/// let chosen = ChooseClusters::by_silhouette(2..=5, KMeans::new).fit(&data)?;
/// assert_eq!((chosen.n_clusters(), chosen.best().inertia(), chosen.curve().len()), (3, 1.5, 4));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Rousseeuw (1987), "Silhouettes"; Schwarz (1978), "Estimating the dimension of a model".
#[derive(Clone, Debug, PartialEq)]
pub struct ChooseClusters<C> {
    candidates: Vec<(usize, C)>,
    criterion: Criterion,
    distance: Distance,
    sample: Option<usize>,
    seed: u64,
}

impl<C: Clusterer> ChooseClusters<C> {
    /// Goes by the silhouette. `make` gives the clusterer for a count.
    pub fn by_silhouette(counts: impl IntoIterator<Item = usize>, make: impl Fn(usize) -> C) -> Self {
        let candidates =
            counts.into_iter().take(MAX_CANDIDATES + 1).map(|count| (count, make(count))).collect();
        Self {
            candidates,
            criterion: Criterion::Silhouette,
            distance: Distance::Euclidean,
            sample: Some(10_000),
            seed: 0,
        }
    }

    /// The silhouette's distance, which should be the clusterer's. The default is Euclidean.
    pub fn distance(self, distance: Distance) -> Self {
        Self { distance, ..self }
    }

    /// Measures the silhouette on at most this many random rows, the same for every count, or with `None`
    /// on all. The default is 10,000.
    pub fn sample(self, rows: impl Into<Option<usize>>) -> Self {
        Self { sample: rows.into(), ..self }
    }

    /// The seed of that sample.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The rows to measure the silhouette on, unless that is all of them.
    fn sampled_rows(&self, data: &Dataset) -> Option<Vec<usize>> {
        let size = self.sample.filter(|_| self.criterion == Criterion::Silhouette)?;
        let rows: Vec<usize> = data.weighted_positions().collect();
        let draw = || {
            index::sample(&mut random::stream(self.seed, 0), rows.len(), size).into_iter().map(|at| rows[at])
        };
        (size < rows.len()).then(|| draw().collect())
    }

    /// Higher is better, whatever the criterion.
    fn merit(&self, model: &C::Model, data: &Dataset, rows: Option<&[usize]>) -> Result<f64> {
        let clusters = model.assignments();
        match (self.criterion, rows) {
            (Criterion::Bic, _) => {
                Ok(-model.find::<GaussianMixtureModel>().expect("only mixtures go by BIC").bic())
            }
            (Criterion::Silhouette, Some(rows)) if clusters.len() == data.n_rows() => {
                let clusters = rows.iter().map(|&row| clusters.as_slice()[row]).collect();
                silhouette_by(&data.select_rows(rows.iter().copied())?, &clusters, self.distance)
            }
            (Criterion::Silhouette, _) => silhouette_by(data, clusters, self.distance),
        }
    }
}

impl<C: Clusterer<Model = GaussianMixtureModel>> ChooseClusters<C> {
    /// Goes by the BIC. `make` gives the mixture for a count.
    pub fn by_bic(counts: impl IntoIterator<Item = usize>, make: impl Fn(usize) -> C) -> Self {
        Self { criterion: Criterion::Bic, ..Self::by_silhouette(counts, make) }
    }
}

impl<C: Clusterer> Clusterer for ChooseClusters<C> {
    type Model = ChooseClustersModel<C::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        let given = if self.candidates.is_empty() { "none" } else { "more" };
        let is_sound = (1..=MAX_CANDIDATES).contains(&self.candidates.len());
        settings::require(
            is_sound,
            "the counts to choose from",
            format_args!("1 to {MAX_CANDIDATES} numbers"),
            given,
        )?;
        self.sample.map_or(Ok(()), |rows| settings::at_least("ChooseClusters::sample", rows, 3))?;
        let (rows, task) =
            (self.sampled_rows(data), data.monitor().task("choosing clusters", self.candidates.len()));
        let (mut curve, mut best) = (Vec::new(), None::<(f64, usize, &C, C::Model)>);
        for (count, candidate) in &self.candidates {
            let model = match &best {
                Some((_, _, earlier, model)) => candidate.fit_after(earlier, model, data)?,
                None => candidate.fit(data)?,
            };
            let merit = match self.merit(&model, data, rows.as_deref()) {
                Err(error) if error.kind() == ErrorKind::Undefined => None,
                merit => Some(merit?),
            };
            curve.push((
                *count,
                merit.map(|merit| if self.criterion == Criterion::Bic { -merit } else { merit }),
            ));
            if let Some(merit) = merit.filter(|&merit| best.as_ref().is_none_or(|best| merit > best.0)) {
                best = Some((merit, *count, candidate, model));
            }
            task.advance(1)?;
        }
        let why = "no count gave a silhouette; try counts from 2 to fewer than the distinct rows";
        let (_, count, _, best) = best.ok_or_else(|| Error::new(ErrorKind::Undefined, why))?;
        let choice = Choice { criterion: self.criterion, count, curve, sampled: rows.map(|rows| rows.len()) };
        Ok(ChooseClustersModel { choice, best })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Choice {
    criterion: Criterion,
    count: usize,
    curve: Vec<(usize, Option<f64>)>,
    sampled: Option<usize>,
}

/// A fitted [`ChooseClusters`]. It acts as its best model.
#[derive(Clone, Debug)]
pub struct ChooseClustersModel<M> {
    choice: Choice,
    best: M,
}

impl<M> ChooseClustersModel<M> {
    /// The count that won.
    pub fn n_clusters(&self) -> usize {
        self.choice.count
    }

    /// Its model.
    pub fn best(&self) -> &M {
        &self.best
    }

    /// Each count with its score, or `None` if it has none.
    pub fn curve(&self) -> &[(usize, Option<f64>)] {
        &self.choice.curve
    }

    /// What the scores are.
    pub fn criterion(&self) -> Criterion {
        self.choice.criterion
    }
}

impl<M: ClusterModel> Model for ChooseClustersModel<M> {
    fn inputs(&self) -> &Schema {
        self.best.inputs()
    }

    fn parts(&self) -> Vec<&dyn Model> {
        vec![&self.best]
    }

    fn own_notes(&self) -> Vec<Note> {
        let sampled = self
            .choice
            .sampled
            .map(|rows| format!("the silhouette is that of {}", counted(rows, "random row")));
        let is_highest =
            self.curve().len() > 1 && self.curve().iter().all(|(count, _)| *count <= self.n_clusters());
        let at_edge = is_highest.then(|| "the highest count won; try higher ones too".to_owned());
        sampled.into_iter().chain(at_edge).map(Note::Other).collect()
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(TAG, &self.choice)?.with_parts(self.parts())
    }
}

impl<M: ClusterModel> ClusterModel for ChooseClustersModel<M> {
    fn assignments(&self) -> &Assignments {
        self.best.assignments()
    }

    fn try_assign(&self, data: &Dataset) -> Result<Assignments> {
        self.best.try_assign(data)
    }

    fn row_assigner(&self) -> RowAssigner<'_> {
        self.best.row_assigner()
    }
}

impl<M: Assigner> Assigner for ChooseClustersModel<M> {}

impl Loadable for ChooseClustersModel<BoxedClusterModel> {
    const TAG: &'static str = TAG;

    fn load(saved: &Saved, registry: &Registry) -> Result<AnyModel> {
        Ok(AnyModel::clusterer(Self {
            choice: saved.state()?,
            best: registry.restore_only_part(saved)?.into_clusterer()?,
        }))
    }
}

impl<M: ClusterModel> fmt::Display for ChooseClustersModel<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |&(count, score): &(usize, Option<f64>)| {
            let mark = if count == self.n_clusters() { "best" } else { "" };
            [count.to_string(), score.map_or("undefined".into(), number), mark.into()]
        };
        let mut table = Table::new(["clusters", &self.criterion().to_string(), ""]);
        write!(f, "{}", table.rows(self.curve().iter().map(line)))?;
        woodhen_core::display::write_notes(f, &self.own_notes())?;
        write!(f, "\n\n{}", self.best)
    }
}
