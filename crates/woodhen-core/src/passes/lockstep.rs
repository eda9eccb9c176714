//! Several fits that share each reading of the rows.

use std::{
    sync::{
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Receiver, Sender},
    },
    thread,
};

use woodhen_kernels::watch::{self, Unwatched};

use super::{
    Job, Source,
    job::{Encoded, Group, Reply},
    source::Reader,
};
use crate::{Error, ErrorKind, Monitor, Result, Saved};

/// Each fit in flight holds its own answer on every thread that reads.
const MOST_LANES: usize = 64;

type Replies = Result<Vec<Reply<Encoded>>>;

enum Request {
    /// With the index of the fit that asks.
    Run(usize, Job, Sender<Replies>),
    Finished,
}

/// Hands one fit's jobs to the thread that gathers them.
#[derive(Clone)]
pub(super) struct Lane {
    requests: Sender<Request>,
    index: usize,
}

impl Lane {
    pub fn run(&self, job: Job, monitor: &Monitor) -> Replies {
        let (sender, receiver) = mpsc::channel();
        // If the gatherer has gone, the sender is dropped here and waiting says so.
        drop(self.requests.send(Request::Run(self.index, job, sender)));
        wait_for(&receiver, monitor)?
    }
}

/// Tells the gatherer not to wait for a lane, even if its fit panics.
struct Departure(Sender<Request>);

impl Drop for Departure {
    fn drop(&mut self) {
        drop(self.0.send(Request::Finished));
    }
}

/// Waits for the thread that reads the rows, unless `monitor` cancels first.
///
/// A thread of a rayon pool does the pool's work meanwhile, since the sender may be waiting for that.
pub fn wait_for<T>(receiver: &Receiver<T>, monitor: &Monitor) -> Result<T> {
    watch::receive(receiver, monitor)?.ok_or_else(|| {
        let ended = || Error::new(ErrorKind::Io, "the reading of the rows ended without an answer");
        monitor.check().err().unwrap_or_else(ended)
    })
}

impl Source {
    /// Does `work` for each index below `count`, side by side. Whatever the calls ask of the source that they
    /// are given is answered together, so they cost as many readings as the longest of them.
    pub fn side_by_side<T: Send>(
        &self,
        count: usize,
        work: impl Fn(usize, &Source) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (sender, requests) = mpsc::channel();
        let (next, n_lanes) = (AtomicUsize::new(0), count.min(MOST_LANES));
        let lane = || {
            let (departure, mut source) = (Departure(sender.clone()), self.clone());
            let attempt = |index| {
                source.reader = Reader::Lane(Lane { requests: departure.0.clone(), index });
                (index, work(index, &source))
            };
            let indices =
                std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < count);
            indices.map(attempt).collect::<Vec<_>>()
        };
        let mut results = thread::scope(|scope| {
            let spawn = || thread::Builder::new().spawn_scoped(scope, lane);
            // One thread is enough to do all the work.
            let lanes =
                Vec::from_iter([spawn()?].into_iter().chain((1..n_lanes).map_while(|_| spawn().ok())));
            self.serve(requests, lanes.len());
            let join = |lane: thread::ScopedJoinHandle<'_, _>| {
                lane.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            Result::<Vec<(usize, T)>>::Ok(lanes.into_iter().flat_map(join).collect())
        })?;
        self.monitor().check()?;
        results.sort_by_key(|result| result.0);
        Ok(results.into_iter().map(|result| result.1).collect())
    }

    /// Runs a job whenever every lane that is left has asked for one.
    fn serve(&self, requests: Receiver<Request>, mut n_lanes: usize) {
        let mut waiting = Vec::new();
        while n_lanes > 0 {
            // The lanes notice a cancellation, and then finish.
            match watch::receive(&requests, &Unwatched) {
                Ok(Some(Request::Run(index, job, sender))) => waiting.push((index, job, sender)),
                Ok(Some(Request::Finished) | None) | Err(_) => n_lanes -= 1,
            }
            if waiting.is_empty() || waiting.len() < n_lanes {
                continue;
            }
            // The order of arrival must not reach the job, or it could reach the rounding.
            waiting.sort_by_key(|request| request.0);
            let mut shared = SharedJob::default();
            let places: Vec<_> = waiting.iter().map(|(_, job, _)| shared.add(job)).collect();
            let starts = shared.starts();
            let replies = self.run(Job(shared.groups.into()));
            for ((_, _, sender), places) in waiting.drain(..).zip(places) {
                let pick = |all: &Vec<Reply<Encoded>>| {
                    places.iter().map(|&(group, pass)| all[starts[group] + pass].clone()).collect()
                };
                drop(sender.send(replies.as_ref().map(pick).map_err(Error::clone)));
            }
        }
    }
}

/// Several jobs as one, in which equal views and equal passes occur once.
#[derive(Default)]
struct SharedJob {
    groups: Vec<Group>,
    /// Each group's view and passes as they would be sent, if they can be.
    keys: Vec<(Option<Saved>, Vec<Option<Saved>>)>,
}

impl SharedJob {
    /// Gives the group and the place in it of each pass of `job`.
    fn add(&mut self, job: &Job) -> Vec<(usize, usize)> {
        let mut places = Vec::new();
        for Group { view, passes } in job.0.iter() {
            let key = view.pack().ok();
            let group =
                self.keys.iter().position(|known| key.is_some() && known.0 == key).unwrap_or_else(|| {
                    self.groups.push(Group { view: view.clone(), passes: Vec::new() });
                    self.keys.push((key.clone(), Vec::new()));
                    self.groups.len() - 1
                });
            for pass in passes {
                let (key, known) = (pass.packed().ok(), &mut self.keys[group].1);
                let place =
                    known.iter().position(|known| key.is_some() && *known == key).unwrap_or(known.len());
                if place == known.len() {
                    known.push(key);
                    self.groups[group].passes.push(pass.clone());
                }
                places.push((group, place));
            }
        }
        places
    }

    /// How many passes come before each group's.
    fn starts(&self) -> Vec<usize> {
        let sizes = self.groups.iter().map(|group| group.passes.len());
        sizes.scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect()
    }
}
