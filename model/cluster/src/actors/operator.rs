//! The operator, who reads the master's view of the agents and then calls it.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::{Itertools, iproduct};
use reckon_protocol::allocator::Weight;
use reckon_protocol::ids::FrameworkId;
use reckon_protocol::master::OperatorCall;
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::{Amount, Caller, Resource};
use reckon_protocol::role::Role;
use strum::IntoEnumIterator;

use super::menu::{self, Client, Menu, NO_AGENT, stranger};
use crate::{Budget, Cluster, MasterHost, OperationBudget, OperatorBudget, Scenario};

const ANY_CALL: Budget = Budget::Operator(OperatorBudget::AnyCall);

pub(super) fn calls(cluster: &Cluster, host: &MasterHost) -> Vec<OperatorCall> {
    let others = host.operator.allow(ANY_CALL).then(|| every_form(cluster, host));
    ordinary_calls(cluster, host).into_iter().chain(others.into_iter().flatten()).unique().collect()
}

pub(super) fn price(cluster: &Cluster, host: &MasterHost, call: &OperatorCall) -> Budget {
    let is_ordinary =
        !host.operator.allow(ANY_CALL) || ordinary_calls(cluster, host).contains(call);
    if is_ordinary { budget_of(call) } else { ANY_CALL }
}

fn ordinary_calls(cluster: &Cluster, host: &MasterHost) -> Vec<OperatorCall> {
    let (scenario, registry) = (&cluster.scenario, &host.master.registry);
    let members = || registry.agents.keys().copied().filter(|&agent| registry.is_member(agent));
    let of_budget = |budget| match budget {
        OperatorBudget::RemoveAgent => members().map(OperatorCall::RemoveAgent).collect(),
        OperatorBudget::DeactivateAgent => members().map(OperatorCall::DeactivateAgent).collect(),
        OperatorBudget::ReactivateAgent => {
            registry.deactivated.iter().copied().map(OperatorCall::ReactivateAgent).collect()
        }
        OperatorBudget::Teardown => {
            host.master.frameworks.keys().copied().map(OperatorCall::Teardown).collect()
        }
        OperatorBudget::AnyCall => Vec::new(),
        OperatorBudget::SetQuota => quota_changes(scenario, host),
        OperatorBudget::SetWeight => weight_changes(scenario, host),
    };
    let kinds = OperationBudget::iter().filter(|&it| host.operator.allow(Budget::Operation(it)));
    let others = OperatorBudget::iter().filter(|&it| host.operator.allow(Budget::Operator(it)));
    kinds.flat_map(|it| operations(scenario, host, it)).chain(others.flat_map(of_budget)).collect()
}

fn budget_of(call: &OperatorCall) -> Budget {
    match call {
        OperatorCall::Apply { operation, .. } => Budget::Operation(menu::budget_of(operation)),
        OperatorCall::RemoveAgent(_) => Budget::Operator(OperatorBudget::RemoveAgent),
        OperatorCall::SetQuota { .. } => Budget::Operator(OperatorBudget::SetQuota),
        OperatorCall::Teardown(_) => Budget::Operator(OperatorBudget::Teardown),
        OperatorCall::SetWeight(..) => Budget::Operator(OperatorBudget::SetWeight),
        OperatorCall::DeactivateAgent(_) => Budget::Operator(OperatorBudget::DeactivateAgent),
        OperatorCall::ReactivateAgent(_) => Budget::Operator(OperatorBudget::ReactivateAgent),
    }
}

/// Each call, valid or not: about any agent, framework or role or an unknown one, with a principal or
/// none, and with values that are new, the same, zero or too large.
fn every_form(cluster: &Cluster, host: &MasterHost) -> Vec<OperatorCall> {
    use OperatorCall::*;

    let scenario = &cluster.scenario;
    let roles = Vec::from_iter(roles(scenario).into_iter().chain([stranger(), Role::any()]));
    let mut calls =
        Vec::from_iter(cluster.layout.frameworks().chain([FrameworkId(0)]).map(Teardown));
    for agent in cluster.layout.agents().chain([NO_AGENT]) {
        calls.extend([RemoveAgent(agent), DeactivateAgent(agent), ReactivateAgent(agent)]);
        let view = host.master.agents.get(&agent).map(|record| &record.view);
        let menu =
            Menu { available: view.unwrap_or(&scenario.agents[0].resources), unit: &scenario.unit };
        for principal in [None, Some(Arc::from("operator"))] {
            let caller = Caller { principal: principal.clone(), ..Caller::default() };
            let forms =
                menu.every_form(&Client { caller: &caller, roles: &roles, volume: "volume-0-1" });
            calls.extend(forms.into_iter().map(|operation| Apply {
                agent,
                operation,
                principal: principal.clone(),
            }));
        }
    }
    let sizes = [0, 1, 1000].map(|size| [("cpus", Amount::whole(size))].into_iter());
    for role in roles {
        calls.extend([0, 1, 2].map(|times| SetWeight(role.clone(), Weight(times * Weight::ONE.0))));
        let limits = sizes.iter().map(|it| it.clone().collect()).chain([Default::default()]);
        for (guarantees, limits, force) in iproduct!(&sizes, limits, [false, true]) {
            let quota = Quota { guarantees: guarantees.clone().collect(), limits };
            calls.push(SetQuota { role: role.clone(), quota, force });
        }
    }
    calls
}

/// On anything in the view, be it free, offered or in use.
fn operations(
    scenario: &Scenario,
    host: &MasterHost,
    budget: OperationBudget,
) -> Vec<OperatorCall> {
    let create = Budget::Operation(OperationBudget::Create);
    let created = scenario.operator.left(create) - host.operator.left(create);
    let volume = format!("volume-0-{}", created + 1);
    let roles = Vec::from_iter(roles(scenario));
    let client = Client { caller: &Caller::default(), roles: &roles, volume: &volume };
    let mut calls = Vec::new();
    for (&agent, record) in host.master.agents.iter() {
        let menu = Menu { available: &record.view, unit: &scenario.unit };
        let apply = |operation| OperatorCall::Apply { agent, operation, principal: None };
        calls.extend(menu.operations(budget, &client).into_iter().map(apply));
    }
    calls
}

/// For each top-level role: no quota, or a guarantee or a limit of one unit of one scalar.
fn quota_changes(scenario: &Scenario, host: &MasterHost) -> Vec<OperatorCall> {
    let totals = scenario.agents.iter().flat_map(|it| it.providers.iter().chain([&it.resources]));
    let scalars = totals.flatten().filter(|resource| resource.amount().is_some());
    let mut quotas = vec![Quota::default()];
    for name in scalars.map(Resource::name).collect::<BTreeSet<_>>() {
        let unit = Some(scenario.unit.get(name)).filter(|size| !size.is_zero());
        let one = || [(name, unit.unwrap_or(Amount::ONE))].into_iter();
        quotas.push(Quota { guarantees: one().collect(), ..Quota::default() });
        quotas.push(Quota { limits: one().collect(), ..Quota::default() });
    }
    let mut calls = Vec::new();
    for role in roles(scenario).iter().map(Role::top_level).collect::<BTreeSet<_>>() {
        let now = host.master.registry.quotas.get(&role).cloned().unwrap_or_default();
        let others = quotas.iter().filter(|&quota| *quota != now);
        let set = |quota| OperatorCall::SetQuota { role: role.clone(), quota, force: true };
        calls.extend(others.cloned().map(set));
    }
    calls
}

/// For each role: from a weight of 1 to 2, or from any other back to 1.
fn weight_changes(scenario: &Scenario, host: &MasterHost) -> Vec<OperatorCall> {
    let change = |role: Role| match host.master.registry.weights.get(&role) {
        None | Some(&Weight::ONE) => OperatorCall::SetWeight(role, Weight(2 * Weight::ONE.0)),
        Some(_) => OperatorCall::SetWeight(role, Weight::ONE),
    };
    roles(scenario).into_iter().map(change).collect()
}

/// The scenario's roles other than `*`. If it has none, the operator makes one up.
fn roles(scenario: &Scenario) -> BTreeSet<Role> {
    let named = scenario.frameworks.iter().flat_map(|it| &it.roles).chain(scenario.roles.keys());
    let mut roles: BTreeSet<_> = named.filter(|role| !role.is_any()).cloned().collect();
    if roles.is_empty() {
        roles.extend("other".parse::<Role>());
    }
    roles
}
