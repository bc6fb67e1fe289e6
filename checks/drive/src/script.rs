//! What clients must do to bring a trace about, in the order in which the master saw it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use reckon_cluster::{Actor, Cluster, Fault, Message};
use reckon_protocol::agent::{self, Exit};
use reckon_protocol::allocator::Allocation;
use reckon_protocol::ids::{AgentId, FrameworkId, OfferId, TaskId};
use reckon_protocol::master::{self, OperatorCall};
use reckon_protocol::messages::{FrameworkCall, FrameworkEvent, Question, Request, TaskState};
use reckon_search::{Part, State, Trace};

pub struct Script {
    pub moves: Vec<Move>,
    /// The tasks that end of themselves, each with its exit status.
    pub exits: BTreeMap<TaskId, i32>,
}

pub struct Move {
    /// Its position in the trace, from 0.
    pub step: usize,
    pub action: Action,
    /// The frameworks whose grants cross this call on their way from the allocator.
    pub racers: BTreeSet<FrameworkId>,
}

pub enum Action {
    Call(FrameworkId, FrameworkCall),
    Operate(OperatorCall),
    /// The master makes this offer.
    Offer(OfferId, Allocation),
    /// A task gets to this state, or beyond.
    Await(TaskId, TaskState),
    /// No client can bring it about. It may concern an agent.
    Outside(Option<AgentId>),
}

impl Script {
    pub fn of(cluster: &Cluster, trace: &Trace<Cluster>) -> Self {
        let mut script = Self { moves: Vec::new(), exits: BTreeMap::new() };
        // Each grant on its way to the master, and the move behind each call to the allocator.
        let (mut grants, mut unread) = (VecDeque::new(), VecDeque::new());
        for (step, transition) in trace.transitions.iter().enumerate() {
            for part in &transition.step.parts {
                if let Message::Grant { .. } = part.input {
                    grants.pop_front();
                } else if let Message::Call(_) = part.input {
                    unread.pop_front();
                } else if part.input == Message::Fault(Fault::Restart(Actor::Master)) {
                    (grants, unread) = Default::default();
                }
                let mut origin = None;
                for action in script.actions(cluster, trace.state(step), part) {
                    origin = action.can_race().then_some(script.moves.len());
                    let racers = grants.iter().copied().filter(|_| origin.is_some()).collect();
                    script.moves.push(Move { step, action, racers });
                }
                for (_, sent) in &part.sends {
                    if let Message::Call(_) = sent {
                        unread.push_back(origin);
                    } else if let Message::Grant { grant, .. } = sent {
                        grants.push_back(grant.allocation.framework);
                        for &at in unread.iter().flatten() {
                            script.moves[at].racers.insert(grant.allocation.framework);
                        }
                    }
                }
            }
        }
        script
    }

    pub fn has_race(&self) -> bool {
        self.moves.iter().any(|it| !it.racers.is_empty())
    }

    /// Whether a try leaves the cluster fit for another.
    pub fn can_be_undone(&self) -> bool {
        let converts_a_disk = |request: &Request| matches!(request, Request::Apply { operation, .. } if !operation.is_speculative());
        self.moves.iter().all(|it| match &it.action {
            Action::Outside(_) | Action::Operate(OperatorCall::RemoveAgent(_)) => false,
            Action::Call(_, FrameworkCall::Accept { requests, .. }) => {
                !requests.iter().any(converts_a_disk)
            }
            _ => true,
        })
    }

    /// The steps that no client can bring about.
    pub fn outside_steps(&self) -> impl Iterator<Item = usize> {
        self.moves.iter().filter(|it| matches!(it.action, Action::Outside(_))).map(|it| it.step)
    }

    pub fn operator_calls(&self) -> impl Iterator<Item = &OperatorCall> {
        self.moves.iter().filter_map(|it| match &it.action {
            Action::Operate(call) => Some(call),
            _ => None,
        })
    }

    fn actions(
        &mut self,
        cluster: &Cluster,
        before: &State<Cluster>,
        part: &Part<Message>,
    ) -> Vec<Action> {
        let (actor, node) = (cluster.layout.actor(part.node), &before.nodes[part.node.0]);
        let agent = |actor| match actor {
            Actor::Agent(agent) | Actor::Provider(agent, _) => Some(agent),
            _ => None,
        };
        let action = match &part.input {
            // A call on an old connection is discarded, and the API has no way to make one.
            Message::FromFramework { framework, session, call }
                if matches!(call, FrameworkCall::Subscribe { .. })
                    || node.master().master.framework_session(*framework) == Some(*session) =>
            {
                return split(call).into_iter().map(|it| Action::Call(*framework, it)).collect();
            }
            Message::Master(master::Input::FromOperator { call, .. }) => {
                Action::Operate(call.clone())
            }
            Message::Grant { .. } => {
                return part.sends.iter().filter_map(|it| offer(&it.1)).collect();
            }
            Message::Agent(agent::Input::TaskPrepared(task)) => {
                Action::Await(task.clone(), TaskState::Running)
            }
            Message::Agent(agent::Input::TaskExited(task, exit)) => {
                let record = node.agent().agent.stored.tasks.get(task);
                // A client can make an executor exit, but cannot keep it from starting.
                if node.agent().preparing.contains(task)
                    && record.is_some_and(|it| it.spec.is_executor() && it.status.state.is_live())
                {
                    return vec![Action::Outside(agent(actor))];
                }
                if let Exit::Code(code) = exit
                    && record.is_some_and(|it| it.stopping.is_none())
                {
                    self.exits.insert(task.clone(), *code);
                }
                Action::Await(task.clone(), TaskState::Finished)
            }
            Message::Fault(Fault::Unreachable(id)) if actor == Actor::Faults => {
                Action::Outside(Some(*id))
            }
            Message::Fault(fault) if actor == Actor::Faults => {
                Action::Outside(agent(fault.victim()))
            }
            // The client's executor is a plain command, which never subscribes.
            Message::Agent(agent::Input::Estimate(_) | agent::Input::ExecutorTimedOut(_))
            | Message::Executor(..) => Action::Outside(agent(actor)),
            Message::Master(master::Input::RemoveFramework(_)) => Action::Outside(None),
            _ => return Vec::new(),
        };
        vec![action]
    }
}

impl Action {
    /// Whether it can take away the grounds of a grant.
    fn can_race(&self) -> bool {
        use FrameworkCall::*;

        match self {
            Self::Call(_, Accept { requests, .. }) => !requests.is_empty(),
            Self::Call(_, UpdateFramework(_) | Suppress(_) | Teardown) | Self::Operate(_) => true,
            _ => false,
        }
    }
}

fn offer(sent: &Message) -> Option<Action> {
    let Message::ToFramework { event: FrameworkEvent::Offer { id, role, resources }, .. } = sent
    else {
        return None;
    };
    let (framework, role, resources) = (id.framework, role.clone(), resources.clone());
    Some(Action::Offer(*id, Allocation { framework, role, resources }))
}

/// The API asks about tasks and about operations in two calls.
fn split(call: &FrameworkCall) -> Vec<FrameworkCall> {
    let FrameworkCall::Reconcile(questions) = call else { return vec![call.clone()] };
    let kind = |it: &Question| std::mem::discriminant(&it.subject);
    let runs = questions.chunk_by(|a, b| kind(a) == kind(b));
    runs.map(|run| FrameworkCall::Reconcile(run.to_vec())).collect()
}
