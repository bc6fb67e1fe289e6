//! Calls that no correct framework makes. The master must refuse them and keep its books.

use itertools::Itertools;
use reckon_protocol::allocator::Allocation;
use reckon_protocol::ids::{AgentId, OfferId};
use reckon_protocol::messages::{FrameworkCall, Request};
use reckon_protocol::resources::{Operation, Pool, Reservation, Resources};
use reckon_protocol::role::Role;

use crate::actors::menu::stranger;
use crate::{Framework, Scenario};

/// `number` and the one after it are used by no other launch or operation.
pub(super) fn calls(scenario: &Scenario, state: &Framework, number: u64) -> Vec<FrameworkCall> {
    let launch = |launch: u64, agent, resources: &Resources| Request::Launch {
        task: format!("task-{launch}").as_str().into(),
        launch,
        agent,
        resources: resources.clone(),
        payload: "".into(),
        executor: None,
    };
    let reserve = |resources: &Resources, role: &Role| {
        let reservation = Reservation::dynamic(role.clone());
        let resources = resources.map(|it| it.with_reservation(reservation.clone())).ok()?;
        let operation = Operation::Reserve { resources, source: None };
        let feedback = Some(format!("operation-{number}").as_str().into());
        Some(Request::Apply { serial: number, feedback, operation })
    };
    let stranger = stranger();
    let mut accepts: Vec<(Vec<OfferId>, Vec<Request>)> = Vec::new();
    for (&id, Allocation { role, resources, .. }) in state.offers.iter() {
        let (agent, double) = (id.agent, together([resources, resources]));
        let elsewhere = AgentId(agent.0 % scenario.agents.len() as u64 + 1);
        accepts.extend([
            (vec![id], vec![launch(number, agent, &double)]),
            (vec![id], vec![launch(number, agent, &Resources::new())]),
            (
                vec![id],
                vec![launch(number, agent, resources), launch(number + 1, agent, resources)],
            ),
            (vec![id, id], vec![launch(number, agent, &double)]),
        ]);
        accepts.extend(
            (elsewhere != agent).then(|| (vec![id], vec![launch(number, elsewhere, resources)])),
        );
        let reservations = [reserve(&double, role), reserve(resources, &stranger)];
        accepts.extend(reservations.into_iter().flatten().map(|request| (vec![id], vec![request])));
        let is_foreign = |it: &(&OfferId, &Allocation)| it.0.agent != agent || it.1.role != *role;
        for (&other, offer) in state.offers.iter().filter(is_foreign) {
            let both = together([resources, &offer.resources]);
            accepts.push((vec![id, other], vec![launch(number, agent, &both)]));
        }
    }
    let accept = |(offers, requests)| FrameworkCall::Accept { offers, requests, filter: None };
    let mut calls: Vec<_> = accepts.into_iter().map(accept).collect();
    calls.push(FrameworkCall::Suppress([stranger].into()));
    calls.extend(early_acknowledgements(scenario, state));
    calls
}

/// Of each operation whose end it has not heard of, towards each agent and in each pool that it might be in.
fn early_acknowledgements(scenario: &Scenario, state: &Framework) -> Vec<FrameworkCall> {
    let mut calls = Vec::new();
    for ((name, serial), _) in state.history.operations.iter() {
        let Some(&agent) = state.operations.get(name) else { continue };
        let provided = scenario.agent(agent).providers.iter().flat_map(Resources::pools);
        let agents = (1..=scenario.agents.len() as u64).map(AgentId);
        for (pool, agent) in provided.chain([Pool::Default]).cartesian_product(agents) {
            calls.push(FrameworkCall::AcknowledgeOperation { agent, serial: *serial, pool });
        }
    }
    calls
}

fn together(parts: [&Resources; 2]) -> Resources {
    Resources::sum(parts.into_iter().flatten().cloned()).unwrap_or_default()
}
