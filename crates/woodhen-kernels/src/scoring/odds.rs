//! From unnormalised log-probabilities to probabilities and log-odds.

use crate::elementwise::exp;

/// Writes the softmax of each row of `width` finite scores, and replaces each score by the log-odds of
/// its class against all the others. Log-odds stay distinct where probabilities round to 0 or 1.
pub fn probabilities_and_log_odds(scores: &mut [f64], width: usize, probabilities: &mut [f64]) {
    assert_eq!(scores.len(), probabilities.len());
    if width == 1 {
        scores.fill(0.0);
        return probabilities.fill(1.0);
    }
    // The other classes are taken relative to the runner-up, so that their sum cannot underflow.
    let mut leaders = Vec::with_capacity(scores.len() / width);
    for (scores, terms) in scores.chunks_exact(width).zip(probabilities.chunks_exact_mut(width)) {
        let (mut top, mut first, mut second) = (0, f64::NEG_INFINITY, f64::NEG_INFINITY);
        for (class, &score) in scores.iter().enumerate() {
            let lesser = if score > first { first } else { score };
            second = if lesser > second { lesser } else { second };
            top = if score > first { class } else { top };
            first = if score > first { score } else { first };
        }
        terms.iter_mut().zip(scores).for_each(|(term, score)| *term = score - second);
        terms[top] = second - first;
        leaders.push((top, first, second));
    }
    exp(probabilities);
    let rows = scores.chunks_exact_mut(width).zip(probabilities.chunks_exact_mut(width));
    for ((scores, terms), (top, first, second)) in rows.zip(leaders) {
        let ratio = std::mem::take(&mut terms[top]);
        let rest: f64 = terms.iter().sum();
        let share = (1.0 + ratio * rest).recip();
        for (class, (score, term)) in scores.iter_mut().zip(terms).enumerate() {
            let (lead, others, own) = match class == top {
                true => (first - second, rest, 1.0),
                false => (*score - first, 1.0 + ratio * (rest - *term), ratio * *term),
            };
            *score = (if others == 1.0 { lead } else { lead - others.ln() }).clamp(f64::MIN, f64::MAX);
            *term = own * share;
        }
    }
}
