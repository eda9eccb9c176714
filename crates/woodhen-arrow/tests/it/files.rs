//! Writing Parquet, and reading it back from files and folders.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use woodhen::{Column, Dataset, Error, ErrorKind, Kind, Monitor, Notation, Result, io::Csv};
use woodhen_arrow::{
    ColumnKind, Parquet, ParquetWriter,
    arrow::array::{ArrayRef, Float32Array, Float64Array, NullArray, RecordBatch, StringArray, UInt64Array},
    parquet::arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReaderBuilder},
};

use crate::{assert_same, message, mixed};

/// Writes one column named `x`, with none of our metadata.
fn write_part(folder: &Path, name: &str, array: ArrayRef) {
    let (path, batch) = (folder.join(name), RecordBatch::try_from_iter([("x", array)]).unwrap());
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer = ArrowWriter::try_new(fs::File::create(path).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

fn number(cell: f64) -> ArrayRef {
    Arc::new(Float64Array::from(vec![cell]))
}

#[test]
fn a_table_survives_on_any_number_of_threads() {
    for (seed, n_rows, width, group_rows) in [(0, 0, 1, 9), (1, 300, 3, 64), (2, 4_000, 70, 3_500)] {
        let (data, mut bytes) = (mixed(seed, n_rows, width), Vec::new());
        ParquetWriter::new().group_rows(group_rows).write_to(&mut bytes, &data).unwrap();
        for threads in [1, 3] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            assert_same(&pool.install(|| Parquet::new().read_from(&bytes[..])).unwrap(), &data);
        }
    }
}

#[test]
fn batches_of_any_size_copy_a_file() {
    let (folder, data) = (tempfile::tempdir().unwrap(), mixed(3, 100, 2));
    let (path, copy) = (folder.path().join("a.parquet"), folder.path().join("b.parquet"));
    ParquetWriter::new().group_rows(30).write(&path, &data).unwrap();
    for (size, sizes) in [(7, [vec![7; 14], vec![2]].concat()), (50, vec![50, 50]), (usize::MAX, vec![100])] {
        let batches = || Parquet::new().batches(&path, size).unwrap();
        assert_eq!(Vec::from_iter(batches().map(|batch| batch.unwrap().n_rows())), sizes);
        ParquetWriter::new().group_rows(40).write_batches(&copy, batches()).unwrap();
        assert_same(&Parquet::new().read(&copy).unwrap(), &data);
    }
    assert_eq!(Parquet::new().batches(&path, 0).unwrap_err().kind(), ErrorKind::Setting);
}

#[test]
fn other_readers_are_not_told_that_a_stored_dictionary_is_in_order() {
    let mut bytes = Vec::new();
    ParquetWriter::new().write_to(&mut bytes, &mixed(7, 10, 1)).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes)).unwrap();
    assert_eq!(reader.schema().field_with_name("pain").unwrap().dict_is_ordered(), Some(false));
}

#[test]
fn a_failure_leaves_the_old_file_whole() {
    let (folder, data) = (tempfile::tempdir().unwrap(), mixed(4, 10, 1));
    let path = folder.path().join("a.parquet");
    ParquetWriter::new().write(&path, &data).unwrap();
    let other = data.with_ordinal("pain", ["bad", "mild", "awful"]);
    for (second, complaint) in [(Err(Error::data("no more")), "no more"), (other, "other columns or kinds")] {
        let written = ParquetWriter::new().group_rows(4).write_batches(&path, [Ok(data.clone()), second]);
        assert!(message(written).contains(complaint));
        assert_same(&Parquet::new().read(&path).unwrap(), &data);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn folders_give_their_keys_as_columns() {
    let folder = tempfile::tempdir().unwrap();
    let null = "__HIVE_DEFAULT_PARTITION__";
    let parts = [
        "n=9/shop=east%2Fwest/code=007/sold=false/seen=1969-12-31 23%3A59%3A58.9/part.2",
        "n=9/shop=east%2Fwest/code=007/sold=false/seen=1969-12-31 23%3A59%3A58.9/part.10",
        &format!("n=10/shop={null}/code=12/sold=true/seen={null}/part.0"),
    ];
    parts.iter().zip([1.0, 2.0, 3.0]).for_each(|(name, cell)| write_part(folder.path(), name, number(cell)));
    let row = "9,east/west,007,false,1969-12-31 23:59:58.9";
    let text = format!("x,n,shop,code,sold,seen\n1,{row}\n2,{row}\n3,10,,12,true,\n");
    let (found, expected) =
        (Parquet::new().read(folder.path()).unwrap(), Csv::new().read_from(text.as_bytes()).unwrap());
    assert_same(&found, &expected);
    assert_eq!(found.notation("seen").unwrap(), Notation::Date);

    let keys = Parquet::new().columns(["n"]).kind("n", ColumnKind::Categorical).read(folder.path()).unwrap();
    assert_eq!(keys.column(0).unwrap(), Column::categorical([9, 9, 10]));
}

#[test]
fn parts_may_differ_only_where_nothing_is_lost() {
    let folder = tempfile::tempdir().unwrap();
    let read = || Parquet::new().read(folder.path());
    assert!(message(read()).contains("holds no Parquet files"));
    write_part(folder.path(), "a", Arc::new(NullArray::new(1)));
    write_part(folder.path(), "b", Arc::new(Float32Array::from(vec![0.5])));
    write_part(folder.path(), "c", number(0.1));
    assert_eq!(read().unwrap().column(0).unwrap(), Column::numeric([None, Some(0.5), Some(0.1)]));

    write_part(folder.path(), "d", Arc::new(StringArray::from(vec!["word"])));
    assert!(message(read()).contains("d, column \"x\": this is Utf8 here but Float64 in another part"));
    fs::write(folder.path().join("d"), "x\n1\n").unwrap();
    assert!(message(read()).contains("d: this is not a Parquet file"));
    fs::remove_file(folder.path().join("d")).unwrap();
    write_part(folder.path(), "k=1/e", number(1.0));
    assert!(message(read()).contains("a, column \"k\": only other parts have this"));
    for (marker, complaint) in [("_temporary", "has not finished"), ("_delta_log", "Delta Lake")] {
        fs::create_dir(folder.path().join(marker)).unwrap();
        assert!(message(read()).contains(complaint));
    }
}

#[test]
fn late_cells_settle_a_kind() {
    let folder = tempfile::tempdir().unwrap();
    let read = |parts: [ArrayRef; 2]| {
        parts.into_iter().zip(["a", "b"]).for_each(|(array, name)| write_part(folder.path(), name, array));
        Parquet::new().read(folder.path()).unwrap().column(0).unwrap()
    };
    let ids = [1, u64::MAX].map(|id| Arc::new(UInt64Array::from(vec![id])) as ArrayRef);
    assert_eq!(read(ids), Column::categorical([1, u64::MAX]));
    let notes = [None, Some("It would not stay still")]
        .map(|note| Arc::new(StringArray::from(vec![note])) as ArrayRef);
    assert_eq!(read(notes).kind(), Kind::Text);
    let declared = Parquet::new().kind("x", ColumnKind::Categorical).read(folder.path()).unwrap();
    assert!(declared.kind(0).unwrap().levels().is_some());
}

#[test]
fn a_monitor_hears_of_the_rows_and_can_cancel() -> Result<()> {
    let (reports, mut bytes) = (Arc::new(Mutex::new(Vec::new())), Vec::new());
    ParquetWriter::new().group_rows(4).write_to(&mut bytes, &mixed(5, 10, 1))?;
    let heard = reports.clone();
    let monitor =
        Monitor::with_listener(move |now| heard.lock().unwrap().push((now.done, now.total, now.finished)));
    let reader = Parquet::new().monitor(monitor.clone());
    let data: Dataset = reader.read_from(&bytes[..])?;
    assert_eq!(reports.lock().unwrap().last(), Some(&(10, 10, true)));
    monitor.cancel();
    assert!(data.monitor().check().is_err());
    assert_eq!(reader.read_from(&bytes[..]).unwrap_err().kind(), ErrorKind::Cancelled);
    Ok(())
}
