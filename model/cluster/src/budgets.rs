//! How often each thing may still be done.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! deeds {
    ($($deed:ident $name:literal)*) => {
        /// Something that needs a budget.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Deed {
            $($deed),*
        }

        impl Deed {
            /// Its key in a scenario file.
            pub fn name(self) -> &'static str {
                match self {
                    $(Deed::$deed => $name),*
                }
            }
        }
    };
}

deeds! {
    Launch "launch" Kill "kill" Reserve "reserve" Unreserve "unreserve" Create "create"
    CreateShared "create-shared" Destroy "destroy" Grow "grow" Shrink "shrink"
    CreateDisk "create-disk" DestroyDisk "destroy-disk" Filter "filter" Suppress "suppress"
    ChangeRoles "change-roles" Failover "failover" Teardown "teardown"
    Reconcile "reconcile" Blunder "blunder"
    SetQuota "set-quota" SetWeight "set-weight" RemoveAgent "remove-agent"
    Disconnect "disconnect" ProviderDisconnect "provider-disconnect" AgentRestart "agent-restart"
    ProviderRestart "provider-restart" Unreachable "unreachable" MasterFailover "master-failover"
}

impl Deed {
    pub const OF_FRAMEWORKS: &[Deed] = {
        use Deed::*;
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
    pub const OPERATIONS: &[Deed] = {
        use Deed::*;
        &[Reserve, Unreserve, Create, CreateShared, Destroy, Grow, Shrink, CreateDisk, DestroyDisk]
    };
    pub const OF_OPERATOR: &[Deed] = {
        use Deed::*;
        &[Reserve, Unreserve, Create, Destroy, SetQuota, SetWeight, RemoveAgent]
    };
    pub const FAULTS: &[Deed] = {
        use Deed::*;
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
pub struct Budgets(BTreeMap<Deed, u32>);

impl Budgets {
    pub fn left(&self, deed: Deed) -> u32 {
        self.0.get(&deed).copied().unwrap_or(0)
    }

    pub fn allow(&self, deed: Deed) -> bool {
        self.0.contains_key(&deed)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn sum(&self) -> usize {
        self.0.values().map(|&times| times as usize).sum()
    }

    /// The deeds that may still be done.
    pub fn deeds(&self) -> impl Iterator<Item = Deed> + '_ {
        self.0.keys().copied()
    }

    pub fn spend(&mut self, deed: Deed) {
        match self.0.get_mut(&deed) {
            Some(left) if *left > 1 => *left -= 1,
            _ => drop(self.0.remove(&deed)),
        }
    }
}

impl FromIterator<(Deed, u32)> for Budgets {
    fn from_iter<I: IntoIterator<Item = (Deed, u32)>>(budgets: I) -> Self {
        Self(budgets.into_iter().filter(|&(_, times)| times > 0).collect())
    }
}

impl fmt::Display for Budgets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.0.iter().map(|(deed, times)| format!("{} {times}", deed.name()));
        let text = each.collect::<Vec<_>>().join(", ");
        formatter.write_str(if text.is_empty() { "nothing" } else { &text })
    }
}
