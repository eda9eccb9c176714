//! [`WordCounts`] and [`TfIdf`], which differ only in how they weight a term.

use std::ops::RangeInclusive;

use woodhen_core::{Dataset, Error, Kind, Result, Training, Transformer, TransformerModel, settings};

use super::{
    TextModel,
    bags::{Bags, Frequency},
    fit::{Weights, learn},
    hashing::MOST_BUCKETS,
    model::Recipe,
    tokens::{LONGEST_NGRAM, Rules},
};
use crate::Norm;

/// Replaces each text column by sparse columns `NAME:TERM` that count its words, or its n-grams.
///
/// Words are found as for [`TfIdf`], and other columns pass through. Counts suit multinomial naive Bayes;
/// most other models do better on [`TfIdf`]. Time and memory are linear in the text.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer, ndarray::array};
/// use woodhen_preprocess::WordCounts;
///
/// let notes = Dataset::from_columns([("note", Column::text(["Tick, tick, boom!", "Boom."]))])?;
/// let counts = WordCounts::new().fit_transform(&notes)?;
/// assert_eq!(counts.names(), ["note:boom", "note:tick"]);
/// assert_eq!(counts.to_array()?, array![[1.0, 2.0], [1.0, 0.0]]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "CountVectorizer", alias = "HashingVectorizer", alias = "StringToWordVector")]
pub struct WordCounts(Settings);

/// Replaces each text column by sparse columns `NAME:TERM`, in which rare terms weigh more.
///
/// A term's count is multiplied by `1 + ln((1 + n) / (1 + d))`, where `d` of the `n` training documents
/// hold it, and each document is then scaled to length 1. Words are runs of letters, digits, marks and
/// underscores in any script, composed (NFC) and in lower case. A missing cell is an empty document, terms
/// that training never saw are ignored, and other columns pass through.
///
/// The setting that matters most is [`ngrams`](Self::ngrams). Time and memory are linear in the text. See
/// Salton and Buckley (1988), "Term-weighting approaches in automatic text retrieval".
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::TfIdf;
///
/// let reviews = Dataset::from_columns([("review", Column::text(["Good", "Not good"]))])?;
/// let model = TfIdf::new().ngrams(1..=2).fit(&reviews)?;
/// assert_eq!(model.terms("review")?, ["good", "not", "not good"]);
/// assert_eq!(model.idf("review")?[0], 1.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "TfidfVectorizer")]
pub struct TfIdf(Settings);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub recipe: Recipe,
    pub idf: bool,
    pub min_documents: usize,
    pub max_document_share: f64,
    pub max_terms: Option<usize>,
}

impl WordCounts {
    /// Counts every word.
    pub fn new() -> Self {
        Self(Settings::new(false, None))
    }

    /// Whether to give 1 for a term that occurs, however often.
    pub fn binary(mut self, binary: bool) -> Self {
        self.0.recipe.frequency = if binary { Frequency::Presence } else { Frequency::Count };
        self
    }
}

impl TfIdf {
    /// Weights every word.
    pub fn new() -> Self {
        Self(Settings::new(true, Some(Norm::L2)))
    }

    /// Whether to replace each count by `1 + ln(count)`, so that repetition counts for less.
    pub fn sublinear(mut self, sublinear: bool) -> Self {
        self.0.recipe.frequency = if sublinear { Frequency::Logarithm } else { Frequency::Count };
        self
    }

    /// The length that each document is scaled to 1 in, or `None`. The default is [`Norm::L2`].
    pub fn norm(mut self, norm: impl Into<Option<Norm>>) -> Self {
        self.0.recipe.norm = norm.into();
        self
    }
}

macro_rules! impl_text_step {
    ($($step:ident),*) => {$(
        impl $step {
            /// Takes as terms the runs of so many words, up to 8. The default is `1..=1`.
            pub fn ngrams(mut self, lengths: RangeInclusive<usize>) -> Self {
                (self.0.recipe.rules.shortest, self.0.recipe.rules.longest) = lengths.into_inner();
                self
            }

            /// Whether to put words in lower case, as by default.
            pub fn lowercase(mut self, lowercase: bool) -> Self {
                self.0.recipe.rules.lowercase = lowercase;
                self
            }

            /// Leaves out these words, such as [`ENGLISH_STOP_WORDS`](crate::ENGLISH_STOP_WORDS), before
            /// n-grams are formed. They are read by the same rules as the text.
            pub fn stop_words<S: AsRef<str>>(mut self, words: impl IntoIterator<Item = S>) -> Self {
                self.0.recipe.rules.stop_words = words.into_iter().map(|word| word.as_ref().into()).collect();
                self
            }

            /// Leaves out terms that fewer training rows hold. The default is 1.
            #[doc(alias = "min_df")]
            pub fn min_documents(self, min_documents: usize) -> Self {
                Self(Settings { min_documents, ..self.0 })
            }

            /// Leaves out terms that more than this share of the training rows hold. The default is 1.
            #[doc(alias = "max_df")]
            pub fn max_document_share(self, max_document_share: f64) -> Self {
                Self(Settings { max_document_share, ..self.0 })
            }

            /// Keeps at most this many terms of each column: those in the most documents, and among equals
            /// the first in text order.
            #[doc(alias = "max_features")]
            pub fn max_terms(self, max_terms: usize) -> Self {
                Self(Settings { max_terms: Some(max_terms), ..self.0 })
            }

            /// Keeps no vocabulary, and hashes terms to this many columns `NAME#NUMBER`, at most 2^24. A
            /// term has the same column on every machine and in every release. Terms may share one.
            pub fn hashed(mut self, buckets: usize) -> Self {
                self.0.recipe.buckets = Some(buckets);
                self
            }
        }

        impl Default for $step {
            fn default() -> Self {
                Self::new()
            }
        }

        impl Transformer for $step {
            type Model = TextModel;

            fn fit(&self, data: &Dataset) -> Result<TextModel> {
                Ok(self.0.fit(stringify!($step), data)?.0)
            }

            fn fit_and_transform(&self, data: &Dataset) -> Result<(TextModel, Dataset)> {
                self.0.fit_and_transform(stringify!($step), data)
            }

            fn same_as(&self, other: &Self) -> bool {
                self == other
            }
        }
    )*};
}
impl_text_step!(WordCounts, TfIdf);

impl Settings {
    fn new(idf: bool, norm: Option<Norm>) -> Self {
        let rules = Rules { lowercase: true, stop_words: Vec::new(), shortest: 1, longest: 1 };
        let recipe = Recipe { rules, buckets: None, frequency: Frequency::Count, norm };
        Self { recipe, idf, min_documents: 1, max_document_share: 1.0, max_terms: None }
    }

    fn check(&self, step: &str) -> Result<()> {
        let (rules, name) = (&self.recipe.rules, |setting: &str| format!("{step}::{setting}"));
        let (must_be, lengths) =
            (format!("a range within 1..={LONGEST_NGRAM}"), rules.shortest..=rules.longest);
        settings::require(rules.has_valid_ngrams(), &name("ngrams"), must_be, format_args!("{lengths:?}"))?;
        settings::at_least(&name("min_documents"), self.min_documents, 1)?;
        settings::share(&name("max_document_share"), self.max_document_share)?;
        settings::at_least(&name("max_terms"), self.max_terms.unwrap_or(1), 1)?;
        let Some(buckets) = self.recipe.buckets else { return Ok(()) };
        if self.min_documents > 1 || self.max_document_share < 1.0 || self.max_terms.is_some() {
            let limits = "`min_documents`, `max_document_share` and `max_terms`";
            return Err(Error::setting(format!(
                "{} keeps no vocabulary to limit; leave out {limits}",
                name("hashed")
            )));
        }
        settings::between(&name("hashed"), buckets, 1, MOST_BUCKETS)
    }

    /// The model, and for each text column the rows of weight above 0.
    fn fit(&self, step: &str, data: &Dataset) -> Result<(TextModel, Vec<Vec<Bags>>)> {
        self.check(step)?;
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        let columns: Vec<usize> =
            data.non_numeric().filter(|one| one.1 == Kind::Text).map(|one| one.0).collect();
        if columns.is_empty() {
            let cure = "mark one with `Dataset::with_text`, or leave this step out";
            return Err(Error::data(format!("`{step}` found no column of free text; {cure}")));
        }
        if let Some(buckets) = self.recipe.buckets.filter(|_| self.idf) {
            // A weight for each column, and a tally for each thread.
            let bytes = buckets as f64 * (8 * columns.len() + 24 * rayon::current_num_threads()) as f64;
            data.monitor().check_memory(
                format_args!("the weights of {buckets} buckets"),
                bytes,
                "hash into fewer, or use fewer threads",
            )?;
        }
        let weights = Weights::new(data.weights(), data.n_rows());
        let task = data.monitor().task("reading text", columns.len() * data.n_rows());
        let learned =
            columns.iter().map(|&column| learn(self, &data.column(column)?.into_texts(), &weights, &task));
        let (vocabularies, bags) = learned.collect::<Result<_>>()?;
        Ok((TextModel::new(inputs, self.recipe.clone(), self.idf, vocabularies), bags))
    }

    fn fit_and_transform(&self, step: &str, data: &Dataset) -> Result<(TextModel, Dataset)> {
        let (model, bags) = self.fit(step, data)?;
        let transformed = match data.weights().is_some_and(|weights| weights.contains(&0.0)) {
            true => model.transform(data)?,
            false => model.assemble(data, bags)?,
        };
        Ok((model, transformed))
    }
}
