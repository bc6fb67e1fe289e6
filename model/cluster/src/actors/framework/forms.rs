//! The other forms that the API accepts of each call: each optional field given or not, each id
//! fresh, reused, unknown or another's, and each value new, the same or zero.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use reckon_protocol::allocator::{Allocation, Capabilities, Profile};
use reckon_protocol::ids::{AgentId, FrameworkId, Name, OfferId};
use reckon_protocol::messages::{FrameworkCall, Question, Request, Subject, TaskState};
use reckon_protocol::resources::{Amount, Caller, Pool, Quantities, Resources};

use super::blunders;
use crate::actors::menu::{Client, Menu, NO_AGENT, stranger};
use crate::{Budget, Framework, Presence, Scenario};

pub(super) fn calls(
    budget: Budget,
    scenario: &Scenario,
    id: FrameworkId,
    state: &Framework,
) -> Vec<FrameworkCall> {
    let given = &scenario.framework(id).may;
    let ventures = [Budget::Blunder, Budget::AnyAnswer, Budget::AnyOperation];
    let spent: u32 = ventures.iter().map(|&it| given.left(it) - state.may.left(it)).sum();
    // Beyond the numbers that the ordinary budgets can use.
    let number = given.sum() as u64 + 2 * u64::from(spent) + 1;
    let forms = Forms { scenario, id, state, number };
    match budget {
        Budget::AnySubscription => forms.subscriptions(),
        _ if state.presence != Presence::Subscribed => Vec::new(),
        Budget::Blunder => blunders::calls(scenario, state, number),
        Budget::AnyAnswer => forms.answers(),
        Budget::AnyOperation => forms.operations(),
        Budget::AnyKill => forms.kills(),
        Budget::AnyQuestion => forms.questions(),
        Budget::AnyAcknowledgement => forms.acknowledgements(),
        Budget::AnyRoles => forms.roles(),
        // These are on the ordinary menu, or are not a framework's.
        Budget::Launch
        | Budget::Relaunch
        | Budget::ExecutorLaunch
        | Budget::Shutdown
        | Budget::Message
        | Budget::Kill
        | Budget::Operation(_)
        | Budget::Filter
        | Budget::Suppress
        | Budget::ChangeRoles
        | Budget::Failover
        | Budget::Teardown
        | Budget::Reconcile
        | Budget::Operator(_)
        | Budget::Fault(_) => Vec::new(),
    }
}

struct Forms<'a> {
    scenario: &'a Scenario,
    id: FrameworkId,
    state: &'a Framework,
    number: u64,
}

impl Forms<'_> {
    /// ACCEPT and DECLINE of no offer, of all, of one twice, and of any other framework's, each with
    /// no request or a launch on all that it holds.
    fn answers(&self) -> Vec<FrameworkCall> {
        let own = Vec::from_iter(self.state.offers.keys().copied());
        let others = (1..=self.scenario.frameworks.len() as u64).map(FrameworkId);
        let foreign = iproduct!(self.agents(), others)
            .filter(|&(agent, framework)| framework != self.id || agent == NO_AGENT)
            .map(|(agent, framework)| OfferId { agent, framework, serial: 1 });
        let beside_own = foreign.map(|offer| [own.clone(), vec![offer]].concat());
        let lists = [Vec::new(), own.clone(), own.repeat(2)].into_iter().chain(beside_own).unique();
        let held = self.state.offers.values().flat_map(|offer| &offer.resources).cloned();
        let (resources, number) = (Resources::sum(held).unwrap_or_default(), self.number);
        let mut calls = Vec::new();
        for offers in lists {
            let mut requests = vec![Vec::new()];
            // Its history files a request under the first offer, and an agent that exists.
            if let Some(&OfferId { agent, .. }) = own.first().filter(|_| !offers.is_empty()) {
                let (task, resources) = (named("task", number), resources.clone());
                requests.push(vec![Request::Launch {
                    task,
                    launch: number,
                    agent,
                    resources,
                    payload: "".into(),
                    executor: None,
                }]);
            }
            calls.push(FrameworkCall::Decline { offers: offers.clone(), filter: None });
            let accept =
                |requests| FrameworkCall::Accept { offers: offers.clone(), requests, filter: None };
            calls.extend(requests.into_iter().map(accept));
        }
        calls
    }

    /// Valid or not, and with no id for feedback, a fresh one, or that of its first operation.
    fn operations(&self) -> Vec<FrameworkCall> {
        let volumes = [1, self.number].map(|number| format!("volume-{}-{number}", self.id.0));
        let names = [None, Some(named("operation", self.number)), Some(named("operation", 1))];
        let mut calls = Vec::new();
        for (&offer, Allocation { role, resources, .. }) in self.state.offers.iter() {
            let menu = Menu { available: resources, unit: &self.scenario.unit };
            let roles = [role.clone(), stranger()];
            let forms = iproduct!(&volumes, [None, self.state.principal.clone()]).flat_map(
                |(volume, principal)| {
                    let caller = Caller { principal, ..Caller::default() };
                    menu.every_form(&Client { caller: &caller, roles: &roles, volume })
                },
            );
            for (operation, feedback) in iproduct!(Vec::from_iter(forms.unique()), names.clone()) {
                let requests = vec![Request::Apply { serial: self.number, feedback, operation }];
                calls.push(FrameworkCall::Accept { offers: vec![offer], requests, filter: None });
            }
        }
        calls
    }

    fn kills(&self) -> Vec<FrameworkCall> {
        iproduct!(self.tasks(), self.places())
            .map(|(task, agent)| FrameworkCall::Kill { task, agent })
            .collect()
    }

    fn questions(&self) -> Vec<FrameworkCall> {
        let operations = self.state.history.operations.keys().map(|(name, _)| name.clone());
        let operations = operations.chain([named("operation", 0)]).dedup().map(Subject::Operation);
        let subjects = self.tasks().into_iter().map(Subject::Task).chain(operations);
        let ask = |(subject, agent)| FrameworkCall::Reconcile(vec![Question { agent, subject }]);
        iproduct!(subjects, self.places()).map(ask).collect()
    }

    /// Of a status that it has heard, again and towards any agent, and of one that nobody has sent.
    fn acknowledgements(&self) -> Vec<FrameworkCall> {
        let history = &self.state.history;
        let heard =
            history.tasks.iter().filter(|(_, entry)| entry.status.state != TaskState::Staging);
        let heard = heard.flat_map(|(id, entry)| {
            [TaskState::Running, entry.status.state]
                .map(|state| (id.name.clone(), id.launch, state))
        });
        let tasks = heard.chain([(named("task", 0), 0, TaskState::Finished)]).dedup();
        let tasks = iproduct!(tasks, self.agents()).map(|((task, launch, state), agent)| {
            FrameworkCall::AcknowledgeTask { agent, task, launch, state }
        });
        let ended =
            history.operations.keys().filter(|(name, _)| !self.state.operations.contains_key(name));
        let serials = ended.map(|(_, serial)| *serial).chain([0]);
        let pools = [Pool::Default, Pool::Provider(crate::provider_id(1))];
        let operations = iproduct!(serials, self.agents(), pools).map(|(serial, agent, pool)| {
            FrameworkCall::AcknowledgeOperation { agent, serial, pool }
        });
        tasks.chain(operations).collect()
    }

    fn roles(&self) -> Vec<FrameworkCall> {
        let own = self.state.history.profile.roles.iter().cloned();
        let sets = own.chain([stranger()]).powerset().map(BTreeSet::from_iter);
        let calls = sets.flat_map(|roles| {
            [FrameworkCall::Suppress(roles.clone()), FrameworkCall::Revive(roles)]
        });
        calls.chain(self.profiles().into_iter().map(FrameworkCall::UpdateFramework)).collect()
    }

    /// On a new connection, even after it has left.
    fn subscriptions(&self) -> Vec<FrameworkCall> {
        let (profile, own) = (&self.state.history.profile, &self.state.principal);
        let others = [None, Some("stranger".into())].into_iter().filter(|it| it != own);
        let forms = others.map(|principal| (profile.clone(), principal));
        let forms = forms.chain(self.profiles().into_iter().map(|profile| (profile, own.clone())));
        forms.map(|(profile, principal)| FrameworkCall::Subscribe { profile, principal }).collect()
    }

    /// The same, and each with one field changed.
    fn profiles(&self) -> Vec<Profile> {
        let now = || self.state.history.profile.clone();
        let Profile { roles, capabilities: was, .. } = now();
        let capabilities = [
            Capabilities { shared: !was.shared, ..was },
            Capabilities { revocable: !was.revocable, ..was },
            Capabilities { refinement: !was.refinement, ..was },
        ];
        let size = Quantities::from_iter([("cpus", Amount::whole(2))]);
        let mut profiles = vec![
            now(),
            Profile { roles: BTreeSet::new(), ..now() },
            Profile { suppressed: &roles | &[stranger()].into(), ..now() },
            Profile {
                min_allocatable: roles
                    .iter()
                    .map(|role| (role.clone(), vec![size.clone()]))
                    .collect(),
                ..now()
            },
        ];
        profiles.extend(capabilities.map(|capabilities| Profile { capabilities, ..now() }));
        profiles
    }

    /// All that it has launched, and one that it never will: an answer could cross that launch. If it
    /// launches nothing, that is the name of another framework's first task.
    fn tasks(&self) -> Vec<Name> {
        let launched = self.state.history.tasks.keys().map(|id| id.name.clone());
        let may_launch = [Budget::Launch, Budget::ExecutorLaunch]
            .iter()
            .any(|&it| self.scenario.framework(self.id).may.allow(it));
        launched.chain([named("task", u64::from(!may_launch))]).unique().collect()
    }

    fn agents(&self) -> impl Iterator<Item = AgentId> + Clone {
        (1..=self.scenario.agents.len() as u64).map(AgentId).chain([NO_AGENT])
    }

    fn places(&self) -> impl Iterator<Item = Option<AgentId>> + Clone {
        self.agents().map(Some).chain([None])
    }
}

fn named(kind: &str, number: u64) -> Name {
    format!("{kind}-{number}").as_str().into()
}
