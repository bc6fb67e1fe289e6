//! How often each thing may still be done.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! budgets {
    ($($budget:ident $name:literal)*) => {
        /// One kind of call or fault, which a scenario allows so many times.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Budget {
            $($budget),*
        }

        impl Budget {
            /// Its key in a scenario file.
            pub fn name(self) -> &'static str {
                match self {
                    $(Budget::$budget => $name),*
                }
            }
        }
    };
}

budgets! {
    Launch "launch" Kill "kill" Reserve "reserve" Unreserve "unreserve" Create "create"
    CreateShared "create-shared" Destroy "destroy" Grow "grow" Shrink "shrink"
    CreateDisk "create-disk" DestroyDisk "destroy-disk" Filter "filter" Suppress "suppress"
    ChangeRoles "change-roles" Failover "failover" Teardown "teardown"
    Reconcile "reconcile" Blunder "blunder"
    SetQuota "set-quota" SetWeight "set-weight" RemoveAgent "remove-agent"
    Disconnect "disconnect" ProviderDisconnect "provider-disconnect" AgentRestart "agent-restart"
    ProviderRestart "provider-restart" Unreachable "unreachable" MasterFailover "master-failover"
}

impl Budget {
    pub const OF_FRAMEWORKS: &[Budget] = {
        use Budget::*;
        &[
            Launch,
            Kill,
            Reserve,
            Unreserve,
            Create,
            CreateShared,
            Destroy,
            Grow,
            Shrink,
            CreateDisk,
            DestroyDisk,
            Filter,
            Suppress,
            ChangeRoles,
            Failover,
            Teardown,
            Reconcile,
            Blunder,
        ]
    };
    pub const OPERATIONS: &[Budget] = {
        use Budget::*;
        &[Reserve, Unreserve, Create, CreateShared, Destroy, Grow, Shrink, CreateDisk, DestroyDisk]
    };
    pub const OF_OPERATOR: &[Budget] = {
        use Budget::*;
        &[Reserve, Unreserve, Create, Destroy, SetQuota, SetWeight, RemoveAgent]
    };
    pub const FAULTS: &[Budget] = {
        use Budget::*;
        &[
            Disconnect,
            ProviderDisconnect,
            AgentRestart,
            ProviderRestart,
            Unreachable,
            MasterFailover,
        ]
    };
}

/// Holds no zeros, so equal budgets are equal values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Budgets(BTreeMap<Budget, u32>);

impl Budgets {
    pub fn left(&self, budget: Budget) -> u32 {
        self.0.get(&budget).copied().unwrap_or(0)
    }

    pub fn allow(&self, budget: Budget) -> bool {
        self.0.contains_key(&budget)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn sum(&self) -> usize {
        self.0.values().map(|&times| times as usize).sum()
    }

    /// The budgets of which something is left.
    pub fn unspent(&self) -> impl Iterator<Item = Budget> + '_ {
        self.0.keys().copied()
    }

    pub fn spend(&mut self, budget: Budget) {
        match self.0.get_mut(&budget) {
            Some(left) if *left > 1 => *left -= 1,
            _ => drop(self.0.remove(&budget)),
        }
    }
}

impl FromIterator<(Budget, u32)> for Budgets {
    fn from_iter<I: IntoIterator<Item = (Budget, u32)>>(budgets: I) -> Self {
        Self(budgets.into_iter().filter(|&(_, times)| times > 0).collect())
    }
}

impl fmt::Display for Budgets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.0.iter().map(|(budget, times)| format!("{} {times}", budget.name()));
        let text = each.collect::<Vec<_>>().join(", ");
        formatter.write_str(if text.is_empty() { "nothing" } else { &text })
    }
}
