//! Transcripts and results, in each form that a person or a program reads.

pub mod flaws;
pub mod html;
pub mod itf;
pub mod json;
pub mod junit;
pub mod svg;
pub mod terminal;
pub mod verdict;
