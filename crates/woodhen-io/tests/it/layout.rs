use woodhen_core::{ErrorKind, Kind, Matching, Schema};
use woodhen_io::{Csv, CsvWriter};

use crate::{assert_fault, file, gzip, read, refusal, shown, written};

const TABLE: &str = "town|rain / Oslo|1.5 / Lima|? / Pune|20";

#[test]
fn one_table_in_many_forms_reads_the_same() {
    for text in [
        "town,rain\nOslo,1.5\nLima,\nPune,20\n",
        "town;rain\nOslo;1,5\nLima;NA\nPune;20",
        "town\train\r\nOslo\t1.5\r\nLima\tN/A\r\nPune\t20\r\n",
        "town|rain\rOslo|1.5\rLima|?\rPune|20\r",
        "  town   rain \n Oslo \t 1.5\nLima ?\n\"Pune\"  20  \n",
        "town, rain\n\"Oslo\", 1.5\nLima, ?\nPune, \"20\"\n\n",
        "\u{feff}town,rain\n\nOslo,1.5\n   \nLima,\r\nPune,20\n,\n,\n",
        "Rainfall\nin spring\ntown,rain\nOslo,1.5\nLima,\nPune,20\n",
        "Rainfall,\n,\ntown,rain\nOslo,1.5\nLima,\nPune,20\n",
        "# made today, by us, here\n# units: mm\ntown,rain\nOslo,1.5\nLima,\nPune,20\n",
        "Rain in spring\n\ntown rain\nOslo 1.5\nLima ?\nPune 20\n",
        "Rain, spring, 2021\n\ntown,rain\nOslo,1.5\nLima,\nPune,20\n",
        "sep=;\ntown;rain\nOslo;1.5\nLima;\nPune;20\n",
        "town,rain,,\nOslo,1.5,,\nLima,,,\nPune,20,,\n",
        "town,rain,\nOslo,1.5\nLima,\nPune,20\n",
        "town,rain\nOslo,1.5,\nLima,,\nPune,20,\n",
        ",town,rain\n,Oslo,1.5\n,Lima,\n,Pune,20\n",
        "\"town\",\"rain\"\n\"Oslo\",\"1.5\"\n\"Lima\",\"NA\"\n\"Pune\",\"20\"\n",
        "town,rain\nOslo,\"1,5\"\nLima,\nPune,20\n",
    ] {
        assert_eq!(shown(&read(text)), TABLE, "{text:?}");
    }
}

#[test]
fn utf16_gzip_and_named_encodings_are_decoded() {
    let text = "\u{feff}town\train\r\nMalmö\t1.5\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let in_two_members = [gzip(&text.as_bytes()[..9]), gzip(&text.as_bytes()[9..])].concat();
    for bytes in [gzip(&little), little.clone(), big, in_two_members] {
        assert_eq!(shown(&woodhen_io::read(file(bytes)).unwrap()), "town|rain / Malmö|1.5");
    }
    let latin = b"town,rain\nOslo,2\nMalm\xf6,1.5\n";
    assert_fault(&woodhen_io::read_from(&latin[..]).unwrap_err(), 3, None, "`encoding`");
    let named = Csv::new().encoding("windows-1252").read_from(&latin[..]).unwrap();
    assert_eq!(shown(&named), "town|rain / Oslo|2 / Malmö|1.5");
    let lone_surrogate = [&little[..], &[0, 0xd8, b'x', 0]].concat();
    assert_fault(&woodhen_io::read_from(&lone_surrogate[..]).unwrap_err(), 3, None, "UTF-16LE");
    assert_fault(&woodhen_io::read_from(&b"a\0,\0b\0\n\0"[..]).unwrap_err(), 1, None, "`encoding`");
}

#[test]
fn a_truncated_gzip_file_is_refused() {
    let packed = gzip(b"a,b\n1,2\n3,4\n");
    let error = woodhen_io::read_from(&packed[..packed.len() - 5]).unwrap_err();
    assert!(error.message().contains("damaged"), "{error}");
}

#[test]
fn rows_with_the_wrong_number_of_fields_are_refused() {
    assert_fault(&refusal("a,b\n1,2,3\n4,5,6\n"), 2, None, "3 fields but the header has 2");
    assert_fault(&refusal("a,b\n1,2\n4\n"), 3, None, "1 field but the header has 2");
    assert_fault(&refusal("a,b,c\n1,x,y\n2,Smith, John,\n3,x,\n"), 3, None, "4 fields");
    assert_fault(&refusal("a,b\n\"two\nlines\",2\n\n4\n5,6\n"), 5, None, "1 field");
    assert_fault(&refusal("1 2 3\n4 5\n6 7 8\n"), 2, None, "2 fields but the first row has 3");
    assert_fault(&refusal("remark\nfine\ngood\nwell, no\n"), 4, None, "`delimiter`");
}

#[test]
fn quotes_hide_delimiters_and_line_ends_only_at_the_start_of_a_field() {
    let data = read("a,b\n\"x,\r\ny \"\"z\"\"\",1\n5'10\",2\n\" pad \",3\n");
    assert_eq!(shown(&data), "a|b / x,\ny \"z\"|1 / 5'10\"|2 /  pad |3");
    assert_fault(&refusal("a,b\nx,1\n\"y,2\nz,3\n"), 3, None, "never closed");
    assert_fault(&refusal("a,b\nx,1\n\"y\"es,2\n"), 3, Some("a"), "closing quote");
    assert_eq!(shown(&Csv::new().quote(b'\'').read_from(&b"a,b\n'x,y',1\n"[..]).unwrap()), "a|b / x,y|1");
}

#[test]
fn stray_quotes_in_tab_separated_text_join_no_rows() {
    let data = read("\"Great, they said\t1\nplain\u{85}text\t0\nit ends\"\t1\n\"No\" way\t0\n");
    assert_eq!(shown(&data), "x0|x1 / \"Great, they said|1 / plain\u{85}text|0 / it ends\"|1 / \"No\" way|0");
    assert_eq!(shown(&read("a\tb\n\"x\ny\"\t1\nz\t2\n")), "a|b / x\ny|1 / z|2");
}

#[test]
fn a_header_is_told_from_a_first_row_of_data() {
    for (text, header) in [
        ("region,plan\nEU,Gold\nUS,None\n", true),
        ("a,b\n", true),
        ("1,2\n", false),
        ("true,x\nfalse,y\n", false),
        ("1,2\n3,4\n", false),
        ("T,2,8\nI,5,12\n", false),
        ("p,x,s\ne,x,s\np,b,s\n", false),
        ("ham\tsee you\nspam\twin now\nham\tok\n", false),
        ("country,2019,2020\nPeru,1.5,2.5\nChad,3,4\n", true),
        ("0,1,2\n0.5,0.25,0.1\n0.3,0.2,0.7\n", true),
        (",0,1\n0,0.5,0.25\n1,0.3,0.2\n", true),
        ("id,2021-01-01\n7,0.5\n8,0.2\n", true),
        ("2021-01-01,0.5\n2021-01-02,0.2\n", false),
        ("#,name,size\n1,Ann,2\n2,Bob,3\n", true),
        ("|a note\n25, Private\n38, State\n28, Private\n", false),
    ] {
        let (data, inferred) = Csv::new().inspect_from(text.as_bytes()).unwrap();
        assert_eq!(inferred.header(), Some(header), "{text:?}");
        assert_eq!(data.matching(), if header { Matching::ByName } else { Matching::ByPosition });
    }
    assert_fault(&refusal("unknown,1.5\n30,2.5\n40,3.5\n"), 1, None, "`header`");
    assert_eq!(shown(&Csv::new().header(true).read_from(&b"1,2\n3,4\n"[..]).unwrap()), "1|2 / 3|4");
}

#[test]
fn one_column_is_not_split_at_its_spaces_or_commas() {
    assert_eq!(
        shown(&read("city\nNew York\nLos Angeles\nSan Jose\n")),
        "city / New York / Los Angeles / San Jose"
    );
    assert_eq!(shown(&read("address\n12 Oak Road\n7 Elm Street\n")), "address / 12 Oak Road / 7 Elm Street");
    assert_fault(&refusal("price\n1,5\n2,5\n"), 2, None, "`delimiter(b';')`");
    let lines = Csv::new().delimiter(b'\n').read_from(&b"remark\nwell, no\nyes\n"[..]).unwrap();
    assert_eq!(shown(&lines), "remark / well, no / yes");
}

#[test]
fn the_delimiter_is_the_one_that_divides_every_row_alike() {
    assert_eq!(shown(&read("1,5;2,5\n3,5;4,5\n")), "x0|x1 / 1.5|2.5 / 3.5|4.5");
    assert_eq!(shown(&read("id,tags\n1,a|b\n2,c|d\n3,e|f\n")), "id|tags / 1|a|b / 2|c|d / 3|e|f");
    assert_eq!(shown(&read("1,2,a;b\n3,4,c;d\n5,6,e;f\n")), "x0|x1|x2 / 1|2|a;b / 3|4|c;d / 5|6|e;f");
    assert_eq!(
        shown(&read("18.5  8  70\t\"ford torino\"\n15.5  6  71\t\"audi\"\n")),
        "x0|x1|x2|x3 / 18.5|8|70|ford torino / 15.5|6|71|audi"
    );
}

#[test]
fn empty_and_repeated_names_are_made_distinct() {
    assert_eq!(read(",a,a,a_2,x0\n1,2,3,4,5\n").names(), ["x0_2", "a", "a_3", "a_2", "x0"]);
}

#[test]
fn lines_above_the_table_can_be_counted_off() {
    let text = "Rain, 2021, all towns\ntown,rain\nOslo,1.5\nLima,\nPune,20\n";
    assert!(refusal(text).message().contains("`skip_lines`"));
    let (data, inferred) = Csv::new().skip_lines(1).inspect_from(text.as_bytes()).unwrap();
    assert_eq!((shown(&data).as_str(), inferred.n_title_lines()), (TABLE, 1));
}

#[test]
fn a_row_of_totals_has_no_say_in_the_columns() {
    let reader = Csv::new().totals_row(true);
    let totals = ["Total,-,n=2", "Total,-,3\n\n,,\n\u{a0}\n", "\"Grand\r\ntotal\",\"\",3\r\n", "Total,3\n"];
    for totals in totals {
        for copies in [1, 12_000] {
            let text = format!("year,wet,rain\n{}{totals}", "2020,true,1.5\n2021,false,2\n".repeat(copies));
            let data = reader.read_from(text.as_bytes()).unwrap();
            assert_eq!(data.n_rows(), 2 * copies, "{totals:?}");
            assert_eq!(
                shown(&data.select_rows([0, 1]).unwrap()),
                "year|wet|rain / 2020|true|1.5 / 2021|false|2"
            );
            assert!(["year", "rain"].iter().all(|&name| data.kind(name).unwrap() == Kind::Numeric));
            assert_eq!(**data.kind("wet").unwrap().levels().unwrap(), ["false", "true"]);
            let batches = reader.batches_from(text.as_bytes(), 5000).unwrap();
            assert_eq!(batches.map(|batch| batch.unwrap().n_rows()).sum::<usize>(), 2 * copies);
        }
    }
    let open = format!("town,rain\n{}\"Lima,2\nPune,3\nTotal,4\n", "Oslo,1.5\n".repeat(9000));
    assert_fault(&reader.read_from(open.as_bytes()).unwrap_err(), 9002, None, "never closed");
}

#[test]
fn a_row_of_totals_is_not_taken_for_data() {
    let text = "town,rain\nOslo,1.5\nLima,\nPune,20\nTotal,21.5\n";
    assert!(refusal(text).message().contains("`totals_row(true)`"));
    assert_eq!(shown(&Csv::new().totals_row(true).read_from(text.as_bytes()).unwrap()), TABLE);
    assert_eq!(Csv::new().totals_row(false).read_from(text.as_bytes()).unwrap().n_rows(), 4);
    assert_eq!(read("firm,staff\nShell,9\nEni,3\nTotal,7\n").n_rows(), 3);
}

#[test]
fn errors_name_the_file_and_bad_settings_are_refused() {
    let ragged = file("a,b\n1\n2,3\n");
    assert_eq!(woodhen_io::read(&ragged).unwrap_err().file(), Some(ragged.path()));
    assert_eq!(woodhen_io::read(ragged.path().with_extension("absent")).unwrap_err().kind(), ErrorKind::Io);
    assert!(refusal("").message().contains("no rows"));
    assert_eq!(refusal("[{\"a\": 1}]").kind(), ErrorKind::Unsupported);
    for reader in [Csv::new().delimiter(0xe9), Csv::new().delimiter(b'"'), Csv::new().encoding("klingon")] {
        assert_eq!(reader.read_from(&b"a,b\n"[..]).unwrap_err().kind(), ErrorKind::Setting);
    }
}

#[test]
fn an_empty_last_column_with_no_header_is_never_guessed_at() {
    let text = "1,2,\n3,4,\n";
    let with = |reader: Csv| reader.read_from(text.as_bytes()).map(|data| shown(&data));
    let (two, three) = ("x0|x1 / 1|2 / 3|4", "x0|x1|x2 / 1|2|? / 3|4|?");
    assert_fault(&refusal(text), 1, Some("x2"), "`trailing_delimiter`");
    assert_eq!(with(Csv::new().trailing_delimiter(true)).unwrap(), two);
    assert_eq!(with(Csv::new().trailing_delimiter(false)).unwrap(), three);

    for (earlier, expected) in [("5,6\n7,8\n", two), ("5,6,7\n7,8,9\n", three)] {
        let (data, inferred) = Csv::new().inspect_from(earlier.as_bytes()).unwrap();
        assert_eq!(with(Csv::new().like(&inferred)).unwrap(), expected);
        assert_eq!(with(Csv::new().for_inputs(&Schema::of(&data))).unwrap(), expected);
        let any = woodhen_io::AnyFormat::new().for_inputs(&Schema::of(&data));
        assert_eq!(shown(&any.batches_from(text.as_bytes(), 9).unwrap().next().unwrap().unwrap()), expected);
    }
    let inputs = |target| Schema::of(&read("5,6,7\n7,8,9\n").with_target(target).unwrap());
    assert_eq!(with(Csv::new().for_inputs(&inputs("x2"))).unwrap(), two);
    assert!(with(Csv::new().for_inputs(&inputs("x0"))).is_err());

    let data = Csv::new().trailing_delimiter(false).read_from(text.as_bytes()).unwrap();
    assert_eq!(shown(&read(&written(|out| CsvWriter::new().header(false).write_to(out, &data)))), three);
}

#[test]
fn a_late_cell_in_the_last_column_keeps_the_empty_ones_before_it() {
    let text = "1,,\n".repeat(20_000) + "2,,5\n";
    for reader in [Csv::new(), Csv::new().trailing_delimiter(true)] {
        let data = reader.read_from(text.as_bytes()).unwrap();
        assert_eq!(shown(&data.select_rows([20_000]).unwrap()), "x0|x1|x2 / 2|?|5");
    }
}

#[test]
fn tab_separated_text_that_reads_well_with_and_without_quoting_is_refused() {
    for above in [1, 40_000] {
        let text = format!("note\tstars\n{}\"open\t1\nshut\"\t2\n", "plain\t3\n".repeat(above));
        let (line, saved) = (above as u64 + 2, file(&text));
        assert_fault(&refusal(&text), line, None, "`quoting`");
        assert_fault(&woodhen_io::batches(&saved, 9).unwrap_err(), line, None, "`quoting`");
        assert_fault(&Csv::new().batches_from(text.as_bytes(), 9).unwrap_err(), line, None, "`quoting`");
        let rows = |quoting| Csv::new().quoting(quoting).read(&saved).unwrap().n_rows() - above;
        assert_eq!((rows(true), rows(false)), (1, 2));

        // One more row shows that the quotes are strays, or that they are not.
        assert_eq!(read(&format!("{text}\"No\" way\t0\n")).n_rows(), above + 3);
        assert_eq!(read(&format!("{text}\"two\nlines\"\t0\n")).n_rows(), above + 2);
    }
}

#[test]
fn a_late_doubtful_quote_stops_the_batches_of_a_stream() {
    let text =
        format!("note\tstars\n{}\"open\t1\nshut\"\t2\n", format!("{}\t3\n", "x".repeat(997)).repeat(5_000));
    let last = Csv::new().batches_from(text.as_bytes(), 1_000).unwrap().last().unwrap();
    assert_fault(&last.unwrap_err(), 5_002, None, "`quoting`");
}

#[test]
fn a_number_that_stands_for_missing_does_so_in_any_spelling() {
    let text = "a;b;c\n-999;-999,0;-999.0\n-999.00;2,5;x\n1.5;3,5;y\n";
    let data = Csv::new()
        .missing(["-999"])
        .kind("c", woodhen_io::ColumnKind::Categorical)
        .read_from(text.as_bytes());
    assert_eq!(shown(&data.unwrap()), "a|b|c / ?|?|-999.0 / ?|2.5|x / 1.5|3.5|y");
}

#[test]
fn a_marker_that_is_text_survives_in_a_lone_column_of_phrases() {
    let cells = woodhen_core::Column::categorical(["NA", "New Zealand"]);
    let data = woodhen_core::Dataset::from_columns([("home country", cells)]).unwrap();
    assert_eq!(shown(&read(&written(|out| CsvWriter::new().write_to(out, &data)))), shown(&data));
}
