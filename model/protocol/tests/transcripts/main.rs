//! Each actor by example. A transcript is a list of inputs, each followed by a divider and the
//! effects that it has. `UPDATE_EXPECT=1 cargo test --test transcripts` renews the effects.
//!
//! `master.rs`, `agent.rs` and `provider.rs` say which inputs there are. All of them are about
//! one agent, one framework in the role `a`, one task and one operation.

mod agent;
mod master;
mod provider;
mod words;

use std::fmt::Debug;
use std::fs;
use std::path::Path;

use expect_test::expect_file;
use reckon_protocol::flaws::{Actor, Config};
use reckon_protocol::outbox::Outbox;
use regex_lite::Regex;

#[test]
fn the_master_does_as_its_transcripts_say() {
    transcripts("master", master::Host::take);
}

#[test]
fn an_agent_does_as_its_transcripts_say() {
    transcripts("agent", agent::Host::take);
}

#[test]
fn a_provider_does_as_its_transcripts_say() {
    transcripts("provider", provider::Host::take);
}

fn transcripts<H: Default>(actor: &str, take: fn(&mut H, &[&str]) -> Vec<String>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/transcripts").join(actor);
    let files = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    assert!(!files.is_empty());
    for file in files {
        let (mut host, mut blocks) = (H::default(), Vec::new());
        for block in fs::read_to_string(&file).unwrap().trim().split("\n\n") {
            let mut lines = Vec::from_iter(block.lines().take_while(|line| *line != "----"));
            let mut effects = Vec::new();
            for input in lines.iter().filter(|line| !line.starts_with('#')) {
                effects.extend(take(&mut host, &Vec::from_iter(input.split_whitespace())));
            }
            if lines.iter().any(|line| !line.starts_with('#')) {
                lines.push("----");
                lines.extend(effects.iter().map(String::as_str));
                lines.extend(effects.is_empty().then_some("nothing"));
            }
            blocks.push(lines.join("\n"));
        }
        expect_file![file].assert_eq(&(blocks.join("\n\n") + "\n"));
    }
}

fn step<A: Actor>(actor: &mut A, input: A::Input) -> Vec<A::Effect> {
    let mut out = Outbox::default();
    Config::default().step(actor, input, &mut out);
    assert_eq!(out.failure, None);
    out.effects
}

/// A value without the names of its structs, or the fields that are the same throughout.
fn shown(value: impl Debug) -> String {
    let noise = [
        (r", (kind: Command|is_executor: false)", ""),
        (r#"Role\("(\w+)"\)"#, "$1"),
        (r", suppressed: .* min_allocatable: \{\}", ""),
        (r"(\(|: |\[|, )(\w+(Spec|Status|Tag)|Allocation|Conversion|Profile|Snapshot) \{", "$1{"),
        (r"\((OperationUpdate|Registration|RegistryWrite) \{", "({"),
        (r"(\w+: (Some\()?(agent-1|framework-1|a|op)\)?|\w+: None|payload: ..), ", ""),
        (
            r", (\w+: (Some\()?(agent-1|framework-1|a|op)\)?|\w+: None|payload: ..|converted: \{\}) \}",
            " }",
        ),
        (r"\w+: (session|epoch) ", "$1 "),
    ];
    noise.iter().fold(format!("{value:?}"), |text, (pattern, replacement)| {
        Regex::new(pattern).unwrap().replace_all(&text, *replacement).into_owned()
    })
}

#[test]
fn the_docs_lead_from_every_input_to_a_real_handler() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let source = |file: &str| fs::read_to_string(package.join("src").join(file)).unwrap();
    let page = fs::read_to_string(package.join("../../docs/protocol.md")).unwrap();
    let map = page.split("\n## ").find(|it| it.starts_with("From input to handler")).unwrap();
    for row in map.lines().filter(|line| line.starts_with("| `")) {
        let cells = Vec::from_iter(row.split('|'));
        let code = source(cells[3].trim_matches([' ', '`']));
        for handler in cells[2].split('`').skip(1).step_by(2) {
            assert!(code.contains(&format!("fn {handler}(")), "{row}");
        }
    }
    let inputs = [
        ("master/io.rs", "Input"),
        ("master/io.rs", "OperatorCall"),
        ("allocator.rs", "Input"),
        ("allocator/calls.rs", "Call"),
        ("agent/io.rs", "Input"),
        ("provider.rs", "Input"),
        ("messages/agent_link.rs", "FromAgent"),
        ("messages/agent_link.rs", "ToAgent"),
        ("messages/agent_link.rs", "ToOwner"),
        ("messages/executor_link.rs", "FromExecutor"),
        ("messages/framework_link.rs", "FrameworkCall"),
    ];
    for (file, name) in inputs {
        let code = source(file);
        let lines = code.split_once(&format!("pub enum {name} {{")).unwrap().1.lines();
        let words = lines
            .take_while(|line| *line != "}")
            .filter_map(|line| line.trim().split([' ', '(', ',']).next());
        for variant in words.filter(|word| word.starts_with(char::is_uppercase)) {
            assert!(map.contains(&format!("`{variant}`")), "docs/protocol.md lacks `{variant}`");
        }
    }
}
