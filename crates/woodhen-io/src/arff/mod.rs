//! Weka's attribute-relation file format.

mod header;
mod parse;
mod tokens;
mod write;

use std::io::Write;

use header::Header;
use parse::ArffParser;
use tokens::{Token, Tokens};
use woodhen_core::{Dataset, Result, display::quoted};

use crate::{
    Batches, Inferred, batches,
    blocks::{Blocks, after_lines},
    output::write_method,
    pipeline::{self, Body, Parser},
    source::{Decoding, Source, reader_methods},
};

/// Reads and writes ARFF: numeric, nominal, string and date attributes, sparse rows and row weights.
///
/// Categories keep their declared order. Numbers are stored sparse if the first row is sparse. The file
/// names no target, so choose one with [`Dataset::with_target`]; a target is written last. Relational
/// attributes are refused. Time and memory are linear in the size of the table.
///
/// ```
/// let text = "@relation birds\n@attribute mass numeric\n@attribute sex {m,f}\n@data\n3750,f,{2}\n?,m\n";
/// let birds = woodhen_io::Arff::new().read_from(text.as_bytes())?.with_target("sex")?;
/// assert_eq!(birds.labels()?.classes(), ["m", "f"]);
/// assert_eq!(birds.weights(), Some(&[2.0, 1.0][..]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arff {
    pub(crate) decoding: Decoding,
    relation: Option<String>,
}

impl Arff {
    /// A reader and writer with the usual settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The name that a written file gives its relation. The default is `data`.
    pub fn relation(self, name: impl Into<String>) -> Self {
        Self { relation: Some(name.into()), ..self }
    }

    reader_methods!();

    fn start<'a>(&self, mut source: Source<'a>) -> Result<(String, ArffParser, Body<'a>)> {
        let (mut blocks, mut sparse) = (Blocks::new(source.text(&self.decoding)?), false);
        let Header { relation, attributes, lines } = Header::read(&mut blocks)?;
        let first_row = blocks.take_lines(|line| {
            let first = Tokens(line).next()?;
            sparse = first == Token::Open;
            Ok(first == Token::End)
        });
        first_row.map_err(|error| after_lines(error, lines))?;
        drop(blocks);
        let mut blocks = Blocks::new(source.into_text(&self.decoding)?);
        Ok((relation, ArffParser::new(attributes, sparse), Body { lines: blocks.skip_lines(lines)?, blocks }))
    }

    pub(crate) fn load(&self, source: Source<'_>) -> Result<(Dataset, Inferred)> {
        let (relation, parser, body) = self.start(source)?;
        let data = parser.finish(pipeline::collect(&parser, body)?)?;
        Ok((data, Inferred::declared(format!("ARFF, relation {}", quoted(&relation)))))
    }

    pub(crate) fn load_batches<'a>(&self, source: Source<'a>, size: usize) -> Result<Batches<'a>> {
        batches::check_size(size)?;
        let (_, parser, body) = self.start(source)?;
        Ok(Batches::parsed(parser, body, size))
    }

    write_method!();

    /// Writes to any sink of bytes, in sparse rows if any column is sparse.
    pub fn write_to(&self, mut out: impl Write, data: &Dataset) -> Result<()> {
        write::write(&mut out, self.relation.as_deref().unwrap_or("data"), data)
    }
}
