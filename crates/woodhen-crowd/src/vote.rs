//! Voting, plain and weighted.

use woodhen_core::{Label, Result};

use crate::{
    Aggregator, Answers, Consensus,
    gold::{Gold, Known},
};

/// Gives each item its most common answer. An item's confidence is that answer's share.
///
/// It has no settings, and takes time linear in the answers. A tie goes to the first of the tied
/// classes, and is flagged.
///
/// ```
/// use woodhen_crowd::{Aggregator, Answers, MajorityVote};
///
/// let answers = Answers::from_triples([(1, "ann", "dog"), (1, "bo", "cat")])?;
/// let consensus = MajorityVote::new().aggregate(&answers)?;
/// assert!(consensus.items().all(|item| item.tied && item.confidence == 0.5));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MajorityVote;

impl MajorityVote {
    /// One worker, one vote.
    pub fn new() -> Self {
        Self
    }
}

impl Aggregator for MajorityVote {
    fn aggregate(&self, answers: &Answers) -> Result<Consensus> {
        answers.check_job()?;
        let shares = answers.votes.shares();
        Ok(Consensus::new("Majority vote", answers, shares, Known::default())?.of_vote_shares())
    }
}

/// A vote in which each worker counts by their record on gold questions, whose true label is known.
///
/// With `k` classes, accuracy `a` gives the weight `ln((k - 1) a / (1 - a))`, which makes the fewest
/// errors if workers err independently and evenly. So a guesser counts for nothing, and one who does
/// worse counts against their answer. Each record starts with two answers as good as the crowd's, so
/// a worker who met no gold question is average. Gold items keep their gold label.
///
/// Time is linear in answers times classes. See Nitzan and Paroush (1982), "Optimal decision rules in
/// uncertain dichotomous choice situations".
///
/// ```
/// use woodhen_crowd::{Aggregator, Answers, GoldWeighted};
///
/// let answers = Answers::from_triples([
///     ("check", "ann", "dog"), ("check", "bo", "cat"),
///     ("photo", "ann", "dog"), ("photo", "bo", "cat"),
/// ])?;
/// let consensus = GoldWeighted::new([("check", "dog")]).aggregate(&answers)?;
/// assert_eq!(consensus.label_of("photo"), Some("dog"));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct GoldWeighted {
    gold: Gold,
}

impl GoldWeighted {
    const SMOOTHING: f64 = 2.0;

    /// Weights workers by these `(item, true label)` pairs. Items that nobody answered are ignored.
    pub fn new<I: Label, L: Label>(gold: impl IntoIterator<Item = (I, L)>) -> Self {
        Self { gold: Gold::new(gold) }
    }
}

impl Aggregator for GoldWeighted {
    fn aggregate(&self, answers: &Answers) -> Result<Consensus> {
        answers.check_job()?;
        let (votes, known) = (&answers.votes, self.gold.among(answers)?);
        let mut probabilities = vec![0.0; votes.n_items() * votes.n_classes()];
        known.impose(&mut probabilities, votes.n_classes());
        let mut table = votes.counts(&probabilities);
        votes.one_coin_chances(&mut table, Self::SMOOTHING);
        votes.infer(&vec![0.0; votes.n_classes()], &table, &mut probabilities);
        known.impose(&mut probabilities, votes.n_classes());
        Consensus::new("Gold-weighted vote", answers, probabilities, known)
    }
}
