//! Damaged, truncated and oversized files.

use std::{fs, sync::Arc};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen::ErrorKind;
use woodhen_arrow::{
    Parquet, ParquetWriter,
    arrow::array::{ArrayRef, BooleanArray, Decimal256Array, Int32Array, RecordBatch, StringArray},
    parquet::{
        arrow::ArrowWriter,
        basic::{Compression, Encoding},
        file::properties::{WriterProperties, WriterVersion},
    },
};

use crate::{assert_same, fixture, message, mixed};

fn spark_part() -> Vec<u8> {
    let mut parts = fs::read_dir(fixture("spark/year=2020")).unwrap().map(|entry| entry.unwrap().path());
    fs::read(parts.find(|path| path.extension().unwrap() == "parquet").unwrap()).unwrap()
}

fn read(bytes: &[u8]) -> woodhen::Result<woodhen::Dataset> {
    Parquet::new().read_from(bytes)
}

/// A file of nothing but this footer.
fn framed(footer: &[u8]) -> Vec<u8> {
    [b"PAR1", footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

#[test]
fn a_truncated_file_is_refused() {
    let bytes = spark_part();
    for length in 0..bytes.len() {
        assert_eq!(read(&bytes[..length]).unwrap_err().kind(), ErrorKind::Parse, "{length} bytes");
    }
    assert!(message(read(&bytes[..100])).contains("cut short"));
}

#[test]
fn random_damage_gives_an_error_or_the_declared_rows() {
    let mut plain = Vec::new();
    ParquetWriter::new()
        .compression(Compression::UNCOMPRESSED)
        .write_to(&mut plain, &mixed(6, 40, 1))
        .unwrap();
    let peer = |name| fs::read(fixture(name)).unwrap();
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for whole in [plain, spark_part(), peer("polars.parquet"), peer("pandas.parquet")] {
        let (n_rows, mut refused) = (read(&whole).unwrap().n_rows(), 0);
        for _ in 0..150 {
            let (mut bytes, at) = (whole.clone(), random.random_range(0..whole.len() - 5));
            match random.random_bool(0.5) {
                true => bytes[at] = random.random(),
                false => bytes[at..at + 5].copy_from_slice(&[0xfe, 0xff, 0xff, 0xff, 0x07]),
            }
            match read(&bytes) {
                Ok(data) => assert_eq!(data.n_rows(), n_rows),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 30, "{refused} were refused");
    }
}

#[test]
fn no_flipped_bit_in_a_page_makes_the_decoder_panic() {
    let cells = || (0..20).map(|row| (row % 7 > 0).then_some(row % 3));
    let decimals = Decimal256Array::from_iter(cells().map(|cell| cell.map(Into::into)));
    let columns: [ArrayRef; 4] = [
        Arc::new(Int32Array::from_iter(cells())),
        Arc::new(StringArray::from_iter(cells().map(|cell| cell.map(|cell| cell.to_string())))),
        Arc::new(BooleanArray::from_iter(cells().map(|cell| cell.map(|cell| cell > 0)))),
        Arc::new(decimals.with_precision_and_scale(20, 2).unwrap()),
    ];
    for (column, at) in columns.iter().zip(0..) {
        let batch = RecordBatch::try_from_iter([("x", column.clone())]).unwrap();
        for (version, dictionary) in [(WriterVersion::PARQUET_1_0, false), (WriterVersion::PARQUET_2_0, true)]
        {
            let settings =
                WriterProperties::builder().set_writer_version(version).set_dictionary_enabled(dictionary);
            let settings = if at == 2 { settings } else { settings.set_encoding(Encoding::PLAIN) };
            let mut whole = Vec::new();
            let mut writer =
                ArrowWriter::try_new(&mut whole, batch.schema(), Some(settings.build())).unwrap();
            writer.write(&batch).unwrap();
            let length = writer.close().unwrap().row_group(0).compressed_size() as usize;
            assert_eq!(read(&whole).unwrap().n_rows(), 20);
            for bit in 8 * 4..8 * (4 + length) {
                let mut bytes = whole.clone();
                bytes[bit / 8] ^= 1 << (bit % 8);
                let complaint = read(&bytes).err().map(|error| error.to_string()).unwrap_or_default();
                // These are the words for a panic that was caught.
                assert!(!complaint.contains("it cannot be decoded"), "column {at}, {version:?}, bit {bit}");
            }
        }
    }
}

#[test]
fn a_file_that_is_too_large_to_hold_is_read_page_by_page() {
    let (folder, data) = (tempfile::tempdir().unwrap(), mixed(11, 9_000, 12));
    let path = folder.path().join("a.parquet");
    ParquetWriter::new().compression(Compression::UNCOMPRESSED).write(&path, &data).unwrap();
    assert!(path.metadata().unwrap().len() > 1 << 20);
    assert_same(&Parquet::new().read(&path).unwrap(), &data);
    let mut batches = Parquet::new().batches(&path, 100).unwrap();
    fs::write(&path, "other").unwrap();
    assert!(message(batches.next().unwrap()).contains("the file changed while it was being read"));
}

#[test]
fn a_changed_cell_fails_its_checksum() {
    let mut bytes = spark_part();
    let at = bytes.windows(4).position(|word| word == b"beak").unwrap();
    bytes[at] = b'p';
    assert!(
        message(read(&bytes))
            .contains("column \"review\": the Parquet file is damaged (a page does not match")
    );
}

#[test]
fn a_footer_cannot_claim_more_than_it_holds() {
    let billion = [0xfe, 0xff, 0xff, 0xff, 0x07];
    // The version, and a schema whose root has an empty name.
    let start = [0x15, 2, 0x19, 0x1c, 0x48, 0];
    let row_groups = [&start[..], &[0, 0x16, 0, 0x19, 0xfc], &billion, &[0]].concat();
    let children = [&start[..], &[0x15], &billion, &[0, 0]].concat();
    // 16,384 groups, each the only child of the last.
    let nested =
        [&[0x15, 2, 0x19, 0xfc, 0x80, 0x80, 1][..], &[0x35, 0, 0x18, 0, 0x15, 2, 0].repeat(1 << 14), &[0]]
            .concat();
    for footer in [row_groups, children, nested] {
        assert!(message(read(&framed(&footer))).contains("its footer is malformed"));
    }
}

#[test]
fn a_table_past_the_limit_is_refused_with_its_size() {
    let complaint = message(Parquet::new().max_unpacked(500).read(fixture("polars.parquet")));
    assert!(
        complaint.contains("would take 576 bytes, over the limit of 500; raise `max_unpacked`"),
        "{complaint}"
    );
}
