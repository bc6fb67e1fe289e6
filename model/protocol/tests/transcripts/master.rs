//! The master's inputs.

use reckon_protocol::allocator::{Grant, Profile};
use reckon_protocol::ids::{Epoch, OfferId, Session, Version};
use reckon_protocol::master::{Effect, Input, Master, RegistryWrite};
use reckon_protocol::messages::{
    FrameworkCall, FromAgent, OperationState, OperationUpdate, Question, Reason, Registration,
    Request, Snapshot, Subject, TaskState,
};
use reckon_protocol::resources::Pool;

use crate::words::{
    AGENT, FRAMEWORK, allocation, number, operation, resources, role, state, tag, task, task_id,
};
use crate::{shown, step};

#[derive(Default)]
pub struct Host {
    master: Master,
    writes: Vec<RegistryWrite>,
    /// That of the agent's latest registration.
    session: Session,
    /// An ACCEPT names the offer of the latest grant.
    grants: u64,
}

impl Host {
    pub fn take(&mut self, words: &[&str]) -> Vec<String> {
        let input = match *words {
            ["failover"] => {
                self.master = Master::new(self.master.registry.clone());
                Input::Started
            }
            ["registry-written"] => Input::RegistryWritten(self.writes.remove(0)),
            ["allocator", "grants", size, epoch] => {
                self.grants += 1;
                let grant = Grant {
                    agent: AGENT,
                    epoch: Epoch(number(epoch)),
                    allocation: allocation(size),
                };
                Input::Grant { grant, serial: self.grants }
            }
            ["agent", "disconnects"] => Input::AgentClosed { agent: AGENT, session: self.session },
            ["agent", "times-out"] => Input::AgentTimedOut(AGENT),
            ["agent", ..] => {
                self.session.0 += u64::from(words[1] == "registers");
                Input::FromAgent {
                    agent: AGENT,
                    session: self.session,
                    message: from_agent(&words[1..]),
                }
            }
            ["framework", ..] => Input::FromFramework {
                framework: FRAMEWORK,
                session: Session(1),
                call: self.call(&words[1..]),
            },
            _ => panic!("{words:?} is no input"),
        };
        let effects = step(&mut self.master, input);
        for effect in &effects {
            if let Effect::WriteRegistry(write) = effect {
                self.writes.push(write.clone());
            }
        }
        effects.into_iter().map(shown).collect()
    }

    fn call(&self, words: &[&str]) -> FrameworkCall {
        let offers = vec![OfferId { agent: AGENT, framework: FRAMEWORK, serial: self.grants }];
        let accept =
            |request| FrameworkCall::Accept { offers, requests: vec![request], filter: None };
        let (task, agent) = (task_id().name, AGENT);
        match *words {
            ["subscribes"] => FrameworkCall::Subscribe {
                profile: Profile { roles: [role()].into(), ..Profile::default() },
                principal: None,
            },
            ["launches", size] => accept(Request::Launch {
                task,
                launch: 1,
                agent,
                resources: resources(size),
                payload: "".into(),
                executor: None,
            }),
            ["applies", kind, input] => accept(Request::Apply {
                serial: 1,
                feedback: Some("op".into()),
                operation: operation(kind, input),
            }),
            ["kills"] => FrameworkCall::Kill { task, agent: Some(agent) },
            ["acknowledges", name] => {
                FrameworkCall::AcknowledgeTask { agent, task, launch: 1, state: state(name) }
            }
            ["reconciles"] => FrameworkCall::Reconcile(vec![Question {
                agent: Some(agent),
                subject: Subject::Task(task),
            }]),
            _ => panic!("{words:?} is no call"),
        }
    }
}

fn from_agent(words: &[&str]) -> FromAgent {
    match *words {
        ["registers", total, version, ref running @ ..] => FromAgent::Register(Registration {
            behind: Default::default(),
            total: resources(total),
            target: resources(total),
            versions: vec![(Pool::Default, Version(number(version)))],
            tasks: running.iter().skip(1).map(|it| (task(it), TaskState::Running.into())).collect(),
            operations: Vec::new(),
        }),
        ["reports", total, version] => FromAgent::Report(vec![Snapshot {
            pool: Pool::Default,
            version: Version(number(version)),
            total: resources(total),
            operations: Vec::new(),
        }]),
        ["says", "OPERATION_DROPPED"] => FromAgent::OperationUpdate(OperationUpdate {
            tag: tag(Pool::Default),
            status: OperationState::Dropped.because(Reason::OldVersion),
        }),
        ["says", name, "latest", latest] => FromAgent::TaskUpdate {
            task: task_id(),
            status: state(name).into(),
            latest: state(latest).into(),
            is_executor: false,
        },
        ["says", name] => FromAgent::TaskUpdate {
            task: task_id(),
            status: state(name).into(),
            latest: state(name).into(),
            is_executor: false,
        },
        _ => panic!("{words:?} is no message"),
    }
}
