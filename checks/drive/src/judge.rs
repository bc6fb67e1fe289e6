//! Judges what the clients hear and read.
//!
//! The spec's own functions judge each event, and the audit's the books. Three of the spec's rules are
//! written over a master's steps, which no client sees, so they stand here in a client's terms.

use std::io::Read;

use itertools::Itertools;
use reckon_audit::client::Client;
use reckon_audit::stock;
use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_protocol::messages::{FrameworkCall, FrameworkEvent};
use reckon_protocol::resources::{Operation, Resources};
use reckon_spec::events::Event;
use reckon_spec::prelude::{Allocation, objection};
use reckon_spec::projections::Total;
use reckon_spec::{Spec, State};
use reckon_wire::metrics::Metrics;
use reckon_wire::{call, state};
use serde_json::json;

use crate::clients::Clients;
use crate::framework::Framework;
use crate::{Stop, Violation, survey};

const OFFERS_VALID: &str = "offers-valid";
const CONVERSIONS_APPLY_ONCE: &str = "conversions-apply-once";
const CALLS_HONOURED: &str = "calls-honoured";

const STATE: &str = "state.json";
const METRICS: &str = "metrics.json";

/// The properties of which a client can see some breach.
pub const VISIBLE: [&str; 8] = [
    "no-failed-check",
    OFFERS_VALID,
    CALLS_HONOURED,
    "status-truthful",
    CONVERSIONS_APPLY_ONCE,
    "total-contains-allocated",
    "allocator-matches-master",
    "no-double-use",
];

/// Adds the event to the framework's history.
pub fn event(spec: &Spec, framework: &mut Framework, event: &FrameworkEvent) -> Vec<Violation> {
    let findings = spec.framework_step(Event::Hears(event), &mut framework.history).0.into_iter();
    let broken = findings.filter_map(|(at, judgement)| Some((at, judgement.err()?)));
    broken
        .map(|(at, why)| Violation { property: spec.properties()[at].name, reason: why.0 })
        .collect()
}

/// An operation is on record until its end is acknowledged, and its id is in use for that long.
pub fn ids(me: FrameworkId, framework: &Framework) -> Option<Violation> {
    let open = framework.receipts.iter().filter(|it| {
        it.is_in_protocol
            && !it.is_acknowledged
            && matches!(it.call, FrameworkCall::AcknowledgeOperation { .. })
    });
    let name = open.map(|it| &it.name).duplicates().next()?;
    let reason =
        format!("{me}: the id {name} is in use, but is taken again: two operations end under it");
    Some(Violation { property: CALLS_HONOURED, reason })
}

pub fn books(client: &Client) -> Result<Vec<Violation>, Stop> {
    let report = stock::audit_master(client, reckon_spec::properties())?;
    let violation =
        |(property, reason): (_, &str)| Violation { property, reason: reason.to_owned() };
    Ok(report.violations().map(violation).collect())
}

/// What `check audit --state --metrics` takes. An answer that cannot be had is left out.
pub fn evidence(client: &Client) -> Vec<(&'static str, Vec<u8>)> {
    let read = |(name, kind)| {
        let answer = client.post("/api/v1", &[], &call(kind, json!({})));
        let (mut answer, mut bytes) = (answer.ok().filter(|it| it.status == 200)?, Vec::new());
        answer.body.read_to_end(&mut bytes).ok().map(|_| (name, bytes))
    };
    [(STATE, "GET_STATE"), (METRICS, "GET_METRICS")].into_iter().filter_map(read).collect()
}

/// Whether an audit of this [`evidence`] finds a violation.
pub fn shows_fault(evidence: &[(&str, Vec<u8>)]) -> bool {
    let file = |name| evidence.iter().find(|it| it.0 == name).map(|it| &it.1[..]);
    let metrics = file(METRICS).and_then(|it| Metrics::read(it).ok());
    file(STATE).and_then(|it| state::State::read(it).ok()).is_some_and(|state| {
        let report = stock::audit_files(&state, metrics.as_ref(), reckon_spec::properties());
        report.violations().next().is_some()
    })
}

impl Clients<'_> {
    pub fn judge(&mut self) -> Result<(), Stop> {
        // The agent's answers to the last call are part of the evidence.
        self.await_operations()?;
        self.judge_offers()?;
        self.judge_totals()?;
        let books = books(self.driver.client)?;
        self.violations.extend(books);
        Ok(())
    }

    fn await_operations(&mut self) -> Result<(), Stop> {
        let is_waiting = |it: &Framework| {
            let ended = it
                .receipts
                .iter()
                .filter(|it| matches!(it.call, FrameworkCall::AcknowledgeOperation { .. }));
            it.is_subscribed() && ended.count() + it.refusals < it.history.operations.iter().count()
        };
        self.wait(std::time::Duration::from_secs(1), |it| it.those(is_waiting).is_empty()).map(drop)
    }

    /// A framework hears of the end of each offer that it did not end itself, and can use the rest.
    fn judge_offers(&mut self) -> Result<(), Stop> {
        self.catch_up()?;
        let held =
            Vec::from_iter(self.frameworks.values().flat_map(|it| it.offers.keys().copied()));
        let listed = Vec::from_iter(
            survey::frameworks(self.driver.client)?.into_iter().flat_map(|it| it.offers),
        );
        // A RESCIND may be on its way.
        if !self.catch_up()? {
            return Ok(());
        }
        for id in held {
            let (agent, me, framework) = (id.agent, id.framework, &self.frameworks[&id.framework]);
            let Some(Allocation { role, resources, .. }) = framework.offers.get(&id) else {
                continue;
            };
            let reason = if framework.offer_text(id).is_some_and(|it| !listed.contains(it)) {
                format!("{agent}: the master drops {id}, but {me} is not told")
            } else if let Some(why) = objection(&framework.history.profile, role, resources) {
                format!("{agent}: {resources} is on offer to {me} as {role}, but {why}")
            } else {
                continue;
            };
            self.violations.push(Violation { property: OFFERS_VALID, reason });
        }
        Ok(())
    }

    /// An audit has one moment to go by. Here each total can be held against the one at the start.
    fn judge_totals(&mut self) -> Result<(), Stop> {
        for live in survey::agents(self.driver.client)? {
            let Some(agent) = self.fit.agent_of(&live.id) else { continue };
            self.violations.extend(self.unasked_volume(agent, &live.total));
            let total = Total { agent, name: "the master's view", resources: &live.total };
            for property in self.driver.cluster.spec.properties() {
                for state in property.states {
                    if let State::Total(function) = state
                        && let Err(why) = function(&total, &self.fit.agents[&agent].initial)
                    {
                        self.violations.push(Violation { property: property.name, reason: why.0 });
                    }
                }
            }
        }
        Ok(())
    }

    /// A total changes only by what was asked for, and only a CREATE asks for a new volume.
    fn unasked_volume(&self, agent: AgentId, total: &Resources) -> Option<Violation> {
        let is_created = |id| {
            self.operations().any(|it| {
                matches!(it, Operation::Create { volumes } if volumes.iter().any(|it| it.volume_id() == Some(id)))
            })
        };
        let is_unasked = |id| str::starts_with(id, &self.fit.prefix) && !is_created(id);
        let volume = total.iter().find(|it| it.volume_id().is_some_and(is_unasked))?;
        let reason = format!("{agent}: the master's view has {volume}, which nobody has created");
        Some(Violation { property: CONVERSIONS_APPLY_ONCE, reason })
    }
}

#[test]
fn each_visible_property_is_one_of_the_spec() {
    for name in VISIBLE {
        assert!(reckon_spec::properties().iter().any(|it| it.name == name), "{name}");
    }
}
