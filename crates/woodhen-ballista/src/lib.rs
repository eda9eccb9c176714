//! Training and scoring [woodhen](https://docs.rs/woodhen) models on a DataFusion `DataFrame`, in one process
//! or on an Apache Ballista cluster.
//!
//! [`embedded`] and [`connect`] give a `SessionContext`. [`source`] turns one of its data frames into a
//! [`Source`](woodhen::Source) for `fit_in_passes`, and [`register_model`] turns a model into a SQL function.
//!
//! ```
//! use woodhen::{AnyModel, prelude::*};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let context = woodhen_ballista::embedded();
//! context.register_batch("birds", woodhen_arrow::to_batch(&woodhen::io::datasets::penguins())?)?;
//!
//! let birds = woodhen_ballista::source(context.table("birds").await?)?.with_target("species");
//! let model = Pipeline::new(Prepare::new()).then(Lda::new()).fit_in_passes(&birds)?;
//!
//! woodhen_ballista::register_model(&context, "guess", AnyModel::classifier(model))?;
//! let right = context.sql("SELECT * FROM birds WHERE guess() = species").await?;
//! assert!(right.count().await? > 335);
//! # Ok(()) }
//! ```

mod aggregate;
mod codec;
mod engine;
mod failure;
pub mod node;
mod parquet;
mod scoring;
mod session;

pub use datafusion;
pub use engine::source;
pub use parquet::read_parquet;
pub use scoring::register_model;
pub use session::{connect, embedded};
pub use woodhen_arrow::Parquet;

#[cfg(doctest)]
#[doc = include_str!("../manual.md")]
struct Manual;
