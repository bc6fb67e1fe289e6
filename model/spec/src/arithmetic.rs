//! The spec's own arithmetic on resources. It shares none with the protocol, and unlike a sum of
//! [`Resources`] it counts a port twice that is held twice.

use std::collections::BTreeMap;

use reckon_protocol::resources::{Amount, Resource, Resources, Value};

/// How much has been added of each thing, less how much has been taken. No entry is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Balance(BTreeMap<(Resource, Item), i128>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    /// Thousandths of a scalar that can be cut.
    Thousandths,
    /// Copies of one that cannot, such as a volume.
    Whole(Amount),
    /// By how much the count of the numbers in a range rises at this one.
    From(u128),
    Member(String),
}

impl Balance {
    /// What has changed between two collections.
    pub fn between(before: &Resources, after: &Resources) -> Self {
        Self::default().plus(&after.unlike(before)).minus(&before.unlike(after))
    }

    pub fn plus<'a>(self, resources: impl IntoIterator<Item = &'a Resource>) -> Self {
        resources.into_iter().fold(self, |balance, resource| balance.with(resource, 1))
    }

    pub fn minus<'a>(self, resources: impl IntoIterator<Item = &'a Resource>) -> Self {
        resources.into_iter().fold(self, |balance, resource| balance.with(resource, -1))
    }

    /// Whether more has been taken of anything than was added.
    pub fn is_overdrawn(&self) -> bool {
        let mut held = 0;
        self.0.iter().any(|((_, item), &count)| match item {
            // Each kind's ranges end, so this is zero again before the next kind's begin.
            Item::From(_) => {
                held += count;
                held < 0
            }
            Item::Thousandths | Item::Whole(_) | Item::Member(_) => count < 0,
        })
    }

    fn with(mut self, resource: &Resource, sign: i128) -> Self {
        let plain = resource.without_volume().with_amount(Amount::ZERO);
        let kind = resource
            .volume_id()
            .map(|id| plain.with_volume(id, resource.is_shared()))
            .unwrap_or(plain);
        let items = match resource.value() {
            Value::Scalar(size) if resource.is_divisible() => {
                vec![(Item::Thousandths, size.thousandths().into())]
            }
            Value::Scalar(size) => vec![(Item::Whole(*size), 1)],
            Value::Ranges(ranges) => {
                Vec::from_iter(ranges.intervals().iter().flat_map(|&(first, last)| {
                    [(Item::From(first.into()), 1), (Item::From(u128::from(last) + 1), -1)]
                }))
            }
            Value::Set(members) => members.iter().map(|it| (Item::Member(it.into()), 1)).collect(),
        };
        for (item, count) in items {
            let key = (kind.clone(), item);
            let sum = self.0.remove(&key).unwrap_or(0) + sign * count;
            self.0.extend((sum != 0).then_some((key, sum)));
        }
        self
    }
}
