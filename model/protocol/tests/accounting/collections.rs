//! A search tells states apart by `==` and by hash, so both must follow the contents alone.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use proptest::collection::vec;
use reckon_protocol::collections::{Map, Set};

use crate::for_all;

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

#[test]
fn copies_that_share_structure_are_equal_only_if_their_contents_are() {
    let edits = || vec((0..300u16, 0..3u8), 0..4);
    for_all(2000, (0..300u16, [edits(), edits()]), |(size, edits)| {
        let base: Map<u16, u8> = (0..size).map(|key| (key, 1)).collect();
        let base_keys: Set<u16> = (0..size).collect();
        let [(a, a_keys), (b, b_keys)] = edits.map(|edits| {
            let (mut map, mut keys) = (base.clone(), base_keys.clone());
            for (key, value) in edits {
                if value == 0 {
                    assert_eq!(map.remove(&key).is_some(), keys.remove(&key));
                } else {
                    assert_eq!(map.insert(key, value), keys.insert(key));
                }
            }
            (map, keys)
        });
        let same = BTreeMap::from_iter(a.iter()) == BTreeMap::from_iter(b.iter());
        assert_eq!((a == b, hash(&a) == hash(&b), a.cmp(&b).is_eq()), (same, same, same));
        let same = a.keys().eq(b.keys());
        assert_eq!((a_keys == b_keys, hash(&a_keys) == hash(&b_keys)), (same, same));
    });
}

#[test]
fn where_one_collection_ends_and_the_next_begins_is_hashed() {
    let split = |at: u8| (Set::from_iter(0..at), Set::from_iter(at..40));
    let pairs = |keys: &Set<u8>| Map::from_iter(keys.iter().map(|&key| (key, ())));
    let hashes = (0..=40).map(split).map(|(a, b)| (hash((&a, &b)), hash((pairs(&a), pairs(&b)))));
    let (of_sets, of_maps): (Vec<_>, Vec<_>) = hashes.unzip();
    assert_eq!((Set::from_iter(of_sets).len(), Set::from_iter(of_maps).len()), (41, 41));
}
