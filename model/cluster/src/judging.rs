//! When the properties are asked. A state with nothing left but retries is quiescent only if they
//! change nothing, and to know that takes the whole state.

use reckon_protocol::outbox::FailedCheck;
use reckon_search::{
    Cell, ChannelId, Check, Content, Kind, NodeId, Property, Seen, System, Verdict,
};
use reckon_spec::Judged;

use crate::actors::verdict;
use crate::facts::retried;
use crate::instances::{self, Instance, Reading};
use crate::projection::{Projection, Subject};
use crate::start::start;
use crate::straight_run::StraightRun;
use crate::{Actor, Cluster, Fact, guards};

/// Far more deliveries than a status and its acknowledgement need. A state whose retry takes
/// longer is judged as it is.
const LONGEST_RETRY: usize = 256;

/// An instance of a property, with the states in which it is asked.
pub struct Query(Instance, Timing);

#[derive(Clone, Copy, PartialEq)]
enum Timing {
    Always,
    /// At quiescence, unless retries are left.
    WithoutRetry,
    /// At quiescence, if retries are left.
    BeforeRetry,
}

pub(crate) fn properties(cluster: &Cluster) -> Vec<Property> {
    let is_rule = |property| cluster.scenario.rules.iter().any(|it| it.property == property);
    let listed = cluster.spec.properties().iter().map(|property| {
        let kind = match property.kind {
            // Its first event may recur without end, so it need not be settled for good.
            reckon_spec::Kind::Eventually if is_rule(*property) => Kind::LeadsTo,
            reckon_spec::Kind::Always => Kind::Always,
            reckon_spec::Kind::AtQuiescence => Kind::AtQuiescence,
            reckon_spec::Kind::Eventually => Kind::Eventually,
            reckon_spec::Kind::Sometimes => Kind::Sometimes,
        };
        Property { name: property.name, kind }
    });
    listed.collect()
}

pub(crate) fn checks(cluster: &Cluster) -> Vec<Check<Query>> {
    let Cluster { scenario, layout, spec, .. } = cluster;
    let mut checks = Vec::new();
    let mut add = |property, instance: Instance, timing| {
        let cells = match timing == Timing::BeforeRetry {
            true => all_cells(cluster).collect(),
            false => instance.whole.iter().map(|&actor| layout.node(actor).into()).collect(),
        };
        let (views, gated) =
            (instance.projected.clone(), timing != Timing::Always || reads_books(&instance));
        checks.push(Check { property, check: Query(instance, timing), cells, views, gated });
    };
    // The actors' first steps come before the first state.
    for (property, verdict) in start(cluster).verdicts {
        let judgement = match verdict {
            Verdict::Violated(reason) => Err(FailedCheck(reason)),
            Verdict::Holds if !spec.properties()[property].kind.is_of_settling() => {
                Ok(Judged::Holds)
            }
            Verdict::Holds | Verdict::Nothing => continue,
        };
        add(property, Instance::new(&[], move |_| judgement.clone()), Timing::Always);
    }
    for (id, (property, listed)) in spec.properties().iter().zip(properties(cluster)).enumerate() {
        let timings: &[_] = match listed.kind {
            Kind::Always | Kind::Sometimes => &[Timing::Always],
            Kind::AtQuiescence | Kind::Eventually | Kind::LeadsTo => {
                &[Timing::WithoutRetry, Timing::BeforeRetry]
            }
        };
        for instance in property.states.iter().flat_map(|&it| instances::of(it, scenario, layout)) {
            timings.iter().for_each(|&timing| add(id, instance.clone(), timing));
        }
    }
    for (at, (id, rule)) in cluster.rules().enumerate().filter(|(_, it)| it.1.is_leads_to()) {
        let rule = rule.clone();
        let instance = Instance::new(&[Actor::Observer], move |it| {
            rule.settled(&it.whole[0].1.observer()[at])
        });
        add(id, instance.clone(), Timing::WithoutRetry);
        add(id, instance, Timing::BeforeRetry);
    }
    checks
}

fn all_cells(cluster: &Cluster) -> impl Iterator<Item = Cell> {
    let nodes = (0..cluster.layout.actors().len()).map(NodeId).map(Cell::Node);
    nodes.chain((0..cluster.layout.routes().len()).map(ChannelId).map(Cell::Channel))
}

fn reads_books(instance: &Instance) -> bool {
    matches!(instance.subject, Some(Subject::Books))
}

pub(crate) fn applies(Query(instance, timing): &Query, facts: &[Fact]) -> bool {
    let only_retries = || guards::is_retry_due(facts) && guards::is_idle(facts);
    (*timing == Timing::Always || (*timing == Timing::BeforeRetry) == only_retries())
        && !(reads_books(instance) && facts.contains(&Fact::AllocatorBehind))
}

/// Whether [`applies`] can depend on the fact.
pub(crate) fn reads(Query(_, timing): &Query, fact: &Fact) -> bool {
    *fact == Fact::AllocatorBehind
        || (*timing != Timing::Always && matches!(fact, Fact::Busy | Fact::Unacknowledged(_)))
}

pub(crate) fn project(
    cluster: &Cluster,
    Query(instance, _): &Query,
    at: Cell,
    content: Content<'_, Cluster>,
) -> Option<Projection> {
    let subject = instance.subject.as_ref()?;
    match (at, content) {
        (Cell::Node(at), Content::Node(node)) => subject.of_node(cluster.layout.actor(at), node),
        (Cell::Channel(_), Content::Channel(channel)) => subject.of_channel(channel),
        _ => unreachable!("a cell holds content of its own kind"),
    }
}

pub(crate) fn judge(
    cluster: &Cluster,
    Query(instance, timing): &Query,
    seen: &Seen<'_, Cluster>,
) -> Verdict {
    let whole = instance.whole.iter().map(|&actor| (actor, seen.node(cluster.layout.node(actor))));
    let parts = instance.projected.iter().map(|&cell| seen.view(cell).as_ref());
    let reading =
        Reading { scenario: &cluster.scenario, whole: whole.collect(), parts: parts.collect() };
    if reading.whole.iter().any(|(_, node)| node.aborted) {
        return Verdict::Nothing;
    }
    let judgement = (instance.judge)(&reading);
    let is_early = *timing == Timing::BeforeRetry
        && judgement.is_err()
        && !retries_change_nothing(cluster, &whole_state(cluster, seen));
    match is_early {
        // A rule's event is still owed, which the liveness pass must know.
        true if instance.whole == [Actor::Observer] => Verdict::Holds,
        true => Verdict::Nothing,
        false => verdict(judgement),
    }
}

fn whole_state(cluster: &Cluster, seen: &Seen<'_, Cluster>) -> StraightRun {
    let nodes = (0..cluster.layout.actors().len()).map(|at| seen.node(NodeId(at)));
    let channels = (0..cluster.layout.routes().len()).map(|at| seen.channel(ChannelId(at)));
    let (nodes, channels) = (nodes.cloned().collect(), channels.cloned().collect());
    StraightRun { nodes, channels, verdicts: Vec::new() }
}

/// Whether each retry, with all the deliveries that follow from it, leads back to this state.
fn retries_change_nothing(cluster: &Cluster, state: &StraightRun) -> bool {
    state.nodes.iter().enumerate().all(|(at, node)| {
        let choices = cluster.choices(NodeId(at), node).into_iter();
        choices.filter(|choice| retried(&choice.input).is_some()).all(|retry| {
            let mut run = state.clone();
            run.give(cluster, NodeId(at), retry.input);
            (0..LONGEST_RETRY).all(|_| run.deliver_one(cluster))
                || (run.nodes == state.nodes && run.channels == state.channels && run.is_clean())
        })
    })
}
