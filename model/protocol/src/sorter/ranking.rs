//! The order of a sorter's clients, kept up to date through one allocation cycle.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::share::Share;
use super::{Account, Path, Sorter, Weight};
use crate::outbox::Result;
use crate::resources::Quantities;

/// How a sorter that counts no grants breaks ties: at each tie, the index of the alternative to
/// take. A missing or impossible choice stands for the first alternative.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ties(pub Vec<usize>);

/// Where a client or group is in a [`Ranking`], and in its clones. Places sort as paths do.
pub type Place = usize;

/// Whoever hands out resources to clients in their order.
pub trait Visitor {
    /// Gives the client its turn. `Break` ends the walk.
    fn visit(&mut self, client: Place) -> Result<ControlFlow<()>>;

    /// Whether a turn now would give the client anything. Asked only to settle an open tie.
    fn would_serve(&mut self, client: Place) -> bool;

    /// Picks a number below `alternatives`, which is at least two.
    fn choose(&mut self, alternatives: usize) -> usize;
}

/// Siblings sort by share, then by their count of grants, then by path.
type RegistryStatus = (Share, u64, Place);

#[derive(Clone, Debug)]
struct Node<P> {
    path: P,
    is_group: bool,
    parent: Option<Place>,
    weight: Weight,
    /// `None` while the node is out of the order.
    standing: Option<RegistryStatus>,
    members: BTreeSet<RegistryStatus>,
}

#[derive(Clone, Debug)]
pub struct Ranking<P> {
    nodes: Vec<Node<P>>,
    top: BTreeSet<RegistryStatus>,
    total: Quantities,
    ties_are_open: bool,
}

impl<P: Path> Ranking<P> {
    /// Ranks the active clients that `takes_part` accepts, by their shares of `total`.
    pub fn new(
        sorter: &Sorter<P>,
        total: &Quantities,
        mut takes_part: impl FnMut(&P) -> bool,
    ) -> Self {
        // A client that has a group's path sorts right after it, as the first of its members.
        let groups = sorter.groups.keys().map(|path| (path, false));
        let mut keys: Vec<_> =
            groups.chain(sorter.clients.keys().map(|path| (path, true))).collect();
        keys.sort();
        let group_at = |path: &P| keys.binary_search(&(path, false)).ok();
        let node = |&(path, is_client): &(&P, bool)| {
            let namesake = (is_client && sorter.groups.contains_key(path)).then(|| path.clone());
            let weight = sorter.weights.get(path).filter(|_| namesake.is_none());
            Node {
                path: path.clone(),
                is_group: !is_client,
                parent: namesake.or_else(|| path.parent()).as_ref().and_then(group_at),
                weight: weight.copied().unwrap_or(Weight::ONE),
                standing: None,
                members: BTreeSet::new(),
            }
        };
        let mut ranking = Self {
            nodes: keys.iter().map(node).collect(),
            top: BTreeSet::new(),
            total: total.clone(),
            ties_are_open: !sorter.counts_grants,
        };
        let places = (0..keys.len()).filter(|&place| keys[place].1);
        for (place, (path, client)) in places.zip(sorter.clients.iter()) {
            if client.active && takes_part(path) {
                ranking.settle(sorter, place, true);
            }
        }
        ranking
    }

    /// The path at each place.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &P> {
        self.nodes.iter().map(|node| &node.path)
    }

    pub fn path(&self, place: Place) -> &P {
        &self.nodes[place].path
    }

    pub fn is_empty(&self) -> bool {
        self.top.is_empty()
    }

    /// The clients in order, depth first. Open ties go by path.
    pub fn order(&self) -> Vec<Place> {
        let mut order = Vec::new();
        let mut ahead: Vec<_> = self.top.iter().rev().collect();
        while let Some(&(_, _, place)) = ahead.pop() {
            let node = &self.nodes[place];
            ahead.extend(node.members.iter().rev());
            order.extend((!node.is_group).then_some(place));
        }
        order
    }

    /// Moves a client and its groups to where they belong after a change to its account.
    pub fn update(&mut self, sorter: &Sorter<P>, client: Place) {
        self.settle(sorter, client, self.nodes[client].standing.is_some());
    }

    /// Takes a client out of the order for good.
    pub fn retire(&mut self, sorter: &Sorter<P>, client: Place) {
        self.settle(sorter, client, false);
    }

    fn settle(&mut self, sorter: &Sorter<P>, place: Place, takes_part: bool) {
        let node = &self.nodes[place];
        let account = takes_part.then(|| node.account(sorter)).flatten();
        let new = account.map(|account| {
            (Share::dominant(account.quantities(), &self.total, node.weight), account.grants, place)
        });
        let parent = node.parent;
        let old = std::mem::replace(&mut self.nodes[place].standing, new);
        let siblings = parent.map_or(&mut self.top, |parent| &mut self.nodes[parent].members);
        if let Some(old) = old {
            siblings.remove(&old);
        }
        siblings.extend(new);
        let has_members = !siblings.is_empty();
        if let Some(parent) = parent {
            self.settle(sorter, parent, has_members);
        }
    }

    /// Visits the clients in the order they have now, whatever the visits change.
    pub fn walk(&self, visitor: &mut impl Visitor) -> Result {
        self.walk_siblings(&self.top, visitor).map(drop)
    }

    fn walk_siblings(
        &self,
        siblings: &BTreeSet<RegistryStatus>,
        visitor: &mut impl Visitor,
    ) -> Result<ControlFlow<()>> {
        let mut ahead = siblings.iter().peekable();
        while let Some(&(share, _, place)) = ahead.next() {
            let mut tied = Vec::new();
            while let Some(next) = ahead.next_if(|next| self.ties_are_open && next.0 == share) {
                tied.push(next.2);
            }
            let flow = if tied.is_empty() {
                self.walk_node(place, visitor)?
            } else {
                self.walk_tied(std::iter::once(place).chain(tied), visitor)?
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn walk_node(&self, place: Place, visitor: &mut impl Visitor) -> Result<ControlFlow<()>> {
        let node = &self.nodes[place];
        if node.is_group {
            self.walk_siblings(&node.members, visitor)
        } else {
            visitor.visit(place)
        }
    }

    /// Lets the visitor's choices reach the result of every order of the tied siblings, by
    /// choosing only among those that a turn would serve.
    ///
    /// One that would get nothing now may get something later, for instance another disk than
    /// the one it has filtered. It may also have had its turn already, in vain. So once only such
    /// siblings are left, stopping is one more alternative.
    fn walk_tied(
        &self,
        tied: impl Iterator<Item = Place>,
        visitor: &mut impl Visitor,
    ) -> Result<ControlFlow<()>> {
        let mut waiting: Vec<_> = tied.collect();
        let mut once_idle = BTreeSet::new();
        loop {
            let (able, idle): (Vec<_>, Vec<_>) =
                waiting.iter().partition(|&&place| self.would_serve(place, visitor));
            let may_stop = able.iter().all(|place| once_idle.contains(place));
            let alternatives = able.len() + usize::from(may_stop);
            let choice = if alternatives > 1 { visitor.choose(alternatives) } else { 0 };
            let Some(&next) = able.get(choice) else { return Ok(ControlFlow::Continue(())) };
            once_idle.extend(idle);
            waiting.retain(|&place| place != next);
            if self.walk_node(next, visitor)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
    }

    /// Whether a walk now would serve anyone.
    pub fn would_serve_any(&self, visitor: &mut impl Visitor) -> bool {
        self.would_serve_among(&self.top, visitor)
    }

    /// Asks about all of them, so that what the visitor notes does not depend on their names.
    fn would_serve_among(
        &self,
        siblings: &BTreeSet<RegistryStatus>,
        visitor: &mut impl Visitor,
    ) -> bool {
        siblings.iter().filter(|(_, _, place)| self.would_serve(*place, visitor)).count() > 0
    }

    fn would_serve(&self, place: Place, visitor: &mut impl Visitor) -> bool {
        let node = &self.nodes[place];
        if node.is_group {
            self.would_serve_among(&node.members, visitor)
        } else {
            visitor.would_serve(place)
        }
    }
}

impl<P: Path> Node<P> {
    fn account<'a>(&self, sorter: &'a Sorter<P>) -> Option<&'a Account> {
        if self.is_group {
            sorter.subtree(&self.path)
        } else {
            sorter.clients.get(&self.path).map(|client| &client.account)
        }
    }
}
