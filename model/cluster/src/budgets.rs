//! How often each thing may still be done.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

/// Gives the enums their keys in a scenario file and their lists, so that a budget is one variant.
macro_rules! budgets {
    ($($kind:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, EnumIter, IntoStaticStr)]
        #[strum(serialize_all = "kebab-case")]
        $kind
    )*};
}

// The digest of a scenario lists its budgets in this order.
budgets! {
    /// One kind of call or fault, which a scenario allows so many times. The plain variants are a
    /// framework's.
    pub enum Budget {
        #[default]
        Launch,
        Kill,
        #[strum(transparent)]
        Operation(OperationBudget),
        Filter,
        Suppress,
        ChangeRoles,
        Failover,
        Teardown,
        Reconcile,
        Blunder,
        Relaunch,
        AnyAnswer,
        AnyOperation,
        AnyKill,
        AnyQuestion,
        AnyAcknowledgement,
        AnyRoles,
        AnySubscription,
        ExecutorLaunch,
        Shutdown,
        Message,
        #[strum(transparent)]
        Operator(OperatorBudget),
        #[strum(transparent)]
        Fault(FaultBudget),
    }

    pub enum OperationBudget {
        #[default]
        Reserve,
        Unreserve,
        Create,
        CreateShared,
        Destroy,
        Grow,
        Shrink,
        CreateDisk,
        DestroyDisk,
    }

    /// The operator's calls, other than operations.
    pub enum OperatorBudget {
        #[default]
        SetQuota,
        SetWeight,
        RemoveAgent,
        DeactivateAgent,
        ReactivateAgent,
        Teardown,
        AnyCall,
    }

    pub enum FaultBudget {
        #[default]
        Disconnect,
        ProviderDisconnect,
        AgentRestart,
        ProviderRestart,
        Unreachable,
        MasterFailover,
        StrayTask,
    }
}

impl Budget {
    /// Its key in a scenario file.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn of_frameworks() -> Vec<Self> {
        let is_group =
            |it: &Self| matches!(it, Self::Operation(_) | Self::Operator(_) | Self::Fault(_));
        let plain = Self::iter().filter(|it| !is_group(it));
        plain.chain(OperationBudget::iter().map(Self::Operation)).collect()
    }

    pub fn of_operator() -> Vec<Self> {
        use OperationBudget::{Create, Destroy, Grow, Reserve, Shrink, Unreserve};

        let operations = [Reserve, Unreserve, Create, Destroy, Grow, Shrink].map(Self::Operation);
        operations.into_iter().chain(OperatorBudget::iter().map(Self::Operator)).collect()
    }

    pub fn of_faults() -> Vec<Self> {
        FaultBudget::iter().map(Self::Fault).collect()
    }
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
        let text =
            self.0.iter().map(|(budget, times)| format!("{} {times}", budget.name())).join(", ");
        formatter.write_str(if text.is_empty() { "nothing" } else { &text })
    }
}
