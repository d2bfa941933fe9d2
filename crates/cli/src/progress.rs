//! Tells standard error how far a long run has come.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Progress {
    is_terminal: bool,
    last_shown: Instant,
    needs_clearing: bool,
}

impl Progress {
    pub fn new() -> Self {
        let is_terminal = io::stderr().is_terminal();
        Self { is_terminal, last_shown: Instant::now(), needs_clearing: false }
    }

    /// A terminal gets one line that changes, and a log gets a new line now and then.
    pub fn show(&mut self, line: impl FnOnce() -> String) {
        let (pause, start, end) =
            if self.is_terminal { (250, CLEAR_LINE, "") } else { (5000, "", "\n") };
        if self.last_shown.elapsed() >= Duration::from_millis(pause) {
            (self.last_shown, self.needs_clearing) = (Instant::now(), self.is_terminal);
            // Progress is not worth failing for.
            let _ = write!(io::stderr(), "{start}{}{end}", line());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.needs_clearing {
            let _ = write!(io::stderr(), "{CLEAR_LINE}");
        }
    }
}
