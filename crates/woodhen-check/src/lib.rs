//! The laws that every [woodhen](https://docs.rs/woodhen) estimator obeys, as one call, so that you can
//! hold your own estimators to them too.
//!
//! ```
//! use woodhen_check::{Inputs, Law, Laws};
//! use woodhen_core::Classifier;
//!
//! fn check(forest: &impl Classifier) {
//!     Laws::new()
//!         .inputs(Inputs::Mixed)
//!         .except(Law::SaveAndLoad, "it holds a closure")
//!         .except(Law::WeightsAsRepetition, "the bootstrap honours weights only in expectation")
//!         .check_classifier(forest)
//!         .unwrap();
//! }
//! ```

mod bad_input;
mod close;
mod equivalence;
mod law;
mod outcome;
mod roles;
mod sample;
mod saving;
mod subject;

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
};

pub use close::{assert_close, assert_within};
pub use law::Law;
pub use sample::Inputs;
use subject::{Settings, Subject};
use woodhen_core::{Classifier, Clusterer, Loadable, Registry, Regressor, Transformer};

/// The laws that apply to one estimator, and the data to try them on. All apply until excepted.
#[derive(Clone, Debug)]
pub struct Laws {
    inputs: Inputs,
    tolerance: f64,
    large_rows: usize,
    registry: Registry,
    excepted: Vec<Law>,
}

impl Default for Laws {
    fn default() -> Self {
        Self::new()
    }
}

impl Laws {
    /// Every law, on numeric data, with a tolerance of 1e-7.
    pub fn new() -> Self {
        Self {
            inputs: Inputs::Numeric,
            tolerance: 1e-7,
            large_rows: 1200,
            registry: Registry::new(),
            excepted: vec![],
        }
    }

    /// The kind of table to try. Check an estimator once for each kind that it takes.
    pub fn inputs(self, inputs: Inputs) -> Self {
        Self { inputs, ..self }
    }

    /// How far results that are equal in exact arithmetic may differ, relative to the larger of 1 and
    /// their size. Laws that promise the same bits ignore it.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The rows for [`Law::Threads`], which should be enough to split the work. The default is 1,200.
    pub fn large_rows(self, large_rows: usize) -> Self {
        Self { large_rows, ..self }
    }

    /// Adds a model type that saved files will hold.
    pub fn register<T: Loadable>(self) -> Self {
        Self { registry: self.registry.register::<T>(), ..self }
    }

    /// Loads saved files with this registry.
    pub fn registry(self, registry: impl Into<Registry>) -> Self {
        Self { registry: registry.into(), ..self }
    }

    /// Declares that a law does not apply. The reason is for whoever reads the test.
    pub fn except(mut self, law: Law, _reason: &str) -> Self {
        self.excepted.push(law);
        self
    }

    /// Tries the laws on a classifier.
    pub fn check_classifier(&self, classifier: &impl Classifier) -> Result<(), Violations> {
        self.check(Settings::Classifier(classifier.clone().boxed()))
    }

    /// Tries the laws on a regressor.
    pub fn check_regressor(&self, regressor: &impl Regressor) -> Result<(), Violations> {
        self.check(Settings::Regressor(regressor.clone().boxed()))
    }

    /// Tries the laws on a clusterer. The data has three well-separated groups.
    pub fn check_clusterer(&self, clusterer: &impl Clusterer) -> Result<(), Violations> {
        self.check(Settings::Clusterer(clusterer.clone().boxed()))
    }

    /// Tries the laws on a transformer. The data has a target of three classes.
    pub fn check_transformer(&self, transformer: &impl Transformer) -> Result<(), Violations> {
        self.check(Settings::Transformer(transformer.clone().boxed()))
    }

    fn check(&self, settings: Settings) -> Result<(), Violations> {
        let estimator = format!("{settings:?}");
        let subject = Subject::new(self, settings);
        let broken = |&law: &Law| {
            let how = match catch_unwind(AssertUnwindSafe(|| law.check(&subject))) {
                Ok(verdict) => verdict.err()?.0,
                Err(panic) => {
                    let text = panic.downcast_ref::<String>().map(String::as_str);
                    format!("it panicked: {}", text.or(panic.downcast_ref().copied()).unwrap_or("no message"))
                }
            };
            Some((law, how))
        };
        let broken: Vec<_> =
            Law::ALL.iter().filter(|law| !self.excepted.contains(law)).filter_map(broken).collect();
        if broken.is_empty() { Ok(()) } else { Err(Violations { estimator, broken }) }
    }
}

/// The laws that an estimator broke, and how.
#[derive(Clone)]
pub struct Violations {
    estimator: String,
    broken: Vec<(Law, String)>,
}

impl Violations {
    /// The broken laws.
    pub fn laws(&self) -> Vec<Law> {
        self.broken.iter().map(|(law, _)| *law).collect()
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} breaks these laws:", self.estimator)?;
        self.broken.iter().try_for_each(|(law, how)| write!(f, "\n  {law:?}: {how}"))
    }
}

/// `unwrap` prints this form, so it is the message too.
impl fmt::Debug for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Violations {}

/// How a law was broken.
struct Breach(String);

type Verdict<T = ()> = Result<T, Breach>;

impl From<woodhen_core::Error> for Breach {
    fn from(error: woodhen_core::Error) -> Self {
        Self(format!("it failed: {error}"))
    }
}

fn ensure(holds: bool, how_broken: impl fmt::Display) -> Verdict {
    if holds { Ok(()) } else { Err(Breach(how_broken.to_string())) }
}

/// Says in which case a law was broken.
fn during<T>(case: &str, check: impl FnOnce() -> Verdict<T>) -> Verdict<T> {
    check().map_err(|Breach(how)| Breach(format!("{case}: {how}")))
}
