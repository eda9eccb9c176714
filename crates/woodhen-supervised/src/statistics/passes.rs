//! Gathering statistics from a source.

use woodhen_core::{
    Dataset, Error, Labels, Levels, Result, Source,
    passes::{Catalog, Pass},
};

use super::Statistics;

/// Adds this crate's passes to `catalog`.
pub fn register_passes(catalog: Catalog) -> Catalog {
    crate::trees::register_passes(catalog)
        .register::<crate::bayes::GatherCounts>()
        .register::<crate::discriminant::GatherScatter>()
        .register::<crate::linear::GatherRegression>()
        .register::<crate::linear::GatherSummary>()
        .register::<crate::linear::LogisticPoint>()
}

/// The statistics of the rows of `source` that have a target.
pub(crate) fn gather_from<P: Pass<Answer: Statistics>>(source: &Source, pass: P) -> Result<P::Answer> {
    let (mut statistics, missing_targets) = source.labelled(|rows| rows.ask(pass))?;
    statistics.skip(missing_targets);
    Ok(statistics)
}

/// A batch's labels as positions among the `classes` that an earlier pass found.
pub(crate) fn labels_among(batch: &Dataset, classes: &Levels) -> Result<Labels> {
    batch.labels()?.recoded(classes).map_err(|unknown| {
        let cure = "give a source that reads the same each time";
        let changed =
            Error::data(format!("the rows changed between two passes, as {}; {cure}", unknown.message()));
        unknown.value().into_iter().fold(changed, Error::with_value)
    })
}

/// Defines a pass whose answer is `$statistics::of` a batch and the pass's own field, if it has one.
macro_rules! statistics_pass {
    ($pass:ident $({ $field:ident: $type:ty })?, $tag:literal, $statistics:ty) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(crate) struct $pass {
            $(pub(super) $field: $type)?
        }

        impl woodhen_core::passes::Pass for $pass {
            const TAG: &'static str = $tag;
            type Answer = $statistics;

            fn answer(&self, batch: &Dataset) -> Result<$statistics> {
                <$statistics>::of(batch $(, self.$field)?)
            }

            fn merge(&self, ours: &mut $statistics, theirs: $statistics) -> Result<()> {
                ours.merge(&theirs)
            }
        }
    };
}
pub(crate) use statistics_pass;
