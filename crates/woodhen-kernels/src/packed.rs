//! Saves a vector of numbers as little-endian bytes: `#[serde(with = "woodhen_kernels::packed")]`.
//!
//! Every bit survives, NaN included, and it is far faster than a sequence of numbers.

use std::{fmt, marker::PhantomData};

use bytemuck::Pod;
use serde::{Deserializer, Serializer, de};
use serde_bytes::Bytes;

/// MessagePack cannot hold a string of 4 GiB, so a vector is a sequence of pieces.
const PIECE_BYTES: usize = 1 << 28;

/// A number with the same width on every platform.
pub trait Packable: Pod {
    /// Converts between this machine's byte order and little-endian, in either direction.
    fn little_endian(self) -> Self {
        let mut value = self;
        if cfg!(target_endian = "big") {
            bytemuck::bytes_of_mut(&mut value).reverse();
        }
        value
    }
}

impl Packable for u8 {}
impl Packable for u16 {}
impl Packable for u32 {}
impl Packable for u64 {}
impl Packable for i32 {}
impl Packable for f32 {}
impl Packable for f64 {}

/// Writes `values`.
pub fn serialize<T: Packable, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    let swapped: Vec<T>;
    let mut values = values;
    if cfg!(target_endian = "big") {
        swapped = values.iter().map(|value| value.little_endian()).collect();
        values = &swapped;
    }
    serializer.collect_seq(bytemuck::cast_slice::<T, u8>(values).chunks(PIECE_BYTES).map(Bytes::new))
}

/// Reads what [`serialize`] wrote.
pub fn deserialize<'de, T: Packable, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_seq(Pieces(PhantomData))
}

struct Pieces<T>(PhantomData<T>);

impl<'de, T: Packable> de::Visitor<'de> for Pieces<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("packed numbers")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut pieces: A) -> Result<Vec<T>, A::Error> {
        let mut values = Vec::new();
        while let Some(piece) = pieces.next_element::<&'de Bytes>()? {
            if piece.len() % size_of::<T>() != 0 {
                return Err(de::Error::invalid_length(piece.len(), &self));
            }
            let numbers = piece.chunks_exact(size_of::<T>());
            values.extend(numbers.map(|bytes| bytemuck::pod_read_unaligned::<T>(bytes).little_endian()));
        }
        Ok(values)
    }
}
