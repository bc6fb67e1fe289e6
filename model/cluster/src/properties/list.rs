//! The properties and witnesses by name.

use reckon_search::{Kind, PropertyId};

macro_rules! properties {
    ($($kind:ident { $($property:ident $name:literal $summary:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Property {
            $($(#[doc = $summary] $property,)*)*
        }

        impl Property {
            /// In the order of their ids.
            pub const ALL: &[Property] = &[$($(Property::$property,)*)*];

            pub fn name(self) -> &'static str {
                match self { $($(Property::$property => $name,)*)* }
            }

            pub fn kind(self) -> Kind {
                match self { $($(Property::$property => Kind::$kind,)*)* }
            }

            pub fn summary(self) -> &'static str {
                match self { $($(Property::$property => $summary,)*)* }
            }
        }
    };
}

properties! {
    Always {
        TotalContainsAllocated "total-contains-allocated"
            "The allocator's total of each agent contains all that it has allocated there";
        NoDoubleUse "no-double-use"
            "Offers, real tasks and pending operations fit together in an agent's real resources";
        ConversionsApplyOnce "conversions-apply-once"
            "Each copy of a total is the initial one, with each operation applied at most once";
        SortersMatchAllocator "sorters-match-allocator"
            "Every sorter and sum equals what the allocator's records of the agents add up to";
        AllocatorMatchesMaster "allocator-matches-master"
            "With nothing queued between them, the allocator's books equal the master's";
        AgreeInFlight "agree-in-flight"
            "An owner's total and the master's view differ only by the messages between them";
        NoFailedCheck "no-failed-check"
            "No handler reaches an assertion that would abort Mesos";
        OffersValid "offers-valid"
            "An offer goes to a framework that can use it, and lies within the master's view";
        QuotaLimitRespected "quota-limit-respected"
            "No allocation cycle raises a role's consumption above its limit";
        QuotaHeadroomKept "quota-headroom-kept"
            "No allocation cycle gives away what is needed for the unmet guarantees";
        FairOrder "fair-order"
            "Without quota or sub-roles, a cycle serves the lowest weighted dominant share first";
        StatusTruthful "status-truthful"
            "A status tells what really happened and is stored, and nothing ends in two ways";
    }
    AtQuiescence {
        MasterAgentAgree "master-agent-agree"
            "Master, agent and providers agree on totals, versions, tasks and operations";
        NoDanglingRecords "no-dangling-records"
            "Every record belongs to an agent and a framework that exist, and the indexes match";
        FreeResourcesOffered "free-resources-offered"
            "No free resource is withheld from a framework that may have it";
    }
    Eventually {
        TasksSettle "tasks-settle"
            "Each launch runs or ends, each kill stops its task, and the framework learns of it";
        OperationsSettle "operations-settle"
            "Each operation ends, is acknowledged and is forgotten, and its caller learns of it";
    }
    Sometimes {
        TaskRuns "task-runs" "A framework hears that its task runs";
        TaskFinishes "task-finishes" "A framework hears that its task has finished";
        TaskKilled "task-killed" "A task ends on a kill";
        TaskEvicted "task-evicted" "A task ends because its pool has shrunk";
        TaskDropped "task-dropped" "A framework hears that its task never started";
        TaskReconciled "task-reconciled" "A framework is answered about a task";
        TaskUnreachable "task-unreachable" "A framework hears that its task is unreachable";
        TaskGoneByOperator "task-gone-by-operator" "A framework hears that its task's agent is gone";
        TaskAdopted "task-adopted" "A master takes on an agent with a live task";
        TaskSurvivesRestart "task-survives-restart" "A task runs on while its agent restarts";
        RevocableTaskRuns "revocable-task-runs" "A task starts on revocable resources";
        TaskRunsOnVolume "task-runs-on-volume" "A task starts on a persistent volume";
        TaskRunsOnProvider "task-runs-on-provider" "A task starts on a provider's disk";
        TwoTasksRun "two-tasks-run" "Two tasks run on one agent at once";
        TwoTasksShareVolume "two-tasks-share-volume" "Two tasks run on one shared volume at once";
        ReservationMade "reservation-made" "An owner stores a RESERVE";
        ReservationUndone "reservation-undone" "An owner stores an UNRESERVE";
        VolumeCreated "volume-created" "An owner stores a CREATE";
        VolumeDestroyed "volume-destroyed" "An owner stores a DESTROY";
        SharedVolumeDestroyed "shared-volume-destroyed" "An owner stores a shared volume's DESTROY";
        VolumeGrown "volume-grown" "An owner stores a GROW_VOLUME";
        VolumeShrunk "volume-shrunk" "An owner stores a SHRINK_VOLUME";
        DiskCreated "disk-created" "A provider stores a CREATE_DISK";
        DiskDestroyed "disk-destroyed" "A provider stores a DESTROY_DISK";
        ProviderSpeculates "provider-applies-speculative" "A provider stores a speculative operation";
        OperationDropped "operation-dropped" "An owner reports an operation dropped";
        OperationFailed "operation-failed" "An owner reports an operation failed";
        FeedbackHeard "feedback-heard" "A framework hears that its operation has finished";
        OperationReconciled "operation-reconciled" "A framework is answered about an operation";
        OffersCombined "offers-combined" "One ACCEPT puts several offers to use";
        RequestsCombined "requests-combined" "The master takes on several requests of one ACCEPT";
        OfferRescinded "offer-rescinded" "A framework hears that an offer is rescinded";
        SharedVolumeOfferedTwice "shared-volume-offered-twice" "Two offers hold one shared volume";
        DrainEnds "drain-ends" "A target that had to wait becomes the allocator's total";
        TieBroken "tie-broken" "A cycle serves one of two tied clients that is not the first by name";
        CycleSpansAgents "cycle-spans-agents" "One cycle serves a framework on two agents";
        FilterPassed "filter-passed" "A grant passes a filter that is smaller, or of another role";
        FilterEnds "filter-ends" "A filter expires";
        GuaranteeMet "guarantee-met" "A cycle meets a role's guarantee";
        LimitReached "limit-reached" "A cycle takes a role to its limit";
        QuotaSet "quota-set" "An operator's quota is confirmed";
        OperatorConfirmed "operator-confirmed" "An operator's operation is confirmed";
        AgentReturns "agent-returns" "An unreachable agent is admitted again";
        AgentRemoved "agent-removed" "An agent that an operator has removed shuts down";
    }
}

impl Property {
    pub fn id(self) -> PropertyId {
        self as PropertyId
    }
}

/// The properties as a search wants them.
pub fn list() -> Vec<reckon_search::Property> {
    let listed = |it: &Property| reckon_search::Property { name: it.name(), kind: it.kind() };
    Property::ALL.iter().map(listed).collect()
}
