//! Boxes against level order. `check --engine boxes` compares them on every recorded proof.

use std::sync::Arc;

use reckon_cluster::{Cluster, search};
use reckon_search::{Conclusion, Engine, Liveness, Options};

use crate::random::{self, Dice};
use crate::{cluster, finders, findings, reduced};

fn safety(engine: Engine) -> Options {
    Options { engine, liveness: Liveness::Skipped, ..reduced(1) }
}

#[test]
fn boxes_find_each_flaw_that_is_no_livelock() {
    let (finders, mut unsafe_ones) = (finders(), 0);
    for (scenario, config) in finders.iter().cloned() {
        let cluster = Arc::new(Cluster::new(scenario, config));
        let [ours, theirs] =
            [Engine::Boxes, Engine::LevelOrder].map(|it| search(cluster.clone(), &safety(it)));
        assert_eq!(ours.conclusion, theirs.conclusion, "{:?}", Vec::from(config));
        unsafe_ones += usize::from(ours.conclusion == Conclusion::Violated);
    }
    assert!(unsafe_ones + 3 >= finders.len(), "{unsafe_ones} of {}", finders.len());
}

#[test]
fn boxes_agree_on_a_seeded_sample_of_scenarios() {
    let mut conclusions = Vec::new();
    for seed in 200..250 {
        let dice = &mut Dice::new(seed);
        let text = random::scenario(dice, &[(1, 1), (1, 2), (2, 1), (2, 2)]);
        let cluster = cluster(&text, random::config(dice));
        let reduce = seed % 3 != 0;
        let options = Options { reduce, max_states: Some(100_000), ..safety(Engine::LevelOrder) };
        let theirs = search(cluster.clone(), &options);
        if matches!(theirs.conclusion, Conclusion::Incomplete(_)) {
            continue;
        }
        let ours = search(cluster, &Options { reduce, ..safety(Engine::Boxes) });
        assert_eq!(ours.conclusion, theirs.conclusion, "{text}");
        if ours.conclusion == Conclusion::Proved {
            assert_eq!(
                (ours.states, findings(&ours)),
                (theirs.states, findings(&theirs)),
                "{text}"
            );
            assert_eq!(ours.outcomes, theirs.outcomes, "{text}");
        }
        conclusions.push(ours.conclusion);
    }
    for wanted in [Conclusion::Proved, Conclusion::Violated] {
        assert!(conclusions.iter().filter(|&it| *it == wanted).count() >= 5, "{conclusions:?}");
    }
}
