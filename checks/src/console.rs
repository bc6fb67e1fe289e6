//! Standard output and standard error: colour, and the line of live progress.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::text::{printable, shortened};

#[derive(Clone, Copy, Debug)]
pub enum Style {
    Strong,
    Quiet,
    Good,
    Warning,
    Bad,
}

/// Turns text into what a terminal may be sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ink {
    colour: bool,
}

impl Ink {
    pub fn for_stdout() -> Self {
        let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { colour: stdout().is_terminal() && !refused && !is_dumb() }
    }

    pub fn plain(self, text: &str) -> String {
        printable(text)
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        let code = match style {
            _ if !self.colour => return printable(text),
            Style::Strong => "1",
            Style::Quiet => "2",
            Style::Good => "1;32",
            Style::Warning => "1;33",
            Style::Bad => "1;31",
        };
        format!("\x1b[{code}m{}\x1b[0m", printable(text))
    }
}

fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

/// Writes a line to standard output. A reader that has left, as `head` does, is no error.
pub fn say(text: &str) {
    let _ = writeln!(stdout(), "{text}");
}

pub fn warn(text: &str) {
    let _ = writeln!(stderr(), "{}", printable(text));
}

/// Progress on standard error: one line that is rewritten on a terminal, or a line now and then
/// in a log.
pub struct Ticker {
    live: bool,
    due: Mutex<Instant>,
}

/// A longer line would wrap on a narrow terminal, and could not be rewritten.
const LINE: usize = 79;
const FIRST_IN_A_LOG: Duration = Duration::from_secs(2);
const BETWEEN_IN_A_LOG: Duration = Duration::from_secs(10);
const BETWEEN_ON_A_TERMINAL: Duration = Duration::from_millis(150);

impl Ticker {
    pub fn start() -> Self {
        let live = stderr().is_terminal() && !is_dumb();
        let wait = if live { BETWEEN_ON_A_TERMINAL } else { FIRST_IN_A_LOG };
        Self { live, due: Mutex::new(Instant::now() + wait) }
    }

    pub fn show(&self, line: impl FnOnce() -> String) {
        let Ok(mut due) = self.due.try_lock() else { return };
        if Instant::now() < *due {
            return;
        }
        if self.live {
            let _ = write!(stderr(), "\r{:LINE$}", shortened(&printable(&line()), LINE));
            *due = Instant::now() + BETWEEN_ON_A_TERMINAL;
        } else {
            warn(&line());
            *due = Instant::now() + BETWEEN_IN_A_LOG;
        }
    }

    pub fn wipe(&self) {
        if self.live {
            let _ = write!(stderr(), "\r{:LINE$}\r", "");
        }
    }
}
