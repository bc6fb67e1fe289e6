use reckon_protocol::collections::Map;
use reckon_protocol::resources::{Resource, Resources};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::*;
use crate::storage::Collections;

/// A node whose tasks, and their ids, differ from one release to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(bound = "K: Field, V: Field")]
struct Node<K: Field, V> {
    unlisted: Vec<u64>,
    total: Resources,
    pools: BTreeMap<String, Map<K, V>>,
}

trait Field: Ord + Clone + Serialize + DeserializeOwned + 'static {}
impl<T: Ord + Clone + Serialize + DeserializeOwned + 'static> Field for T {}

impl<K: Field, V: Field> State for Node<K, V> {
    const KIND: &str = "node";
    const FROM_VERSION_1: reckon_version_1::Upgrade = |_| None;

    fn collections(&mut self) -> Collections<'_> {
        let mut all = Collections::new();
        all.insert("total".into(), &mut self.total);
        all.extend(self.pools.iter_mut().map(|(name, tasks)| (name.clone(), tasks as _)));
        all
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Old {
    name: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct New {
    #[serde(default)]
    priority: u8,
    name: u8,
}

fn with_tasks<K: Field, V: Field>(tasks: impl IntoIterator<Item = (K, V)>) -> Node<K, V> {
    let pools = [("tasks".into(), Map::from_iter(tasks))].into();
    Node { unlisted: vec![7], total: Resources::new(), pools }
}

fn read<T: State>(directory: &Path) -> T {
    Store::read(directory).unwrap().unwrap()
}

fn refusal<T: State>(directory: &Path) -> String {
    format!("{:#}", Store::<T>::read(directory).err().unwrap())
}

#[test]
fn a_field_is_added_to_a_record_and_its_key_and_an_old_directory_opens() {
    let directory = tempfile::tempdir().unwrap();
    let (work, new) = (directory.path(), |name, priority| New { name, priority });
    Store::open(work, &with_tasks([1, 2].map(|name| (Old { name }, Old { name })))).unwrap();
    let node: Node<New, New> = read(work);
    assert_eq!(node, with_tasks([1, 2].map(|name| (new(name, 0), new(name, 0)))));

    // The record that was stored under the old key must go too.
    let changed = with_tasks([(new(2, 0), new(2, 9))]);
    Store::open(work, &node).unwrap().write(&changed).unwrap();
    assert_eq!(read::<Node<New, New>>(work), changed);
    assert!(refusal::<Node<Old, Old>>(work).ends_with("in `tasks`: unknown field `priority`"));
}

#[test]
fn what_is_read_is_what_was_last_written() {
    let directory = tempfile::tempdir().unwrap();
    let mut node = Node::<u64, u64>::default();
    let mut store = Store::open(directory.path(), &node).unwrap();
    let mut seed = 1_u64;
    for round in 0..60 {
        for _ in 0..[1, 5, 300][round % 3] {
            seed = reckon_journal::digest(&seed.to_le_bytes());
            let (key, pool) = ((seed >> 8) % 500, ((seed >> 24) % 2).to_string());
            let tasks = node.pools.entry(pool).or_default();
            match (seed >> 40) % 3 {
                0 => drop(tasks.remove(&key)),
                _ => drop(tasks.insert(key, seed)),
            }
        }
        let disk = Resources::from(Resource::scalar("disk", "8".parse().unwrap()));
        let shared = disk.map(|it| it.with_volume("v", true)).unwrap();
        let entries = [shared, "cpus:1".parse().unwrap(), "mem(db):1".parse().unwrap()];
        match &entries[(seed >> 16) as usize % 3] {
            entry if round % 5 < 3 => node.total.add(entry).unwrap(),
            entry => node.total = node.total.saturating_sub(entry),
        }
        node.pools.retain(|name, _| round % 25 != 24 || name == "0");
        node.unlisted.push(seed);
        store.write(&node).unwrap();
        assert_eq!(read::<Node<u64, u64>>(directory.path()), node, "round {round}");
    }
}

#[test]
fn a_change_writes_as_much_beside_many_tasks_as_beside_few() {
    let written = || -> u64 {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse().unwrap()
    };
    let [few, many] = [100, 10_000].map(|count| {
        let directory = tempfile::tempdir().unwrap();
        let mut node = with_tasks((0..count).map(|key| (key, "x".repeat(200))));
        let mut store = Store::open(directory.path(), &node).unwrap();
        let before = written();
        node.pools.get_mut("tasks").unwrap().insert(50, "changed".into());
        store.write(&node).unwrap();
        written() - before
    });
    assert!(many < 2 * few, "{few} and {many} bytes");
}

#[test]
fn a_newer_version_and_an_unknown_collection_are_refused_by_name() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(directory.path(), &with_tasks([(1_u8, 1_u8)])).unwrap();
    let transaction = store.database.begin_write().unwrap();
    transaction.open_table(RECORDS).unwrap().insert(("drains", &[1][..]), &[1][..]).unwrap();
    transaction.commit().unwrap();
    assert!(refusal::<Node<u8, u8>>(directory.path()).ends_with("`drains`: unknown collection"));
    let transaction = store.database.begin_write().unwrap();
    transaction.open_table(HEAD).unwrap().insert("node", (3, 1, &[7][..])).unwrap();
    transaction.commit().unwrap();
    let refusal = refusal::<Node<u8, u8>>(directory.path());
    assert!(refusal.ends_with("it has version 3; this program reads 1 to 2"));
}
