//! Parsing blocks on every thread, and taking their rows in the file's order.

use std::{
    collections::BTreeMap,
    ops::ControlFlow::{self, Break, Continue},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use encoding_rs::Encoding;
use rayon::prelude::*;
use woodhen_core::{Dataset, Result};

use crate::{
    blocks::{Block, Blocks, after_lines, last_line_end},
    rows::Rows,
};

/// Threads meet after this many blocks each, which bounds what can queue behind one that is held up.
const ROUND: usize = 48;

/// Turns the rows of one format into cells, and cells into a table.
pub(crate) trait Parser: Send + Sync {
    /// Buffers that a thread keeps between blocks.
    type Scratch: Default + Send;

    /// How many columns hold categories, and how many text.
    fn shape(&self) -> (usize, usize);

    /// The position after the last whole row of raw text that starts at the start of a row.
    fn cut(&self, bytes: &[u8]) -> Option<usize> {
        last_line_end(bytes)
    }

    /// Adds a block's rows to empty `rows`. An error's line counts from the start of the block.
    fn parse(&self, block: Block<'_>, scratch: &mut Self::Scratch, rows: &mut Rows) -> Result<()>;

    fn finish(&self, rows: Rows) -> Result<Dataset>;

    fn no_rows(&self) -> Rows {
        let mut rows = Rows::default();
        rows.reset(self.shape());
        rows
    }
}

/// The blocks after a file's header.
pub(crate) struct Body<'a> {
    pub blocks: Blocks<'a>,
    /// How many lines have been read.
    pub lines: u64,
}

/// One thread's buffers.
struct Worker<P: Parser> {
    buffer: Vec<u8>,
    scratch: P::Scratch,
    rows: Rows,
}

impl<P: Parser> Worker<P> {
    fn new() -> Self {
        Self { buffer: Vec::new(), scratch: P::Scratch::default(), rows: Rows::default() }
    }

    /// Parses the buffer, and returns its number of lines.
    fn parse(&mut self, parser: &P, encoding: &'static Encoding) -> Result<u64> {
        self.rows.reset(parser.shape());
        let block = Block::new(&mut self.buffer, encoding)?;
        parser.parse(block, &mut self.scratch, &mut self.rows)?;
        Ok(block.n_lines())
    }
}

/// Reads every row into one set of cells.
pub(crate) fn collect<P: Parser>(parser: &P, body: Body<'_>) -> Result<Rows> {
    let (size, mut feed, mut first) = (body.blocks.size(), Feed::new(body), (Rows::default(), 0));
    feed.run(parser, |rows, bytes| {
        first = (std::mem::take(rows), bytes);
        Break(())
    })?;
    if feed.is_finished() {
        return Ok(first.0);
    }
    let mut all = parser.no_rows();
    let mut add = |rows: &mut Rows, bytes: usize| {
        if let (0, 1.., Some(size)) = (all.len, rows.len, size) {
            all.reserve_like(rows, size as f64 / bytes as f64);
        }
        all.append(rows, 0..rows.len);
        all.misfits.extend(&rows.misfits);
        Continue(())
    };
    _ = add(&mut first.0, first.1);
    feed.output.spare.push(first.0);
    feed.run(parser, add)?;
    Ok(all)
}

/// The reading of a body, which can be paused.
pub(crate) struct Feed<'a, P: Parser> {
    workers: Vec<Worker<P>>,
    input: Input<'a>,
    output: Output,
}

impl<'a, P: Parser> Feed<'a, P> {
    pub fn new(body: Body<'a>) -> Self {
        Self {
            workers: vec![Worker::new()],
            input: Input { blocks: body.blocks, next: 0, stopped: false },
            output: Output { next: 0, lines: Ok(body.lines), waiting: BTreeMap::new(), spare: Vec::new() },
        }
    }

    pub fn is_finished(&self) -> bool {
        self.input.stopped
    }

    /// Hands `take` the rows and the size of each block, in order. Once it breaks, it gets only the blocks that
    /// other threads had begun. The error is the file's first, and every later run repeats it.
    pub fn run(
        &mut self,
        parser: &P,
        take: impl FnMut(&mut Rows, usize) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        let (encoding, is_file) = (self.input.blocks.encoding(), self.input.blocks.size().is_some());
        let (input, output) = (Mutex::new(&mut self.input), Mutex::new((&mut self.output, take)));
        let halted = AtomicBool::new(false);
        let read = |worker: &mut Worker<P>| {
            let mut input = lock(&input);
            (!input.stopped && !halted.load(Relaxed)).then(|| input.read(parser, &mut worker.buffer))
        };
        let parse = |worker: &mut Worker<P>, (index, read): (usize, Result<()>)| {
            let lines = read.and_then(|()| worker.parse(parser, encoding));
            let (failed, rows, bytes) =
                (lines.is_err(), std::mem::take(&mut worker.rows), worker.buffer.len());
            let (output, take) = &mut *lock(&output);
            let flow = output.deliver(index, Parsed { rows, bytes, lines }, take);
            halted.fetch_or(failed || flow.is_break(), Relaxed);
            // The first is the block just delivered if any is, and so still in this core's cache.
            if !output.spare.is_empty() {
                worker.rows = output.spare.remove(0);
            }
        };
        let work = |worker: &mut Worker<P>, blocks: usize| {
            _ = (0..blocks).try_for_each(|_| read(worker).map(|block| parse(worker, block)));
        };
        // One block may be enough, and then no other thread is woken.
        work(&mut self.workers[0], 1);
        while !lock(&input).stopped && !halted.load(Relaxed) {
            let threads = rayon::current_num_threads();
            self.workers.resize_with(if is_file { threads } else { 4 * threads }, Worker::new);
            if is_file {
                self.workers.par_iter_mut().with_max_len(1).for_each(|worker| work(worker, ROUND));
                continue;
            }
            // Only this thread waits for a stream, since whatever feeds it may need the pool.
            rayon::in_place_scope(|scope| {
                for worker in &mut self.workers {
                    let Some(block) = read(worker) else { break };
                    let parse = &parse;
                    scope.spawn(move |_| parse(worker, block));
                }
            });
        }
        let outcome = lock(&output).0.lines.clone().map(drop);
        lock(&input).stopped |= outcome.is_err();
        outcome
    }
}

/// A panic on another thread is about to reach the caller anyway.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Input<'a> {
    blocks: Blocks<'a>,
    next: usize,
    stopped: bool,
}

impl Input<'_> {
    fn read(&mut self, parser: &impl Parser, buffer: &mut Vec<u8>) -> (usize, Result<()>) {
        let more = self.blocks.next(buffer, |bytes| parser.cut(bytes));
        self.stopped = more.is_err() || self.blocks.is_finished();
        self.next += 1;
        (self.next - 1, more.map(drop))
    }
}

struct Parsed {
    rows: Rows,
    bytes: usize,
    lines: Result<u64>,
}

struct Output {
    next: usize,
    /// The lines before the next block, or the first error.
    lines: Result<u64>,
    waiting: BTreeMap<usize, Parsed>,
    spare: Vec<Rows>,
}

impl Output {
    /// Hands over every block whose turn has come, and breaks if `take` did.
    fn deliver(
        &mut self,
        index: usize,
        parsed: Parsed,
        mut take: impl FnMut(&mut Rows, usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut flow = Continue(());
        self.waiting.insert(index, parsed);
        while let Some(Parsed { mut rows, bytes, lines }) = self.waiting.remove(&self.next) {
            if let Ok(before) = self.lines {
                self.lines = lines.map(|lines| before + lines).map_err(|error| after_lines(error, before));
            }
            if self.lines.is_ok() && take(&mut rows, bytes).is_break() {
                flow = Break(());
            }
            self.next += 1;
            self.spare.push(rows);
        }
        flow
    }
}
