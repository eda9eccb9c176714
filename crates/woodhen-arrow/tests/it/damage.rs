//! Damaged, truncated and oversized files.

use std::fs;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen::ErrorKind;
use woodhen_arrow::{Parquet, ParquetWriter, parquet::basic::Compression};

use crate::{fixture, message, mixed};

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
