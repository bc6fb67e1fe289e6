//! The parts that tell one resource from another.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Result, ensure};
use crate::ids::ProviderId;
use crate::role::Role;

/// Entries interact only when their identities, and the kinds of their values, are equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Identity {
    pub name: Arc<str>,
    /// The stack, from the bottom. Its top names the owning role.
    pub reservations: Vec<Reservation>,
    pub source: Option<Arc<DiskSource>>,
    pub volume: Option<Arc<str>>,
    pub shared: bool,
    pub revocable: bool,
    pub provider: Option<ProviderId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Reservation {
    pub role: Role,
    /// Made by an operation. A static reservation comes from the agent's configuration.
    pub dynamic: bool,
    pub principal: Option<Arc<str>>,
    /// Sorted once it is part of a resource, since their order does not count.
    pub labels: Vec<Label>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label {
    pub key: Arc<str>,
    pub value: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE")]
pub enum DiskKind {
    Path,
    Mount,
    Block,
    Raw,
}

/// Where a disk other than the agent's root disk comes from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DiskSource {
    pub kind: DiskKind,
    pub root: Option<Arc<str>>,
    pub vendor: Option<Arc<str>>,
    pub id: Option<Arc<str>>,
    pub metadata: Vec<Label>,
    pub profile: Option<Arc<str>>,
}

/// What a volume carries along without it being part of its identity.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VolumeDetails {
    pub creator: Option<Arc<str>>,
    pub container_path: Option<Arc<str>>,
    pub host_path: Option<Arc<str>>,
    pub read_only: bool,
}

/// A part of an agent's resources that has one owner and one version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Pool {
    Default,
    Revocable,
    Provider(ProviderId),
}

impl Identity {
    /// Unreserved, and the agent's own. All agents share the usual ones, which keeps them in the
    /// processor's cache through a cycle and lets most comparisons end at the pointer.
    #[expect(clippy::disallowed_types, reason = "it is a constant")]
    pub fn named(name: &str) -> Arc<Self> {
        use std::sync::LazyLock;

        static USUAL: LazyLock<[Arc<Identity>; 5]> = LazyLock::new(|| {
            ["cpus", "disk", "gpus", "mem", "ports"].map(|name| Arc::new(Identity::plain(name)))
        });
        let usual = USUAL.iter().find(|usual| *usual.name == *name);
        usual.cloned().unwrap_or_else(|| Arc::new(Self::plain(name)))
    }

    fn plain(name: &str) -> Self {
        Self {
            name: name.into(),
            reservations: Vec::new(),
            source: None,
            volume: None,
            shared: false,
            revocable: false,
            provider: None,
        }
    }

    pub fn is_divisible(&self) -> bool {
        self.volume.is_none()
            && self.source.as_ref().is_none_or(|source| match source.kind {
                DiskKind::Path => true,
                DiskKind::Raw => source.id.is_none(),
                DiskKind::Mount | DiskKind::Block => false,
            })
    }

    /// The rules of Mesos's `Resources::validate`.
    pub fn validate(&self) -> Result<()> {
        let name = &*self.name;
        ensure!(!name.is_empty(), "a resource needs a name");
        let is_disk = self.source.is_some() || self.volume.is_some();
        ensure!(name == "disk" || !is_disk, "only `disk` has a source or a volume, not `{name}`");
        ensure!(self.volume.is_some() || !self.shared, "only a persistent volume can be shared");
        let reserved_for_any = self.reservations.iter().any(|entry| entry.role.is_any());
        ensure!(!reserved_for_any, "nothing can be reserved for role `*`");
        for pair in self.reservations.windows(2) {
            let (below, above) = (&pair[0].role, &pair[1].role);
            ensure!(pair[1].dynamic, "the refinement for `{above}` must be dynamic");
            ensure!(above.is_below(below), "role `{above}` does not refine role `{below}`");
        }
        Ok(())
    }
}

impl Reservation {
    pub fn dynamic(role: Role) -> Self {
        Self { role, dynamic: true, principal: None, labels: Vec::new() }
    }

    /// A static reservation.
    pub fn configured(role: Role) -> Self {
        Self { dynamic: false, ..Self::dynamic(role) }
    }
}

impl DiskSource {
    pub fn new(kind: DiskKind) -> Self {
        Self { kind, root: None, vendor: None, id: None, metadata: Vec::new(), profile: None }
    }

    /// Unformatted capacity of one profile, as a provider offers it.
    pub fn raw(profile: &str) -> Self {
        Self { profile: Some(profile.into()), ..Self::new(DiskKind::Raw) }
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => formatter.write_str("default"),
            Self::Revocable => formatter.write_str("revocable"),
            Self::Provider(provider) => write!(formatter, "provider {provider}"),
        }
    }
}
