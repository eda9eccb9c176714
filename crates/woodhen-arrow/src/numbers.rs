//! Arrow's numbers, times and decimals as the `f64` that their spelling in a CSV file would give.

use std::{fmt::Display, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, Float64Array},
    buffer::NullBuffer,
    compute::{cast, take},
    datatypes::*,
    util::{bit_chunk_iterator::BitChunks, display::array_value_to_string},
};
use rayon::prelude::*;
use woodhen::{Error, Notation, Result, display::quoted, io::conventions};
use woodhen_kernels::{matrix::Float, simd::set_bits};

use crate::{field::Reading, grain, refused};

/// Every whole number below this is an `f64`.
pub(crate) const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The rows and columns that are turned from columns into rows together, within the first-level cache.
const TILE_ROWS: usize = 256;
const TILE_COLUMNS: usize = 8;

/// Whether a type holds whole numbers, some of which `f64` does not.
pub(crate) fn holds_long_integers(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Int64 | UInt64 | Decimal64(16.., 0) | Decimal128(16.., 0) | Decimal256(16.., 0))
}

/// An array that can be read as numbers.
pub(crate) struct Numbers<'a> {
    name: &'a str,
    array: ArrayRef,
    /// Whether to look for integers that would be rounded.
    checked: bool,
}

impl<'a> Numbers<'a> {
    pub fn new(name: &'a str, array: &ArrayRef, reading: &Reading) -> Result<Self> {
        let dates = matches!(reading, Reading::Numbers { notation: Notation::Date, .. });
        let array = primitive(array, dates).map_err(|error| error.in_column(name))?;
        let exact = matches!(reading, Reading::Numbers { rounding: false, .. });
        Ok(Self { name, checked: exact && holds_long_integers(array.data_type()), array })
    }

    /// Adds every cell to `out`.
    pub fn append_to(&self, out: &mut Vec<f64>) -> Result<()> {
        let done = out.len();
        out.resize(done + self.array.len(), 0.0);
        self.read(0, &mut out[done..])
    }

    /// Fills `out` with the cells from row `first` on.
    fn read(&self, first: usize, out: &mut [f64]) -> Result<()> {
        convert(&*self.array, first, out);
        fill_nulls(self.array.nulls(), first, out, f64::NAN);
        match self.checked && out.iter().fold(false, |any, number| any | (number.abs() >= EXACT)) {
            true => self.check_unrounded(first, out),
            false => Ok(()),
        }
    }

    #[cold]
    fn check_unrounded(&self, first: usize, numbers: &[f64]) -> Result<()> {
        for (number, row) in numbers.iter().zip(first..).filter(|(number, _)| number.abs() >= EXACT) {
            let digits = array_value_to_string(&self.array, row).map_err(refused)?;
            if digits != format!("{number:.0}") {
                let cure = "make the column categories or floats, with a cast or with `kind`";
                let message = format!("{digits} has more digits than a number can hold; {cure}");
                return Err(Error::data(message).in_column(self.name).with_value(digits));
            }
        }
        Ok(())
    }
}

/// Puts `filler` in each of the cells that is null, where the first is of row `first`.
pub(crate) fn fill_nulls<T: Copy>(nulls: Option<&NullBuffer>, first: usize, cells: &mut [T], filler: T) {
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return };
    let valid = BitChunks::new(nulls.validity(), nulls.offset() + first, cells.len());
    for (cells, valid) in cells.chunks_mut(64).zip(valid.iter_padded()) {
        set_bits(!valid & u64::MAX >> (64 - cells.len())).for_each(|at| cells[at] = filler);
    }
}

/// Writes columns of one length into `out`, row after row.
pub(crate) fn write_rows<T: Float>(columns: &[Numbers<'_>], out: &mut [T]) -> Result<()> {
    let width = columns.len();
    let write_tile = |(tile, out): (usize, &mut [T])| {
        let (mut cells, n_rows) = ([[0.0; TILE_ROWS]; TILE_COLUMNS], out.len() / width);
        for (columns, offset) in columns.chunks(TILE_COLUMNS).zip((0..).step_by(TILE_COLUMNS)) {
            for (column, cells) in columns.iter().zip(&mut cells) {
                column.read(tile * TILE_ROWS, &mut cells[..n_rows])?;
            }
            for (out, row) in out.chunks_exact_mut(width).zip(0..TILE_ROWS) {
                let out = &mut out[offset..];
                match out.first_chunk_mut::<TILE_COLUMNS>() {
                    Some(out) => *out = std::array::from_fn(|column| T::from_f64(cells[column][row])),
                    None => {
                        out.iter_mut().zip(&cells).for_each(|(out, cells)| *out = T::from_f64(cells[row]))
                    }
                }
            }
        }
        Ok(())
    };
    let tiles =
        out.par_chunks_mut(TILE_ROWS * width.max(1)).enumerate().with_min_len(grain(TILE_ROWS * width));
    tiles.map(write_tile).find_first(Result::is_err).unwrap_or(Ok(()))
}

/// The array in a type that [`convert`] knows.
fn primitive(array: &ArrayRef, dates: bool) -> Result<ArrayRef> {
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        return take(&primitive(dictionary.values(), dates)?, dictionary.keys(), None).map_err(refused);
    }
    match array.data_type() {
        DataType::Boolean | DataType::Null => cast(array, &DataType::Float64).map_err(refused),
        data_type if data_type.is_string() => {
            let texts = cast(array, &DataType::LargeUtf8).map_err(refused)?;
            let cells = texts.as_string::<i64>().iter().map(|cell| parse(cell.unwrap_or("").trim(), dates));
            Ok(Arc::new(cells.collect::<Result<Float64Array>>()?))
        }
        _ => Ok(array.clone()),
    }
}

fn parse(text: &str, dates: bool) -> Result<Option<f64>> {
    let (number, what) =
        if dates { (conventions::date(text), "date") } else { (text.parse().ok(), "number") };
    if number.is_none() && !text.is_empty() {
        let message =
            format!("{} is not a {what}; correct it, or give the column another `kind`", quoted(text));
        return Err(Error::data(message).with_value(text));
    }
    Ok(number)
}

/// Fills `out` from row `first` on, whatever lies under the nulls.
fn convert(array: &dyn Array, first: usize, out: &mut [f64]) {
    use {DataType as Type, TimeUnit::*};
    macro_rules! map {
        ($type:ty, $number:expr) => {{
            let (values, number) = (&array.as_primitive::<$type>().values()[first..], $number);
            out.iter_mut().zip(values).for_each(|(out, &value)| *out = number(value))
        }};
    }
    let whole = |value: i64| value as f64;
    match *array.data_type() {
        Type::Float64 => map!(Float64Type, f64::from),
        Type::Float32 => map!(Float32Type, f64::from),
        Type::Float16 => map!(Float16Type, f64::from),
        Type::Int8 => map!(Int8Type, f64::from),
        Type::Int16 => map!(Int16Type, f64::from),
        Type::Int32 => map!(Int32Type, f64::from),
        Type::Int64 => map!(Int64Type, whole),
        Type::UInt8 => map!(UInt8Type, f64::from),
        Type::UInt16 => map!(UInt16Type, f64::from),
        Type::UInt32 => map!(UInt32Type, f64::from),
        Type::UInt64 => map!(UInt64Type, |value: u64| value as f64),
        Type::Decimal32(_, scale) => map!(Decimal32Type, decimal::<i32>(scale, |value| Some(value.into()))),
        Type::Decimal64(_, scale) => map!(Decimal64Type, decimal::<i64>(scale, |value| Some(value.into()))),
        Type::Decimal128(_, scale) => map!(Decimal128Type, decimal(scale, Some)),
        Type::Decimal256(_, scale) => map!(Decimal256Type, decimal(scale, i256::to_i128)),
        Type::Date32 => map!(Date32Type, |days: i32| f64::from(days) * 86_400.0),
        Type::Date64 => map!(Date64Type, seconds::<1_000>),
        Type::Timestamp(Second, _) => map!(TimestampSecondType, whole),
        Type::Timestamp(Millisecond, _) => map!(TimestampMillisecondType, seconds::<1_000>),
        Type::Timestamp(Microsecond, _) => map!(TimestampMicrosecondType, seconds::<1_000_000>),
        Type::Timestamp(Nanosecond, _) => map!(TimestampNanosecondType, seconds::<1_000_000_000>),
        Type::Duration(Second) => map!(DurationSecondType, whole),
        Type::Duration(Millisecond) => map!(DurationMillisecondType, seconds::<1_000>),
        Type::Duration(Microsecond) => map!(DurationMicrosecondType, seconds::<1_000_000>),
        Type::Duration(Nanosecond) => map!(DurationNanosecondType, seconds::<1_000_000_000>),
        Type::Time32(Second) => map!(Time32SecondType, f64::from),
        Type::Time32(_) => map!(Time32MillisecondType, |ticks: i32| seconds::<1_000>(ticks.into())),
        Type::Time64(Microsecond) => map!(Time64MicrosecondType, seconds::<1_000_000>),
        Type::Time64(_) => map!(Time64NanosecondType, seconds::<1_000_000_000>),
        _ => unreachable!("other types were refused or made primitive"),
    }
}

/// Whole seconds plus their fraction, rounded in the same two steps as in the readers of text.
#[inline]
fn seconds<const PER_SECOND: i64>(ticks: i64) -> f64 {
    (ticks / PER_SECOND) as f64 + (ticks % PER_SECOND) as f64 / PER_SECOND as f64
}

/// Gives the nearest `f64`. One division does where both of its terms are exact.
fn decimal<N: Copy + Display>(scale: i8, narrow: impl Fn(N) -> Option<i128>) -> impl Fn(N) -> f64 {
    let divisor = (0..=22).contains(&scale).then(|| 10_i128.pow(scale as u32) as f64);
    move |digits| match (narrow(digits), divisor) {
        (Some(small), Some(divisor)) if small.unsigned_abs() < EXACT as u128 => small as i64 as f64 / divisor,
        _ => format!("{digits}e{}", -i32::from(scale)).parse().unwrap_or(f64::NAN),
    }
}
