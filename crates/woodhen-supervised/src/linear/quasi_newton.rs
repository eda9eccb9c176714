//! Minimises `f(x) + l1 * |x|`, for a smooth convex `f`, where only the first entries of `x` are in the norm.
//!
//! It is L-BFGS from a preconditioner (Liu and Nocedal, 1989). With an L1 term each step stays in one
//! orthant (Andrew and Gao, 2007), and the entries that are held at zero take no part in it.

use std::collections::VecDeque;

use woodhen_core::{Error, Result, Task};
use woodhen_kernels::linalg::{axpy, dot};

/// The smooth part of a problem.
pub(super) trait Smooth {
    /// The value and gradient at `point`.
    fn evaluate(&mut self, point: &[f64]) -> Result<(f64, Vec<f64>)>;

    /// Multiplies by a positive definite guess at the inverse Hessian of the point evaluated last.
    fn precondition(&mut self, vector: &mut [f64]);
}

/// When to stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Limits {
    /// The estimated distance from the least value, as a share of the value.
    pub tolerance: f64,
    pub max_iter: usize,
}

pub(super) struct Minimum {
    pub point: Vec<f64>,
    pub iterations: usize,
    pub converged: bool,
}

/// The L1 term.
#[derive(Clone, Copy)]
pub(super) struct Norm {
    pub weight: f64,
    /// The entries that it covers.
    pub len: usize,
}

impl Norm {
    fn of(self, point: &[f64]) -> f64 {
        self.weight * point[..self.len].iter().map(|entry| entry.abs()).sum::<f64>()
    }

    /// The least gradient of the whole objective, which is zero for an entry that should stay at zero.
    fn steepest(self, point: &[f64], gradient: &[f64]) -> Vec<f64> {
        let mut steepest = gradient.to_vec();
        for (slope, &entry) in steepest.iter_mut().zip(&point[..self.len]) {
            *slope += if entry == 0.0 {
                -slope.clamp(-self.weight, self.weight)
            } else {
                self.weight.copysign(entry)
            };
        }
        steepest
    }
}

/// One step, and the change in the gradient over it.
type Pair = [Vec<f64>; 2];

pub(super) fn minimise(
    smooth: &mut impl Smooth,
    norm: Norm,
    mut point: Vec<f64>,
    limits: Limits,
    task: &Task,
) -> Result<Minimum> {
    let memory = if point.len() <= 1 << 14 { 30 } else { 8 };
    let (what, vectors) = (format_args!("the search for {} coefficients", point.len()), 2 * memory + 10);
    task.monitor().check_memory(
        what,
        vectors as f64 * size_of_val(&*point) as f64,
        "use fewer columns or classes",
    )?;
    let (mut value, mut gradient) = smooth.evaluate(&point)?;
    value += norm.of(&point);
    if !value.is_finite() {
        return Err(Error::data("the loss is too large to be worked out; rescale the data or its weights"));
    }
    // A value that heads for zero, as on separable data, is measured against this instead.
    let floor = 1e-6 * value;
    let (mut pairs, mut was_near) = (VecDeque::<Pair>::new(), false);
    for iterations in 0.. {
        let steepest = norm.steepest(&point, &gradient);
        let direction = direction(smooth, norm, &point, &steepest, &pairs, task)?;
        let gap = -0.5 * dot(&steepest, &direction) / value.max(floor).max(f64::MIN_POSITIVE);
        // One small estimate can be a poor direction, so it takes two in a row.
        let near = gap <= limits.tolerance;
        if near && (was_near || gap == 0.0) || iterations == limits.max_iter {
            return Ok(Minimum { point, iterations, converged: near });
        }
        was_near = near;
        task.advance(1)?;
        let line = Line { norm, point: &point, value, steepest: &steepest, direction: &direction };
        match line.search(smooth)? {
            Some((next, next_value, next_gradient)) => {
                let mut pair = [next.clone(), next_gradient.clone()];
                axpy(&mut pair[0], -1.0, &point);
                axpy(&mut pair[1], -1.0, &gradient);
                pairs.truncate(memory - 1);
                pairs.push_front(pair);
                (point, value, gradient) = (next, next_value, next_gradient);
            }
            None if pairs.is_empty() || near => {
                return Ok(Minimum { point, iterations, converged: near || gap < 1e-12 });
            }
            None => pairs.clear(),
        }
    }
    unreachable!("the count reaches its limit")
}

/// The two-loop recursion over the entries that are free to move.
fn direction(
    smooth: &mut impl Smooth,
    norm: Norm,
    point: &[f64],
    steepest: &[f64],
    pairs: &VecDeque<Pair>,
    task: &Task,
) -> Result<Vec<f64>> {
    let held: Vec<usize> = (0..norm.len).filter(|&at| point[at] == 0.0 && steepest[at] == 0.0).collect();
    let hold = |vector: &mut [f64]| held.iter().for_each(|&at| vector[at] = 0.0);
    let free = |vector: &[f64]| {
        let mut vector = vector.to_vec();
        hold(&mut vector);
        vector
    };
    let mut direction: Vec<f64> = steepest.iter().map(|slope| -slope).collect();
    let mut used = Vec::new();
    for [step, change] in pairs {
        task.advance(0)?;
        let whole = dot(step, change);
        let curvature = whole - held.iter().map(|&at| step[at] * change[at]).sum::<f64>();
        if whole > 0.0 && curvature > 0.1 * whole {
            let share = dot(step, &direction) / curvature;
            axpy(&mut direction, -share, change);
            hold(&mut direction);
            used.push((step, change, curvature, share));
        }
    }
    smooth.precondition(&mut direction);
    if let Some(&(_, change, curvature, _)) = used.first() {
        let mut conditioned = free(change);
        smooth.precondition(&mut conditioned);
        let scale = curvature / dot(&free(&conditioned), change);
        direction.iter_mut().for_each(|entry| *entry *= scale);
    }
    for (step, change, curvature, share) in used.into_iter().rev() {
        task.advance(0)?;
        hold(&mut direction);
        let excess = share - dot(change, &direction) / curvature;
        axpy(&mut direction, excess, step);
    }
    for ((entry, slope), at) in direction.iter_mut().zip(steepest).zip(&point[..norm.len]) {
        if *at == 0.0 && *entry * slope >= 0.0 {
            *entry = 0.0;
        }
    }
    Ok(direction)
}

/// A point, the whole objective there, and the gradient of its smooth part.
type Evaluated = (Vec<f64>, f64, Vec<f64>);

struct Line<'a> {
    norm: Norm,
    point: &'a [f64],
    value: f64,
    steepest: &'a [f64],
    direction: &'a [f64],
}

impl Line<'_> {
    /// Backtracks to a point of sufficient decrease, unless the decrease to be had is lost in rounding.
    fn search(&self, smooth: &mut impl Smooth) -> Result<Option<Evaluated>> {
        let (slope, mut length) = (dot(self.steepest, self.direction), 1.0);
        while slope.is_finite() && -slope * length > f64::EPSILON * self.value {
            let mut next = self.point.to_vec();
            axpy(&mut next, length, self.direction);
            let mut expected = slope * length;
            for ((next, now), slope) in next.iter_mut().zip(&self.point[..self.norm.len]).zip(self.steepest) {
                if *next * now < 0.0 {
                    expected -= slope * std::mem::take(next);
                }
            }
            let (value, gradient) = smooth.evaluate(&next)?;
            let value = value + self.norm.of(&next);
            if value < self.value && value <= self.value + 1e-4 * expected {
                return Ok(Some((next, value, gradient)));
            }
            let vertex = -0.5 * slope * length / (value - self.value - slope * length);
            length *= if vertex.is_nan() { 0.1 } else { vertex.clamp(0.1, 0.5) };
        }
        Ok(None)
    }
}
