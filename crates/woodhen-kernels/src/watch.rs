//! How a long kernel reports progress and learns that it should stop.

use std::{
    panic,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

/// The work was stopped because its [`Watch`] asked for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

/// Hears from a long kernel between blocks of work, from any thread.
pub trait Watch: Sync {
    /// Records that `units` more are done. Zero only asks whether to go on.
    fn advance(&self, units: usize) -> Result<(), Cancelled>;
}

/// A [`Watch`] that never stops the work.
#[derive(Clone, Copy, Debug)]
pub struct Unwatched;

impl Watch for Unwatched {
    fn advance(&self, _units: usize) -> Result<(), Cancelled> {
        Ok(())
    }
}

/// Asks `watch` at every 256th `step` of a loop whose steps are too short to ask at each.
#[inline(always)]
pub fn pace(watch: &dyn Watch, step: usize) -> Result<(), Cancelled> {
    if step % 256 == 255 { watch.advance(0) } else { Ok(()) }
}

/// Waits for another thread's message, unless `watch` cancels first. `None` if no sender is left.
///
/// A thread of a rayon pool does the pool's work meanwhile, since the sender may be waiting for that.
pub fn receive<T>(receiver: &Receiver<T>, watch: &dyn Watch) -> Result<Option<T>, Cancelled> {
    wait(receiver, watch, rayon::yield_now)
}

fn wait<T>(
    receiver: &Receiver<T>,
    watch: &dyn Watch,
    meanwhile: fn() -> Option<rayon::Yield>,
) -> Result<Option<T>, Cancelled> {
    loop {
        let patience = match meanwhile() {
            Some(rayon::Yield::Executed) => Duration::ZERO,
            Some(rayon::Yield::Idle) => Duration::from_micros(200),
            None => Duration::from_millis(20),
        };
        match receiver.recv_timeout(patience) {
            Ok(message) => return Ok(Some(message)),
            Err(RecvTimeoutError::Timeout) => watch.advance(0)?,
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
        }
    }
}

/// Runs `work`, which cannot be interrupted, on a thread of its own, and stops waiting if `watch` cancels.
/// The thread then ends when the work does, and drops the result.
pub(crate) fn detached<R: Send + 'static>(
    watch: &dyn Watch,
    work: impl FnOnce() -> R + Send + 'static,
) -> Result<R, Cancelled> {
    let (alive, ended) = mpsc::channel::<()>();
    let helper = thread::spawn(move || {
        let _alive = alive;
        work()
    });
    // The helper stands in for this thread, which therefore takes no other work of its pool's.
    wait(&ended, watch, || None)?;
    Ok(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use rayon::prelude::*;

    use super::*;

    struct Cancelling;

    impl Watch for Cancelling {
        fn advance(&self, _units: usize) -> Result<(), Cancelled> {
            Err(Cancelled)
        }
    }

    #[test]
    fn detached_work_is_awaited_unless_cancelled() {
        assert_eq!(detached(&Unwatched, || 7), Ok(7));
        let (_never_sends, waiting) = mpsc::channel::<()>();
        assert_eq!(detached(&Cancelling, move || waiting.recv()), Err(Cancelled));
        assert!(panic::catch_unwind(|| detached(&Unwatched, || panic!("passed on"))).is_err());
    }

    #[test]
    fn detached_work_keeps_to_the_size_of_the_pool() {
        static RUNNING: Mutex<()> = Mutex::new(());
        let runs_alone = || RUNNING.try_lock().inspect(|_| thread::sleep(Duration::from_millis(2))).is_ok();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert!(
            pool.install(|| (0..8).into_par_iter().all(|_| detached(&Unwatched, runs_alone) == Ok(true)))
        );
    }
}
