//! Progress reports and cancellation.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use woodhen_kernels::watch::{Cancelled, Watch};

use crate::Result;

/// How far one task has come. Tasks nest and run side by side, as do the forests of several folds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Tells tasks apart. A later task has a higher number.
    pub id: u64,
    /// What is being done, such as `cross-validation`.
    pub task: &'static str,
    /// The units done.
    pub done: usize,
    /// The most units that the task can take.
    pub total: usize,
    /// Whether this is the task's last report.
    pub finished: bool,
}

type Listener = Box<dyn Fn(Progress) + Send + Sync>;

#[derive(Default)]
struct Shared {
    listener: Option<Listener>,
    cancelled: AtomicBool,
    tasks: AtomicU64,
}

/// Hears of progress, cancels work and limits its memory.
///
/// It is attached to the data, so it follows the work through pipelines, folds and threads.
///
/// ```
/// use woodhen_core::{Dataset, ErrorKind, Monitor, ndarray::array};
///
/// let monitor = Monitor::with_listener(|now| eprintln!("{}: {}/{}", now.task, now.done, now.total));
/// let data = Dataset::from(array![[1.0], [2.0]]).with_monitor(monitor.clone());
///
/// let task = data.monitor().task("counting", 2);
/// assert!(task.advance(1).is_ok());
/// monitor.cancel(); // usually from another thread
/// assert_eq!(task.advance(1).unwrap_err().kind(), ErrorKind::Cancelled);
/// ```
#[derive(Clone, Default)]
pub struct Monitor {
    shared: Arc<Shared>,
    condition: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    pub(crate) memory_limit: Option<u64>,
}

impl Monitor {
    /// A monitor that can cancel, and reports to nobody.
    pub fn new() -> Self {
        Self::default()
    }

    /// A monitor that calls `listener`, from any thread, whenever a task starts, advances or ends.
    pub fn with_listener(listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        let shared = Shared { listener: Some(Box::new(listener)), ..Shared::default() };
        Self { shared: Arc::new(shared), condition: None, memory_limit: None }
    }

    /// The most bytes that one step of the work may ask for, such as a forest, a set of splits or a table of
    /// predictions. A step that would need more is refused. The default is the memory of the machine or its
    /// container on Linux, and 64 GiB elsewhere.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Makes all work under this monitor and its clones, now and later, stop with an error.
    pub fn cancel(&self) {
        self.shared.cancelled.store(true, Relaxed);
    }

    /// Cancels as soon as `condition` holds, such as a deadline or another library's token. The work asks it
    /// at every check, from any thread, so it should be quick. Earlier conditions still count, and clones that
    /// were made before are not affected.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let deadline = Instant::now() + Duration::from_secs(3600);
    /// let monitor = woodhen_core::Monitor::new().cancel_when(move || Instant::now() > deadline);
    /// assert!(monitor.check().is_ok());
    /// ```
    pub fn cancel_when(self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let (earlier, has_held) = (self.condition, AtomicBool::new(false));
        let holds = move || {
            let holds =
                has_held.load(Relaxed) || earlier.as_ref().is_some_and(|holds| holds()) || condition();
            if holds {
                has_held.store(true, Relaxed);
            }
            holds
        };
        Self { condition: Some(Arc::new(holds)), ..self }
    }

    /// Fails if the work has been cancelled.
    pub fn check(&self) -> Result<()> {
        Ok(self.proceed()?)
    }

    /// Starts a task of at most `total` units. Dropping it ends it.
    pub fn task(&self, name: &'static str, total: usize) -> Task {
        let id = self.shared.tasks.fetch_add(1, Relaxed);
        let task = Task { monitor: self.clone(), id, name, total, done: AtomicUsize::new(0) };
        task.report(0, false);
        task
    }

    fn proceed(&self) -> Result<(), Cancelled> {
        let is_cancelled =
            self.shared.cancelled.load(Relaxed) || self.condition.as_ref().is_some_and(|holds| holds());
        if is_cancelled { Err(Cancelled) } else { Ok(()) }
    }
}

/// Lets a kernel be cancelled without reporting progress.
impl Watch for Monitor {
    fn advance(&self, _units: usize) -> Result<(), Cancelled> {
        self.proceed()
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("cancelled", &self.shared.cancelled).finish_non_exhaustive()
    }
}

/// One piece of long work, which threads share.
#[derive(Debug)]
pub struct Task {
    monitor: Monitor,
    id: u64,
    name: &'static str,
    total: usize,
    done: AtomicUsize,
}

impl Task {
    /// Records that `units` more are done, and fails if the work has been cancelled.
    pub fn advance(&self, units: usize) -> Result<()> {
        Ok(Watch::advance(self, units)?)
    }

    /// The monitor that it reports to.
    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    fn report(&self, done: usize, finished: bool) {
        if let Some(listener) = &self.monitor.shared.listener {
            listener(Progress { id: self.id, task: self.name, done, total: self.total, finished });
        }
    }
}

impl Watch for Task {
    fn advance(&self, units: usize) -> Result<(), Cancelled> {
        if units > 0 && self.monitor.shared.listener.is_some() {
            self.report(self.done.fetch_add(units, Relaxed) + units, false);
        }
        self.monitor.proceed()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.report(self.done.load(Relaxed), true);
    }
}
