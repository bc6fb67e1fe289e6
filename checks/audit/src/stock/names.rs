//! The protocol's ids are numbers, and Mesos's are text.

use std::collections::BTreeSet;

use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_wire::state::State;

/// The numbers begin so high that no role, volume or task is likely to be named like an id.
const FIRST: u64 = 7_100_000_000_000_000_002;
/// The allocator's gauges are of all agents and frameworks together.
pub const ALL_AGENTS: AgentId = AgentId(FIRST - 1);
pub const ALL_FRAMEWORKS: FrameworkId = FrameworkId(FIRST - 1);
/// Holds what only an agent's sums show.
pub const UNNAMED: FrameworkId = FrameworkId(FIRST - 2);

/// Both lists are sorted.
pub struct Names<'a> {
    agents: Vec<&'a str>,
    frameworks: Vec<&'a str>,
}

impl<'a> Names<'a> {
    pub fn of(state: &'a State) -> Self {
        let holders = state.agents.values().flat_map(|it| &it.holders).map(|it| &it.framework);
        let frameworks: BTreeSet<_> = state.frameworks.keys().chain(holders).collect();
        Self {
            agents: state.agents.keys().map(String::as_str).collect(),
            frameworks: frameworks.into_iter().map(String::as_str).collect(),
        }
    }

    pub fn agent(&self, name: &str) -> AgentId {
        AgentId(FIRST + self.agents.partition_point(|it| *it < name) as u64)
    }

    pub fn framework(&self, name: &str) -> FrameworkId {
        FrameworkId(FIRST + self.frameworks.partition_point(|it| *it < name) as u64)
    }

    /// A property's reason, with Mesos's ids.
    pub fn spell(&self, reason: &str) -> String {
        let reason = reason
            .replace(&ALL_AGENTS.to_string(), "all agents")
            .replace(&format!("{ALL_FRAMEWORKS} as *"), "all frameworks")
            .replace(&ALL_FRAMEWORKS.to_string(), "all frameworks")
            .replace(&UNNAMED.to_string(), "some frameworks");
        respell(&respell(&reason, "agent-", &self.agents), "framework-", &self.frameworks)
    }
}

fn respell(text: &str, prefix: &str, names: &[&str]) -> String {
    let digits = FIRST.to_string().len();
    let name = |piece: &str| {
        let at = piece.get(..digits)?.parse::<u64>().ok()?.checked_sub(FIRST)?;
        names.get(usize::try_from(at).ok()?)
    };
    let mut pieces = text.split(prefix);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |spelled, piece| match name(piece) {
        Some(name) => spelled + name + &piece[digits..],
        None => spelled + prefix + piece,
    })
}
