//! The words for what happens in a cluster, such as `framework-1 calls KILL task-1`.
//!
//! Questions, rules, the behaviour in a proof and the events of a trace all use these.
//! `docs/questions.md` describes them.

mod behaviour;
mod kinds;
mod pattern;

use std::fmt;

use reckon_protocol::ids::{AgentId, FrameworkId, OfferId, OperationId, TaskId};
use reckon_protocol::messages::Reason;
use serde::{Deserialize, Serialize};

pub use behaviour::Behaviour;
pub use kinds::{EventKind, Topic};
pub use pattern::Pattern;
pub(crate) use pattern::Term;

/// One event, as it has happened.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Observation {
    pub kind: EventKind,
    /// The framework that calls or hears.
    pub framework: Option<FrameworkId>,
    pub reason: Option<ReasonKind>,
    /// One call may be about several things.
    pub about: Vec<About>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct About {
    pub subject: Subject,
    pub agent: Option<AgentId>,
    /// For what a client hears: its latest news of the subject, and its calls that are unanswered.
    pub after: Vec<EventKind>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Subject {
    Offer(OfferId),
    /// One launch.
    Task(TaskId),
    Operation(OperationId),
    Agent(AgentId),
}

/// A status's [`Reason`], without its details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReasonKind(usize);

impl Observation {
    pub fn new(kind: EventKind, about: impl IntoIterator<Item = About>) -> Self {
        Self { kind, framework: None, reason: None, about: about.into_iter().collect() }
    }

    /// The model uses the id of an offer again once nothing mentions it, and the ticket of a call
    /// that was refused. This event gives such an id to something new.
    pub(crate) fn introduces(&self) -> Option<&Subject> {
        let subject = &self.about.first()?.subject;
        (self.kind.introduces() == Some(subject.topic())).then_some(subject)
    }
}

impl About {
    pub fn new(subject: Subject, agent: Option<AgentId>) -> Self {
        Self { subject, agent, after: Vec::new() }
    }

    pub fn agent(agent: AgentId) -> Self {
        Self::new(Subject::Agent(agent), Some(agent))
    }

    /// The subject, or its agent.
    pub(crate) fn of_topic(&self, topic: Topic) -> Option<Subject> {
        match topic {
            Topic::Agent => self.agent.map(Subject::Agent),
            Topic::Offer | Topic::Task | Topic::Operation => {
                (self.subject.topic() == topic).then(|| self.subject.clone())
            }
        }
    }
}

impl Subject {
    pub fn topic(&self) -> Topic {
        match self {
            Self::Offer(_) => Topic::Offer,
            Self::Task(_) => Topic::Task,
            Self::Operation(_) => Topic::Operation,
            Self::Agent(_) => Topic::Agent,
        }
    }

    /// Without the client that it belongs to.
    fn short_name(&self) -> String {
        let full = self.to_string();
        full.split_once('/').map_or(&*full, |(_, name)| name).to_owned()
    }
}

impl ReasonKind {
    pub fn name(self) -> &'static str {
        Reason::NAMES[self.0]
    }
}

impl From<&Reason> for ReasonKind {
    fn from(reason: &Reason) -> Self {
        let name: &str = reason.into();
        Self(Reason::NAMES.iter().position(|it| *it == name).expect("both lists are derived"))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offer(id) => id.fmt(formatter),
            Self::Task(id) => id.fmt(formatter),
            Self::Operation(id) => id.fmt(formatter),
            Self::Agent(id) => id.fmt(formatter),
        }
    }
}

/// With one subject or none, this is also a [`Pattern`] that matches it.
impl fmt::Display for Observation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = self.kind.name().to_owned();
        if let Some(framework) = self.framework {
            words = words.replacen("framework", &framework.to_string(), 1);
        }
        if let Some(About { subject: first, agent, .. }) = self.about.first() {
            let subjects = self.about.iter().map(|it| &it.subject);
            let names = subjects.filter(|it| it.topic() == first.topic()).map(|it| {
                if self.kind.is_of_a_client() { it.short_name() } else { it.to_string() }
            });
            words += &format!(" {}", Vec::from_iter(names).join(", "));
            let is_shared = self.about.iter().all(|it| it.agent == *agent);
            if let Some(agent) = agent.filter(|_| is_shared && first.topic() != Topic::Agent) {
                words += &format!(" on {agent}");
            }
        }
        if let Some(reason) = self.reason {
            words += &format!(" because {}", reason.name());
        }
        formatter.write_str(&words)
    }
}
