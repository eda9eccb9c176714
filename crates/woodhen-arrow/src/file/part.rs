//! One Parquet file: its footer, and the fields that it gives.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::Path,
    sync::Arc,
    time::SystemTime,
};

use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use bytes::Bytes;
use parquet::{
    arrow::parquet_to_arrow_schema,
    basic::{ConvertedType, Type},
    file::metadata::{ParquetMetaData, ParquetMetaDataReader},
    schema::types::ColumnDescriptor,
};
use woodhen::{Error, ErrorKind, Result};
use woodhen_kernels::memory;

use super::{damaged, folder::Key, framing::check_footer, guarded, placed};

/// Where a file's bytes are. No file is kept open, since a table may have thousands.
#[derive(Clone)]
pub(super) enum Location {
    File { path: Arc<Path>, size: u64, modified: Option<SystemTime> },
    Held(Bytes, Option<Arc<Path>>),
}

/// A table of one file up to this size is read at once.
const HELD_BYTES: u64 = 1 << 20;

impl Location {
    pub fn file(path: &Path, alone: bool) -> Result<Self> {
        let found = fs::metadata(path)?;
        Ok(match found.is_file() && !(alone && found.len() <= HELD_BYTES) {
            true => Self::File { path: path.into(), size: found.len(), modified: found.modified().ok() },
            false => Self::Held(fs::read(path)?.into(), found.is_file().then(|| path.into())),
        })
    }

    /// The file, if it can be read again.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } => Some(path),
            Self::Held(_, path) => path.as_deref(),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            Self::Held(bytes, _) => bytes.len() as u64,
        }
    }

    pub fn read(&self, start: u64, length: u64) -> Result<Bytes> {
        if start.checked_add(length).is_none_or(|end| end > self.size()) {
            return Err(damaged("it points past its end"));
        }
        let (path, size, modified) = match self {
            Self::Held(bytes, _) => return Ok(bytes.slice(start as usize..(start + length) as usize)),
            Self::File { path, size, modified } => (path, *size, *modified),
        };
        let (mut file, mut bytes) = (File::open(path)?, memory::with_capacity(length as usize));
        file.seek(SeekFrom::Start(start))?;
        (&file).take(length).read_to_end(&mut bytes)?;
        let now = file.metadata()?;
        match (now.len(), now.modified().ok()) == (size, modified) {
            true => Ok(bytes.into()),
            false => {
                Err(Error::new(ErrorKind::Io, "the file changed while it was being read; read it again"))
            }
        }
    }

    fn footer(&self) -> Result<Bytes> {
        let size = self.size();
        let (head, tail) = (self.read(0, size.min(4))?, self.read(size.saturating_sub(8), size.min(8))?);
        match (&head[..], tail.split_first_chunk()) {
            (b"PAR1", Some((&length, b"PAR1"))) => {
                let length = u64::from(u32::from_le_bytes(length));
                self.read((size - 8).saturating_sub(length), length)
            }
            (b"PAR1" | b"", _) => Err(damaged("it is cut short")),
            (b"PARE", _) => {
                Err(Error::new(ErrorKind::Unsupported, "the file is encrypted; write it again without"))
            }
            _ => Err(Error::new(
                ErrorKind::Parse,
                "this is not a Parquet file; read it with `woodhen::io::read`",
            )),
        }
    }
}

pub(super) struct Part {
    pub location: Location,
    pub metadata: ParquetMetaData,
    /// The stored columns as they are to be understood, and then a string for each of `keys`.
    pub schema: Schema,
    /// The stored columns as they are to be decoded.
    pub decoded: Vec<FieldRef>,
    /// For each stored column, its first leaf in Parquet's tree of types.
    pub leaves: Vec<usize>,
    pub keys: Vec<Key>,
    /// The rows of each row group.
    pub sizes: Vec<usize>,
}

impl Part {
    pub fn open(location: Location, mut keys: Vec<Key>) -> Result<Self> {
        let footer = location.footer()?;
        check_footer(&footer)?;
        let metadata = guarded(|| ParquetMetaDataReader::decode_metadata(&footer))?;
        let (file, tree) = (metadata.file_metadata(), metadata.file_metadata().schema_descr());
        let stored = guarded(|| parquet_to_arrow_schema(tree, file.key_value_metadata()))?;
        let mut leaves = vec![None; tree.root_schema().get_fields().len()];
        (0..tree.num_columns()).rev().for_each(|leaf| leaves[tree.get_column_root_idx(leaf)] = Some(leaf));
        let leaves = leaves.into_iter().collect::<Option<Vec<_>>>();
        let leaves = leaves.filter(|leaves| leaves.len() == stored.fields().len());
        let leaves = leaves.ok_or_else(|| damaged("a column has no type"))?;

        // Only Arrow's C++ library, and so pandas, stores a dictionary in the order that it was given.
        let keeps_order = file.created_by().is_some_and(|writer| writer.starts_with("parquet-cpp"));
        let fields = stored.fields().iter().zip(&leaves);
        let (mut fields, decoded): (Vec<_>, Vec<_>) =
            fields.map(|(field, &leaf)| understand(field, &tree.column(leaf), keeps_order)).unzip();
        keys.retain(|(name, _)| stored.column_with_name(name).is_none());
        fields.extend(keys.iter().map(|(name, _)| Field::new(name, DataType::Utf8, true)));
        let schema = Schema::new_with_metadata(fields, stored.metadata);
        Ok(Self { sizes: sizes(&metadata)?, location, metadata, schema, decoded, leaves, keys })
    }

    /// The value that the folders give a field, unless the field is stored.
    pub fn key(&self, field: usize) -> Option<Option<&str>> {
        field.checked_sub(self.decoded.len()).map(|key| self.keys[key].1.as_deref())
    }

    /// Decodes a field's strings one by one, as is faster where they do not recur.
    pub fn decode_as_text(&mut self, field: usize) {
        if let Some(field) = self.decoded.get_mut(field).filter(|field| *field.data_type() == dictionary()) {
            Arc::make_mut(field).set_data_type(DataType::LargeUtf8);
        }
    }

    /// Says that an error is in this file.
    pub fn blame(&self, error: Error) -> Error {
        placed(error, self.location.path())
    }
}

fn dictionary() -> DataType {
    DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
}

/// A stored field as it is to be understood, and as it is to be decoded.
fn understand(field: &Field, leaf: &ColumnDescriptor, keeps_order: bool) -> (Field, FieldRef) {
    let mut field = field.clone();
    if *field.data_type() == DataType::Binary && leaf.converted_type() == ConvertedType::ENUM {
        field.set_data_type(DataType::Utf8);
    }
    let values =
        if let DataType::Dictionary(_, values) = field.data_type() { &**values } else { field.data_type() };
    let decoded = match values {
        // Pages are mostly stored as a dictionary, which spares hashing each cell.
        _ if values.is_string() => dictionary(),
        // In nanoseconds, Spark's timestamps would wrap around after the year 2262.
        DataType::Timestamp(..) if leaf.physical_type() == Type::INT96 => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        _ => values.clone(),
    };
    let ordered = keeps_order && values.is_string() && field.dict_is_ordered() == Some(true);
    let decoded = Arc::new(Field::new(field.name(), decoded, field.is_nullable()));
    (field.with_dict_is_ordered(ordered), decoded)
}

/// The rows of each row group, if the footer's three counts of them agree.
fn sizes(metadata: &ParquetMetaData) -> Result<Vec<usize>> {
    let size = |group: &parquet::file::metadata::RowGroupMetaData| {
        let mut flat = group.columns().iter().filter(|chunk| chunk.column_descr().max_rep_level() == 0);
        usize::try_from(group.num_rows())
            .ok()
            .filter(|_| flat.all(|chunk| chunk.num_values() == group.num_rows()))
    };
    let sizes = metadata.row_groups().iter().map(size).collect::<Option<Vec<_>>>();
    let total = i128::from(metadata.file_metadata().num_rows());
    let sizes = sizes.filter(|sizes| sizes.iter().map(|&size| size as i128).sum::<i128>() == total);
    sizes.ok_or_else(|| damaged("its footer counts its rows in different ways"))
}
