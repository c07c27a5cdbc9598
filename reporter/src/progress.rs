//! A progress bar that appears only on a terminal, and only once the work has proved long.

use std::cell::Cell;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::{Condvar, Mutex};

const DELAY: Duration = Duration::from_millis(400);

thread_local! {
    static IS_UNSEEN: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with no bar, as when the terminal is the command's.
pub(crate) fn unseen<T>(work: impl FnOnce() -> T) -> T {
    IS_UNSEEN.set(true);
    let result = work();
    IS_UNSEEN.set(false);
    result
}

/// Runs `work`, which may give the bar a length and advance it.
pub(crate) fn with_bar<T>(what: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    struct Finish<'a>(&'a Mutex<bool>, &'a Condvar);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            *self.0.lock() = true;
            self.1.notify_one();
        }
    }

    let bar = ProgressBar::hidden().with_message(what);
    if IS_UNSEEN.get() || !std::io::stderr().is_terminal() {
        return work(&bar);
    }
    let (done, changed) = (Mutex::new(false), Condvar::new());
    let result = std::thread::scope(|scope| {
        scope.spawn(|| {
            if changed.wait_while_for(&mut done.lock(), |done| !*done, DELAY).timed_out() {
                let shape =
                    if bar.length().is_some() { "{bar:30} {percent}%" } else { "{spinner}" };
                let style =
                    ProgressStyle::with_template(&format!("dripline: {{msg}} {shape} {{elapsed}}"));
                bar.set_style(style.expect("the template is valid"));
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.enable_steady_tick(Duration::from_millis(100));
            }
        });
        let _finish = Finish(&done, &changed);
        work(&bar)
    });
    bar.finish_and_clear();
    result
}
