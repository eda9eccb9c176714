//! A fitted vocabulary for each text column.

use std::{fmt, sync::OnceLock};

use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use woodhen_core::{
    AnyModel, ColumnRef, Dataset, Features, Kind, Loadable, MAX_COLUMNS, Model, Names, Note, Registry,
    Result, RowTransformer, Saved, Schema, TransformerModel, Value,
    display::{Table, counted, listed, quoted, write_notes},
};
use woodhen_kernels::packed;

use super::{
    bags::{Bags, Frequency, Weighting, shares, sorted},
    dictionary::{Dictionary, Terms},
    hashing::{self, MOST_BUCKETS},
    tokens::{Rules, Tokenizer},
};
use crate::Norm;

/// The one-row path has room for a text this long before a buffer must grow.
const ROW_BYTES: usize = 4096;

/// The settings that transforming needs too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Recipe {
    pub rules: Rules,
    pub buckets: Option<usize>,
    pub frequency: Frequency,
    pub norm: Option<Norm>,
}

/// What was learned of one column.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Vocabulary {
    /// In text order. There are none if terms are hashed.
    #[serde(serialize_with = "write_lines", deserialize_with = "read_lines")]
    terms: Terms,
    /// One for each output column, or none.
    #[serde(with = "packed")]
    idf: Vec<f64>,
    #[serde(skip)]
    dictionary: OnceLock<Dictionary>,
}

fn write_lines<S: Serializer>(terms: &Terms, serializer: S) -> Result<S::Ok, S::Error> {
    Vec::from_iter(terms.iter()).join("\n").serialize(serializer)
}

fn read_lines<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Terms, D::Error> {
    let lines = String::deserialize(deserializer)?;
    let terms: Terms = lines.split_terminator('\n').collect();
    let valid = !lines.contains('\0') && [""].into_iter().chain(terms.iter()).is_sorted_by(|a, b| a < b);
    if valid { Ok(terms) } else { Err(de::Error::custom("expected distinct terms in order")) }
}

impl Vocabulary {
    pub fn new(terms: Terms, idf: Vec<f64>) -> Self {
        Self { terms, idf, dictionary: OnceLock::new() }
    }

    fn dictionary(&self) -> &Dictionary {
        self.dictionary.get_or_init(|| Dictionary::of(&self.terms))
    }
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", listed(self.terms.iter()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    inputs: Schema,
    recipe: Recipe,
    has_idf: bool,
    /// One for each text column.
    vocabularies: Vec<Vocabulary>,
}

impl State {
    fn text_columns(&self) -> impl Iterator<Item = usize> {
        self.inputs.non_numeric().iter().filter(|entry| entry.1 == Kind::Text).map(|entry| entry.0)
    }

    fn columns(&self) -> impl Iterator<Item = (usize, &Vocabulary)> {
        self.text_columns().zip(&self.vocabularies)
    }

    fn width(&self, vocabulary: &Vocabulary) -> usize {
        self.recipe.buckets.unwrap_or(vocabulary.terms.len())
    }

    fn number(&self, vocabulary: &Vocabulary, terms: &Terms, columns: &mut Vec<u32>) {
        match self.recipe.buckets {
            Some(buckets) => hashing::place(terms, buckets, columns),
            None => vocabulary.dictionary().find(terms, columns),
        }
    }

    fn weighting<'a>(&self, vocabulary: &'a Vocabulary) -> Weighting<'a> {
        Weighting { frequency: self.recipe.frequency, idf: &vocabulary.idf, norm: self.recipe.norm }
    }
}

/// A fitted [`TfIdf`](super::TfIdf) or [`WordCounts`](super::WordCounts).
#[derive(Clone, Debug)]
pub struct TextModel {
    state: State,
    names: Vec<Names>,
}

impl TextModel {
    pub(super) fn new(inputs: Schema, recipe: Recipe, has_idf: bool, vocabularies: Vec<Vocabulary>) -> Self {
        Self::named(State { inputs, recipe, has_idf, vocabularies })
    }

    fn named(state: State) -> Self {
        let names = state.columns().map(|(column, vocabulary)| {
            let name = state.inputs.names().get(column);
            match state.recipe.buckets {
                Some(buckets) => Names::numbered(&format!("{name}#"), 0..buckets),
                None => Names::new(vocabulary.terms.iter().map(|term| [&name, ":", term].concat())),
            }
        });
        Self { names: names.collect(), state }
    }

    /// The terms of a text column, in the order of their columns. There are none if terms are hashed.
    pub fn terms(&self, column: impl Into<ColumnRef>) -> Result<Vec<&str>> {
        Ok(self.vocabulary(column.into())?.terms.iter().collect())
    }

    /// The inverse document frequency of each column made from a text column. Counts have none.
    pub fn idf(&self, column: impl Into<ColumnRef>) -> Result<&[f64]> {
        Ok(&self.vocabulary(column.into())?.idf)
    }

    fn vocabulary(&self, column: ColumnRef) -> Result<&Vocabulary> {
        let inputs = &self.state.inputs;
        let column = inputs.names().position(column)?;
        self.state
            .columns()
            .find(|found| found.0 == column)
            .map(|found| found.1)
            .ok_or_else(|| inputs.wrong_kind(column, "it has no terms"))
    }

    /// `data`, whose columns are the inputs, with each text column replaced by its bags.
    pub(super) fn assemble(&self, data: &Dataset, bags: Vec<Vec<Bags>>) -> Result<Dataset> {
        let (mut features, mut next) = (Features::new(), 0);
        for (((column, vocabulary), names), bags) in self.state.columns().zip(&self.names).zip(bags) {
            data.monitor().check()?;
            let matrix = self.state.weighting(vocabulary).matrix(bags, names.len(), data.monitor())?;
            features.keep(data, next..column).push_block(names.clone(), matrix);
            next = column + 1;
        }
        features.keep(data, next..data.n_columns());
        data.with_features(features)
    }
}

impl Model for TextModel {
    fn inputs(&self) -> &Schema {
        &self.state.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        let empty = self.state.columns().filter(|(_, vocabulary)| self.state.width(vocabulary) == 0);
        let name = |column| quoted(&self.state.inputs.names().get(column));
        empty.map(|(column, _)| Note::Other(format!("column {} had no term to keep", name(column)))).collect()
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, &self.state)
    }
}

impl Loadable for TextModel {
    const TAG: &'static str = "woodhen.text";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let state: State = saved.state()?;
        saved.require(state.recipe.rules.has_valid_ngrams(), "lengths of n-grams in range")?;
        saved.require((1..=MOST_BUCKETS).contains(&state.recipe.buckets.unwrap_or(1)), "buckets in range")?;
        saved.require(
            state.text_columns().count() == state.vocabularies.len(),
            "terms for each text column",
        )?;
        let mut width = 0;
        for vocabulary in &state.vocabularies {
            let expected = if state.has_idf { state.width(vocabulary) } else { 0 };
            let sound = vocabulary.idf.iter().all(|idf| (1.0..1e3).contains(idf));
            saved.require(vocabulary.idf.len() == expected && sound, "a weight for each term")?;
            width += state.width(vocabulary);
            saved.require(width <= MAX_COLUMNS, "fewer columns")?;
        }
        Ok(AnyModel::transformer(Self::named(state)))
    }
}

impl TransformerModel for TextModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let (state, data) = (&self.state, self.state.inputs.align(data)?);
        let task = data.monitor().task("reading text", self.names.len() * data.n_rows());
        let bags = state.columns().map(|(column, vocabulary)| {
            let texts = data.column(column)?.into_texts();
            let number = |terms: &Terms, columns: &mut Vec<u32>| state.number(vocabulary, terms, columns);
            let read = |rows| Bags::read(&texts, rows, &state.recipe.rules, &task, number);
            shares(&texts).into_par_iter().map(read).collect()
        });
        self.assemble(&data, bags.collect::<Result<_>>()?)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        let state = &self.state;
        // The dictionaries are built now, so that no call has to.
        state.vocabularies.iter().for_each(|vocabulary| _ = vocabulary.dictionary());
        let mut tokenizer = Tokenizer::new(&state.recipe.rules, ROW_BYTES);
        let (mut bag, mut columns) = (Vec::with_capacity(ROW_BYTES), vec![0; ROW_BYTES]);
        let mut values = vec![0.0; ROW_BYTES];
        Box::new(move |row, output| {
            let (mut next, mut start) = (0, 0);
            for (column, vocabulary) in state.columns() {
                output.copy_from(row, next..column, start)?;
                start += column - next;
                if let Value::Text(text) = row.get(column) {
                    bag.clear();
                    state.number(vocabulary, tokenizer.terms(text), &mut bag);
                    columns.resize(columns.len().max(bag.len()), 0);
                    values.resize(columns.len(), 0.0);
                    let length =
                        state.weighting(vocabulary).write(sorted(&mut bag), &mut columns, &mut values);
                    let mut cells = columns[..length].iter().zip(&values);
                    cells.try_for_each(|(&at, &value)| output.set(start + at as usize, value))?;
                }
                (next, start) = (column + 1, start + state.width(vocabulary));
            }
            output.copy_from(row, next..state.inputs.n_columns(), start)
        })
    }
}

impl fmt::Display for TextModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = &self.state;
        let step = if state.has_idf { "TfIdf" } else { "WordCounts" };
        let noun = if state.recipe.buckets.is_some() { "hashed column" } else { "term" };
        let outputs = counted(self.names.iter().map(Names::len).sum(), noun);
        write!(f, "{step}: {} as {outputs}", counted(self.names.len(), "text column"))?;
        if state.recipe.buckets.is_none() {
            let shown = if state.has_idf { "most common first" } else { "in text order" };
            let mut table = Table::new(["column", "terms", shown]).left(2);
            table.rows(Vec::from_iter(state.columns()).into_iter().map(
                |(column, Vocabulary { terms, idf, .. })| {
                    let mut order = Vec::from_iter(0..terms.len());
                    if state.has_idf {
                        order.sort_by(|&a, &b| idf[a].total_cmp(&idf[b]));
                    }
                    let shown = listed(order.into_iter().map(|at| terms.get(at)));
                    [state.inputs.names().get(column).into_owned(), terms.len().to_string(), shown]
                },
            ));
            write!(f, "\n{table}")?;
        }
        write_notes(f, &self.own_notes())
    }
}
