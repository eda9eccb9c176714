/// English articles, pronouns, prepositions, conjunctions and auxiliary verbs, for
/// [`TfIdf::stop_words`](super::TfIdf::stop_words).
///
/// Negations such as `no` and `not` are left out of the list, because they turn a text's meaning round.
#[rustfmt::skip]
pub const ENGLISH_STOP_WORDS: &[&str] = &[
    "a", "about", "after", "also", "am", "an", "and", "any", "are", "as", "at", "be", "because", "been",
    "before", "being", "between", "both", "by", "can", "could", "did", "do", "does", "during", "each",
    "for", "from", "had", "has", "have", "having", "he", "her", "here", "hers", "herself", "him", "himself",
    "his", "how", "i", "if", "in", "into", "is", "it", "its", "itself", "may", "me", "might", "my",
    "myself", "of", "on", "onto", "or", "our", "ours", "ourselves", "shall", "she", "should", "so", "some",
    "such", "than", "that", "the", "their", "theirs", "them", "themselves", "then", "there", "these",
    "they", "this", "those", "through", "to", "until", "upon", "us", "was", "we", "were", "what", "when",
    "where", "which", "while", "who", "whom", "whose", "why", "will", "with", "would", "you", "your",
    "yours", "yourself", "yourselves",
];
