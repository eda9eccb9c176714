//! SVG plots and a one-page HTML report for [woodhen](https://docs.rs/woodhen).
//!
//! A result draws itself with [`Plot::plot`]. The functions here draw what needs data as well, or is a
//! second view of a result. Each gives a [`Figure`]. A [`Page`] gathers [`Section`]s into one file.
//!
//! ```
//! use woodhen_core::KFold;
//! use woodhen_eval::cross_validate;
//! use woodhen_plot::{Page, Plot, Section};
//! use woodhen_supervised::prelude::NaiveBayes;
//!
//! let flowers = woodhen_io::datasets::iris();
//! let report = cross_validate(&NaiveBayes::new(), &flowers, KFold::stratified(5))?;
//! assert!(report.plot().to_svg().contains("setosa"));
//!
//! let page = Page::new("Irises").section(Section::data(&flowers)).section(Section::evaluation(&report));
//! assert!(page.to_html().contains("Confusion matrix"));
//! # Ok::<(), woodhen_core::Error>(())
//! ```

mod draw;
mod figure;
mod page;
mod plots;

pub use figure::{Figure, Plot};
pub use page::{Evaluation, Page, Section};
pub use plots::{
    calibration, classes, clusters, comparison, decision_regions, histogram, histograms, importances,
    precision_recall, residuals, roc, scatter, scatter_matrix, tree,
};

/// What most programs need from this crate.
pub mod prelude {
    pub use crate::{Page, Plot, Section};
}
