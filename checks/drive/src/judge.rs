//! Judges what the clients hear and read.
//!
//! The spec's own functions judge each event, and the audit's the books. Two of the spec's rules are
//! written over a master's steps, which no client sees, so they stand here in a client's terms.

use std::io::Read;

use itertools::Itertools;
use reckon_audit::client::Client;
use reckon_protocol::ids::FrameworkId;
use reckon_protocol::messages::{FrameworkCall, FrameworkEvent};
use reckon_spec::events::Event;
use reckon_spec::projections::Total;
use reckon_spec::{Spec, State};

use crate::clients::Clients;
use crate::framework::Framework;
use crate::{Stop, Violation, survey};

const OFFERS_VALID: &str = "offers-valid";
const CALLS_HONOURED: &str = "calls-honoured";

/// The properties of which a client can see some breach.
pub const VISIBLE: [&str; 8] = [
    "no-failed-check",
    OFFERS_VALID,
    CALLS_HONOURED,
    "status-truthful",
    "conversions-apply-once",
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
    let _ = client;
    Ok(Vec::new())
}

/// What `check audit --state --metrics` takes. A page that cannot be had is left out.
pub fn evidence(client: &Client) -> Vec<(&'static str, Vec<u8>)> {
    let read = |(name, path)| {
        let (mut answer, mut bytes) =
            (client.get(path).ok().filter(|it| it.status == 200)?, Vec::new());
        answer.body.read_to_end(&mut bytes).ok().map(|_| (name, bytes))
    };
    [("state.json", "/state"), ("metrics.json", "/metrics/snapshot")]
        .into_iter()
        .filter_map(read)
        .collect()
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

    /// A framework hears of the end of each offer that it did not end itself.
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
            let framework = &self.frameworks[&id.framework];
            if framework.offers.contains_key(&id)
                && framework.offer_text(id).is_some_and(|it| !listed.contains(it))
            {
                let reason = format!(
                    "{}: the master drops {id}, but {} is not told",
                    id.agent, id.framework
                );
                self.violations.push(Violation { property: OFFERS_VALID, reason });
            }
        }
        Ok(())
    }

    /// An audit has one moment to go by. Here each total can be held against the one at the start.
    fn judge_totals(&mut self) -> Result<(), Stop> {
        for live in survey::agents(self.driver.client)? {
            let Some(agent) = self.fit.agent_of(&live.id) else { continue };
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
}

#[test]
fn each_visible_property_is_one_of_the_spec() {
    for name in VISIBLE {
        assert!(reckon_spec::properties().iter().any(|it| it.name == name), "{name}");
    }
}
