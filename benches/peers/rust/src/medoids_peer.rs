//! FasterPAM, by its authors.

use kmedoids::arrayadapter::LowerTriangle;
use rand::SeedableRng;
use rayon::prelude::*;

use crate::{
    Apply, Library,
    job::{Job, Outcome},
    lacks,
};

type Rows = Vec<Vec<f64>>;

pub const LIBRARY: Library<Rows> = Library {
    matrix: |cells, width| cells.chunks(width).map(Vec::from).collect(),
    fit,
    measure: |job| lacks(job.word("task")),
};

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

fn fit(job: &Job, x: &Rows, _: &[f64]) -> Outcome<Apply<Rows>> {
    let below = |row: usize| x[..row].iter().map(move |other| distance(&x[row], other));
    let pairs =
        LowerTriangle { n: x.len(), data: (0..x.len()).into_par_iter().flat_map_iter(below).collect() };
    let mut medoids: Vec<usize> = (0..job.count("classes")).collect();
    let _: (f64, _, _, _) = match x.len() > 1000 {
        true => kmedoids::par_fasterpam(&pairs, &mut medoids, 100, &mut rand::rngs::StdRng::seed_from_u64(0)),
        false => kmedoids::fasterpam(&pairs, &mut medoids, 100),
    };
    let medoids: Rows = medoids.into_iter().map(|row| x[row].clone()).collect();
    Ok(Box::new(move |rows| {
        let nearest = |row: &Vec<f64>| {
            let distances = medoids.iter().map(|medoid| distance(row, medoid)).enumerate();
            distances.min_by(|a, b| a.1.total_cmp(&b.1)).expect("medoids").0 as f64
        };
        Ok(rows.iter().map(nearest).collect())
    }))
}
