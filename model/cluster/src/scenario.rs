//! Scenarios: who exists, and how often each may do what. Never in which order.

mod breadth;
mod document;
mod read;
mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use reckon_protocol::allocator::{Capabilities, Weight};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::{Quantities, Resources};
use reckon_protocol::role::Role;
use reckon_spec::Property;
use reckon_spec::rules::Rule;
use sha2::{Digest, Sha256};

pub use document::ScenarioError;
pub use read::MAX_FILE_BYTES;

use crate::Budgets;

/// Read one with [`Scenario::parse`] or [`Scenario::from_bytes`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    pub name: String,
    pub title: String,
    /// The size of one unit of a scalar. A missing name means 1.
    pub unit: Quantities,
    /// Whether each call to the allocator, and each grant, is handled in the step that sends it.
    pub inline_allocator: bool,
    /// A grant must have all of one of these. With none, any size will do.
    pub min_allocatable: Vec<Quantities>,
    /// One for each agent, with `count` spelled out. The first is `agent-1`.
    pub agents: Vec<AgentSpec>,
    pub frameworks: Vec<FrameworkSpec>,
    pub operator: Budgets,
    pub roles: BTreeMap<Role, RoleSpec>,
    pub faults: Budgets,
    pub bounds: Bounds,
    pub finds: Vec<Finds>,
    /// Those of `[[never]]`, and then those of `[[leads-to]]`.
    pub rules: Vec<Rule>,
    /// Whether it is left out without `--deep`.
    pub deep: bool,
    /// Whether it is incomplete without the liveness pass.
    pub liveness: bool,
    /// The witnesses and handler outcomes that it must reach, if it is bundled.
    pub witnesses: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentSpec {
    pub resources: Resources,
    /// Marked revocable.
    pub estimates: Vec<Resources>,
    /// Each provider's total, marked with its id.
    pub providers: Vec<Resources>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameworkSpec {
    pub roles: BTreeSet<Role>,
    pub capabilities: Capabilities,
    pub principal: Option<Arc<str>>,
    pub may: Budgets,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoleSpec {
    pub weight: Option<Weight>,
    pub quota: Quota,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// Most grants out to one framework from one agent.
    pub offers: usize,
    /// Most launches and operations in one ACCEPT.
    pub requests: usize,
    /// Most faults of all kinds together.
    pub faults: Option<usize>,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { offers: 2, requests: 2, faults: None }
    }
}

/// With these flaws on, each of these properties must fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finds {
    /// As the file names them.
    pub flaws: Vec<String>,
    pub protocol: Option<String>,
    /// The switches that `protocol` and `flaws` stand for.
    pub config: Config,
    pub breaks: Vec<String>,
    /// What a half-fix does cure. These must hold, which shows that it has acted.
    pub hides: Vec<String>,
}

impl Scenario {
    /// Those of the spec, and then one for each rule.
    pub fn properties(&self) -> Vec<Property> {
        let rules = self.rules.iter().map(|rule| rule.property);
        reckon_spec::properties().iter().copied().chain(rules).collect()
    }

    /// What `check show` looks for. It is then the only rule.
    pub fn question(&self) -> Option<&Rule> {
        self.rules.first().filter(|rule| rule.is_question())
    }

    /// A question that it can be asked.
    pub fn read_question(&self, events: &[String]) -> Result<Rule, String> {
        Rule::question(events)?.within(self.agents.len(), self.frameworks.len())
    }

    pub fn agent(&self, id: AgentId) -> &AgentSpec {
        &self.agents[id.0 as usize - 1]
    }

    pub fn framework(&self, id: FrameworkId) -> &FrameworkSpec {
        &self.frameworks[id.0 as usize - 1]
    }

    /// How many grants the framework may have out from one agent. One cycle can give it one for
    /// each role, so a lower bound could forbid every cycle and make the proof an empty one.
    pub fn most_grants(&self, id: FrameworkId) -> usize {
        self.bounds.offers.max(self.framework(id).roles.len())
    }

    /// Whether a cycle may take any agents in any order. If their orders and the ties among
    /// frameworks are too many to list for one step, each cycle takes one agent.
    pub fn has_whole_cycles(&self) -> bool {
        const MOST_AGENTS: usize = 4;
        const MOST_RESULTS: usize = 2000;
        let clients: usize = self.frameworks.iter().map(|it| it.roles.len()).sum();
        let results = || (1..=self.agents.len()).map(|left| left * clients).product::<usize>();
        self.agents.len() <= MOST_AGENTS && results() <= MOST_RESULTS
    }

    /// Identifies what is searched. Formatting, names, titles and expectations do not count.
    pub fn digest(&self) -> String {
        format!("{:.16x}", Sha256::digest(self.summary().join("\n")))
    }

    /// All that decides which states there are, a line for each thing. Recorded proofs hold a
    /// digest of these lines, so a new key must add nothing while it has its default.
    pub fn summary(&self) -> Vec<String> {
        let agents = (1..).zip(&self.agents).map(|(id, it)| format!("agent-{id}: {}", it.line()));
        let frameworks = (1..).zip(&self.frameworks);
        let frameworks = frameworks.map(|(id, it)| format!("framework-{id}: {}", it.line()));
        let mut lines: Vec<_> = agents.chain(frameworks).collect();
        for (role, RoleSpec { weight, quota }) in &self.roles {
            let weight = weight.map_or(1.0, |weight| weight.0 as f64 / 1000.0);
            lines.push(format!("role {role}: weight {weight}, {quota}"));
        }
        let Bounds { offers, requests, faults } = self.bounds;
        let faults = faults.map(|most| format!(", faults {most}")).unwrap_or_default();
        let sizes = Vec::from_iter(self.min_allocatable.iter().map(Quantities::to_string));
        let is_raised = self.frameworks.iter().any(|it| it.roles.len() > offers);
        let for_each_role = if is_raised { " or one for each role" } else { "" };
        let optional = [
            (!self.operator.is_empty()).then(|| format!("operator: may {}", self.operator)),
            (!self.faults.is_empty()).then(|| format!("faults: {}", self.faults)),
            (!self.unit.is_empty()).then(|| format!("unit: {}", self.unit)),
            self.inline_allocator.then(|| "allocator: inline".to_owned()),
            (!sizes.is_empty()).then(|| format!("minimum allocatable: {}", sizes.join(" or "))),
            (!self.has_whole_cycles()).then(|| "allocation cycles: one agent each".to_owned()),
            Some(format!("bounds: offers {offers}{for_each_role}, requests {requests}{faults}")),
        ];
        lines.extend(optional.into_iter().flatten());
        lines.extend(self.rules.iter().filter(|it| !it.is_question()).map(Rule::to_string));
        lines
    }
}

impl AgentSpec {
    fn line(&self) -> String {
        let mut line = self.resources.to_string();
        for (label, list) in [("estimate", &self.estimates), ("provider", &self.providers)] {
            for resources in list {
                line += &format!(", {label} {resources}");
            }
        }
        line
    }
}

impl FrameworkSpec {
    fn line(&self) -> String {
        let roles: Vec<_> = self.roles.iter().map(Role::as_str).collect();
        let shared = if self.capabilities.shared { ", shared" } else { "" };
        let revocable = if self.capabilities.revocable { ", revocable" } else { "" };
        let principal =
            self.principal.as_ref().map(|it| format!(", principal {it}")).unwrap_or_default();
        format!("roles {}{shared}{revocable}{principal}, may {}", roles.join(" "), self.may)
    }
}
