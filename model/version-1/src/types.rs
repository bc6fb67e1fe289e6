//! The types as version 1 laid them out. Never change them: postcard goes by position alone.
//!
//! A newtype is written as what it wraps, and a set as a list.

#![expect(clippy::large_enum_variant, reason = "a value lives only until it is encoded again")]

use std::collections::BTreeMap;
use std::time::Duration;

type Map<K, V> = Vec<(K, V)>;
type Quantities = BTreeMap<String, u64>;

macro_rules! frozen {
    ($($item:item)*) => {$(#[derive(serde::Serialize, serde::Deserialize)] $item)*};
}

// What `state.redb` holds.
frozen! {
    pub struct StoredMaster { registry: Registry, first_number: u64 }
    struct Registry {
        agents: Map<u64, Standing>, quotas: Map<String, Quota>, weights: Map<String, u64>,
    }
    enum Standing { Admitted, Unreachable, Gone }
    struct Quota { guarantees: Quantities, limits: Quantities }
    pub struct StoredAgent {
        configured: Resources, checkpoint: Checkpoint, providers: BTreeMap<String, Provider>,
    }
    struct Resources(Vec<Resource>);
    struct Resource { identity: Identity, value: Value, details: Option<VolumeDetails> }
    struct Identity {
        name: String, reservations: Vec<Reservation>, source: Option<DiskSource>,
        volume: Option<String>, shared: bool, revocable: bool, provider: Option<String>,
    }
    struct Reservation {
        role: String, dynamic: bool, principal: Option<String>, labels: Vec<Label>,
    }
    struct Label { key: String, value: Option<String> }
    struct DiskSource {
        kind: DiskKind, root: Option<String>, vendor: Option<String>, id: Option<String>,
        metadata: Vec<Label>, profile: Option<String>,
    }
    enum DiskKind { Path, Mount, Block, Raw }
    enum Value { Scalar(u64), Ranges(Vec<(u64, u64)>), Set(Vec<String>) }
    struct VolumeDetails {
        creator: Option<String>, container_path: Option<String>, host_path: Option<String>,
        read_only: bool,
    }
    struct Checkpoint {
        id: u64, target: Resources, total: Resources, ledger: Ledger, estimates: u64,
        tasks: Map<TaskId, Task>, forwarded: Map<OperationId, OperationSpec>, removed: bool,
    }
    struct Ledger { version: u64, operations: Map<OperationId, OperationUpdate> }
    struct OperationId { framework: Option<u64>, serial: u64 }
    struct OperationUpdate { tag: OperationTag, status: OperationStatus }
    struct OperationTag { id: OperationId, pool: Pool, feedback: Option<String> }
    enum Pool { Default, Revocable, Provider(String) }
    struct OperationStatus { state: OperationState, reason: Option<Reason>, converted: Resources }
    enum OperationState {
        Pending, Finished, Failed, Error, Dropped, GoneByOperator, Unreachable, Unknown,
    }
    enum Reason {
        Reconciliation, InvalidOffers(String), Invalid(String), NeverArrived, OldVersion,
        DoesNotFit, Evicted, KillRequested, CommandFailed { code: i32 }, ProviderFailed,
        AgentRestarted, AgentRemoved,
    }
    struct TaskId { framework: u64, name: String, launch: u64 }
    struct Task {
        spec: TaskSpec, status: TaskStatus, unacknowledged: Vec<TaskStatus>,
        stopping: Option<Reason>,
    }
    struct TaskSpec { id: TaskId, role: String, resources: Resources, payload: String }
    struct TaskStatus { state: TaskState, reason: Option<Reason> }
    enum TaskState {
        Staging, Running, Finished, Failed, Killed, Error, Dropped, Gone, GoneByOperator,
        Unreachable, Unknown,
    }
    struct OperationSpec {
        tag: OperationTag, operation: Operation, holds: Option<Allocation>, role: Option<String>,
    }
    enum Operation {
        Reserve { resources: Resources, source: Option<Resources> },
        Unreserve { resources: Resources }, Create { volumes: Resources },
        Destroy { volumes: Resources }, GrowVolume { volume: Resource, addition: Resource },
        ShrinkVolume { volume: Resource, subtract: u64 },
        CreateDisk { source: Resource, target: DiskKind, profile: Option<String> },
        DestroyDisk { source: Resource },
    }
    struct Allocation { framework: u64, role: String, resources: Resources }
    struct Provider {
        id: String, total: Resources, ledger: Ledger, running: Map<OperationId, OperationSpec>,
    }
}

// A segment's first frame.
frozen! {
    pub struct Header {
        number: u64, run: u64, config: Vec<String>, links: BTreeMap<u64, Traffic>, snapshot: Node,
    }
    struct Traffic { sent: u64, received: u64 }
    enum Node { Master(MasterNode), Agent(AgentNode) }
    struct MasterNode {
        master: Master, allocator: Allocator, calls: Vec<Call>, grants: Vec<Grant>,
        writes: Vec<RegistryWrite>, deferred: Vec<Call>,
    }
    struct Master {
        registry: Registry, contacts: Map<u64, Contact>, agents: Map<u64, AgentRecord>,
        awaited: Vec<u64>, paused_above: Option<u64>, frameworks: Map<u64, FrameworkRecord>,
        completed: Vec<u64>, questions: Map<Option<u64>, Vec<(u64, Question)>>,
    }
    struct Contact {
        session: u64, waiting: Option<Registration>, writes: u32, epoch: u64, kills: Vec<TaskId>,
    }
    struct Registration {
        total: Resources, target: Resources, versions: Vec<(Pool, u64)>,
        tasks: Vec<(TaskSpec, TaskStatus)>, operations: Vec<OperationSpec>,
    }
    struct AgentRecord {
        connected: bool, added_in: u64, view: Resources, versions: Map<Pool, u64>,
        offers: Map<OfferId, Allocation>, tasks: Map<TaskId, TaskRecord>,
        operations: Map<OperationId, OperationRecord>,
    }
    struct OfferId { agent: u64, framework: u64, serial: u64 }
    struct TaskRecord { spec: TaskSpec, status: TaskStatus, kill_requested: bool }
    struct OperationRecord { spec: OperationSpec, status: OperationStatus, asked: bool }
    struct FrameworkRecord {
        profile: Option<Profile>, principal: Option<String>, session: u64, connected: bool,
        offers: Vec<OfferId>, tasks: Map<TaskId, u64>, operations: Map<OperationId, u64>,
    }
    struct Profile {
        roles: Vec<String>, suppressed: Vec<String>, capabilities: Capabilities,
        min_allocatable: BTreeMap<String, Vec<Quantities>>,
    }
    struct Capabilities { shared: bool, revocable: bool, refinement: bool, gpus: bool }
    struct Question { agent: Option<u64>, subject: Subject }
    enum Subject { Task(String), Operation(String) }
    struct Allocator {
        options: Options, paused: bool, agents: Map<u64, AllocatorAgent>, unsettled: Vec<u64>,
        frameworks: Map<u64, Framework>, unclaimed: Vec<(u64, u64)>, filters: Filters,
        quotas: Map<String, Quota>, role_sorter_total: Total, role_sorter: Sorter<String>,
        framework_sorters: Map<String, Sorter<u64>>, quota_sorter: QuotaSorter,
    }
    struct Options {
        keeps_counts: bool, min_allocatable: Vec<Quantities>, fairness_excluded: Vec<String>,
        reserves_gpu_agents: bool, interval: Duration,
    }
    struct AllocatorAgent {
        epoch: u64, active: bool, total: Resources, target: Resources, allocations: Vec<Allocation>,
    }
    struct Framework { profile: Profile, active: bool, tracked: Vec<String> }
    struct Filters { lists: Map<(u64, u64), Vec<Filter>>, index: Vec<(u64, u64)>, last_serial: u64 }
    struct Filter { agent: u64, refused: Allocation, serial: u64 }
    struct Total { agents: Map<u64, Resources>, quantities: Quantities }
    struct Sorter<P> {
        clients: Map<P, Client>, groups: Map<P, Group>, weights: Map<P, u64>, counts_grants: bool,
    }
    struct Client { active: bool, account: Account }
    struct Account { agents: Map<u64, Resources>, quantities: Quantities, grants: u64 }
    struct Group { clients_below: u64, account: Account }
    struct QuotaSorter { total: Total, reserved: Sums, allocated: Sums }
    struct Sums { roles: Map<String, Quantities>, all: Quantities }
    enum Call {
        AddFramework { framework: u64, profile: Profile },
        UpdateFramework { framework: u64, profile: Profile }, RemoveFramework { framework: u64 },
        ActivateFramework { framework: u64 }, DeactivateFramework { framework: u64 },
        Suppress { framework: u64, roles: Vec<String> },
        Revive { framework: u64, roles: Vec<String> },
        AddAgent {
            agent: u64, epoch: u64, total: Resources, target: Resources, used: Vec<Allocation>,
        },
        RemoveAgent { agent: u64 }, ActivateAgent { agent: u64 }, DeactivateAgent { agent: u64 },
        SetTarget { agent: u64, epoch: u64, target: Resources },
        ReplaceTotal { agent: u64, epoch: u64, pool: Pool, total: Resources },
        Convert { agent: u64, framework: u64, role: String, conversion: Conversion },
        AddCopies { agent: u64, allocation: Allocation },
        Recover { agent: u64, allocation: Allocation, filter: Option<Duration> },
        SetQuota { role: String, quota: Quota }, SetWeight { role: String, weight: u64 },
        SetPaused(bool),
    }
    struct Conversion { consumed: Resources, converted: Resources }
    struct Grant { agent: u64, epoch: u64, allocation: Allocation }
    struct RegistryWrite { change: RegistryChange, ticket: Option<u64> }
    enum RegistryChange { Agent(u64, Standing), Quota(String, Quota), Weight(String, u64) }
    struct AgentNode { agent: Agent, providers: BTreeMap<String, Provider> }
    struct Agent { stored: Checkpoint, registered: bool, providers: Map<String, Option<u64>> }
}

// Its other frames.
frozen! {
    pub struct Record { micros: u64, event: Event }
    enum Event {
        Master(MasterInput), Allocator(AllocatorInput), Agent(AgentInput),
        Provider(String, ProviderInput), Link(u64),
    }
    enum MasterInput {
        Started, FromAgent { agent: u64, session: u64, message: FromAgent },
        AgentClosed { agent: u64, session: u64 }, AgentTimedOut(u64),
        FromFramework { framework: u64, session: u64, call: FrameworkCall },
        FrameworkClosed { framework: u64, session: u64 }, RemoveFramework(u64),
        Grant { grant: Grant, serial: u64 }, FromOperator { ticket: u64, call: OperatorCall },
        RegistryWritten(RegistryWrite), Deferred(Call),
    }
    enum FromAgent {
        Register(Registration), Report(Vec<Snapshot>), ProviderAbsent(String),
        TaskUpdate { task: TaskId, status: TaskStatus, latest: TaskStatus },
        OperationUpdate(OperationUpdate),
    }
    struct Snapshot { pool: Pool, version: u64, total: Resources, operations: Vec<OperationUpdate> }
    enum FrameworkCall {
        Subscribe { profile: Profile, principal: Option<String> }, UpdateFramework(Profile),
        Accept { offers: Vec<OfferId>, requests: Vec<Request>, filter: Option<Duration> },
        Decline { offers: Vec<OfferId>, filter: Option<Duration> }, Suppress(Vec<String>),
        Revive(Vec<String>), Kill { task: String, agent: Option<u64> },
        AcknowledgeTask { agent: u64, task: String, launch: u64, state: TaskState },
        AcknowledgeOperation { agent: u64, serial: u64, pool: Pool }, Reconcile(Vec<Question>),
        ReconcileAllTasks, ReconcileAllOperations, Teardown,
    }
    enum Request {
        Launch { task: String, launch: u64, agent: u64, resources: Resources, payload: String },
        Apply { serial: u64, feedback: Option<String>, operation: Operation },
    }
    enum OperatorCall {
        Apply { agent: u64, operation: Operation, principal: Option<String> }, RemoveAgent(u64),
        SetQuota { role: String, quota: Quota, force: bool }, SetWeight(String, u64),
    }
    enum AllocatorInput {
        Call(Call), Cycle { agents: Vec<u64>, ties: Vec<u64> }, ShuffledCycle { seed: u64 },
        Expire(Filter),
    }
    enum AgentInput {
        Started, Connected, FromMaster(ToAgent), FromProvider(String, FromProvider),
        ProviderClosed(String), Estimate(Resources), TaskPrepared(TaskId), TaskExited(TaskId, Exit),
        RetryTask(TaskId), RetryOperation(OperationId),
    }
    enum ToAgent {
        Registered { missing: Vec<TaskSpec> }, RunTask(TaskSpec), KillTask(TaskId),
        AcknowledgeTask { task: TaskId, state: TaskState },
        ToOwner { pool: Pool, message: ToOwner }, Shutdown,
    }
    enum ToOwner {
        Apply { spec: OperationSpec, version: u64 }, Reconcile(Vec<OperationTag>),
        Acknowledge(OperationId), Refresh,
    }
    enum FromProvider { Subscribe, Snapshot(Snapshot), OperationUpdate(OperationUpdate) }
    enum Exit { Code(i32), Vanished }
    enum ProviderInput {
        Started, Connected, FromAgent(ToOwner), DiskConverted { id: OperationId, succeeded: bool },
        RetryOperation(OperationId),
    }
}
