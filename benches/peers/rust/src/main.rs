//! The peers that are Rust crates, timed on the jobs that the probe gets.

#[allow(dead_code, reason = "the probe uses the rest")]
#[path = "../../probe/job.rs"]
mod job;
mod linfa_peer;
mod medoids_peer;
mod smartcore_peer;

use job::{Dealer, FOLDS, Job, Outcome, SINGLE_ROWS};

/// A fitted model: its labels, values, clusters or row-major cells for a matrix.
type Apply<X> = Box<dyn Fn(&X) -> Outcome<Vec<f64>>>;

/// A library whose matrix type is `X`.
struct Library<X> {
    /// From row-major cells and their width.
    matrix: fn(&[f64], usize) -> X,
    fit: fn(&Job, &X, &[f64]) -> Outcome<Apply<X>>,
    /// Times a metric.
    measure: fn(&Job) -> Outcome<f64>,
}

fn main() -> Outcome {
    let job = &Job::from_arguments()?;
    match job.word("library") {
        "linfa" => linfa_peer::LIBRARY.run(job),
        "smartcore" => smartcore_peer::LIBRARY.run(job),
        "kmedoids" => medoids_peer::LIBRARY.run(job),
        other => lacks(other),
    }
}

fn lacks<T>(name: &str) -> Outcome<T> {
    Err(format!("there is nothing called {name:?}").into())
}

impl<X> Library<X> {
    fn run(&self, job: &Job) -> Outcome {
        let role = job.word("role");
        if role == "function" {
            return job.answer("fit", &[(self.measure)(job)?]);
        }
        let (x, y, q, width) = (job.floats("x"), job.floats("y"), job.floats("q"), job.shape("x")[1]);
        let (training, queries) = ((self.matrix)(&x, width), (self.matrix)(&q, width));
        let supervised = matches!(role, "classifier" | "regressor");
        let answer = |cell, output: &[f64], n_rows: usize| {
            let width = output.len() / n_rows;
            let cells = |row| output[row * width..][..width].iter().copied().enumerate();
            match role {
                "transformer" => job.answer(cell, &job::fingerprint([n_rows, width], cells)),
                _ => job.answer(cell, output),
            }
        };

        let fit = |()| {
            let model = (self.fit)(job, &training, &y)?;
            Ok((if supervised { Vec::new() } else { model(&training)? }, model))
        };
        let (output, model) = job.time("fit", || (), fit)?;
        if !supervised {
            answer("fit", &output, y.len())?;
        }
        if job.wants("predict") {
            let output = match Dealer::of(q.len() / width).filter(|_| supervised) {
                None => job.time("predict", || (), |()| model(&queries))?,
                Some(mut dealer) => {
                    let deal = || {
                        let rows = dealer.deal().iter().flat_map(|&row| &q[row * width..][..width]);
                        (self.matrix)(&Vec::from_iter(rows.copied()), width)
                    };
                    let (output, _) = job.time("predict", deal, |rows| Ok((model(&rows)?, rows)))?;
                    dealer.restored(&output)
                }
            };
            answer("predict", &output, q.len() / width)?;
            if supervised {
                job.answer("fit", &output)?;
            }
        }
        if role == "transformer" {
            return Ok(());
        }
        if job.wants("row") {
            let rows: Vec<X> =
                q.chunks(width).take(SINGLE_ROWS).map(|row| (self.matrix)(row, width)).collect();
            let each = |()| rows.iter().map(|row| Ok(model(row)?[0])).collect::<Outcome<Vec<f64>>>();
            job.answer("row", &job.time("row", || (), each)?)?;
        }
        if job.wants("pipeline") {
            let pipeline = |()| {
                let scale = standardizer(&x, width);
                let training = (self.matrix)(&scale(&x), width);
                let model = (self.fit)(job, &training, &y)?;
                if supervised { model(&(self.matrix)(&scale(&q), width)) } else { model(&training) }
            };
            job.answer("pipeline", &job.time("pipeline", || (), pipeline)?)?;
        }
        if job.wants("cv") {
            job.answer("cv", &job.time("cv", || (), |()| self.validate(job, &x, &y))?)?;
        }
        Ok(())
    }

    /// Out-of-fold predictions, with the folds side by side.
    fn validate(&self, job: &Job, x: &[f64], y: &[f64]) -> Outcome<Vec<f64>> {
        use rayon::prelude::*;

        let width = x.len() / y.len();
        let fold = |fold: usize| {
            let (start, end) = (fold * y.len() / FOLDS, (fold + 1) * y.len() / FOLDS);
            let training = (self.matrix)(&[&x[..start * width], &x[end * width..]].concat(), width);
            let model = (self.fit)(job, &training, &[&y[..start], &y[end..]].concat())?;
            model(&(self.matrix)(&x[start * width..end * width], width))
        };
        Ok((0..FOLDS).into_par_iter().map(fold).collect::<Outcome<Vec<_>>>()?.concat())
    }
}

/// The first step of a pipeline, which these libraries leave their users to chain.
fn standardizer(x: &[f64], width: usize) -> impl Fn(&[f64]) -> Vec<f64> {
    fn view(cells: &[f64], width: usize) -> ndarray::ArrayView2<'_, f64> {
        ndarray::ArrayView2::from_shape((cells.len() / width, width), cells).expect("whole rows")
    }
    let means = view(x, width).mean_axis(ndarray::Axis(0)).expect("rows");
    let deviations =
        view(x, width).std_axis(ndarray::Axis(0), 0.0).mapv(|it| if it > 0.0 { it } else { 1.0 });
    move |cells| ((&view(cells, width) - &means) / &deviations).into_raw_vec_and_offset().0
}
