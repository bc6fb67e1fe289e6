//! Each agent's books, as the records that the properties read.
//!
//! Revocable resources are left out. Their estimate can fall below what is used or offered, and
//! Mesos leaves it to the agent to evict. So is the use of an absent provider's disk, which goes on
//! until its task ends.

use std::collections::BTreeSet;

use reckon_protocol::allocator::{self, Allocation, Capabilities, Profile};
use reckon_protocol::ids::{AgentId, Epoch, OfferId, TaskId};
use reckon_protocol::master::{AgentRecord, FrameworkRecord, Master, TaskRecord};
use reckon_protocol::messages::{TaskSpec, TaskState};
use reckon_protocol::outbox::{FailedCheck, Result};
use reckon_protocol::resources::{Amount, Resource, Resources};
use reckon_protocol::role::Role;
use reckon_spec::State as Function;
use reckon_spec::prelude::{bare, sum};
use reckon_spec::projections::{Holder, Holdings, Total};
use reckon_wire::state::{Agent, HolderKind, State};

use super::Judge;
use super::names::{Names, UNNAMED};

/// One agent, in each form that some property reads.
struct Records {
    record: AgentRecord,
    allocated: allocator::Agent,
    holdings: Holdings,
    initial: Resources,
}

pub(super) fn judge(state: &State, judge: &mut Judge) {
    let master = master(state, &judge.names);
    for (name, agent) in &state.agents {
        let id = judge.names.agent(name);
        let records = Records::new(id, agent, state.is_detailed, &judge.names);
        let records = records.as_ref().map_err(|why| FailedCheck(format!("{id}: {}", why.0)));
        let total = Total { agent: id, name: "the master's view", resources: &agent.total };
        judge.show(None, |function| {
            let records = records.clone();
            Some(match function {
                Function::MasterOnAgent(ask) => records.and_then(|it| ask(&master, id, &it.record)),
                // The master tells its allocator these very numbers, and shows no others by agent.
                Function::AllocatorOnAgent(ask) => records
                    .and_then(|it| ask(id, &it.allocated))
                    .map_err(|why| FailedCheck(why.0.replacen("the allocator's", "its", 1))),
                Function::Holdings(ask) => records.and_then(|it| ask(id, &[&it.holdings])),
                Function::Total(ask) => records.and_then(|it| ask(&total, &it.initial)),
                Function::Master(_)
                | Function::Allocator(_)
                | Function::Books(_)
                | Function::Pool(_)
                | Function::Claims(_)
                | Function::Running(_)
                | Function::Machine(_)
                | Function::MachineAndFrameworks(_)
                | Function::Cluster(_) => return None,
            })
        });
    }
}

/// All but the agents' records.
fn master(state: &State, names: &Names) -> Master {
    let mut master = Master::default();
    // Mesos lets a framework keep its offers when it gives up a capability.
    let capabilities = Capabilities { shared: true, revocable: true, refinement: true, gpus: true };
    for (name, framework) in &state.frameworks {
        let profile =
            Profile { roles: framework.roles.clone(), capabilities, ..Profile::default() };
        let (profile, connected) = (Some(profile), framework.connected);
        let record = FrameworkRecord { profile, connected, ..FrameworkRecord::default() };
        master.frameworks.insert(names.framework(name), record);
    }
    for (name, _) in state.agents.iter().filter(|(_, agent)| agent.deactivated) {
        master.registry.deactivated.insert(names.agent(name));
    }
    master
}

impl Records {
    fn new(id: AgentId, agent: &Agent, is_detailed: bool, names: &Names) -> Result<Self> {
        let view = if is_detailed { &agent.total } else { &agent.configured }.non_revocable();
        let mut records = Self {
            record: AgentRecord {
                connected: agent.active || agent.deactivated,
                view: view.clone(),
                ..AgentRecord::default()
            },
            holdings: Holdings { capacity: bare(&view)?, ..Holdings::default() },
            allocated: allocator::Agent {
                epoch: Epoch::default(),
                active: agent.active,
                total: view.clone(),
                target: view,
                allocations: Vec::new(),
            },
            // What the providers began with is not shown.
            initial: agent.total.select(|it| it.provider().is_some()).plus(&agent.configured)?,
        };
        // Where a disk may be a shared volume in disguise, only the agent's sums can be trusted.
        let hides_volumes = !is_detailed && !reserved_disk(agent).is_zero();
        let mut offered = sum(agent.offered.values())?.non_revocable().once();
        let mut used =
            sum(agent.used.values())?.non_revocable().once().filter(|it| !is_absent(agent, it));
        if hides_volumes {
            let [in_offers, in_use] = possible_copies(agent);
            offered = offered.saturating_sub(&Resource::scalar("disk", in_offers).into());
            used = used.saturating_sub(&Resource::scalar("disk", in_use).into());
        }
        for (holder, serial) in agent.holders.iter().zip(1..) {
            let resources = holder
                .resources
                .filter(|it| !(it.is_revocable() || hides_volumes && it.name() == "disk"));
            let is_offer = holder.kind == HolderKind::Offer;
            let resources = resources.filter(|it| is_offer || !is_absent(agent, it));
            let rest = if is_offer { &mut offered } else { &mut used };
            *rest = rest.saturating_sub(&resources);
            let (framework, role) = (names.framework(&holder.framework), holder.role.clone());
            let held = Allocation { framework, role, resources };
            match holder.kind {
                _ if held.resources.is_empty() => {}
                HolderKind::Offer => {
                    records.hold(Holder::Offer(serial as usize, framework), held.clone());
                    records.record.offers.insert(OfferId { agent: id, framework, serial }, held);
                }
                HolderKind::Task | HolderKind::Executor => records.run(&holder.id, serial, held),
            }
        }
        // The sums also have the inputs of pending operations, and what the reader may not view.
        let unnamed = |resources| Allocation { framework: UNNAMED, role: Role::any(), resources };
        if !offered.is_empty() {
            records.hold(Holder::Offer(0, UNNAMED), unnamed(offered));
        }
        if !used.is_empty() {
            records.run("in use", 0, unnamed(used));
        }
        Ok(records)
    }

    fn hold(&mut self, holder: Holder, held: Allocation) {
        self.holdings.holders.push((holder, held.resources.clone()));
        self.allocated.allocations.push(held);
    }

    fn run(&mut self, name: &str, launch: u64, held: Allocation) {
        let id = TaskId { framework: held.framework, name: name.into(), launch };
        self.hold(Holder::Task(id.clone()), held.clone());
        let Allocation { role, resources, .. } = held;
        let spec = TaskSpec {
            id: id.clone(),
            role,
            resources,
            payload: "".into(),
            kind: Default::default(),
        };
        let status = TaskState::Running.into();
        let task = TaskRecord { spec, status, kill_requested: false, is_behind: false };
        self.record.tasks.insert(id, task);
    }
}

/// Whether it belongs to a provider that has nothing in the agent's total.
pub fn is_absent(agent: &Agent, resource: &Resource) -> bool {
    resource.provider().is_some() && agent.total.in_pool(&resource.pool()).is_empty()
}

/// No volume is outside it.
pub fn reserved_disk(agent: &Agent) -> Amount {
    agent.total.quantities_where(Resource::is_reserved).get("disk")
}

/// How much of the offered and of the used disk in `/state` may be further copies of shared
/// volumes. Each of the two sums has a volume once for each role that holds it.
fn possible_copies(agent: &Agent) -> [Amount; 2] {
    let mut copies = [0_u64; 2];
    for disk in agent.total.iter().filter(|it| it.name() == "disk") {
        let Some((owner, size)) = disk.reservation_role().zip(disk.amount()) else { continue };
        let roles = |is_offer: bool| {
            let holders = agent.holders.iter().filter(|it| {
                (it.kind == HolderKind::Offer) == is_offer
                    && it.role.is_within(owner)
                    && !it.resources.quantities().get("disk").is_zero()
            });
            BTreeSet::from_iter(holders.map(|it| &it.role)).len() as u64
        };
        let (offered, used) = (roles(true), roles(false));
        let counts = [offered.saturating_sub(1), used.saturating_sub(u64::from(offered == 0))];
        for (sum, count) in copies.iter_mut().zip(counts) {
            *sum = sum.saturating_add(count.saturating_mul(size.thousandths()));
        }
    }
    copies.map(|it| Amount::from_thousandths(it.min(Amount::MAX.thousandths())))
}
