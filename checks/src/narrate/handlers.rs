//! Which function took a step.

mod source;

use std::fmt::Debug;
use std::sync::LazyLock;

use include_dir::Dir;
use reckon_cluster::{
    Actor, Cluster, ExecutorMove, Fault, Message, Node, Supervision, provider_id,
};
use reckon_protocol::{agent, allocator, master, provider};
use reckon_search::{Part, State, Step};

use crate::transcript::Handler;
use source::{Method, Methods};

/// A type whose methods take steps.
pub struct Receiver {
    name: &'static str,
    methods: Methods,
}

pub static MASTER: LazyLock<Receiver> = LazyLock::new(|| Receiver::in_protocol("Master"));
pub static ALLOCATOR: LazyLock<Receiver> = LazyLock::new(|| Receiver::in_protocol("Allocator"));
pub static AGENT: LazyLock<Receiver> = LazyLock::new(|| Receiver::in_protocol("Agent"));
pub static PROVIDER: LazyLock<Receiver> = LazyLock::new(|| Receiver::in_protocol("Provider"));
// A framework is no part of the protocol, and some news never gets past an agent's host.
static FRAMEWORK: LazyLock<Receiver> = LazyLock::new(|| Receiver::in_model("actors/framework"));
static AGENT_HOST: LazyLock<Receiver> = LazyLock::new(|| Receiver::in_model("actors/agent"));

impl Receiver {
    fn in_protocol(name: &'static str) -> Self {
        let files = files(&reckon_protocol::SOURCE, "model/protocol/src");
        Self { name, methods: Methods::of(name, files.into_iter()) }
    }

    fn in_model(module: &str) -> Self {
        let files = files(&reckon_cluster::SOURCE, "model/cluster/src").into_iter();
        let methods = Methods::of("Run", files.filter(|(path, _)| path.contains(module)));
        Self { name: "Run", methods }
    }

    pub fn handler(&self, input: &impl Debug, outcomes: &[&str]) -> Option<Handler> {
        self.methods.handler(&format!("{input:?}"), outcomes).map(|method| self.describe(method))
    }

    fn named(&self, name: &str) -> Option<Handler> {
        self.methods.named(name).map(|method| self.describe(method))
    }

    fn describe(&self, method: &Method) -> Handler {
        Handler { function: format!("{}::{}", self.name, method.name), file: method.file.clone() }
    }
}

fn files(folder: &'static Dir, root: &str) -> Vec<(String, &'static str)> {
    let own = folder.files().filter_map(|file| {
        Some((format!("{root}/{}", file.path().display()), file.contents_utf8()?))
    });
    own.chain(folder.dirs().flat_map(|folder| files(folder, root))).collect()
}

/// The first of those that ran within the step.
pub fn of(cluster: &Cluster, before: &State<Cluster>, step: &Step<Message>) -> Option<Handler> {
    step.parts.iter().find_map(|part| of_part(cluster, &before.nodes[part.node.0], part))
}

fn of_part(cluster: &Cluster, node: &Node, part: &Part<Message>) -> Option<Handler> {
    let me = cluster.layout.actor(part.node);
    let outcomes = part.outcomes.iter().filter_map(|&number| cluster.outcome(number));
    let outcomes = &Vec::from_iter(outcomes.map(|outcome| outcome.variant));
    let master = |input: master::Input| MASTER.handler(&input, outcomes);
    let allocator = |input: allocator::Input| ALLOCATOR.handler(&input, outcomes);
    let agent = |input: agent::Input| AGENT.handler(&input, outcomes);
    let provider = |input: provider::Input| PROVIDER.handler(&input, outcomes);
    let closed = |peer| match (me, peer) {
        (Actor::Master, Actor::Agent(agent)) => {
            master(master::Input::AgentClosed { agent, session: Default::default() })
        }
        (Actor::Master, Actor::Framework(framework)) => {
            master(master::Input::FrameworkClosed { framework, session: Default::default() })
        }
        (Actor::Agent(_), Actor::Provider(_, number)) => {
            match node.agent().provider_sessions.contains_key(&provider_id(number)) {
                true => agent(agent::Input::ProviderClosed(provider_id(number))),
                false => AGENT_HOST.named("lose_provider"),
            }
        }
        (Actor::Agent(_), _) => agent(agent::Input::Connected),
        (Actor::Provider(..), _) => provider(provider::Input::Connected),
        _ => FRAMEWORK.named("subscribe"),
    };
    match part.input.clone() {
        Message::Master(input) => master(input),
        Message::Grant { grant, serial } => master(master::Input::Grant { grant, serial }),
        Message::FromAgent { agent, session, message } => {
            master(master::Input::FromAgent { agent, session, message })
        }
        Message::FromFramework { framework, session, call } => {
            master(master::Input::FromFramework { framework, session, call })
        }
        Message::Allocator(input) => allocator(input),
        Message::Call(counted) => allocator(allocator::Input::Call(counted.call)),
        Message::Cycle => {
            allocator(allocator::Input::Cycle { agents: Vec::new(), ties: Default::default() })
        }
        Message::Agent(agent::Input::TaskExited(task, _))
            if node.agent().processes.get(&task) == Some(&Supervision::Unwatched) =>
        {
            AGENT_HOST.named("own_event")
        }
        Message::Agent(input) => agent(input),
        Message::Executor(..) if outcomes.is_empty() => AGENT_HOST.named("let_executor_move"),
        Message::Executor(_, ExecutorMove::Subscribe { .. }) => AGENT.named("subscribe"),
        Message::Executor(..) => AGENT.named("take_update"),
        Message::ToAgent { message, .. } => agent(agent::Input::FromMaster(message)),
        Message::FromProvider { provider, message, .. } => {
            agent(agent::Input::FromProvider(provider, message))
        }
        Message::Provider(input) => provider(input),
        Message::ToProvider { message, .. } => provider(provider::Input::FromAgent(message)),
        Message::ToFramework { .. } => FRAMEWORK.named("hear"),
        Message::Decide(_) | Message::Venture(..) => FRAMEWORK.named("decide"),
        Message::FailOver => FRAMEWORK.named("fail_over"),
        Message::Closed { peer, .. } => closed(peer),

        Message::Fault(_) if me == Actor::Faults => None,
        Message::Fault(Fault::Unreachable(agent)) => master(master::Input::AgentTimedOut(agent)),
        Message::Fault(Fault::StrayTask(_)) => AGENT_HOST.named("get_stray_task"),
        Message::Fault(Fault::Disconnect { first, .. }) if first == me => closed(me.server()?),
        Message::Fault(Fault::Restart(Actor::Master)) => master(master::Input::Started),
        Message::Fault(Fault::Restart(Actor::Agent(_))) => agent(agent::Input::Started),
        Message::Fault(Fault::Restart(_)) => provider(provider::Input::Started),
        // These only come with another part of the same step.
        Message::Fault(Fault::Disconnect { .. })
        | Message::Reply { .. }
        | Message::Restart
        | Message::Halt
        | Message::Observed(_)
        | Message::Link(_)
        | Message::Dropped(..) => None,
    }
}
