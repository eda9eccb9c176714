//! Moving weights along their gradient.

use crate::simd::{self, Cpu};

/// How a gradient becomes a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Adam, with decay rates of 0.9 and 0.999 (Kingma and Ba, 2015).
    Adam,
    /// Nesterov's momentum, which keeps this share of the velocity at each step.
    Momentum(f64),
}

const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.999;

/// One step's constants.
#[derive(Clone, Copy)]
pub(super) struct Step {
    rule: Rule,
    rate: f32,
}

impl Step {
    /// The step with this `number`, counting from 1.
    pub fn new(rule: Rule, rate: f64, number: u64) -> Self {
        let warmed = |decay: f32| 1.0 - f64::from(decay).powf(number as f64);
        let correction =
            if rule == Rule::Adam { warmed(SQUARE_DECAY).sqrt() / warmed(MEAN_DECAY) } else { 1.0 };
        Self { rule, rate: (rate * correction) as f32 }
    }

    /// Updates `weights` and their two running moments, adding `l2` times each weight to its slope.
    pub fn apply(self, l2: f32, slopes: &[f32], [weights, means, squares]: [&mut [f32]; 3]) {
        simd::vectorize(
            #[inline(always)]
            |cpu| self.apply_with(cpu, l2, slopes, weights, means, squares),
        );
    }

    #[inline(always)]
    fn apply_with(
        self,
        cpu: Cpu,
        l2: f32,
        slopes: &[f32],
        weights: &mut [f32],
        means: &mut [f32],
        squares: &mut [f32],
    ) {
        let entries = weights.iter_mut().zip(means).zip(slopes);
        match self.rule {
            Rule::Adam => {
                for (((weight, mean), &slope), square) in entries.zip(squares) {
                    let slope = flushed(cpu.mul_add(l2, *weight, slope));
                    *mean = flushed(cpu.mul_add(MEAN_DECAY, *mean, (1.0 - MEAN_DECAY) * slope));
                    *square = cpu.mul_add(
                        SQUARE_DECAY,
                        *square,
                        cpu.mul_add((1.0 - SQUARE_DECAY) * slope, slope, 1e-30),
                    );
                    *weight = flushed(*weight - self.rate * *mean / (square.sqrt() + 1e-8));
                }
            }
            Rule::Momentum(kept) => {
                for ((weight, velocity), &slope) in entries {
                    let step = -self.rate * cpu.mul_add(l2, *weight, slope);
                    *velocity = flushed(cpu.mul_add(kept as f32, *velocity, step));
                    *weight = flushed(*weight + cpu.mul_add(kept as f32, *velocity, step));
                }
            }
        }
    }
}

/// What belongs to an idle unit decays for ever, and subnormal numbers are very slow on many CPUs.
#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < 1e-17 { 0.0 } else { value }
}
