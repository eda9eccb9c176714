//! The pages that we write, as the `parquet` crate's own reader and writer see them.

use bytes::Bytes;
use woodhen::{Column, Dataset, ErrorKind, io::LibSvm};
use woodhen_arrow::{
    Parquet, ParquetWriter, from_batches,
    parquet::{
        arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReaderBuilder},
        basic::{Compression, Encoding},
    },
    to_batch,
};

use crate::{assert_same, message, mixed};

fn written(writer: &ParquetWriter, data: &Dataset) -> Bytes {
    let mut bytes = Vec::new();
    writer.write_to(&mut bytes, data).unwrap();
    bytes.into()
}

fn opened(bytes: &Bytes) -> ParquetRecordBatchReaderBuilder<Bytes> {
    ParquetRecordBatchReaderBuilder::try_new(bytes.clone()).unwrap()
}

#[track_caller]
fn assert_both_readers_give(bytes: &Bytes, data: &Dataset) {
    let (reader, schema) = (opened(bytes).build().unwrap(), opened(bytes).schema().clone());
    assert_same(&from_batches(&schema, &Vec::from_iter(reader.map(Result::unwrap))).unwrap(), data);
    assert_same(&Parquet::new().read_from(&bytes[..]).unwrap(), data);
}

#[test]
fn every_codec_reads_back() {
    let data = mixed(8, 300, 2);
    for compression in [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::GZIP(Default::default()),
        Compression::BROTLI(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::LZ4,
        Compression::LZ4_RAW,
    ] {
        assert_both_readers_give(&written(&ParquetWriter::new().compression(compression), &data), &data);
    }
    let refused = ParquetWriter::new().compression(Compression::LZO).write_to(Vec::new(), &data);
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn numbers_have_a_dictionary_while_they_recur() {
    let column =
        |cell: fn(u32) -> Option<u32>| Column::numeric((0..50_003).map(|row| cell(row).map(f64::from)));
    let data = Dataset::from_columns([
        ("distinct", column(Some)),
        ("few", column(|row| (row % 11 > 0).then_some(row % 300))),
        ("constant", column(|_| Some(3))),
        ("late variety", column(|row| Some(row.saturating_sub(600)))),
        ("late start", column(|row| row.checked_sub(9_000))),
        ("empty", column(|_| None)),
        ("long text", Column::text((0..50_003).map(|row| "word ".repeat(if row < 9 { 60_000 } else { 0 })))),
    ])
    .unwrap();
    let bytes = written(&ParquetWriter::new(), &data);
    assert_both_readers_give(&bytes, &data);
    let reader = opened(&bytes);
    let chunks = reader.metadata().row_group(0).columns();
    let keyed = |at: usize| chunks[at].encodings().any(|encoding| encoding == Encoding::RLE_DICTIONARY);
    assert_eq!([0, 1, 2, 3].map(keyed), [false, true, true, true]);
    assert!(chunks[1].uncompressed_size() < 2 * 50_003 && chunks[2].uncompressed_size() < 1_000);
}

#[test]
fn statistics_are_those_of_the_crates_own_writer() {
    let data = mixed(9, 200, 2).drop_columns(["note"]).unwrap();
    let (batch, mut theirs) = (to_batch(&data).unwrap(), Vec::new());
    let mut writer = ArrowWriter::try_new(&mut theirs, batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    let [ours, theirs] = [written(&ParquetWriter::new(), &data), theirs.into()].map(|bytes| opened(&bytes));
    for at in 0..batch.num_columns() {
        let [ours, theirs] =
            [&ours, &theirs].map(|file| file.metadata().row_group(0).column(at).statistics().unwrap());
        assert_eq!(ours.null_count_opt(), theirs.null_count_opt());
        // The last column, of row names, is free text.
        if at + 1 < batch.num_columns() {
            assert_eq!(
                (ours.min_bytes_opt(), ours.max_bytes_opt()),
                (theirs.min_bytes_opt(), theirs.max_bytes_opt())
            );
        }
    }
}

#[test]
fn the_bytes_are_the_same_on_any_number_of_threads() {
    let (data, writer) = (mixed(10, 5_000, 9), ParquetWriter::new().group_rows(2_400));
    let [one, three] = [1, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| written(&writer, &data))
    });
    assert!(one == three);
}

#[test]
fn sparse_columns_are_written_with_their_zeros() {
    let data = LibSvm::new().read_from(&b"1 2:5\n0 1:1 3:2\n"[..]).unwrap();
    assert_both_readers_give(&written(&ParquetWriter::new(), &data), &data);
}

#[test]
fn a_changed_cell_of_our_own_file_is_noticed() {
    let data = Dataset::from_columns([("x", Column::numeric([1.5, 2.5]))]).unwrap();
    let mut bytes = written(&ParquetWriter::new().compression(Compression::UNCOMPRESSED), &data).to_vec();
    let at = bytes.windows(8).position(|word| word == 2.5_f64.to_le_bytes()).unwrap();
    bytes[at] ^= 1;
    assert!(message(Parquet::new().read_from(&bytes[..])).contains("does not match its checksum"));
}

#[test]
fn long_categories_are_bounded_as_the_crates_own_writer_bounds_them() {
    let long =
        ["z".repeat(65), "é".repeat(40), "a".repeat(63) + "€", "a".repeat(64), "\u{10ffff}".repeat(17)];
    for name in long {
        let data = Dataset::from_columns([("name", Column::categorical([name.as_str(), "b"]))]).unwrap();
        let (batch, mut theirs) = (to_batch(&data).unwrap(), Vec::new());
        let mut writer = ArrowWriter::try_new(&mut theirs, batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        let [ours, theirs] = [written(&ParquetWriter::new(), &data), theirs.into()].map(|bytes| {
            let found = opened(&bytes).metadata().row_group(0).column(0).statistics().unwrap().clone();
            let bounds = [found.min_bytes_opt(), found.max_bytes_opt()].map(|bound| bound.unwrap().to_vec());
            (bounds, found.min_is_exact(), found.max_is_exact())
        });
        assert_eq!(ours, theirs, "{name}");
    }
}

#[test]
fn a_file_has_no_more_row_groups_than_can_be_read() {
    let data = Dataset::from_columns([("x", Column::numeric(0..32_769))]).unwrap();
    let writer = ParquetWriter::new().group_rows(1).compression(Compression::UNCOMPRESSED);
    assert_eq!(writer.write_to(Vec::new(), &data).unwrap_err().kind(), ErrorKind::Limit);
    let most = written(&writer, &data.select_rows(0..32_768).unwrap());
    assert_eq!(opened(&most).metadata().num_row_groups(), 32_768);
}
