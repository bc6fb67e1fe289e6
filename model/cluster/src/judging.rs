//! When the properties are asked. A state with nothing left but retries is quiescent only if they
//! change nothing, and to know that takes the whole state.

use reckon_search::{Cell, ChannelId, Check, Kind, NodeId, Seen, System, Verdict};

use crate::facts::retried;
use crate::properties::{self, Instance};
use crate::start::start;
use crate::straight_run::StraightRun;
use crate::{Cluster, Fact, guards};

/// Far more deliveries than a status and its acknowledgement need. What takes longer is left to the
/// liveness pass.
const LONGEST_RETRY: usize = 32;

pub enum Question {
    /// Whatever the retries.
    Plain { instance: Instance, gated: bool },
    /// Of quiescence, in any state but those of `BeforeRetry`.
    WithoutRetry { instance: Instance, gated: bool },
    /// Of quiescence, where only retries are left.
    BeforeRetry { instance: Instance, gated: bool },
    /// An actor's first step, which comes before the first state, was a violation.
    BrokenAtStart(String),
}

impl Question {
    pub(crate) fn instance(&self) -> &Instance {
        match self {
            Question::Plain { instance, .. }
            | Question::WithoutRetry { instance, .. }
            | Question::BeforeRetry { instance, .. } => instance,
            Question::BrokenAtStart(_) => unreachable!("it reads no cell"),
        }
    }
}

pub(crate) fn checks(cluster: &Cluster) -> Vec<Check<Question>> {
    let (listed, mut checks) = (properties::list(), Vec::new());
    for (property, reason) in start(cluster).violations {
        let check = Question::BrokenAtStart(reason);
        checks.push(Check { property, check, cells: Vec::new(), views: Vec::new(), gated: false });
    }
    let twins = properties::checks(cluster).into_iter().zip(properties::checks(cluster));
    for (Check { property, check: instance, cells, views, gated }, twin) in twins {
        if matches!(listed[property].kind, Kind::Always | Kind::Sometimes) {
            let check = Question::Plain { instance, gated };
            checks.push(Check { property, check, cells, views, gated });
            continue;
        }
        let check = Question::WithoutRetry { instance, gated };
        checks.push(Check { property, check, cells, views, gated: true });
        let check = Question::BeforeRetry { instance: twin.check, gated };
        let cells = all_cells(cluster).collect();
        checks.push(Check { property, check, cells, views: twin.views, gated: true });
    }
    checks
}

fn all_cells(cluster: &Cluster) -> impl Iterator<Item = Cell> {
    let nodes = (0..cluster.layout.actors().len()).map(NodeId).map(Cell::Node);
    nodes.chain((0..cluster.layout.routes().len()).map(ChannelId).map(Cell::Channel))
}

pub(crate) fn applies(question: &Question, facts: &[Fact]) -> bool {
    let only_retries = || guards::is_retry_due(facts) && guards::is_idle(facts);
    let (is_timely, instance, gated) = match question {
        Question::Plain { instance, gated } => (true, instance, gated),
        Question::WithoutRetry { instance, gated } => (!only_retries(), instance, gated),
        Question::BeforeRetry { instance, gated } => (only_retries(), instance, gated),
        Question::BrokenAtStart(_) => return true,
    };
    is_timely && (!gated || properties::applies(instance, facts))
}

pub(crate) fn judge(cluster: &Cluster, question: &Question, seen: &Seen<'_, Cluster>) -> Verdict {
    if let Question::BrokenAtStart(reason) = question {
        return Verdict::Violated(reason.clone());
    }
    let verdict = properties::judge(cluster, question.instance(), seen);
    let is_early = matches!(question, Question::BeforeRetry { .. })
        && matches!(verdict, Verdict::Violated(_))
        && !retries_change_nothing(cluster, &whole_state(cluster, seen));
    if is_early { Verdict::Nothing } else { verdict }
}

fn whole_state(cluster: &Cluster, seen: &Seen<'_, Cluster>) -> StraightRun {
    let nodes = (0..cluster.layout.actors().len()).map(|at| seen.node(NodeId(at)));
    let channels = (0..cluster.layout.routes().len()).map(|at| seen.channel(ChannelId(at)));
    let (nodes, channels) = (nodes.cloned().collect(), channels.cloned().collect());
    StraightRun { nodes, channels, violations: Vec::new() }
}

/// Whether each retry, with all the deliveries that follow from it, leads back to this state.
fn retries_change_nothing(cluster: &Cluster, state: &StraightRun) -> bool {
    state.nodes.iter().enumerate().all(|(at, node)| {
        let choices = cluster.choices(NodeId(at), node).into_iter();
        choices.filter(|choice| retried(&choice.input).is_some()).all(|retry| {
            let mut run = state.clone();
            run.give(cluster, NodeId(at), retry.input);
            (0..LONGEST_RETRY).any(|_| !run.deliver_one(cluster)) && run == *state
        })
    })
}
