//! The list of all kinds of event.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use reckon_protocol::all_outcomes;
use reckon_protocol::master::OperatorReply;
use reckon_protocol::messages::{OperationState, TaskState};
use reckon_protocol::resources::Operation;
use serde::{Deserialize, Serialize};

use crate::witnesses;

/// An event without its subjects, such as `framework calls KILL`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EventKind(pub(super) usize);

/// What an event can be about. A variable stands for the first of these that fits all its uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Offer,
    Task,
    Operation,
    Agent,
}

pub(super) struct Kinds {
    /// The statuses come first, and the witnesses and outcomes last.
    all: Vec<(String, &'static [Topic])>,
    by_name: HashMap<String, EventKind>,
    pub statuses: usize,
    /// How many are neither witnesses nor outcomes.
    pub outward: usize,
}

pub(super) static KINDS: LazyLock<Kinds> = LazyLock::new(|| {
    const OFFER: &[Topic] = &[Topic::Offer, Topic::Agent];
    const TASK: &[Topic] = &[Topic::Task, Topic::Agent];
    const OPERATION: &[Topic] = &[Topic::Operation, Topic::Agent];
    const AGENT: &[Topic] = &[Topic::Agent];
    const ANY: &[Topic] = &[Topic::Offer, Topic::Task, Topic::Operation, Topic::Agent];

    let of_operator = Vec::from_iter(Operation::NAMES.iter().map(|name| operator_call(name)));
    let outward: [(&str, &[&str], &[Topic]); _] = [
        ("framework hears ", TaskState::NAMES, TASK),
        ("framework hears ", OperationState::NAMES, OPERATION),
        ("framework hears ", &["OFFER", "RESCIND"], OFFER),
        ("framework hears ", &["FAILURE", "EXECUTOR_FAILURE", "MESSAGE"], AGENT),
        ("framework hears ", &["SUBSCRIBED", "ERROR"], &[]),
        ("framework calls ", &["ACCEPT"], ANY),
        ("framework calls ", &["DECLINE"], OFFER),
        ("framework calls ", &["SHUTDOWN", "MESSAGE"], AGENT),
        ("framework calls ", &["LAUNCH", "KILL", "ACKNOWLEDGE", "RECONCILE"], TASK),
        ("framework calls ", Operation::NAMES, OPERATION),
        ("framework calls ", &["ACKNOWLEDGE_OPERATION_STATUS", "RECONCILE_OPERATIONS"], OPERATION),
        ("framework calls ", &["SUBSCRIBE", "UPDATE_FRAMEWORK", "SUPPRESS", "REVIVE"], &[]),
        ("framework ", &["calls TEARDOWN", "disconnects"], &[]),
        ("operator calls ", &of_operator, OPERATION),
        ("operator calls ", &["MARK_AGENT_GONE", "DEACTIVATE_AGENT", "REACTIVATE_AGENT"], AGENT),
        ("operator calls ", &["UPDATE_QUOTA", "UPDATE_WEIGHTS", "TEARDOWN"], &[]),
        ("operator hears ", OperatorReply::NAMES, OPERATION),
        ("task ", &["starts", "exits"], TASK),
        ("executor ", &["starts", "exits"], AGENT),
        ("", &["master aborts", "allocator aborts"], &[]),
        ("", &["agent aborts", "provider aborts"], AGENT),
        ("", &["agent estimates"], AGENT),
        ("", &["master-failover", "framework-failover", "framework-timeout"], &[]),
        ("", &["disconnect", "agent-restart", "unreachable", "stray-task"], AGENT),
        ("", &["provider-disconnect", "provider-restart"], AGENT),
    ];
    let mut all = Vec::new();
    for (prefix, words, topics) in outward {
        all.extend(words.iter().map(|word| (format!("{prefix}{word}"), topics)));
    }
    let (statuses, outward) = (TaskState::NAMES.len() + OperationState::NAMES.len(), all.len());
    let inner = witnesses::ALL.iter().map(|witness| witness.name.to_owned());
    let inner = inner.chain(all_outcomes().into_iter().map(|outcome| outcome.to_string()));
    all.extend(inner.map(|name| (name, &[][..])));
    let names = all.iter().map(|(name, _)| name.clone());
    Kinds { by_name: names.zip((0..).map(EventKind)).collect(), all, statuses, outward }
});

/// The operator API's name for an operation. It has none for those on disks, which are refused.
fn operator_call(operation: &str) -> &str {
    match operation {
        "RESERVE" => "RESERVE_RESOURCES",
        "UNRESERVE" => "UNRESERVE_RESOURCES",
        "CREATE" => "CREATE_VOLUMES",
        "DESTROY" => "DESTROY_VOLUMES",
        same => same,
    }
}

impl EventKind {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..KINDS.all.len()).map(Self)
    }

    /// Panics unless the list has exactly this name. A user's words go to [`super::Pattern`].
    pub fn named(name: &str) -> Self {
        *KINDS.by_name.get(name).unwrap_or_else(|| panic!("the vocabulary lacks `{name}`"))
    }

    pub fn of_operator(operation: &Operation) -> Self {
        Self::named(&format!("operator calls {}", operator_call(operation.name())))
    }

    pub fn name(self) -> &'static str {
        &KINDS.all[self.0].0
    }

    pub fn topics(self) -> &'static [Topic] {
        KINDS.all[self.0].1
    }

    /// Whether it is neither a witness nor a handler's outcome.
    pub fn is_outward(self) -> bool {
        self.0 < KINDS.outward
    }

    /// Whether a framework or the operator does or notices it.
    pub fn is_of_a_client(self) -> bool {
        ["framework ", "operator "].iter().any(|client| self.name().starts_with(client))
    }

    /// Only a status has a reason.
    pub fn is_status(self) -> bool {
        self.0 < KINDS.statuses
    }

    /// Whether an [`About`](super::About) of this kind can have `earlier` in its `after`.
    pub(super) fn may_come_after(self, earlier: Self) -> bool {
        let is = |names: &[&str]| names.iter().any(|it| earlier.name().ends_with(it));
        match self.topics().first() {
            // A client takes no note of these.
            _ if is(&["TASK_STAGING", "OPERATION_PENDING", "OPERATION_UNREACHABLE"]) => false,
            _ if earlier.topics().is_empty() => false,
            Some(topic) if self.is_status() && earlier.is_status() => earlier.topics()[0] == *topic,
            Some(Topic::Task) if self.is_status() => is(&[" LAUNCH", " KILL", " RECONCILE"]),
            Some(_) if self.is_status() => is(&[" ACCEPT", " RECONCILE_OPERATIONS"]),
            _ if self.name() == "framework hears RESCIND" => is(&["hears OFFER"]),
            _ => self.name().starts_with("operator hears") && earlier.is_operator_call(),
        }
    }

    fn is_operator_call(self) -> bool {
        self.name().starts_with("operator calls")
    }

    /// The topic of which it brings a new subject, under an id that an old one may have had.
    pub(crate) fn introduces(self) -> Option<Topic> {
        let is_first = self.name() == "framework hears OFFER" || self.is_operator_call();
        self.topics().first().copied().filter(|&topic| is_first && topic != Topic::Agent)
    }
}

impl fmt::Debug for EventKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Offer => "offer",
            Self::Task => "task",
            Self::Operation => "operation",
            Self::Agent => "agent",
        })
    }
}
