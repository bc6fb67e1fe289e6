//! Fits a scenario's agents and units to the agents of a live cluster.
//!
//! Each scalar is scaled up as far as the agents allow, so that little of it is left over. A static
//! reservation that the agent lacks gets a dynamic one as its stand-in.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use reckon_cluster::{AgentSpec, Scenario};
use reckon_protocol::ids::{AgentId, ProviderId};
use reckon_protocol::master::OperatorCall;
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::{
    Amount, Operation, Pool, Quantities, Ranges, Reservation, Resource, Resources, Value,
    VolumeDetails,
};

use crate::survey::LiveAgent;

/// A scalar's name, and whether it is a provider's.
type Scalar = (String, bool);
/// Thousandths in the trace, and as many in the cluster.
type Scale = (u64, u64);

pub struct Fit {
    pub agents: BTreeMap<AgentId, Place>,
    pub scales: BTreeMap<Scalar, Scale>,
    /// That of the credentials, which a master wants in every reservation and volume.
    pub principal: Option<Arc<str>>,
    /// Begins the id of each volume, so that none is taken for somebody else's.
    pub prefix: String,
}

/// The live agent that plays one of the scenario's.
pub struct Place {
    pub id: String,
    /// Its total before the first try, and at the last look.
    pub initial: Resources,
    pub total: Resources,
    /// What no task used before the first try.
    pub free: Resources,
    providers: BTreeMap<ProviderId, ProviderId>,
    /// What is added to each number of a range.
    shifts: BTreeMap<String, i128>,
}

impl Fit {
    pub fn new(
        scenario: &Scenario,
        live: &[LiveAgent],
        principal: Option<Arc<str>>,
    ) -> Result<Self, String> {
        let prefix = format!("drive{}-", std::process::id());
        let mut fit = Self { agents: BTreeMap::new(), scales: BTreeMap::new(), principal, prefix };
        let mut unused = Vec::from_iter(live.iter().filter(|it| it.is_active));
        for (id, spec) in (1..).map(AgentId).zip(&scenario.agents) {
            let suits = |(at, agent): (usize, &&LiveAgent)| {
                let place = Place::new(spec, agent)?;
                Some((at, place.grains(scenario, spec, &agent.free)?, place))
            };
            let (at, grains, place) = unused.iter().enumerate().find_map(suits).ok_or_else(|| {
                let providers = spec.providers.iter().map(|it| format!(", and a provider of {it}"));
                format!(
                    "{id} of the trace needs an active agent of its own that has the like of `{}` \
                     free{}; the master has {} active",
                    spec.resources,
                    String::from_iter(providers),
                    live.iter().filter(|it| it.is_active).count()
                )
            })?;
            for (key, scale) in grains {
                let known = fit.scales.entry(key).or_insert(scale);
                *known = scale.min(*known);
            }
            unused.remove(at);
            fit.agents.insert(id, place);
        }
        Ok(fit)
    }

    /// The reservations that the operator must make before a try.
    pub fn stand_ins(&self, agent: AgentId, spec: &AgentSpec) -> Resources {
        self.resources(agent, &spec.resources).filter(Resource::is_dynamically_reserved)
    }

    pub fn agent_of(&self, id: &str) -> Option<AgentId> {
        self.agents.iter().find(|(_, place)| place.id == id).map(|(&agent, _)| agent)
    }

    pub fn pool(&self, agent: AgentId, pool: &Pool) -> Pool {
        let Pool::Provider(provider) = pool else { return pool.clone() };
        Pool::Provider(self.place(agent).providers.get(provider).unwrap_or(provider).clone())
    }

    pub fn resources(&self, agent: AgentId, resources: &Resources) -> Resources {
        resources.map(|it| self.resource(agent, it)).unwrap_or_else(|_| resources.clone())
    }

    pub fn quantities(&self, sizes: &Quantities) -> Quantities {
        sizes.iter().map(|(name, size)| (name, self.amount(name, false, size))).collect()
    }

    pub fn operation(&self, agent: AgentId, operation: &Operation) -> Operation {
        let mut operation = operation.clone();
        let all = |it: &mut Resources| *it = self.resources(agent, it);
        let one = |it: &mut Resource| *it = self.resource(agent, it);
        match &mut operation {
            Operation::Reserve { resources, source } => {
                std::iter::once(resources).chain(source).for_each(all);
            }
            Operation::Unreserve { resources: it }
            | Operation::Create { volumes: it }
            | Operation::Destroy { volumes: it } => all(it),
            Operation::GrowVolume { volume, addition } => {
                [volume, addition].into_iter().for_each(one)
            }
            Operation::ShrinkVolume { volume, subtract } => {
                *subtract = self.amount(volume.name(), volume.provider().is_some(), *subtract);
                one(volume);
            }
            Operation::CreateDisk { source, .. } | Operation::DestroyDisk { source } => one(source),
        }
        operation
    }

    pub fn operator_call(&self, call: &OperatorCall) -> OperatorCall {
        let mut call = call.clone();
        if let OperatorCall::Apply { agent, operation, principal } = &mut call {
            *principal = self.principal.clone().or(principal.take());
            *operation = self.operation(*agent, operation);
        } else if let OperatorCall::SetQuota { quota, .. } = &mut call {
            let limits = quota.limits.iter().map(|(name, it)| (name, self.amount(name, false, it)));
            *quota =
                Quota { guarantees: self.quantities(&quota.guarantees), limits: limits.collect() };
        }
        call
    }

    /// A call about an agent that does not exist has the first one's resources.
    fn place(&self, agent: AgentId) -> &Place {
        self.agents.get(&agent).unwrap_or(&self.agents[&AgentId(1)])
    }

    fn amount(&self, name: &str, is_provided: bool, amount: Amount) -> Amount {
        let (from, to) = self.scales.get(&(name.to_owned(), is_provided)).unwrap_or(&(1, 1));
        let scaled = u128::from(amount.thousandths()) * u128::from(*to) / u128::from(*from);
        Amount::from_thousandths(scaled.try_into().unwrap_or(u64::MAX)).min(Amount::MAX)
    }

    fn resource(&self, agent: AgentId, model: &Resource) -> Resource {
        let place = self.place(agent);
        let mut live = place.base(model);
        // An estimate comes from a command of the user's, who has only the trace to go by.
        if let Some(amount) = model.amount().filter(|_| !model.is_revocable()) {
            live = live.with_amount(self.amount(model.name(), model.provider().is_some(), amount));
        }
        for reservation in &model.reservations()[live.reservations().len()..] {
            let principal = self.principal.clone().or(reservation.principal.clone());
            let dynamic = Reservation { dynamic: true, principal, ..reservation.clone() };
            live = live.with_reservation(dynamic);
        }
        let Some(id) = model.volume_id() else { return live };
        let details = model.volume_details().cloned().unwrap_or_default();
        let creator = self.principal.clone().or(details.creator.clone());
        live.with_volume(&format!("{}{id}", self.prefix), model.is_shared()).with_volume_details(
            VolumeDetails { creator, container_path: Some(id.into()), ..details },
        )
    }
}

impl Place {
    fn new(spec: &AgentSpec, agent: &LiveAgent) -> Option<Self> {
        let [wanted, present] =
            [Vec::from_iter(spec.providers.iter().flatten()), agent.free.iter().collect()].map(
                |all| {
                    Vec::from_iter(all.into_iter().filter_map(Resource::provider).unique().cloned())
                },
            );
        (wanted.len() <= present.len()).then_some(())?;
        let mut shifts = BTreeMap::new();
        for model in &spec.resources {
            if let Value::Ranges(_) = model.value() {
                let first = |all: &Resources| {
                    let named = all.iter().filter(|it| it.name() == model.name());
                    named.filter_map(|it| Some(i128::from(intervals(it).first()?.0))).min()
                };
                shifts
                    .insert(model.name().to_owned(), first(&agent.free)? - first(&spec.resources)?);
            }
        }
        let (id, initial, total) = (agent.id.clone(), agent.total.clone(), agent.total.clone());
        Some(Self {
            id,
            initial,
            total,
            free: agent.free.clone(),
            providers: wanted.into_iter().zip(present).collect(),
            shifts,
        })
    }

    /// What the agent itself has of a resource of the trace, before any operation and unscaled.
    fn base(&self, model: &Resource) -> Resource {
        let mut base = model.without_volume().unreserved();
        if let Some(first) = model.reservations().first().filter(|it| !it.dynamic) {
            let is_same = |it: &Resource| {
                it.name() == model.name() && it.reservations().first() == Some(first)
            };
            if self.initial.iter().any(is_same) {
                base = base.with_reservation(first.clone());
            }
        }
        if let Some(provider) = model.provider().and_then(|it| self.providers.get(it)) {
            let kind = model.source().map(|it| it.kind);
            let disks = self.total.iter().chain(&self.initial);
            let sources =
                disks.filter(|it| it.provider() == Some(provider)).filter_map(Resource::source);
            base = base.with_provider(provider);
            if let Some(source) = sources.into_iter().find(|it| Some(it.kind) == kind) {
                base = base.with_source(source.clone());
            }
        }
        let Some(shift) = self.shifts.get(model.name()) else { return base };
        let moved = |number| u64::try_from(i128::from(number) + shift).unwrap_or_default();
        let ranges =
            Ranges::new(intervals(model).iter().map(|&(a, b)| (moved(a), moved(b))).collect());
        ranges.map_or(base.clone(), |ranges| base.with_value(Value::Ranges(ranges)))
    }

    /// The largest scale of each scalar at which `spec` fits in `free`, unless it does not fit.
    fn grains(
        &self,
        scenario: &Scenario,
        spec: &AgentSpec,
        free: &Resources,
    ) -> Option<Vec<(Scalar, Scale)>> {
        let all = spec.providers.iter().chain([&spec.resources]).flatten();
        let mut grains = Vec::new();
        for needed in &Resources::sum(all.map(|it| self.base(it))).ok()? {
            let Some(amount) = needed.amount() else {
                free.contains(&needed.clone().into()).then_some(())?;
                continue;
            };
            let is_like = |it: &&Resource| {
                Resources::from(it.with_amount(amount)).same_as(&needed.clone().into())
            };
            let room = free.iter().find(is_like)?.amount()?.thousandths();
            let from = grain(scenario, needed.name());
            let to = room / (amount.thousandths() / from);
            let to = if to >= 1000 { to - to % 1000 } else { to };
            (to > 0).then_some(())?;
            grains.push(((needed.name().to_owned(), needed.provider().is_some()), (from, to)));
        }
        Some(grains)
    }
}

/// The largest amount, in thousandths, of which every amount of this scalar in a trace is a multiple.
fn grain(scenario: &Scenario, name: &str) -> u64 {
    let totals = scenario.agents.iter().flat_map(|it| it.providers.iter().chain([&it.resources]));
    let amounts = totals.flatten().filter(|it| it.name() == name).filter_map(Resource::amount);
    let unit = Some(scenario.unit.get(name)).filter(|it| !it.is_zero()).unwrap_or(Amount::ONE);
    amounts.map(Amount::thousandths).fold(unit.thousandths(), |mut a, mut b| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    })
}

fn intervals(resource: &Resource) -> &[(u64, u64)] {
    if let Value::Ranges(ranges) = resource.value() { ranges.intervals() } else { &[] }
}
