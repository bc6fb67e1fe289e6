//! Random walks through a cluster that no search could finish.

use reckon_cluster::simulate;
use reckon_protocol::flaws::Config;
use reckon_search::{Conclusion, Stop, Walks};

use crate::{cluster, findings, reduced};

const LARGE: &str = include_str!("../../simulations/ten-agents.toml");

#[test]
fn walks_through_the_reference_find_nothing_and_prove_nothing() {
    let walks = Walks { walks: Some(4), length: 400, ..Walks::default() };
    let report = simulate(cluster(LARGE, Config::default()), &reduced(2), &walks);
    assert_eq!(report.conclusion, Conclusion::Incomplete(Stop::WalksDone));
    assert_eq!((report.walks, report.depth), (4, 400));
}

#[test]
fn a_scenario_says_when_its_cycles_are_too_many_to_list() {
    for (agents, frameworks, is_whole) in [(4, 3, true), (4, 8, false), (5, 1, false)] {
        let text = format!(
            "[[agents]]\ncount = {agents}\nresources = 'cpus:1'\n\
             [[frameworks]]\ncount = {frameworks}"
        );
        let summary = cluster(&text, Config::default()).scenario.summary();
        assert_eq!(summary.iter().all(|line| !line.contains("one agent each")), is_whole);
    }
}

#[test]
fn a_flaw_is_found_and_shrunk_alike_on_any_number_of_threads() {
    let cluster = cluster(LARGE, Config::default().with_names(["MESOS-4442"]).unwrap());
    let walks = Walks { walks: Some(200), ..Walks::default() };
    let [one, three] = [1, 3].map(|threads| simulate(cluster.clone(), &reduced(threads), &walks));
    assert_eq!(one.violated(), ["total-contains-allocated"]);
    assert!(one.depth <= 25, "{} steps are left", one.depth);
    let violations = |report| findings(report).into_iter().filter(|it| it.1.contains(" after "));
    assert!(violations(&one).eq(violations(&three)));
}
