use woodhen_core::{Dataset, Kind, Notation, Schema};
use woodhen_io::{ColumnKind, Csv, DateOrder};

use crate::{assert_fault, numbers, read, refusal, shown};

/// 3 April 2021, as `date -ud 2021-04-03 +%s` gives it.
const APRIL_3: f64 = 1_617_408_000.0;
const DAY: f64 = 86_400.0;

/// A file whose column `v` holds these cells.
fn holding(cells: &[&str]) -> String {
    cells.iter().fold("n\tv\n".to_owned(), |text, cell| text + "1\t" + cell + "\n")
}

fn kind_of(cells: &[&str]) -> ColumnKind {
    Csv::new().inspect_from(holding(cells).as_bytes()).unwrap().1.kind("v").unwrap()
}

fn with(reader: Csv, text: &str) -> Dataset {
    reader.read_from(text.as_bytes()).unwrap()
}

#[test]
fn a_quoted_marker_among_words_is_a_category() {
    let data = read("region,plan\nEU,Gold\n\"NA\",None\nNA,Gold\n");
    assert_eq!(shown(&data), "region|plan / EU|Gold / NA|None / ?|Gold");
    assert!(numbers(&read("a,b\n1,x\n\"NA\",y\n"), "a")[1].is_nan());
    assert_eq!(read("\"region\"\n\"EU\"\n\"NA\"\n").column(0).unwrap().n_missing(), 1);
}

#[test]
fn markers_can_be_replaced_even_by_numbers() {
    let data = with(Csv::new().missing(["-999", "unknown"]), "a,b\n-999,NA\n2,unknown\n");
    assert_eq!(shown(&data), "a|b / ?|NA / 2|?");
}

#[test]
fn codes_and_long_ids_keep_their_digits() {
    let declared = with(Csv::new().kind("v", ColumnKind::Categorical), &holding(&["007", "7", "7e0"]));
    assert_eq!(declared.kind("v").unwrap().levels().unwrap().len(), 3);
    assert_eq!(shown(&read("zip\n02134\n90210\n")), "zip / 02134 / 90210");
    assert_eq!(
        shown(&read("id\n9007199254740993\n9007199254740992\n")),
        "id / 9007199254740993 / 9007199254740992"
    );
    assert_eq!(numbers(&read("id\n9007199254740991\n"), "id"), [9_007_199_254_740_991.0]);
    assert_eq!(numbers(&with(Csv::new().kind(0, ColumnKind::Numeric), "v\n007\n"), "v"), [7.0]);
    assert_fault(&refusal(&holding(&["1.5", "05", "2.5"])), 3, Some("v"), "looks like a code");
    let ids: String = (0..30).map(|row| format!("u{row}\n")).collect();
    assert!(read(&format!("user\n{ids}")).to_string().contains("likely an ID"));
}

#[test]
fn each_kind_is_recognised() {
    assert_eq!(kind_of(&["1", "-2.5e3", "+.5", "inf", "nan"]), ColumnKind::Numeric);
    assert_eq!(kind_of(&["", "NA"]), ColumnKind::Numeric);
    assert_eq!(kind_of(&["TRUE", "false", "True"]), ColumnKind::Boolean);
    assert_eq!(kind_of(&["2", "3", "5more", "4", "5more"]), ColumnKind::Categorical);
    assert_eq!(kind_of(&["12e456", "3fa9c1"]), ColumnKind::Categorical);
    assert_eq!(kind_of(&["192.168.100.101", "192.168.100.102"]), ColumnKind::Categorical);
    assert_eq!(kind_of(&["1.2.10", "1.3.11"]), ColumnKind::Categorical);
    assert_eq!(kind_of(&["I would buy it again", "It broke on the first day"]), ColumnKind::Text);
    assert_eq!(kind_of(&["2021-04-03", ""]), ColumnKind::Date);
    let flags = read(&holding(&["TRUE", "false", "True"]));
    assert_eq!(**flags.kind("v").unwrap().levels().unwrap(), ["false", "TRUE"]);
}

#[test]
fn a_stray_word_among_numbers_or_dates_is_refused() {
    assert_fault(&refusal(&holding(&["1", "2", "tall", "4"])), 4, Some("v"), "\"tall\" is among numbers");
    assert_fault(&refusal(&holding(&["1.5", "(2.5)", "(3.5)"])), 3, Some("v"), "`missing`");
    assert_fault(&refusal(&holding(&["2021-02-28", "2021-02-30"])), 3, Some("v"), "among dates");
    assert_fault(&refusal("a,b\n1,2\n3,4\na,b\n5,6\n"), 4, Some("a"), "among numbers");
    let error =
        Csv::new().kind("v", ColumnKind::Numeric).read_from(holding(&["x", "y"]).as_bytes()).unwrap_err();
    assert_fault(&error, 2, Some("v"), "\"x\" does not fit");
}

#[test]
fn decimal_marks_are_read_where_the_file_settles_them() {
    for (cells, expected) in [
        (&["1,234", "0,5"][..], &[1.234, 0.5][..]),
        (&["1,234", "2.5"], &[1234.0, 2.5]),
        (&["1,234,567", "1,234"], &[1_234_567.0, 1234.0]),
        (&["1.234", "1.234,5"], &[1234.0, 1234.5]),
        (&["1\u{a0}234,5", "\u{2212}2"], &[1234.5, -2.0]),
        (&["12,34,567"], &[1_234_567.0]),
        (&["1.234"], &[1.234]),
    ] {
        assert_eq!(numbers(&read(&holding(cells)), "v"), expected);
    }
    assert_eq!(shown(&read("a;b\n0,5;1.234\n")), "a|b / 0.5|1234");
    assert_eq!(shown(&read("a;b\n0.5;1.234\n")), "a|b / 0.5|1.234");
}

#[test]
fn decimal_marks_that_the_file_leaves_open_are_refused() {
    let open = holding(&["999", "1,234"]);
    assert_fault(&refusal(&open), 3, Some("v"), "`decimal_comma`");
    assert_eq!(numbers(&with(Csv::new().decimal_comma(true), &open), "v"), [999.0, 1.234]);
    assert_eq!(numbers(&with(Csv::new().decimal_comma(false), &open), "v"), [999.0, 1234.0]);
    assert_fault(&refusal("a;b\n1;1.234\n"), 2, Some("b"), "`decimal_comma`");
    assert_fault(&refusal("a,b\n\"1,2\",1.234\n"), 2, Some("b"), "`decimal_comma`");
    assert_fault(&refusal(&holding(&["1.5", "2,5"])), 3, Some("v"), "\"1.5\" on line 2");
}

#[test]
fn amounts_are_read_once_their_unit_is_named() {
    let prices = holding(&["$1,200.50", "-$3.25"]);
    assert_fault(&refusal(&prices), 2, Some("v"), "`unit`");
    assert_eq!(numbers(&with(Csv::new().unit("v", "$"), &prices), "v"), [1200.5, -3.25]);
    assert_eq!(numbers(&with(Csv::new().unit("v", "kg"), &holding(&["1,5 kg", "2"])), "v"), [1.5, 2.0]);
    let mixed = Csv::new().unit("v", "kg").read_from(holding(&["1.5 kg", "300 g"]).as_bytes()).unwrap_err();
    assert_fault(&mixed, 3, Some("v"), "300 g");
}

#[test]
fn dates_are_seconds_since_1970() {
    for (cell, expected) in [
        ("2021-04-03", APRIL_3),
        ("2021/4/3", APRIL_3),
        ("03.04.2021", APRIL_3),
        ("3 Apr 2021", APRIL_3),
        ("03-APR-21", APRIL_3),
        ("April 3, 2021", APRIL_3),
        ("4/13/21", APRIL_3 + 10.0 * DAY),
        ("04/04/2021", APRIL_3 + DAY),
        ("2021-04-03 1:30 PM", APRIL_3 + 13.5 * 3600.0),
        ("2021-04-03T05:30:01.25+05:30", APRIL_3 + 1.25),
        ("2021-04-02T22:00:00-0200", APRIL_3),
        ("1969-12-31T23:59:59.5Z", -0.5),
    ] {
        let data = read(&holding(&[cell]));
        assert_eq!(
            (numbers(&data, "v")[0], data.notation("v").unwrap()),
            (expected, Notation::Date),
            "{cell}"
        );
    }
    assert_eq!(
        numbers(&with(Csv::new().date_format("v", "%Y%m%d"), &holding(&["20210403"])), "v"),
        [APRIL_3]
    );
    let summary = read(&holding(&["1900-03-01", "2024-02-29 23:00"])).to_string();
    assert!(summary.contains(" date ") && summary.contains("1900-03-01 to 2024-02-29"), "{summary}");
}

#[test]
fn the_order_of_day_and_month_is_never_guessed() {
    let open = holding(&["01/01/2021", "03/04/2021"]);
    assert_fault(&refusal(&open), 3, Some("v"), "`date_order`");
    assert_eq!(numbers(&with(Csv::new().date_order(DateOrder::DayFirst), &open), "v")[1], APRIL_3);
    assert_eq!(numbers(&read(&holding(&["03/04/2021", "13/04/2021"])), "v")[0], APRIL_3);
    let dotted = with(Csv::new().date_order(DateOrder::MonthFirst), &holding(&["04.03.2021"]));
    assert_eq!(numbers(&dotted, "v"), [APRIL_3]);
    assert_eq!(numbers(&read(&holding(&["04/03/2021", "04/13/2021"])), "v")[0], APRIL_3);
    assert_fault(&refusal(&holding(&["13/04/2021", "04/13/2021"])), 3, Some("v"), "another order");
    assert_fault(&refusal(&holding(&["21/04/03"])), 2, Some("v"), "`date_order`");
}

#[test]
fn a_second_file_is_read_like_the_first() {
    let (_, train) = Csv::new().inspect_from("day;cost;code\n13/04/2021;0,5;a\n".as_bytes()).unwrap();
    let test = "day;cost;code\n03/04/2021;1.234;1.50\n";
    assert_fault(&refusal(test), 2, Some("day"), "`date_order`");
    assert_eq!(shown(&with(Csv::new().like(&train), test)), format!("day|cost|code / {APRIL_3}|1234|1.50"));
}

#[test]
fn files_whose_kinds_differ_line_up_with_a_model() {
    let train =
        read("code,flag,size,zip,note\n7,TRUE,1,02134,red\nA1,FALSE,2,90210,blue\nB2,maybe,3,90210,red\n");
    let test = read("note,zip,size,flag,code\n,90210,01,true,7\n");
    let aligned = Schema::of(&train).align(&test).unwrap();
    assert_eq!(shown(&aligned), "code|flag|size|zip|note / 7|TRUE|1|90210|?");
    assert!(Schema::of(&aligned).same_columns(&Schema::of(&train)));
}

#[test]
fn numbers_that_lost_their_spelling_are_not_matched_with_categories() {
    for cell in ["2021-04-03", "1,5"] {
        let inputs =
            Schema::of(&with(Csv::new().kind("v", ColumnKind::Categorical), &holding(&[cell, "other"])));
        let error = inputs.align(&read(&holding(&[cell]))).unwrap_err();
        assert!(error.message().contains("`Csv::for_inputs`"), "{error}");
        let aligned = inputs.align(&with(Csv::new().for_inputs(&inputs), &holding(&[cell]))).unwrap();
        assert_eq!(shown(&aligned), format!("n|v / 1|{cell}"));
    }
    let days = read(&holding(&["2021-04-03"]));
    let aligned = Schema::of(&days.with_categorical(["v"]).unwrap()).align(&days).unwrap();
    assert!(matches!(aligned.kind("v").unwrap(), Kind::Categorical(levels) if levels.len() == 1));
}

#[test]
fn accents_are_one_spelling_however_they_are_stored() {
    let data = read("caf\u{65}\u{301},n\nMalm\u{f6},1\nMalmo\u{308},2\n");
    assert_eq!(**data.kind("caf\u{e9}").unwrap().levels().unwrap(), ["Malm\u{f6}"]);
}

#[test]
fn a_single_row_without_a_header_is_read_like_its_training_file() {
    let (_, train) = Csv::new().inspect_from("a,red,1\nb,red,2\na,blue,3\n".as_bytes()).unwrap();
    assert_eq!(shown(&with(Csv::new().like(&train), "a,blue,\n")), "x0|x1|x2 / a|blue|?");
}
