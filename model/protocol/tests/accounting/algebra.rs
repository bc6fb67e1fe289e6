//! The laws of adding, subtracting and containing.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use reckon_protocol::resources::{Amount, Pool, Quantities, Resource, Resources, Value};

use crate::collections::hash;
use crate::for_all;
use crate::generate::{amount, labelled, related, resource, resources, sum};

const CASES: u32 = 2000;

/// The least things that a collection holds, and how many of each.
type Atoms = BTreeMap<Atom, u64>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Atom {
    Thousandth(Resource),
    Whole(Resource),
    /// A number of a range or an item of a set, which is held once or not at all.
    Item(Resource, String),
}

fn atoms<'a>(entries: impl IntoIterator<Item = &'a Resource>) -> Atoms {
    let mut atoms = Atoms::new();
    for entry in entries {
        let identity = entry.with_amount(Amount::ZERO);
        let item = |item: String| (Atom::Item(identity.clone(), item), 1);
        match entry.value() {
            Value::Scalar(amount) if entry.is_divisible() => {
                *atoms.entry(Atom::Thousandth(identity)).or_default() += amount.thousandths();
            }
            Value::Scalar(_) => *atoms.entry(Atom::Whole(entry.clone())).or_default() += 1,
            Value::Ranges(ranges) => {
                let numbers = ranges.intervals().iter().flat_map(|&(begin, end)| begin..=end);
                atoms.extend(numbers.map(|number| item(number.to_string())));
            }
            Value::Set(items) => atoms.extend(items.iter().map(str::to_owned).map(item)),
        }
    }
    atoms
}

fn combined(a: &Resources, b: &Resources, combine: fn(u64, u64) -> u64) -> Atoms {
    let (mut a, b) = (atoms(a), atoms(b));
    a.iter_mut().for_each(|(atom, count)| *count = combine(*count, *b.get(atom).unwrap_or(&0)));
    a.retain(|_, count| *count > 0);
    a
}

#[test]
fn arithmetic_agrees_with_counting_the_least_parts() {
    for_all(CASES, related(), |[a, b, _]| {
        assert_eq!(atoms(&sum(&[&a, &b])), atoms(a.iter().chain(&b)));
        assert_eq!(atoms(&a.saturating_sub(&b)), combined(&a, &b, u64::saturating_sub));
        assert_eq!(atoms(&a.intersection(&b)), combined(&a, &b, u64::min));
        assert_eq!(a.contains(&b), combined(&b, &a, u64::saturating_sub).is_empty());
    });
}

/// Each answer is remembered in parts that the next version shares.
#[test]
fn large_collections_answer_as_lists_do_after_every_change() {
    let changes = vec((any::<bool>(), any::<bool>(), 0..150usize, 1..30usize), 12);
    for_all(20, (vec(labelled(), 150), changes), |(entries, changes)| {
        let made = |list: &[Resource]| Resources::sum(list.iter().cloned()).unwrap();
        let (mut a, mut b) = (made(&entries), made(&entries));
        for (is_first, adds, at, count) in changes {
            let change = made(&entries[at..entries.len().min(at + count)]);
            let changed = if is_first { &mut a } else { &mut b };
            let expected = match adds {
                true => atoms(changed.iter().chain(&change)),
                false => combined(changed, &change, u64::saturating_sub),
            };
            *changed =
                if adds { sum(&[changed, &change]) } else { changed.saturating_sub(&change) };
            assert_eq!(atoms(&*changed), expected);
            for (a, b) in [(&a, &b), (&b, &a)] {
                let left = combined(a, b, u64::saturating_sub);
                assert_eq!((b.contains(a), atoms(&a.saturating_sub(b))), (left.is_empty(), left));
                let [same, also] = [(a, b), (b, a)].map(|(a, b)| a.saturating_sub(&a.unlike(b)));
                assert!(same.iter().eq(&also) && a.contains(&a.unlike(b)));
                assert_eq!(a == b, a.iter().eq(b));
                assert!(a.iter().is_sorted() && hash(a) == hash(made(a.iter().as_slice())));
                assert!(a.once().iter().eq(a.distinct()));
                assert!(a.shared().iter().eq(a.iter().filter(|it| it.is_shared())));
                assert!(a.unshared().iter().eq(a.iter().filter(|it| !it.is_shared())));
                for pool in [Pool::Default, Pool::Revocable] {
                    assert!(a.in_pool(&pool).iter().eq(a.iter().filter(|it| it.pool() == pool)));
                    assert_eq!(a.pools().contains(&pool), !a.in_pool(&pool).is_empty());
                }
                assert_eq!(a.quantities(), a.quantities_where(|_| true));
            }
        }
    });
}

#[test]
fn addition_is_commutative_and_associative_with_an_identity() {
    for_all(CASES, related(), |[a, b, c]| {
        assert_eq!(sum(&[&a, &b]), sum(&[&b, &a]));
        assert_eq!(sum(&[&sum(&[&a, &b]), &c]), sum(&[&a, &sum(&[&b, &c])]));
        assert_eq!(sum(&[&a, &Resources::new()]), a);
    });
}

#[test]
fn subtraction_undoes_addition_unless_an_item_was_in_both() {
    for_all(CASES, related(), |[a, b, _]| {
        let mut left = sum(&[&a, &b]);
        left.subtract(&b).unwrap();
        assert!(left == a || (a.overlaps(&b) && a.contains(&left)));
    });
}

#[test]
fn checked_subtraction_takes_all_or_nothing() {
    for_all(CASES, related(), |[a, b, _]| {
        let mut left = a.clone();
        assert_eq!(left.subtract(&b).is_ok(), a.contains(&b));
        assert_eq!(if a.contains(&b) { sum(&[&left, &b]) } else { left }, a);
    });
}

#[test]
fn containment_is_a_partial_order() {
    for_all(CASES, related(), |[a, b, c]| {
        let (large, small) = (sum(&[&a, &b]), a.saturating_sub(&c));
        assert!(large.contains(&a) && a.contains(&small) && large.contains(&small));
        assert_eq!(a.same_as(&large), a == large);
        assert_eq!(a.same_as(&small), a == small);
    });
}

#[test]
fn equal_contents_are_equal_values_however_they_were_made() {
    let lists =
        vec(resource(), 0..8).prop_flat_map(|list| (Just(list.clone()), Just(list).prop_shuffle()));
    for_all(CASES, lists, |(list, shuffled)| {
        assert_eq!(Resources::sum(list), Resources::sum(shuffled));
    });
    for_all(CASES, related(), |[a, b, _]| {
        for made in [a.saturating_sub(&b), a.intersection(&b), a.once(), a.into_revocable()] {
            assert_eq!(Resources::sum(made.iter().cloned()).unwrap(), made);
        }
    });
}

#[test]
fn quantities_add_up_and_count_a_shared_volume_once() {
    for_all(CASES, related(), |[a, b, _]| {
        let mut expected = a.quantities();
        expected.add(&b.quantities());
        expected.subtract(&a.shared().intersection(&b).quantities()).unwrap();
        assert_eq!(sum(&[&a, &b]).quantities(), expected);
        assert!(a.covers(&sum(&[&a, &a.shared()])));
    });
}

#[test]
fn shrinking_keeps_within_the_budget_and_leaves_out_nothing_that_fits() {
    for_all(CASES, (resources(), amount(), amount()), |(all, cpus, disk)| {
        let (all, budget) =
            (all.unshared(), Quantities::from_iter([("cpus", cpus), ("disk", disk)]));
        let kept = all.shrunk(&budget, |_| true);
        assert!(all.contains(&kept) && budget.contains(&kept.quantities()));
        let room = budget.saturating_sub(&kept.quantities());
        for entry in &all.saturating_sub(&kept) {
            let least = if entry.is_divisible() {
                Some(Amount::from_thousandths(1))
            } else {
                entry.amount()
            };
            assert!(room.get(entry.name()) < least.unwrap(), "{entry} fits");
        }
    });
}
