//! A progress bar on stderr, when that is a terminal.

use std::time::Duration;

use clferry_engine::event::Activity;
use indicatif::{ProgressBar, ProgressStyle};

use crate::{output, text};

pub const REDRAW: Duration = Duration::from_millis(100);
const STEPS: f64 = 10_000.0;

#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(what: &str) -> Self {
        let progress = Self(ProgressBar::new(STEPS as u64));
        progress.show(what, None, "");
        progress.0.enable_steady_tick(REDRAW);
        progress
    }

    /// Only passes notes on.
    pub fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    pub fn activity(&self, activity: &Activity) {
        match (activity.done_bytes, activity.total_bytes) {
            (_, 0) => self.show(&activity.what, None, ""),
            (done, total) => {
                let detail = format!("{} of {}", text::bytes(done), text::bytes(total));
                self.show(&activity.what, Some(done as f64 / total as f64), &detail);
            }
        }
    }

    /// Without a fraction, a spinner.
    pub fn show(&self, what: &str, fraction: Option<f64>, detail: &str) {
        let template = match fraction {
            Some(_) => "{prefix} [{bar:24}] {percent:>3}% {wide_msg}",
            None => "{prefix} {spinner} {wide_msg}",
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style.progress_chars("=> ").tick_chars("|/-\\ "));
        }
        self.0.update(|state| state.set_pos((fraction.unwrap_or_default() * STEPS) as u64));
        self.0.set_prefix(text::plain(what).into_owned());
        self.0.set_message(text::plain(detail).into_owned());
    }

    /// A line above the bar.
    pub fn note(&self, message: &str) {
        self.0.suspend(|| output::note(message));
    }

    pub fn is_wanted(&self) -> bool {
        !self.0.is_hidden() && !self.0.is_finished()
    }

    pub fn finish(&self) {
        self.0.finish_and_clear();
    }

    /// Shows a bar for as long as `work` takes.
    pub fn during<T>(what: &str, work: impl FnOnce(&Self) -> T) -> T {
        let progress = Self::new(what);
        let result = work(&progress);
        progress.finish();
        result
    }
}
