//! `conversions-apply-once`: operations change the form of a total, once each, and never its size.

use std::fmt::Display;

use reckon_protocol::check;
use reckon_protocol::ids::{AgentId, OperationId};
use reckon_protocol::messages::{OperationSpec, OperationState, OperationUpdate, Snapshot};
use reckon_protocol::outbox::{FailedCheck, Result};
use reckon_protocol::owner::Ledger;
use reckon_protocol::resources::{Conversion, Pool, Resource, Resources};

use super::history::newly_finished;
use super::sums::{bare, shown};
use super::{Findings, Judged, Judgement, Property, all, witnesses};

/// Judges one copy of an agent's total against what the agent and its providers began with.
pub fn copy_is_conserved(
    agent: AgentId,
    name: &str,
    copy: &Resources,
    initial: &Resources,
) -> Judgement {
    let whole = copy.filter(|resource| !resource.is_divisible());
    for (one, next) in whole.iter().zip(whole.iter().skip(1)) {
        let is_twice = Resources::from(one.clone()).same_as(&next.clone().into());
        check!(!is_twice, "{agent}: {name} has {one} twice");
    }
    let own = |total: &Resources| total.in_pool(&Pool::Default).map(as_configured);
    let (held, configured) = (own(copy)?, own(initial)?);
    check!(
        held == configured,
        "{agent}: {name} is {}, which no operations can make of {}",
        shown(&copy.in_pool(&Pool::Default)),
        shown(&configured)
    );
    // A provider's pool is empty while it is absent, and loses a destroyed disk of no profile.
    let provided = |total: &Resources| bare(&total.filter(|it| it.provider().is_some()));
    let surplus = provided(copy)?.saturating_sub(&provided(initial)?);
    check!(surplus.is_empty(), "{agent}: {name} has {surplus} more than the providers ever had");
    Ok(Judged::when(copy.iter().any(|it| it.is_dynamically_reserved() || !it.is_divisible())))
}

fn as_configured(resource: &Resource) -> Resource {
    let mut plain = if resource.is_volume() { resource.without_volume() } else { resource.clone() };
    while plain.is_dynamically_reserved() {
        plain = plain.without_reservation();
    }
    plain
}

/// Whoever takes a snapshot's total must not go on waiting to apply what it already includes.
pub(super) fn awaits_no_included(
    agent: AgentId,
    who: &str,
    snapshot: &Snapshot,
    awaits: impl Fn(OperationId) -> bool,
) -> Judgement {
    let included =
        snapshot.operations.iter().filter(|it| it.status.state == OperationState::Finished);
    all(included.map(|update| {
        check!(
            !awaits(update.tag.id),
            "{agent}: the total {} includes {}, but {who} still waits to apply it",
            shown(&snapshot.total),
            update.tag.id
        );
        Ok(Judged::Holds)
    }))
}

/// One step of a pool's owner, as its total and ledger before and after.
pub(super) struct OwnerChange<'a> {
    pub owner: &'a dyn Display,
    pub pool: Pool,
    pub before: (&'a Resources, &'a Ledger),
    pub after: (&'a Resources, &'a Ledger),
    /// The operations that the step could finish.
    pub specs: &'a [&'a OperationSpec],
}

impl OwnerChange<'_> {
    pub fn judge(&self, findings: &mut Findings) {
        findings.add(Property::ConversionsApplyOnce, self.is_exactly_what_finished());
        for spec in self.finished().filter_map(|update| self.spec_of(update)) {
            witnesses::operation_applied(spec, findings);
        }
    }

    fn finished(&self) -> impl Iterator<Item = &OperationUpdate> {
        newly_finished(self.before.1, self.after.1)
    }

    fn spec_of(&self, update: &OperationUpdate) -> Option<&OperationSpec> {
        self.specs.iter().copied().find(|spec| spec.tag.id == update.tag.id)
    }

    fn is_exactly_what_finished(&self) -> Judgement {
        let owner = self.owner;
        let mut expected = self.before.0.in_pool(&self.pool);
        for update in self.finished() {
            let applied = expected.apply(&self.conversion(update)?);
            applied.map_err(|why| {
                FailedCheck(format!("{owner}: {} finishes, but {why}", update.tag.id))
            })?;
        }
        let held = self.after.0.in_pool(&self.pool);
        check!(
            held.same_as(&expected),
            "{owner}: the operations that have finished make its total {}, but it is {}",
            shown(&expected),
            shown(&held)
        );
        Ok(Judged::when(self.finished().next().is_some()))
    }

    fn conversion(&self, update: &OperationUpdate) -> Result<Conversion> {
        let (owner, id) = (self.owner, update.tag.id);
        let unasked = || FailedCheck(format!("{owner}: {id} finishes, but was not under way"));
        let operation = &self.spec_of(update).ok_or_else(unasked)?.operation;
        let (consumed, converted) = (operation.consumed()?, update.status.converted.clone());
        let is_right = if operation.is_speculative() {
            converted.same_as(&operation.conversion()?.converted)
        } else {
            converted != consumed && (converted.is_empty() || bare(&converted)? == bare(&consumed)?)
        };
        check!(is_right, "{owner}: {operation} cannot result in {}", shown(&converted));
        Ok(Conversion { consumed, converted })
    }
}
