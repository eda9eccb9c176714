//! What a reader made of a file.

use std::fmt;

use woodhen_core::display::{Table, counted};

use crate::{
    ColumnKind,
    csv::{layout::Layout, reading::Reading, split::Quoting},
};

/// How a file was read: its format and, where the format leaves them open, its layout and its columns' kinds.
///
/// ```
/// let (_, inferred) = woodhen_io::Csv::new().inspect_from("day;rain\n25/12/2021;0,5\n".as_bytes())?;
/// assert_eq!(
///     inferred.to_string(),
///     "UTF-8 text, separated by semicolons, with a header\n\
///      column  read as\n\
///      day     dates, day first\n\
///      rain    numbers with a decimal comma"
/// );
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Inferred {
    format: String,
    delimiter: Option<u8>,
    header: Option<bool>,
    title_lines: u64,
    readings: Vec<(String, Reading)>,
}

impl Inferred {
    /// For a format that leaves nothing to guess.
    pub(crate) fn declared(format: impl Into<String>) -> Self {
        Self { format: format.into(), delimiter: None, header: None, title_lines: 0, readings: Vec::new() }
    }

    pub(crate) fn delimited(layout: &Layout, readings: impl Iterator<Item = Reading>) -> Self {
        let delimiter = match layout.dialect.delimiter {
            b',' => "commas".to_owned(),
            b';' => "semicolons".to_owned(),
            b'\t' => "tabs".to_owned(),
            b' ' => "runs of spaces".to_owned(),
            other => format!("{:?}", char::from(other)),
        };
        let quoting = if layout.dialect.quoting == Quoting::Off { ", without quoting" } else { "" };
        Self {
            format: format!("{} text, separated by {delimiter}{quoting}", layout.encoding),
            delimiter: Some(layout.dialect.delimiter),
            header: Some(layout.header.is_some()),
            title_lines: layout.title_lines,
            readings: layout.names.iter().cloned().zip(readings).collect(),
        }
    }

    #[cfg(feature = "spreadsheets")]
    pub(crate) fn of_format(self, format: String) -> Self {
        Self { format, delimiter: None, ..self }
    }

    pub(crate) fn readings(&self) -> &[(String, Reading)] {
        &self.readings
    }

    /// The byte between the fields of delimited text. A space stands for runs of spaces and tabs.
    pub fn delimiter(&self) -> Option<u8> {
        self.delimiter
    }

    /// Whether the first row of delimited text or a worksheet named the columns.
    pub fn header(&self) -> Option<bool> {
        self.header
    }

    /// How many lines above the table were passed over.
    pub fn n_title_lines(&self) -> u64 {
        self.title_lines
    }

    /// What a column of delimited text or a worksheet was read as.
    pub fn kind(&self, column: &str) -> Option<ColumnKind> {
        self.readings.iter().find(|(name, _)| name == column)?.1.kind()
    }
}

impl fmt::Display for Inferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format)?;
        let Some(header) = self.header else { return Ok(()) };
        f.write_str(if header { ", with a header" } else { ", with no header" })?;
        if self.title_lines > 0 {
            write!(f, ", after passing over {}", counted(self.title_lines as usize, "line"))?;
        }
        let rows = self.readings.iter().map(|(name, reading)| [name.clone(), reading.to_string()]);
        write!(f, "\n{}", Table::new(["column", "read as"]).left(1).rows(rows))
    }
}
