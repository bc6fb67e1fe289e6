//! Standard output and standard error: colour, and the line of live progress.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use crate::text::{printable, shortened};

pub const STRONG: Style = Style::new().bold();
pub const QUIET: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// The text as a terminal may be sent it, in this style if standard output takes colours.
pub fn paint(style: Style, text: &str) -> String {
    let is_plain = AutoStream::choice(&stdout()) == ColorChoice::Never;
    let style = if is_plain { Style::new() } else { style };
    format!("{style}{}{style:#}", printable(text))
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
pub struct ProgressLine {
    live: bool,
    due: Mutex<Instant>,
}

/// A longer line would wrap on a narrow terminal, and could not be rewritten.
const LINE: usize = 79;
const FIRST_IN_A_LOG: Duration = Duration::from_secs(2);
const BETWEEN_IN_A_LOG: Duration = Duration::from_secs(10);
const BETWEEN_ON_A_TERMINAL: Duration = Duration::from_millis(150);

impl ProgressLine {
    pub fn start() -> Self {
        let live = stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|it| it != "dumb");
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
