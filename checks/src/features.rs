//! The budgets, faults and shapes that a scenario has, and which of them can meet in it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use reckon_cluster::{Budget, Scenario};
use reckon_protocol::role::Role;

use crate::families::Allowance;

type Shape = (&'static str, fn(&Scenario) -> bool);

const SHAPES: [Shape; 10] = [
    ("two-agents", |it| it.agents.len() >= 2),
    ("three-agents", |it| it.agents.len() >= 3),
    ("two-frameworks", |it| it.frameworks.len() >= 2),
    ("two-roles", |it| !roles(it).all_equal()),
    ("two-providers", |it| it.agents.iter().any(|agent| agent.providers.len() >= 2)),
    ("two-offers", |it| it.bounds.offers >= 2 && !it.frameworks.is_empty()),
    ("sub-role", |it| roles(it).any(|role| !role.is_top_level())),
    ("quota", |it| it.roles.values().any(|role| !role.quota.is_default())),
    ("estimates", |it| it.agents.iter().any(|agent| !agent.estimates.is_empty())),
    ("min-allocatable", |it| !it.min_allocatable.is_empty()),
];

fn roles(scenario: &Scenario) -> impl Iterator<Item = &Role> {
    scenario.frameworks.iter().flat_map(|it| &it.roles)
}

pub fn names() -> Vec<String> {
    let budgets = Allowance::all().into_iter().map(Allowance::name);
    budgets.chain(SHAPES.map(|(name, _)| name.to_owned())).collect()
}

/// Each two, and each budget with itself.
pub fn pairs() -> impl Iterator<Item = [String; 2]> {
    let is_shape = |name: &str| SHAPES.iter().any(|(shape, _)| *shape == name);
    let pairs = names().into_iter().array_combinations_with_replacement();
    pairs.filter(move |[one, other]| one != other || !is_shape(one))
}

/// With how often each is allowed.
pub fn of(scenario: &Scenario) -> BTreeMap<String, u32> {
    let times = |Allowance { budget, is_operators }| match is_operators {
        true => scenario.operator.left(budget),
        false => {
            let lists = scenario.frameworks.iter().map(|it| &it.may).chain([&scenario.faults]);
            lists.map(|list| list.left(budget)).sum()
        }
    };
    let budgets = Allowance::all().into_iter().filter(|&it| times(it) > 0);
    let shapes = SHAPES.iter().filter(|(_, has)| has(scenario));
    let shapes = shapes.map(|(name, _)| ((*name).to_owned(), 1));
    budgets.map(|it| (it.name(), times(it))).chain(shapes).collect()
}

/// The pairs that one run of some scenario is allowed to have.
pub struct Meetings(BTreeSet<[String; 2]>);

impl Meetings {
    pub fn of<'a>(scenarios: impl Iterator<Item = &'a Scenario>) -> Self {
        let faults = Vec::from_iter(Budget::of_faults().into_iter().map(Budget::name));
        let mut pairs = BTreeSet::new();
        for scenario in scenarios {
            let features = of(scenario);
            for ((one, times), other) in features.iter().cartesian_product(features.keys()) {
                let are_faults = faults.contains(&&**one) && faults.contains(&&**other);
                let is_bounded = are_faults && scenario.bounds.faults == Some(1);
                if !is_bounded && (one != other || *times > 1) {
                    pairs.insert([one.clone(), other.clone()]);
                }
            }
        }
        Self(pairs)
    }

    pub fn has(&self, pair: &[String; 2]) -> bool {
        self.0.contains(pair)
    }
}
