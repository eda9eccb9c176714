use super::Row;
use crate::{Result, Schema};

/// Hands a wrapper's [`Row`] to a model inside it, which may know fewer columns or categories.
#[derive(Debug)]
pub struct RowAdapter(Plan);

#[derive(Debug)]
enum Plan {
    Same,
    Recode(Row),
    /// Each inner column's position in the outer row.
    Pick(Row, Result<Vec<usize>>),
}

impl RowAdapter {
    /// From rows of `outer` to rows of `inner`, whose columns are found by name.
    pub fn new(outer: &Schema, inner: &Schema) -> Self {
        Self(if outer.same_columns(inner) {
            Plan::Same
        } else if outer.names() == inner.names() {
            Plan::Recode(Row::new(inner))
        } else {
            Plan::Pick(
                Row::new(inner),
                inner.names().iter().map(|name| outer.names().position(&name)).collect(),
            )
        })
    }

    /// The row as the inner model takes it.
    #[inline]
    pub fn adapt<'a>(&'a mut self, row: &'a Row) -> Result<&'a Row> {
        match &mut self.0 {
            Plan::Same => Ok(row),
            Plan::Recode(inner) => {
                inner.clear();
                inner.copy_from(row, 0..row.numbers().len(), 0)?;
                Ok(inner)
            }
            Plan::Pick(inner, sources) => {
                inner.clear();
                for (column, &source) in sources.as_ref().map_err(Clone::clone)?.iter().enumerate() {
                    inner.set(column, row.get(source))?;
                }
                Ok(inner)
            }
        }
    }
}
