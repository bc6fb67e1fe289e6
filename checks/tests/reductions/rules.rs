//! Rules and questions: every engine gives one answer, and it is what the events of a run say.

use std::sync::Arc;

use reckon_cluster::{Cluster, Scenario, observations, search, successors};
use reckon_protocol::flaws::Config;
use reckon_search::{Conclusion, Engine, Finding, Liveness, Options, Report, State, Verdict};
use reckon_spec::rules::Rule;
use reckon_spec::vocabulary::{Behaviour, Observation, Pattern, Subject, Topic};

use crate::random::{self, Dice};
use crate::{cluster, findings, reduced, unreduced};

/// The events of each step of a walk, and whether the step breaks the last property.
fn walk(cluster: &Cluster, mut dice: Dice) -> Vec<(Vec<Observation>, bool)> {
    let (mut state, mut steps) = (State::initial(cluster), Vec::new());
    let last = cluster.spec.properties().len() - 1;
    while steps.len() < 60 {
        let mut next = successors(cluster, &state);
        if next.is_empty() {
            break;
        }
        let taken = next.swap_remove(dice.below(next.len()));
        let breaks = |it: &(_, _)| matches!(it, (id, Verdict::Violated(_)) if *id == last);
        steps.push((observations(cluster, &state, &taken.step), taken.step.verdicts().any(breaks)));
        state = taken.state;
    }
    steps
}

/// Events that occur in the scenario, some of them about the task `$t` or the agent `$a`.
fn events(dice: &mut Dice, cluster: &Cluster, count: usize) -> Vec<String> {
    let walks = (0..3).flat_map(|seed| walk(cluster, Dice::new(seed)));
    let mut kinds = Vec::from_iter(walks.flat_map(|it| it.0).map(|it| it.kind));
    kinds.sort_by_key(|it| it.name());
    kinds.dedup();
    // The first SUBSCRIBE is before the first step.
    kinds.retain(|it| it.name() != "framework calls SUBSCRIBE");
    let outward = Vec::from_iter(kinds.iter().copied().filter(|it| it.is_outward()));
    let event = |_| {
        let kind = if dice.below(4) == 0 { dice.pick(&kinds) } else { dice.pick(&outward) };
        let subject = match (kind.topics(), dice.below(3)) {
            ([Topic::Task, ..], 0 | 1) => " $t",
            ([.., Topic::Agent], 1 | 2) => " on $a",
            _ => "",
        };
        format!("{}{subject}", kind.name())
    };
    (0..count).map(event).collect()
}

fn with_rule(plain: &Cluster, rule: Rule) -> Arc<Cluster> {
    Arc::new(Cluster::new(Scenario { rules: vec![rule], ..plain.scenario.clone() }, plain.config))
}

fn search_for_the_rule(cluster: &Arc<Cluster>, options: Options) -> Report<Cluster> {
    let properties = Some(vec![cluster.spec.properties().len() - 1]);
    search(cluster.clone(), &Options { properties, liveness: Liveness::Required, ..options })
}

/// Whether the run has the events in order, for one task and one agent. It remembers nothing.
fn has(run: &[&Observation], events: &[String]) -> bool {
    let about = || run.iter().flat_map(|it| &it.about);
    let tasks = about().map(|it| &it.subject).filter(|it| it.topic() == Topic::Task).map(Some);
    let mut values = itertools::iproduct!(
        Vec::from_iter(tasks.chain([None::<&Subject>])),
        Vec::from_iter(about().map(|it| it.agent).chain([None]))
    );
    values.any(|(task, agent)| {
        let mut rest = run.iter();
        events.iter().all(|words| {
            rest.any(|it| match words.split_once(" $t").or(words.split_once(" on $a")) {
                None => it.kind.name() == words,
                Some((kind, _)) if it.kind.name() != kind => false,
                _ if words.ends_with("$t") => it.about.iter().any(|it| Some(&it.subject) == task),
                _ => agent.is_some() && it.about.iter().any(|it| it.agent == agent),
            })
        })
    })
}

#[test]
fn a_question_is_answered_at_the_first_step_that_has_its_events() {
    let mut answered = 0;
    for seed in 0..60 {
        let dice = &mut Dice::new(seed);
        let plain = cluster(&random::scenario(dice, &[(1, 2), (2, 1), (2, 2)]), Config::default());
        let events = events(dice, &plain, 3);
        let steps = walk(&with_rule(&plain, Rule::question(&events).unwrap()), Dice::new(seed % 3));
        let run = |last: usize| Vec::from_iter(steps[..=last].iter().flat_map(|it| &it.0));
        let expected = (0..steps.len()).find(|&last| has(&run(last), &events));
        assert_eq!(steps.iter().position(|it| it.1), expected, "{events:?}");
        answered += usize::from(expected.is_some());
    }
    assert!((10..50).contains(&answered), "{answered}");
}

#[test]
fn every_engine_gives_a_rule_the_same_verdict() {
    let mut verdicts = Vec::new();
    for seed in 300..360 {
        let dice = &mut Dice::new(seed);
        let text = random::scenario(dice, &[(1, 1), (1, 2), (2, 1)]);
        let plain = cluster(&text, Config::default());
        let count = if seed % 2 == 0 { 3 } else { 16 };
        let mut events = events(dice, &plain, count).into_iter().map(|it| it.parse().unwrap());
        let rule = match seed % 2 {
            0 => Rule::never("rule", events.collect()),
            _ => Rule::leads_to("rule", events.next().unwrap(), events.collect()),
        };
        let (what, cluster) = (format!("{rule:?} in\n{text}"), with_rule(&plain, rule.unwrap()));
        let whole =
            search_for_the_rule(&cluster, Options { max_states: Some(4_000), ..unreduced() });
        if matches!(whole.conclusion, Conclusion::Incomplete(_)) {
            continue;
        }
        for engine in [Engine::Stateright, Engine::LevelOrder, Engine::Boxes] {
            let other = search_for_the_rule(&cluster, Options { engine, ..reduced(2) });
            assert_eq!(other.conclusion, whole.conclusion, "{engine:?}: {what}");
            if engine != Engine::Boxes || whole.conclusion == Conclusion::Proved {
                assert_eq!(findings(&other), findings(&whole), "{engine:?}: {what}");
            }
        }
        verdicts.push((seed % 2, matches!(whole.properties[0].finding, Finding::Holds)));
    }
    for wanted in [(0, true), (0, false), (1, true), (1, false)] {
        assert!(verdicts.iter().filter(|it| **it == wanted).count() >= 2, "{verdicts:?}");
    }
}

/// A pair's first event comes from the client's memory, so it must really have come before.
#[test]
fn each_event_reads_back_and_comes_after_what_it_says() {
    let mut pairs = 0;
    let scenarios = reckon_check::bundled().into_iter().map(|(scenario, _)| scenario).step_by(7);
    for (scenario, seed) in scenarios.zip(0..) {
        let (name, cluster) = (scenario.name.clone(), Cluster::new(scenario, Config::default()));
        let run = Vec::from_iter(walk(&cluster, Dice::new(seed)).into_iter().flat_map(|it| it.0));
        for (at, event) in run.iter().enumerate() {
            let own = Some(event.to_string()).filter(|it| !it.contains(", "));
            let recorded =
                event.behaviours().inspect(|it| assert_eq!(Behaviour::numbered(it.number()), *it));
            for words in recorded.map(|it| Behaviour::question(&it.to_string())).chain(own) {
                assert!(words.parse::<Pattern>().unwrap().matches(event), "{name}: {words}");
            }
            for about in &event.about {
                let same = run[..at]
                    .iter()
                    .filter(|it| it.about.iter().any(|it| it.subject == about.subject));
                let earlier = Vec::from_iter(same.map(|it| it.kind));
                assert!(about.after.iter().all(|it| earlier.contains(it)), "{name}: {event:?}");
                pairs += about.after.len();
            }
        }
    }
    assert!(pairs > 100, "{pairs}");
}
