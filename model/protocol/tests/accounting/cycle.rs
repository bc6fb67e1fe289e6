//! The cycle, with its shortcuts and running sums, against the plain one.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use reckon_protocol::allocator::{
    Allocator, Call, Effect, Grant, Input, Options, Outcome, Profile, Ties,
};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, Epoch, FrameworkId};
use reckon_protocol::quota::Quota;

use crate::cluster::{scripts, step};
use crate::for_all;
use crate::generate::{parsed, role};
use crate::plain_cycle::{self, Grants};

const AGENTS: [AgentId; 3] = [AgentId(1), AgentId(0), AgentId(2)];

fn grants(effects: &[Effect]) -> Grants {
    let grant = |effect: &Effect| match effect {
        Effect::Grant(Grant { agent, allocation, .. }) => (*agent, allocation.clone()),
        Effect::StartTimer { .. } => panic!("a cycle starts no timer"),
    };
    effects.iter().map(grant).collect()
}

#[test]
fn the_possible_cycles_are_the_plain_cycles_under_every_tied_order() {
    let (with_ties, outcomes) = (Cell::new(0), RefCell::new(BTreeSet::new()));
    for_all(400, scripts(), |script| {
        for before in script.states(false).iter().rev().step_by(3) {
            let possible = before
                .possible_cycles(&AGENTS, |it, input, out| Config::default().step(it, input, out));
            let ours = BTreeSet::from_iter(possible.iter().map(|it| grants(&it.out.effects)));
            assert_eq!(ours, plain_cycle::results(before, &AGENTS), "{before:?}");
            with_ties.set(with_ties.get() + usize::from(ours.len() > 1));
            for cycle in possible {
                let (mut next, agents) = (before.clone(), AGENTS.to_vec());
                let effects = step(&mut next, Input::Cycle { agents, ties: cycle.ties });
                assert_eq!((next, effects), (cycle.next, cycle.out.effects));
                outcomes.borrow_mut().extend(cycle.out.outcomes);
            }
        }
    });
    assert!(with_ties.get() > 100, "only {} clusters had a tie", with_ties.get());
    use Outcome::{GrantedForGuarantee, HeldBackByFilter, HeldBackByLimit, HeldBackForHeadroom};
    for outcome in [GrantedForGuarantee, HeldBackByLimit, HeldBackForHeadroom, HeldBackByFilter] {
        assert!(outcomes.borrow().contains(&outcome.into()), "no cycle reached {outcome:?}");
    }
}

/// This is why a proof, which counts nothing, covers the executable, which does.
#[test]
fn a_cycle_that_breaks_ties_by_counts_is_one_of_the_plain_cycles() {
    for_all(400, scripts(), |script| {
        for before in script.states(true).iter().rev().step_by(3) {
            let cycle = Input::Cycle { agents: AGENTS.to_vec(), ties: Ties::default() };
            let ours = grants(&step(&mut before.clone(), cycle));
            assert!(
                plain_cycle::results(before, &AGENTS).contains(&ours),
                "{ours:?} in {before:?}"
            );
        }
    });
}

/// The example in `docs/allocator.md`.
#[test]
fn a_limit_cuts_a_grant_and_an_idle_guarantee_is_held_back() {
    let quota = |name, guarantees: &str, limits: &str| Call::SetQuota {
        role: role(name),
        quota: Quota { guarantees: guarantees.parse().unwrap(), limits: limits.parse().unwrap() },
    };
    let framework = |number, name| Call::AddFramework {
        framework: FrameworkId(number),
        profile: Profile { roles: [role(name)].into(), ..Profile::default() },
    };
    let (total, target) = (parsed("cpus:10"), parsed("cpus:10"));
    let mut allocator = Allocator::new(Options::mesos());
    for call in [
        quota("a", "cpus:4", ""),
        quota("b", "", "cpus:5"),
        framework(0, "b"),
        framework(1, "c"),
        Call::AddAgent { agent: AgentId(0), epoch: Epoch(0), total, target, used: Vec::new() },
    ] {
        step(&mut allocator, Input::Call(call));
    }
    let granted = grants(&step(&mut allocator, Input::ShuffledCycle { seed: 0 }));
    let granted = granted.iter().map(|(_, held)| format!("{} {}", held.role, held.resources));
    assert_eq!(Vec::from_iter(granted), ["b cpus:5", "c cpus:1"]);
}
