//! Stories and results, in each form that a person or a program reads.

pub mod html;
pub mod itf;
pub mod json;
pub mod junit;
pub mod suite;
pub mod svg;
pub mod terminal;
pub mod verdict;

use crate::story::Story;

/// For a run that never settles, why it goes on.
fn endless(story: &Story) -> Option<String> {
    let (first, last) = (story.loop_start? + 1, story.steps.len());
    Some(match last.checked_sub(first) {
        None => "Nothing is obliged to happen after this, so it never settles.".to_owned(),
        Some(0) => format!("Step {last} can repeat for ever, so it never settles."),
        Some(_) => format!("Steps {first} to {last} can repeat for ever, so it never settles."),
    })
}
