//! No reduction, engine or number of threads changes a verdict or a trace.

use std::sync::Arc;

use reckon_cluster::{Cluster, search};
use reckon_protocol::flaws::Config;
use reckon_search::{Conclusion, Engine, Options, Report, Stop};

use crate::random::{self, Dice};
use crate::{cluster, finders, findings, reduced, unreduced};

/// Compares a reduced search with an unreduced one, as deep as `max_states` lets the latter go.
fn compare(cluster: &Arc<Cluster>, max_states: Option<u64>) -> Conclusion {
    let what = format!("{:?} with {:?}", cluster.scenario.summary(), Vec::from(cluster.config));
    let whole = search(cluster.clone(), &Options { max_states, ..unreduced() });
    if whole.conclusion == Conclusion::Incomplete(Stop::MaxStates) {
        let max_depth = Some(whole.depth);
        let part = search(cluster.clone(), &Options { max_depth, ..reduced(2) });
        assert_eq!(part.conclusion, Conclusion::Incomplete(Stop::MaxDepth), "{what}");
    } else {
        assert!(!matches!(whole.conclusion, Conclusion::Incomplete(_)), "{what}");
        let part = search(cluster.clone(), &reduced(2));
        assert_eq!(part.conclusion, whole.conclusion, "{what}");
        assert_eq!(findings(&part), findings(&whole), "{what}");
        assert_eq!(part.outcomes, whole.outcomes, "{what}");
        assert!(part.states * part.symmetries as u64 >= whole.states, "{what}");
        assert!(part.symmetries > 1 || counts(&part) == counts(&whole), "{what}");
    }
    whole.conclusion
}

fn counts(report: &Report<Cluster>) -> (u64, u64) {
    (report.states, report.transitions)
}

#[test]
fn no_reduction_changes_what_is_found_of_any_flaw() {
    for (scenario, config) in finders() {
        let conclusion = compare(&Arc::new(Cluster::new(scenario, config)), None);
        assert_eq!(conclusion, Conclusion::Violated, "{:?}", Vec::from(config));
    }
}

#[test]
fn nor_does_symmetry_when_an_agent_or_a_framework_has_a_twin() {
    let (finders, mut violated) = (finders(), 0);
    for (number, (mut scenario, config)) in finders.iter().cloned().enumerate() {
        if number % 2 == 0 || scenario.frameworks.is_empty() {
            scenario.agents.push(scenario.agents[0].clone());
        } else {
            scenario.frameworks.push(scenario.frameworks[0].clone());
        }
        let conclusion = compare(&Arc::new(Cluster::new(scenario, config)), Some(40_000));
        violated += usize::from(conclusion == Conclusion::Violated);
    }
    assert!(violated * 3 > finders.len(), "only {violated} of {} were reached", finders.len());
}

#[test]
fn no_reduction_changes_the_verdict_on_a_random_scenario() {
    let conclusions: Vec<_> = (0..40)
        .map(|seed| {
            let dice = &mut Dice::new(seed);
            let text = random::scenario(dice, &[(1, 2), (2, 1)]);
            compare(&cluster(&text, random::config(dice)), Some(60_000))
        })
        .collect();
    for wanted in [Conclusion::Proved, Conclusion::Violated] {
        let times = conclusions.iter().filter(|&it| *it == wanted).count();
        assert!(times >= 5, "only {times} scenarios were {wanted:?}");
    }
}

#[test]
fn three_equal_agents_and_two_equal_frameworks_leave_under_a_tenth() {
    let text = "[[agents]]\ncount = 3\nresources = 'cpus:1'\n\
                [[frameworks]]\ncount = 2\n[bounds]\noffers = 1";
    let cluster = cluster(text, Config::default());
    let (whole, part) = (search(cluster.clone(), &unreduced()), search(cluster, &reduced(2)));
    assert_eq!([&whole.conclusion, &part.conclusion], [&Conclusion::Proved; 2]);
    assert_eq!((part.symmetries, findings(&part)), (12, findings(&whole)));
    assert!(part.states * 10 <= whole.states, "{} of {}", part.states, whole.states);
    assert!(part.skipped > 0);
}

/// Stateright's engine interns, remembers and reduces nothing.
#[test]
fn stateright_agrees_on_a_seeded_sample_of_scenarios() {
    let mut conclusions = Vec::new();
    for seed in 100..140 {
        let dice = &mut Dice::new(seed);
        let text = random::scenario(dice, &[(1, 1), (1, 2), (2, 1)]);
        let cluster = cluster(&text, random::config(dice));
        let ours = search(cluster.clone(), &Options { max_states: Some(6_000), ..unreduced() });
        if ours.conclusion != Conclusion::Incomplete(Stop::MaxStates) {
            let options = Options { engine: Engine::Stateright, seed, ..reduced(2) };
            let theirs = search(cluster, &options);
            assert_eq!(
                (counts(&theirs), findings(&theirs)),
                (counts(&ours), findings(&ours)),
                "{text}"
            );
            assert_eq!(theirs.outcomes, ours.outcomes, "{text}");
            conclusions.push(theirs.conclusion);
        }
    }
    for wanted in [Conclusion::Proved, Conclusion::Violated] {
        assert!(conclusions.iter().filter(|&it| *it == wanted).count() >= 3, "{conclusions:?}");
    }
}

#[test]
fn a_scenario_whose_names_look_like_ids_keeps_only_the_symmetries_that_spare_them() {
    let text = "[[agents]]\ncount = 2\nresources = 'cpus:1'\n\
                [[frameworks]]\ncount = 2\nroles = ['framework-1']\n[bounds]\noffers = 1";
    let cluster = cluster(text, Config::default());
    assert_eq!(compare(&cluster, None), Conclusion::Proved);
    assert_eq!(search(cluster, &reduced(1)).symmetries, 2);
}
