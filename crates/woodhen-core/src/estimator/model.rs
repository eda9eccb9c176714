use std::{
    any::{Any, type_name},
    fmt::{Debug, Display},
    path::Path,
};

use crate::{Error, ErrorKind, Note, Result, Saved, Schema};

/// What every fitted model can do. Only [`inputs`](Self::inputs) is required.
pub trait Model: Any + Debug + Display + Send + Sync {
    /// The columns that it was fitted on, and finds by name in whatever it is given.
    fn inputs(&self) -> &Schema;

    /// The models inside this one, such as a pipeline's steps.
    fn parts(&self) -> Vec<&dyn Model> {
        Vec::new()
    }

    /// What this model alone has to say about its fit. Users call [`notes`](Self::notes).
    fn own_notes(&self) -> Vec<Note> {
        Vec::new()
    }

    /// The model's tag and state. Override this, and implement [`Loadable`](crate::Loadable), to make a
    /// model saveable.
    fn saved(&self) -> Result<Saved> {
        let name = type_name::<Self>();
        let cure = "leave it out, or implement `Model::saved` and `Loadable` for it";
        Err(Error::new(ErrorKind::Unsupported, format!("the step `{name}` cannot be saved; {cure}")))
    }

    /// What the user should know about the fit of this model and its parts: rows left out, a solver
    /// that did not converge, an empty column.
    fn notes(&self) -> Vec<Note> {
        let nested = self.parts().into_iter().flat_map(Model::notes);
        Note::merged(self.inputs().note().into_iter().chain(self.own_notes()).chain(nested))
    }

    /// The contents of a model file.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.saved()?.write_to(&mut bytes)?;
        Ok(bytes)
    }

    /// Writes a model file. On any failure, a file that was already there is left whole.
    fn save(&self, path: impl AsRef<Path>) -> Result<()>
    where
        Self: Sized,
    {
        let saved = self.saved()?;
        crate::write_atomically(path, |file| saved.write_to(file))
    }

    /// The first model of type `T` in this one or its parts, looking inside boxes and pipelines.
    fn find<T: Model>(&self) -> Option<&T>
    where
        Self: Sized,
    {
        find(self)
    }
}

fn find<T: Model>(model: &dyn Model) -> Option<&T> {
    (model as &dyn Any).downcast_ref().or_else(|| model.parts().into_iter().find_map(find))
}
