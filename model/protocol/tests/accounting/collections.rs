//! A search tells states apart by `==` and by hash, so both must follow the contents alone.

use std::collections::{BTreeMap, BTreeSet};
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
fn a_sum_follows_its_own_map_whichever_copy_was_asked_last() {
    let edits = vec((0..2usize, vec((0..80u8, 0..200u8), 0..20)), 30);
    for_all(200, (0..80u8, edits), |(size, edits)| {
        let base: Map<u8, u8> = (0..size).map(|key| (key, key)).collect();
        let mut maps = [base.clone(), base];
        for (which, edits) in edits {
            let map = &mut maps[which];
            for (key, value) in edits {
                match value % 4 {
                    0 | 1 => drop(map.remove(&key)),
                    2 => *map.or_default(key) = value,
                    _ => map.get_mut(&key).into_iter().for_each(|it| *it = value),
                }
            }
            let large = map.sum_of(|&it| BTreeSet::from_iter((it > 50).then_some(it)));
            assert_eq!(large, map.values().copied().filter(|&it| it > 50).collect());
            assert_eq!(map.sum_of(|&it| BTreeSet::from([it])), map.values().copied().collect());
        }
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
