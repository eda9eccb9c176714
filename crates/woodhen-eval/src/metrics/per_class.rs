//! Metrics of one named class, or averaged over classes.

use woodhen_core::{display::quoted, role::Classify, settings};

use super::{ClassCounts, Failure, NO_ROWS, Scale, impl_metric, ratio};
use crate::ClassEvidence;

/// Which classes a metric is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Over {
    Class(String),
    Macro,
    Micro,
    Weighted,
}

impl Over {
    pub fn name(&self, metric: &str) -> String {
        match self {
            Self::Class(class) => format!("{metric} of {}", quoted(class)),
            Self::Macro => format!("macro {metric}"),
            Self::Micro => format!("micro {metric}"),
            Self::Weighted => format!("weighted {metric}"),
        }
    }

    /// The value for one class, for `pooled` classes, or the mean over the classes that `take_part`.
    pub fn apply(
        &self,
        evidence: &ClassEvidence,
        take_part: fn(&ClassCounts) -> bool,
        of_class: impl Fn(usize, &ClassCounts) -> Result<f64, Failure>,
        pooled: impl FnOnce(&[ClassCounts]) -> Result<f64, Failure>,
    ) -> Result<f64, Failure> {
        let counts = evidence.class_counts();
        let weight = match self {
            Self::Class(name) => {
                return evidence
                    .class(name)
                    .map_err(Failure::from)
                    .and_then(|class| of_class(class, &counts[class]));
            }
            Self::Micro => return pooled(&counts),
            Self::Macro => |_: &ClassCounts| 1.0,
            Self::Weighted => ClassCounts::actual,
        };
        let (mut sum, mut total) = (0.0, 0.0);
        for (class, counts) in
            counts.iter().enumerate().filter(|(_, counts)| take_part(counts) && weight(counts) > 0.0)
        {
            sum += weight(counts) * of_class(class, counts)?;
            total += weight(counts);
        }
        ratio(sum, total, NO_ROWS)
    }

    /// For a formula of a class's counts, which has no value for a class that `lacks` something.
    fn of_counts(
        &self,
        evidence: &ClassEvidence,
        take_part: fn(&ClassCounts) -> bool,
        formula: impl Fn(&ClassCounts) -> Option<f64>,
        lacks: &str,
    ) -> Result<f64, Failure> {
        let of_class = |class: usize, counts: &ClassCounts| {
            formula(counts).ok_or_else(|| {
                Failure::Undefined(format!("class {} {lacks}", quoted(&evidence.classes()[class])))
            })
        };
        let pooled = |counts: &[ClassCounts]| {
            let sum = |field: fn(&ClassCounts) -> f64| {
                counts.iter().filter(|class| appears(class)).map(field).sum()
            };
            let all = ClassCounts {
                true_positives: sum(|class| class.true_positives),
                false_positives: sum(|class| class.false_positives),
                false_negatives: sum(|class| class.false_negatives),
                true_negatives: sum(|class| class.true_negatives),
            };
            formula(&all).ok_or_else(|| Failure::Undefined("there are too few rows or classes".into()))
        };
        self.apply(evidence, take_part, of_class, pooled)
    }
}

pub(super) fn occurs(counts: &ClassCounts) -> bool {
    counts.actual() > 0.0
}

fn appears(counts: &ClassCounts) -> bool {
    counts.actual() + counts.predicted() > 0.0
}

/// The four ways to say which classes a metric is about.
macro_rules! over_classes {
    ($metric:ident $(, $field:ident: $default:expr)?) => {
        impl $metric {
            /// With the named class as the positive one, against all the others.
            pub fn of(positive: impl ToString) -> Self {
                Self { over: Over::Class(positive.to_string()) $(, $field: $default)? }
            }

            /// The plain mean over classes.
            pub fn macro_average() -> Self {
                Self { over: Over::Macro $(, $field: $default)? }
            }

            /// With every pair of row and class pooled.
            pub fn micro_average() -> Self {
                Self { over: Over::Micro $(, $field: $default)? }
            }

            /// The mean over classes, each weighted by its true rows.
            pub fn weighted_average() -> Self {
                Self { over: Over::Weighted $(, $field: $default)? }
            }
        }
    };
}
pub(super) use over_classes;

/// The share of the rows predicted to be of a class that are.
///
/// An average has no value if a class that occurs is never predicted: leaving that class out would
/// reward a model for ignoring it.
#[derive(Clone, Debug)]
pub struct Precision {
    over: Over,
}
over_classes!(Precision);
impl_metric!(
    Precision,
    Classify,
    |this, evidence| this.over.name("precision"),
    higher = true,
    Labels,
    Scale::UNIT,
    this.over.of_counts(evidence, appears, ClassCounts::precision, "is never predicted")
);

/// The share of a class's rows that were found, also called sensitivity. Averages are over the classes
/// that occur.
#[derive(Clone, Debug)]
pub struct Recall {
    over: Over,
}
over_classes!(Recall);
impl_metric!(
    Recall,
    Classify,
    |this, evidence| this.over.name("recall"),
    higher = true,
    Labels,
    Scale::UNIT,
    this.over.of_counts(evidence, occurs, ClassCounts::recall, "has no rows")
);

/// The share of the rows outside a class that were not taken for it.
#[derive(Clone, Debug)]
pub struct Specificity {
    over: Over,
}
over_classes!(Specificity);
impl_metric!(
    Specificity,
    Classify,
    |this, evidence| this.over.name("specificity"),
    higher = true,
    Labels,
    Scale::UNIT,
    this.over.of_counts(evidence, appears, ClassCounts::specificity, "has every row")
);

/// The harmonic mean of precision and recall: F1, or F-beta. Averages are of each class's own score,
/// over the classes that are true or predicted of any row.
#[derive(Clone, Debug)]
pub struct FScore {
    over: Over,
    beta: f64,
}
over_classes!(FScore, beta: 1.0);

impl FScore {
    /// Makes recall `beta` times as important as precision. The default is 1.
    pub fn beta(self, beta: f64) -> Self {
        Self { beta, ..self }
    }
}

impl_metric!(
    FScore,
    Classify,
    |this, evidence| this.over.name(&format!("F{}", this.beta)),
    higher = true,
    Labels,
    Scale::UNIT,
    {
        settings::positive("FScore::beta", this.beta)?;
        this.over.of_counts(
            evidence,
            appears,
            |counts| counts.f_score(this.beta),
            "is neither true nor predicted of any row",
        )
    }
);
