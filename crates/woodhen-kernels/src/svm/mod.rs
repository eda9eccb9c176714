//! The inner loops of support vector machines: kernel values, sequential minimal optimisation on a
//! small dense problem, and the rows of a linear problem.
//!
//! ```
//! use woodhen_kernels::{matrix::Dense, svm::{Kernel, Panel, Space}};
//!
//! let matrix = Dense::new(vec![0.0, 1.0], 2, 1).into();
//! let space = Space::exact(Kernel::Rbf { gamma: 1.0 }, &matrix);
//! let points = space.points::<f64>(&matrix, [0, 1]);
//! let panel = Panel::new(&space, &points);
//! let mut values = vec![0.0; panel.stride()];
//! panel.values(&points, 0..1, &mut values);
//! assert!(values[0] == 1.0 && (values[1] - (-1.0_f64).exp()).abs() < 1e-15);
//! ```

mod design;
mod panel;
mod smo;
mod space;
mod tile;

use std::ops::Range;

pub use design::Design;

pub use panel::Panel;
pub use smo::{Limits, Subproblem};
pub use space::{Kernel, Points, Space};

use crate::{dispatch, elementwise::Exp};

/// A row of kernel values is padded to a multiple of this many.
pub const STRIP: usize = 64;

/// The float that kernel values are computed in. Its methods are not generic, so they are compiled here.
pub trait Precision: Exp {
    #[doc(hidden)]
    fn panel_values(panel: &Panel<Self>, points: &Points<Self>, span: Range<usize>, out: &mut [Self]);

    /// Subtracts each padded row, times its factor, from `sums`. Only a few terms at a time are added
    /// in this precision.
    fn subtract_rows(sums: &mut [f64], rows: &[(Self, &[Self])]);

    /// Improves `multipliers` until the problem's tolerance or limit, and returns the steps taken.
    fn optimise(problem: &Subproblem<'_, Self>, multipliers: &mut [f64]) -> usize;
}

macro_rules! impl_precision {
    ($float:ty) => {
        impl Precision for $float {


            #[inline(never)]
            fn panel_values(panel: &Panel<Self>, points: &Points<Self>, span: Range<usize>, out: &mut [Self]) {
                panel.compute(points, span, out);
            }

            #[inline(never)]
            fn subtract_rows(sums: &mut [f64], rows: &[(Self, &[Self])]) {
                dispatch!(simd => tile::subtract_rows(simd, sums, rows));
            }

            #[inline(never)]
            fn optimise(problem: &Subproblem<'_, Self>, multipliers: &mut [f64]) -> usize {
                let mut state = smo::State::new(problem, multipliers);
                dispatch!(simd => state.optimise(simd, problem, multipliers))
            }
        }
    };
}
impl_precision!(f32);
impl_precision!(f64);
