//! Makes the moves of a script.
//!
//! A master decides by itself who is offered what. To get the trace's offers, every framework stays
//! suppressed until its turn, and declines what it has no use for.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use reckon_protocol::allocator::{Allocation, Profile};
use reckon_protocol::ids::{AgentId, FrameworkId, Name, OfferId, TaskId};
use reckon_protocol::master::OperatorCall;
use reckon_protocol::messages::{FrameworkCall, OperationState, Request, TaskState};

use crate::clients::{Clients, PATIENCE};
use crate::framework::Framework;
use crate::race::Timing;
use crate::script::{Action, Move};
use crate::{Happening, Stop, survey};

/// Longer than Mesos's default interval between allocations, and than the grace of a killed task.
const OFFER_PATIENCE: Duration = Duration::from_secs(5);
const REVIVE_AGAIN: Duration = Duration::from_millis(100);

pub struct Player<'a, 'b> {
    pub clients: &'b mut Clients<'a>,
    pub timing: Timing,
    /// The live offer that stands for each of the trace's.
    pub offers: BTreeMap<OfferId, OfferId>,
    /// The step at which the last try parted. Its offer is not waited for at length again.
    pub parted_at: Option<usize>,
}

impl Player<'_, '_> {
    pub fn make(&mut self, next: &Move) -> Result<(), Stop> {
        match &next.action {
            Action::Call(me, call) => {
                let call = self.fitted(*me, call);
                self.await_status(*me, &call)?;
                self.at_its_moment(next, |clients| clients.call(*me, call))
            }
            Action::Operate(call) => {
                let call = self.clients.fit.operator_call(call);
                if let OperatorCall::RemoveAgent(_) = call {
                    self.forget_statuses()?;
                }
                self.at_its_moment(next, |clients| clients.operate(call).map(drop))
            }
            Action::Offer(id, offer) => self.obtain(next.step, *id, offer),
            Action::Await(task, state) => self.await_task(task, *state),
            Action::Outside(agent) => self.run_command(next.step, *agent),
        }
    }

    /// Gives every framework a turn at what is free, so that wrong books have their effect.
    pub fn offer_the_rest(&mut self) -> Result<(), Stop> {
        for me in self.clients.those(Framework::is_subscribed) {
            self.clients.call(me, FrameworkCall::Revive(BTreeSet::new()))?;
            self.clients.catch_up()?;
        }
        self.suppress_all()
    }

    pub fn suppress_all(&mut self) -> Result<(), Stop> {
        let open = self.clients.those(Framework::is_open);
        open.into_iter()
            .try_for_each(|me| self.clients.call(me, FrameworkCall::Suppress(BTreeSet::new())))
    }

    /// Gives back the offers on this agent, or on any of the trace's, that stand for none of the trace's.
    pub fn decline_strays(&mut self, agent: Option<AgentId>) -> Result<(), Stop> {
        self.suppress_all()?;
        self.clients.catch_up()?;
        for me in self.clients.those(Framework::is_subscribed) {
            let is_stray = |id: &OfferId| {
                agent.map_or(self.clients.fit.agents.contains_key(&id.agent), |it| it == id.agent)
                    && self.offers.values().all(|it| it != id)
            };
            let offers = Vec::from_iter(
                self.clients.frameworks[&me].offers.keys().copied().filter(is_stray),
            );
            if !offers.is_empty() {
                self.clients.call(me, FrameworkCall::Decline { offers, filter: None })?;
            }
        }
        Ok(())
    }

    fn obtain(&mut self, step: usize, id: OfferId, offer: &Allocation) -> Result<(), Stop> {
        let (me, agent, role) = (id.framework, id.agent, &offer.role);
        let patience = if self.parted_at == Some(step) { Duration::ZERO } else { OFFER_PATIENCE };
        let deadline = Instant::now() + patience;
        loop {
            let live = survey::agents(self.clients.driver.client)?;
            let place = self.clients.fit.agents.get_mut(&agent).expect("each agent has a place");
            let live = live.into_iter().find(|it| it.id == place.id);
            place.total = live.map(|it| it.total).unwrap_or_default();
            let wanted = self.clients.fit.resources(agent, &offer.resources);
            let taken = Vec::from_iter(self.offers.values().copied());
            let find = |clients: &Clients| {
                let mut held = clients.frameworks[&me].offers.iter();
                let suits = |(id, it): &(&OfferId, &Allocation)| {
                    id.agent == agent
                        && it.role == *role
                        && it.resources.contains(&wanted)
                        && !taken.contains(id)
                };
                held.find(suits).map(|(&id, _)| id)
            };
            // A provider's disk or an estimate may be yet to come. The agent's own are there at once.
            let own = wanted.filter(|it| it.provider().is_none() && !it.is_revocable());
            let framework = &self.clients.frameworks[&me];
            let is_possible = self.clients.fit.agents[&agent].total.contains(&own)
                && framework.is_subscribed()
                && framework.history.profile.roles.contains(role);
            // A race may have brought it already.
            self.clients.catch_up()?;
            if is_possible && find(self.clients).is_none() {
                self.decline_strays(Some(agent))?;
                self.clients.call(me, FrameworkCall::Revive([role.clone()].into()))?;
                self.clients.wait(REVIVE_AGAIN, |it| find(it).is_some())?;
            }
            if let Some(live) = find(self.clients) {
                self.offers.insert(id, live);
                return self.suppress_all();
            } else if !is_possible || Instant::now() > deadline {
                return Err(Stop::Parted(
                    step,
                    format!("the master does not offer {wanted} to {me} as {role}"),
                ));
            }
        }
    }

    /// A task's end is told only once its start is acknowledged.
    fn await_task(&mut self, task: &TaskId, state: TaskState) -> Result<(), Stop> {
        let has_reached = |clients: &Clients, state: TaskState| {
            let framework = &clients.frameworks[&task.framework];
            let has = |heard: TaskState| !heard.is_live() || heard == state;
            let reported = framework.receipts.iter().any(|it| {
                matches!(it.call, FrameworkCall::AcknowledgeTask { launch, state, .. } if launch == task.launch && has(state))
            });
            reported
                || !framework.is_subscribed()
                || framework.history.tasks.get(task).is_none_or(|it| has(it.status.state))
        };
        self.clients.wait(PATIENCE, |it| has_reached(it, TaskState::Running))?;
        if state != TaskState::Running {
            self.clients.acknowledge(|it| {
                matches!(it.call, FrameworkCall::AcknowledgeTask { state: TaskState::Running, .. })
            })?;
            self.clients.wait(PATIENCE, |it| has_reached(it, state))?;
        }
        Ok(())
    }

    /// An acknowledgement needs the `uuid` of its status.
    fn await_status(&mut self, me: FrameworkId, call: &FrameworkCall) -> Result<(), Stop> {
        if let FrameworkCall::AcknowledgeTask { task, launch, state, .. } = call {
            return self.await_task(
                &TaskId { framework: me, name: task.clone(), launch: *launch },
                *state,
            );
        }
        let FrameworkCall::AcknowledgeOperation { serial, .. } = call else { return Ok(()) };
        let has_ended = |clients: &Clients| {
            let framework = &clients.frameworks[&me];
            let mut asked = framework.history.operations.iter().filter(|(key, _)| key.1 == *serial);
            !framework.is_subscribed() || asked.all(|(_, it)| it.state != OperationState::Pending)
        };
        self.clients.wait(PATIENCE, has_ended).map(drop)
    }

    /// The master may lose its record of an operation now, and then takes its id again by right.
    fn forget_statuses(&mut self) -> Result<(), Stop> {
        self.clients.catch_up()?;
        self.clients.may_forget = true;
        Ok(())
    }

    fn run_command(&mut self, step: usize, agent: Option<AgentId>) -> Result<(), Stop> {
        self.forget_statuses()?;
        let driver = self.clients.driver;
        let text = &driver.commands[&step];
        let agent = agent.and_then(|it| self.clients.fit.agents.get(&it)).map_or("", |it| &it.id);
        let mut command = Command::new("sh");
        command
            .args(["-c", text])
            .env("AGENT_ID", agent)
            .stdin(Stdio::null())
            .stdout(std::io::stderr());
        let status = command.status();
        self.clients.step = Some(step);
        self.clients.note(Happening::Runs(text.clone()));
        // Whatever it has done to the master is no fault of the master's.
        driver.forget_master();
        match status {
            Ok(status) if status.success() => driver.await_master(),
            Ok(status) => Err(Stop::Failed(format!("`{text}` ended with {status}"))),
            Err(error) => Err(Stop::Failed(format!("`{text}` cannot be run: {error}"))),
        }
    }

    /// The call of the trace, with the live cluster's offers and amounts.
    fn fitted(&self, me: FrameworkId, call: &FrameworkCall) -> FrameworkCall {
        let (fit, mut call) = (&*self.clients.fit, call.clone());
        let first = |offers: &[OfferId]| offers.first().map_or(AgentId(1), |it| it.agent);
        match &mut call {
            FrameworkCall::Subscribe { profile, principal } => {
                *principal = fit.principal.clone().or(principal.take());
                profile.suppressed = profile.roles.clone();
                self.fit_profile(profile);
            }
            FrameworkCall::UpdateFramework(profile) => self.fit_profile(profile),
            FrameworkCall::Accept { offers, requests, .. } => {
                requests.iter_mut().for_each(|it| self.fit_request(me, first(offers), it));
            }
            FrameworkCall::AcknowledgeOperation { agent, pool, .. } => {
                *pool = fit.pool(*agent, pool)
            }
            _ => {}
        }
        if let FrameworkCall::Accept { offers, .. } | FrameworkCall::Decline { offers, .. } =
            &mut call
        {
            for id in offers {
                *id = self.offers.get(id).copied().unwrap_or(OfferId { serial: 0, ..*id });
            }
        }
        call
    }

    /// Each role gets the scenario's minimum size in place of the master's, which would hold back
    /// a disk that comes alone.
    fn fit_profile(&self, profile: &mut Profile) {
        let general = &self.clients.driver.cluster.scenario.min_allocatable;
        for role in &profile.roles {
            let sizes =
                profile.min_allocatable.entry(role.clone()).or_insert_with(|| general.clone());
            sizes.iter_mut().for_each(|size| *size = self.clients.fit.quantities(size));
        }
    }

    fn fit_request(&self, framework: FrameworkId, agent: AgentId, request: &mut Request) {
        let fit = &*self.clients.fit;
        match request {
            Request::Launch { task, launch, resources, payload, executor, .. } => {
                let command = |name: &Name, launch| {
                    let id = TaskId { framework, name: name.clone(), launch };
                    match self.clients.driver.script.exits.get(&id) {
                        Some(code) => format!("sleep 0.2; exit {code}").into(),
                        None => "exec sleep 600".into(),
                    }
                };
                (*resources, *payload) = (fit.resources(agent, resources), command(task, *launch));
                if let Some(it) = executor {
                    (it.resources, it.payload) =
                        (fit.resources(agent, &it.resources), command(&it.name, it.launch));
                }
            }
            Request::Apply { operation, .. } => *operation = fit.operation(agent, operation),
        }
    }
}
