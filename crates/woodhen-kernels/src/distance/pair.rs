//! The key of one pair of rows.

use fearless_simd::{f64x8, prelude::*};

use super::{
    Metric, SparseRow,
    formula::{Formula, LANES, Largest, Powers, Sums, load, with_formula},
};
use crate::{dispatch, matrix::Float};

pub(super) trait Pair {
    fn evaluate(&self, formula: impl Formula) -> f64;
}

pub(super) fn key(metric: &Metric, pair: &impl Pair) -> f64 {
    let key = with_formula!(metric, formula => pair.evaluate(formula));
    match *metric {
        Metric::Minkowski(p) if key.is_nan() => match pair.evaluate(Largest) {
            unit if unit > 0.0 && unit.is_finite() => pair.evaluate(Powers::new(p, Some(unit))),
            zero_or_infinite => zero_or_infinite,
        },
        _ => key,
    }
}

pub(super) struct DensePair<'a, A, B>(pub &'a [A], pub &'a [B]);

impl<A: Float, B: Float> Pair for DensePair<'_, A, B> {
    fn evaluate(&self, formula: impl Formula) -> f64 {
        dispatch!(simd => dense(simd, formula, self.0, self.1))
    }
}

#[inline(always)]
pub(super) fn dense<S: Simd, A: Float, B: Float>(simd: S, formula: impl Formula, a: &[A], b: &[B]) -> f64 {
    assert_eq!(a.len(), b.len());
    let ((a_whole, a_rest), (b_whole, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [f64x8::splat(simd, 0.0); 3];
    for (chunk, (a, b)) in a_whole.iter().zip(b_whole).enumerate() {
        let terms = formula.terms(
            load(simd, a),
            load(simd, b),
            #[inline(always)]
            |table| load(simd, &table[chunk * LANES..]),
        );
        sums = formula.merge(sums, terms);
    }
    let (mut total, done) = ([0.0; 3], a.len() - a_rest.len());
    for lane in 0..LANES {
        let mut partial = [sums[0][lane], sums[1][lane], sums[2][lane]];
        if let (Some(a), Some(b)) = (a_rest.get(lane), b_rest.get(lane)) {
            partial =
                formula.merge(partial, formula.terms(a.to_f64(), b.to_f64(), |table| table[done + lane]));
        }
        total = formula.merge(total, partial);
    }
    formula.key(total, a.len())
}

pub(super) struct SparsePair<'a> {
    pub a: SparseRow<'a>,
    pub b: SparseRow<'a>,
    pub width: usize,
}

impl Pair for SparsePair<'_> {
    fn evaluate(&self, formula: impl Formula) -> f64 {
        let ((a_columns, a_values), (b_columns, b_values)) = (self.a, self.b);
        let mut partials: [Sums<f64>; LANES] = [[0.0; 3]; LANES];
        let mut add = |column: u32, a: f64, b: f64| {
            let partial = &mut partials[column as usize % LANES];
            *partial = formula.merge(*partial, formula.terms(a, b, |table| table[column as usize]));
        };
        // Which row is ahead cannot be predicted, so the merge masks rather than branches.
        let masked =
            |value: f64, keep: bool| f64::from_bits(value.to_bits() & u64::from(keep).wrapping_neg());
        let (mut i, mut j) = (0, 0);
        while i < a_columns.len() && j < b_columns.len() {
            let (in_a, in_b) = (a_columns[i] <= b_columns[j], b_columns[j] <= a_columns[i]);
            add(a_columns[i].min(b_columns[j]), masked(a_values[i], in_a), masked(b_values[j], in_b));
            i += usize::from(in_a);
            j += usize::from(in_b);
        }
        a_columns[i..].iter().zip(&a_values[i..]).for_each(|(&column, &a)| add(column, a, 0.0));
        b_columns[j..].iter().zip(&b_values[j..]).for_each(|(&column, &b)| add(column, 0.0, b));
        formula.key(partials.into_iter().fold([0.0; 3], |total, sums| formula.merge(total, sums)), self.width)
    }
}
