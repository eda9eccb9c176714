//! Backpropagation over one batch at a time.
//!
//! Threads first share the batch's rows, forwards and backwards, and then share the weights, whose
//! gradient is used a block at a time and never stored whole. No sum's order depends on the sharing.

use rayon::prelude::*;

use super::{Network, Rule, Signals, update::Step};
use crate::{
    elementwise::exp,
    linalg::{
        WATCHED_WORK,
        panel::{Left, Multiply, Panel},
    },
    matrix::Matrix,
    scoring::Targets,
    simd,
    watch::{Cancelled, Watch},
    weights::RowWeights,
};

/// The rows of weights whose gradient is in cache at once.
const BLOCK_ROWS: usize = 24;
/// Fewer multiplications than this are not worth waking another thread for.
const THREAD_WORK: usize = 1 << 20;

/// Rows to learn from. With [`Targets::Classes`] the network has an output for each class.
#[derive(Clone, Copy, Debug)]
pub struct Examples<'a> {
    /// The features.
    pub matrix: &'a Matrix,
    /// Each row's target.
    pub targets: Targets<'a>,
    /// Each row's weight.
    pub weights: Option<&'a [f64]>,
}

/// One thread's share of a batch.
struct Shard {
    signals: Signals,
    /// The loss's slope along each layer's weighted sums.
    slopes: Vec<Panel<f32>>,
    /// The weighted loss of each of the rows in hand.
    losses: Vec<f64>,
}

/// A network, and the buffers and running moments that train it.
pub struct Trainer {
    network: Network,
    rule: Rule,
    rate: f64,
    l2: f64,
    steps: u64,
    shard_rows: usize,
    shards: Vec<Shard>,
    /// The weights of each layer but the first, transposed and without the biases.
    transposed: Vec<Panel<f32>>,
    moments: Vec<[Panel<f32>; 2]>,
    /// For each layer, a block of gradient for each thread that shares it.
    blocks: Vec<Vec<Panel<f32>>>,
}

impl Trainer {
    /// Readies `network` for batches of up to `batch_size` rows. `l2` times half the squared weights is
    /// added to each batch's loss.
    pub fn new(network: Network, batch_size: usize, rule: Rule, rate: f64, l2: f64) -> Self {
        let shapes: Vec<(usize, usize)> = network.sizes.windows(2).map(|pair| (pair[0], pair[1])).collect();
        let threads =
            |weights: usize| (batch_size * weights / THREAD_WORK).clamp(1, rayon::current_num_threads());
        let n_weights: usize = shapes.iter().map(|(a, b)| a * b).sum();
        let n_shards = threads(n_weights).max(batch_size * n_weights / WATCHED_WORK);
        let shard_rows = batch_size.div_ceil(n_shards).max(12);
        let shard = |_| Shard {
            signals: network.signals(shard_rows),
            slopes: shapes.iter().map(|shape| Panel::new(shard_rows, shape.1)).collect(),
            losses: Vec::with_capacity(shard_rows),
        };
        Self {
            shards: (0..batch_size.div_ceil(shard_rows)).map(shard).collect(),
            transposed: shapes[1..]
                .iter()
                .map(|&(n_inputs, n_units)| Panel::new(n_units, n_inputs))
                .collect(),
            moments: shapes.iter().map(|&(a, b)| [Panel::new(a + 1, b), Panel::new(a + 1, b)]).collect(),
            blocks: shapes.iter().map(|&(a, b)| vec![Panel::new(BLOCK_ROWS, b); threads(a * b)]).collect(),
            network,
            rule,
            rate,
            l2,
            steps: 0,
            shard_rows,
        }
    }

    /// The network as it stands.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The weighted sum of the losses of a batch of rows.
    pub fn loss(
        &mut self,
        examples: Examples<'_>,
        rows: &[usize],
        watch: &dyn Watch,
    ) -> Result<f64, Cancelled> {
        self.pass(examples, rows, None, watch)
    }

    /// Takes one step down `scale` times a batch's [`loss`](Self::loss), and gives that loss before it.
    pub fn step(
        &mut self,
        examples: Examples<'_>,
        rows: &[usize],
        scale: f64,
        watch: &dyn Watch,
    ) -> Result<f64, Cancelled> {
        for (transposed, weights) in self.transposed.iter_mut().zip(&self.network.weights[1..]) {
            let (n_inputs, stride) = (weights.rows().len() - 1, weights.stride());
            for (unit, row) in transposed.rows_mut().enumerate() {
                let column = weights.values()[unit..].iter().step_by(stride);
                row[..n_inputs].iter_mut().zip(column).for_each(|(out, weight)| *out = *weight);
            }
        }
        let loss = self.pass(examples, rows, Some(scale), watch)?;
        self.steps += 1;
        let (step, l2) = (Step::new(self.rule, self.rate, self.steps), self.l2 as f32);
        let shards = &self.shards[..rows.len().div_ceil(self.shard_rows)];
        let layers = self.network.weights.iter_mut().zip(&mut self.moments).zip(&mut self.blocks);
        for (layer, ((weights, [means, squares]), blocks)) in layers.enumerate() {
            let (n_rows, stride) = (weights.rows().len(), weights.stride());
            let share = n_rows.div_ceil(blocks.len()).next_multiple_of(6);
            let [weights, means, squares] =
                [weights, means, squares].map(|panel| panel.values_mut().par_chunks_mut(share * stride));
            (weights, means, squares, blocks).into_par_iter().enumerate().try_for_each(
                |(at, (a, b, c, block))| {
                    let update = Update { shards, layer, step, l2, bias_row: n_rows - 1 };
                    update.run(at * share, [a, b, c], block, watch)
                },
            )?;
        }
        Ok(loss)
    }

    /// Runs the rows forwards and, given a scale for the slopes, backwards.
    fn pass(
        &mut self,
        examples: Examples<'_>,
        rows: &[usize],
        scale: Option<f64>,
        watch: &dyn Watch,
    ) -> Result<f64, Cancelled> {
        let (network, transposed) = (&self.network, &self.transposed);
        let shards = &mut self.shards[..rows.len().div_ceil(self.shard_rows)];
        shards.par_iter_mut().zip(rows.par_chunks(self.shard_rows)).try_for_each(|(shard, rows)| {
            watch.advance(0)?;
            network.forward(examples.matrix, rows, &mut shard.signals);
            shard.compare(network.sizes[network.sizes.len() - 1], examples, rows, scale.unwrap_or(0.0));
            if scale.is_some() {
                shard.backward(network, transposed);
            }
            Ok(())
        })?;
        Ok(shards.iter().flat_map(|shard| &shard.losses).sum())
    }
}

impl Shard {
    /// Finds each row's loss, and the slopes of the last layer.
    fn compare(&mut self, n_outputs: usize, examples: Examples<'_>, rows: &[usize], scale: f64) {
        let weight = |row: usize| examples.weights.of_row(row);
        let slopes = self.slopes.last_mut().expect("a network has a layer");
        self.losses.clear();
        let classes = match examples.targets {
            Targets::Classes(classes) => classes,
            Targets::Values(values) => {
                for ((&row, outputs), slopes) in
                    rows.iter().zip(self.signals.outputs()).zip(slopes.rows_mut())
                {
                    let error = f64::from(outputs[0]) - values[row];
                    slopes[0] = (scale * weight(row) * error) as f32;
                    self.losses.push(0.5 * weight(row) * error * error);
                }
                return;
            }
        };
        for ((&row, outputs), terms) in rows.iter().zip(self.signals.outputs()).zip(slopes.rows_mut()) {
            let outputs = &outputs[..n_outputs];
            let top = outputs.iter().fold(f32::NEG_INFINITY, |top, &out| if out > top { out } else { top });
            terms.fill(f32::NEG_INFINITY);
            terms.iter_mut().zip(outputs).for_each(|(term, output)| *term = output - top);
            self.losses.push(-f64::from(terms[classes[row] as usize]));
        }
        let filled = rows.len() * slopes.stride();
        exp(&mut slopes.values_mut()[..filled]);
        for ((&row, loss), terms) in rows.iter().zip(&mut self.losses).zip(slopes.rows_mut()) {
            let (sum, pull) = (terms[..n_outputs].iter().sum::<f32>(), (scale * weight(row)) as f32);
            *loss = weight(row) * (*loss + f64::from(sum.ln()));
            // A vanishing probability would send subnormal numbers through every product.
            terms.iter_mut().for_each(|term| *term = if *term < 1e-12 { 0.0 } else { *term * (pull / sum) });
            terms[classes[row] as usize] -= pull;
        }
    }

    fn backward(&mut self, network: &Network, transposed: &[Panel<f32>]) {
        let n_rows = self.losses.len();
        for (layer, transposed) in transposed.iter().enumerate().rev() {
            let [slopes, later, ..] = &mut self.slopes[layer..] else {
                unreachable!("a later layer follows")
            };
            let later = Left::rows(later.values(), later.stride(), n_rows, network.sizes[layer + 2]);
            f32::panels(later, transposed, slopes, false);
            simd::vectorize(
                #[inline(always)]
                |_| {
                    for (slopes, outputs) in
                        slopes.rows_mut().zip(self.signals.0[layer + 1].rows()).take(n_rows)
                    {
                        network.activation.chain(slopes, outputs);
                    }
                },
            );
        }
    }
}

/// One step of one layer.
struct Update<'a> {
    shards: &'a [Shard],
    layer: usize,
    step: Step,
    l2: f32,
    bias_row: usize,
}

impl Update<'_> {
    /// Updates rows of weights and moments, of which the first is row `start` of the layer.
    fn run(
        &self,
        start: usize,
        mut state: [&mut [f32]; 3],
        block: &mut Panel<f32>,
        watch: &dyn Watch,
    ) -> Result<(), Cancelled> {
        let stride = block.stride();
        let end = start + state[0].len() / stride;
        for first in (start..end).step_by(BLOCK_ROWS) {
            watch.advance(0)?;
            let last = end.min(first + BLOCK_ROWS);
            for (at, shard) in self.shards.iter().enumerate() {
                let inputs = &shard.signals.0[self.layer];
                let inputs = Left::columns(
                    &inputs.values()[first..],
                    inputs.stride(),
                    last - first,
                    shard.losses.len(),
                );
                f32::panels(inputs, &shard.slopes[self.layer], block, at > 0);
            }
            let unpenalised = last.min(self.bias_row);
            for (rows, l2) in [(first..unpenalised, self.l2), (unpenalised..last, 0.0)] {
                let cells = (rows.start - start) * stride..(rows.end - start) * stride;
                let slopes = &block.values()[(rows.start - first) * stride..];
                self.step.apply(l2, slopes, state.each_mut().map(|values| &mut values[cells.clone()]));
            }
        }
        Ok(())
    }
}
