//! Operations on resources, and the conversions they stand for.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Amount, DiskKind, DiskSource, Pool, Resource, Resources, Result, ensure, invalid};

/// Takes `consumed` out of a collection and puts `converted` in.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Conversion {
    pub consumed: Resources,
    pub converted: Resources,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Operation {
    /// `resources` are as they will be. An operator may give a `source` to move a reservation;
    /// otherwise the input is `resources` with the top reservation popped.
    Reserve {
        resources: Resources,
        source: Option<Resources>,
    },
    /// `resources` are as they are now.
    Unreserve {
        resources: Resources,
    },
    Create {
        volumes: Resources,
    },
    Destroy {
        volumes: Resources,
    },
    GrowVolume {
        volume: Resource,
        addition: Resource,
    },
    ShrinkVolume {
        volume: Resource,
        subtract: Amount,
    },
    CreateDisk {
        source: Resource,
        target: DiskKind,
        profile: Option<Arc<str>>,
    },
    DestroyDisk {
        source: Resource,
    },
}

impl Operation {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    /// Mesos's name for the operation's type.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether the master can compute the result, and so applies it at once.
    pub fn is_speculative(&self) -> bool {
        !matches!(self, Self::CreateDisk { .. } | Self::DestroyDisk { .. })
    }

    /// Fails unless the operation touches exactly one pool.
    pub fn pool(&self) -> Result<Pool> {
        let mut pools = self.consumed()?.pools();
        ensure!(pools.len() < 2, "{} cannot touch both {} and {}", self.name(), pools[0], pools[1]);
        pools.pop().ok_or_else(|| invalid(format!("{} names no resources", self.name())))
    }

    pub fn consumed(&self) -> Result<Resources> {
        match self {
            Self::Reserve { source: Some(source), .. } => Ok(source.clone()),
            Self::Reserve { resources, source: None } => popped(resources),
            Self::Unreserve { resources } => Ok(resources.clone()),
            Self::Create { volumes } => volumes.map(Resource::without_volume),
            Self::Destroy { volumes } => Ok(volumes.clone()),
            Self::GrowVolume { volume, addition } => {
                Resources::sum([volume.clone(), addition.clone()])
            }
            Self::ShrinkVolume { volume: input, .. }
            | Self::CreateDisk { source: input, .. }
            | Self::DestroyDisk { source: input } => Ok(input.clone().into()),
        }
    }

    /// What a speculative operation does. It never changes a quantity.
    pub fn conversion(&self) -> Result<Conversion> {
        let converted = match self {
            Self::Reserve { resources, .. } => resources.clone(),
            Self::Unreserve { resources } => popped(resources)?,
            Self::Create { volumes } => volumes.clone(),
            Self::Destroy { volumes } => volumes.map(Resource::without_volume)?,
            Self::GrowVolume { volume, addition } => {
                volume.with_amount(resizable(volume)?.checked_add(size(addition)?)?).into()
            }
            Self::ShrinkVolume { volume, subtract } => Resources::sum([
                volume.with_amount(resizable(volume)?.saturating_sub(*subtract)),
                volume.without_volume().with_amount(*subtract),
            ])?,
            Self::CreateDisk { .. } | Self::DestroyDisk { .. } => {
                return Err(invalid(format!(
                    "only a provider knows the result of {}",
                    self.name()
                )));
            }
        };
        let consumed = self.consumed()?;
        self.keeps_quantities(&consumed, &converted)?;
        Ok(Conversion { consumed, converted })
    }

    /// What a provider makes of a disk operation. A new disk is given `disk_id`.
    pub fn disk_conversion(&self, disk_id: &str) -> Result<Conversion> {
        let converted = match self {
            Self::CreateDisk { source, target, profile } => {
                let raw = disk_source(source)?;
                source.with_source(DiskSource {
                    kind: *target,
                    id: raw.id.clone().or_else(|| Some(disk_id.into())),
                    profile: raw.profile.clone().or_else(|| profile.clone()),
                    ..raw.clone()
                })
            }
            Self::DestroyDisk { source } => {
                let DiskSource { vendor, profile, .. } = disk_source(source)?.clone();
                source.with_source(DiskSource { vendor, profile, ..DiskSource::new(DiskKind::Raw) })
            }
            Self::Reserve { .. }
            | Self::Unreserve { .. }
            | Self::Create { .. }
            | Self::Destroy { .. }
            | Self::GrowVolume { .. }
            | Self::ShrinkVolume { .. } => {
                return Err(invalid(format!("{} is not a disk operation", self.name())));
            }
        };
        // Capacity of no profile cannot be offered again.
        let has_profile = |disk: &Resource| disk.source().is_some_and(|it| it.profile.is_some());
        let converted = Resources::from(converted).filter(has_profile);
        Ok(Conversion { consumed: self.consumed()?, converted })
    }

    /// Mesos's `Resources::apply`: the conversion, refused if another copy of a volume that it
    /// destroys or changes would stay behind.
    pub fn applied_to(&self, resources: &Resources) -> Result<Resources> {
        let mut result = resources.clone();
        result.apply(&self.conversion()?)?;
        if let Self::Destroy { volumes } = self {
            let left = result.intersection(volumes);
            ensure!(left.is_empty(), "{left} cannot be destroyed while another copy is held");
        }
        self.keeps_quantities(resources, &result)?;
        Ok(result)
    }

    fn keeps_quantities(&self, before: &Resources, after: &Resources) -> Result<()> {
        let (before, after) = (before.quantities(), after.quantities());
        ensure!(before == after, "{} would turn {before} into {after}", self.name());
        Ok(())
    }
}

fn popped(resources: &Resources) -> Result<Resources> {
    for resource in resources {
        ensure!(resource.is_reserved(), "{resource} has no reservation");
    }
    resources.map(Resource::without_reservation)
}

fn size(disk: &Resource) -> Result<Amount> {
    disk.amount().ok_or_else(|| invalid(format!("{disk} is not a scalar")))
}

fn resizable(volume: &Resource) -> Result<Amount> {
    ensure!(volume.provider().is_none(), "a provider's volume cannot be resized: {volume}");
    size(volume)
}

pub(super) fn disk_source(disk: &Resource) -> Result<&DiskSource> {
    disk.source().ok_or_else(|| invalid(format!("{disk} has no disk source")))
}

impl fmt::Display for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ", self.name())?;
        match self {
            Self::Reserve { resources, source: Some(source) } => {
                write!(formatter, "{resources} from {source}")
            }
            Self::Reserve { resources, source: None }
            | Self::Unreserve { resources }
            | Self::Create { volumes: resources }
            | Self::Destroy { volumes: resources } => resources.fmt(formatter),
            Self::GrowVolume { volume, addition } => {
                write!(formatter, "{volume} by {}", addition.value())
            }
            Self::ShrinkVolume { volume, subtract } => write!(formatter, "{volume} by {subtract}"),
            Self::CreateDisk { source, target, .. } => write!(formatter, "{target} from {source}"),
            Self::DestroyDisk { source } => source.fmt(formatter),
        }
    }
}

impl fmt::Display for Conversion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} → {}", self.consumed, self.converted)
    }
}
