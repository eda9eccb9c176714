//! The list of laws.

use crate::{Verdict, bad_input, equivalence, roles, saving, subject::Subject};

macro_rules! laws {
    ($($(#[$doc:meta])* $law:ident => $check:path,)*) => {
        /// One thing that must hold of an estimator. A law about another role holds trivially.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Law {
            $($(#[$doc])* $law,)*
        }

        impl Law {
            /// Every law.
            pub const ALL: &[Law] = &[$(Law::$law),*];

            pub(crate) fn check(self, subject: &Subject<'_>) -> Verdict {
                match self {
                    $(Law::$law => $check(subject),)*
                }
            }
        }
    };
}

laws! {
    /// On easy data, a classifier, regressor or clusterer does far better than chance.
    Learns => roles::learns,
    /// Probabilities add up to 1, and `predict` gives a class of highest probability.
    PredictMatchesProbabilities => roles::predict_matches_probabilities,
    /// A transformer carries the target, weights, groups and row names along, and makes the same columns
    /// when fitting as afterwards.
    CarriesRows => roles::carries_rows,
    /// A clusterer never looks at the target.
    IgnoresTarget => roles::ignores_target,
    /// Hooks that share work between candidates and folds give the plain loop's results.
    SharedWork => roles::shared_work,
    /// One row, as a table or through the scorer, gets the answer that it gets in a batch.
    OneRow => roles::one_row,
    /// The same bits on 1, 2 and 7 threads.
    Threads => equivalence::threads,
    /// Columns and categories are found by name, other columns are ignored, and an absent one is named.
    ColumnsByName => equivalence::columns_by_name,
    /// Renaming the classes, in the same order, only renames the answers.
    RenamedLabels => equivalence::renamed_labels,
    /// Renaming the classes so that their order reverses only renames the answers.
    ClassOrder => equivalence::class_order,
    /// Sparse storage gives the answers of dense storage, in fitting and in predicting.
    Sparse => equivalence::sparse,
    /// `f32` storage gives the answers of the same values as `f64`, to within 1e-4 at least.
    SinglePrecision => equivalence::single_precision,
    /// Row-major, column-major and strided arrays, and selections of rows, give the same bits.
    MemoryLayout => equivalence::memory_layout,
    /// Fitting in passes over uneven batches gives the model of the whole table, unless it is refused as
    /// unsupported. A clusterer may start elsewhere, so it must only find the same groups.
    InPasses => equivalence::in_passes,
    /// A row of weight 0 equals no row.
    ZeroWeight => equivalence::zero_weight,
    /// A row of weight 2 equals the row twice.
    WeightsAsRepetition => equivalence::weights_as_repetition,
    /// A classifier or regressor leaves out rows with no target, and counts them.
    MissingTargets => equivalence::missing_targets,
    /// Adding 2^30 to every number changes no answer.
    LargeOffset => equivalence::large_offset,
    /// Multiplying every number by 2^-30 changes no answer.
    TinyScale => equivalence::tiny_scale,
    /// A loaded model gives the same bits, prints the same and saves the same.
    SaveAndLoad => saving::save_and_load,
    /// A damaged file, even with its checksum repaired, is refused or loads as a model that cannot panic.
    DamagedFiles => saving::damaged_files,
    /// Fitting on no rows is an error, and predicting no rows gives no answers.
    NoRows => bad_input::no_rows,
    /// One row, one class, constant columns and huge numbers give an error or sound answers.
    DegenerateData => bad_input::degenerate_data,
    /// NaN, infinity, empty columns and unseen categories give an error or sound answers.
    UnusualCells => bad_input::unusual_cells,
    /// An unnamed table of another width is refused.
    WrongWidth => bad_input::wrong_width,
    /// A cancelled fit fails as cancelled.
    Cancellation => bad_input::cancellation,
}
