//! The cluster of each row.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{DENSE_BUDGET_BYTES, check_budget};

/// A cluster for each row, counting from 0, or `None` for noise.
///
/// ```
/// use woodhen_core::Assignments;
///
/// let clusters: Assignments = [Some(1), None, Some(0), Some(1)].into_iter().collect();
/// assert_eq!((clusters.sizes()?, clusters.n_noise()), (vec![1, 2], 1));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Assignments(Vec<Option<usize>>);

impl Assignments {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each row's cluster.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<usize>> + Clone {
        self.0.iter().copied()
    }

    /// Each row's cluster.
    pub fn as_slice(&self) -> &[Option<usize>] {
        &self.0
    }

    /// One more than the highest cluster number.
    pub fn n_clusters(&self) -> usize {
        self.iter().flatten().max().map_or(0, |highest| highest.saturating_add(1))
    }

    /// How many rows each cluster has, from 0 to the highest. Fails if that is too high to list.
    pub fn sizes(&self) -> crate::Result<Vec<usize>> {
        let count = self.n_clusters();
        check_budget(
            format_args!("the sizes of {count} clusters"),
            8.0 * count as f64,
            DENSE_BUDGET_BYTES,
            "number them without gaps",
        )?;
        let mut sizes = vec![0; count];
        self.iter().flatten().for_each(|cluster| sizes[cluster] += 1);
        Ok(sizes)
    }

    /// How many rows are in no cluster.
    pub fn n_noise(&self) -> usize {
        self.iter().filter(Option::is_none).count()
    }
}

impl<C: Into<Option<usize>>> FromIterator<C> for Assignments {
    fn from_iter<I: IntoIterator<Item = C>>(clusters: I) -> Self {
        Self(clusters.into_iter().map(Into::into).collect())
    }
}

impl fmt::Debug for Assignments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de> Deserialize<'de> for Assignments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let clusters = Self(Vec::deserialize(deserializer)?);
        match clusters.n_clusters() <= clusters.len() {
            true => Ok(clusters),
            false => Err(serde::de::Error::custom("there are more clusters than rows")),
        }
    }
}
