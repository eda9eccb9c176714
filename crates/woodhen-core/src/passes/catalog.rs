//! From bytes back to jobs.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Job, Pass,
    census::TakeCensus,
    folds::ListFolds,
    job::{AnyPass, Group},
    view::View,
};
use crate::{Error, ErrorKind, Registry, Result, Saved, display::quoted};

/// Passes are private to the library, so their layout may change with any release.
pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");

type Unpack = fn(&Saved, &Registry) -> Result<Arc<dyn AnyPass>>;

/// The models and passes that a machine knows, so that it can do the [`Job`]s that it is sent.
///
/// Programs use `woodhen::Loader::catalog`, which has every built-in one.
#[derive(Clone, Debug)]
pub struct Catalog {
    models: Registry,
    passes: BTreeMap<&'static str, Unpack>,
}

impl Catalog {
    /// A catalog of these models, and of the passes that sources themselves make.
    pub fn new(models: Registry) -> Self {
        Self { models, passes: BTreeMap::new() }.register::<TakeCensus>().register::<ListFolds>()
    }

    /// Teaches it one more pass.
    pub fn register<P: Pass>(mut self) -> Self {
        self.passes.insert(P::TAG, |saved, registry| Ok(Arc::new(P::unpack(saved, registry)?)));
        self
    }

    /// The models that it knows.
    pub fn models(&self) -> &Registry {
        &self.models
    }

    /// Reads what [`Job::to_bytes`] gave.
    pub fn job(&self, bytes: &[u8]) -> Result<Job> {
        let saved = Saved::parse(bytes)?;
        let release: String = saved.state()?;
        if release != RELEASE {
            let releases = format!("woodhen {release} sent a job to woodhen {RELEASE}");
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{releases}; run the same release on both"),
            ));
        }
        let group = |saved: &Saved| {
            let (view, passes) =
                saved.parts().split_first().ok_or_else(|| Error::damaged("a job is empty"))?;
            let passes = passes.iter().map(|pass| self.pass(pass)).collect::<Result<_>>()?;
            Ok(Group { view: View::unpack(view, &self.models)?, passes })
        };
        saved.parts().iter().map(group).collect::<Result<_>>().map(Job)
    }

    fn pass(&self, saved: &Saved) -> Result<Arc<dyn AnyPass>> {
        let unknown = || {
            let message =
                format!("the pass {} is unknown here; add it with `Catalog::register`", quoted(saved.tag()));
            Error::new(ErrorKind::Unsupported, message).with_value(saved.tag())
        };
        self.passes.get(saved.tag()).ok_or_else(unknown)?(saved, &self.models)
    }
}
