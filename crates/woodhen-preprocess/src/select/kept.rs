//! What every selection does once it has chosen.

use serde::{Deserialize, Serialize};
use woodhen_core::{Dataset, Result, RowTransformer, Schema, display::counted};

/// Some of a table's columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Kept {
    pub inputs: Schema,
}

impl Kept {
    pub fn new(inputs: Schema, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { inputs: inputs.needing_only(columns) }
    }

    /// Ascending.
    pub fn columns(&self) -> &[usize] {
        self.inputs.needed().unwrap_or_default()
    }

    pub fn is_sound(&self) -> bool {
        self.inputs.needed().is_some()
    }

    pub fn holds(&self, column: usize) -> bool {
        self.inputs.needs(column)
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = String> {
        self.columns().iter().map(|&column| self.inputs.names().get(column).into_owned())
    }

    pub fn summary(&self) -> String {
        format!("kept {} of {}", self.columns().len(), counted(self.inputs.n_columns(), "column"))
    }

    pub fn transform(&self, data: &Dataset) -> Result<Dataset> {
        self.inputs.align(data)?.select_columns(self.columns().iter().copied())
    }

    pub fn row_transformer(&self) -> RowTransformer<'_> {
        // A wide row of numbers may be sparse, and then costs only its cells that are not zero.
        if self.columns().len() > 256 && self.inputs.non_numeric().is_empty() {
            return Box::new(|row, output| {
                row.non_zero().try_for_each(|(column, number)| {
                    self.columns().binary_search(&column).map_or(Ok(()), |place| output.set(place, number))
                })
            });
        }
        Box::new(|row, output| {
            self.columns()
                .iter()
                .enumerate()
                .try_for_each(|(place, &column)| output.set(place, row.get(column)))
        })
    }
}

/// Makes a saveable transformer of a serialisable type with the field `kept` and the method `is_sound`.
/// Any items that follow go into its `Model` implementation.
macro_rules! keeps_columns {
    ($model:ty, $tag:literal $(, $item:item)*) => {
        impl $model {
            /// The positions of the kept columns in the training table, ascending. They keep that order.
            pub fn selected(&self) -> &[usize] {
                self.kept.columns()
            }

            /// The names of the kept columns, in the same order.
            pub fn selected_names(&self) -> Vec<String> {
                self.kept.names().collect()
            }
        }

        impl woodhen_core::Model for $model {
            fn inputs(&self) -> &woodhen_core::Schema {
                &self.kept.inputs
            }

            fn saved(&self) -> Result<woodhen_core::Saved> {
                woodhen_core::Saved::new($tag, self)
            }

            $($item)*
        }

        impl woodhen_core::Loadable for $model {
            const TAG: &'static str = $tag;

            fn load(saved: &woodhen_core::Saved, _: &woodhen_core::Registry) -> Result<woodhen_core::AnyModel> {
                let model: Self = saved.state()?;
                saved.require(model.is_sound(), "columns that exist")?;
                Ok(woodhen_core::AnyModel::transformer(model))
            }
        }

        impl woodhen_core::TransformerModel for $model {
            fn transform(&self, data: &woodhen_core::Dataset) -> Result<woodhen_core::Dataset> {
                self.kept.transform(data)
            }

            fn row_transformer(&self) -> woodhen_core::RowTransformer<'_> {
                self.kept.row_transformer()
            }
        }
    };
}
pub(super) use keeps_columns;
