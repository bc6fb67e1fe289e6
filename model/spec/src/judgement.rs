//! What a property's function returns.

use reckon_protocol::outbox::Result;

/// An error is a violation, and says why. `check!` makes one.
pub type Judgement = Result<Judged>;

/// Whether a property that is not violated had anything to judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judged {
    /// A property that never says more is vacuous.
    Nothing,
    Holds,
}

impl Judged {
    pub fn when(had_something: bool) -> Self {
        if had_something { Judged::Holds } else { Judged::Nothing }
    }
}

/// The first violation, or else whether any part had something to judge.
pub fn all(parts: impl IntoIterator<Item = Judgement>) -> Judgement {
    parts.into_iter().try_fold(Judged::Nothing, |so_far, part| {
        Ok(if part? == Judged::Holds { Judged::Holds } else { so_far })
    })
}
