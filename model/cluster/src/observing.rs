//! Which events of the [vocabulary](reckon_spec::vocabulary) a step has.

mod framework;
mod operator;

use reckon_protocol::ids::AgentId;
use reckon_protocol::{agent, master};
use reckon_search::{Cell, State, Step, System, Variant, Verdict};
use reckon_spec::Kind;
use reckon_spec::vocabulary::{About, EventKind, Observation, Subject};

use crate::{Actor, AgentHost, Cluster, Fault, Message, Node};

/// The events of a step that was taken from this state, in their order. That includes witnesses
/// and outcomes, for which [`EventKind::is_outward`] is false.
pub fn observations(
    cluster: &Cluster,
    state: &State<Cluster>,
    step: &Step<Message>,
) -> Vec<Observation> {
    let (mut nodes, mut events) = (state.nodes.clone(), Vec::new());
    for part in &step.parts {
        let (me, before, input) =
            (cluster.layout.actor(part.node), &nodes[part.node.0], &part.input);
        let variant = cluster.step(part.node, before, input).swap_remove(part.variant);
        let taken = NodeStep { me, before, input, variant: &variant };
        events.extend(taken.outward().into_iter().chain(taken.inward(cluster)));
        nodes[part.node.0] = variant.node.into();
    }
    events
}

/// One way in which one node takes an input.
pub(crate) struct NodeStep<'a> {
    pub me: Actor,
    pub before: &'a Node,
    pub input: &'a Message,
    pub variant: &'a Variant<Node, Message>,
}

impl NodeStep<'_> {
    pub fn outward(&self) -> Vec<Observation> {
        if self.before.aborted {
            return Vec::new();
        }
        let Self { before, input, variant: Variant { node: after, .. }, .. } = self;
        let sent = self.variant.sends.iter().map(|(_, message): &(Cell, _)| message);
        let mut events = match (self.me, input) {
            (Actor::Framework(id), _) => {
                framework::events(id, (before.framework(), after.framework()), input, sent)
            }
            (Actor::Master, Message::Master(master::Input::RemoveFramework(_))) => {
                vec![Observation::new(EventKind::named("framework-timeout"), [])]
            }
            (Actor::Agent(id), Message::Agent(agent::Input::Estimate(_))) => {
                let estimate =
                    Observation::new(EventKind::named("agent estimates"), [About::agent(id)]);
                [vec![estimate], processes(id, before.agent(), after.agent())].concat()
            }
            (Actor::Master, _) => operator::events(&before.master().master, input, sent),
            (Actor::Agent(id), _) => processes(id, before.agent(), after.agent()),
            (Actor::Faults, Message::Fault(it)) => vec![fault(*it)],
            _ => Vec::new(),
        };
        events.extend(after.aborted.then(|| abort(self.me)));
        events
    }

    /// Its handler's outcomes, and the witnesses that it reaches.
    pub fn inward(&self, cluster: &Cluster) -> Vec<Observation> {
        let outcomes = self.variant.outcomes.iter().filter_map(|&number| cluster.outcome(number));
        let held = self.variant.verdicts.iter().filter(|(_, verdict)| *verdict == Verdict::Holds);
        let held = held.map(|(id, _)| &cluster.spec.properties()[*id]);
        let witnesses = held.filter(|it| it.kind == Kind::Sometimes).map(|it| it.name.to_owned());
        let names = outcomes.map(|outcome| outcome.to_string()).chain(witnesses);
        names.map(|name| Observation::new(EventKind::named(&name), [])).collect()
    }
}

fn processes(agent: AgentId, before: &AgentHost, after: &AgentHost) -> Vec<Observation> {
    let mut events = Vec::new();
    for (verb, with, without) in [("exits", before, after), ("starts", after, before)] {
        for task in with.history.running.iter().filter(|it| !without.history.running.contains(it)) {
            let (noun, about) = match with.executors.contains_key(task) {
                true => ("executor", About::agent(agent)),
                false => ("task", About::new(Subject::Task(task.clone()), Some(agent))),
            };
            events.push(Observation::new(EventKind::named(&format!("{noun} {verb}")), [about]));
        }
    }
    events
}

fn fault(fault: Fault) -> Observation {
    let place = if let Fault::Unreachable(it) = fault { Actor::Agent(it) } else { fault.victim() };
    Observation::new(EventKind::named(fault.budget().name()), agent_of(place))
}

fn abort(actor: Actor) -> Observation {
    let name = actor.to_string();
    let role = name.rsplit('/').next().and_then(|it| it.split('-').next()).unwrap_or(&name);
    Observation::new(EventKind::named(&format!("{role} aborts")), agent_of(actor))
}

fn agent_of(actor: Actor) -> Option<About> {
    let (Actor::Agent(agent) | Actor::Provider(agent, _)) = actor else { return None };
    Some(About::agent(agent))
}
