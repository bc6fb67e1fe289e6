//! One scenario under one protocol.

use std::collections::BTreeMap;

use reckon_protocol::all_outcomes;
use reckon_protocol::flaws::Config;
use reckon_protocol::outbox::Outcome;
use reckon_search::{PropertyId, State};
use reckon_spec::Spec;
use reckon_spec::rules::Rule;
use reckon_spec::vocabulary::Behaviour;

use crate::{Layout, Scenario};

pub struct Cluster {
    pub scenario: Scenario,
    pub config: Config,
    pub layout: Layout,
    /// What is judged: every property and witness, and then the scenario's rules.
    pub spec: Spec,
    /// Where its runs begin, if not at the start.
    pub(crate) resumes: Option<State<Cluster>>,
    outcomes: Vec<Outcome>,
    outcome_numbers: BTreeMap<Outcome, reckon_search::Outcome>,
}

impl Cluster {
    pub fn new(scenario: Scenario, config: Config) -> Self {
        let outcomes = all_outcomes();
        let outcome_numbers = outcomes.iter().copied().zip(0..).collect();
        let providers = scenario.agents.iter().map(|agent| agent.providers.len());
        let layout = Layout::new(providers, scenario.frameworks.len(), !scenario.rules.is_empty());
        let spec = Spec::new(&scenario.properties());
        Self { layout, spec, scenario, config, resumes: None, outcomes, outcome_numbers }
    }

    /// Begins at a state of a cluster that differs only in its rules, of which nothing is
    /// remembered. Such a state has no symmetry, so search it without reductions.
    pub fn resuming(self, state: State<Cluster>) -> Self {
        Self { resumes: Some(state), ..self }
    }

    /// The handler branch that a search reports by this number, unless that is a behaviour's.
    pub fn outcome(&self, number: reckon_search::Outcome) -> Option<Outcome> {
        self.outcomes.get(usize::from(number)).copied()
    }

    /// Behaviours are numbered after the branches, so that every engine gathers them with those.
    pub fn behaviour(&self, number: reckon_search::Outcome) -> Option<Behaviour> {
        usize::from(number).checked_sub(self.outcomes.len()).map(Behaviour::numbered)
    }

    pub(crate) fn number_of_behaviour(&self, behaviour: Behaviour) -> reckon_search::Outcome {
        (self.outcomes.len() + behaviour.number()).try_into().expect("the vocabulary is small")
    }

    /// The scenario's rules, each with its property's number.
    pub(crate) fn rules(&self) -> impl Iterator<Item = (PropertyId, &Rule)> {
        (reckon_spec::properties().len()..).zip(&self.scenario.rules)
    }

    pub(crate) fn number_of(&self, outcome: &Outcome) -> reckon_search::Outcome {
        self.outcome_numbers[outcome]
    }
}
