//! The DRF sorter of Mesos 1.11 (`sorter/drf/sorter.cpp`).
//!
//! A [`Sorter`] keeps the books: who holds what, and where. The order is no part of its state.
//! A [`Ranking`] is derived from it for one cycle, and kept up to date grant by grant.

mod account;
mod ranking;
mod share;
mod total;

use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub use account::Account;
pub use ranking::{Place, Ranking, Ties, Visitor};
pub use share::Weight;
pub use total::Total;

use crate::check;
use crate::collections::Map;
use crate::ids::{AgentId, FrameworkId};
use crate::outbox::{FailedCheck, Result};
use crate::resources::{Conversion, Resources};
use crate::role::Role;

/// The name of a client, or of a group of clients.
pub trait Path: Ord + Clone + Display {
    fn parent(&self) -> Option<Self>;
}

impl Path for Role {
    fn parent(&self) -> Option<Self> {
        Role::parent(self)
    }
}

impl Path for FrameworkId {
    fn parent(&self) -> Option<Self> {
        None
    }
}

fn ancestors<P: Path>(path: &P) -> impl Iterator<Item = P> + use<P> {
    std::iter::successors(path.parent(), P::parent)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Sorter<P: Path> {
    clients: Map<P, Client>,
    /// One for each path that has a client strictly below it.
    groups: Map<P, Group>,
    /// Only those that are not 1.
    weights: Map<P, Weight>,
    /// Whether grants are counted, to break ties. A count grows without bound.
    counts_grants: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Client {
    /// An inactive client is left out of the order, but what it holds counts for its groups.
    pub active: bool,
    pub account: Account,
}

/// An inner node of the tree. A client with the same path competes as one of its members.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Group {
    clients_below: usize,
    account: Account,
}

impl<P: Path> Sorter<P> {
    pub fn new(counts_grants: bool) -> Self {
        Self { clients: Map::new(), groups: Map::new(), weights: Map::new(), counts_grants }
    }

    pub fn is_empty(&self) -> bool {
        self.clients.is_empty()
    }

    pub fn clients(&self) -> &Map<P, Client> {
        &self.clients
    }

    /// Each path with a client strictly below it, and the sum over that subtree, itself included.
    pub fn groups(&self) -> impl Iterator<Item = (&P, &Account)> {
        self.groups.iter().map(|(path, group)| (path, &group.account))
    }

    /// What `path` and the clients below it hold.
    pub fn subtree(&self, path: &P) -> Option<&Account> {
        let group = self.groups.get(path).map(|group| &group.account);
        group.or_else(|| self.clients.get(path).map(|client| &client.account))
    }

    /// The weights that are not 1.
    pub fn weights(&self) -> &Map<P, Weight> {
        &self.weights
    }

    /// The client starts inactive.
    pub fn add(&mut self, path: &P) -> Result {
        check!(self.clients.insert(path.clone(), Client::default()), "the sorter has {path} twice");
        for ancestor in ancestors(path) {
            if let Some(group) = self.groups.get_mut(&ancestor) {
                group.clients_below += 1;
            } else {
                let account = self.subtree(&ancestor).cloned().unwrap_or_default();
                self.groups.insert(ancestor, Group { clients_below: 1, account });
            }
        }
        Ok(())
    }

    /// Releases whatever the client still holds.
    pub fn remove(&mut self, path: &P) -> Result {
        let held = self.client_mut(path)?.account.agents().clone();
        for (&agent, resources) in held.iter() {
            self.release(path, agent, resources)?;
        }
        self.clients.remove(path);
        for ancestor in ancestors(path) {
            let mut group = self.groups.remove(&ancestor).ok_or_else(|| unknown(&ancestor))?;
            group.clients_below -= 1;
            if group.clients_below > 0 {
                self.groups.insert(ancestor, group);
            } else if let Some(client) = self.clients.get_mut(&ancestor) {
                // The client takes the group's place among its siblings, and so its count.
                client.account.grants = group.account.grants;
            }
        }
        Ok(())
    }

    pub fn set_active(&mut self, path: &P, active: bool) -> Result {
        self.client_mut(path)?.active = active;
        Ok(())
    }

    pub fn set_weight(&mut self, path: &P, weight: Weight) -> Result {
        check!(weight.0 > 0, "the weight of {path} is zero");
        if weight == Weight::ONE {
            self.weights.remove(path);
        } else {
            self.weights.insert(path.clone(), weight);
        }
        Ok(())
    }

    /// Charges one grant.
    pub fn charge(&mut self, path: &P, agent: AgentId, new: &Resources) -> Result {
        let grants = u64::from(self.counts_grants);
        self.update(path, |account| {
            account.grants = account.grants.saturating_add(grants);
            account.add(agent, new)
        })
    }

    pub fn release(&mut self, path: &P, agent: AgentId, held: &Resources) -> Result {
        self.update(path, |account| account.subtract(agent, held))
    }

    pub fn convert(&mut self, path: &P, agent: AgentId, conversion: &Conversion) -> Result {
        self.update(path, |account| account.convert(agent, conversion))
    }

    /// Makes one change to a client's account and to those of its groups.
    pub(crate) fn update(&mut self, path: &P, change: impl Fn(&mut Account) -> Result) -> Result {
        let in_sorter = |error| FailedCheck(format!("the sorter's account of {path}: {error}"));
        change(&mut self.client_mut(path)?.account).map_err(in_sorter)?;
        if !self.groups.is_empty() {
            for path in std::iter::once(path.clone()).chain(ancestors(path)) {
                if let Some(group) = self.groups.get_mut(&path) {
                    change(&mut group.account).map_err(in_sorter)?;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn update_all(&mut self, change: impl Fn(&mut Account)) {
        self.clients.update_all(|client| change(&mut client.account));
        self.groups.update_all(|group| change(&mut group.account));
    }

    fn client_mut(&mut self, path: &P) -> Result<&mut Client> {
        self.clients.get_mut(path).ok_or_else(|| unknown(path))
    }
}

fn unknown(path: &impl Path) -> FailedCheck {
    FailedCheck(format!("the sorter does not know {path}"))
}
