//! What must be true of a cluster, and witnesses that it does something at all.
//!
//! Each file in `properties/` states one [`Property`]. Its functions prefer what clients see
//! (`contracts.rs`), then what really runs (`history/`), and last the actors' books. They recompute
//! what they expect, and never call a handler. The search and the audit both
//! take the list from [`properties()`], and neither names a property.

#![warn(clippy::wildcard_enum_match_arm)]

mod arithmetic;
mod contracts;
pub mod events;
mod findings;
pub mod history;
mod judgement;
pub mod prelude;
pub mod projections;
mod properties;
mod property;
mod results;
pub mod rules;
pub mod steps;
mod sums;
pub mod vocabulary;
mod witnesses;
pub mod words;

use std::sync::LazyLock;

pub use findings::{Findings, Spec};
pub use judgement::{Judged, Judgement, all};
pub use properties::NO_FAILED_CHECK;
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

/// For the stamp that says which code the deep proofs were recorded with.
pub static SOURCE: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
