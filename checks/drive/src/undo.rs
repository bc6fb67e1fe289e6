//! Prepares the cluster for a try, and puts it back as it was.

use std::collections::BTreeSet;
use std::time::Instant;

use reckon_audit::client::Client;
use reckon_protocol::ids::AgentId;
use reckon_protocol::master::OperatorCall;
use reckon_protocol::resources::{Operation, Resource, Resources};
use reckon_protocol::role::Role;
use reckon_wire::call;
use serde_json::{Value as Json, json};

use crate::clients::{Clients, LOOK_AGAIN, PATIENCE, post};
use crate::survey::{self, items};
use crate::{Driver, Stop};

impl Driver<'_> {
    /// The scenario's quotas and weights, as calls.
    fn settings(&self) -> Vec<OperatorCall> {
        let mut calls = Vec::new();
        for (role, spec) in &self.cluster.scenario.roles {
            calls.extend(spec.weight.map(|weight| OperatorCall::SetWeight(role.clone(), weight)));
            let (role, quota) = (role.clone(), spec.quota.clone());
            calls.extend((!quota.is_default()).then_some(OperatorCall::SetQuota {
                role,
                quota,
                force: true,
            }));
        }
        calls
    }

    /// The calls that bring back each quota and weight that a try sets.
    pub(crate) fn restorations(&self) -> Result<Vec<Json>, Stop> {
        let (mut quotas, mut weights) = (BTreeSet::new(), BTreeSet::new());
        for call in self.settings().iter().chain(self.script.operator_calls()) {
            if let OperatorCall::SetQuota { role, .. } = call {
                quotas.insert(role.clone());
            } else if let OperatorCall::SetWeight(role, _) = call {
                weights.insert(role.clone());
            }
        }
        let of =
            |list: &Json, role: &Role| items(list).find(|it| it["role"] == role.as_str()).cloned();
        let mut calls = Vec::new();
        for role in &quotas {
            let now = of(&survey::get(self.client, "GET_QUOTA")?["status"]["configs"], role);
            let configs = [now.unwrap_or(json!({"role": role}))];
            calls.push(call("UPDATE_QUOTA", json!({"force": true, "quota_configs": configs})));
        }
        for role in &weights {
            let now = of(&survey::get(self.client, "GET_WEIGHTS")?["weight_infos"], role);
            let infos = [now.unwrap_or(json!({"role": role, "weight": 1}))];
            calls.push(call("UPDATE_WEIGHTS", json!({"weight_infos": infos})));
        }
        Ok(calls)
    }
}

impl Clients<'_> {
    pub fn prepare(&mut self) -> Result<(), Stop> {
        let mut calls =
            Vec::from_iter(self.driver.settings().iter().map(|it| self.fit.operator_call(it)));
        for (agent, spec) in (1..).map(AgentId).zip(&self.driver.cluster.scenario.agents) {
            for resource in &self.fit.stand_ins(agent, spec) {
                calls.push(apply(
                    agent,
                    Operation::Reserve { resources: resource.clone().into(), source: None },
                ));
            }
        }
        for call in calls {
            if let Some(refusal) = self.operate(call)? {
                return Err(Stop::Failed(format!(
                    "a call that sets the scenario up got {refusal}"
                )));
            }
        }
        Ok(())
    }

    /// Returns what it could not undo.
    pub fn undo(&mut self, restorations: &[Json]) -> Result<Vec<String>, Stop> {
        let client = self.driver.client;
        // An agent repeats a status until it is acknowledged, even after a teardown.
        self.catch_up()?;
        self.acknowledge(|_| true)?;
        for me in self.those(|it| it.id.is_some()) {
            self.operate(OperatorCall::Teardown(me))?;
            self.framework(me).hang_up();
        }
        // One that the trace could not set either is refused here too.
        restorations.iter().try_for_each(|call| post(client, "/api/v1", &[], call).map(drop))?;
        for call in self.driver.script.operator_calls() {
            if let OperatorCall::DeactivateAgent(agent) = call {
                self.operate(OperatorCall::ReactivateAgent(*agent))?;
            }
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            let (left, can_go_on) = self.undo_operations(client)?;
            if !can_go_on || Instant::now() > deadline {
                return Ok(left);
            }
            std::thread::sleep(LOOK_AGAIN);
        }
    }

    /// Takes one layer off each volume and reservation that it has made. Returns what was still
    /// there, and whether another round can change that.
    fn undo_operations(&mut self, client: &Client) -> Result<(Vec<String>, bool), Stop> {
        let is_own = |id: &String| self.frameworks.values().any(|it| it.id.as_ref() == Some(id));
        let mut left = Vec::from_iter(
            survey::frameworks(client)?
                .into_iter()
                .filter(|it| is_own(&it.id))
                .map(|it| format!("the framework {}", it.id)),
        );
        let (mut can_go_on, live, mut calls) =
            (!left.is_empty(), survey::agents(client)?, Vec::new());
        for (&agent, place) in &self.fit.agents {
            let Some(now) = live.iter().find(|it| it.id == place.id) else {
                left.push(format!("the removal of the agent {}", place.id));
                continue;
            };
            let made = now
                .total
                .non_revocable()
                .saturating_sub(&place.initial)
                .filter(|it| self.may_have_made(it));
            for resource in &made {
                let resources = Resources::from(resource.clone());
                if resource.is_volume() {
                    calls.push(apply(agent, Operation::Destroy { volumes: resources }));
                } else if resource.is_dynamically_reserved() {
                    calls.push(apply(agent, Operation::Unreserve { resources }));
                }
            }
            left.extend((!made.is_empty()).then(|| format!("{made} on the agent {}", place.id)));
            // Its tasks may take a while to end.
            can_go_on |= now.is_active && !now.free.covers(&place.free.intersection(&now.total));
        }
        can_go_on |= !calls.is_empty();
        calls.into_iter().try_for_each(|call| self.operate(call).map(drop))?;
        Ok((left, can_go_on))
    }

    /// Others may be at work on the same agent.
    fn may_have_made(&self, resource: &Resource) -> bool {
        match (resource.volume_id(), resource.reservation_role()) {
            (Some(id), _) => id.starts_with(&self.fit.prefix),
            (None, Some(role)) => self.operations().any(|it| {
                matches!(it, Operation::Reserve { resources, .. }
                    if resources.iter().any(|it| it.reservation_role() == Some(role)))
            }),
            (None, None) => true,
        }
    }
}

fn apply(agent: AgentId, operation: Operation) -> OperatorCall {
    OperatorCall::Apply { agent, operation, principal: None }
}
