//! What a property's file has at hand.

pub use std::collections::{BTreeMap, BTreeSet};
pub use std::fmt::Display;

pub use reckon_protocol::agent::{self, Checkpoint};
pub use reckon_protocol::allocator::{self, Allocation, Allocator, Grant, Profile};
pub use reckon_protocol::check;
pub use reckon_protocol::ids::*;
pub use reckon_protocol::master::{self, AgentRecord, Master, RegistryStatus};
pub use reckon_protocol::messages::*;
pub use reckon_protocol::outbox::{FailedCheck, Result};
pub use reckon_protocol::owner::Ledger;
pub use reckon_protocol::provider::{self, Provider};
pub use reckon_protocol::resources::{
    Conversion, Operation, Pool, Quantities, Resource, Resources,
};
pub use reckon_protocol::role::Role;

pub use crate::arithmetic::Balance;
pub use crate::history::*;
pub use crate::judgement::*;
pub use crate::projections::*;
pub use crate::property::*;
pub use crate::steps::*;
pub use crate::sums::*;
pub use crate::words::*;
pub(crate) use crate::{contracts, results};
