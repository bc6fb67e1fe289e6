//! Which steps a reader can skip: those that only bring the cluster up, and those that nothing
//! blamed depends on. Steps count from 1, as arrows count them.

use std::collections::BTreeSet;

use reckon_cluster::{Actor, Cluster, Message};
use reckon_protocol::master::Input::RegistryWritten;
use reckon_search::Trace;

use crate::transcript::{Arrow, Delivery, Fold, Transcript};

struct Run<'a> {
    cluster: &'a Cluster,
    trace: &'a Trace<Cluster>,
    transcript: &'a Transcript,
}

/// One for each step.
pub fn of(cluster: &Cluster, trace: &Trace<Cluster>, transcript: &Transcript) -> Vec<Option<Fold>> {
    let run = Run { cluster, trace, transcript };
    let (start_up, causes) = (run.start_up(), run.causes());
    let fold = |step| match (start_up.contains(&step), &causes) {
        (true, _) => Some(Fold::StartUp),
        (false, Some(causes)) if !causes.contains(&step) => Some(Fold::Unrelated),
        (false, _) => None,
    };
    run.steps().map(fold).collect()
}

impl Run<'_> {
    fn steps(&self) -> std::ops::RangeInclusive<usize> {
        1..=self.transcript.steps.len()
    }

    fn input(&self, step: usize) -> &Message {
        &self.trace.transitions[step - 1].step.parts[0].input
    }

    fn actors(&self, step: usize) -> BTreeSet<Actor> {
        let parts = self.trace.transitions[step - 1].step.parts.iter();
        parts.map(|part| self.cluster.layout.actor(part.node)).collect()
    }

    /// The message that the step takes from a queue.
    fn taken(&self, step: usize) -> Option<&Arrow> {
        let mut arrows = self.transcript.arrows.iter();
        arrows.find(|it| it.delivery == Delivery::Delivered(step) && it.sent < step)
    }

    /// A fault, a flaw, a loss, an event of a rule, or a part of a loop.
    fn is_notable(&self, step: usize) -> bool {
        let actors = self.actors(step);
        [Actor::Faults, Actor::Observer].iter().any(|it| actors.contains(it))
            || !self.transcript.steps[step - 1].flaws.is_empty()
            || self.transcript.lost_in(step).next().is_some()
            || self.transcript.loop_start.is_some_and(|start| step > start)
    }

    /// The steps that follow from the clients' first messages alone. Once there has been a fault,
    /// an agent's may be a part of the race.
    fn start_up(&self) -> BTreeSet<usize> {
        let first_fault = self.steps().find(|&step| self.actors(step).contains(&Actor::Faults));
        let (mut of_agents, mut of_frameworks) = (BTreeSet::new(), BTreeSet::new());
        for step in self.steps().filter(|step| step < self.steps().end()) {
            let (is_agents, is_frameworks) = match (self.input(step), self.taken(step)) {
                (Message::FromFramework { .. }, Some(Arrow { sent: 0, .. })) => (false, true),
                (_, Some(Arrow { sent: 0, .. })) => (true, false),
                (_, Some(Arrow { sent, .. })) => {
                    (of_agents.contains(sent), of_frameworks.contains(sent))
                }
                // An admission is the only write that no operator has asked for before a fault.
                (Message::Master(RegistryWritten(it)), _) => (it.ticket.is_none(), false),
                _ => (false, false),
            };
            if self.is_notable(step) {
                continue;
            }
            of_agents.extend((is_agents && first_fault.is_none_or(|it| step < it)).then_some(step));
            of_frameworks.extend(is_frameworks.then_some(step));
        }
        // A reader will ask where the message of a key step came from.
        let all = &of_agents | &of_frameworks;
        let key = self.steps().filter(|&step| self.is_notable(step) || step == *self.steps().end());
        &all - &key.filter_map(|step| Some(self.taken(step)?.sent)).collect()
    }

    /// The notable steps and those of each actor with a blamed entry, with all that happened before
    /// them: at the same actor, or at the sender of their message. With no blame, that is unknown.
    fn causes(&self) -> Option<BTreeSet<usize>> {
        let is_blamed = |actor: &Actor| {
            let mut entries = self.transcript.last_ledgers().iter();
            entries.any(|it| it.is_blamed && it.actor == actor.to_string())
        };
        let actors = self.cluster.layout.actors().iter().copied().filter(is_blamed);
        let (mut actors, mut causes) = (BTreeSet::from_iter(actors), BTreeSet::new());
        actors.first()?;
        // The last step before a rest is just whichever was left. Any other breaks the property.
        if !self.transcript.broken.iter().all(|it| super::is_of_settling(self.cluster, it)) {
            causes.insert(*self.steps().end());
        }
        // What an actor fails to do about a task or an operation leaves no mark on any other.
        let blamed = self.transcript.last_ledgers().iter().filter(|it| it.is_blamed);
        let subjects = Vec::from_iter(blamed.filter_map(|it| Some(it.field.rsplit_once('/')?.1)));
        causes.extend(self.steps().filter(|step| {
            subjects.iter().any(|it| self.transcript.steps[step - 1].event.contains(it))
        }));
        for step in self.steps().rev() {
            let own = self.actors(step);
            if causes.contains(&step) || !actors.is_disjoint(&own) || self.is_notable(step) {
                causes.extend([step].into_iter().chain(self.taken(step).map(|it| it.sent)));
                actors.extend(own);
            }
        }
        Some(causes)
    }
}
