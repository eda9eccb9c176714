//! Minimises `f(x) + l1 * |x|`, for a smooth convex `f`, where only the first entries of `x` are in the norm.
//!
//! It is L-BFGS from a preconditioner (Liu and Nocedal, 1989). With an L1 term each step stays in one
//! orthant (Andrew and Gao, 2007), and the entries that are held at zero take no part in it.

use std::{borrow::Cow, collections::VecDeque};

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

/// One step, the change in the gradient over it, and their inner product.
struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

pub(super) fn minimise(
    smooth: &mut impl Smooth,
    norm: Norm,
    mut point: Vec<f64>,
    limits: Limits,
    task: &Task,
) -> Result<Minimum> {
    // Each iteration reads the pairs twice, which is cheap while they stay in cache, or few entries are free.
    let memory = ((if norm.len > 0 { 1 << 18 } else { 1 << 17 }) / point.len()).clamp(8, 30);
    let copies = if norm.len > 0 { 4 } else { 2 };
    let (what, vectors) = (format_args!("the search for {} coefficients", point.len()), copies * memory + 10);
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
                let (mut step, mut change) = (point, gradient);
                step.iter_mut().zip(&next).for_each(|(entry, next)| *entry = next - *entry);
                change.iter_mut().zip(&next_gradient).for_each(|(entry, next)| *entry = next - *entry);
                pairs.truncate(memory - 1);
                pairs.push_front(Pair { curvature: dot(&step, &change), step, change });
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
    let free = Free::of(norm, point, steepest);
    let mut precondition = |vector: Vec<f64>| {
        let mut whole = free.spread(vector, point.len());
        smooth.precondition(&mut whole);
        if free.0.is_some() { free.pick(&whole).into_owned() } else { whole }
    };
    let mut direction: Vec<f64> = free.pick(steepest).iter().map(|slope| -slope).collect();
    let mut used = Vec::new();
    for pair in pairs {
        task.advance(0)?;
        let (step, change) = (free.pick(&pair.step), free.pick(&pair.change));
        let curvature = if free.0.is_some() { dot(&step, &change) } else { pair.curvature };
        if pair.curvature > 0.0 && curvature > 0.1 * pair.curvature {
            let share = dot(&step, &direction) / curvature;
            axpy(&mut direction, -share, &change);
            used.push((step, change, curvature, share));
        }
    }
    direction = precondition(direction);
    if let Some((_, change, curvature, _)) = used.first() {
        let scale = curvature / dot(&precondition(change.to_vec()), change);
        direction.iter_mut().for_each(|entry| *entry *= scale);
    }
    for (step, change, curvature, share) in used.into_iter().rev() {
        task.advance(0)?;
        let excess = share - dot(&change, &direction) / curvature;
        axpy(&mut direction, excess, &step);
    }
    let mut direction = free.spread(direction, point.len());
    for ((entry, slope), at) in direction.iter_mut().zip(steepest).zip(&point[..norm.len]) {
        *entry = if (*at == 0.0) & (*entry * slope >= 0.0) { 0.0 } else { *entry };
    }
    Ok(direction)
}

/// The entries that are not held at zero, unless that is all of them. With an L1 term they are often few.
struct Free(Option<Vec<usize>>);

impl Free {
    fn of(norm: Norm, point: &[f64], steepest: &[f64]) -> Self {
        // Without a branch, which could not guess the pattern.
        let (mut free, mut count) = (vec![0; norm.len], 0);
        for (at, (entry, slope)) in point[..norm.len].iter().zip(steepest).enumerate() {
            free[count] = at;
            count += usize::from((*entry != 0.0) | (*slope != 0.0));
        }
        Self((count < norm.len).then(|| free[..count].iter().copied().chain(norm.len..point.len()).collect()))
    }

    fn pick<'a>(&self, whole: &'a [f64]) -> Cow<'a, [f64]> {
        self.0.as_ref().map_or(whole.into(), |free| free.iter().map(|&at| whole[at]).collect())
    }

    fn spread(&self, picked: Vec<f64>, len: usize) -> Vec<f64> {
        let Some(free) = &self.0 else { return picked };
        let mut whole = vec![0.0; len];
        free.iter().zip(picked).for_each(|(&at, entry)| whole[at] = entry);
        whole
    }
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
