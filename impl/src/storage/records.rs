//! Splits a node's state into records, so that a change writes only those that it touches.

use std::any::Any;
use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use reckon_journal::named::{decode, encode};
use reckon_protocol::collections::Map;
use reckon_protocol::resources::{Resource, Resources};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What a node stores.
pub trait State: Clone + Serialize + DeserializeOwned {
    /// The kind of node.
    const KIND: &str;
    const FROM_VERSION_1: reckon_version_1::Upgrade;

    /// The fields that get a record for each entry. Their names are stored, and must not change.
    ///
    /// All else is in one record, the *head*, which every commit writes. So a new field is stored
    /// without being listed here, and is worth listing only if it can grow large.
    fn collections(&mut self) -> Collections<'_>;
}

pub type Collections<'a> = BTreeMap<String, &'a mut dyn Collection>;

/// A record's key and value.
pub type Record = (Vec<u8>, Vec<u8>);
/// A record that is gone has no value.
pub type Change = (Vec<u8>, Option<Vec<u8>>);

pub trait Collection: Any {
    /// With no `older`, every record is new.
    fn changes_since(&self, older: Option<&dyn Any>) -> Result<Vec<Change>>;
    fn load(&mut self, records: &[Record]) -> Result<()>;
    fn clear(&mut self);
}

impl<K, V> Collection for Map<K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned + 'static,
    V: Eq + Clone + Serialize + DeserializeOwned + 'static,
{
    fn changes_since(&self, older: Option<&dyn Any>) -> Result<Vec<Change>> {
        let older = or_empty(older)?;
        Map::changes_since(self, &older).map(|(key, value)| change(key, value)).collect()
    }

    fn load(&mut self, records: &[Record]) -> Result<()> {
        for (key, value) in records {
            self.insert(decode(key)?, decode(value)?);
        }
        Ok(())
    }

    fn clear(&mut self) {
        *self = Self::new();
    }
}

/// From each entry to the number of its copies.
impl Collection for Resources {
    fn changes_since(&self, older: Option<&dyn Any>) -> Result<Vec<Change>> {
        let older: Self = or_empty(older)?;
        let (older, newer) = (older.unlike(self), self.unlike(&older));
        let (old, new) = (copies(&older), copies(&newer));
        let gone = old.keys().filter(|entry| !new.contains_key(*entry)).map(|entry| (entry, None));
        let changed = new.iter().filter(|(entry, count)| old.get(*entry) != Some(count));
        let changes = gone.chain(changed.map(|(entry, count)| (entry, Some(count))));
        changes.map(|(entry, count)| change(entry, count)).collect()
    }

    fn load(&mut self, records: &[Record]) -> Result<()> {
        let mut entries = Vec::from_iter(self.iter().cloned());
        for (entry, count) in records {
            entries.extend(std::iter::repeat_n(decode(entry)?, decode(count)?));
        }
        *self = Self::sum(entries)?;
        Ok(())
    }

    fn clear(&mut self) {
        *self = Self::new();
    }
}

fn copies(resources: &Resources) -> BTreeMap<&Resource, usize> {
    resources.iter().dedup_with_count().map(|(count, entry)| (entry, count)).collect()
}

fn or_empty<T: Any + Clone + Default>(older: Option<&dyn Any>) -> Result<T> {
    let older = older.map(|it| it.downcast_ref().context("a collection has changed its type"));
    Ok(older.transpose()?.cloned().unwrap_or_default())
}

fn change(key: &impl Serialize, value: Option<&impl Serialize>) -> Result<Change> {
    Ok((encode(key)?, value.map(encode).transpose()?))
}

pub fn head(state: &impl State) -> Result<Vec<u8>> {
    let mut head = state.clone();
    head.collections().into_values().for_each(Collection::clear);
    Ok(encode(&head)?)
}

pub fn assemble<T: State>(head: &[u8], records: &BTreeMap<String, Vec<Record>>) -> Result<T> {
    let mut state: T = decode(head)?;
    let mut collections = state.collections();
    for (name, records) in records {
        let collection = collections.get_mut(name).context("unknown collection");
        collection.and_then(|it| it.load(records)).with_context(|| format!("in `{name}`"))?;
    }
    Ok(state)
}
