//! What a user is told of a misspelt name.

/// A much longer name than any known one would only make the comparison slow.
const QUOTED_CHARS: usize = 80;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown {kind} `{name}`; the nearest is `{nearest}`")]
pub struct UnknownName {
    kind: &'static str,
    name: String,
    nearest: String,
}

impl UnknownName {
    pub fn among(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        let name: String = name.chars().take(QUOTED_CHARS).collect();
        let lower = name.to_lowercase();
        let known = known.into_iter().map(|it| it.as_ref().to_owned());
        let nearest =
            known.min_by_key(|it| strsim::damerau_levenshtein(&it.to_lowercase(), &lower));
        Self { kind, name, nearest: nearest.unwrap_or_default() }
    }
}
