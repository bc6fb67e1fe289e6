//! What some members must show beyond their family's witnesses.

use super::draft::{Draft, Find};

/// A member, a flaw, and the properties that it must break there.
const FINDS: &[(&str, &str, &[&str])] = &[
    ("providers-disconnect", "MESOS-8422", &["conversions-apply-once", "no-failed-check"]),
    ("providers-disconnect", "MESOS-9010", &["conversions-apply-once", "no-failed-check"]),
    ("providers-provider-disconnect", "agent-answers-for-absent-provider", &["status-truthful"]),
    (
        "providers-provider-disconnect",
        "provider-total-vanishes-at-once",
        &["total-contains-allocated"],
    ),
    ("providers-provider-disconnect", "MESOS-9537", &["status-truthful"]),
    ("providers-teardown", "MESOS-9542", &["allocator-matches-master"]),
    ("providers-teardown", "MESOS-9434", &["operations-settle"]),
    (
        "revocable-master-failover",
        "registration-omits-draining-total",
        &["total-contains-allocated"],
    ),
    ("tasks-agent-restart", "MESOS-7187", &["master-agent-agree"]),
    ("tasks-disconnect", "MESOS-711", &["allocator-matches-master"]),
    ("tasks-disconnect", "MESOS-1696", &["status-truthful"]),
    ("tasks-framework-failover", "MESOS-1389", &["status-truthful"]),
    ("tasks-framework-failover", "answer-overtakes-status", &["status-truthful"]),
    ("tasks-kill", "MESOS-947", &["status-truthful", "no-double-use"]),
    ("tasks-kill", "MESOS-7863", &["tasks-settle", "master-agent-agree"]),
    ("tasks-kill", "stopped-task-finishes", &["status-truthful"]),
    ("tasks-master-failover", "MESOS-1715", &["no-double-use", "master-agent-agree"]),
    ("tasks-remove-agent", "MESOS-621", &["sorters-match-allocator", "no-dangling-records"]),
    ("tasks-unreachable", "MESOS-10209", &["no-failed-check"]),
    ("tasks-unreachable", "grant-outlives-its-agent", &["allocator-matches-master"]),
    ("volumes-agent-restart", "MESOS-8350", &["master-agent-agree"]),
    ("volumes-agent-restart", "MESOS-8870", &["operations-settle"]),
    ("volumes-agent-restart", "MESOS-9875", &["status-truthful"]),
    ("tasks-disconnect-two-agents", "ask-about-every-agents-tasks", &["status-truthful"]),
    ("offers-disconnect-two-roles", "recover-under-first-offer", &["no-failed-check"]),
    ("set-up-two-disks-limit-minimum", "MESOS-9692", &["free-resources-offered"]),
    ("operator-set-quota-twice", "MESOS-9786", &["no-failed-check"]),
    ("executors-kill", "MESOS-1720", &["master-agent-agree"]),
    ("executors-kill", "MESOS-5380", &["tasks-settle"]),
    ("executors-kill", "MESOS-257", &["allocator-matches-master"]),
    ("executors-disconnect", "MESOS-481", &["master-agent-agree"]),
    ("executors-disconnect", "MESOS-673", &["master-agent-agree"]),
    ("executors-remove-agent", "MESOS-268", &["no-double-use"]),
    ("set-up-grandchild-limit", "quota-of-the-parent", &["quota-limit-respected"]),
];

/// Members that insist on the liveness pass, with their further witnesses.
const WITNESSES: &[(&str, &[&str])] = &[
    ("providers-provider-disconnect", &["operation-dropped", "operation-failed"]),
    ("providers-teardown", &[]),
    ("tasks-agent-restart", &["task-survives-restart"]),
    ("tasks-disconnect", &["task-dropped"]),
    ("tasks-framework-failover", &["task-reconciled"]),
    ("tasks-kill", &[]),
    ("tasks-master-failover", &["task-adopted", "task-reconciled"]),
    ("tasks-remove-agent", &["task-gone-by-operator"]),
    ("tasks-teardown", &[]),
    ("tasks-unreachable", &["task-unreachable", "task-adopted"]),
];

pub fn added(mut draft: Draft) -> Draft {
    let finds = FINDS.iter().filter(|(member, ..)| *member == draft.name);
    draft.finds.extend(finds.map(|&(_, flaw, breaks)| Find { flaws: [flaw], breaks }));
    if let Some((_, witnesses)) = WITNESSES.iter().find(|(member, _)| *member == draft.name) {
        draft.liveness = Some(true);
        draft.witnesses.extend(*witnesses);
    }
    draft
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::families::FAMILIES;

    #[test]
    fn each_name_is_a_members() {
        let members = Vec::from_iter(FAMILIES.iter().flat_map(|family| family.members()));
        for name in FINDS.iter().map(|it| it.0).chain(WITNESSES.iter().map(|it| it.0)) {
            assert!(members.iter().any(|member| member.name == name), "{name}");
        }
    }
}
