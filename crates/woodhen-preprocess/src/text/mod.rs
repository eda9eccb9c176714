//! Free text as sparse columns of words and n-grams.

mod bags;
mod dictionary;
mod fit;
mod hashing;
mod model;
mod settings;
mod stop_words;
mod tokens;

pub use model::TextModel;
pub use settings::{TfIdf, WordCounts};
pub use stop_words::ENGLISH_STOP_WORDS;
