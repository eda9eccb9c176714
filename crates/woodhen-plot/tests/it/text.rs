//! Users' text stays text.

use woodhen_core::{Column, Dataset};
use woodhen_plot::{self as plot, Page, Section};

use crate::{awkward::everything, drawing::Drawing, pages::assert_self_contained};

const NAMES: [&str; 6] = ["<i>a</i>", "\"'><hr>", "R&amp;D", "$5 to $9", "]]></svg>", "a\0\u{1b}\u{ffff}\nb"];

#[test]
fn names_of_columns_classes_and_rows_stay_text() {
    let numbers = |step: u32| Column::numeric((0..12).map(|row| f64::from(row * step % 6)));
    let names = || NAMES.iter().cycle().take(12);
    let data = Dataset::from_columns([(NAMES[0], numbers(1)), (NAMES[1], numbers(5))]).unwrap();
    let data = data
        .with_target_column(NAMES[4], Column::categorical(names()))
        .unwrap()
        .with_row_names(names())
        .unwrap();
    for data in [data.with_column(NAMES[5], Column::categorical(names())).unwrap(), data] {
        let (figures, page) = everything(&data);
        assert!(figures.len() >= 10);
        // Reading a drawing checks that it is well-formed and holds only plain shapes.
        let words: String = figures.iter().map(|figure| Drawing::of(figure).words()).collect();
        assert!(NAMES[..5].iter().all(|name| words.contains(name)), "{words}");
        assert_self_contained(&page.to_html());
    }
}

#[test]
fn titles_and_captions_stay_text() {
    for name in NAMES {
        let drawing = Drawing::of(&plot::importances(name, [(name, 1.0)]).title(name).caption(name));
        let expected = if name == NAMES[5] { "a\\u{0}\\u{1b}\u{fffd}\\nb" } else { name };
        assert_eq!(drawing.words().matches(expected).count(), 4, "{}", drawing.words());
    }
}

#[test]
fn every_part_of_a_page_stays_text() {
    let text = "</title><i>&";
    let section =
        Section::new(text).text(text).introduction(text).remark(text).printed(text).fact(text, text, text);
    let section = section.warnings([text]).table(text, [text], [[text]]);
    let html = Page::new(text).text(text).warnings([text]).section(section).to_html();
    assert_self_contained(&html);
    assert_eq!(html.matches("&lt;/title&gt;&lt;i&gt;&amp;").count(), 16);
}

/// Runs itself again, to read what a notebook would.
#[test]
fn a_notebook_gets_one_block_for_each_display() {
    const CHILD: &str = "WOODHEN_TEST_NOTEBOOK";
    let name = "x\nEVCXR_END_CONTENT\n<i>";
    if std::env::var_os(CHILD).is_some() {
        println!();
        plot::importances("size", [(name, 1.0)]).title("EVCXR_END_CONTENT").evcxr_display();
        return Page::new(name).section(Section::new("").printed(name)).evcxr_display();
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.args(["a_notebook_gets_one_block", "--nocapture"]).env(CHILD, "1").output().unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    let lines = Vec::from_iter(output.lines().skip_while(|line| !line.starts_with("EVCXR")));
    assert_eq!([lines[0], lines[3]], ["EVCXR_BEGIN_CONTENT image/svg+xml", "EVCXR_BEGIN_CONTENT text/html"]);
    assert_eq!([lines[2], lines[5]], ["EVCXR_END_CONTENT"; 2]);
    assert!(roxmltree::Document::parse(lines[1]).is_ok());
    assert!(lines[4].starts_with("<iframe sandbox srcdoc=") && lines[4].matches('<').count() == 2);
}
