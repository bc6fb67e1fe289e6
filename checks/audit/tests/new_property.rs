//! A property that is added to the list is judged by the search and by the audit.

use std::path::Path;
use std::sync::Arc;

use reckon_cluster::{Cluster, Scenario};
use reckon_search::{Finding, Options};
use reckon_spec::Spec;
use reckon_spec::prelude::*;

const SCENARIO: &str = r#"
[[agents]]
resources = "cpus:1"

[[frameworks]]
roles = ["a"]
may = { launch = 1 }
"#;

const NEW: Property =
    Property { name: "new", kind: Kind::Always, summary: "It is new", steps: &[], states: &[] };

/// Whether it had something to judge, or why it is violated: in a search, and in a real run.
fn judged(property: Property) -> [Result<bool, String>; 2] {
    // Past the 64th place.
    let idle = [Property { name: "idle", ..NEW }; 64];
    let list = [reckon_spec::properties(), &idle, &[property]].concat();

    let scenario = Scenario::from_bytes("test", SCENARIO.as_bytes()).unwrap();
    let mut cluster = Cluster::new(scenario, Default::default());
    cluster.spec = Spec::new(&list);
    let search = reckon_cluster::search(Arc::new(cluster), &Options::default());
    let searched = match search.finding("new").unwrap() {
        Finding::Violated { reason, .. } => Err(reason.clone()),
        finding => Ok(matches!(finding, Finding::Holds)),
    };

    let run = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../impl/tests/samples/journal-1");
    let audit = reckon_audit::audit(&run, &list, None).unwrap();
    let broken = audit.failure.iter().flat_map(|it| &it.broken).find(|it| it.0 == "new");
    [searched, broken.map_or(Ok(audit.rules.contains(&("new", true))), |it| Err(it.1.clone()))]
}

#[test]
fn it_holds_is_vacuous_or_is_violated_in_both() {
    fn at_most<const MOST: usize>(machine: &Machine) -> Judgement {
        let running = machine.history.running.len();
        check!(running <= MOST, "too many run");
        Ok(Judged::when(running > 0))
    }
    let few = Property { states: &[State::Machine(at_most::<9>)], ..NEW };
    let none = Property { states: &[State::Machine(at_most::<0>)], ..NEW };
    assert_eq!(judged(few), [Ok(true), Ok(true)]);
    assert_eq!(judged(none), [(); 2].map(|()| Err("too many run".to_owned())));
    assert_eq!(judged(NEW), [Ok(false), Ok(false)]);
}

#[test]
fn both_show_it_whatever_it_reads() {
    fn fail() -> Judgement {
        Err(FailedCheck("it is asked".to_owned()))
    }
    const STEPS: &[Step] = &[
        Step::Any(|_, _| fail()),
        Step::Master(|_| fail()),
        Step::MasterOnAgent(|_, _| fail()),
        // Only a call adds an agent, and for a call the audit keeps no `before` unless it must.
        Step::Allocator(|step| match step.before.agents().len() < step.after.agents().len() {
            true => fail(),
            false => Ok(Judged::Nothing),
        }),
        Step::Grants(|_, _| fail()),
        Step::AgentEffect(|_, _, _| fail()),
        Step::Agent(|_, _, _| fail()),
        Step::Owner(|_| fail()),
        Step::Framework(|_, _| fail()),
    ];
    const STATES: &[State] = &[
        State::Master(|_| fail()),
        State::MasterOnAgent(|_, _, _| fail()),
        State::Allocator(|_| fail()),
        State::AllocatorOnAgent(|_, _| fail()),
        State::Total(|_, _| fail()),
        State::Books(|_, _| fail()),
        State::Holdings(|_, _| fail()),
        State::Pool(|_| fail()),
        State::Claims(|_, _, _| fail()),
        State::Machine(|_| fail()),
        State::MachineAndFrameworks(|_, _| fail()),
        State::Cluster(|_| fail()),
    ];
    let of_steps = STEPS.chunks(1).map(|steps| Property { steps, ..NEW });
    for property in of_steps.chain(STATES.chunks(1).map(|states| Property { states, ..NEW })) {
        assert_eq!(
            judged(property),
            [(); 2].map(|()| Err("it is asked".to_owned())),
            "{property:?}"
        );
    }
}
