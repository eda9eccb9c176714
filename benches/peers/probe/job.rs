//! A contender's side of contest.py: what to run, on which inputs, and where the results go.
//!
//! It knows nothing of woodhen, so that the Rust peers are timed by the same code.

use std::{error::Error, fs, path::PathBuf, time::Instant};

use serde_json::Value;

pub type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// The queries that are predicted one at a time.
pub const SINGLE_ROWS: usize = 100;
pub const FOLDS: usize = 5;

pub struct Job {
    pub folder: PathBuf,
    spec: Value,
    arrays: Value,
}

impl Job {
    /// Reads the job in the folder that the first argument names.
    pub fn from_arguments() -> Outcome<Self> {
        let folder = PathBuf::from(std::env::args().nth(1).ok_or("name the job's folder")?);
        let spec = serde_json::from_slice(&fs::read(folder.join("job.json"))?)?;
        let job = Self { folder, spec, arrays: Value::Null };
        Ok(Self { arrays: serde_json::from_slice(&fs::read(job.input("arrays.json"))?)?, ..job })
    }

    /// A setting that is a word, or "" if the job has none.
    pub fn word(&self, name: &str) -> &str {
        self.spec["params"][name].as_str().unwrap_or_default()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.spec["params"][name] == true
    }

    pub fn number(&self, name: &str) -> f64 {
        self.spec["params"][name].as_f64().expect(name)
    }

    pub fn count(&self, name: &str) -> usize {
        self.number(name) as usize
    }

    pub fn numbers(&self, name: &str) -> impl Iterator<Item = f64> {
        self.spec["params"][name].as_array().expect(name).iter().filter_map(Value::as_f64)
    }

    pub fn input(&self, name: &str) -> PathBuf {
        PathBuf::from(self.spec["inputs"].as_str().expect("the inputs' folder")).join(name)
    }

    pub fn dtype(&self, name: &str) -> &str {
        self.arrays[name]["dtype"].as_str().expect(name)
    }

    pub fn shape(&self, name: &str) -> [usize; 2] {
        [0, 1].map(|axis| self.arrays[name]["shape"][axis].as_u64().unwrap_or(1) as usize)
    }

    pub fn read<T, const N: usize>(&self, name: &str, decode: impl Fn([u8; N]) -> T) -> Vec<T> {
        fs::read(self.input(name)).expect(name).as_chunks().0.iter().copied().map(decode).collect()
    }

    pub fn codes(&self, name: &str) -> Vec<u32> {
        self.read(name, u32::from_le_bytes)
    }

    /// An array of any type, as `f64`.
    pub fn floats(&self, name: &str) -> Vec<f64> {
        match self.dtype(name) {
            "uint32" => self.read(name, |bytes| u32::from_le_bytes(bytes).into()),
            "float32" => self.read(name, |bytes| f32::from_le_bytes(bytes).into()),
            _ => self.read(name, f64::from_le_bytes),
        }
    }

    pub fn wants(&self, cell: &str) -> bool {
        self.spec["cells"].as_array().is_some_and(|cells| cells.iter().any(|wanted| wanted == cell))
    }

    /// Records the best time of `call` by the rule of contest.py, and the memory that its first run added.
    /// A cell that the job does not want is run once, for the sake of those that follow.
    pub fn time<I, O>(
        &self,
        cell: &str,
        mut prepare: impl FnMut() -> I,
        mut call: impl FnMut(I) -> Outcome<O>,
    ) -> Outcome<O> {
        let mut watch = Stopwatch::default();
        loop {
            let input = prepare();
            let start = watch.start(self);
            let output = call(input)?;
            if !watch.stop(start, self, cell)? {
                return Ok(output);
            }
        }
    }

    pub fn answer(&self, cell: &str, numbers: &[f64]) -> Outcome {
        let bytes: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
        Ok(fs::write(self.folder.join(format!("{cell}.answer")), bytes)?)
    }
}

#[derive(Default)]
struct Stopwatch {
    runs: usize,
    total: f64,
    best: f64,
    kilobytes_before: Option<u64>,
}

impl Stopwatch {
    fn start(&mut self, job: &Job) -> Instant {
        // Writing 5 resets Linux's record of this process's peak.
        if self.runs == 0 && job.flag("memory") && fs::write("/proc/self/clear_refs", "5").is_ok() {
            self.kilobytes_before = peak_kilobytes();
        }
        Instant::now()
    }

    /// Whether to run again.
    fn stop(&mut self, start: Instant, job: &Job, cell: &str) -> Outcome<bool> {
        let seconds = start.elapsed().as_secs_f64();
        if !job.wants(cell) {
            return Ok(false);
        }
        if let Some((before, peak)) =
            self.kilobytes_before.take().and_then(|at| Some((at, peak_kilobytes()?)))
        {
            let bytes = 1024 * peak.saturating_sub(before);
            fs::write(job.folder.join(format!("{cell}.bytes")), bytes.to_string())?;
        }
        self.best = if self.runs == 0 { seconds } else { self.best.min(seconds) };
        (self.runs, self.total) = (self.runs + 1, self.total + seconds);
        let rule = |name: &str| job.spec["rule"][name].as_f64().expect("a rule for repeats");
        let patience = rule(if self.runs == 1 { "second_run_under" } else { "seconds" });
        let again = (self.runs as f64) < rule("runs") && self.total < patience;
        if !again {
            fs::write(job.folder.join(format!("{cell}.seconds")), self.best.to_string())?;
        }
        Ok(again)
    }
}

fn peak_kilobytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

/// Puts a small table's rows in a new order for each run. A CPU soon learns every branch that the same thousand
/// rows take, which makes a walk down a tree several times faster than it is on new rows.
pub struct Dealer {
    order: Vec<usize>,
    luck: u64,
}

impl Dealer {
    /// None for so many rows that no CPU learns them.
    pub fn of(n_rows: usize) -> Option<Self> {
        (n_rows <= 1000).then(|| Self { order: (0..n_rows).collect(), luck: 1 })
    }

    pub fn deal(&mut self) -> &[usize] {
        for last in (1..self.order.len()).rev() {
            self.luck = self.luck.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            self.order.swap(last, (self.luck >> 33) as usize % (last + 1));
        }
        &self.order
    }

    /// The answers to the last deal, in the rows' own order.
    pub fn restored(&self, answers: &[f64]) -> Vec<f64> {
        let mut restored = vec![f64::NAN; self.order.len()];
        self.order.iter().zip(answers).for_each(|(&row, &answer)| restored[row] = answer);
        restored
    }
}

/// The rows of a large result that its answer is made from.
pub fn sampled_rows(n_rows: usize) -> impl Iterator<Item = usize> {
    (0..n_rows).step_by((n_rows / 1000).max(1))
}

/// Stands for a table, whatever the order and sign of its columns; checks.py has its twin.
pub fn fingerprint<C: Iterator<Item = (usize, f64)>>(
    [n_rows, n_columns]: [usize; 2],
    cells: impl Fn(usize) -> C,
) -> Vec<f64> {
    let mut squares = vec![0.0; n_columns];
    sampled_rows(n_rows).flat_map(cells).for_each(|(column, cell)| squares[column] += cell * cell);
    squares.sort_by(|a, b| b.total_cmp(a));
    [n_rows as f64, n_columns as f64].into_iter().chain(squares.into_iter().take(1000)).collect()
}
