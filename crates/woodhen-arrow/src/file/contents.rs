//! Checking what an unpacked page holds, where the `parquet` crate would panic instead.

use parquet::{
    basic::{Encoding, Type},
    column::page::Page,
    schema::types::ColumnDescriptor,
};

use super::runs::{Run, each_run};

/// Whether the next page of a flat column can be decoded. `entries` is the size of its dictionary so far.
pub(super) fn is_sound(page: &Page, column: &ColumnDescriptor, entries: &mut Option<u32>) -> bool {
    let count = page.num_values() as usize;
    match page {
        Page::DictionaryPage { buf, num_values, .. } => {
            entries.replace(*num_values).is_none()
                && (count > 0 || buf.is_empty())
                && holds_values(buf, Encoding::PLAIN, count, column, None).is_some()
        }
        _ => after_gaps(page, column)
            .and_then(|(bytes, count)| holds_values(bytes, page.encoding(), count, column, *entries))
            .is_some(),
    }
}

/// The bytes after the levels that mark a page's missing cells, and the number of values that they should hold.
fn after_gaps<'a>(page: &'a Page, column: &ColumnDescriptor) -> Option<(&'a [u8], usize)> {
    let (mut bytes, count) = (&page.buffer()[..], page.num_values() as usize);
    let ones = |levels: &[u8]| {
        let mut ones = 0;
        each_run(levels, 1, count, |run, length| run.ones(length).map(|more| ones += more)).map(|()| ones)
    };
    let optional = column.max_def_level() > 0;
    let present = match *page {
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, num_nulls, .. } => {
            bytes.split_off(..rep_levels_byte_len as usize)?;
            let levels = bytes.split_off(..def_levels_byte_len as usize)?;
            let present = if optional { ones(levels)? } else { count };
            (count - present == num_nulls as usize).then_some(present)?
        }
        _ if !optional => count,
        Page::DataPage { def_level_encoding: Encoding::RLE, .. } => ones(take_sized(&mut bytes)?)?,
        _ => Run::Packed(bytes.split_off(..count.div_ceil(8))?).ones(count)?,
    };
    Some((bytes, present))
}

/// Takes a length of four bytes, and that many more.
fn take_sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
    bytes.split_off(..length as usize)
}

fn holds_values(
    mut bytes: &[u8],
    encoding: Encoding,
    count: usize,
    column: &ColumnDescriptor,
    entries: Option<u32>,
) -> Option<()> {
    // The least for a string, which starts with its length.
    let bits = match column.physical_type() {
        Type::BOOLEAN => 1,
        Type::INT32 | Type::FLOAT | Type::BYTE_ARRAY => 32,
        Type::INT64 | Type::DOUBLE => 64,
        Type::INT96 => 96,
        Type::FIXED_LEN_BYTE_ARRAY => {
            8 * u64::try_from(column.type_length()).ok().filter(|&length| length > 0)?
        }
    };
    let size = bits.checked_mul(count as u64)?.div_ceil(8);
    match encoding {
        Encoding::PLAIN => (bytes.len() as u64 >= size).then_some(()),
        Encoding::BYTE_STREAM_SPLIT => (bytes.len() as u64 == size).then_some(()),
        Encoding::RLE => {
            each_run(take_sized(&mut bytes)?, 1, count, |run, length| run.ones(length).map(drop))
        }
        Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
            let (entries, (&width, keys)) = (entries?, bytes.split_first()?);
            // The crate checks the keys of every other type.
            let unchecked = column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY;
            each_run(keys, width, count, |run, length| {
                (!unchecked || run.max(width, length) < entries).then_some(())
            })
        }
        _ => Some(()),
    }
}
