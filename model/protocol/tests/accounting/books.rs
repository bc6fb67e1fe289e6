//! The allocator's state is its books and nothing else.

use reckon_protocol::allocator::{Agent, Allocator, Call, Input, Options};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, Epoch};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::resources::{Amount, DiskKind, DiskSource, Resource, Resources};

use crate::cluster::{scripts, step};
use crate::collections::hash;
use crate::for_all;

/// A new allocator that is told only how things stand, but for filters.
fn rebuilt(old: &Allocator) -> Allocator {
    let mut calls = Vec::new();
    for (&agent, record) in old.agents().iter().rev() {
        let Agent { epoch, active, total, target, allocations: used } = record.clone();
        calls.push(Call::AddAgent { agent, epoch, total, target, used });
        calls.extend((!active).then_some(Call::DeactivateAgent { agent }));
    }
    for (&framework, record) in old.frameworks().iter() {
        calls.push(Call::AddFramework { framework, profile: record.profile.clone() });
        calls.extend((!record.active).then_some(Call::DeactivateFramework { framework }));
    }
    for (role, quota) in old.quotas().iter() {
        calls.push(Call::SetQuota { role: role.clone(), quota: quota.clone() });
    }
    for (role, &weight) in old.role_sorter().weights().iter() {
        calls.push(Call::SetWeight { role: role.clone(), weight });
    }
    let mut new = Allocator::new(old.options().clone());
    calls.into_iter().for_each(|call| drop(step(&mut new, Input::Call(call))));
    new
}

/// Anything that history left behind would split one state of a search into several.
#[test]
fn equal_books_are_equal_values_whatever_their_history() {
    for_all(1000, scripts(), |script| {
        for mut allocator in script.states(false) {
            for filter in Vec::from_iter(allocator.filters().cloned()) {
                step(&mut allocator, Input::Expire(filter));
            }
            let fresh = rebuilt(&allocator);
            assert_eq!(allocator, fresh);
            assert_eq!(hash(&allocator), hash(&fresh));
        }
    });
}

#[test]
fn each_total_covers_what_is_allocated_through_any_change_of_target() {
    for_all(1000, scripts(), |script| {
        for allocator in script.states(true) {
            for agent in allocator.agents().values() {
                let allocated = agent.allocated().unwrap();
                assert!(agent.total.covers(&allocated), "{agent:?}");
                assert!(
                    agent.total == agent.target || !agent.target.covers(&allocated),
                    "{agent:?}"
                );
            }
        }
    });
}

#[test]
fn an_allocator_is_read_back_as_it_was_stored() {
    for_all(200, scripts(), |script| {
        if let Some(allocator) = script.states(true).pop() {
            let text = serde_json::to_string(&allocator).unwrap();
            assert_eq!(serde_json::from_str::<Allocator>(&text).unwrap(), allocator);
        }
    });
}

#[test]
fn a_cluster_too_large_to_sum_fails_a_check() {
    let disk = Resource::scalar("disk", Amount::MAX).with_source(DiskSource::new(DiskKind::Mount));
    let total = Resources::sum(vec![disk; 4000]).unwrap();
    let (mut allocator, mut out) = (Allocator::new(Options::mesos()), Outbox::default());
    for agent in (0..47).map(AgentId) {
        assert_eq!(out.failure, None);
        let (total, target) = (total.clone(), total.clone());
        let call = Call::AddAgent { agent, epoch: Epoch(0), total, target, used: Vec::new() };
        Config::default().step(&mut allocator, Input::Call(call), &mut out);
    }
    assert_eq!(out.failure.unwrap().0, "the cluster's total overflows with agent-46");
}
