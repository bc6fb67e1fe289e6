//! One file for each command.

pub mod audit;
mod bless;
mod catalogue;
mod cover;
mod diff;
pub mod drive;
mod explore;
mod list;
mod replay;
mod run;
mod show;
mod simulate;
mod suite;

pub use self::diff::Diff;
pub use self::show::Show;
use crate::cli::{Cli, Command};
use crate::status::{Result, Status};
use crate::{searcher, spread};

pub fn dispatch(Cli { command, options }: &Cli) -> Result<Status> {
    options.config()?;
    if options.spread.is_asked() {
        let subject = spread::subject(command.as_ref(), options)?;
        spread::open(&subject, options)?;
        if options.spread.assists() {
            return Ok(spread::assist(&subject, options));
        }
    }
    if !matches!(
        command,
        Some(Command::Replay { .. } | Command::Explore { .. } | Command::Audit(_))
    ) {
        searcher::catch_interrupts();
    }
    match command {
        None => suite::everything(options),
        Some(Command::Safety) => suite::safety(options),
        Some(Command::Run { scenarios }) => run::command(scenarios, options),
        Some(Command::Show(show)) => show::command(show, options),
        Some(Command::Diff(diff)) => diff::command(diff, options),
        Some(Command::Bless { scenarios }) => bless::command(scenarios, options),
        Some(Command::Cover { with: Some(name) }) => cover::search(name, options),
        Some(Command::Cover { with: None }) => cover::table(options),
        Some(Command::List) => list::command(options),
        Some(Command::Explore { scenario, events, address }) => {
            explore::command(scenario, events, *address, options)
        }
        Some(Command::Audit(inputs)) => audit::command(inputs, options),
        Some(Command::Drive(args)) => drive::command(args, options),
        Some(Command::Replay { trace }) => replay::command(trace, options),
        Some(Command::Simulate { scenario, walks, length }) => {
            simulate::command(scenario, *walks, *length as usize, options)
        }
        Some(Command::Catalogue) => catalogue::command(options),
    }
}
