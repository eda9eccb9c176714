use super::{Row, no_answer};
use crate::{ClusterModel, Result, Schema, Value};

/// Takes a [`Row`] of the model's inputs and returns its cluster, or `None` for noise.
pub type RowAssigner<'a> = Box<dyn FnMut(&Row) -> Result<Option<usize>> + Send + 'a>;

/// Places one row at a time, from [`Assigner::scorer`](crate::Assigner::scorer). It takes rows as
/// [`ClassScorer`](crate::ClassScorer) does.
pub struct ClusterScorer<'a> {
    row: Row,
    routine: RowAssigner<'a>,
}

impl<'a> ClusterScorer<'a> {
    pub(crate) fn new(inputs: &Schema, routine: RowAssigner<'a>) -> Self {
        Self { row: Row::new(inputs), routine }
    }

    /// The row's cluster, or `None` for noise.
    pub fn assign<'v, V: Into<Value<'v>> + Copy>(&mut self, row: &[V]) -> Result<Option<usize>> {
        self.row.fill(row)?;
        (self.routine)(&self.row)
    }

    /// The cluster of a row given as column positions and numbers, all others being zero.
    pub fn assign_sparse(&mut self, cells: &[(usize, f64)]) -> Result<Option<usize>> {
        self.row.fill_sparse(cells)?;
        (self.routine)(&self.row)
    }
}

pub(crate) fn assign_as_table<M: ClusterModel + ?Sized>(model: &M) -> RowAssigner<'_> {
    Box::new(|row| model.try_assign(&row.to_dataset()?)?.iter().next().ok_or_else(no_answer))
}
