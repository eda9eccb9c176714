//! Turning labels into the codes of categories.

use foldhash::HashMap;

use super::{
    Categorical, Label, LabelKey, Value,
    categorical::{greatest, held},
};

/// Gives labels provisional codes, and then final ones.
///
/// Classes and IDs are nearly always whole numbers from 0 up. Those below a limit stand for themselves, so
/// they are never hashed. Any other label is numbered from the limit on, in order of first appearance.
pub(super) struct Coder {
    limit: u32,
    names: Vec<String>,
    by_name: HashMap<String, u32>,
    by_bits: HashMap<u64, u32>,
}

impl Coder {
    /// The limit grows with the number of labels, so that a table of that size costs no more than they do.
    pub fn for_about(n_labels: usize) -> Self {
        let limit = n_labels.saturating_mul(4).clamp(1 << 12, 1 << 30) as u32;
        Self { limit, names: Vec::new(), by_name: HashMap::default(), by_bits: HashMap::default() }
    }

    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// A provisional code. The caller holds the [`limit`](Self::limit), so that it stays in a register.
    #[inline(always)]
    pub fn code(&mut self, label: &impl Label, limit: u32) -> u32 {
        match label.key() {
            LabelKey::Whole(whole) if (0..limit.into()).contains(&whole) => whole as u32,
            LabelKey::Value(Value::Number(number))
                if f64::from(number as u32) == number && (number as u32) < limit =>
            {
                number as u32
            }
            _ => self.hashed(label),
        }
    }

    #[inline(never)]
    fn hashed(&mut self, label: &impl Label) -> u32 {
        let place = match label.key() {
            LabelKey::Value(Value::Missing) => return Categorical::MISSING,
            LabelKey::Value(Value::Number(number)) if number.is_nan() => return Categorical::MISSING,
            LabelKey::Value(Value::Text(name)) => self.named(name),
            LabelKey::Whole(whole) if whole.abs() < 1 << f64::MANTISSA_DIGITS => {
                self.numbered(whole as i64 as f64)
            }
            LabelKey::Whole(whole) => self.named(&whole.to_string()),
            LabelKey::Value(Value::Number(number)) => self.numbered(number),
        };
        self.limit + place
    }

    fn numbered(&mut self, number: f64) -> u32 {
        if let Some(&place) = self.by_bits.get(&number.to_bits()) {
            return place;
        }
        let place = self.named(&Value::Number(number).to_string());
        self.by_bits.insert(number.to_bits(), place);
        place
    }

    fn named(&mut self, name: &str) -> u32 {
        if let Some(&place) = self.by_name.get(name) {
            return place;
        }
        let place = self.names.len() as u32;
        self.names.push(name.to_owned());
        self.by_name.insert(name.to_owned(), place);
        place
    }

    /// Makes the codes positions among the names that it gives, and says whether those are known to ascend.
    pub fn finish(mut self, codes: &mut [u32]) -> (Vec<String>, bool) {
        let (limit, only_wholes) = (self.limit, self.names.is_empty());
        let count = greatest(codes, |code| if code < limit { code + 1 } else { 0 }) as usize;
        let wholes = held(codes, count);
        if only_wholes {
            self.names = wholes.iter().map(usize::to_string).collect();
            if wholes.len() == count {
                return (self.names, true);
            }
        }
        let mut places = vec![0; count];
        for (&whole, rank) in wholes.iter().zip(0..) {
            places[whole] = if only_wholes { rank } else { self.named(&whole.to_string()) };
        }
        for code in codes {
            let other = if *code == Categorical::MISSING { *code } else { code.wrapping_sub(limit) };
            *code = places.get(*code as usize).copied().unwrap_or(other);
        }
        (self.names, only_wholes)
    }
}
