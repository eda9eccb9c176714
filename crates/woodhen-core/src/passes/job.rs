//! One reading of the rows, as an engine sees it.

use std::{any::Any, fmt, io, sync::Arc};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use woodhen_kernels::packed;

use super::{Pass, view::View};
use crate::{Dataset, Error, ErrorKind, Monitor, Result, Saved};

/// What reads a [`Source`](super::Source)'s rows.
pub trait Engine: Send + Sync + 'static {
    /// Adds every batch, once, to [`Answers`] from [`Job::start`], and gives their merged bytes. It may stop
    /// early once they have [`failed`](Answers::failed).
    fn run(&self, job: Job, monitor: &Monitor) -> Result<Vec<u8>>;
}

type AnyAnswer = Box<dyn Any + Send + Sync>;

pub(super) trait AnyPass: Send + Sync {
    fn packed(&self) -> Result<Saved>;
    fn batch_cells(&self) -> usize;
    fn answer_any(&self, batch: &Dataset) -> Result<AnyAnswer>;
    fn merge_any(&self, ours: &mut AnyAnswer, theirs: AnyAnswer) -> Result<()>;
    fn write(&self, answer: &AnyAnswer) -> Result<Vec<u8>>;
    /// The bytes that `write` would give.
    fn size(&self, answer: &AnyAnswer) -> usize;
    fn read(&self, bytes: &[u8]) -> Result<AnyAnswer>;
}

const OWN_ANSWER: &str = "a pass holds only its own answers";

impl<P: Pass> AnyPass for P {
    fn packed(&self) -> Result<Saved> {
        self.pack(P::TAG)
    }

    fn batch_cells(&self) -> usize {
        P::BATCH_CELLS
    }

    fn answer_any(&self, batch: &Dataset) -> Result<AnyAnswer> {
        Ok(Box::new(self.answer(batch)?))
    }

    fn merge_any(&self, ours: &mut AnyAnswer, theirs: AnyAnswer) -> Result<()> {
        self.merge(ours.downcast_mut().expect(OWN_ANSWER), *theirs.downcast().expect(OWN_ANSWER))
    }

    fn write(&self, answer: &AnyAnswer) -> Result<Vec<u8>> {
        encode(answer.downcast_ref::<P::Answer>().expect(OWN_ANSWER))
    }

    fn size(&self, answer: &AnyAnswer) -> usize {
        let mut counter = Counter(0);
        // `write` reports an answer that cannot be encoded.
        drop(rmp_serde::encode::write_named(
            &mut counter,
            answer.downcast_ref::<P::Answer>().expect(OWN_ANSWER),
        ));
        counter.0
    }

    fn read(&self, bytes: &[u8]) -> Result<AnyAnswer> {
        Ok(Box::new(decode::<P::Answer>(bytes)?))
    }
}

struct Counter(usize);

impl io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|error| Error::new(ErrorKind::Unsupported, format!("an answer cannot be sent: {error}")))
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(garbled)
}

pub(super) fn garbled(how: impl fmt::Display) -> Error {
    let cure = "run the same release of woodhen on every machine";
    Error::data(format!("an answer cannot be read ({how}); {cure}"))
}

/// Passes that see the same rows and columns.
#[derive(Clone)]
pub(super) struct Group {
    pub view: View,
    pub passes: Vec<Arc<dyn AnyPass>>,
}

/// Some passes that one reading of the rows answers. Cheap to clone.
#[derive(Clone)]
pub struct Job(pub(super) Arc<[Group]>);

impl Job {
    pub(super) fn passes(&self) -> impl Iterator<Item = &Arc<dyn AnyPass>> {
        self.0.iter().flat_map(|group| &group.passes)
    }

    /// How many cells a batch should have.
    pub fn batch_cells(&self) -> usize {
        self.passes().map(|pass| pass.batch_cells()).max().unwrap_or(1)
    }

    /// The answers of no rows.
    pub fn start(&self) -> Answers {
        Answers {
            job: self.clone(),
            replies: self.passes().map(|_| Reply::default()).collect(),
            room: Room { n_passes: self.passes().count(), ..Room::default() },
        }
    }

    /// What [`Catalog::job`](super::Catalog::job) reads on another machine.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let pack = |group: &Group| {
            let parts = [group.view.pack()].into_iter().chain(group.passes.iter().map(|pass| pass.packed()));
            Ok(Saved::new("group", &())?.holding(parts.collect::<Result<_>>()?))
        };
        let groups = self.0.iter().map(pack).collect::<Result<_>>()?;
        let mut bytes = Vec::new();
        Saved::new("job", &super::catalog::RELEASE)?.holding(groups).write_to(&mut bytes)?;
        Ok(bytes)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("passes", &self.passes().count()).finish_non_exhaustive()
    }
}

/// How one pass has fared. Its failure is its own, so that one bad candidate does not end a search.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reply<A> {
    pub answer: Result<Option<A>>,
    pub missing_targets: usize,
}

impl<A> Default for Reply<A> {
    fn default() -> Self {
        Self { answer: Ok(None), missing_targets: 0 }
    }
}

impl Reply<AnyAnswer> {
    fn add(&mut self, pass: &dyn AnyPass, other: Self) {
        self.missing_targets += other.missing_targets;
        match (&mut self.answer, other.answer) {
            (Err(_), _) | (_, Ok(None)) => {}
            (Ok(Some(ours)), Ok(Some(theirs))) => {
                if let Err(error) = pass.merge_any(ours, theirs) {
                    self.answer = Err(error);
                }
            }
            (ours, theirs) => *ours = theirs,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Encoded(#[serde(with = "packed")] pub Vec<u8>);

/// What some batches say to the passes of a [`Job`].
pub struct Answers {
    job: Job,
    replies: Vec<Reply<AnyAnswer>>,
    room: Room,
}

/// The memory of the passes' first answers. Each pass limits its own, but a search holds many at once.
#[derive(Default)]
struct Room {
    n_passes: usize,
    n_answered: usize,
    bytes: usize,
    refusal: Option<Error>,
}

impl Room {
    /// An answer is held, encoded, handed to its fit and decoded.
    const COPIES: f64 = 4.0;

    fn take(&mut self, bytes: usize, monitor: &Monitor) -> Result<()> {
        (self.n_answered, self.bytes) = (self.n_answered + 1, self.bytes + bytes);
        let check = |bytes: f64| {
            let what = format_args!("the answers of {} fits side by side", self.n_passes);
            monitor.check_memory(what, Self::COPIES * bytes, "use fewer folds, candidates or columns")
        };
        // What is held decides, and the error tells what all of them would take.
        check(self.bytes as f64)
            .or_else(|_| check(self.bytes as f64 / self.n_answered as f64 * self.n_passes as f64))
            .inspect_err(|refusal| _ = self.refusal.get_or_insert_with(|| refusal.clone()))
    }
}

impl Answers {
    /// Puts each pass to one more batch, or records why the batch could not be read.
    pub fn add(&mut self, batch: Result<Dataset>) {
        let mut replies = &mut self.replies[..];
        for group in self.job.0.iter() {
            let own = replies.split_off_mut(..group.passes.len()).expect("a reply for each pass");
            if own.iter().all(|reply| reply.answer.is_err()) {
                continue;
            }
            let seen = batch.clone().and_then(|batch| group.view.of(&batch));
            let missing_targets = seen.as_ref().map_or(0, |seen| seen.1);
            for (pass, reply) in group.passes.iter().zip(own).filter(|(_, reply)| reply.answer.is_ok()) {
                let rows = seen.clone().map(|seen| seen.0);
                let is_weighed = self.room.n_passes > 1 && matches!(reply.answer, Ok(None));
                let ask = |rows: Dataset| {
                    rows.monitor().check()?;
                    let answer = pass.answer_any(&rows)?;
                    if is_weighed {
                        self.room.take(pass.size(&answer), rows.monitor())?;
                    }
                    Ok(answer)
                };
                let answer = rows.and_then(|rows| rows.map(ask).transpose());
                reply.add(&**pass, Reply { answer: answer.map_err(Error::in_batch), missing_targets });
            }
        }
        // It is no one fit's fault, and a search must not choose among those that happened to come first.
        if let Some(refusal) = &self.room.refusal {
            self.replies.iter_mut().for_each(|reply| reply.answer = Err(refusal.clone()));
        }
    }

    /// Adds what [`to_bytes`](Self::to_bytes) gave for other batches.
    pub fn merge(&mut self, bytes: &[u8]) -> Result<()> {
        let theirs = read_replies(&self.job, bytes)?;
        for ((pass, ours), Reply { answer, missing_targets }) in
            self.job.passes().zip(&mut self.replies).zip(theirs)
        {
            let answer = answer.and_then(|answer| answer.map(|bytes| pass.read(&bytes.0)).transpose());
            ours.add(&**pass, Reply { answer, missing_targets });
        }
        Ok(())
    }

    /// The first error, if every pass has met one, so that further batches would change nothing.
    pub fn failed(&self) -> Option<&Error> {
        let all_failed = self.replies.iter().all(|reply| reply.answer.is_err());
        self.replies.first()?.answer.as_ref().err().filter(|_| all_failed)
    }

    /// The answers, for [`merge`](Self::merge) or as the result of [`Engine::run`].
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let write = |(pass, reply): (&Arc<dyn AnyPass>, &Reply<AnyAnswer>)| Reply {
            answer: match &reply.answer {
                Ok(answer) => answer.as_ref().map(|answer| pass.write(answer).map(Encoded)).transpose(),
                Err(error) => Err(error.clone()),
            },
            missing_targets: reply.missing_targets,
        };
        encode(&self.job.passes().zip(&self.replies).map(write).collect::<Vec<_>>())
    }
}

impl fmt::Debug for Answers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answers").field("job", &self.job).finish_non_exhaustive()
    }
}

/// A reply for each pass of `job`, from what [`Answers::to_bytes`] gave.
pub(super) fn read_replies(job: &Job, bytes: &[u8]) -> Result<Vec<Reply<Encoded>>> {
    let replies: Vec<_> = decode(bytes)?;
    if replies.len() == job.passes().count() { Ok(replies) } else { Err(garbled("it is to another job")) }
}
