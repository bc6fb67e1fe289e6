//! Wording that the reasons of several properties share.

use std::fmt::Display;

use reckon_protocol::allocator::{Capabilities, Profile};
use reckon_protocol::messages::Reason;
use reckon_protocol::resources::{Quantities, Resources};

pub fn shown(resources: &Resources) -> String {
    if resources.is_empty() { "nothing".to_owned() } else { resources.to_string() }
}

pub fn counted(quantities: &Quantities) -> String {
    if quantities.is_empty() { "nothing".to_owned() } else { quantities.to_string() }
}

pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

/// A state as Mesos spells it: `GoneByOperator` is `GONE_BY_OPERATOR`.
pub fn spelled(state: impl std::fmt::Debug) -> String {
    let mut spelled = String::new();
    for letter in format!("{state:?}").chars() {
        if letter.is_ascii_uppercase() && !spelled.is_empty() {
            spelled.push('_');
        }
        spelled.push(letter.to_ascii_uppercase());
    }
    spelled
}

pub fn is_or_not(condition: bool) -> &'static str {
    if condition { "is" } else { "is not" }
}

pub fn described(profile: &Profile) -> String {
    let Capabilities { shared, revocable, refinement, gpus } = profile.capabilities;
    let all =
        [("shared", shared), ("revocable", revocable), ("refinement", refinement), ("gpus", gpus)];
    format!(
        "roles {} (suppressed: {}; capabilities: {})",
        listed(&profile.roles),
        listed(&profile.suppressed),
        listed(all.into_iter().filter_map(|(name, has)| has.then_some(name)))
    )
}

pub fn with_reason(state: impl std::fmt::Debug, reason: &Option<Reason>) -> String {
    let why = match reason {
        None | Some(Reason::Reconciliation) => return spelled(state),
        Some(Reason::InvalidOffers(why) | Reason::Invalid(why)) => why,
        Some(Reason::NeverArrived) => "it never arrived",
        Some(Reason::OldVersion) => "its version was old",
        Some(Reason::DoesNotFit) => "it did not fit",
        Some(Reason::Evicted) => "it was evicted",
        Some(Reason::KillRequested) => "a kill was requested",
        Some(Reason::CommandFailed { .. }) => "its command failed",
        Some(Reason::ProviderFailed) => "its provider failed",
        Some(Reason::AgentRestarted) => "its agent restarted",
        Some(Reason::AgentRemoved) => "its agent was removed",
        Some(Reason::ExecutorTerminated) => "its executor ended",
        Some(Reason::ExecutorTimedOut) => "its executor did not subscribe",
        Some(Reason::ExecutorUnused) => "it never got a task",
    };
    format!("{} ({why})", spelled(state))
}
