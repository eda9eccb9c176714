//! Parsing blocks on every thread, and taking their rows in the file's order.

use std::{
    collections::BTreeMap,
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
pub(crate) struct Worker<P: Parser> {
    buffer: Vec<u8>,
    scratch: P::Scratch,
}

impl<P: Parser> Worker<P> {
    pub fn new() -> Self {
        Self { buffer: Vec::new(), scratch: P::Scratch::default() }
    }

    /// Parses the buffer, and returns its number of lines.
    fn parse(&mut self, parser: &P, encoding: &'static Encoding, rows: &mut Rows) -> Result<u64> {
        rows.reset(parser.shape());
        let block = Block::new(&mut self.buffer, encoding)?;
        parser.parse(block, &mut self.scratch, rows)?;
        Ok(block.n_lines())
    }

    /// Replaces `rows` with those of the next block. False at the end of the file.
    pub fn advance(&mut self, parser: &P, body: &mut Body<'_>, rows: &mut Rows) -> Result<bool> {
        let more = body.blocks.next(&mut self.buffer, |bytes| parser.cut(bytes));
        let lines = more.and_then(|more| Ok((more, self.parse(parser, body.blocks.encoding(), rows)?)));
        let (more, lines) = lines.map_err(|error| after_lines(error, body.lines))?;
        body.lines += lines;
        Ok(more)
    }
}

/// Reads every row into one set of cells.
pub(crate) fn collect<P: Parser>(parser: &P, body: Body<'_>) -> Result<Rows> {
    let (mut all, size) = (parser.no_rows(), body.blocks.size());
    each_block(parser, body, |rows, bytes| {
        if let (0, 1.., Some(size)) = (all.len, rows.len, size) {
            all.reserve_like(rows, size as f64 / bytes as f64);
        }
        all.append(rows, 0..rows.len);
        all.misfits.extend(&rows.misfits);
    })?;
    Ok(all)
}

/// Hands `take` the rows and the size of each block, in order. The error is the file's first.
pub(crate) fn each_block<P: Parser>(
    parser: &P,
    mut body: Body<'_>,
    mut take: impl FnMut(&Rows, usize) + Send,
) -> Result<()> {
    let (mut first, mut rows) = (Worker::new(), Rows::default());
    first.advance(parser, &mut body, &mut rows)?;
    take(&rows, first.buffer.len());
    if body.blocks.is_finished() {
        return Ok(());
    }
    let encoding = body.blocks.encoding();
    let mut workers = vec![first];
    workers.resize_with(rayon::current_num_threads(), Worker::new);
    let input = Mutex::new(Input { blocks: body.blocks, next: 0, stopped: false });
    let output =
        Mutex::new(Output { take, next: 0, lines: Ok(body.lines), waiting: BTreeMap::new(), spare: vec![] });
    let work = |worker: &mut Worker<P>| {
        let mut rows = lock(&output).spare.pop().unwrap_or_default();
        for _ in 0..ROUND {
            let Some((index, read)) = lock(&input).read(parser, &mut worker.buffer) else { break };
            let lines = read.and_then(|()| worker.parse(parser, encoding, &mut rows));
            if lines.is_err() {
                lock(&input).stopped = true;
            }
            rows = lock(&output).deliver(index, Parsed { rows, bytes: worker.buffer.len(), lines });
        }
        lock(&output).spare.push(rows);
    };
    while !lock(&input).stopped {
        workers.par_iter_mut().with_max_len(1).for_each(work);
    }
    lock(&output).lines.clone().map(drop)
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
    fn read(&mut self, parser: &impl Parser, buffer: &mut Vec<u8>) -> Option<(usize, Result<()>)> {
        if self.stopped {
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

struct Output<F> {
    take: F,
    next: usize,
    /// The lines before the next block, or the first error.
    lines: Result<u64>,
    waiting: BTreeMap<usize, Parsed>,
    spare: Vec<Rows>,
}

impl<F: FnMut(&Rows, usize)> Output<F> {
    /// Takes every block whose turn has come, and gives back buffers for the next.
    fn deliver(&mut self, index: usize, parsed: Parsed) -> Rows {
        self.waiting.insert(index, parsed);
        while let Some(Parsed { rows, bytes, lines }) = self.waiting.remove(&self.next) {
            if let Ok(before) = self.lines {
                self.lines = lines.map(|lines| before + lines).map_err(|error| after_lines(error, before));
            }
            if self.lines.is_ok() {
                (self.take)(&rows, bytes);
            }
            self.next += 1;
            self.spare.push(rows);
        }
        // The first is the block just delivered if any is, and so still in this core's cache.
        if self.spare.is_empty() { Rows::default() } else { self.spare.remove(0) }
    }
}
