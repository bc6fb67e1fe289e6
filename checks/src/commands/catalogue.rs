//! `check catalogue`

use reckon_protocol::flaws::{Flaw, Origin};
use reckon_search::Finding;

use crate::bundle::Bundle;
use crate::case;
use crate::cli::Options;
use crate::console::{say, warn};
use crate::run::Run;
use crate::status::{Result, Status};
use crate::suite::{Scope, Suite};
use crate::text::{grouped, joined, listed, printable};

const HEAD: &str = "\
# What each flaw breaks

`cargo run --bin check -- catalogue > docs/catalogue.md` writes this page, and a test keeps it
current. Each row is a `[[finds]]` entry of a bundled scenario. *Steps* is the length of the
shortest trace that breaks the property; *hidden* marks a symptom that a half-fix does cure.
*States* is how many the search had seen at its first violation.
`check run SCENARIO --flaw FLAW` prints a trace, and `check list` says what a flaw does.";

const SECTIONS: [&str; 4] = ["Mesos's bugs", "Half-fixes", "Rules of the reference", "Mesos 1.11"];

pub fn command(options: &Options) -> Result<Status> {
    let unused = ["--flaw", "--protocol", "--property", "--shard", "--json", "--junit", "--out"];
    options.refuse("catalogue", &unused)?;
    let bundle = Bundle::locate(options);
    let suite = Suite::run(Scope::Finds, bundle.scenarios()?, &bundle.readable_proofs(), options)?;
    let cases = suite.cases();
    for case in cases.iter().filter(|case| case.status != Status::AsExpected) {
        warn(&format!("{}: {}", case.name, case.message));
    }
    let mut rows: Vec<_> = suite.finds.iter().map(row).collect();
    rows.sort();
    say(HEAD);
    for rows in rows.chunk_by(|one, next| one.section == next.section) {
        say(&format!("\n## {}\n", SECTIONS[rows[0].section]));
        say("| Ticket | Flaw | Scenario | Property | Steps | States |\n|---|---|---|---|--:|--:|");
        rows.iter().for_each(|row| say(&printable(&format!("| {} |", row.cells.join(" | ")))));
    }
    Ok(case::status(&cases))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    section: usize,
    /// So that MESOS-999 comes before MESOS-1000.
    ticket_length: usize,
    cells: [String; 6],
}

fn row(run: &Run) -> Row {
    let config = run.subject.config;
    let flaws: Vec<Flaw> = config.flaws().collect();
    let origins = || flaws.iter().map(|flaw| flaw.about().origin);
    let half_fix = origins().find(|origin| matches!(origin, Origin::HalfFix(_)));
    let rule = origins().find(|origin| *origin == Origin::Rule);
    let is_release = run.subject.switches.iter().any(|word| word == "mesos-1.11");
    let (section, ticket) = match half_fix.or(rule).or(origins().next_back()) {
        _ if is_release => (3, ""),
        Some(Origin::Ticket(ticket)) => (0, ticket),
        Some(Origin::HalfFix(ticket)) => (1, ticket),
        Some(Origin::Rule) | None => (2, ""),
    };
    let names = match is_release {
        true => format!("`{}`", run.subject.switches.join(" ")),
        false => listed(flaws.iter().map(|flaw| format!("`{flaw}`"))),
    };
    let steps = run.properties().map(|result| match &result.finding {
        Finding::Violated { trace, .. } => trace.transitions.len().to_string(),
        Finding::Holds if run.subject.hidden.iter().any(|it| it == result.property.name) => {
            "hidden".to_owned()
        }
        Finding::Holds | Finding::Vacuous | Finding::Unknown => "not found".to_owned(),
    });
    let cells = [
        ticket.to_owned(),
        names,
        format!("`{}`", run.subject.name()),
        listed(run.properties().map(|result| format!("`{}`", result.property.name))),
        joined(steps, ", "),
        grouped(run.report.states),
    ];
    Row { section, ticket_length: ticket.len(), cells }
}
