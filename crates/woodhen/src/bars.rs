//! Progress bars for a terminal.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use woodhen_core::{Monitor, Progress};

/// A task gets a bar only once it has run this long, so the many short fits of a search do not flicker.
const PATIENCE: Duration = Duration::from_millis(400);

/// A monitor that draws a bar on standard error for each long task: searches, forests, slow fits.
///
/// It draws nothing if standard error is not a terminal, and clears each bar when its task ends.
///
/// ```
/// use woodhen::prelude::*;
///
/// let data = Dataset::from_rows([[0.0], [1.0]])?.with_labels(["a", "b"])?;
/// RandomForest::new().fit(&data.with_monitor(woodhen::progress_bars()))?;
/// # Ok::<(), woodhen::Error>(())
/// ```
pub fn progress_bars() -> Monitor {
    let bars = Mutex::new(Bars::new(ProgressDrawTarget::stderr(), PATIENCE));
    Monitor::with_listener(move |progress| {
        bars.lock().unwrap_or_else(PoisonError::into_inner).update(progress)
    })
}

struct Bars {
    screen: MultiProgress,
    patience: Duration,
    running: HashMap<u64, (Instant, Option<ProgressBar>)>,
}

impl Bars {
    fn new(target: ProgressDrawTarget, patience: Duration) -> Self {
        Self { screen: MultiProgress::with_draw_target(target), patience, running: HashMap::new() }
    }

    fn update(&mut self, progress: Progress) {
        if progress.finished {
            if let Some((_, Some(bar))) = self.running.remove(&progress.id) {
                bar.finish_and_clear();
                self.screen.remove(&bar);
            }
            return;
        }
        let (started, bar) = self.running.entry(progress.id).or_insert_with(|| (Instant::now(), None));
        if bar.is_none() && started.elapsed() >= self.patience {
            let style = ProgressStyle::with_template("{msg:24} {bar:30} {pos}/{len} {elapsed}")
                .expect("a valid template");
            let new =
                ProgressBar::with_draw_target(Some(progress.total as u64), ProgressDrawTarget::hidden());
            *bar = Some(
                self.screen
                    .add(new.with_style(style).with_message(progress.task).with_elapsed(started.elapsed())),
            );
        }
        // Threads report out of order.
        bar.iter().for_each(|bar| bar.set_position(bar.position().max(progress.done as u64)));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn positions_after_two_steps(patience: Duration) -> Vec<Option<u64>> {
        let bars = Arc::new(Mutex::new(Bars::new(ProgressDrawTarget::hidden(), patience)));
        let listening = bars.clone();
        let monitor = Monitor::with_listener(move |progress| listening.lock().unwrap().update(progress));
        let task = monitor.task("search", 5);
        drop(monitor.task("finished", 1));
        task.advance(2).unwrap();
        bars.lock()
            .unwrap()
            .running
            .values()
            .map(|(_, bar)| bar.as_ref().map(ProgressBar::position))
            .collect()
    }

    #[test]
    fn only_tasks_that_are_long_and_still_running_have_a_bar() {
        assert_eq!(positions_after_two_steps(Duration::ZERO), [Some(2)]);
        assert_eq!(positions_after_two_steps(Duration::MAX), [None]);
    }
}
