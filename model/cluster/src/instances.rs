//! Which cells of the model hold what a property reads of a state.

use std::sync::Arc;

use reckon_protocol::ids::AgentId;
use reckon_protocol::master::Master;
use reckon_protocol::resources::{Pool, Resources};
use reckon_search::Cell;
use reckon_spec::projections::{self, Frameworks, Hop, Machine, PoolPath, Total};
use reckon_spec::{Judged, Judgement, State, all};

use crate::projection::{Projection, Subject};
use crate::{Actor, Body, Layout, Node, Scenario};

/// One function of a property, on one part of the cluster.
#[derive(Clone)]
pub(crate) struct Instance {
    /// The actors that it reads whole.
    pub whole: Vec<Actor>,
    /// What it reads of the cells in `projected`.
    pub subject: Option<Subject>,
    pub projected: Vec<Cell>,
    pub judge: Arc<dyn Fn(&Reading) -> Judgement + Send + Sync>,
}

/// What an instance reads, in its order.
pub(crate) struct Reading<'a> {
    pub scenario: &'a Scenario,
    pub whole: Vec<(Actor, &'a Node)>,
    pub parts: Vec<Option<&'a Projection>>,
}

impl Instance {
    pub fn new(
        whole: &[Actor],
        judge: impl Fn(&Reading) -> Judgement + Send + Sync + 'static,
    ) -> Self {
        Self { whole: whole.to_vec(), subject: None, projected: Vec::new(), judge: Arc::new(judge) }
    }

    fn with(self, subject: Subject, projected: Vec<Cell>) -> Self {
        Self { subject: Some(subject), projected, ..self }
    }
}

pub(crate) fn of(state: State, scenario: &Scenario, layout: &Layout) -> Vec<Instance> {
    let (master, allocator) = (Actor::Master, Actor::Allocator);
    let frameworks = Vec::from_iter(layout.frameworks().map(Actor::Framework));
    let owners =
        |id| Vec::from_iter([Actor::Agent(id)].into_iter().chain(layout.clients(Actor::Agent(id))));
    let all_owners = Vec::from_iter(layout.agents().flat_map(owners));
    let machine = |id| [vec![master], owners(id)].concat();
    let nodes = |actors: &[Actor]| actors.iter().map(|&it| layout.node(it).into()).collect();
    let each_agent =
        |instance: &dyn Fn(AgentId) -> Instance| layout.agents().map(instance).collect();

    match state {
        State::Master(judge) => vec![Instance::new(&[master], move |it| judge(it.master()))],
        State::MasterOnAgent(judge) => vec![Instance::new(&[master], move |it| {
            all(it.master().agents.iter().map(|(&id, record)| judge(it.master(), id, record)))
        })],
        State::Allocator(judge) => {
            vec![Instance::new(&[allocator], move |it| judge(it.node(allocator).allocator()))]
        }
        State::AllocatorOnAgent(judge) => vec![Instance::new(&[allocator], move |it| {
            all(it.node(allocator).allocator().agents().iter().map(|(&id, agent)| judge(id, agent)))
        })],
        State::Total(judge) => {
            let of_actor = |&actor| Instance::new(&[actor], move |it| it.totals(actor, judge));
            [allocator, master].iter().chain(&all_owners).map(of_actor).collect()
        }
        State::Books(judge) => {
            let instance = Instance::new(&[], move |it| match it.parts[..] {
                [Some(Projection::Books(kept)), Some(Projection::Books(known))] => judge(
                    kept.as_ref().map_err(Clone::clone)?,
                    known.as_ref().map_err(Clone::clone)?,
                ),
                _ => Ok(Judged::Nothing),
            });
            vec![instance.with(Subject::Books, nodes(&[allocator, master]))]
        }
        State::Holdings(judge) => each_agent(&|id| {
            let instance = Instance::new(&[], move |it| {
                let holdings = it.parts.iter().map(|part| match part {
                    Some(Projection::Holdings(holdings)) => Some(holdings),
                    _ => None,
                });
                let holdings: Option<Vec<_>> = holdings.collect();
                holdings.map_or(Ok(Judged::Nothing), |holdings| judge(id, &holdings))
            });
            instance.with(Subject::Holdings(id), nodes(&machine(id)))
        }),
        State::Pool(judge) => {
            let paths = layout.agents().flat_map(|id| pool_paths(id, scenario, layout));
            let instance = |(id, pool, cells): (AgentId, Pool, _)| {
                let subject = Subject::Pool(id, pool.clone());
                Instance::new(&[], move |it| it.pool(id, &pool, judge)).with(subject, cells)
            };
            paths.map(instance).collect()
        }
        State::Claims(judge) => each_agent(&|id| {
            let instance = Instance::new(&[], move |it| {
                let (mut agent, mut providers, mut claims) = (None, Vec::new(), Vec::new());
                let [Some(Projection::Removed(removed)), parts @ ..] = &it.parts[..] else {
                    return Ok(Judged::Nothing);
                };
                for part in parts {
                    match part {
                        Some(Projection::AgentPast(past)) => agent = Some(past),
                        Some(Projection::ProviderPast(past)) => providers.push(past),
                        Some(Projection::Claims(told)) => claims.push(told.unless_removed(removed)),
                        _ => return Ok(Judged::Nothing),
                    }
                }
                let agent = agent.expect("the agent is among the parts");
                all(claims.iter().map(|told| judge(told, agent, &providers)))
            });
            instance.with(Subject::Claims(id), nodes(&[&machine(id)[..], &frameworks].concat()))
        }),
        State::Running(judge) => {
            let instance = Instance::new(&[], move |it| {
                let [Some(Projection::Limits(limits)), parts @ ..] = &it.parts[..] else {
                    return Ok(Judged::Nothing);
                };
                let running = parts.iter().filter_map(|part| {
                    if let Some(Projection::Running(it)) = part { Some(it) } else { None }
                });
                judge(limits, &Vec::from_iter(running))
            });
            let actors =
                Vec::from_iter([master].into_iter().chain(layout.agents().map(Actor::Agent)));
            vec![instance.with(Subject::Running, nodes(&actors))]
        }
        State::Machine(judge) => {
            each_agent(&|id| Instance::new(&machine(id), move |it| judge(&it.machine(id))))
        }
        State::MachineAndFrameworks(judge) => each_agent(&|id| {
            let actors = [&machine(id)[..], &frameworks].concat();
            Instance::new(&actors, move |it| judge(&it.machine(id), &it.frameworks()))
        }),
        State::Cluster(judge) => {
            let agents = Vec::from_iter(layout.agents());
            let actors = [&[master, allocator][..], &frameworks, &all_owners].concat();
            vec![Instance::new(&actors, move |it| {
                judge(&projections::Cluster {
                    allocator: it.node(allocator).allocator(),
                    machines: agents.iter().map(|&id| it.machine(id)).collect(),
                    frameworks: it.frameworks(),
                })
            })]
        }
    }
}

/// For each pool: its owner, and then for each hop the two channels and the node at the far end.
fn pool_paths(
    id: AgentId,
    scenario: &Scenario,
    layout: &Layout,
) -> Vec<(AgentId, Pool, Vec<Cell>)> {
    let agent = Actor::Agent(id);
    let own =
        [Pool::Default, Pool::Revocable].into_iter().take(1 + scenario.agent(id).estimates.len());
    let provided = layout.providers(id).map(|(provider, name)| (Pool::Provider(name), provider));
    let path = |(pool, mut near): (Pool, Actor)| {
        let mut cells = vec![layout.node(near).into()];
        while let Some(far) = near.server() {
            cells.extend([layout.channel(far, near), layout.channel(near, far)].map(Cell::from));
            cells.push(layout.node(far).into());
            near = far;
        }
        (id, pool, cells)
    };
    own.map(|pool| (pool, agent)).chain(provided).map(path).collect()
}

impl<'a> Reading<'a> {
    fn node(&self, actor: Actor) -> &'a Node {
        self.whole.iter().find(|(known, _)| *known == actor).expect("the check reads the actor").1
    }

    fn master(&self) -> &'a Master {
        &self.node(Actor::Master).master().master
    }

    fn machine(&self, id: AgentId) -> Machine<'a> {
        let host = self.node(Actor::Agent(id)).agent();
        let providers = self.whole.iter().filter(|it| it.0.server() == Some(Actor::Agent(id)));
        let providers = providers.map(|it| it.1.provider()).map(|it| (&it.provider, &it.history));
        let (master, providers) = (self.master(), providers.collect());
        let master_history = &self.node(Actor::Master).master().history;
        Machine {
            id,
            master,
            master_history,
            agent: &host.agent,
            history: &host.history,
            providers,
        }
    }

    fn frameworks(&self) -> Frameworks<'a> {
        let framework = |&(actor, node): &(Actor, &'a Node)| {
            let Actor::Framework(id) = actor else { return None };
            Some((id, &node.framework().history))
        };
        Frameworks(self.whole.iter().filter_map(framework).collect())
    }

    fn totals(&self, actor: Actor, judge: fn(&Total, &Resources) -> Judgement) -> Judgement {
        let whole = |total: Total| {
            let spec = self.scenario.agent(total.agent);
            let parts = spec.providers.iter().chain([&spec.resources]);
            judge(&total, &Resources::sum(parts.flatten().cloned())?)
        };
        match (&self.node(actor).body, actor) {
            (Body::Master(host), _) => {
                all(host.master.agents.iter().map(|(&id, it)| whole(Total::of_master(id, it))))
            }
            (Body::Allocator(it), _) => {
                all(it.agents().iter().flat_map(|(&id, it)| Total::of_allocator(id, it)).map(whole))
            }
            (Body::Agent(host), _) => all(Total::of_agent(&host.disk).map(whole)),
            (Body::Provider(host), Actor::Provider(agent, number)) => {
                let initial = &self.scenario.agent(agent).providers[usize::from(number) - 1];
                judge(&Total::of_provider(agent, &host.disk), initial)
            }
            _ => unreachable!("{actor} has no total"),
        }
    }

    /// The path goes on for as long as both ends of a hop use the connection that is open.
    fn pool(&self, agent: AgentId, pool: &Pool, judge: fn(&PoolPath) -> Judgement) -> Judgement {
        use Projection::{Pool as Has, Traffic as On};

        let [Some(Has(owner, sessions)), rest @ ..] = &self.parts[..] else {
            return Ok(Judged::Nothing);
        };
        let (mut near, mut hops) = (sessions, Vec::new());
        for hop in rest.chunks(3) {
            let [Some(On(towards_owner, down)), Some(On(from_owner, up)), Some(Has(copy, far))] =
                hop
            else {
                break;
            };
            if near.last() != Some(down) || down != up || far[0] != *up {
                break;
            }
            hops.push(Hop { towards_owner, from_owner, copy });
            near = far;
        }
        judge(&PoolPath { agent, pool, owner, hops: &hops })
    }
}
