//! Properties, and the checks that judge them on states.

use std::collections::BTreeSet;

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

pub(crate) type PropertySet = BTreeSet<PropertyId>;

/// Adds the properties that hold to `held`, and returns those of `binding` that are violated.
pub(crate) fn sort_verdicts<'a>(
    verdicts: impl IntoIterator<Item = (PropertyId, &'a Verdict)>,
    binding: &PropertySet,
    held: &mut PropertySet,
) -> PropertySet {
    let mut violated = PropertySet::new();
    for (id, verdict) in verdicts {
        match verdict {
            Verdict::Nothing => false,
            Verdict::Holds => held.insert(id),
            Verdict::Violated(_) => binding.contains(&id) && violated.insert(id),
        };
    }
    violated
}

/// Those of the properties that can be violated.
pub(crate) fn binding(selected: &PropertySet, properties: &[Property]) -> PropertySet {
    selected.iter().copied().filter(|&id| properties[id].kind != Kind::Sometimes).collect()
}

impl Kind {
    pub(crate) fn waits_for_quiescence(self) -> bool {
        matches!(self, Kind::AtQuiescence | Kind::Eventually)
    }
}
