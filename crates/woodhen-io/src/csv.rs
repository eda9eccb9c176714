//! Delimited text.

use std::{fs::File, io::Read, path::Path};

use woodhen_core::{Column, Dataset, Error, ErrorKind, Matching, Result};

/// Reads delimited text.
#[derive(Clone, Debug, Default)]
pub struct Csv {
    delimiter: Option<u8>,
    header: Option<bool>,
    quoting: Option<bool>,
}

impl Csv {
    /// A reader with the usual settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The byte between fields.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Whether the first row names the columns.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// Whether `"` quotes a field.
    pub fn quoting(self, quoting: bool) -> Self {
        Self { quoting: Some(quoting), ..self }
    }

    /// Reads a file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        let read = || self.read_from(File::open(&path)?);
        read().map_err(|error| error.in_file(&path))
    }

    /// Reads from any source of bytes.
    pub fn read_from(&self, mut reader: impl Read) -> Result<Dataset> {
        let mut text = String::new();
        reader.read_to_string(&mut text)?;
        let first = text.lines().next().unwrap_or_default();
        let commonest = b"|\t;,".iter().copied().max_by_key(|&byte| first.matches(byte as char).count());
        let mut rows = csv::ReaderBuilder::new()
            .delimiter(self.delimiter.or(commonest).unwrap_or(b','))
            .quoting(self.quoting.unwrap_or(true))
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes())
            .into_records()
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| Error::new(ErrorKind::Parse, error.to_string()))?;
        if rows.is_empty() {
            return Err(Error::new(ErrorKind::Parse, "the file is empty"));
        }
        let header = self.header.unwrap_or(true);
        let mut names: Vec<String> = match header {
            true => rows.remove(0).iter().map(str::to_owned).collect(),
            false => (0..rows[0].len()).map(|column| format!("x{column}")).collect(),
        };
        names.pop_if(|name| name.is_empty());
        if let Some(row) = rows.iter().find(|row| row.len() != names.len()) {
            let message = format!("this row has {} fields but the first has {}", row.len(), names.len());
            let line = row.position().map_or(0, csv::Position::line);
            return Err(Error::new(ErrorKind::Parse, message).at_line(line));
        }
        let column = |at: usize| {
            let cells =
                rows.iter().map(|row| Some(&row[at]).filter(|cell| !["", "?", "NA", "N/A"].contains(cell)));
            let numbers = cells.clone().map(|cell| cell.map_or(Ok(f64::NAN), str::parse));
            numbers.collect::<Result<_, _>>().map_or_else(|_| Column::categorical(cells), Column::Numeric)
        };
        let data = Dataset::from_columns(names.iter().enumerate().map(|(at, name)| (name, column(at))))?;
        Ok(if header { data } else { data.with_matching(Matching::ByPosition) })
    }
}
