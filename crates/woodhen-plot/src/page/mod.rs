//! One HTML file that needs nothing else.

mod clustering;
mod data;
mod evaluation;
mod models;
mod section;

use std::{fmt::Display, path::Path};

pub use evaluation::Evaluation;
use maud::{DOCTYPE, PreEscaped, html};
pub use section::Section;
use woodhen_core::Result;

use crate::{
    draw::text::printable,
    figure::{save_text, show_in_notebook},
};

/// Has the browser itself refuse to run a script or to load anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// A report in one HTML file, which runs no script, loads nothing, and suits a desktop, a phone or paper.
///
/// Whatever text it is given is shown as text. Its parts appear in the order in which they are added,
/// except that its own text, facts and warnings come before every section.
///
/// ```
/// use woodhen_plot::{Page, Section};
///
/// let penguins = woodhen_io::datasets::penguins();
/// let page = Page::new("Palmer penguins")
///     .text("Three species, measured from 2007 to 2009.")
///     .warnings(["Two birds were not measured."])
///     .section(Section::data(&penguins));
/// assert!(page.to_html().contains("Two birds"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Page {
    opening: Section,
    sections: Vec<Section>,
}

impl Page {
    /// An empty page.
    pub fn new(title: impl Into<String>) -> Self {
        Self { opening: Section::new(title), sections: Vec::new() }
    }

    /// Adds a paragraph under the title.
    pub fn text(self, text: impl Display) -> Self {
        Self { opening: self.opening.text(text), ..self }
    }

    /// Adds a [fact](Section::fact) under the title.
    pub fn fact(self, label: impl Display, value: impl Display, detail: impl Display) -> Self {
        Self { opening: self.opening.fact(label, value, detail), ..self }
    }

    /// Adds a box of warnings under the title, unless there are none.
    pub fn warnings(self, warnings: impl IntoIterator<Item: Display>) -> Self {
        Self { opening: self.opening.warnings(warnings), ..self }
    }

    /// Adds a section. With three or more, the page starts with links to them.
    pub fn section(mut self, section: Section) -> Self {
        self.sections.push(section);
        self
    }

    /// The whole document.
    pub fn to_html(&self) -> String {
        let title = printable(&self.opening.title);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    // Without an icon of its own, a page that is served makes the browser ask for one.
                    link rel="icon" href="data:,";
                    title { (title) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    header {
                        h1 { (title) }
                        (self.opening.body())
                        @if self.sections.len() >= 3 {
                            nav {
                                @for (at, section) in self.sections.iter().enumerate() {
                                    a href={ "#section-" (at + 1) } { (printable(&section.title)) }
                                }
                            }
                        }
                    }
                    main {
                        @for (at, section) in self.sections.iter().enumerate() {
                            section id={ "section-" (at + 1) } {
                                h2 { (printable(&section.title)) }
                                (section.body())
                            }
                        }
                    }
                    footer { "Made with woodhen " (env!("CARGO_PKG_VERSION")) }
                }
            }
        };
        page.into_string()
    }

    /// Writes an HTML file. On any failure, a file that was already there is left whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save_text(path.as_ref(), &["html", "htm"], &self.to_html())
    }

    /// Shows it in an evcxr notebook, in a frame that keeps its styles from the notebook's.
    pub fn evcxr_display(&self) {
        let frame =
            html! { iframe sandbox srcdoc=(self.to_html()) style="width:100%;height:80vh;border:0" {} };
        show_in_notebook("text/html", &frame.into_string().replace('\n', "&#10;"));
    }
}
