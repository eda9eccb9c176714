//! Learning one column's vocabulary, and how rare each term is.

use std::{cmp::Reverse, ops::Range};

use rayon::prelude::*;
use woodhen_core::{Result, Task, Texts};
use woodhen_kernels::{linalg::unit_scale, memory, sort, watch::pace};

use super::{
    bags::{Bags, shares},
    dictionary::{Dictionary, Terms},
    hashing,
    model::Vocabulary,
    settings::Settings,
};

/// Row weights in fixed point, whose sums are the same however the rows are shared out.
pub struct Weights {
    units: Option<Vec<u64>>,
    /// The units of one document: of weight 1, or of the lightest row if that is lighter.
    one: f64,
    total: u64,
}

impl Weights {
    pub fn new(weights: Option<&[f64]>, n_rows: usize) -> Self {
        let Some(weights) = weights else { return Self { units: None, one: 1.0, total: n_rows as u64 } };
        let scale = unit_scale(weights.iter().sum());
        let in_units = |weight: f64| (weight * scale * (1_u64 << 61) as f64).ceil();
        let units: Vec<u64> = weights.iter().map(|&weight| in_units(weight) as u64).collect();
        let one = in_units(weights.iter().copied().fold(1.0, f64::min)).max(1.0);
        Self { one, total: units.iter().sum(), units: Some(units) }
    }

    fn idf(&self, spread: Spread) -> f64 {
        1.0 + ((self.one + self.total as f64) / (self.one + spread.weight as f64)).ln()
    }
}

/// The documents that hold a term.
#[derive(Clone, Copy, Default)]
struct Spread {
    rows: usize,
    weight: u64,
}

impl Spread {
    fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, weight: self.weight + other.weight }
    }

    /// Of each of the `n_terms` terms of some rows.
    fn of(
        bags: &Bags,
        rows: Range<usize>,
        n_terms: usize,
        weights: &Weights,
        task: &Task,
    ) -> Result<Vec<Self>> {
        let mut tallies = vec![(usize::MAX, Self::default()); n_terms];
        for (row, bag) in rows.zip(bags.iter()) {
            pace(task, row)?;
            let weight = weights.units.as_ref().map_or(1, |units| units[row]);
            for &number in bag {
                let (last_row, spread) = &mut tallies[number as usize];
                let is_new = std::mem::replace(last_row, row) != row;
                *spread = spread.plus(Self { rows: is_new.into(), weight: u64::from(is_new) * weight });
            }
        }
        Ok(tallies.into_iter().map(|tally| tally.1).collect())
    }
}

/// A column's vocabulary, and its rows as bags of that vocabulary's columns.
pub fn learn(
    settings: &Settings,
    texts: &Texts,
    weights: &Weights,
    task: &Task,
) -> Result<(Vocabulary, Vec<Bags>)> {
    let (rules, shares) = (&settings.recipe.rules, shares(texts));
    if let Some(buckets) = settings.recipe.buckets {
        let number = |terms: &Terms, numbers: &mut Vec<u32>| hashing::place(terms, buckets, numbers);
        let read = |rows: &Range<usize>| Bags::read(texts, rows.clone(), rules, task, number);
        let bags: Vec<Bags> = shares.par_iter().map(read).collect::<Result<_>>()?;
        let mut idf = Vec::new();
        if settings.idf {
            let spreads = bags
                .par_iter()
                .zip(shares)
                .map(|(bags, rows)| Spread::of(bags, rows, buckets, weights, task));
            let all = spreads
                .try_reduce_with(|a, b| Ok(a.into_iter().zip(b).map(|(a, b)| a.plus(b)).collect()))
                .transpose()?;
            idf = all
                .unwrap_or_default()
                .into_par_iter()
                .with_min_len(1 << 12)
                .map(|one| weights.idf(one))
                .collect();
        }
        return Ok((Vocabulary::new(Terms::default(), idf), bags));
    }
    let read = |rows: Range<usize>| {
        let mut dictionary = Dictionary::of(&Terms::default());
        let bags =
            Bags::read(texts, rows.clone(), rules, task, |terms, numbers| dictionary.add(terms, numbers))?;
        let spreads = Spread::of(&bags, rows, dictionary.terms().len(), weights, task)?;
        Ok((bags, Found { terms: dictionary.into_terms(), spreads }))
    };
    let (mut bags, found): (Vec<Bags>, Vec<Found>) =
        shares.into_par_iter().map(read).collect::<Result<_>>()?;

    let sightings = in_text_order(&found, task)?;
    task.advance(0)?;
    let same =
        |a: &Sighting, b: &Sighting| a.head == b.head && (a.is_whole() || a.term(&found) == b.term(&found));
    let spread = |same: &[Sighting]| {
        let spreads = same.iter().map(|one| found[one.share as usize].spreads[one.number as usize]);
        spreads.fold(Spread::default(), Spread::plus)
    };
    let most = settings.max_document_share;
    let mut kept: Vec<(&[Sighting], Spread)> = (sightings.chunk_by(same))
        .map(|same| (same, spread(same)))
        .filter(|(_, all)| {
            all.rows >= settings.min_documents && all.weight as f64 / weights.total as f64 <= most
        })
        .collect();
    if let Some(max_terms) = settings.max_terms.filter(|&max_terms| max_terms < kept.len()) {
        let mut ranks: Vec<_> =
            kept.iter().enumerate().map(|(at, term)| (Reverse(term.1.weight), at)).collect();
        let first_dropped = *ranks.select_nth_unstable(max_terms).1;
        let mut places = 0..;
        kept.retain(|term| places.next().is_some_and(|at| (Reverse(term.1.weight), at) < first_dropped));
    }

    task.advance(0)?;
    let mut columns: Vec<Vec<u32>> =
        found.iter().map(|share| vec![Dictionary::ABSENT; share.terms.len()]).collect();
    for (column, (same, _)) in (0..).zip(&kept) {
        same.iter().for_each(|one| columns[one.share as usize][one.number as usize] = column);
    }
    bags.par_iter_mut().zip(columns).for_each(|(bags, columns)| bags.renumber(&columns));
    task.advance(0)?;
    let idf = kept.iter().filter(|_| settings.idf).map(|term| weights.idf(term.1)).collect();
    Ok((Vocabulary::new(kept.iter().map(|term| term.0[0].term(&found)).collect(), idf), bags))
}

/// The terms of one share of the rows, in its own numbering.
struct Found {
    terms: Terms,
    spreads: Vec<Spread>,
}

/// One share's term.
struct Sighting {
    /// The first bytes, padded with zeros, as numbers that sort as the text does.
    head: [u64; 3],
    share: u32,
    number: u32,
}

impl Sighting {
    fn term<'a>(&self, found: &'a [Found]) -> &'a str {
        found[self.share as usize].terms.get(self.number as usize)
    }

    fn is_whole(&self) -> bool {
        self.head[2] as u8 == 0
    }
}

fn in_text_order(found: &[Found], task: &Task) -> Result<Vec<Sighting>> {
    let mut sightings = memory::with_capacity(found.iter().map(|share| share.terms.len()).sum());
    for (share, Found { terms, .. }) in (0..).zip(found) {
        sightings.par_extend((0..terms.len()).into_par_iter().with_min_len(1 << 14).map(|at| {
            let (term, mut head) = (terms.get(at).as_bytes(), [[0; 8]; 3]);
            let length = term.len().min(size_of_val(&head));
            head.as_flattened_mut()[..length].copy_from_slice(&term[..length]);
            Sighting { head: head.map(u64::from_be_bytes), share, number: at as u32 }
        }));
    }
    let in_order = |a: &Sighting, b: &Sighting| match a.head == b.head && !a.is_whole() {
        true => a.term(found).cmp(b.term(found)),
        false => a.head.cmp(&b.head),
    };
    sort::by(&mut sightings, &in_order, task)?;
    Ok(sightings)
}
