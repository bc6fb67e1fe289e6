//! Properties and their verdicts.

use std::collections::BTreeSet;

/// A position in [`System::properties`].
pub type PropertyId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// No state and no step violates it.
    Always,
    /// No quiescent state violates it, and every run of fair moves alone comes to rest.
    AtQuiescence,
    /// `Violated` means "not settled yet". Every search judges it at quiescence. The liveness pass
    /// also shows that each fair run is settled from some point on.
    Eventually,
    /// Any verdict but `Nothing` means that something is owed. No quiescent state violates it, and
    /// the liveness pass shows that in each fair run, again and again, nothing is owed.
    LeadsTo,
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
        matches!(self, Kind::AtQuiescence | Kind::Eventually | Kind::LeadsTo)
    }
}
