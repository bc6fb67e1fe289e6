//! The list of flaws, each with its ticket and summary.

use super::About;
use super::Origin::{HalfFix, Rule, Ticket};

macro_rules! flaws {
    ($($flaw:ident $name:literal $origin:expr $(, needs $needs:ident)? $(, in $mesos:literal)?;
       $summary:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Flaw {
            $(#[doc = $summary] $flaw),*
        }

        impl Flaw {
            pub const ALL: &[Flaw] = &[$(Flaw::$flaw),*];

            pub fn about(self) -> About {
                match self {
                    $(Flaw::$flaw => About {
                        name: $name,
                        origin: $origin,
                        needs: &[$(Flaw::$needs)?],
                        in_mesos_1_11: false $(|| $mesos == "mesos-1.11")?,
                        summary: $summary,
                    }),*
                }
            }
        }
    };
}

flaws! {
    // MESOS-4442
    ShrinkTotalAtOnce "shrink-total-at-once" Ticket("MESOS-4442"), in "mesos-1.11";
        "A smaller revocable estimate replaces the allocator's total, whatever is allocated"
    SkipShrinkWhileAllocated "skip-shrink-while-allocated" HalfFix("MESOS-4442");
        "The allocator ignores a smaller revocable target that does not hold what is allocated"
    CutAllocationToFit "cut-allocation-to-fit" HalfFix("MESOS-4442");
        "The allocator shrinks the revocable total at once and cuts the allocations to fit it"
    OfferWithdrawnPart "offer-withdrawn-part" HalfFix("MESOS-4442");
        "The allocator goes on offering from its total while a smaller target waits"

    // MESOS-5698
    QuotaSorterMissesConversions "quota-sorter-misses-conversions" Ticket("MESOS-5698");
        "The quota sorter's total is converted only for a role that has quota"
    RemoveAgentByValue "remove-agent-by-value" Ticket("MESOS-5698"),
        needs QuotaSorterMissesConversions;
        "Removing an agent subtracts its total from the quota sorter and skips what does not match"
    OnlyCheckTheRemoval "only-check-the-removal" HalfFix("MESOS-5698"),
        needs QuotaSorterMissesConversions;
        "Removing an agent subtracts its total from the quota sorter, and a mismatch is a failed check"
    QuotaSorterFollowsReserveOnly "quota-sorter-follows-reserve-only" HalfFix("MESOS-5698");
        "For a role without quota, the quota sorter follows RESERVE but no other conversion"

    // MESOS-8058
    IgnoreOperationVersion "ignore-operation-version" Ticket("MESOS-8058");
        "The owner of a pool applies an operation whatever its resource version"
    VersionOnlyOnChange "version-only-on-change" HalfFix("MESOS-8058");
        "The agent takes a new version only when it reports another total"
    IgnoreReportWhilePending "ignore-report-while-pending" HalfFix("MESOS-8058");
        "The master keeps its own view of a pool while an operation on it is pending"
    RollBackTotalAtOnce "roll-back-total-at-once" HalfFix("MESOS-8058"), in "mesos-1.11";
        "What an agent reports of its own resources replaces the allocator's total in one step"

    // MESOS-8195
    NeverAskAboutOperations "never-ask-about-operations" Ticket("MESOS-8195");
        "The master does nothing about a pending operation that a report does not list"
    AskOnlyOnce "ask-only-once" HalfFix("MESOS-8195");
        "The master asks about a missing operation only once"
    AgentAnswersForAbsentProvider "agent-answers-for-absent-provider" HalfFix("MESOS-8195");
        "The agent reports a provider's pending operations dropped when it disconnects"
    AnswerQuestionWithReport "answer-question-with-report" HalfFix("MESOS-8195");
        "Asked about an unknown operation, the agent only repeats its report, so the master asks again"

    // MESOS-8850
    DestroyConvertsAtOnce "destroy-converts-at-once" Ticket("MESOS-8850"), in "mesos-1.11";
        "DESTROY of a shared volume rescinds the offers that the master holds, then converts at once"
    SorterIgnoresOtherCopies "sorter-ignores-other-copies" Ticket("MESOS-8850"),
        needs DestroyConvertsAtOnce, in "mesos-1.11";
        "A sorter's conversion of a shared volume takes off its whole size although copies remain"
    RescindMissesOtherRoles "rescind-misses-other-roles" Ticket("MESOS-8850"),
        needs DestroyConvertsAtOnce, in "mesos-1.11";
        "DESTROY of a shared volume leaves the offers of it that were made to another role"
    OperatorRescindsOneCopy "operator-rescinds-one-copy" Ticket("MESOS-8850"), in "mesos-1.11";
        "An operator's DESTROY rescinds one offer of a shared volume, then converts at once"
    FilterGrantsByView "filter-grants-by-view" HalfFix("MESOS-8850"), needs DestroyConvertsAtOnce;
        "The master hands back a grant that its view lacks, but still converts at once"
    OfferStaleGrants "offer-stale-grants" HalfFix("MESOS-8850");
        "The master sets a target but offers grants that were made before it"
    SaturatingSorter "saturating-sorter" HalfFix("MESOS-8850"), needs SorterIgnoresOtherCopies;
        "A sorter's subtraction stops at zero and fails no check"

    // Other tickets: sorter and allocator
    SorterTotalFromAllocation "sorter-total-from-allocation" Ticket("MESOS-6444");
        "A conversion edits the role sorter's total with the framework's whole allocation, copies included"
    RemoveAgentKeepsSorterAllocation "remove-agent-keeps-sorter-allocation" Ticket("MESOS-621");
        "Removing an agent leaves what was allocated on it charged in the sorters"
    SorterPoolsAgents "sorter-pools-agents" Ticket("MESOS-2373");
        "A sorter keeps one sum for all agents, so equal port ranges collapse"
    RevocableFreeIgnoresAbsentFrameworks "revocable-free-ignores-absent-frameworks" Ticket("MESOS-2919");
        "Free revocable resources are reckoned without the use by frameworks that have not resubscribed"
    QuotaIgnoresIdleReservations "quota-ignores-idle-reservations" Ticket("MESOS-4527");
        "A role is charged for its reservations only while they are allocated"
    HeadroomPoolsReservations "headroom-pools-reservations" Ticket("MESOS-8339");
        "One role's surplus reservation counts as headroom for another's guarantee"
    HeadroomBlocksReservations "headroom-blocks-reservations" Ticket("MESOS-8293");
        "An unmet guarantee stops the second stage, even for reservations"
    QuotaStageSkipsHeadroom "quota-stage-skips-headroom" Ticket("MESOS-8352");
        "The first stage adds resources outside the role's guarantee with no test of headroom"
    AddAgentActivatesDroppedRole "add-agent-activates-dropped-role" Ticket("MESOS-7323");
        "Adding an agent activates a framework in a role that it has left"

    // Other tickets: master
    DestroyLeavesSharedCopy "destroy-leaves-shared-copy" Ticket("MESOS-7403");
        "DESTROY converts one copy of a shared volume although the accepted offers hold another"
    RescindWithoutRecoverOnDestroy "rescind-without-recover-on-destroy" Ticket("MESOS-6257");
        "Offers rescinded for a shared volume's destruction are not given back to the allocator"
    RescindBeforeEstimateUpdate "rescind-before-estimate-update" Ticket("MESOS-6317"),
        needs ShrinkTotalAtOnce;
        "Revocable offers are recovered before the allocator hears of the smaller estimate"
    AcceptFinishesAfterRevive "accept-finishes-after-revive" Ticket("MESOS-10023");
        "What an ACCEPT leaves over is recovered in a deferred step, which later calls can overtake"
    ReregisterFreesLostTaskTwice "reregister-frees-lost-task-twice" Ticket("MESOS-711");
        "Re-registration frees a task that the agent does not list, and its terminal status frees it again"
    ReregisterMarksMissingTaskLost "reregister-marks-missing-task-lost" Ticket("MESOS-1696");
        "Any registration, even one from an old connection, makes the master declare unlisted tasks lost"
    ForgetTaskBeforeAck "forget-task-before-ack" Ticket("MESOS-1389");
        "The master forgets a task at its terminal status, before the framework has acknowledged it"
    ReregisterIgnoresCheckpointedResources "reregister-ignores-checkpointed-resources" Ticket("MESOS-8350");
        "The master keeps its own view of a known agent's own resources"
    MasterReappliesReportedOperation "master-reapplies-reported-operation" Ticket("MESOS-8422");
        "The master leaves an operation pending that a report shows as ended"
    UnchangedReportSkipsMissingOperations "unchanged-report-skips-missing-operations" Ticket("MESOS-8870");
        "A report with an unchanged total starts no question about missing operations"
    TeardownFreesPendingOperation "teardown-frees-pending-operation" Ticket("MESOS-9542");
        "Teardown removes a framework from the allocator while its operations are pending"
    NoAckForCompletedFramework "no-ack-for-completed-framework" Ticket("MESOS-9434");
        "The master leaves an operation's acknowledgement to a framework that is torn down"
    ReregisterDuringMarkUnreachable "reregister-during-mark-unreachable" Ticket("MESOS-10209"),
        in "mesos-1.11";
        "An agent is readmitted while the registry write that marks it unreachable is under way"
    ReportDoesNotStoreVersion "report-does-not-store-version" Ticket("MESOS-7187"), in "mesos-1.11";
        "A second registration during admission is taken for a duplicate, and no report corrects the version"

    // Other tickets: agent and provider
    AgentReappliesReportedOperation "agent-reapplies-reported-operation" Ticket("MESOS-9010");
        "The agent leaves an operation pending that a provider's snapshot shows as ended"
    KillMissesPendingTask "kill-misses-pending-task" Ticket("MESOS-947");
        "A kill of a task that has not started reports it lost and lets it start"
    KilledUpdateLeftToLaunch "killed-update-left-to-launch" Ticket("MESOS-7863");
        "A kill of a task that has not started removes it and sends no status"
    ReregisterOmitsPendingTasks "reregister-omits-pending-tasks" Ticket("MESOS-1715");
        "Registration leaves out the tasks that have not started"
    CommitOperationBeforeVolumeExists "commit-operation-before-volume-exists" Ticket("MESOS-9875");
        "The agent stores a CREATE before it makes the volume's directory"
    ProviderForgetsDroppedOperation "provider-forgets-dropped-operation" Ticket("MESOS-9537");
        "A provider reports an operation of an old version dropped but does not record it"
    ProviderRecoveryRejectsDropped "provider-recovery-rejects-dropped" Ticket("MESOS-9661");
        "A provider's recovery treats a stored dropped operation as impossible"

    // Rules that no ticket describes
    ProviderTotalVanishesAtOnce "provider-total-vanishes-at-once" Rule, in "mesos-1.11";
        "A provider's total leaves the allocator as soon as it disconnects, even under a task"
    RegistrationOmitsDrainingTotal "registration-omits-draining-total" Rule, in "mesos-1.11";
        "A master that adds an agent starts from the pools' targets, although tasks use more"
    TeardownFreesRunningTasks "teardown-frees-running-tasks" Rule, in "mesos-1.11";
        "Teardown frees the resources of tasks before their agents have stopped them"
    GrantOutlivesItsAgent "grant-outlives-its-agent" Rule, in "mesos-1.11";
        "A grant made before its agent was removed is offered once the agent is back"
    LaunchIgnoresSize "launch-ignores-size" Rule, in "mesos-1.11";
        "The agent starts a task without testing that it fits"
    CycleKeepsFirstOrder "cycle-keeps-first-order" Rule;
        "A cycle orders the roles once, and not anew for each agent"
    NeverEvict "never-evict" Rule;
        "The agent lets tasks run on resources that their pool no longer has"
}
