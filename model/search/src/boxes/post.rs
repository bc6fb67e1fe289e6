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
    /// In each process. They share their numbers, so they need no dictionary.
    pub threads: usize,
    /// By the other worker.
    outgoing: Vec<(Writer, Vec<u8>)>,
    readers: Vec<Reader>,
    owners: Column<usize>,
}

impl<'a> Post<'a> {
    pub fn new(sets: &'a Sets, worker: usize, workers: usize, threads: usize) -> Self {
        let outgoing = (0..workers).map(|_| Default::default()).collect();
        let readers = (0..workers).map(|_| Reader::default()).collect();
        Self { sets, worker, threads, outgoing, readers, owners: Column::default() }
    }

    /// The worker that keeps all the boxes with this centre, or with an image of it. It follows from
    /// the values alone, so every worker names the same. A process has whole homes, to keep their sets
    /// to itself. Its threads share the sets, so they divide the centres evenly.
    pub fn owner(&self, centre: SetOfRows) -> usize {
        let sets = self.sets;
        let one_of = |count: usize, is_whole| {
            let digest = |by| {
                let cells = sets.cells_of_image(sets.members(centre)[0], by).into_iter();
                cells.fold(0, |all, value| mix(all ^ sets.graph.digest(value, is_whole)))
            };
            let least = || (0..sets.block_images.len()).map(digest).fold(u64::MAX, u64::min);
            if count == 1 { 0 } else { (mix(least()) % count as u64) as usize }
        };
        let (processes, threads) = (self.readers.len() / self.threads, self.threads);
        self.owners.get_or(centre, || one_of(processes, false) * threads + one_of(threads, true))
    }

    fn is_near(&self, other: usize) -> bool {
        other / self.threads == self.worker / self.threads
    }

    pub fn send(&mut self, to: usize, note: impl Serialize, sets: &[SetOfRows]) {
        let (is_near, (writer, items)) = (self.is_near(to), &mut self.outgoing[to]);
        let name = |&set: &SetOfRows| if is_near { set } else { writer.name(self.sets, set) };
        let names = Vec::from_iter(sets.iter().map(name));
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
        let (is_near, reader) = (self.is_near(letter.from), &mut self.readers[letter.from]);
        reader.learn(self.sets, definitions);
        while !items.is_empty() {
            let (note, names): (Note, Vec<u32>);
            ((note, names), items) = postcard::take_from_bytes(items).expect(FOREIGN);
            opened.push((note, if is_near { names } else { reader.sets(&names) }));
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
