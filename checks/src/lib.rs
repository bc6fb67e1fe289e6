//! The `check` command. Its options, reports and files are stable; these Rust items are not.

mod bundle;
mod case;
mod cli;
mod commands;
mod console;
mod explorer;
pub mod narrate;
mod publish;
mod render;
mod replay;
mod run;
mod searcher;
mod status;
mod stored;
pub mod story;
mod suite;
mod text;

use std::process::ExitCode;

use clap::Parser;

pub fn main() -> ExitCode {
    match commands::dispatch(&cli::Cli::parse()) {
        Ok(status) => ExitCode::from(status.code()),
        Err(error) => {
            console::warn(&format!("error: {error}"));
            ExitCode::from(status::BAD_INPUT)
        }
    }
}
