//! Which cells of the model each property reads, and how much of them.

use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, FrameworkId, Session};
use reckon_protocol::messages::{FromAgent, FromProvider, ToAgent};
use reckon_protocol::outbox::Result;
use reckon_protocol::resources::{Pool, Resources};
use reckon_search::{Cell, Check, Content, Seen, Verdict};

use super::books::{self, Books};
use super::conversions::copy_is_conserved;
use super::double_use::{self, Share};
use super::free_resources::{self, NextCycle};
use super::in_flight::{self, PoolCopy, Traffic};
use super::rest::{self, Site};
use super::sums::sum;
use super::truth::Claims;
use super::{
    AgentHistory, Judged, Judgement, Property, ProviderHistory, all, dangling, offers, sorters,
};
use crate::{Actor, Body, Channel, Cluster, Fact, Message, Node};

/// One property on one part of the cluster.
#[derive(Clone, Debug)]
pub struct Instance {
    property: Property,
    subject: Subject,
    whole: Vec<Actor>,
    views: Vec<Cell>,
}

#[derive(Clone, Debug)]
enum Subject {
    /// One actor alone.
    Actor(Actor),
    Books,
    Shares(AgentId),
    Pool(AgentId, Pool),
    Claims(AgentId),
    Site(AgentId),
    NextCycle(Config),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum View {
    /// The cell gives the check nothing to judge.
    Absent,
    Books(Result<Books>),
    Share(Share),
    /// With the connections that the actor uses for the pool, that nearest to its owner first.
    Pool(PoolCopy, Vec<Session>),
    /// Of the open connection.
    Traffic(Traffic, Session),
    Claims(Claims),
    AgentPast(AgentHistory),
    ProviderPast(ProviderHistory),
    NextCycle(NextCycle),
}

pub fn checks(cluster: &Cluster) -> Vec<Check<Instance>> {
    use Property::*;

    let layout = &cluster.layout;
    let nodes = |actors: &[Actor]| -> Vec<Cell> {
        actors.iter().map(|&it| layout.node(it).into()).collect()
    };
    let link =
        |from, to| [(from, to), (to, from)].map(|(from, to)| layout.channel(from, to).into());
    let mut checks = Vec::new();
    let mut add = |property: Property, subject: Subject, whole: &[Actor], views: Vec<Cell>| {
        let gated = matches!(subject, Subject::Books);
        let check = Instance { property, subject, whole: whole.to_vec(), views: views.clone() };
        checks.push(Check { property: property.id(), check, cells: nodes(whole), views, gated });
    };

    let (master, allocator) = (Actor::Master, Actor::Allocator);
    let frameworks: Vec<_> = layout.frameworks().map(Actor::Framework).collect();
    let mut everyone = [&[master][..], &frameworks].concat();
    for property in [
        TotalContainsAllocated,
        SortersMatchAllocator,
        ConversionsApplyOnce,
        MasterAgentAgree,
        NoDanglingRecords,
    ] {
        add(property, Subject::Actor(allocator), &[allocator], Vec::new());
    }
    for property in [OffersValid, ConversionsApplyOnce, NoDanglingRecords] {
        add(property, Subject::Actor(master), &[master], Vec::new());
    }
    add(AllocatorMatchesMaster, Subject::Books, &[], nodes(&[allocator, master]));

    for (id, spec) in layout.agents().zip(&cluster.scenario.agents) {
        let agent = Actor::Agent(id);
        let owners: Vec<_> = [agent].into_iter().chain(layout.clients(agent)).collect();
        let machine = [&[master][..], &owners].concat();
        everyone.extend(&owners);
        for &owner in &owners {
            add(ConversionsApplyOnce, Subject::Actor(owner), &[owner], Vec::new());
        }
        add(NoDoubleUse, Subject::Shares(id), &[], nodes(&machine));
        add(StatusTruthful, Subject::Claims(id), &[], nodes(&[&owners[..], &frameworks].concat()));
        let own_path = [&nodes(&[agent, master])[..], &link(master, agent)].concat();
        for pool in [Pool::Default, Pool::Revocable].into_iter().take(1 + spec.estimates.len()) {
            add(AgreeInFlight, Subject::Pool(id, pool), &[], own_path.clone());
        }
        for (provider, name) in layout.providers(id) {
            let path = [
                &nodes(&[provider, agent, master])[..],
                &link(agent, provider),
                &link(master, agent),
            ];
            add(AgreeInFlight, Subject::Pool(id, Pool::Provider(name)), &[], path.concat());
        }
        add(MasterAgentAgree, Subject::Site(id), &machine, Vec::new());
        for property in [TasksSettle, OperationsSettle] {
            add(property, Subject::Site(id), &[&machine[..], &frameworks].concat(), Vec::new());
        }
    }
    add(FreeResourcesOffered, Subject::NextCycle(cluster.config), &everyone, nodes(&[allocator]));
    checks
}

pub fn applies(_books: &Instance, facts: &[Fact]) -> bool {
    !facts.contains(&Fact::AllocatorBehind)
}

/// A node whose check has failed is left halfway through a step, so nothing is judged of it.
pub fn view(instance: &Instance, content: Content<'_, Cluster>) -> View {
    let view = match (content, &instance.subject) {
        (Content::Node(node), subject) if !node.aborted => view_node(subject, &node.body),
        (Content::Channel(channel), Subject::Pool(_, pool)) => view_channel(pool, channel),
        _ => None,
    };
    view.unwrap_or(View::Absent)
}

fn view_node(subject: &Subject, body: &Body) -> Option<View> {
    Some(match (subject, body) {
        (Subject::Books, Body::Master(host)) => View::Books(Books::of_master(&host.master)),
        (Subject::Books, Body::Allocator(allocator)) => View::Books(Books::of_allocator(allocator)),
        (Subject::Shares(agent), Body::Master(host)) => {
            View::Share(host.master.agents.get(agent).map(Share::of_master).unwrap_or_default())
        }
        (Subject::Shares(_), Body::Agent(host)) => View::Share(Share::of_agent(&host.disk)),
        (Subject::Shares(_), Body::Provider(host)) => View::Share(Share::of_provider(&host.disk)),
        (Subject::Pool(agent, pool), Body::Master(host)) => {
            let record = host.master.agents.get(agent).filter(|record| record.connected)?;
            View::Pool(
                PoolCopy::of_master(record, pool),
                vec![host.master.known_agents.get(agent)?.session],
            )
        }
        (Subject::Pool(_, pool), Body::Agent(host)) => {
            let sessions = match pool {
                Pool::Provider(id) => vec![*host.provider_sessions.get(id)?, host.session],
                _ => vec![host.session],
            };
            View::Pool(PoolCopy::of_agent(&host.agent, pool), sessions)
        }
        (Subject::Pool(..), Body::Provider(host)) => {
            View::Pool(PoolCopy::of_provider(&host.provider), vec![host.session])
        }
        (Subject::Claims(agent), Body::Framework(state)) => {
            View::Claims(Claims::of(&state.diary, *agent))
        }
        (Subject::Claims(_), Body::Agent(host)) => View::AgentPast(host.history.clone()),
        (Subject::Claims(_), Body::Provider(host)) => View::ProviderPast(host.history.clone()),
        (Subject::NextCycle(config), Body::Allocator(it)) => {
            View::NextCycle(NextCycle::of(config, it))
        }
        _ => unreachable!("{subject:?} has no view of this node"),
    })
}

fn view_channel(pool: &Pool, channel: &Channel) -> Option<View> {
    let (connection, mut traffic) = (channel.open()?, Traffic::default());
    for message in &connection.queue {
        match message {
            Message::ToAgent { message: ToAgent::ToOwner { pool: to, message }, .. }
                if to == pool =>
            {
                traffic.add_request(message);
            }
            Message::ToProvider { message, .. } => traffic.add_request(message),
            Message::FromAgent { message: FromAgent::OperationUpdate(update), .. }
            | Message::FromProvider { message: FromProvider::OperationUpdate(update), .. } => {
                traffic.add_status(pool, update);
            }
            _ => {}
        }
    }
    Some(View::Traffic(traffic, connection.session))
}

pub fn judge(cluster: &Cluster, instance: &Instance, seen: &Seen<'_, Cluster>) -> Verdict {
    let whole = instance.whole.iter().map(|&actor| (actor, seen.node(cluster.layout.node(actor))));
    let reader = Reader {
        cluster,
        whole: whole.collect(),
        views: instance.views.iter().map(|&cell| seen.view(cell)).collect(),
    };
    if reader.whole.iter().any(|(_, node)| node.aborted) {
        return Verdict::Nothing;
    }
    super::verdict(reader.judge(instance))
}

/// What one instance reads, in the order in which `checks` lists it.
struct Reader<'a> {
    cluster: &'a Cluster,
    whole: Vec<(Actor, &'a Node)>,
    views: Vec<&'a View>,
}

impl<'a> Reader<'a> {
    fn judge(&self, instance: &Instance) -> Judgement {
        match (&instance.subject, instance.property, self.views.as_slice()) {
            (&Subject::Actor(actor), Property::ConversionsApplyOnce, _) => {
                self.copies_are_conserved(actor)
            }
            (Subject::Actor(_), property, _) => judge_alone(property, self.whole[0].1),
            (Subject::Books, _, [View::Books(allocator), View::Books(master)]) => {
                let [allocator, master] =
                    [allocator, master].map(|it| it.as_ref().map_err(Clone::clone));
                books::allocator_matches_master(allocator?, master?)
            }
            (Subject::Shares(agent), _, views) if !views.contains(&&View::Absent) => {
                let shares = views.iter().filter_map(|view| match view {
                    View::Share(share) => Some(share),
                    _ => None,
                });
                double_use::fit_together(*agent, &shares.collect::<Vec<_>>())
            }
            (Subject::Pool(agent, pool), _, views) => pool_agrees((*agent, pool), views),
            (Subject::Claims(agent), _, views) if !views.contains(&&View::Absent) => {
                claims_are_true(*agent, views)
            }
            (&Subject::Site(agent), Property::TasksSettle, _) => self.site(agent).tasks_settle(),
            (&Subject::Site(agent), Property::OperationsSettle, _) => {
                self.site(agent).operations_settle()
            }
            (&Subject::Site(agent), ..) => self.site(agent).master_agent_agree(),
            (Subject::NextCycle(_), _, [View::NextCycle(cycle)]) => {
                let sites: Vec<_> =
                    self.cluster.layout.agents().map(|agent| self.site(agent)).collect();
                free_resources::are_offered(
                    &self.node(Actor::Master).master().master,
                    &sites,
                    cycle,
                    &self.cluster.scenario.min_allocatable,
                )
            }
            _ => Ok(Judged::Nothing),
        }
    }

    fn node(&self, actor: Actor) -> &'a Node {
        self.whole.iter().find(|(known, _)| *known == actor).expect("the check reads the actor").1
    }

    fn site(&self, id: AgentId) -> Site<'a> {
        let (master, host) =
            (&self.node(Actor::Master).master().master, self.node(Actor::Agent(id)).agent());
        let (providers, diaries) = Default::default();
        let mut site =
            Site { id, master, agent: &host.agent, history: &host.history, providers, diaries };
        for &(actor, node) in &self.whole {
            match actor {
                Actor::Provider(agent, _) if agent == id => {
                    site.providers.push((&node.provider().provider, &node.provider().history));
                }
                Actor::Framework(framework) => {
                    site.diaries.push((framework, &node.framework().diary))
                }
                _ => {}
            }
        }
        site
    }

    fn copies_are_conserved(&self, actor: Actor) -> Judgement {
        let spec = |agent: AgentId| &self.cluster.scenario.agents[agent.0 as usize - 1];
        let judge = |agent: AgentId, name, copy: &Resources| {
            let initial = sum(spec(agent).providers.iter().chain([&spec(agent).resources]))?;
            copy_is_conserved(agent, name, copy, &initial)
        };
        match (actor, &self.node(actor).body) {
            (_, Body::Master(host)) => all(host
                .master
                .agents
                .iter()
                .map(|(&id, it)| judge(id, "the master's view", &it.view))),
            (_, Body::Allocator(allocator)) => {
                all(allocator.agents().iter().flat_map(|(&id, it)| {
                    [
                        judge(id, "the allocator's target", &it.target),
                        judge(id, "the allocator's total", &it.total),
                    ]
                }))
            }
            (Actor::Agent(id), Body::Agent(host)) => all([
                judge(id, "its target", &host.disk.target),
                judge(id, "its total", &host.disk.total),
            ]),
            (Actor::Provider(agent, number), Body::Provider(host)) => {
                let initial = &spec(agent).providers[usize::from(number) - 1];
                copy_is_conserved(agent, "a provider's total", &host.disk.total, initial)
            }
            _ => unreachable!("{actor} has no total"),
        }
    }
}

fn judge_alone(property: Property, node: &Node) -> Judgement {
    match (property, &node.body) {
        (Property::TotalContainsAllocated, Body::Allocator(allocator)) => all(allocator
            .agents()
            .iter()
            .map(|(&id, agent)| books::total_contains_allocated(id, agent))),
        (Property::SortersMatchAllocator, Body::Allocator(it)) => sorters::match_allocator(it),
        (Property::MasterAgentAgree, Body::Allocator(it)) => rest::drains_have_ended(it),
        (Property::NoDanglingRecords, Body::Allocator(it)) => dangling::none_in_allocator(it),
        (Property::NoDanglingRecords, Body::Master(host)) => dangling::none_in_master(&host.master),
        (Property::OffersValid, Body::Master(host)) => all(host
            .master
            .agents
            .iter()
            .map(|(&id, record)| offers::are_valid(&host.master, id, record))),
        _ => unreachable!("{} is not about this node alone", property.name()),
    }
}

/// A copy is judged only while all on the path to it use the connections that are open.
fn pool_agrees(pool: (AgentId, &Pool), views: &[&View]) -> Judgement {
    use View::{Pool as Has, Traffic as On};

    match views {
        [Has(owner, a), Has(view, b), On(down, c), On(up, d)]
            if *a == [*c] && *b == [*d] && c == d =>
        {
            in_flight::agree(pool, owner, &[down, up], ("the master's view", view))
        }
        [Has(owner, a), Has(copy, b), master, On(down, c), On(up, d), rest @ ..]
            if *a == [*c] && b[0] == *d && c == d =>
        {
            let judged = in_flight::agree(pool, owner, &[down, up], ("the agent's copy", copy))?;
            match (master, rest) {
                (Has(view, e), [On(far_down, f), On(far_up, g)])
                    if judged == Judged::Holds && *e == [*f] && b[1] == *g && f == g =>
                {
                    let path = [down, up, far_down, far_up];
                    all([
                        Ok(judged),
                        in_flight::agree(pool, owner, &path, ("the master's view", view)),
                    ])
                }
                _ => Ok(judged),
            }
        }
        _ => Ok(Judged::Nothing),
    }
}

/// The views are the agent's, its providers', and the frameworks' in the order of their ids.
fn claims_are_true(agent: AgentId, views: &[&View]) -> Judgement {
    let [View::AgentPast(past), others @ ..] = views else { return Ok(Judged::Nothing) };
    let (mut providers, mut claims) = (Vec::new(), Vec::new());
    for view in others {
        match view {
            View::ProviderPast(past) => providers.push(past),
            View::Claims(told) => claims.push(told),
            _ => {}
        }
    }
    let frameworks = (1..).map(FrameworkId).zip(claims);
    all(frameworks.map(|(framework, told)| told.are_true((agent, framework), past, &providers)))
}
