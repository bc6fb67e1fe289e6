//! The allocator's inputs and effects in words, for traces.

use std::collections::BTreeSet;
use std::fmt;

use super::{Allocation, Call, Effect, Filter, Grant, Input, Profile};
use crate::resources::Amount;
use crate::role::Role;

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn in_roles(roles: &BTreeSet<Role>) -> String {
    format!("in {}", if roles.is_empty() { "no role".to_owned() } else { listed(roles) })
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::AddFramework { framework, profile } => format!("add {framework} {profile}"),
            Self::UpdateFramework { framework, profile } => format!("update {framework} {profile}"),
            Self::RemoveFramework { framework } => format!("remove {framework}"),
            Self::ActivateFramework { framework } => format!("activate {framework}"),
            Self::DeactivateFramework { framework } => format!("deactivate {framework}"),
            Self::Suppress { framework, roles } => {
                format!("suppress {framework} {}", in_roles(roles))
            }
            Self::Revive { framework, roles } => format!("revive {framework} {}", in_roles(roles)),
            Self::AddAgent { agent, total, target, used, .. } => {
                let draining = (total != target).then(|| format!("draining to {target}"));
                let used = used.iter().map(|held| format!("using {held}"));
                listed(
                    [format!("add {agent} with {total}")].into_iter().chain(draining).chain(used),
                )
            }
            Self::RemoveAgent { agent } => format!("remove {agent}"),
            Self::ActivateAgent { agent } => format!("activate {agent}"),
            Self::DeactivateAgent { agent } => format!("deactivate {agent}"),
            Self::SetTarget { agent, epoch, target } => {
                format!("set the target of {agent} to {target} ({epoch})")
            }
            Self::ReplaceTotal { agent, pool, total, .. } => {
                format!("replace the {pool} total of {agent} with {total}")
            }
            Self::Convert { agent, framework, conversion, .. } => {
                format!("convert {conversion} for {framework} on {agent}")
            }
            Self::AddCopies { agent, allocation } => format!("add copies {allocation} on {agent}"),
            Self::Recover { agent, allocation, filter } => {
                let filter = if filter.is_some() { ", with a filter" } else { "" };
                format!("recover {allocation} on {agent}{filter}")
            }
            Self::SetQuota { role, quota } => format!("give role {role} {quota}"),
            Self::SetWeight { role, weight } => {
                format!("give role {role} weight {}", Amount::from_thousandths(weight.0))
            }
            Self::SetPaused(paused) => if *paused { "pause" } else { "resume" }.to_owned(),
        };
        formatter.write_str(&text)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&in_roles(&self.roles))?;
        if !self.suppressed.is_empty() {
            write!(formatter, ", suppressed {}", in_roles(&self.suppressed))?;
        }
        Ok(())
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} for {} as {}", self.resources, self.framework, self.role)
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "grant {} on {}", self.allocation, self.agent)
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the filter of {} on {}", self.refused, self.agent)
    }
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(call) => call.fmt(formatter),
            Self::Cycle { agents, .. } => write!(formatter, "a cycle over {}", listed(agents)),
            Self::ShuffledCycle { .. } => formatter.write_str("a cycle over all agents"),
            Self::Expire(filter) => write!(formatter, "{filter} expires"),
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Grant(grant) => grant.fmt(formatter),
            Self::StartTimer { filter, .. } => write!(formatter, "start {filter}"),
        }
    }
}
