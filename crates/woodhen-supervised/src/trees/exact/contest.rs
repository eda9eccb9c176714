//! Chooses among the splits that the columns offer.

use woodhen_kernels::trees::Lane;

use crate::trees::splits::Parting;

#[derive(Clone, Debug)]
pub(super) enum Cut {
    /// The last key that goes left. Only the winner's threshold is looked up.
    Rank(Lane, u32),
    Known(Parting),
}

#[derive(Clone, Debug)]
pub(super) struct Offer {
    pub column: usize,
    /// The column's place in the search. The first wins a tie.
    pub turn: usize,
    pub gain: f64,
    pub left_weight: f64,
    pub cut: Cut,
}

impl Offer {
    fn beats(&self, other: &Self) -> bool {
        self.gain > other.gain || (self.gain == other.gain && self.turn < other.turn)
    }
}

pub(super) struct Contest {
    best: Option<Offer>,
    /// Each column's offer, if gain ratio will decide.
    all: Option<Vec<Offer>>,
}

impl Contest {
    pub fn new(by_ratio: bool) -> Self {
        Self { best: None, all: by_ratio.then(Vec::new) }
    }

    /// The gain that an offer needs, or `None` if every column's is wanted.
    pub fn to_beat(&self) -> Option<f64> {
        self.all.is_none().then(|| self.best.as_ref().map_or(0.0, |best| best.gain))
    }

    pub fn enter(&mut self, offer: Offer) {
        match &mut self.all {
            Some(all) => all.push(offer),
            None if self.best.as_ref().is_none_or(|best| offer.beats(best)) => self.best = Some(offer),
            None => {}
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.best.into_iter().chain(other.all.into_iter().flatten()).for_each(|offer| self.enter(offer));
    }

    /// The winner in a node of this weight.
    pub fn winner(self, weight: f64) -> Option<Offer> {
        let Some(mut all) = self.all else { return self.best };
        // A column with missing cells makes an offer for each of their sides.
        all.sort_by(|a, b| a.turn.cmp(&b.turn).then(b.gain.total_cmp(&a.gain)));
        all.dedup_by_key(|offer| offer.turn);
        let (total, count) = (all.iter().map(|offer| offer.gain).sum::<f64>(), all.len() as f64);
        let bar = (total / count).min(all.iter().map(|offer| offer.gain).fold(0.0, f64::max));
        let ratio = |offer: &Offer| {
            let shares = [offer.left_weight / weight, (weight - offer.left_weight) / weight];
            offer.gain / shares.iter().map(|share| -share * share.ln()).sum::<f64>()
        };
        let good = all.into_iter().filter(|offer| offer.gain >= bar);
        good.reduce(|best, offer| if ratio(&offer) > ratio(&best) { offer } else { best })
    }
}
