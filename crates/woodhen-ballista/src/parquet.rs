//! Parquet files as a data frame.

use std::path::Path;

use datafusion::prelude::{DataFrame, ParquetReadOptions, SessionContext, ident};
use url::Url;
use woodhen::{Error, ErrorKind, Result};
use woodhen_arrow::{Layout, Parquet};

use crate::failure;

/// A Parquet file or folder as a data frame, with the columns, kinds and roles that `reader` would give it.
///
/// DataFusion's own `read_parquet` fills a column that some parts lack with nulls, skips some files and folders,
/// and forgets the order of categories. This reads every part's footer first, and refuses parts that differ.
pub async fn read_parquet(
    context: &SessionContext,
    reader: Parquet,
    path: impl AsRef<Path>,
) -> Result<DataFrame> {
    let path = std::path::absolute(path)?;
    let root = path.clone();
    let Layout { files, stored, keys, columns, .. } =
        tokio::task::spawn_blocking(move || reader.layout(root)).await.map_err(std::io::Error::from)??;
    let keys = Vec::from_iter(keys.iter().map(|key| (key.name().clone(), key.data_type().clone())));
    let options = ParquetReadOptions::new().schema(&stored);
    let (options, url) = match path.is_dir() {
        true => {
            files.iter().try_for_each(|file| check_listed(file, &path, &keys))?;
            (options.table_partition_cols(keys), Url::from_directory_path(&path))
        }
        false => (options.file_extension(""), Url::from_file_path(&path)),
    };
    let url =
        url.map_err(|()| Error::new(ErrorKind::Io, "this path cannot be written as a URL").in_file(&path))?;
    let frame = context
        .read_parquet(url.as_str(), options)
        .await
        .and_then(|frame| frame.select(columns.iter().map(ident)));
    frame.map_err(|error| failure::received(&error, "opening the table").in_file(&path))
}

/// Refuses a file that DataFusion would pass over.
fn check_listed<T>(file: &Path, root: &Path, keys: &[(String, T)]) -> Result<()> {
    let folders = file.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
    let named: Option<Vec<&str>> = folders.map(|folder| Some(folder.to_str()?.split_once('=')?.0)).collect();
    let in_place = named.is_some_and(|named| named.iter().take(keys.len()).eq(keys.iter().map(|key| &key.0)));
    let cure = match (in_place, file.extension().is_some_and(|ending| ending == "parquet")) {
        (true, true) => return Ok(()),
        (true, false) => "end its name in `.parquet`",
        (false, _) => "put every part in the top folder, or below the same `key=value` folders",
    };
    Err(Error::new(ErrorKind::Unsupported, format!("DataFusion would skip this part; {cure}")).in_file(file))
}
