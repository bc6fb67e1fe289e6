//! Properties, and the checks that judge them on states.

use crate::system::{Cell, ChannelId, Content, NodeId, System};

/// A position in [`System::properties`].
pub type PropertyId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// No state and no step violates it.
    Always,
    /// No quiescent state violates it.
    AtQuiescence,
    /// `Violated` means "not settled yet". Every search judges it at quiescence. The liveness pass
    /// also shows that each fair run is settled from some point on.
    Eventually,
    /// A witness: some state or step says `Holds`. It is never violated.
    Sometimes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Property {
    pub name: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// There was nothing to judge. A property that never says more is vacuous.
    Nothing,
    Holds,
    /// With the reason.
    Violated(String),
}

/// One instance of a property. Its verdict is remembered for each combination of what it reads,
/// so a check that reads little is nearly free. One that reads three busy cells whole is judged
/// anew in most states: give it views, or a gate.
#[derive(Clone, Debug)]
pub struct Check<C> {
    pub property: PropertyId,
    pub check: C,
    /// The cells it reads whole.
    pub cells: Vec<Cell>,
    /// The cells it reads through [`System::view`].
    pub views: Vec<Cell>,
    /// Whether to ask [`System::applies`] first.
    pub gated: bool,
}

/// What a check declared that it reads. Asking for anything else panics.
pub struct Seen<'a, S: System> {
    pub(crate) cells: Vec<(Cell, Content<'a, S>)>,
    pub(crate) views: Vec<(Cell, &'a S::View)>,
}

impl<'a, S: System> Seen<'a, S> {
    pub fn node(&self, id: NodeId) -> &'a S::Node {
        match self.cells.iter().find(|(cell, _)| *cell == id.into()) {
            Some((_, Content::Node(node))) => node,
            _ => panic!("a check reads {id:?} without declaring it"),
        }
    }

    pub fn channel(&self, id: ChannelId) -> &'a S::Channel {
        match self.cells.iter().find(|(cell, _)| *cell == id.into()) {
            Some((_, Content::Channel(channel))) => channel,
            _ => panic!("a check reads {id:?} without declaring it"),
        }
    }

    pub fn view(&self, of: impl Into<Cell>) -> &'a S::View {
        let of = of.into();
        match self.views.iter().find(|(cell, _)| *cell == of) {
            Some((_, view)) => view,
            None => panic!("a check reads a view of {of:?} without declaring it"),
        }
    }
}

/// A set of properties, one bit each.
pub(crate) type PropertySet = u64;

/// The properties of a system whose kind passes the test.
pub(crate) fn of_kind(properties: &[Property], test: impl Fn(Kind) -> bool) -> PropertySet {
    assert!(properties.len() <= 64, "a system has at most 64 properties");
    let chosen = properties.iter().enumerate().filter(|(_, property)| test(property.kind));
    chosen.fold(0, |set, (id, _)| set | 1 << id)
}

impl Kind {
    pub(crate) fn waits_for_quiescence(self) -> bool {
        matches!(self, Kind::AtQuiescence | Kind::Eventually)
    }
}

/// The positions of the bits that are set.
#[inline]
pub(crate) fn members(mut set: PropertySet) -> impl Iterator<Item = PropertyId> {
    std::iter::from_fn(move || {
        let least = (set != 0).then(|| set.trailing_zeros() as PropertyId);
        set &= set.wrapping_sub(1);
        least
    })
}
