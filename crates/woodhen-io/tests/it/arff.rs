use woodhen_core::{Categorical, Column, Dataset, ErrorKind, Schema};
use woodhen_io::Arff;

use crate::{assert_fault, numbers, read, refusal, shown, written};

fn arff(attributes: &[&str], rows: &str) -> String {
    let attributes: String = attributes.iter().map(|attribute| format!("@attribute {attribute}\n")).collect();
    format!("@relation r\n{attributes}@data\n{rows}")
}

fn codes(data: &Dataset, column: &str) -> Vec<u32> {
    data.column(column).unwrap().into_categories().codes().to_vec()
}

#[test]
fn a_quoted_question_mark_is_a_category() {
    let data = read(&arff(&["c {'?',k}", "n numeric"], "'?',1\n?,2\n"));
    let again = read(&written(|out| Arff::new().write_to(out, &data)));
    assert_eq!([codes(&data, "c"), codes(&again, "c")], [[0, Categorical::MISSING]; 2]);
}

#[test]
fn quotes_are_understood_before_values_are_split() {
    let data =
        read(&arff(&["c {'p,q',\"it's\",'5%', z }", "n numeric"], "'p,q',1\n\"it's\",2\n'5%',3\nz,4\n"));
    assert_eq!(**data.kind("c").unwrap().levels().unwrap(), ["p,q", "it's", "5%", "z"]);
    assert_eq!(codes(&data, "c"), [0, 1, 2, 3]);
}

#[test]
fn escapes_comments_and_loose_spelling_are_read() {
    let text = "% note\n\n@RELATION 'a b'\n@Attribute\t'the text'\tSTRING % why\n@attribute n INTEGER [0,9]\n@DATA\n\
                'a\\n\\t\\\\\\'\\j\\101é' ,\t1 % one\n\n% between\n'',2,\n";
    let data = read(text);
    assert_eq!(data.column("the text").unwrap(), Column::text(["a\n\t\\'jAé", ""]));
    assert_eq!(numbers(&data, "n"), [1.0, 2.0]);
}

#[test]
fn cells_left_out_of_a_sparse_row_are_zero() {
    let attributes = ["n numeric", "c {lo,'very hi'}"];
    let data = read(&arff(&attributes, "{0 4}\n{1 'very hi'}\n{}\n{0 ?}\n"));
    assert_eq!((shown(&data).as_str(), data.is_sparse()), ("n|c / 4|lo / 0|very hi / 0|lo / ?|lo", true));
    assert_eq!(shown(&read(&arff(&attributes, "1,lo\n{1 'very hi'}\n"))), "n|c / 1|lo / 0|very hi");
}

#[test]
fn rows_keep_their_weights() {
    let data = read(&arff(&["n numeric", "c {a,b}"], "1,a,{5}\n2,b\n{0 3}, {0.5}\n"));
    assert_eq!(data.weights(), Some(&[5.0, 1.0, 0.5][..]));
}

#[test]
fn categories_declared_in_another_order_match_by_name() {
    let train = read(&arff(&["c {red,blue}"], "red\nblue\n"));
    let test = Schema::of(&train).align(&read(&arff(&["c {blue,red}"], "blue\nred\n"))).unwrap();
    assert_eq!(codes(&test, "c"), [1, 0]);
}

#[test]
fn dates_follow_their_java_patterns() {
    for (pattern, cell, expected) in [
        ("", "1970-01-02T00:00:01", 86_401.0),
        ("yyyy", "1971", 31_536_000.0),
        ("yyyyMMdd", "19700102", 86_400.0),
        ("'d MMM yyyy h:mm a'", "'2 Jan 1970 1:00 PM'", 133_200.0),
        ("'yy-MM-dd HH:mm:ss z'", "'70-01-01 04:30:08 +0430'", 8.0),
        ("yy", "55", -473_385_600.0),
        ("'yyyy-MM-dd HH:mm Z'", "'1970-01-01 00:01 UTC'", 60.0),
        ("\"HH 'h''s' mm:ss.SSS\"", "\"01 h's 00:00.250\"", 3600.25),
    ] {
        assert_eq!(
            numbers(&read(&arff(&[&format!("d date {pattern}")], cell)), "d"),
            [expected],
            "{pattern}"
        );
    }
}

#[test]
fn faults_name_their_line_and_attribute() {
    let attributes = ["n numeric", "c {a,b}"];
    assert_fault(&refusal(&arff(&attributes, "1,a\n1\n")), 6, None, "1 value for 2 attributes");
    assert_fault(&refusal(&arff(&attributes, "1,,a\n")), 5, None, "two commas");
    assert_fault(&refusal(&arff(&attributes, "1,z\n")), 5, Some("c"), "not among \"a\", \"b\"");
    assert_fault(&refusal(&arff(&attributes, "x,a\n")), 5, Some("n"), "not a number");
    assert_fault(&refusal(&arff(&attributes, "9007199254740993,a\n")), 5, Some("n"), "more digits");
    assert_fault(&refusal(&arff(&attributes, "1,'a\n")), 5, None, "not closed");
    assert_fault(&refusal(&arff(&attributes, "{1 a,0 1}\n")), 5, None, "must ascend");
    assert_fault(&refusal(&arff(&attributes, "1,a,{-1}\n")), 5, None, "weight");
    assert_fault(&refusal(&arff(&["c {a,a}"], "")), 2, Some("c"), "twice");
    assert_fault(&refusal(&arff(&["c complex"], "")), 2, Some("c"), "\"complex\"");
    assert_fault(&refusal(&arff(&["c string", "c string"], "")), 3, Some("c"), "rename");
    assert_fault(&refusal(&arff(&["d date yyyy-MM-dd"], "2021-02-30")), 4, Some("d"), "yyyy-MM-dd");
    let relational = refusal(&arff(&["bag relational", "n numeric"], ""));
    assert_fault(&relational, 2, Some("bag"), "relational");
    assert_eq!(relational.kind(), ErrorKind::Unsupported);
}

#[test]
fn a_table_is_written_as_weka_writes_it() {
    let data = read("sex,born,the mass\nf,2021-04-03,3750.5\nm,,\n").with_target("sex").unwrap();
    let data = data.with_weights([2.0, 1.0]).unwrap();
    assert_eq!(
        written(|out| Arff::new().relation("birds").write_to(out, &data)),
        "@relation birds\n\n@attribute born date yyyy-MM-dd\n@attribute 'the mass' numeric\n@attribute sex {f,m}\n\n\
         @data\n2021-04-03,3750.5,f,{2}\n?,?,m\n"
    );
}
