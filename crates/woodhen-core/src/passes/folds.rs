//! Dividing a source's rows into folds.

use serde::{Deserialize, Serialize};

use super::{Pass, Source, view::Stage};
use crate::{Dataset, Error, ErrorKind, FoldColumn, Levels, Result, Splitter, display::counted};

/// The folds of a [`Source`].
#[derive(Clone, Debug)]
pub struct SourceFolds {
    column: FoldColumn,
    names: Levels,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ListFolds(FoldColumn);

impl ListFolds {
    fn within_limit(names: Levels) -> Result<Levels> {
        let most = FoldColumn::MOST_FOLDS;
        if names.len() <= most {
            return Ok(names);
        }
        let cure = "for a column of IDs use `FoldColumn::hashed`";
        Err(Error::new(ErrorKind::Limit, format!("the column makes over {most} folds; {cure}")))
    }
}

impl Pass for ListFolds {
    const TAG: &'static str = "woodhen.list_folds";
    type Answer = Levels;

    fn answer(&self, batch: &Dataset) -> Result<Levels> {
        if batch.groups().is_some() {
            let cure = "keep the groups as a column, and give that to `FoldColumn::hashed`";
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("groups cannot be followed across batches; {cure}"),
            ));
        }
        Self::within_limit(self.0.folds(batch)?.compacted().levels().clone())
    }

    fn merge(&self, ours: &mut Levels, theirs: Levels) -> Result<()> {
        *ours = Self::within_limit(ours.union(&theirs))?;
        Ok(())
    }
}

impl Source {
    /// Finds the folds that `splitter` makes, in one pass. It must be a [`FoldColumn`], since batches may come
    /// in another order each time, and only a row's own cells can say which fold it is in.
    pub fn folds(&self, splitter: &dyn Splitter) -> Result<SourceFolds> {
        let column = splitter.as_fold_column().cloned().ok_or_else(|| {
            let problem = "rows that are read in passes have no positions to deal into folds";
            Error::new(
                ErrorKind::Unsupported,
                format!("{problem}; use `FoldColumn::hashed` on a column of IDs, or `FoldColumn::new`"),
            )
        })?;
        let names = self.ask(ListFolds(column.clone()))?;
        if names.len() < 2 {
            return Err(Error::data(format!(
                "the rows fall into {}; use a column that makes more",
                counted(names.len(), "fold")
            )));
        }
        Ok(SourceFolds { column, names })
    }
}

impl SourceFolds {
    /// The number of folds, which is at least 2.
    pub fn n_folds(&self) -> usize {
        self.names.len()
    }

    /// The training and test rows of one fold of `source`.
    ///
    /// # Panics
    /// If there is no such fold.
    pub fn sources(&self, source: &Source, fold: usize) -> (Source, Source) {
        let side = |tested| {
            source.clone().then(Stage::Fold {
                column: self.column.clone(),
                fold: self.names[fold].clone(),
                tested,
            })
        };
        (side(false), side(true))
    }

    /// All the rows of `source`, without the column that the folds come from.
    pub fn whole(&self, source: &Source) -> Source {
        source.drop_columns([self.column.column().clone()])
    }
}
