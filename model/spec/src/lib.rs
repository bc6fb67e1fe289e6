//! What must be true of a cluster, and witnesses that it does something at all.
//!
//! Each file in `properties/` states one [`Property`]. Its functions recompute what they expect
//! from the protocol's values, and never call a handler's helper. The search and the audit both
//! take the list from [`properties()`], and neither names a property.

#![warn(clippy::wildcard_enum_match_arm)]

mod findings;
pub mod history;
mod judgement;
pub mod prelude;
pub mod projections;
mod properties;
mod property;
pub mod steps;
mod sums;
mod witnesses;
mod words;

use std::sync::LazyLock;

pub use findings::{Findings, Spec};
pub use judgement::{Judged, Judgement, all};
pub use property::{Kind, Property, State, Step};

/// The properties, and then the witnesses.
pub fn properties() -> &'static [Property] {
    static ALL: LazyLock<Vec<Property>> =
        LazyLock::new(|| [properties::ALL, witnesses::ALL].concat());
    &ALL
}

impl Property {
    /// Its position in [`properties()`].
    pub fn id(&self) -> usize {
        properties().iter().position(|it| it == self).expect("the property is in the index")
    }
}
