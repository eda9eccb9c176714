//! Finding the parts of a table in a folder, and the values that the names of its folders give them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use woodhen::{Error, ErrorKind, Result};

/// More levels of folders than this are a loop of links.
const MAX_DEPTH: usize = 32;

/// A column and its value for all the rows in a `key=value` folder.
pub(super) type Key = (String, Option<String>);

pub(super) type Found = (PathBuf, Vec<Key>);

/// The file itself, or the files below a folder in the order of their names.
pub(super) fn parts(path: &Path) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    visit(path, &[], 0, &mut found)?;
    match found.is_empty() {
        true => Err(Error::data("the folder holds no Parquet files; check that they were written")),
        false => Ok(found),
    }
}

fn visit(path: &Path, keys: &[Key], depth: usize, found: &mut Vec<Found>) -> Result<()> {
    if !path.is_dir() {
        found.push((path.to_owned(), keys.to_vec()));
        return Ok(());
    }
    let entries = entries(path, depth).map_err(|error| error.in_file(path))?;
    for (name, entry) in entries {
        let key = name.split_once('=').filter(|_| entry.is_dir()).map(|(column, value)| {
            (unescaped(column), (value != "__HIVE_DEFAULT_PARTITION__").then(|| unescaped(value)))
        });
        // Markers, checksums and summaries are hidden like this.
        if !(name.starts_with('.') || name.starts_with('_') && key.is_none()) {
            visit(&entry, &[keys, key.as_slice()].concat(), depth + 1, found)?;
        }
    }
    Ok(())
}

fn entries(folder: &Path, depth: usize) -> Result<Vec<(String, PathBuf)>> {
    if depth > MAX_DEPTH {
        let message = format!("the folders go over {MAX_DEPTH} deep; look for a link that leads back");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    let mut entries = fs::read_dir(folder)?.map(|entry| entry.map(named)).collect::<Result<Vec<_>, _>>()?;
    let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
    if has("_delta_log") || has(".hoodie") {
        let message =
            "this is a Delta Lake or Hudi table, whose files hold deleted rows too; export it as Parquet";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    if has("_temporary") && !has("_SUCCESS") {
        return Err(Error::data("the job that writes this has not finished; wait for it, or run it again"));
    }
    entries.sort_by_cached_key(|(name, _)| (padded(name), name.clone()));
    Ok(entries)
}

/// The name with its numbers at one width, so that `part.2` comes before `part.10`.
fn padded(name: &str) -> Vec<u8> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let zeros = |run: &[u8]| if run[0].is_ascii_digit() { 20_usize.saturating_sub(run.len()) } else { 0 };
    runs.flat_map(|run| std::iter::repeat_n(b'0', zeros(run)).chain(run.iter().copied())).collect()
}

fn unescaped(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
