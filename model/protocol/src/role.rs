//! Roles: the paths, such as `eng/web`, that resources are shared among.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

pub const MAX_ROLE_BYTES: usize = 1024;
pub const MAX_ROLE_DEPTH: usize = 32;

/// A valid role path, or `*`. Roles sort as their texts do.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Role {
    /// The first bytes of `text`, padded with zeros. A cycle looks roles up several times for each
    /// offer, and this settles most comparisons without following the pointer.
    head: u64,
    text: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoleError {
    #[error("a role may have at most {MAX_ROLE_BYTES} bytes and {MAX_ROLE_DEPTH} components")]
    TooLong,
    #[error("role {role:?} is invalid: a component cannot {reason}")]
    BadComponent { role: String, reason: &'static str },
}

impl Role {
    fn unchecked(text: &str) -> Self {
        let bytes = std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0));
        Self { head: u64::from_be_bytes(bytes), text: text.into() }
    }

    /// The default role `*`, which nothing can be reserved for.
    pub fn any() -> Self {
        Self::unchecked("*")
    }

    pub fn is_any(&self) -> bool {
        self.as_str() == "*"
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_top_level(&self) -> bool {
        !self.text.bytes().any(|byte| byte == b'/')
    }

    pub fn parent(&self) -> Option<Role> {
        self.text.rsplit_once('/').map(|(parent, _)| Self::unchecked(parent))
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
        self.text.split_once('/').map_or_else(|| self.clone(), |(top, _)| Self::unchecked(top))
    }

    /// Whether this is `ancestor` itself or lies below it.
    pub fn is_within(&self, ancestor: &Role) -> bool {
        let rest = self.text.strip_prefix(ancestor.as_str());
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
            _ => Ok(Self::unchecked(text)),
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
        formatter.write_str(&self.text)
    }
}

impl fmt::Debug for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Role").field(&self.text).finish()
    }
}

impl Ord for Role {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.head.cmp(&other.head).then_with(|| match Arc::ptr_eq(&self.text, &other.text) {
            true => Ordering::Equal,
            false => self.text.cmp(&other.text),
        })
    }
}

impl PartialOrd for Role {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Role {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Serialize for Role {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
