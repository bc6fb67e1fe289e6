//! How a command ends.

use std::fmt;
use std::path::Path;

/// The worst of several is their maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    AsExpected,
    Incomplete,
    /// Violated, or unlike the recorded proof.
    Failed,
}

pub const BAD_INPUT: u8 = 2;

impl Status {
    pub fn code(self) -> u8 {
        match self {
            Status::AsExpected => 0,
            Status::Failed => 1,
            Status::Incomplete => 3,
        }
    }
}

/// Bad usage or input, with its cause and place.
#[derive(Debug)]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }

    pub fn in_file(path: &Path, cause: impl fmt::Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}
