//! The blocks that a page is made of.

use std::fmt::Display;

use maud::{Markup, html};
use woodhen_core::{Result, display::Table};

use crate::{
    Figure,
    draw::{
        FULL_WIDTH, USUAL_WIDTH,
        text::{count, printable},
    },
};

const PHONE_WIDTH: f64 = 356.0;
const HALF_WIDTH: f64 = 462.0;
const MOST_WARNINGS: usize = 20;

#[derive(Clone, Debug)]
enum Block {
    Text(String),
    Remark(String),
    Printed(String),
    Facts(Vec<[String; 3]>),
    Warnings(Vec<String>),
    /// The header comes first among the rows.
    Table {
        title: String,
        rows: Vec<Vec<String>>,
        omitted: usize,
    },
    Figures(Vec<Figure>),
}

/// A titled part of a [`Page`](crate::Page). Start from a ready-made one or an empty one, and add to it.
///
/// ```
/// use woodhen_plot::{Page, Section};
///
/// let section = Section::new("Field work")
///     .fact("Birds", 344, "on three islands")
///     .table("By island", ["Island", "Birds"], [["Biscoe", "168"], ["Dream", "124"], ["Torgersen", "52"]])
///     .figure(woodhen_plot::histogram(&woodhen_io::datasets::penguins(), "island")?);
/// assert!(Page::new("Penguins").section(section).to_html().contains("Torgersen"));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Section {
    pub(super) title: String,
    blocks: Vec<Block>,
}

impl Section {
    /// An empty section.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), blocks: Vec::new() }
    }

    /// Replaces the title.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Adds a paragraph.
    pub fn text(self, text: impl Display) -> Self {
        self.with(Block::Text(shown(text)))
    }

    /// Puts a paragraph before everything else, as to introduce a ready-made section.
    pub fn introduction(mut self, text: impl Display) -> Self {
        self.blocks.insert(0, Block::Text(shown(text)));
        self
    }

    /// Adds a paragraph in small print.
    pub fn remark(self, text: impl Display) -> Self {
        self.with(Block::Remark(shown(text)))
    }

    /// Adds what a model or anything else prints, with its lines and spaces kept.
    pub fn printed(self, text: impl Display) -> Self {
        self.with(Block::Printed(Vec::from_iter(text.to_string().lines().map(printable)).join("\n")))
    }

    /// Adds a value in large type, between a label and a detail. Facts that follow each other share a row.
    pub fn fact(mut self, label: impl Display, value: impl Display, detail: impl Display) -> Self {
        let fact = [shown(label), shown(value), shown(detail)];
        match self.blocks.last_mut() {
            Some(Block::Facts(facts)) => facts.push(fact),
            _ => self.blocks.push(Block::Facts(vec![fact])),
        }
        self
    }

    /// Adds a box of the first 20 warnings, such as a model's notes, unless there are none.
    pub fn warnings(self, warnings: impl IntoIterator<Item: Display>) -> Self {
        let mut warnings = warnings.into_iter();
        let mut listed: Vec<String> = warnings.by_ref().take(MOST_WARNINGS).map(shown).collect();
        let more = warnings.count();
        listed.extend((more > 0).then(|| format!("… and {}", count(more, "more warning"))));
        if listed.is_empty() { self } else { self.with(Block::Warnings(listed)) }
    }

    /// Adds a table of the first 60 rows, and counts the rest. Columns of numbers are aligned right.
    pub fn table(
        self,
        title: impl Display,
        header: impl IntoIterator<Item: Display>,
        rows: impl IntoIterator<Item: IntoIterator<Item: Display>>,
    ) -> Self {
        let mut rest = rows.into_iter();
        let mut rows = vec![header.into_iter().map(shown).collect()];
        rows.extend(rest.by_ref().take(Table::MAX_ROWS).map(|row| row.into_iter().map(shown).collect()));
        self.with(Block::Table { title: shown(title), rows, omitted: rest.count() })
    }

    /// Adds a figure. Those that follow each other stand two abreast where there is room.
    pub fn figure(mut self, figure: Figure) -> Self {
        match self.blocks.last_mut() {
            Some(Block::Figures(figures)) => figures.push(figure),
            _ => self.blocks.push(Block::Figures(vec![figure])),
        }
        self
    }

    /// Adds the figures that could be drawn, and then says why each other one could not.
    pub(super) fn attempts<'a>(
        mut self,
        attempts: impl IntoIterator<Item = (&'a str, Result<Figure>)>,
    ) -> Self {
        let mut reasons = Vec::new();
        for (what, attempt) in attempts {
            match attempt {
                Ok(figure) => self = self.figure(figure),
                Err(error) => reasons.push(format!("There is no {what}: {error}.")),
            }
        }
        reasons.into_iter().fold(self, Self::remark)
    }

    fn with(mut self, block: Block) -> Self {
        self.blocks.push(block);
        self
    }

    pub(super) fn body(&self) -> Markup {
        html! {
            @for block in &self.blocks {
                @match block {
                    Block::Text(text) => p { (text) },
                    Block::Remark(text) => p.remark { (text) },
                    Block::Printed(text) => pre { (text) },
                    Block::Facts(facts) => dl.facts {
                        @for [label, value, detail] in facts {
                            div {
                                dt { (label) }
                                dd.value.long[value.chars().count() > 12] { (value) }
                                dd { (detail) }
                            }
                        }
                    },
                    Block::Warnings(warnings) => aside {
                        strong { "Take care" }
                        ul { @for warning in warnings { li { (warning) } } }
                    },
                    Block::Table { title, rows, omitted } => (table(title, rows, *omitted)),
                    Block::Figures(figures) => div.figures {
                        @let halves = figures.iter().filter(|one| fits_half(one)).count();
                        @for one in figures { (figure(one, halves == 1 || !fits_half(one))) }
                    },
                }
            }
        }
    }
}

fn shown(text: impl Display) -> String {
    printable(&text.to_string().replace("\r\n", " ").replace('\n', " "))
}

fn table(title: &str, rows: &[Vec<String>], omitted: usize) -> Markup {
    let is_number = |cell: &String| {
        let figures = cell.trim_start_matches(['(', '+', '-', ')', ' ']);
        let has_words = figures.contains(", ")
            || figures.contains(|letter: char| letter.is_alphabetic() && letter != 'e');
        figures.starts_with(|first: char| first.is_ascii_digit()) && !has_words
    };
    let holds_numbers = |column: usize| {
        let cells = || {
            rows[1..]
                .iter()
                .filter_map(|row| row.get(column))
                .filter(|cell| cell.len() > 1 || is_number(cell))
        };
        column > 0 && 2 * cells().filter(|cell| is_number(cell)).count() >= cells().count().max(1)
    };
    let numeric: Vec<bool> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(holds_numbers).collect();
    let is_prose = |cell: &String| cell.chars().count() > 28;
    // On a phone, a last column of sentences goes under the others instead of off the screen.
    let folds = (4..=5).contains(&numeric.len())
        && rows[1..].iter().filter_map(|row| row.get(numeric.len() - 1)).any(is_prose);
    html! {
        @if !title.is_empty() { h3 { (title) } }
        div.scrolls tabindex="0" {
            table.folds[folds] {
                thead {
                    tr { @for (cell, &right) in rows[0].iter().zip(&numeric) { th.number[right] { (cell) } } }
                }
                tbody {
                    @for row in &rows[1..] {
                        tr {
                            @for (cell, &right) in row.iter().zip(&numeric) {
                                td.number[right].prose[is_prose(cell)] { (cell) }
                            }
                        }
                    }
                }
            }
        }
        @if omitted > 0 { p.remark { "… and " (count(omitted, "more row")) } }
    }
}

fn fits_half(figure: &Figure) -> bool {
    figure.width <= USUAL_WIDTH + 60.0
}

/// A phone gets a drawing of its own, because text that is scaled down to a third cannot be read.
fn figure(figure: &Figure, is_wide: bool) -> Markup {
    let drawing = figure.bare(if is_wide { figure.width.clamp(640.0, FULL_WIDTH - 2.0) } else { HALF_WIDTH });
    html! {
        figure.wide[is_wide] {
            figcaption { h3 { (printable(&figure.title)) } p.remark { (printable(&figure.caption)) } }
            div { div.desktop { (drawing) } div.phone { (figure.bare(PHONE_WIDTH)) } }
        }
    }
}
