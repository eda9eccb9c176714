//! Saving and loading models.

mod atomic;
mod format;
mod registry;

pub use atomic::write_atomically;
pub use format::FORMAT_VERSION;
pub use registry::{AnyModel, Loadable, Registry};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, ErrorKind, Model, Result};

/// A model as it is stored: a stable tag, its own state, and the models inside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    tag: String,
    state: Vec<u8>,
    parts: Vec<Saved>,
}

impl Saved {
    /// Stores `state` under `tag`, as MessagePack with named fields.
    pub fn new(tag: &str, state: &impl Serialize) -> Result<Self> {
        let state = rmp_serde::to_vec_named(state).map_err(|error| {
            Error::new(ErrorKind::Unsupported, format!("`{tag}` cannot be saved: {error}"))
        })?;
        Ok(Self { tag: tag.to_owned(), state, parts: Vec::new() })
    }

    /// Stores the models inside this one too. It fails if any of them cannot be saved.
    pub fn with_parts<'a>(self, parts: impl IntoIterator<Item = &'a dyn Model>) -> Result<Self> {
        Ok(Self { parts: parts.into_iter().map(Model::saved).collect::<Result<_>>()?, ..self })
    }

    pub(crate) fn holding(self, parts: Vec<Saved>) -> Self {
        Self { parts, ..self }
    }

    pub(crate) fn parts(&self) -> &[Saved] {
        &self.parts
    }

    /// The tag that says what type of model this is.
    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// The size of the state, with that of the inner models.
    pub fn bytes(&self) -> usize {
        self.state.len() + self.parts.iter().map(Self::bytes).sum::<usize>()
    }

    /// Decodes the state. The caller checks that its shapes and indices agree.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T> {
        let mut decoder = rmp_serde::Deserializer::from_read_ref(&self.state);
        decoder.set_max_depth(64);
        T::deserialize(&mut decoder).map_err(|error| self.damaged(error))
    }

    /// Refuses a damaged model unless `valid`, saying `what` should have held.
    pub fn require(&self, valid: bool, what: &str) -> Result<()> {
        if valid { Ok(()) } else { Err(self.damaged(format_args!("expected {what}"))) }
    }

    fn damaged(&self, how: impl std::fmt::Display) -> Error {
        Error::damaged(crate::display::one_line(&format!("in {}: {how}", self.tag)))
    }
}
