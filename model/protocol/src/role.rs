//! Roles: the paths, such as `eng/web`, that resources are shared among.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub const MAX_ROLE_BYTES: usize = 1024;
pub const MAX_ROLE_DEPTH: usize = 32;

/// A valid role path, or `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Role(Arc<str>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoleError {
    #[error("a role may have at most {MAX_ROLE_BYTES} bytes and {MAX_ROLE_DEPTH} components")]
    TooLong,
    #[error("role {role:?} is invalid: a component cannot {reason}")]
    BadComponent { role: String, reason: &'static str },
}

impl Role {
    /// The default role `*`, which nothing can be reserved for.
    pub fn any() -> Self {
        Self("*".into())
    }

    pub fn is_any(&self) -> bool {
        self.as_str() == "*"
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_top_level(&self) -> bool {
        !self.0.bytes().any(|byte| byte == b'/')
    }

    pub fn parent(&self) -> Option<Role> {
        self.0.rsplit_once('/').map(|(parent, _)| Self(parent.into()))
    }

    /// The strict ancestors, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Role> + use<> {
        std::iter::successors(self.parent(), Role::parent)
    }

    /// This role, and then its ancestors.
    pub fn lineage(&self) -> impl Iterator<Item = Role> + use<> {
        std::iter::successors(Some(self.clone()), Role::parent)
    }

    /// The first component, which is the only one that can have a quota.
    pub fn top_level(&self) -> Role {
        self.0.split_once('/').map_or_else(|| self.clone(), |(top, _)| Self(top.into()))
    }

    /// Whether this is `ancestor` itself or lies below it.
    pub fn is_within(&self, ancestor: &Role) -> bool {
        let rest = self.0.strip_prefix(ancestor.as_str());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Whether this lies strictly below `ancestor`.
    pub fn is_below(&self, ancestor: &Role) -> bool {
        self != ancestor && self.is_within(ancestor)
    }
}

fn fault_in(component: &str) -> Option<&'static str> {
    match component {
        "" => Some("be empty"),
        "." | ".." | "*" => Some("be `.`, `..` or `*`"),
        _ if component.starts_with('-') => Some("start with `-`"),
        _ if component.contains(|c| matches!(c, '\t'..='\r' | ' ' | '\x7f')) => {
            Some("contain whitespace or DEL")
        }
        _ => None,
    }
}

impl FromStr for Role {
    type Err = RoleError;

    fn from_str(text: &str) -> Result<Self, RoleError> {
        if text.len() > MAX_ROLE_BYTES || text.split('/').count() > MAX_ROLE_DEPTH {
            return Err(RoleError::TooLong);
        }
        match text.split('/').find_map(fault_in) {
            Some(reason) if text != "*" => {
                Err(RoleError::BadComponent { role: text.to_owned(), reason })
            }
            _ => Ok(Self(text.into())),
        }
    }
}

impl TryFrom<String> for Role {
    type Error = RoleError;

    fn try_from(text: String) -> Result<Self, RoleError> {
        text.parse()
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
