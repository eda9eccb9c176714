//! The neighbours themselves.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use woodhen_core::{Dataset, Result, check_dense_budget};
use woodhen_kernels::neighbors::{self, Reach};

use super::{Rule, memory::Memory};

/// A training row near some other row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbor {
    /// Its position in the table that was given to `fit`.
    pub row: usize,
    /// How far away it is.
    pub distance: f64,
}

/// The nearest training rows to each of some rows.
///
/// ```
/// use woodhen_core::{Classifier, Dataset, ndarray::array};
/// use woodhen_supervised::knn::{Knn, Neighbor};
///
/// let train = Dataset::from(array![[0.0], [4.0], [9.0]]).with_labels(["a", "b", "b"])?;
/// let neighbors = Knn::new(1).fit(&train)?.neighbors(&Dataset::from(array![[8.0], [2.0]]))?;
/// assert!(neighbors.of(0).eq([Neighbor { row: 2, distance: 1.0 }]));
/// assert!(neighbors.of(1).map(|neighbor| neighbor.row).eq([0, 1]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Neighbors {
    memory: Arc<Memory>,
    /// Many copies of a row stay one entry until they are read.
    found: Vec<Box<[neighbors::Neighbor]>>,
}

impl Neighbors {
    pub(super) fn find(memory: &Arc<Memory>, data: &Dataset, k: usize) -> Result<Self> {
        Rule { k, ..memory.rule }.check(memory.n_rows())?;
        // An entry takes the room of two numbers. Ties can add any number of them.
        let check_room =
            |n_entries| check_dense_budget(n_entries, 2, "ask for the neighbours of fewer rows at a time");
        check_room(data.n_rows().saturating_mul(k))?;
        let (queries, n_entries) = (memory.queries(data)?, AtomicUsize::new(0));
        let task = data.monitor().task("finding neighbours", data.n_rows());
        let found = memory.index.map(&queries, Reach::Nearest(k), &task, |_, found| {
            check_room(n_entries.fetch_add(found.len(), Relaxed) + found.len())
                .map_or(Box::default(), |()| found.into())
        })?;
        check_room(n_entries.into_inner())?;
        Ok(Self { memory: memory.clone(), found })
    }

    /// How many rows were asked about.
    pub fn len(&self) -> usize {
        self.found.len()
    }

    /// Whether no row was asked about.
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// One row's neighbours, nearest first. Ties can make them more than `k`; `take(k)` cuts those off.
    /// A row that was not asked about has none.
    pub fn of(&self, row: usize) -> impl Iterator<Item = Neighbor> + Clone {
        let Memory { index, positions, .. } = &*self.memory;
        self.found.get(row).into_iter().flatten().flat_map(move |found| {
            let distance = index.metric().distance(found.key);
            let position = move |row: u32| positions.get(row as usize).map_or(row, |&position| position);
            index.rows_of(found).iter().map(move |&row| Neighbor { row: position(row) as usize, distance })
        })
    }

    /// Each row's neighbours.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = impl Iterator<Item = Neighbor> + Clone> {
        (0..self.len()).map(|row| self.of(row))
    }
}

impl fmt::Debug for Neighbors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(Vec::from_iter)).finish()
    }
}
