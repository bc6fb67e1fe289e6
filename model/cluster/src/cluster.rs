//! One scenario under one protocol.

use std::collections::BTreeMap;

use reckon_protocol::all_outcomes;
use reckon_protocol::flaws::Config;
use reckon_protocol::outbox::Outcome;
use reckon_spec::Spec;

use crate::{Layout, Scenario};

pub struct Cluster {
    pub scenario: Scenario,
    pub config: Config,
    pub layout: Layout,
    /// What is judged: every property and witness, unless it is replaced.
    pub spec: Spec,
    outcomes: Vec<Outcome>,
    outcome_numbers: BTreeMap<Outcome, reckon_search::Outcome>,
}

impl Cluster {
    pub fn new(scenario: Scenario, config: Config) -> Self {
        let outcomes = all_outcomes();
        let outcome_numbers = outcomes.iter().copied().zip(0..).collect();
        let providers = scenario.agents.iter().map(|agent| agent.providers.len());
        let layout = Layout::new(providers, scenario.frameworks.len());
        let spec = Spec::new(reckon_spec::properties());
        Self { layout, spec, scenario, config, outcomes, outcome_numbers }
    }

    /// The handler branch that a search reports by this number.
    pub fn outcome(&self, number: reckon_search::Outcome) -> Outcome {
        self.outcomes[usize::from(number)]
    }

    pub(crate) fn number_of(&self, outcome: &Outcome) -> reckon_search::Outcome {
        self.outcome_numbers[outcome]
    }
}
