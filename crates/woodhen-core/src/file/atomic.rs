use std::{
    fs,
    io::{BufWriter, Write},
    path::Path,
};

use crate::{Error, Result};

/// Writes a file through a temporary one beside it, so that a failure leaves any old file whole.
///
/// An old file's permissions are kept, and a symbolic link is followed. A device or pipe is written to
/// directly.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    replace(path, write).map_err(|error| if error.file().is_none() { error.in_file(path) } else { error })
}

fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let fill = |file: &fs::File| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        write(&mut writer)?;
        Ok::<(), Error>(writer.flush()?)
    };
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fill(&fs::OpenOptions::new().write(true).open(path)?);
    }
    let path = if old.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    // Created as any other file is, so that the user's umask decides who can read it.
    let create = |temporary: &Path| fs::File::create_new(temporary);
    let temporary = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    fill(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    temporary.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}
