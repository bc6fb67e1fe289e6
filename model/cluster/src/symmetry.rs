//! Which agents and frameworks may change places, and what that does to a value.
//!
//! `docs/search.md` says why a search may take one state for all its images.

pub(crate) mod tape;

use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_search::{Symmetry, System};
use reckon_spec::rules::Rule;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Actor, Cluster, Route};

/// A search keeps every image of each actor, and tries each symmetry on each state. This many allow
/// four equal agents with two equal frameworks.
const MOST_SYMMETRIES: usize = 48;

/// A permutation of the agents' ids, and one of the frameworks'.
#[derive(Clone, Debug)]
pub struct Renaming {
    /// What each number becomes. Ids count from 1, and 0 stays.
    agents: Vec<u64>,
    frameworks: Vec<u64>,
}

impl Renaming {
    /// The value with every id in it renamed, and its maps and sets sorted again.
    pub fn apply<T: Serialize + DeserializeOwned>(&self, value: &T) -> T {
        tape::read(&tape::written(value, Some(self)))
    }

    pub fn actor(&self, actor: Actor) -> Actor {
        let agent = |id: AgentId| AgentId(self.agents[id.0 as usize]);
        match actor {
            Actor::Agent(id) => Actor::Agent(agent(id)),
            Actor::Provider(id, number) => Actor::Provider(agent(id), number),
            Actor::Framework(id) => Actor::Framework(FrameworkId(self.frameworks[id.0 as usize])),
            Actor::Master
            | Actor::Allocator
            | Actor::Operator
            | Actor::Faults
            | Actor::Observer => actor,
        }
    }
}

impl tape::Rewrite for Renaming {
    fn number(&self, type_name: &str, number: u64) -> u64 {
        match type_name {
            "AgentId" => self.agents[number as usize],
            "FrameworkId" => self.frameworks[number as usize],
            _ => number,
        }
    }

    /// Reasons mention ids, and a volume is named after its maker, as in `volume-2-1`.
    fn text(&self, text: &str) -> Option<String> {
        let mut pieces = text.contains('-').then(|| text.split('-'))?;
        let mut before = pieces.next()?;
        let mut renamed = before.to_owned();
        for piece in pieces {
            let (agents, frameworks) = (&self.agents[..], &self.frameworks[..]);
            let ids: &[_] = match before.rsplit(|it: char| !it.is_alphabetic()).next() {
                Some("agent") => &[agents],
                Some("framework" | "volume") => &[frameworks],
                Some("offer") => &[agents, frameworks],
                _ => &[],
            };
            renamed.push('-');
            push_renamed(&mut renamed, piece, ids);
            before = piece;
        }
        Some(renamed)
    }
}

/// Appends a text that begins with numbers between dots, each renamed by its own permutation.
fn push_renamed(all: &mut String, text: &str, permutations: &[&[u64]]) {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let number = digits.parse::<usize>().ok().filter(|_| !digits.starts_with('0'));
    match number.and_then(|number| permutations.first()?.get(number)) {
        None => all.push_str(text),
        Some(renamed) => {
            all.push_str(&renamed.to_string());
            let (dot, rest) = rest.split_at(usize::from(rest.starts_with('.')));
            all.push_str(dot);
            push_renamed(all, rest, &permutations[1..]);
        }
    }
}

/// The exchanges of equal agents and of equal frameworks, without the identity. A rule that names
/// one of them tells them apart.
pub(crate) fn symmetries(cluster: &Cluster) -> Vec<Symmetry<Renaming>> {
    let Cluster { scenario, layout, .. } = cluster;
    if scenario.rules.iter().any(Rule::names_an_id) {
        return Vec::new();
    }
    let of_agents = permutations(&scenario.agents, MOST_SYMMETRIES);
    let of_frameworks = permutations(&scenario.frameworks, MOST_SYMMETRIES / of_agents.len());
    let renamings = of_agents.iter().flat_map(|agents| {
        let with = |frameworks: &Vec<_>| Renaming {
            agents: agents.clone(),
            frameworks: frameworks.clone(),
        };
        of_frameworks.iter().map(with)
    });
    let symmetry = |renaming: Renaming| {
        let channel =
            |&Route { from, to }| layout.channel(renaming.actor(from), renaming.actor(to));
        Symmetry {
            nodes: layout.actors().iter().map(|&it| layout.node(renaming.actor(it))).collect(),
            channels: layout.routes().iter().map(channel).collect(),
            renaming,
        }
    };
    renamings.skip(1).map(symmetry).filter(|it| keeps_the_start(cluster, it)).collect()
}

/// It does not if the scenario gives a role or a volume a name that a renaming changes.
fn keeps_the_start(cluster: &Cluster, symmetry: &Symmetry<Renaming>) -> bool {
    let (nodes, _) = cluster.initial();
    let mut moves = nodes.iter().zip(&symmetry.nodes);
    moves.all(|(node, to)| symmetry.renaming.apply(node) == nodes[to.0])
}

/// A group of at most `most` permutations of the ids of equal parts. The identity is first.
fn permutations<T: PartialEq>(parts: &[T], most: usize) -> Vec<Vec<u64>> {
    let mut group = vec![(0..=parts.len() as u64).collect::<Vec<_>>()];
    let mut movable: Vec<usize> = Vec::new();
    for id in 1..=parts.len() {
        let is_equal = |&other: &usize| parts[other - 1] == parts[id - 1];
        let equals: Vec<_> = movable.iter().copied().filter(is_equal).collect();
        if group.len() * (equals.len() + 1) <= most {
            let swaps = equals.iter().flat_map(|&other| {
                group.iter().cloned().map(move |mut permutation| {
                    permutation.swap(other, id);
                    permutation
                })
            });
            let swapped: Vec<_> = swaps.collect();
            group.extend(swapped);
            movable.push(id);
        }
    }
    group
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn ids_within_texts_are_renamed() {
        let renaming = Renaming { agents: vec![0, 2, 3, 1], frameworks: vec![0, 2, 1] };
        let text = "offer-3.1.1 of agent-1: volume-2-1, volume-0-1, task-1, agent-9, reagent-1";
        assert_eq!(
            renaming.apply(&text.to_owned()),
            "offer-1.2.1 of agent-2: volume-1-1, volume-0-1, task-1, agent-9, reagent-1"
        );
    }

    #[test]
    fn only_equal_parts_change_places_and_the_group_stays_small() {
        for (parts, size) in [("a", 1), ("ab", 1), ("aaa", 6), ("ababa", 12), ("aaaaaabb", 48)] {
            let parts = parts.as_bytes();
            let group = BTreeSet::from_iter(permutations(parts, MOST_SYMMETRIES));
            assert_eq!(group.len(), size);
            for first in &group {
                assert!(
                    first[1..].iter().zip(parts).all(|(&to, it)| parts[to as usize - 1] == *it)
                );
                let then =
                    |second: &Vec<u64>| first.iter().map(|&it| second[it as usize]).collect();
                assert_eq!(group.iter().map(then).collect::<BTreeSet<Vec<_>>>(), group);
            }
        }
    }
}
