//! Rounds a row to its code, and bounds everything that rounding loses.

use fearless_simd::{f32x16, prelude::*};

use super::{Code, Sites};
use crate::{
    dispatch,
    distance::Metric,
    matrix::{Float, Floats},
    simd::Cpu,
    with_floats,
};

/// The error bounds below hold up to this width.
pub(super) const MAX_COLUMNS: usize = 1 << 16;
/// The relative error of one `f32` operation.
const ROUNDING: f32 = f32::EPSILON / 2.0;
/// Stands for an infinite length. Its square is finite, so no NaN can arise.
pub(super) const UNBOUNDED: f32 = (1_u64 << 60) as f32;
/// A longer row has no code and an unbounded residual, so it is never ruled out.
const LONGEST: f32 = (1_u64 << 40) as f32;
/// Every residual has this much added, which is far more than underflow can lose.
const SHORTEST: f32 = 1.0 / LONGEST;

/// The coordinates in which rows are coded: centred, and scaled so that a typical value is near 1.
#[derive(Clone)]
pub(super) struct Frame {
    /// Whether rows are first given unit length, as their squared distance is then twice their
    /// cosine distance.
    normalizes: bool,
    center: Vec<f64>,
    unit: f64,
    /// The least residual.
    pub floor: f32,
}

fn median(values: &mut [f64]) -> Option<f64> {
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1)
}

/// One over a row's length, or NaN if its squares are near the ends of the range of `f64`.
#[inline(always)]
fn normalizer<T: Float>(row: &[T]) -> f64 {
    let (mut sums, (whole, rest)) = ([0.0; 8], row.as_chunks::<8>());
    for chunk in whole {
        sums.iter_mut().zip(chunk).for_each(|(sum, value)| *sum += value.to_f64() * value.to_f64());
    }
    let squares =
        sums.iter().sum::<f64>() + rest.iter().map(|value| value.to_f64() * value.to_f64()).sum::<f64>();
    if (1e-250..1e250).contains(&squares) { squares.sqrt().recip() } else { f64::NAN }
}

impl Frame {
    /// Takes medians of a sample, which outliers cannot move. None if the keys of typical rows
    /// would be near the ends of the range of `f64`, where their rounding is not relative.
    pub fn new(sites: &Sites) -> Option<Self> {
        let (width, normalizes) = (sites.matrix.n_columns(), matches!(sites.metric, Metric::Cosine));
        let n_sampled = (sites.len() / 8).clamp(7, 31);
        let mut sample = Vec::with_capacity(n_sampled * width);
        for at in 0..n_sampled {
            with_floats!(sites.dense_row(at * sites.len() / n_sampled), row => {
                let factor = if normalizes { normalizer(row) } else { 1.0 };
                if !factor.is_nan() {
                    sample.extend(row.iter().map(|value| value.to_f64() * factor));
                }
            });
        }
        let mut cells = Vec::new();
        let median_of = |column: usize| {
            cells.clear();
            cells.extend(sample.iter().skip(column).step_by(width));
            median(&mut cells)
        };
        let center: Vec<f64> = (0..width).map(median_of).collect::<Option<_>>()?;
        let reach =
            |row: &[f64]| row.iter().zip(&center).fold(0.0, |reach, (a, b)| f64::max(reach, (a - b).abs()));
        let mut reaches: Vec<f64> = sample.chunks(width).map(reach).filter(|&reach| reach > 0.0).collect();
        let unit = median(&mut reaches).unwrap_or(1.0).recip();
        // A cosine key's error is absolute, a few roundings a column, and its root is a length.
        let cosine_error =
            if normalizes { unit * (4.0 * f64::EPSILON * (width + 32) as f64).sqrt() } else { 0.0 };
        let floor = (SHORTEST + cosine_error as f32).min(UNBOUNDED);
        (1e-100..1e100).contains(&unit).then_some(Self { normalizes, center, unit, floor })
    }

    pub fn width(&self) -> usize {
        self.center.len()
    }

    /// The length in this frame that a key stands for.
    #[inline(always)]
    pub fn length_of(&self, key: f64) -> f32 {
        let squared = if self.normalizes { 2.0 * key } else { key };
        (squared.max(0.0).sqrt() * self.unit) as f32
    }

    /// Bounds the error of a squared distance between codes, as a share of their two norms. It covers
    /// summing the norms in 16 lanes, the few operations of a score, and a dot product in `f32`.
    pub fn slack(&self, code: Code) -> f32 {
        let in_product = if code == Code::F32 { self.width() + self.width() / 64 } else { 0 };
        ROUNDING * (self.width() / 16 + 40 + in_product) as f32
    }
}

/// What is known about a row besides its code.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    /// The row is about its code times this.
    pub scale: f32,
    /// At least the distance from the row to that.
    pub residual: f32,
    /// The squared length of the scaled code.
    pub norm: f32,
    /// The sum of the code, exact if it is of bytes.
    pub sum: f32,
}

#[derive(Default)]
pub(super) struct Encoder {
    /// The row in the frame, padded with zeros.
    framed: Vec<[f32; 16]>,
    words: Vec<i32>,
}

impl Encoder {
    /// The last row's code, and some padding.
    pub fn words(&self) -> &[i32] {
        &self.words
    }

    pub fn encode(&mut self, frame: &Frame, code: Code, row: Floats<'_>) -> Summary {
        self.framed.resize(frame.width().div_ceil(16), [0.0; 16]);
        self.words.resize(16 * self.framed.len(), 0);
        dispatch!(simd => {
            with_floats!(row, row => put_in_frame(frame, row, self.framed.as_flattened_mut()));
            round(simd, frame, code, &self.framed, &mut self.words)
        })
    }
}

#[inline(always)]
fn put_in_frame<T: Float>(frame: &Frame, row: &[T], framed: &mut [f32]) {
    let (factor, unit) = (if frame.normalizes { normalizer(row) } else { 1.0 }, frame.unit);
    let place = |value: T, center: f64| ((value.to_f64() * factor - center) * unit) as f32;
    let ((whole, rest), (centers, last_centers)) = (row.as_chunks::<8>(), frame.center.as_chunks::<8>());
    for ((framed, values), centers) in framed.as_chunks_mut::<8>().0.iter_mut().zip(whole).zip(centers) {
        let mut placed = [0.0; 8];
        for lane in 0..8 {
            placed[lane] = place(values[lane], centers[lane]);
        }
        *framed = placed;
    }
    for ((framed, &value), &center) in framed[8 * whole.len()..].iter_mut().zip(rest).zip(last_centers) {
        *framed = place(value, center);
    }
}

#[inline(always)]
fn round<S: Simd>(simd: S, frame: &Frame, code: Code, framed: &[[f32; 16]], words: &mut [i32]) -> Summary {
    let zero = f32x16::splat(simd, 0.0);
    let (mut largest, mut squares) = (zero, zero);
    for values in framed {
        let values = f32x16::load_array_ref(simd, values);
        (largest, squares) = (largest.max(values.abs()), values.mul_add(values, squares));
    }
    let (largest, norm) = (largest.reduce_max(), squares.reduce_sum());
    let length = norm.sqrt();
    if length.is_nan() || length > LONGEST {
        words.fill(0);
        return Summary { residual: UNBOUNDED, ..Summary::default() };
    }
    // Going to `f32`, and each operation on a value below, loses one rounding of that value.
    let least_residual = 8.0 * ROUNDING * length + frame.floor;
    if code == Code::F32 {
        words.copy_from_slice(bytemuck::cast_slice(framed));
        return Summary { scale: 1.0, residual: least_residual, norm, sum: 0.0 };
    }
    let of_bytes = code.columns_per_word() == 4;
    // No code is longer than the root of 2^31, so no dot product overflows.
    let steps = (if of_bytes { 127.0 } else { 32_767.0 } / largest).min(46_000.0 / length);
    let (steps, scale) = if largest > SHORTEST { (steps, steps.recip()) } else { (0.0, 0.0) };
    // Adding this rounds to a whole number, which then stands in the low bits.
    const SHIFT: f32 = (3 << 22) as f32;
    let (mut lost, mut kept, mut sum) = (zero, zero, zero);
    for (chunk, values) in framed.iter().enumerate() {
        let values = f32x16::load_array_ref(simd, values);
        let shifted = values * steps + SHIFT;
        let whole = shifted - SHIFT;
        let error = values - whole * scale;
        (lost, kept, sum) = (error.mul_add(error, lost), whole.mul_add(whole, kept), sum + whole);
        let bits = shifted.to_bits().to_array();
        if of_bytes {
            let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(words)[16 * chunk..][..16];
            bytes.iter_mut().zip(bits).for_each(|(byte, bits)| *byte = bits as u8);
        } else {
            let halves = &mut bytemuck::cast_slice_mut::<_, u16>(words)[16 * chunk..][..16];
            halves.iter_mut().zip(bits).for_each(|(half, bits)| *half = bits as u16);
        }
    }
    let residual = Cpu::of(simd).mul_add(1.001, lost.reduce_sum().sqrt(), least_residual);
    Summary { scale, residual, norm: kept.reduce_sum() * scale * scale, sum: sum.reduce_sum() }
}
