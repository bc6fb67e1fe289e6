//! Finds a run for a recorded behaviour.

use std::collections::BTreeMap;

use reckon_spec::rules::Rule;
use reckon_spec::vocabulary::Behaviour;

use crate::bundle::Proofs;
use crate::cli::Options;
use crate::narrate::events;
use crate::run::{Run, Subject};
use crate::searcher::{Searcher, Slot};
use crate::stored::{Example, Examples};
use crate::suite::Suite;

/// `bless` gives up on an example after this many states.
const MOST_STATES: u64 = 5_000_000;

/// `None` if today's vocabulary lacks these words.
pub fn search(searcher: &Searcher, subject: &Subject, words: &str, slot: &Slot) -> Option<Run> {
    let question = Rule::question(&[Behaviour::question(words)]).ok()?;
    Some(searcher.search(&subject.asking(question), slot))
}

/// For each behaviour, a shortest run in the smallest of the suite's scenarios that has it. An
/// example from a scenario that was not run stays for as long as its record does.
pub fn renewed(old: Examples, suite: &Suite, records: &Proofs, options: &Options) -> Examples {
    let mut runs = Vec::from_iter(suite.proofs.iter().map(|attempt| &attempt.run));
    runs.sort_by_key(|run| (run.report.states, run.subject.name()));
    let mut examples = old.runs;
    examples.retain(|words, Example { scenario, .. }| {
        let recorded = records.get(scenario).and_then(|proof| proof.behaviour.as_ref());
        runs.iter().all(|run| run.subject.name() != scenario)
            && recorded.is_some_and(|it| it.contains(words))
    });
    let mut smallest = BTreeMap::new();
    for run in runs {
        for words in run.behaviour() {
            let known = examples.get(&words).and_then(|it| records.get(&it.scenario));
            if known.is_none_or(|proof| {
                (proof.states, &*proof.scenario) > (run.report.states, run.subject.name())
            }) {
                smallest.entry(words).or_insert(&run.subject);
            }
        }
    }
    let (searcher, wanted) = (Searcher::new(options), Vec::from_iter(smallest));
    let found = searcher.side_by_side(&wanted, usize::MAX, |(words, subject), slot| {
        let run =
            search(&searcher, subject, words, &Slot { max_states: Some(MOST_STATES), ..slot })?;
        let steps = run.counterexamples().pop()?.trace.transitions.iter().map(|it| {
            let event = events::of(&run.cluster, &it.step);
            (event.actor.to_string(), event.words)
        });
        Some((words.clone(), Example::new(subject.name(), steps)))
    });
    examples.extend(found.into_iter().flatten());
    Examples { runs: examples }
}
