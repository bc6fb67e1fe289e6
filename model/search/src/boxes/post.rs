//! The letters that carry boxes from worker to worker.

use reckon_workers::Letter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::dictionary::{Definitions, Reader, Writer};
use super::sets::{SetOfRows, Sets};
use super::tables::Column;
use crate::mix::mix;

#[derive(Serialize, Deserialize)]
struct Parcel<'a> {
    definitions: Definitions,
    /// Each item's note, and then the names of its sets.
    items: &'a [u8],
}

pub(super) struct Post<'a> {
    sets: &'a Sets,
    pub worker: usize,
    /// By the other worker.
    outgoing: Vec<(Writer, Vec<u8>)>,
    readers: Vec<Reader>,
    owners: Column<u32>,
}

impl<'a> Post<'a> {
    pub fn new(sets: &'a Sets, worker: usize, workers: usize) -> Self {
        let outgoing = (0..workers).map(|_| Default::default()).collect();
        let readers = (0..workers).map(|_| Reader::default()).collect();
        Self { sets, worker, outgoing, readers, owners: Column::default() }
    }

    /// The worker that keeps all the boxes with this centre, or with an image of it. It follows from
    /// the values alone, so every worker names the same.
    pub fn owner(&self, centre: SetOfRows) -> usize {
        let (sets, workers) = (self.sets, self.readers.len() as u64);
        let digest = |by| {
            let cells = sets.cells_of_image(sets.members(centre)[0], by).into_iter();
            cells.fold(0, |all, value| mix(all ^ sets.graph.digest(value)))
        };
        let least = || (0..sets.block_images.len()).map(digest).fold(u64::MAX, u64::min);
        match workers {
            1 => 0,
            _ => self.owners.get_or(centre, || (mix(least()) % workers) as u32) as usize,
        }
    }

    pub fn send(&mut self, to: usize, note: impl Serialize, sets: &[SetOfRows]) {
        let (writer, items) = &mut self.outgoing[to];
        let names = Vec::from_iter(sets.iter().map(|&set| writer.name(self.sets, set)));
        postcard::to_io(&(note, names), items).expect("numbers can be written");
    }

    /// What was sent in this round.
    pub fn letters(&mut self) -> Vec<Letter> {
        let from = self.worker;
        let letter = |(to, (writer, items)): (usize, &mut (Writer, Vec<u8>))| {
            (!items.is_empty()).then(|| {
                let items = &std::mem::take(items);
                Letter {
                    from,
                    to,
                    bytes: encode(&Parcel { definitions: writer.definitions(), items }),
                }
            })
        };
        self.outgoing.iter_mut().enumerate().filter_map(letter).collect()
    }

    pub fn open<Note: DeserializeOwned>(&mut self, letter: &Letter) -> Vec<(Note, Vec<SetOfRows>)> {
        let (Parcel { definitions, mut items }, mut opened) = (decode(&letter.bytes), Vec::new());
        let reader = &mut self.readers[letter.from];
        reader.learn(self.sets, definitions);
        while !items.is_empty() {
            let (note, names): (Note, Vec<u32>);
            ((note, names), items) = postcard::take_from_bytes(items).expect(FOREIGN);
            opened.push((note, reader.sets(&names)));
        }
        opened
    }
}

const FOREIGN: &str = "these bytes are not from this build";

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data can be written")
}

pub(super) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> T {
    postcard::from_bytes(bytes).expect(FOREIGN)
}
