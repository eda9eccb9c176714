//! A table as the product of two narrow ones.

mod axes;
mod gram;
mod lanczos;
mod nmf;
mod pca;
mod products;
mod projection;
mod scaled;
mod svd;

pub use nmf::{Nmf, NmfModel};
pub(crate) use pca::MeasureCovariance;
pub use pca::{Pca, PcaModel};
pub use svd::{TruncatedSvd, TruncatedSvdModel};
use woodhen_core::{Result, display::counted, settings};
use woodhen_kernels::matrix::transposed;

fn check_count(step: &str, n_components: usize, n_rows: usize, n_columns: usize) -> Result<()> {
    let (most, rows, columns) = (n_rows.min(n_columns), counted(n_rows, "row"), counted(n_columns, "column"));
    let must_be = format_args!("from 1 to {most} for {rows} of {columns}");
    settings::require(
        (1..=most).contains(&n_components),
        &format!("the components of {step}"),
        must_be,
        n_components,
    )
}
