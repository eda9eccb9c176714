//! Weighted means, variances and co-moments that can be merged and saved.
//!
//! [`Moments`] describes each column alone and skips NaN. [`CoMoments`] adds the products between
//! columns. Both read memory once: each block is centred on its own mean while it is in cache, and
//! blocks are merged in a fixed order (Chan, Golub and LeVeque, 1983), so the bits do not depend on
//! the number of threads. Means carry twice the usual precision, so a large offset costs no accuracy.
//!
//! ```
//! use woodhen_kernels::watch::Unwatched;
//! use woodhen_kernels::{matrix::Dense, moments::{Moments, Rows}};
//!
//! let matrix = Dense::new(vec![1.0, 5.0, 3.0, f64::NAN, 9.0, 7.0], 3, 2).into();
//! let all = Moments::of(&matrix, Rows::all());
//! assert_eq!((all[1].count(), all[1].mean(), all[1].variance()), (2, 6.0, 1.0));
//!
//! let weighted = Rows::all().weighted(Some(&[3.0, 1.0, 1.0]));
//! let by_class = Moments::by_class(&matrix, weighted, &[0, 0, 1], 2, &Unwatched).unwrap();
//! assert_eq!((by_class[0][0].mean(), by_class[1][0].mean()), (1.5, 9.0));
//! ```

mod columns;
mod dense;
mod deviations;
mod moment;
mod rows;
mod scatter;
mod sparse;

pub use columns::Moments;
pub use moment::Moment;
pub use rows::Rows;
pub use scatter::{CoMoments, Products};
