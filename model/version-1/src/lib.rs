//! Turns what version 1 stored into version 2's encoding, which names its fields.
//!
//! This crate does not depend on the protocol, so no change there touches or rebuilds it.

mod types;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// From postcard to MessagePack. `None` if the bytes are not of version 1's type.
pub type Upgrade = fn(&[u8]) -> Option<Vec<u8>>;

pub fn stored_master(bytes: &[u8]) -> Option<Vec<u8>> {
    upgrade::<types::StoredMaster>(bytes)
}

pub fn stored_agent(bytes: &[u8]) -> Option<Vec<u8>> {
    upgrade::<types::StoredAgent>(bytes)
}

pub fn header(bytes: &[u8]) -> Option<Vec<u8>> {
    upgrade::<types::Header>(bytes)
}

pub fn record(bytes: &[u8]) -> Option<Vec<u8>> {
    upgrade::<types::Record>(bytes)
}

fn upgrade<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Option<Vec<u8>> {
    let (value, []) = postcard::take_from_bytes::<T>(bytes).ok()? else { return None };
    rmp_serde::to_vec_named(&value).ok()
}
