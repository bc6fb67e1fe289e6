//! An event as a user writes it: `[EARLIER ->] KIND [SUBJECT] [on AGENT] [because REASON]`.

use std::fmt;
use std::str::FromStr;

use reckon_protocol::ids::FrameworkId;
use reckon_protocol::messages::Reason;
use reckon_protocol::names::UnknownName;

use super::{About, Behaviour, EventKind, Observation, ReasonKind, Subject, Topic};

const MOST_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    after: Option<EventKind>,
    pub kind: EventKind,
    framework: Option<FrameworkId>,
    pub(crate) subject: Option<Term>,
    pub(crate) agent: Option<Term>,
    /// `Some(None)` is `because none`.
    reason: Option<Option<ReasonKind>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Term {
    /// With its `$`.
    Variable(String),
    /// Such as `agent-1`, `task-1` or `framework-2/task-1`.
    Id(String),
}

impl Pattern {
    /// Whether the event is one of these, if each variable may be anything.
    pub fn matches(&self, event: &Observation) -> bool {
        self.fits(event).next().is_some()
    }

    /// The same for a behaviour, which does not say who or what it is about.
    pub fn may_match(&self, it: &Behaviour) -> bool {
        (self.after, self.kind) == (it.after, it.kind)
            && self.reason.is_none_or(|reason| reason == it.reason)
    }

    /// Refuses an id of an agent or a framework that a cluster with so many of each lacks.
    pub(crate) fn fit(&self, agents: usize, frameworks: usize) -> Result<(), String> {
        let text = self.to_string();
        let ids = text.split([' ', '/']).filter_map(|word| word.rsplit_once('-'));
        for (stem, numbers) in ids {
            let counts: &[_] = match stem {
                "agent" | "stray-of-agent" => &[("agent", agents)],
                "framework" if !text.contains("stray-of-") => &[("framework", frameworks)],
                "offer" => &[("agent", agents), ("framework", frameworks)],
                _ => &[],
            };
            for ((name, count), number) in counts.iter().zip(numbers.split('.')) {
                if number.parse().is_ok_and(|number| !(1..=*count).contains(&number)) {
                    return Err(format!(
                        "`{text}` names {name}-{number}, which is not in the scenario"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Each thing that the event is about and that fits, or `None` if the pattern asks for none.
    pub(crate) fn fits<'a>(
        &self,
        event: &'a Observation,
    ) -> impl Iterator<Item = Option<&'a About>> {
        let is_of_kind = self.kind == event.kind
            && self.framework.is_none_or(|it| event.framework == Some(it))
            && self.reason.is_none_or(|it| event.reason == it);
        let is_fit = move |about: &&About| {
            let agent = about.of_topic(Topic::Agent);
            let allows = |term: &Term| agent.as_ref().is_some_and(|it| term.allows(it));
            self.after.is_none_or(|it| about.after.contains(&it))
                && self.agent.as_ref().is_none_or(allows)
                && self.subject.as_ref().is_none_or(|it| it.allows(&about.subject) || allows(it))
        };
        let is_bare = self.subject.is_none() && self.agent.is_none() && self.after.is_none();
        let about = event.about.iter().filter(move |it| !is_bare && is_fit(it)).map(Some);
        is_bare.then_some(None).into_iter().chain(about).filter(move |_| is_of_kind)
    }

    pub(crate) fn names_an_id(&self) -> bool {
        self.framework.is_some()
            || [&self.subject, &self.agent].iter().any(|term| matches!(term, Some(Term::Id(_))))
    }

    /// Of words in lower case.
    fn read(words: &[&str]) -> Result<Self, String> {
        let is_detail =
            |word: &&str| ["on", "because"].contains(word) || Term::read(word).is_some();
        let end = 1 + words.iter().skip(1).take_while(|word| !is_detail(word)).count();
        let Some(([first, rest @ ..], mut details)) = words.split_at_checked(end) else {
            return Err("an event is missing; `check list` names them all".to_owned());
        };
        let framework = first.strip_prefix("framework-").and_then(|it| it.parse().ok());
        let first = if framework.is_some() { "framework" } else { first };
        let kind = kind([&[first], rest].concat().join(" "))?;
        let (after, subject, agent, reason) = Default::default();
        let framework = framework.map(FrameworkId);
        let mut it = Self { after, kind, framework, subject, agent, reason };
        while !details.is_empty() {
            details = match details {
                ["because", reason, rest @ ..] if kind.is_status() && it.reason.is_none() => {
                    it.reason = Some(self::reason(reason)?);
                    rest
                }
                ["on", agent, rest @ ..] if it.agent.is_none() => {
                    it.agent = Some(Term::of(agent, kind, &[Topic::Agent])?);
                    rest
                }
                [word, rest @ ..] if it.subject.is_none() && Term::read(word).is_some() => {
                    it.subject = Some(Term::of(word, kind, kind.topics())?);
                    rest
                }
                _ => return Err(format!("`{}` cannot go on with `{}`", it, details.join(" "))),
            };
        }
        Ok(it)
    }
}

fn kind(name: String) -> Result<EventKind, String> {
    // Mesos sends offers in batches, and calls that event OFFERS.
    let meant = name.replace("hears offers", "hears offer");
    EventKind::all().find(|kind| kind.name().eq_ignore_ascii_case(&meant)).ok_or_else(|| {
        let all = EventKind::all().map(EventKind::name);
        let (longer, others): (Vec<_>, _) = all.partition(|it| it.to_lowercase().ends_with(&name));
        UnknownName::among("event", &name, if longer.is_empty() { others } else { longer })
            .to_string()
    })
}

fn reason(name: &str) -> Result<Option<ReasonKind>, String> {
    match Reason::NAMES.iter().position(|it| *it == name) {
        None if name != "none" => {
            let known = Reason::NAMES.iter().chain(&["none"]);
            Err(UnknownName::among("reason", name, known).to_string())
        }
        position => Ok(position.map(ReasonKind)),
    }
}

impl Term {
    fn read(word: &str) -> Option<Self> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        match word.strip_prefix('$') {
            Some(name) => is_name(name).then(|| Self::Variable(word.to_owned())),
            None => topic_of(word).map(|_| Self::Id(word.to_owned())),
        }
    }

    /// One that can stand for one of these topics in an event of this kind.
    fn of(word: &str, kind: EventKind, topics: &[Topic]) -> Result<Self, String> {
        if topic_of(word).is_some() && !is_well_formed(word) {
            let forms = "`agent-1`, `task-1`, `framework-1/task-1` or `offer-1.1.1`";
            return Err(format!("no trace has an id like `{word}`; they are like {forms}"));
        }
        let mut topics = topics.iter().filter(|it| kind.topics().contains(it));
        let fits = topics.any(|&topic| topic_of(word).is_none_or(|it| it == topic));
        let term = Self::read(word).filter(|_| fits);
        term.ok_or_else(|| format!("`{}` cannot be about `{word}`", kind.name()))
    }

    fn allows(&self, subject: &Subject) -> bool {
        match self {
            Self::Variable(_) => true,
            Self::Id(id) => *id == subject.short_name() || *id == subject.to_string(),
        }
    }
}

/// What the word is an id of, by its form.
fn topic_of(word: &str) -> Option<Topic> {
    let (stem, number) = word.rsplit('/').next()?.rsplit_once('-')?;
    number.split('.').all(|it| it.parse::<u64>().is_ok()).then_some(())?;
    match stem {
        "offer" => Some(Topic::Offer),
        "task" | "stray-of-agent" => Some(Topic::Task),
        "operation" => Some(Topic::Operation),
        "agent" => Some(Topic::Agent),
        _ => None,
    }
}

/// Only a task or an operation has an owner, and only an offer has three numbers.
fn is_well_formed(id: &str) -> bool {
    let is_number = |text: &str| text.parse::<u64>().is_ok_and(|it| it.to_string() == text);
    let (owner, name) = id.split_once('/').map_or((None, id), |(it, name)| (Some(it), name));
    let is_owner = |owner: &str| match topic_of(id) {
        Some(Topic::Operation) if owner == "operator" => true,
        Some(Topic::Task | Topic::Operation) => {
            owner.strip_prefix("framework-").is_some_and(is_number) && !name.contains('/')
        }
        Some(Topic::Offer | Topic::Agent) | None => false,
    };
    let numbers = Vec::from_iter(name.rsplit('-').take(1).flat_map(|it| it.split('.')));
    owner.is_none_or(is_owner)
        && numbers.len() == if topic_of(id) == Some(Topic::Offer) { 3 } else { 1 }
        && numbers.into_iter().all(is_number)
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.chars().nth(MOST_CHARS).is_some() {
            return Err(format!("an event has at most {MOST_CHARS} characters"));
        }
        let text = text.to_lowercase();
        let words = Vec::from_iter(text.split_whitespace());
        let Some(arrow) = words.iter().position(|word| *word == "->") else {
            return Self::read(&words);
        };
        let (after, it) = (kind(words[..arrow].join(" "))?, Self::read(&words[arrow + 1..])?);
        match it.kind.may_come_after(after) {
            true => Ok(Self { after: Some(after), ..it }),
            false => Err(format!(
                "no record pairs `{}` with `{}`; give them as two events",
                after.name(),
                it.kind.name()
            )),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.after.iter().try_for_each(|after| write!(formatter, "{} -> ", after.name()))?;
        Observation { framework: self.framework, ..Observation::new(self.kind, []) }
            .fmt(formatter)?;
        for (word, term) in [("", &self.subject), (" on", &self.agent)] {
            if let Some(Term::Variable(name) | Term::Id(name)) = term {
                write!(formatter, "{word} {name}")?;
            }
        }
        let reason = self.reason.map(|it| it.map_or("none", ReasonKind::name));
        reason.iter().try_for_each(|reason| write!(formatter, " because {reason}"))
    }
}
