use std::sync::{Arc, Mutex, OnceLock};

use woodhen_core::{ErrorKind, Monitor, Progress};
use woodhen_io::AnyFormat;

use crate::{file, gzip};

fn listening() -> (Monitor, Arc<Mutex<Vec<Progress>>>) {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let heard = reports.clone();
    (Monitor::with_listener(move |now| heard.lock().unwrap().push(now)), reports)
}

/// A file of each text format, each of many blocks.
fn texts() -> [Vec<u8>; 4] {
    let (cell, rows) =
        ("0.12500000000000000000000000000000000000000000000000000000000000000000000000", 20_000);
    [
        ("a,b\n", "1,"),
        ("@relation r\n@attribute a numeric\n@data\n", ""),
        ("", "1 1:"),
        ("20000\n1\n", "name "),
    ]
    .map(|(head, start)| (head.to_owned() + &format!("{start}{cell}\n").repeat(rows)).into_bytes())
}

#[test]
fn every_format_reports_its_bytes_and_passes_the_monitor_on() {
    for bytes in texts().into_iter().chain([gzip(&texts()[0])]) {
        let ((monitor, reports), saved) = (listening(), file(&bytes));
        let data = AnyFormat::new().monitor(monitor.clone()).read(&saved).unwrap();
        assert_eq!(data.n_rows(), 20_000);
        let last = *reports.lock().unwrap().last().unwrap();
        assert_eq!(
            (last.task, last.done, last.total, last.finished),
            ("reading", bytes.len(), bytes.len(), true)
        );
        assert!(reports.lock().unwrap().iter().all(|now| now.done <= now.total));
        monitor.cancel();
        assert!(data.monitor().check().is_err());
    }
}

#[test]
fn cancelling_stops_the_reading_where_it_is() {
    for bytes in texts() {
        let (own, reached) = (Arc::new(OnceLock::<Monitor>::new()), Arc::new(Mutex::new(0)));
        let (slot, furthest) = (own.clone(), reached.clone());
        let monitor = own.get_or_init(|| {
            Monitor::with_listener(move |now| {
                *furthest.lock().unwrap() = now.done;
                slot.get().filter(|_| now.done > 300_000).into_iter().for_each(Monitor::cancel);
            })
        });
        let error = AnyFormat::new().monitor(monitor.clone()).read_from(&bytes[..]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        assert!(*reached.lock().unwrap() < bytes.len() / 2);
    }
}

#[test]
fn batches_carry_the_monitor_and_end_when_it_is_cancelled() {
    let monitor = Monitor::new();
    let mut batches =
        AnyFormat::new().monitor(monitor.clone()).batches_from(&b"a\n1\n2\n3\n"[..], 1).unwrap();
    let first = batches.next().unwrap().unwrap();
    monitor.cancel();
    assert!(first.monitor().check().is_err());
    assert_eq!(batches.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(batches.next().is_none());
}

#[cfg(feature = "spreadsheets")]
#[test]
fn a_workbook_is_watched_too() {
    for name in ["orders.xlsx", "orders.xls", "orders.ods"] {
        let (path, (monitor, reports)) =
            (format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR")), listening());
        let reader = woodhen_io::Spreadsheet::new().monitor(monitor.clone()).cells(woodhen_io::Csv::new());
        let data = reader.read(&path).unwrap();
        assert!(reports.lock().unwrap().iter().any(|now| now.task == "unpacking" && now.done > 0));
        monitor.cancel();
        assert!(data.monitor().check().is_err());
        assert_eq!(reader.read(&path).unwrap_err().kind(), ErrorKind::Cancelled);
    }
}
