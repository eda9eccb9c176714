use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};
use woodhen_core::{Column, Dataset, Notation, Schema, Value};
use woodhen_io::{Arff, Counted, Csv, CsvWriter, LibSvm};

use crate::{shown, written};

fn number() -> impl Strategy<Value = f64> {
    prop_oneof![
        any::<f64>(),
        (-99_999..99_999).prop_map(|n| f64::from(n) / 1000.0),
        (-9..9).prop_map(f64::from)
    ]
}

/// Columns of numbers, dates, categories and text, whose words come from `words`.
fn table(words: &'static str) -> impl Strategy<Value = Dataset> {
    (1..12_usize).prop_flat_map(move |rows| {
        let dates = option::of((-2_000_000_000_i64..4_000_000_000, select(vec![0.0, 0.0, 0.25])));
        let dates =
            vec(dates.prop_map(|date| date.map(|(seconds, fraction)| seconds as f64 + fraction)), rows);
        let column = prop_oneof![
            vec(option::of(number()), rows).prop_map(|cells| (Column::numeric(cells), false)),
            dates.prop_map(|cells| (Column::numeric(cells), true)),
            vec(option::of(words), rows).prop_map(|cells| (Column::categorical(cells), false)),
            vec(option::of(words), rows).prop_map(|cells| (Column::Text(cells.into_iter().collect()), false)),
        ];
        vec((words, column), 1..5).prop_map(|columns| {
            let dates = Vec::from_iter((0..columns.len()).filter(|&at| columns[at].1.1));
            let named = columns
                .into_iter()
                .zip('a'..)
                .map(|((name, (cells, _)), tag)| (format!("{tag}{name}{tag}"), cells));
            Dataset::from_columns(named).unwrap().with_dates(dates).unwrap()
        })
    })
}

fn columns(data: &Dataset) -> Vec<Column> {
    (0..data.n_columns()).map(|column| data.column(column).unwrap()).collect()
}

/// Pieces of every format, among arbitrary bytes.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let pieces = "@relation r\n~@attribute a numeric\n~@attribute b {x,y}\n~@attribute s string\n~@attribute d date ~\
                  @data\n~yyyy~MM~Z~{~}~,~;~ ~\t~\n~\n~\r~'~\"~\\~%~#~?~:~qid:~0~1~2~1~.~-~/~e~x~é~$~99999999999999999999~2021-04-03";
    let piece = prop_oneof![30 => select(pieces.split('~').map(Vec::from).collect::<Vec<_>>()), 1 => vec(any::<u8>(), 1..4)];
    let starts = [
        "",
        "",
        "2\n1\n",
        "1 1:1\n",
        "a,b\n",
        "@attribute a numeric\n@attribute b {x,y}\n@attribute s string\n@data\n",
    ];
    (select(starts.to_vec()), vec(piece, 0..25))
        .prop_map(|(start, pieces)| [start.into(), pieces.concat()].concat())
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn arff_reads_back_what_it_wrote(data in table("[a-c1 ,%?{}'\"\\\\\n\r\té\u{1e}]{0,5}"), weight in 0.0..9.0) {
        let data = data.clone().with_weights(vec![weight; data.n_rows()]).unwrap();
        let again = woodhen_io::read_from(written(|out| Arff::new().write_to(out, &data)).as_bytes()).unwrap();
        prop_assert_eq!((again.names(), columns(&again), again.weights()), (data.names(), columns(&data), data.weights()));
        prop_assert!((0..data.n_columns()).all(|column| again.notation(column).unwrap() == data.notation(column).unwrap()));
    }

    #[test]
    fn csv_reads_back_what_it_wrote(data in table("[a-c1 ,;|#=?'\"\n\té-]{1,5}|NA|null|007|true"), delimiter in select(b",;\t|".to_vec())) {
        let text = written(|out| CsvWriter::new().delimiter(delimiter).write_to(out, &data));
        let reader = Csv::new().for_inputs(&Schema::of(&data)).header(true).decimal_comma(false);
        let again = reader.read_from(text.as_bytes()).map_err(|error| TestCaseError::fail(format!("{error} in {text:?}")))?;
        prop_assert_eq!(shown(&again), shown(&data), "{:?}", text);
        for (column, cells) in columns(&data).iter().enumerate() {
            prop_assert_eq!(again.column(column).unwrap().n_missing(), cells.n_missing(), "{:?}", text);
            let dated = data.notation(column).unwrap() == Notation::Date && cells.n_missing() < cells.len();
            prop_assert_eq!(again.notation(column).unwrap() == Notation::Date, dated);
        }
    }

    #[test]
    fn sparse_tables_read_back_from_libsvm_and_arff(rows in vec((number(), vec(prop_oneof![Just(0.0), number()], 6)), 1..10)) {
        let dense = Dataset::from_rows(rows.iter().map(|row| &row.1)).unwrap();
        let dense = dense.with_target_values(rows.iter().map(|row| row.0)).unwrap();
        let text = written(|out| LibSvm::new().write_to(out, &dense));
        let sparse = LibSvm::new().indices(1..=6).read_from(text.as_bytes()).unwrap();
        let arff = written(|out| Arff::new().write_to(out, &sparse));
        for again in [sparse, woodhen_io::read_from(arff.as_bytes()).unwrap().with_target("label").unwrap()] {
            prop_assert!(again.is_sparse());
            prop_assert_eq!((columns(&again), again.target()), (columns(&dense), dense.target()));
        }
    }

    #[test]
    fn a_counted_table_reads_as_it_was_printed(rows in vec((number(), number(), "[a-c]"), 1..10)) {
        let lines: String = rows.iter().map(|(a, b, label)| format!("row {a:?}\t{b:e}  {label}\n")).collect();
        let data = woodhen_io::read_from(format!("{}\n2\n{lines}", rows.len()).as_bytes()).unwrap();
        prop_assert_eq!(columns(&data), [Column::numeric(rows.iter().map(|row| row.0)), Column::numeric(rows.iter().map(|row| row.1))]);
        prop_assert!(data.target().unwrap().iter().eq(rows.iter().map(|row| Value::from(&row.2))));
    }
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn any_bytes_give_a_table_or_one_line_that_says_why_not(bytes in noise()) {
        let bytes = &bytes[..];
        let results = [
            woodhen_io::read_from(bytes),
            Csv::new().read_from(bytes),
            Arff::new().read_from(bytes),
            LibSvm::new().read_from(bytes),
            Counted::new().read_from(bytes),
        ];
        for result in results {
            match result {
                Ok(data) => prop_assert!(data.n_rows() <= bytes.len()),
                Err(error) => prop_assert_eq!(error.to_string().lines().count(), 1),
            }
        }
    }
}
