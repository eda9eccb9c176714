//! Sharing out a job that may take less than a millisecond.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// How long the caller stays awake for the last of the other threads.
const PATIENCE: Duration = Duration::from_micros(100);

/// Calls `work` with the number and the items of each run of `chunk` items, in parallel. The error is that of the
/// first run to have one.
///
/// A caller outside rayon's pool works too, in place of one of its threads. If it slept instead, the system would
/// often wake two of them on one core.
///
/// ```
/// let mut numbers = [0; 5];
/// woodhen_kernels::tasks::for_chunks(&mut numbers, 2, |at, chunk| Ok::<_, ()>(chunk.fill(at))).unwrap();
/// assert_eq!(numbers, [0, 0, 1, 1, 2]);
/// ```
pub fn for_chunks<T: Send, E: Send>(
    items: &mut [T],
    chunk: usize,
    work: impl Fn(usize, &mut [T]) -> Result<(), E> + Sync,
) -> Result<(), E> {
    if items.len() <= chunk {
        return if items.is_empty() { Ok(()) } else { work(0, items) };
    }
    let threads = rayon::current_num_threads().min(items.len().div_ceil(chunk));
    let shared = Mutex::new(Left { items, next: 0, fault: None });
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    // Shares shrink towards the end, so that threads seldom meet and still finish together.
    let share = || {
        let mut left = lock();
        let (first, count) = (left.next, (left.items.len() / chunk / (2 * threads)).max(1));
        let len = left.items.len().min(count * chunk);
        left.next += count;
        left.items
            .split_off_mut(..len)
            .filter(|_| len > 0 && left.fault.is_none())
            .map(|items| (first, items))
    };
    share_out(threads, &|| {
        while let Some((first, items)) = share() {
            let mut chunks = (first..).zip(items.chunks_mut(chunk));
            if let Some((at, error)) = chunks.find_map(|(at, items)| Some((at, work(at, items).err()?))) {
                let mut left = lock();
                left.fault = left.fault.take().filter(|earlier| earlier.0 < at).or(Some((at, error)));
            }
        }
    });
    lock().fault.take().map_or(Ok(()), |fault| Err(fault.1))
}

struct Left<'a, T, E> {
    items: &'a mut [T],
    next: usize,
    fault: Option<(usize, E)>,
}

/// Runs `work` here and on `threads - 1` of the pool's threads.
fn share_out(threads: usize, work: &(dyn Fn() + Sync)) {
    let busy = &AtomicUsize::new(threads - 1);
    rayon::in_place_scope(|scope| {
        for _ in 1..threads {
            scope.spawn(move |_| {
                work();
                busy.fetch_sub(1, Relaxed);
            });
        }
        work();
        // A thread of the pool has other work to do while it waits.
        let (start, is_outside) = (Instant::now(), rayon::current_thread_index().is_none());
        while is_outside && busy.load(Relaxed) > 0 && start.elapsed() < PATIENCE {
            std::hint::spin_loop();
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check() {
        for (len, chunk) in [(0, 1), (1, 1), (7, 7), (8, 7), (1000, 1), (1001, 8)] {
            let mut visits = vec![0; len];
            let count = |at: usize, items: &mut [usize]| {
                items.iter_mut().for_each(|item| *item += at + 1);
                Ok::<_, usize>(())
            };
            assert_eq!(for_chunks(&mut visits, chunk, count), Ok(()));
            assert!(visits.iter().copied().eq((0..len).map(|at| at / chunk + 1)));
            let faulty = for_chunks(&mut visits, chunk, |at, _| if at % 50 == 49 { Err(at) } else { Ok(()) });
            assert_eq!(faulty, if len >= 1000 { Err(49) } else { Ok(()) });
        }
    }

    #[test]
    fn each_chunk_is_visited_once_and_the_first_error_wins_in_any_pool_or_none() {
        check();
        for threads in [1, 5] {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(check);
        }
    }
}
