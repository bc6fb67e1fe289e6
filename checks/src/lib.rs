//! The `check` command. Its options, reports and files are stable; these Rust items are not.

mod bundle;
mod case;
mod cli;
mod commands;
mod console;
mod examples;
mod explorer;
mod families;
mod features;
pub mod narrate;
mod publish;
mod render;
mod replay;
mod run;
mod searcher;
mod source;
mod spread;
mod status;
mod stored;
mod suite;
mod summary;
mod text;
pub mod transcript;

use std::process::ExitCode;

use clap::Parser;

/// The scenarios that this executable carries, with their texts.
pub fn bundled() -> Vec<(reckon_cluster::Scenario, String)> {
    let sources = bundle::Bundle::embedded().scenarios().expect("the suite reads them too");
    sources.iter().map(|it| (it.scenario.clone(), it.text.clone())).collect()
}

pub fn main() -> ExitCode {
    match commands::dispatch(&cli::Cli::parse()) {
        Ok(status) => ExitCode::from(status.code()),
        Err(status::Error(error)) => {
            console::warn(&format!("error: {error}"));
            ExitCode::from(status::BAD_INPUT)
        }
    }
}
