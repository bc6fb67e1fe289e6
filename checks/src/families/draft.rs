//! A scenario in the making. It becomes the text of a scenario file, and is read like any other.

use std::collections::{BTreeMap, BTreeSet};

use reckon_cluster::Budget;
use serde::Serialize;

pub type Times = BTreeMap<&'static str, u32>;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Draft {
    #[serde(skip)]
    pub name: String,
    pub title: String,
    pub allocator: Option<&'static str>,
    pub min_allocatable: Option<[&'static str; 1]>,
    pub liveness: Option<bool>,
    pub witnesses: BTreeSet<&'static str>,
    pub agents: Vec<Agent>,
    pub frameworks: Vec<Framework>,
    pub operator: Option<Operator>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<&'static str, Quota>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub faults: Times,
    pub bounds: Times,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finds: Vec<Find>,
}

#[derive(Clone, Default, Serialize)]
pub struct Agent {
    pub resources: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub estimates: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub providers: Vec<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct Framework {
    pub roles: Vec<&'static str>,
    pub capabilities: Option<[&'static str; 1]>,
    pub principal: Option<&'static str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub may: Times,
}

#[derive(Clone, Default, Serialize)]
pub struct Operator {
    pub may: Times,
}

#[derive(Clone, Default, Serialize)]
pub struct Quota {
    pub guarantee: Option<String>,
    pub limit: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Find {
    pub flaws: [&'static str; 1],
    pub breaks: &'static [&'static str],
}

/// A budget, with whose it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub budget: Budget,
    pub is_operators: bool,
}

impl Allowance {
    pub fn all() -> Vec<Self> {
        let lists = [Budget::of_frameworks(), Budget::of_operator(), Budget::of_faults()];
        let of = |(budgets, is_operators): (Vec<_>, _)| {
            budgets.into_iter().map(move |budget| Self { budget, is_operators })
        };
        lists.into_iter().zip([false, true, false]).flat_map(of).collect()
    }

    pub fn name(self) -> String {
        format!("{}{}", if self.is_operators { "operator-" } else { "" }, self.budget.name())
    }
}

impl From<Budget> for Allowance {
    /// An operation is taken as a framework's.
    fn from(budget: Budget) -> Self {
        Self { budget, is_operators: matches!(budget, Budget::Operator(_)) }
    }
}

impl Draft {
    /// One agent, and one framework in the role `a` that may only take offers and decline them.
    pub fn on(resources: impl Into<String>) -> Self {
        Self {
            agents: vec![Agent { resources: resources.into(), ..Agent::default() }],
            frameworks: vec![Framework::in_role("a")],
            bounds: [("offers", 1)].into(),
            ..Self::default()
        }
    }

    pub fn named(self, name: String, title: String) -> Self {
        Self { name, title, ..self }
    }

    /// At least so many times. A framework's budget goes to the first.
    pub fn allow(&mut self, allowance: impl Into<Allowance>, times: u32) {
        let Allowance { budget, is_operators } = allowance.into();
        let list = if is_operators {
            &mut self.operator.get_or_insert_default().may
        } else if let Budget::Fault(_) = budget {
            &mut self.faults
        } else {
            &mut self.frameworks[0].may
        };
        let allowed = list.entry(budget.name()).or_default();
        *allowed = times.max(*allowed);
    }

    /// Whether the first framework or the operator has this budget.
    pub fn has(&self, budget: Budget) -> bool {
        let mut lists = self.operator.iter().map(|it| &it.may).chain([&self.frameworks[0].may]);
        lists.any(|list| list.contains_key(budget.name()))
    }

    pub fn quota(&mut self, role: &'static str) -> &mut Quota {
        self.roles.entry(role).or_default()
    }

    pub fn text(&self) -> String {
        toml::to_string(self).expect("its keys are text")
    }
}

impl Agent {
    pub fn add(&mut self, resource: &str) {
        self.resources = format!("{};{resource}", self.resources).trim_matches(';').to_owned();
    }
}

impl Framework {
    pub fn in_role(role: &'static str) -> Self {
        Self { roles: vec![role], ..Self::default() }
    }
}
