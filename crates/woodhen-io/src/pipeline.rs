//! Parsing blocks on every thread, and taking their rows in the file's order.

use std::{
    collections::BTreeMap,
    ops::ControlFlow::{self, Break, Continue},
    sync::{Mutex, MutexGuard, PoisonError},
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
}

impl<P: Parser> Worker<P> {
    fn new() -> Self {
        Self { buffer: Vec::new(), scratch: P::Scratch::default() }
    }

    /// Parses the buffer, and returns its number of lines.
    fn parse(&mut self, parser: &P, encoding: &'static Encoding, rows: &mut Rows) -> Result<u64> {
        rows.reset(parser.shape());
        let block = Block::new(&mut self.buffer, encoding)?;
        parser.parse(block, &mut self.scratch, rows)?;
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
            input: Input { blocks: body.blocks, next: 0, stopped: false, paused: false },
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
        let encoding = self.input.blocks.encoding();
        self.input.paused = false;
        let (input, output) = (Mutex::new(&mut self.input), Mutex::new((&mut self.output, take)));
        let work = |worker: &mut Worker<P>, blocks: usize| {
            let mut rows = lock(&output).0.spare.pop().unwrap_or_default();
            for _ in 0..blocks {
                let Some((index, read)) = lock(&input).read(parser, &mut worker.buffer) else { break };
                let lines = read.and_then(|()| worker.parse(parser, encoding, &mut rows));
                if lines.is_err() {
                    lock(&input).stopped = true;
                }
                let (output, take) = &mut *lock(&output);
                if output.deliver(index, Parsed { rows, bytes: worker.buffer.len(), lines }, take).is_break()
                {
                    lock(&input).paused = true;
                }
                // The first is the block just delivered if any is, and so still in this core's cache.
                rows = if output.spare.is_empty() { Rows::default() } else { output.spare.remove(0) };
            }
            lock(&output).0.spare.push(rows);
        };
        // One block may be enough, and then no other thread is woken.
        work(&mut self.workers[0], 1);
        while lock(&input).is_open() {
            self.workers.resize_with(rayon::current_num_threads(), Worker::new);
            self.workers.par_iter_mut().with_max_len(1).for_each(|worker| work(worker, ROUND));
        }
        lock(&output).0.lines.clone().map(drop)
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
    paused: bool,
}

impl Input<'_> {
    fn is_open(&self) -> bool {
        !self.stopped && !self.paused
    }

    fn read(&mut self, parser: &impl Parser, buffer: &mut Vec<u8>) -> Option<(usize, Result<()>)> {
        if !self.is_open() {
            return None;
        }
        let more = self.blocks.next(buffer, |bytes| parser.cut(bytes));
        self.stopped = more.is_err() || self.blocks.is_finished();
        self.next += 1;
        Some((self.next - 1, more.map(drop)))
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
