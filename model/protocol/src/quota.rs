//! What a role is guaranteed, and what it may consume at most.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::resources::{Amount, Limits, Quantities};
use crate::role::Role;

/// The default guarantees nothing and limits nothing, which is the same as having no quota.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Quota {
    pub guarantees: Quantities,
    pub limits: Limits,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuotaError {
    #[error("role `{0}` cannot have a quota: only a top-level role can")]
    NotTopLevel(Role),
    #[error("the guarantee of {guarantee} {name} is above the limit of {limit}")]
    GuaranteeAboveLimit { name: String, guarantee: Amount, limit: Amount },
}

impl Quota {
    pub fn is_default(&self) -> bool {
        self.guarantees.is_empty() && self.limits.is_empty()
    }

    /// Checks that `role` may be given this quota.
    pub fn validate(&self, role: &Role) -> Result<(), QuotaError> {
        if !role.is_top_level() {
            return Err(QuotaError::NotTopLevel(role.clone()));
        }
        for (name, limit) in self.limits.iter() {
            let guarantee = self.guarantees.get(name);
            if guarantee > limit {
                return Err(QuotaError::GuaranteeAboveLimit {
                    name: name.into(),
                    guarantee,
                    limit,
                });
            }
        }
        Ok(())
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.guarantees.is_empty(), self.limits.is_empty()) {
            (true, true) => formatter.write_str("no quota"),
            (false, true) => write!(formatter, "guarantees {}", self.guarantees),
            (true, false) => write!(formatter, "limits {}", self.limits),
            (false, false) => {
                write!(formatter, "guarantees {}, limits {}", self.guarantees, self.limits)
            }
        }
    }
}
