//! The rows below `@data`.

use woodhen_core::{
    Categorical, Dataset, Features, Names, Notation, Result,
    display::{counted, listed, quoted},
};

use super::{
    header::{Attribute, Type},
    tokens::{Token, Tokens},
};
use crate::{
    blocks::Block,
    limits, malformed, number,
    pipeline::Parser,
    rows::{Rows, dense_table},
};

pub(super) struct ArffParser {
    attributes: Vec<Attribute>,
    /// Each attribute's position among those that are stored as it is.
    slots: Vec<usize>,
    n_numeric: usize,
    shape: (usize, usize),
    /// Whether numbers are stored sparse.
    sparse: bool,
}

impl Type {
    fn notation(&self) -> Option<Notation> {
        match self {
            Self::Numeric => Some(Notation::Plain),
            Self::Date(..) => Some(Notation::Date),
            Self::Nominal(..) | Self::String => None,
        }
    }
}

impl ArffParser {
    pub fn new(attributes: Vec<Attribute>, sparse: bool) -> Self {
        let mut counts = [0; 3];
        let slot = |attribute: &Attribute| {
            let count = match attribute.kind {
                Type::Numeric | Type::Date(..) => &mut counts[0],
                Type::Nominal(..) => &mut counts[1],
                Type::String => &mut counts[2],
            };
            std::mem::replace(count, *count + 1)
        };
        let slots = attributes.iter().map(slot).collect();
        Self { attributes, slots, n_numeric: counts[0], shape: (counts[1], counts[2]), sparse }
    }

    fn parse_line(&self, line: &str, rows: &mut Rows) -> Result<()> {
        let mut tokens = Tokens(line);
        let first = tokens.next()?;
        if first == Token::End {
            return Ok(());
        }
        if !self.sparse {
            rows.numbers.resize((rows.len + 1) * self.n_numeric, 0.0);
        }
        let after = match first {
            Token::Open => self.sparse_row(&mut tokens, rows)?,
            first => self.dense_row(first, &mut tokens, rows)?,
        };
        match after {
            Token::End => {}
            Token::Open => rows.weights.push((rows.len, weight(&mut tokens)?)),
            other => return Err(other.instead_of("a weight in braces or the end of the line")),
        }
        if self.sparse {
            rows.sparse.end_row().expect("the columns ascend");
        }
        rows.len += 1;
        Ok(())
    }

    /// Returns the token after the row.
    fn dense_row<'a>(&self, first: Token<'a>, tokens: &mut Tokens<'a>, rows: &mut Rows) -> Result<Token<'a>> {
        let (mut token, mut found, mut fault) = (first, 0, Ok(()));
        while token.text().is_some() {
            // The wrong number of values explains any that do not suit their attributes.
            if found < self.attributes.len() && fault.is_ok() {
                fault = self.set(found, &token, rows);
            }
            (token, found) = (tokens.next()?, found + 1);
        }
        if found != self.attributes.len() {
            let (found, declared) = (counted(found, "value"), counted(self.attributes.len(), "attribute"));
            let cure = "quote values that hold spaces, commas or %, and write ? for a missing one";
            return Err(malformed(format!("this row has {found} for {declared}; {cure}")));
        }
        fault.map(|()| token)
    }

    fn sparse_row<'a>(&self, tokens: &mut Tokens<'a>, rows: &mut Rows) -> Result<Token<'a>> {
        let mut next = 0;
        loop {
            let token = tokens.next()?;
            if token == Token::Close {
                break;
            }
            let index = token.text().and_then(|text| text.parse().ok());
            let column: usize = index.ok_or_else(|| token.instead_of("an attribute's index or \"}\""))?;
            if !(next..self.attributes.len()).contains(&column) {
                let rule = format!("indices must ascend from 0 to {}", self.attributes.len() - 1);
                return Err(
                    malformed(format!("the index {column} is out of place; {rule}")).with_value(column)
                );
            }
            self.set(column, &tokens.next()?, rows)?;
            next = column + 1;
        }
        // An omitted value is stored as zero: the first category, and no string that the file gives.
        let len = rows.len + 1;
        rows.categories.iter_mut().for_each(|cells| cells.codes.resize(len, 0));
        rows.texts
            .iter_mut()
            .filter(|cells| cells.len() < len)
            .for_each(|cells| cells.extend([None::<&str>]));
        tokens.next()
    }

    #[inline]
    fn set(&self, column: usize, token: &Token<'_>, rows: &mut Rows) -> Result<()> {
        let (Attribute { name, kind }, slot) = (&self.attributes[column], self.slots[column]);
        let text = token.text().ok_or_else(|| token.instead_of("a value").in_column(name))?;
        let text = (*token != Token::Word("?")).then_some(text);
        let refuse = |text: &str, problem: String| {
            malformed(format!("{} {problem}", quoted(text))).with_value(text).in_column(name)
        };
        let number = match (kind, text) {
            (Type::String, _) => {
                rows.texts[slot].extend([text]);
                return Ok(());
            }
            (Type::Nominal(levels, codes), _) => {
                let undeclared = |text| {
                    refuse(text, format!("is not among {}; correct it or declare it", listed(levels.iter())))
                };
                let code = text.map_or(Ok(Categorical::MISSING), |text| {
                    codes.get(text).copied().ok_or_else(|| undeclared(text))
                });
                rows.categories[slot].codes.push(code?);
                return Ok(());
            }
            (_, None) => f64::NAN,
            (Type::Numeric, Some(text)) => number::declared(text).map_err(|error| error.in_column(name))?,
            (Type::Date(java, pattern), Some(text)) => {
                let misfit = || {
                    format!(
                        "is not a date of the form {}, in UTC or with a numeric offset; correct it",
                        quoted(java)
                    )
                };
                pattern.parse(text).ok_or_else(|| refuse(text, misfit()))?
            }
        };
        match self.sparse {
            true if number == 0.0 => {}
            true => rows.sparse.push(slot, number),
            false => rows.numbers[rows.len * self.n_numeric + slot] = number,
        }
        Ok(())
    }

    /// The cells that each row stores, whether or not the file gives them.
    fn stored_cells(&self) -> usize {
        self.attributes.len() - if self.sparse { self.n_numeric } else { 0 }
    }
}

fn weight(tokens: &mut Tokens<'_>) -> Result<f64> {
    let token = tokens.next()?;
    let weight = token.text().and_then(number::plain).filter(|weight| weight.is_finite() && *weight >= 0.0);
    let weight = weight.ok_or_else(|| token.instead_of("a weight of 0 or more"))?;
    tokens.expect(Token::Close, "\"}\"")?;
    tokens.expect(Token::End, "the end of the line").map(|()| weight)
}

impl Parser for ArffParser {
    type Scratch = ();

    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn parse(&self, block: Block<'_>, (): &mut (), rows: &mut Rows) -> Result<()> {
        let allowed = limits::OMITTED_CELLS + limits::OMITTED_RATIO * block.text.len();
        block.each_line(|line| {
            self.parse_line(line, rows)?;
            if rows.len * self.stored_cells() > allowed {
                let cure = "declare them numeric and start with a sparse row, so that they are stored sparse";
                return Err(limits::exceeded(format!(
                    "the sparse rows leave out too many cells that must be stored; {cure}"
                )));
            }
            Ok(())
        })
    }

    fn finish(&self, rows: Rows) -> Result<Dataset> {
        let numeric = self.attributes.iter().filter(|attribute| attribute.kind.notation().is_some());
        let (names, mut features) = (Names::new(numeric.map(|attribute| &attribute.name)), Features::new());
        let numbers = if self.sparse {
            features.push_block(names, rows.sparse.finish(self.n_numeric)?);
            Dataset::new(rows.len, std::mem::take(&mut features))?
        } else {
            dense_table(rows.numbers, rows.len, names)?
        };
        let (mut categories, mut texts, mut slot) = (rows.categories.into_iter(), rows.texts.into_iter(), 0);
        let alike = |a: &Attribute, b: &Attribute| {
            a.kind.notation().is_some() && a.kind.notation() == b.kind.notation()
        };
        for run in self.attributes.chunk_by(alike) {
            let Attribute { name, kind } = &run[0];
            match kind {
                Type::String => features.push(name, texts.next().expect("one for each attribute")),
                Type::Nominal(levels, _) => {
                    let mut codes = categories.next().expect("one for each attribute").codes;
                    if levels.is_empty() {
                        codes.fill(Categorical::MISSING);
                    }
                    features.push(name, Categorical::new(codes, levels.clone())?)
                }
                _ => {
                    slot += run.len();
                    features
                        .keep(&numbers, slot - run.len()..slot)
                        .written(kind.notation().unwrap_or_default())
                }
            };
        }
        let data = Dataset::new(rows.len, features)?;
        if rows.weights.is_empty() {
            return Ok(data);
        }
        let mut weights = vec![1.0; rows.len];
        rows.weights.into_iter().for_each(|(row, weight)| weights[row] = weight);
        data.with_weights(weights)
    }
}
