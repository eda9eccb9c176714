//! A first column of row names, among which `NA` is a name like any other.

use std::borrow::Borrow;

use woodhen_core::{Dataset, Result};

use super::{
    parse::{CsvParser, Scratch},
    split::Fields,
};
use crate::{blocks::Block, pipeline::Parser, rows::Rows};

/// A [`CsvParser`] that takes no row name for a missing cell, if its layout has row names.
pub(super) struct NamingParser<P>(pub P);

impl<P: Borrow<CsvParser> + Send + Sync> Parser for NamingParser<P> {
    type Scratch = Scratch;

    fn shape(&self) -> (usize, usize) {
        self.0.borrow().shape()
    }

    fn cut(&self, bytes: &[u8]) -> Option<usize> {
        self.0.borrow().cut(bytes)
    }

    fn parse(&self, block: Block<'_>, scratch: &mut Scratch, rows: &mut Rows) -> Result<()> {
        let parser = self.0.borrow();
        parser.parse(block, scratch, rows)?;
        if parser.layout.row_names && rows.texts[0].iter().any(|name| name.is_none()) {
            let (mut fields, dialect) = (Fields::default(), parser.layout.dialect);
            fields.find(block, dialect);
            let filled = fields.rows(block).filter(|row| !fields.is_blank(block, dialect, row.clone()));
            rows.texts[0] = filled.map(|row| Some(fields.text(block, row.start).trim())).collect();
        }
        Ok(())
    }

    fn finish(&self, rows: Rows) -> Result<Dataset> {
        self.0.borrow().finish(rows)
    }
}
