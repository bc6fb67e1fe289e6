//! Every call that a framework may make of its own accord.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use itertools::Itertools;
use reckon_protocol::allocator::Profile;
use reckon_protocol::ids::{AgentId, FrameworkId, OfferId};
use reckon_protocol::messages::{ExecutorInfo, FrameworkCall, Request};
use reckon_protocol::resources::{Caller, Resources};
use reckon_protocol::role::Role;
use reckon_search::Choice;
use strum::IntoEnumIterator;

use super::forms;
use crate::actors::builder::unfair;
use crate::actors::menu::{self, Client, Menu};
use crate::{
    Budget, Budgets, Framework, FrameworkSpec, Message, OperationBudget, Presence, Scenario,
};

/// The model has no clock, so the length means nothing: a filter may expire at any step, or never.
const FILTER: Duration = Duration::from_secs(3600);

/// An executor's launch is numbered this far beyond that of its first task.
const EXECUTOR_LAUNCHES: u64 = 1000;

const LAUNCHES: [Budget; 3] = [Budget::Launch, Budget::Relaunch, Budget::ExecutorLaunch];

pub(crate) fn choices(
    scenario: &Scenario,
    id: FrameworkId,
    state: &Framework,
) -> Vec<Choice<Message>> {
    let spec = scenario.framework(id);
    let mut inputs = Vec::new();
    if state.presence == Presence::Subscribed {
        let chooser = Chooser { scenario, spec, id, state };
        inputs.extend(chooser.calls().into_iter().map(Message::Decide));
    }
    for budget in state.may.unspent() {
        let calls = forms::calls(budget, scenario, id, state).into_iter();
        inputs.extend(calls.map(|call| Message::Venture(budget, call)));
    }
    let may_fail_over = state.may.allow(Budget::Failover) && state.presence != Presence::Left;
    inputs.extend(may_fail_over.then_some(Message::FailOver));
    inputs.into_iter().map(unfair).collect()
}

struct Chooser<'a> {
    scenario: &'a Scenario,
    spec: &'a FrameworkSpec,
    id: FrameworkId,
    state: &'a Framework,
}

/// An ACCEPT that is being put together.
#[derive(Clone)]
struct Plan<'a> {
    agent: AgentId,
    role: &'a Role,
    requests: Vec<Request>,
    /// What the framework expects the requests to leave.
    rest: Resources,
    may: Budgets,
}

impl Chooser<'_> {
    fn calls(&self) -> Vec<FrameworkCall> {
        let Framework { may, offers, tasks, history, .. } = self.state;
        let profile = &history.profile;
        let mut calls = Vec::new();
        for filter in
            [None, Some(FILTER)].into_iter().take(1 + usize::from(may.allow(Budget::Filter)))
        {
            let decline = |&offer| FrameworkCall::Decline { offers: vec![offer], filter };
            calls.extend(offers.keys().map(decline));
            let accept = |(offers, requests)| FrameworkCall::Accept { offers, requests, filter };
            calls.extend(self.accepts().into_iter().map(accept));
        }
        if may.allow(Budget::Kill) {
            for (name, launched) in tasks.iter() {
                calls.push(FrameworkCall::Kill { task: name.clone(), agent: Some(launched.agent) });
            }
        }
        let agents = history.tasks.values().map(|entry| entry.agent).unique();
        let names = (1..=history.tasks.len() as u64).flat_map(|launch| self.executors(launch));
        for (agent, name) in agents.cartesian_product(Vec::from_iter(names.map(|it| it.0).unique()))
        {
            let executor = || name.into();
            let shutdown = || FrameworkCall::Shutdown { agent, executor: executor() };
            let message =
                || FrameworkCall::Message { agent, executor: executor(), data: "".into() };
            calls.extend(may.allow(Budget::Shutdown).then(shutdown));
            calls.extend(may.allow(Budget::Message).then(message));
        }
        if may.allow(Budget::Suppress) {
            let active: Vec<_> = profile.roles.difference(&profile.suppressed).cloned().collect();
            calls.extend(subsets(&active).map(BTreeSet::from_iter).map(FrameworkCall::Suppress));
        }
        if !history.filtered.is_empty() || !profile.suppressed.is_empty() {
            calls.push(FrameworkCall::Revive(BTreeSet::new()));
        }
        if may.allow(Budget::ChangeRoles) {
            calls.extend(self.other_profiles().into_iter().map(FrameworkCall::UpdateFramework));
        }
        if may.allow(Budget::Reconcile) {
            calls.extend([FrameworkCall::ReconcileAllTasks, FrameworkCall::ReconcileAllOperations]);
        }
        calls.extend(may.allow(Budget::Teardown).then_some(FrameworkCall::Teardown));
        calls
    }

    fn other_profiles(&self) -> Vec<Profile> {
        let now = &self.state.history.profile;
        let all = Vec::from_iter(self.spec.roles.iter().cloned());
        let others = subsets(&all).map(BTreeSet::from_iter).filter(|roles| *roles != now.roles);
        let with = |roles| Profile { suppressed: &now.suppressed & &roles, roles, ..now.clone() };
        others.map(with).collect()
    }

    /// For every set of offers from one agent to one role, every list of requests.
    fn accepts(&self) -> Vec<(Vec<OfferId>, Vec<Request>)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (&id, offer) in self.state.offers.iter() {
            groups.entry((id.agent, &offer.role)).or_default().push((id, &offer.resources));
        }
        let mut accepts = Vec::new();
        for ((agent, role), group) in groups {
            for chosen in subsets(&group) {
                let (offers, parts): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
                let Ok(rest) = Resources::sum(parts.into_iter().flatten().cloned()) else {
                    continue;
                };
                let may = self.state.may.clone();
                let lists = self.lists(Plan { agent, role, requests: Vec::new(), rest, may });
                accepts.extend(lists.into_iter().map(|requests| (offers.clone(), requests)));
            }
        }
        accepts
    }

    /// Each with feedback on none of its operations, and on all of them.
    fn lists(&self, empty: Plan) -> Vec<Vec<Request>> {
        let (mut plans, mut lists) = (vec![empty], Vec::new());
        for _ in 0..self.scenario.bounds.requests {
            plans = plans.iter().flat_map(|plan| self.extensions(plan)).collect();
            for plan in &plans {
                lists.push(plan.requests.clone());
                lists.push(plan.requests.iter().cloned().map(with_feedback).collect());
            }
        }
        lists.dedup();
        lists
    }

    fn extensions<'a>(&self, plan: &Plan<'a>) -> Vec<Plan<'a>> {
        let requests = plan.may.unspent().flat_map(|budget| self.requests(plan, budget));
        requests.map(|request| plan.clone().followed_by(request)).collect()
    }

    /// Ids are numbered by the budget spent. Only a relaunch uses a name twice.
    fn requests(&self, plan: &Plan, budget: Budget) -> Vec<Request> {
        let spent =
            |budget: &Budget| u64::from(self.spec.may.left(*budget) - plan.may.left(*budget));
        let next = |budgets: &[Budget]| 1 + budgets.iter().map(spent).sum::<u64>();
        let menu = Menu { available: &plan.rest, unit: &self.scenario.unit };
        if LAUNCHES.contains(&budget) {
            return self.launches(budget, next(&LAUNCHES), plan.agent, &menu);
        }
        let Budget::Operation(budget) = budget else { return Vec::new() };
        let may_share = self.spec.capabilities.shared;
        let caller = Caller {
            role: Some(plan.role.clone()),
            principal: self.state.principal.clone(),
            may_share,
        };
        let creates =
            [OperationBudget::Create, OperationBudget::CreateShared].map(Budget::Operation);
        let volume = format!("volume-{}-{}", self.id.0, next(&creates));
        let roles = std::slice::from_ref(plan.role);
        let operations =
            menu.operations(budget, &Client { caller: &caller, roles, volume: &volume });
        let serial = next(&Vec::from_iter(OperationBudget::iter().map(Budget::Operation)));
        let request = |operation| Request::Apply { serial, feedback: None, operation };
        operations.into_iter().map(request).collect()
    }

    /// Names and digests. Beside the usual one, a launch may describe that otherwise, or bring an
    /// executor with the name of an earlier task or a later command.
    fn executors(&self, launch: u64) -> Vec<(&'static str, u64)> {
        let mut forms = vec![("executor", 0)];
        if launch > 1 {
            forms.extend([("executor", 1), ("task-1", 0)]);
        } else if self.spec.may.allow(Budget::Launch) {
            forms.push(("task-2", 0));
        }
        forms
    }

    /// A relaunch has an executor if the framework launches with one.
    fn launches(&self, budget: Budget, launch: u64, agent: AgentId, menu: &Menu) -> Vec<Request> {
        let is_again = budget == Budget::Relaunch;
        let named = if is_again { 1..launch.min(2) } else { launch..launch + 1 };
        let has_executor = budget != Budget::Launch && self.spec.may.allow(Budget::ExecutorLaunch);
        let forms = self.executors(if is_again { 1 } else { launch });
        let with_executor = |((task, resources), (name, digest)): ((_, _), (&str, u64))| {
            let (name, launch) = (name.into(), EXECUTOR_LAUNCHES + launch);
            (task, Some(ExecutorInfo { name, launch, resources, payload: "".into(), digest }))
        };
        let sizes: Vec<_> = match has_executor {
            true => menu
                .executor_launches()
                .into_iter()
                .cartesian_product(forms)
                .map(with_executor)
                .collect(),
            false => menu.launches().into_iter().map(|task| (task, None)).collect(),
        };
        let request = |(number, (resources, executor))| {
            let task = format!("task-{number}").as_str().into();
            Request::Launch { task, launch, agent, resources, payload: "".into(), executor }
        };
        named.cartesian_product(sizes).map(request).collect()
    }
}

impl Plan<'_> {
    fn followed_by(mut self, request: Request) -> Self {
        let (consumed, converted) = match &request {
            // Any number of tasks can use one copy of a shared volume. An executor may take nothing,
            // since it may run already.
            Request::Launch { resources, .. } => (resources.unshared(), Resources::new()),
            Request::Apply { operation, .. } => (
                operation.consumed().unwrap_or_default(),
                operation.conversion().unwrap_or_default().converted,
            ),
        };
        self.rest = self.rest.saturating_sub(&consumed);
        self.rest.add(&converted).expect("a conversion keeps the amounts");
        self.may.spend(budget_of(&request));
        self.requests.push(request);
        self
    }
}

pub(super) fn budget_of(request: &Request) -> Budget {
    match request {
        Request::Launch { task, launch, .. } if task.as_str() != format!("task-{launch}") => {
            Budget::Relaunch
        }
        Request::Launch { executor: None, .. } => Budget::Launch,
        Request::Launch { executor: Some(_), .. } => Budget::ExecutorLaunch,
        Request::Apply { operation, .. } => Budget::Operation(menu::budget_of(operation)),
    }
}

fn with_feedback(mut request: Request) -> Request {
    if let Request::Apply { serial, feedback, .. } = &mut request {
        *feedback = Some(format!("operation-{serial}").as_str().into());
    }
    request
}

/// All but the empty one.
fn subsets<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    (1..1_usize << items.len()).map(|members| {
        let chosen = items.iter().enumerate().filter(|(index, _)| members >> index & 1 == 1);
        chosen.map(|(_, item)| item.clone()).collect()
    })
}
