//! The resource algebra of Mesos 1.11 (`src/common/resources.cpp`), in a canonical form.
//!
//! Unlike Mesos's, these resources carry no allocation role: it travels beside them. Subtraction
//! is checked unless its name says otherwise, and amounts are whole thousandths.

mod amount;
mod collection;
mod identity;
pub mod json;
mod operation;
mod parts;
mod pools;
mod quantities;
mod resource;
mod text;
mod trie;
mod validation;
mod value;

pub use amount::Amount;
pub use collection::Resources;
pub use identity::{DiskKind, DiskSource, Label, Pool, Reservation, VolumeDetails};
pub use operation::{Conversion, Operation};
pub use quantities::{Limits, Quantities};
pub use resource::Resource;
pub use validation::{Caller, validate_configured, validate_task};
pub use value::{Items, Ranges, Value};

use crate::role::RoleError;

/// The most entries in one list that a user writes, as text or as JSON.
pub const MAX_ENTRIES: usize = 4096;
/// The most ranges or set items in one entry that a user writes.
pub const MAX_ITEMS: usize = 65_536;
/// The longest text form that is read.
pub const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResourceError {
    /// The input breaks a rule, whatever the state of the cluster.
    #[error("{0}")]
    Invalid(String),
    #[error("an amount cannot exceed {}", Amount::MAX)]
    Overflow,
    #[error("{held} does not contain {wanted}")]
    Missing { held: Resources, wanted: Resources },
    #[error(transparent)]
    Role(#[from] RoleError),
}

type Result<T, E = ResourceError> = std::result::Result<T, E>;

fn invalid(reason: impl Into<String>) -> ResourceError {
    ResourceError::Invalid(reason.into())
}

/// Returns [`ResourceError::Invalid`] with the formatted reason unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::resources::invalid(format!($($reason)+)));
        }
    };
}
use ensure;
