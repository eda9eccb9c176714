//! Epochs of gradient descent, and when to stop them.

use rand::{Rng, seq::SliceRandom};
use woodhen_core::{
    DENSE_BUDGET_BYTES, Dataset, Error, HoldOut, Matrix, Note, Result, Splitter, Task, check_budget, random,
    settings,
};
use woodhen_kernels::{
    moments::{Moments, Rows},
    network::{Activation, Examples, Layer, Network, Rule, Trainer},
    scoring::Targets,
};

use super::model::Trained;
use crate::statistics::{check_cells, check_spread};

/// The settings that classifiers and regressors share.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Plan {
    hidden: Vec<usize>,
    pub activation: Activation,
    pub epochs: usize,
    pub batch_size: Option<usize>,
    pub learning_rate: Option<f64>,
    pub rule: Rule,
    pub l2: f64,
    pub early_stopping: Option<usize>,
    pub validation_share: f64,
    pub patience: usize,
    pub tolerance: Option<f64>,
    pub standardize: bool,
    pub seed: u64,
}

impl Plan {
    pub fn new(hidden: Vec<usize>) -> Self {
        Self {
            hidden,
            activation: Activation::Relu,
            epochs: 200,
            batch_size: None,
            learning_rate: None,
            rule: Rule::Adam,
            l2: 1e-5,
            early_stopping: None,
            validation_share: 0.1,
            patience: 10,
            tolerance: None,
            standardize: true,
            seed: 0,
        }
    }

    fn check(&self, owner: &str) -> Result<()> {
        let name = |setting: &str| format!("{owner}::{setting}");
        let layer = format!("each hidden layer of {owner}");
        self.hidden.iter().try_for_each(|&size| settings::at_least(&layer, size, 1))?;
        settings::at_least(&name("epochs"), self.epochs, 1)?;
        settings::at_least(&name("batch_size"), self.batch_size.unwrap_or(1), 1)?;
        settings::at_least(&name("patience"), self.patience, 1)?;
        settings::positive(&name("learning_rate"), self.learning_rate.unwrap_or(1.0))?;
        settings::non_negative(&name("l2"), self.l2)?;
        settings::non_negative(&name("tolerance"), self.tolerance.unwrap_or(0.0))?;
        if let Rule::Momentum(share) = self.rule {
            settings::require(
                (0.0..1.0).contains(&share),
                &name("momentum"),
                "at least 0 and below 1",
                share,
            )?;
        }
        settings::at_least(&name("early_stopping"), self.early_stopping.unwrap_or(1), 1)?;
        settings::proper_share(&name("validation_share"), self.validation_share)
    }

    pub fn fit(
        &self,
        owner: &str,
        data: &Dataset,
        targets: Targets<'_>,
        n_outputs: usize,
        hold_out: fn(f64) -> HoldOut,
    ) -> Result<(Trained, Vec<Note>)> {
        self.check(owner)?;
        let (rows, held_out) = match self.early_stopping {
            Some(_) => {
                let folds = hold_out(self.validation_share).seed(self.seed).split(data)?;
                (folds.splits()[0].train(data.n_rows()), folds.splits()[0].test().to_vec())
            }
            None => ((0..data.n_rows()).collect(), Vec::new()),
        };
        let batch_size = self.batch_size.unwrap_or((rows.len() / 16).clamp(8, 200)).min(rows.len());
        let sizes = [&[data.n_columns()], &self.hidden[..], &[n_outputs]].concat();
        check_size(&sizes, batch_size)?;
        let matrix = data.matrix()?;
        let network = self.first_network(data, &matrix, &sizes)?;
        let rate = self.learning_rate.unwrap_or(if self.rule == Rule::Adam { 1e-3 } else { 1e-2 });
        let examples = Examples { matrix: &matrix, targets, weights: data.weights() };
        let task = data.monitor().task("neural network", self.epochs);
        // Inside the pool, each step's work is shared without putting this thread to sleep.
        rayon::scope(|_| {
            let trainer = Trainer::new(network, batch_size, self.rule, rate, self.l2);
            self.train(Run { trainer, examples, batch_size, task }, rows, &held_out)
        })
    }

    /// Glorot and Bengio's uniform weights, behind the columns' scaling.
    fn first_network(&self, data: &Dataset, matrix: &Matrix, sizes: &[usize]) -> Result<Network> {
        let columns = Moments::watched(matrix, Rows::all().weighted(data.weights()), data.monitor())?;
        check_cells(data, matrix, [&columns])?;
        let (mut centre, mut scales) = (vec![0.0; sizes[0]], vec![1.0; sizes[0]]);
        for (column, moment) in columns.iter().enumerate().filter(|_| self.standardize) {
            check_spread(moment, || data.names().get(column).into())?;
            // Nothing is learned about a constant column, so it must not count later.
            let scale = if moment.is_constant() { 0.0 } else { moment.variance().sqrt().recip() };
            (centre[column], scales[column]) = (moment.mean(), scale);
        }
        let mut stream = random::stream(self.seed, 1);
        let layer = |pair: &[usize]| {
            let bound = (6.0 / (pair[0] + pair[1]) as f32).sqrt();
            let weights = (0..(pair[0] + 1) * pair[1]).map(|_| stream.random_range(-bound..bound)).collect();
            Layer { n_units: pair[1], weights }
        };
        Ok(Network::new(centre, scales, self.activation, &sizes.windows(2).map(layer).collect::<Vec<_>>()))
    }

    fn train(
        &self,
        mut run: Run<'_>,
        mut rows: Vec<usize>,
        held_out: &[usize],
    ) -> Result<(Trained, Vec<Note>)> {
        let (mut losses, mut validation_losses, mut stream) =
            (Vec::new(), Vec::new(), random::stream(self.seed, 2));
        let (mut least, mut milestone, mut idle, mut best) = (f64::INFINITY, f64::INFINITY, 0, None);
        // A fall far inside the sampling error of the mean loss says nothing about new rows.
        // A change in the predictions moves a squared error in proportion to the errors' size.
        let (noise, is_squared) =
            (0.1 / (rows.len() as f64).sqrt(), matches!(run.examples.targets, Targets::Values(_)));
        let tolerance = |loss: f64| {
            self.tolerance.unwrap_or(if is_squared { (2.0 * loss).sqrt() * noise } else { noise }.max(1e-4))
        };
        let patience = self.early_stopping.unwrap_or(self.patience);
        while losses.len() < self.epochs && idle < patience {
            rows.shuffle(&mut stream);
            let mut loss = run.epoch(&rows, true)?;
            losses.push(loss);
            if !held_out.is_empty() {
                loss = run.epoch(held_out, false)?;
                validation_losses.push(loss);
                if loss < least {
                    (least, best) = (loss, Some(run.trainer.network().clone()));
                }
            }
            (milestone, idle) =
                if loss < milestone - tolerance(loss) { (loss, 0) } else { (milestone, idle + 1) };
            run.task.advance(1)?;
        }
        // The last step has not been judged by any loss yet.
        run.epoch(&rows[..run.batch_size], false)?;
        let notes = Vec::from_iter((idle < patience).then(|| Note::NotConverged {
            model: "the neural network".into(),
            iterations: losses.len(),
            cure: "raise `epochs` or `learning_rate`, or use `early_stopping`".into(),
        }));
        let network = best.unwrap_or_else(|| run.trainer.network().clone());
        Ok((Trained { network, losses, validation_losses }, notes))
    }
}

fn check_size(sizes: &[usize], batch_size: usize) -> Result<()> {
    let padded = |size: usize| size as f64 + 16.0;
    let weights: f64 = sizes.windows(2).map(|pair| pair[0] as f64 * padded(pair[1])).sum();
    let signals = batch_size as f64 * sizes.iter().map(|&size| padded(size)).sum::<f64>();
    // Training holds about four `f32` for each.
    let cure = "use smaller layers or batches, or fewer columns";
    check_budget("training the network", 16.0 * weights.max(signals), DENSE_BUDGET_BYTES, cure)
}

struct Run<'a> {
    trainer: Trainer,
    examples: Examples<'a>,
    batch_size: usize,
    task: Task,
}

impl Run<'_> {
    /// The weighted mean loss of `rows`, batch by batch, with a step after each if it `learns`.
    fn epoch(&mut self, rows: &[usize], learns: bool) -> Result<f64> {
        let total =
            self.examples.weights.map_or(rows.len() as f64, |all| rows.iter().map(|&row| all[row]).sum());
        // Every row pulls alike, even in a last, short batch.
        let scale = rows.len() as f64 / total / self.batch_size as f64;
        let mut loss = 0.0;
        for batch in rows.chunks(self.batch_size) {
            loss += match learns {
                true => self.trainer.step(self.examples, batch, scale, &self.task)?,
                false => self.trainer.loss(self.examples, batch, &self.task)?,
            };
            if !loss.is_finite() {
                let cure = "lower `learning_rate`, and leave `standardize` on";
                return Err(Error::setting(format!("the network's loss grew without bound; {cure}")));
            }
        }
        Ok(loss / total)
    }
}
