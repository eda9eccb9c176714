//! A table as the product of two narrow ones.

mod axes;
mod lanczos;
mod nmf;
mod pca;
mod products;
mod projection;
mod svd;

pub use nmf::{Nmf, NmfModel};
pub use pca::{Pca, PcaModel};
pub use svd::{TruncatedSvd, TruncatedSvdModel};
use woodhen_core::{Error, ErrorKind, Result, display::counted, settings};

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

#[cold]
fn overflow() -> Error {
    Error::new(ErrorKind::Limit, "the squares of these values do not fit an f64; change their unit")
}

/// The transpose of a row-major matrix with rows of `width`.
fn transposed(matrix: &[f64], width: usize) -> Vec<f64> {
    let height = matrix.len() / width;
    let mut out = vec![0.0; matrix.len()];
    // A band of rows stays in cache while each of its columns is copied.
    for (first, band) in (0..).step_by(64).zip(matrix.chunks(64 * width)) {
        for (column, out) in out.chunks_exact_mut(height).enumerate() {
            out[first..].iter_mut().zip(band.chunks_exact(width)).for_each(|(out, row)| *out = row[column]);
        }
    }
    out
}
