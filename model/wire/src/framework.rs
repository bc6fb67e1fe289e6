//! `FrameworkInfo`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use reckon_protocol::allocator::{Capabilities, Profile};
use reckon_protocol::resources::json::Format;
use reckon_protocol::resources::{Amount, Quantities};
use reckon_protocol::role::Role;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::Number;
use super::ids::{Id, check_id, id};
use super::strictness::Strictness;

const LONGEST_FAILOVER: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);
/// Mesos counts a time in the nanoseconds of an `i64`.
const MOST_SECONDS_IN_MESOS: f64 = i64::MAX as f64 / 1e9;

/// The body of SUBSCRIBE and of UPDATE_FRAMEWORK.
#[derive(Deserialize)]
pub struct Subscription {
    pub framework_info: FrameworkInfo,
    #[serde(default)]
    suppressed_roles: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
pub struct FrameworkInfo {
    pub id: Option<Id>,
    pub user: String,
    pub name: String,
    pub principal: Option<Arc<str>>,
    #[serde(default)]
    pub failover_timeout: Number,
    pub role: Option<String>,
    #[serde(default)]
    pub roles: Vec<String>,
    #[serde(default)]
    capabilities: Vec<Capability>,
    #[serde(default)]
    offer_filters: BTreeMap<String, OfferFilters>,
    /// All of it as it was sent, for the operator's pages.
    #[serde(skip)]
    pub json: Json,
}

#[derive(Clone, Deserialize)]
struct Capability {
    #[serde(default, rename = "type")]
    kind: String,
}

#[derive(Clone, Deserialize)]
struct OfferFilters {
    min_allocatable_resources: Option<MinAllocatable>,
}

#[derive(Clone, Deserialize)]
struct MinAllocatable {
    #[serde(default)]
    quantities: Vec<Least>,
}

#[derive(Clone, Deserialize)]
struct Least {
    #[serde(default)]
    quantities: Scalars,
}

/// Protobuf's `map<string, Value.Scalar>`.
#[derive(Clone, Default, Deserialize)]
pub struct Scalars(BTreeMap<String, Scalar>);

#[derive(Clone, Deserialize)]
struct Scalar {
    value: Number,
}

/// Enough for a new master to list the task, and to time its framework out.
#[derive(Default, Serialize, Deserialize)]
pub struct Owner {
    pub id: String,
    pub name: String,
    pub user: String,
    pub failover_timeout: f64,
}

impl Scalars {
    pub fn read<T: for<'a> FromIterator<(&'a str, Amount)>>(&self) -> Result<T, String> {
        let amounts = self.0.iter().map(|(name, scalar)| match Amount::from_f64(scalar.value.0) {
            Ok(amount) => Ok((name.as_str(), amount)),
            Err(error) => Err(format!("`{name}`: {error}")),
        });
        amounts.collect()
    }
}

impl FrameworkInfo {
    /// What a new master learns of a framework from one of its tasks.
    pub fn recovered(owner: &Owner) -> Self {
        Self {
            id: Some(Id { value: owner.id.clone() }),
            user: owner.user.clone(),
            name: owner.name.clone(),
            failover_timeout: Number(owner.failover_timeout),
            json: json!({"user": owner.user, "name": owner.name}),
            ..Self::default()
        }
    }

    /// As the operator API gives it.
    pub fn listed(&self) -> Json {
        let mut json = self.json.clone();
        json["user"] = self.user.as_str().into();
        json["id"] = id(self.id_text());
        json["principal"] = json!(self.principal);
        json["failover_timeout"] = self.failover_timeout.0.into();
        json["checkpoint"] = self.checkpoints().into();
        json
    }

    pub fn checkpoints(&self) -> bool {
        self.json["checkpoint"] == true
    }

    pub fn id_text(&self) -> &str {
        self.id.as_ref().map_or("", |id| &id.value)
    }

    pub fn capabilities(&self) -> impl Iterator<Item = &str> {
        self.capabilities.iter().map(|capability| &*capability.kind)
    }

    pub fn has(&self, capability: &str) -> bool {
        self.capabilities().any(|it| it == capability)
    }

    pub fn format(&self) -> Format {
        if self.has("RESERVATION_REFINEMENT") { Format::Refined } else { Format::Legacy }
    }

    pub fn failover(&self) -> Duration {
        let seconds = self.failover_timeout.0.min(LONGEST_FAILOVER.as_secs_f64());
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }

    fn read_roles(&self) -> Result<BTreeSet<Role>, String> {
        match (self.has("MULTI_ROLE"), &self.role) {
            (true, Some(_)) => Err("a MULTI_ROLE framework has `roles`, not `role`".into()),
            (true, None) => {
                let roles = read_roles(&self.roles)?;
                let is_unique = roles.len() == self.roles.len();
                is_unique.then_some(roles).ok_or_else(|| "`roles` names a role twice".into())
            }
            _ if !self.roles.is_empty() => Err("`roles` needs the MULTI_ROLE capability".into()),
            (false, role) => read_roles(&[role.clone().unwrap_or_else(|| "*".into())]),
        }
    }
}

impl Subscription {
    pub fn profile(&self, strictness: Strictness) -> Result<Profile, String> {
        let info = &self.framework_info;
        info.id.iter().try_for_each(|id| check_id("framework", &id.value))?;
        if !info.failover_timeout.0.is_finite() {
            return Err("`failover_timeout` must be a finite number".into());
        }
        strictness.check(
            info.failover_timeout.0.abs() > MOST_SECONDS_IN_MESOS,
            "a `failover_timeout` must be under 292 years",
        )?;
        let (roles, suppressed) = (info.read_roles()?, read_roles(&self.suppressed_roles)?);
        if let Some(role) = suppressed.difference(&roles).next() {
            return Err(format!("the suppressed role `{role}` is not one of the framework's"));
        }
        let mut min_allocatable = BTreeMap::new();
        for (role, filters) in &info.offer_filters {
            let Some(least) = &filters.min_allocatable_resources else { continue };
            let least = least.quantities.iter().map(|it| it.quantities.read::<Quantities>());
            min_allocatable.insert(read_role(role)?, least.collect::<Result<_, _>>()?);
        }
        let capabilities = Capabilities {
            shared: info.has("SHARED_RESOURCES"),
            revocable: info.has("REVOCABLE_RESOURCES"),
            refinement: info.has("RESERVATION_REFINEMENT"),
            gpus: info.has("GPU_RESOURCES"),
        };
        Ok(Profile { roles, suppressed, capabilities, min_allocatable })
    }
}

pub fn read_role(name: &str) -> Result<Role, String> {
    name.parse::<Role>().map_err(|error| error.to_string())
}

pub fn read_roles(names: &[String]) -> Result<BTreeSet<Role>, String> {
    names.iter().map(|name| read_role(name)).collect()
}
