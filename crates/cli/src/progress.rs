//! Tells standard error how far a long run has come.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const LOG_PAUSE: Duration = Duration::from_secs(5);

/// A terminal gets one line that changes and is cleared at the end. A log gets a line now and then.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{msg}").expect("it is ours");
        Self(ProgressBar::no_length().with_style(style))
    }

    /// Counts `steps` more. `line` words the total.
    pub fn advance(&self, steps: usize, line: impl FnOnce(u64) -> String) {
        self.0.inc(steps as u64);
        if !self.0.is_hidden() {
            self.0.set_message(line(self.0.position()));
        } else if self.0.elapsed() >= LOG_PAUSE {
            self.0.reset_elapsed();
            // Progress is not worth failing for.
            let _ = writeln!(io::stderr(), "{}", line(self.0.position()));
        }
    }

    /// Clears the line before it is dropped.
    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}
