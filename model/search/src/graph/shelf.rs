//! Where values are kept. A cell's first values stay as they are. Later ones are packed into bytes,
//! which take a tenth of the room, and are unpacked when a handler or a check needs them.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use super::interner::{Index, hash_of, to_id};
use super::{Known, Slot, ValueId, Values};
use crate::system::{Content, System};

const WHOLE_PER_CELL: u64 = 2048;
const RECENT: usize = 2048;

pub(super) enum Held<S: System> {
    Node(S::Node),
    Channel(S::Channel),
}

impl<S: System> Held<S> {
    pub fn content(&self) -> Content<'_, S> {
        match self {
            Held::Node(node) => Content::Node(node),
            Held::Channel(channel) => Content::Channel(channel),
        }
    }
}

impl<S: System> PartialEq for Held<S> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Held::Node(one), Held::Node(other)) => one == other,
            (Held::Channel(one), Held::Channel(other)) => one == other,
            _ => false,
        }
    }
}

impl<S: System> Hash for Held<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Held::Node(node) => node.hash(state),
            Held::Channel(channel) => channel.hash(state),
        }
    }
}

enum Kept<S: System> {
    Whole(Arc<Held<S>>),
    /// The hash is the whole value's. It shows if packing has lost anything.
    Packed {
        hash: u64,
        bytes: Box<[u8]>,
    },
}

type Recent<S> = Mutex<Option<(ValueId, Arc<Held<S>>)>>;

pub(super) struct Shelf<S: System> {
    system: Arc<S>,
    pub values: Arc<Values>,
    pub nodes: usize,
    index: Index,
    kept: boxcar::Vec<Kept<S>>,
    /// Packed values that are also at hand whole, each in the place that its number gives.
    recent: Box<[Recent<S>]>,
}

impl<S: System> Shelf<S> {
    pub fn new(system: Arc<S>, nodes: usize, channels: usize) -> Self {
        let per_slot = (0..nodes + channels).map(|_| Default::default()).collect();
        Self {
            system,
            values: Arc::new(Values { all: boxcar::Vec::new(), per_slot }),
            nodes,
            index: Index::default(),
            kept: boxcar::Vec::new(),
            recent: (0..RECENT).map(|_| Mutex::default()).collect(),
        }
    }

    pub fn number(&self, slot: Slot, value: Held<S>) -> ValueId {
        let (hash, value) = (hash_of((slot, &value)), Arc::new(value));
        let packed = OnceCell::new();
        let packed = || packed.get_or_init(|| self.system.pack(value.content())).as_slice();
        let same = |id, _: &()| match self.find(id) {
            (other, _) if other != slot => false,
            (_, Kept::Whole(old)) => *old == value,
            (_, Kept::Packed { hash: old, bytes }) => *old == hash && **bytes == *packed(),
        };
        let store = |()| {
            let is_whole = self.values.per_slot[slot].fetch_add(1, Relaxed) < WHOLE_PER_CELL;
            let place = self.kept.push(match is_whole {
                true => Kept::Whole(value.clone()),
                false => Kept::Packed { hash, bytes: packed().into() },
            });
            let id = self.values.all.push(Known {
                slot: to_id(slot),
                place: to_id(place),
                facts: OnceLock::new(),
                judgement: OnceLock::new(),
                moves: Default::default(),
                images: OnceLock::new(),
            });
            if !is_whole {
                *self.recent(to_id(id)) = Some((to_id(id), value.clone()));
            }
            id
        };
        self.index.number(hash, (), same, store)
    }

    pub fn get(&self, id: ValueId) -> (Slot, Arc<Held<S>>) {
        let (slot, hash, bytes) = match self.find(id) {
            (slot, Kept::Whole(value)) => return (slot, value.clone()),
            (slot, Kept::Packed { hash, bytes }) => (slot, *hash, bytes),
        };
        if let Some((_, value)) = self.recent(id).as_ref().filter(|it| it.0 == id) {
            return (slot, value.clone());
        }
        let value = Arc::new(self.unpack(slot, bytes));
        assert!(hash_of((slot, &*value)) == hash, "{LOSSY}");
        *self.recent(id) = Some((id, value.clone()));
        (slot, value)
    }

    /// Bytes that are known to give the value back, since whoever gets them cannot tell.
    pub fn export(&self, id: ValueId) -> Cow<'_, [u8]> {
        let (bytes, (slot, value)) = (self.bytes(id), self.get(id));
        assert!(self.unpack(slot, &bytes) == *value, "{LOSSY}");
        bytes
    }

    pub fn bytes(&self, id: ValueId) -> Cow<'_, [u8]> {
        match self.find(id).1 {
            Kept::Whole(value) => self.system.pack(value.content()).into(),
            Kept::Packed { bytes, .. } => Cow::Borrowed(bytes),
        }
    }

    pub fn unpack(&self, slot: Slot, bytes: &[u8]) -> Held<S> {
        match slot < self.nodes {
            true => Held::Node(self.system.unpack_node(bytes)),
            false => Held::Channel(self.system.unpack_channel(bytes)),
        }
    }

    fn find(&self, id: ValueId) -> (Slot, &Kept<S>) {
        let known = self.values.get(id);
        (known.slot as Slot, &self.kept[known.place as usize])
    }

    fn recent(&self, id: ValueId) -> std::sync::MutexGuard<'_, Option<(ValueId, Arc<Held<S>>)>> {
        self.recent[id as usize % RECENT].lock().expect("another thread panicked")
    }
}

const LOSSY: &str = "a value is not the same after it is packed and unpacked";
