//! A user's rules over events: `[[never]]`, `[[leads-to]]`, and the question of `check show`.
//!
//! A rule is a deterministic monitor. It is shown the events of a run in order, and its [`Memory`]
//! is part of the state.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use reckon_protocol::outbox::FailedCheck;
use serde::{Deserialize, Serialize};

use crate::vocabulary::{Observation, Pattern, Subject, Term, Topic};
use crate::{Judged, Judgement, Kind, Property};

/// The name of the rule that a question stands for: a run that breaks it is the answer.
pub const QUESTION: &str = "show";
pub const MOST_EVENTS: usize = 16;
/// A rule remembers each combination of their values.
const MOST_VARIABLES: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// Its name and kind. It has no functions.
    pub property: Property,
    /// The sequence that must never occur, or `from` and then each of `to`.
    pub events: Vec<Pattern>,
    variables: BTreeMap<String, Topic>,
}

impl Eq for Rule {}

/// The matches that have begun and not ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory(BTreeSet<Match>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Match {
    /// How many of the rule's events have occurred.
    length: usize,
    /// One for each variable.
    values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Value {
    Free,
    Is(Subject),
    /// It is over, and another has its id.
    Past,
}

impl Rule {
    pub fn never(name: &str, sequence: Vec<Pattern>) -> Result<Self, String> {
        Self::new(name, Kind::Always, sequence)
    }

    pub fn leads_to(name: &str, from: Pattern, to: Vec<Pattern>) -> Result<Self, String> {
        Self::new(name, Kind::Eventually, [vec![from], to].concat())
    }

    pub fn question(events: &[String]) -> Result<Self, String> {
        Self::never(QUESTION, events.iter().map(|it| it.parse()).collect::<Result<_, _>>()?)
    }

    fn new(name: &str, kind: Kind, events: Vec<Pattern>) -> Result<Self, String> {
        if !(1..=MOST_EVENTS).contains(&events.len()) {
            return Err(format!("there must be from 1 to {MOST_EVENTS} events"));
        }
        let property = Property { kind, ..Property::of_rule(name) };
        Ok(Self { property, variables: variables(&events)?, events })
    }

    /// Refuses it if it names an agent or a framework that a cluster with so many of each lacks.
    pub fn within(self, agents: usize, frameworks: usize) -> Result<Self, String> {
        self.events.iter().try_for_each(|event| event.fit(agents, frameworks)).map(|()| self)
    }

    pub fn is_question(&self) -> bool {
        self.property.name == QUESTION
    }

    pub fn is_leads_to(&self) -> bool {
        self.property.kind == Kind::Eventually
    }

    pub fn names_an_id(&self) -> bool {
        self.events.iter().any(Pattern::names_an_id)
    }

    /// Whether it reads any witness or outcome.
    pub fn looks_inward(&self) -> bool {
        self.events.iter().any(|it| !it.kind.is_outward())
    }

    /// Any other event leaves every memory as it is.
    pub fn reads(&self, event: &Observation) -> bool {
        let is_remembered = |new: &Subject| self.variables.values().any(|it| *it == new.topic());
        self.events.iter().any(|it| it.matches(event))
            || event.introduces().is_some_and(is_remembered)
    }

    /// Adds the event to the memory.
    pub fn step(&self, memory: &mut Memory, event: &Observation) -> Judgement {
        if let Some(new) = event.introduces() {
            memory.0 = memory.0.iter().map(|it| it.forgetting(new)).collect();
        }
        let empty = Match { length: 0, values: vec![Value::Free; self.variables.len()] };
        let begun = self.extensions(&empty, &self.events[0], event);
        let (had_begun, known) = (!begun.is_empty(), memory.0.len());
        if self.is_leads_to() {
            let to = &self.events[1..];
            memory.0.retain(|it| to.iter().all(|to| self.extensions(it, to, event).is_empty()));
            let has_ended = memory.0.len() < known;
            memory.0.extend(begun);
            return Ok(Judged::when(had_begun || has_ended));
        }
        let longer = memory.0.iter().map(|it| self.extensions(it, &self.events[it.length], event));
        let (whole, partial): (Vec<_>, Vec<_>) =
            longer.flatten().chain(begun).partition(|it| it.length == self.events.len());
        // With the same values, a longer match can do all that a shorter one can, and sooner.
        for new in partial {
            memory.0.retain(|old| old.values != new.values || old.length > new.length);
            if memory.0.iter().all(|old| old.values != new.values) {
                memory.0.insert(new);
            }
        }
        match whole.first() {
            Some(it) => Err(FailedCheck(self.words(&self.events, Some(it), ", then "))),
            None => Ok(Judged::when(had_begun)),
        }
    }

    /// For `leads-to`: an error while an event is still owed.
    pub fn settled(&self, memory: &Memory) -> Judgement {
        let Some(open) = memory.0.first() else { return Ok(Judged::Nothing) };
        let (from, to) = self.events.split_at(1);
        let [from, to] = [from, to].map(|events| self.words(events, Some(open), " or "));
        Err(FailedCheck(format!("{from}, and never after that {to}")))
    }

    /// Each way in which the event, as this pattern, makes the match longer.
    fn extensions(&self, old: &Match, pattern: &Pattern, event: &Observation) -> Vec<Match> {
        let extension = |about: Option<&crate::vocabulary::About>| {
            let mut values = old.values.clone();
            for (at, (name, &topic)) in self.variables.iter().enumerate() {
                if uses(pattern).any(|(used, _)| used == name) {
                    let value = Value::Is(about?.of_topic(topic)?);
                    let is_new = values[at] == Value::Free && !values.contains(&value);
                    (is_new || values[at] == value).then_some(())?;
                    values[at] = value;
                }
            }
            Some(Match { length: old.length + 1, values })
        };
        pattern.fits(event).filter_map(extension).collect()
    }

    /// The events, with the values of a match in the place of their variables.
    fn words(&self, events: &[Pattern], found: Option<&Match>, separator: &str) -> String {
        let word = |word: &str| {
            let at = self.variables.keys().position(|name| name == word);
            match found.zip(at).map(|(found, at)| &found.values[at]) {
                Some(Value::Is(subject)) => subject.to_string(),
                _ => word.to_owned(),
            }
        };
        let event = |it: &Pattern| Vec::from_iter(it.to_string().split(' ').map(word)).join(" ");
        Vec::from_iter(events.iter().map(event)).join(separator)
    }
}

impl Property {
    /// Stands for the rule of this name. A process reads few scenarios, so the name is never freed.
    pub fn of_rule(name: &str) -> Self {
        let (name, summary) = (name.to_owned().leak(), "A rule of the scenario");
        Self { name, kind: Kind::Always, summary, steps: &[], states: &[] }
    }
}

impl Match {
    fn forgetting(&self, subject: &Subject) -> Self {
        let old = Value::Is(subject.clone());
        let values = self.values.iter().map(|it| if *it == old { Value::Past } else { it.clone() });
        Self { length: self.length, values: values.collect() }
    }
}

/// The pattern's variables, each with what it could stand for.
fn uses(pattern: &Pattern) -> impl Iterator<Item = (&String, &[Topic])> {
    let topics = pattern.kind.topics();
    let own = if pattern.agent.is_some() { &topics[..topics.len() - 1] } else { topics };
    [(&pattern.subject, own), (&pattern.agent, &[Topic::Agent])].into_iter().filter_map(
        |(term, topics)| match term {
            Some(Term::Variable(name)) => Some((name, topics)),
            Some(Term::Id(_)) | None => None,
        },
    )
}

/// What each variable stands for: the first topic that fits all its uses. A task's status and an
/// operation's share only their agent, which nobody means unless some event names just an agent.
fn variables(events: &[Pattern]) -> Result<BTreeMap<String, Topic>, String> {
    let uses = Vec::from_iter(events.iter().flat_map(uses));
    let mut variables = BTreeMap::new();
    for (name, topics) in &uses {
        let others = || uses.iter().filter(|it| it.0 == *name).map(|it| it.1);
        let fits = |topic: &&Topic| {
            others().all(|it| it.contains(topic)) && others().any(|it| it[0] == **topic)
        };
        let topic = topics.iter().find(fits).ok_or_else(|| {
            format!("`{name}` cannot be the same task, operation, offer or agent in all its places")
        })?;
        variables.insert((*name).clone(), *topic);
    }
    if variables.len() > MOST_VARIABLES {
        return Err(format!("there may be at most {MOST_VARIABLES} variables"));
    }
    Ok(variables)
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.property.name;
        if self.is_leads_to() {
            let to = self.words(&self.events[1..], None, " or ");
            write!(formatter, "rule {name}: {} leads to {to}", self.events[0])?;
        } else {
            if !self.is_question() {
                write!(formatter, "rule {name}: never ")?;
            }
            formatter.write_str(&self.words(&self.events, None, ", then "))?;
        }
        let topics = self.variables.iter().map(|(name, topic)| format!("{topic} {name}"));
        match Vec::from_iter(topics).join(" and ") {
            topics if topics.is_empty() => Ok(()),
            topics => write!(formatter, ", for any {topics}"),
        }
    }
}
