//! A search looks at its limits between steps, so no single step may have too many results.

use std::collections::BTreeSet;

use reckon_protocol::resources::Resource;

use super::Scenario;
use crate::Budget;

const MOST_CONTENDERS: usize = 6;
const MOST_REQUEST_LISTS: usize = 200_000;

/// Each role with a reservation or a quota can take a part of its own, in any order.
pub(super) fn of_cycles(scenario: &Scenario) -> Result<(), String> {
    let served: BTreeSet<_> = scenario.frameworks.iter().flat_map(|it| &it.roles).collect();
    let with_quota = scenario.roles.iter().filter(|(_, spec)| !spec.quota.is_default());
    for agent in &scenario.agents {
        let reserved = agent.resources.iter().filter_map(Resource::reservation_role);
        let mut contenders: BTreeSet<_> =
            reserved.chain(with_quota.clone().map(|it| it.0)).collect();
        contenders.retain(|role| served.iter().any(|it| it.is_within(role)));
        if contenders.len() > MOST_CONTENDERS {
            return Err(format!(
                "at most {MOST_CONTENDERS} of the frameworks' roles may have quota or a reservation on one agent"
            ));
        }
    }
    Ok(())
}

/// Each request is one of the framework's budgets on one unit or all of one kind.
pub(super) fn of_accepts(scenario: &Scenario) -> Result<(), String> {
    let kinds = scenario.agents.iter().map(|agent| {
        let revocable = agent.estimates.iter().map(|it| it.iter().len()).max().unwrap_or(0);
        agent.resources.iter().len() + revocable + agent.providers.len()
    });
    let is_request = |budget: &Budget| {
        matches!(
            budget,
            Budget::Launch | Budget::Relaunch | Budget::ExecutorLaunch | Budget::Operation(_)
        )
    };
    let budgets = scenario.frameworks.iter().map(|it| it.may.unspent().filter(is_request).count());
    let choices = 2 * kinds.max().unwrap_or(0) * budgets.max().unwrap_or(0);
    if choices.saturating_pow(scenario.bounds.requests as u32) > MOST_REQUEST_LISTS {
        return Err(format!(
            "one ACCEPT could take over {MOST_REQUEST_LISTS} forms; lower `requests`"
        ));
    }
    Ok(())
}
