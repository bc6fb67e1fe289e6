//! What a budget needs before it can be spent, and what shows that it was.

use reckon_cluster::{Budget, FaultBudget, OperationBudget, OperatorBudget};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Another budget of the same client, to be spent first.
    After(Budget),
    Disk,
    /// One unit more than the volumes take.
    SpareDisk,
    /// One unit for an executor, beside its task's.
    Room,
    Provider,
    SharedCapability,
    SecondRole,
    Principal,
    /// A quota that can be removed.
    Quota,
    /// Every form of a call is so many that they are tried with the allocator inline.
    Inline,
    Witness(&'static str),
}

pub fn of(budget: Budget) -> &'static [Need] {
    use {Budget::*, FaultBudget::*, Need::*, OperationBudget::*, OperatorBudget as Admin};

    match budget {
        Launch => &[Witness("task-runs")],
        Kill => &[After(Launch), Witness("task-killed")],
        Relaunch => &[After(Launch)],
        Reconcile => &[After(Launch), Witness("task-reconciled")],
        ExecutorLaunch => &[Room, Witness("executor-runs-task")],
        Shutdown => &[After(ExecutorLaunch), Witness("executor-shut-down")],
        Message => &[After(ExecutorLaunch), Witness("executor-answers")],
        Filter => &[Witness("filter-ends")],
        ChangeRoles => &[SecondRole],
        Failover => &[Witness("master/framework-resubscribed")],
        Teardown | Operator(Admin::Teardown) => &[Witness("master/framework-removed")],
        Suppress | Blunder | AnyAnswer | AnyRoles => &[],
        AnyKill | AnyQuestion | AnyAcknowledgement => &[Inline, After(Launch)],
        AnySubscription => &[Inline, Principal],
        AnyOperation | Operator(Admin::AnyCall) => &[Inline],
        Operation(Reserve) => &[Witness("reservation-made")],
        Operation(Unreserve) => &[After(Operation(Reserve)), Witness("reservation-undone")],
        Operation(Create) => &[Disk, Witness("volume-created")],
        Operation(CreateShared) => &[Disk, SharedCapability, Witness("volume-created")],
        Operation(Destroy) => &[After(Operation(Create)), Witness("volume-destroyed")],
        Operation(Grow) => &[After(Operation(Create)), SpareDisk, Witness("volume-grown")],
        Operation(Shrink) => &[After(Operation(Create)), SpareDisk, Witness("volume-shrunk")],
        Operation(CreateDisk) => &[Provider, Witness("disk-created")],
        Operation(DestroyDisk) => &[After(Operation(CreateDisk)), Witness("disk-destroyed")],
        Operator(Admin::SetQuota) => &[Quota, Witness("quota-set")],
        Operator(Admin::SetWeight) => &[Witness("master/weight-set")],
        Operator(Admin::RemoveAgent) => &[Witness("agent-removed")],
        Operator(Admin::DeactivateAgent) => &[Witness("master/agent-deactivated")],
        Operator(Admin::ReactivateAgent) => {
            &[After(Operator(Admin::DeactivateAgent)), Witness("master/agent-reactivated")]
        }
        Fault(Disconnect | AgentRestart) => &[Witness("master/agent-reregistered")],
        Fault(ProviderDisconnect | ProviderRestart) => &[Provider],
        Fault(Unreachable) => &[Witness("agent-returns")],
        Fault(MasterFailover | StrayTask) => &[],
    }
}

pub fn witnesses(budget: Budget) -> impl Iterator<Item = &'static str> {
    of(budget).iter().filter_map(|it| if let Need::Witness(name) = it { Some(*name) } else { None })
}
