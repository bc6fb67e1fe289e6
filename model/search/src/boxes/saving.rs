//! Saving a search, and going on from what was saved.
//!
//! A box is written once when it is found and once when it is done, and nothing is ever rewritten.
//! That is enough: every saved box is reachable, and whatever follows from a done one is saved too.

use std::io;
use std::time::Duration;

use itertools::{Either, Itertools};
use reckon_workers::{Lost, Round, Turn, Worker};
use serde::{Deserialize, Serialize};

use super::dictionary::{Definitions, Reader, Writer};
use super::post::{decode, encode};
use super::sets::{CENTRE, SetOfRows};
use super::sweep::Time;
use super::{Search, gather};
use crate::checkpoint::{Checkpoint, Extent, Part};
use crate::graph::Tally;
use crate::report::Stop;

/// Early saves come sooner, after a quarter of the time so far.
const MOST_BETWEEN_SAVES: Duration = Duration::from_secs(30);
const BOXES_A_FRAME: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Frame {
    definitions: Definitions,
    /// Each with whether it is done, and when its centre was new.
    boxes: Vec<(bool, Time, Vec<u32>)>,
}

pub(super) struct Saver<'a> {
    checkpoint: &'a Checkpoint,
    part: Option<Part>,
    writer: Writer,
    last_save: Duration,
}

impl<'a> Saver<'a> {
    pub fn new(checkpoint: &'a Checkpoint) -> Self {
        Self { checkpoint, part: None, writer: Writer::default(), last_save: Duration::ZERO }
    }

    pub fn is_due(&self, now: Duration) -> bool {
        now - self.last_save >= (self.last_save / 4).min(MOST_BETWEEN_SAVES)
    }

    /// All workers call it together, with no letter on its way.
    pub fn save(
        &mut self,
        search: &mut Search,
        worker: &mut Worker,
        tally: Tally,
    ) -> Result<(), Lost> {
        let ours = self.write(search).map_err(|error| error.to_string());
        let extents: Result<Vec<Extent>, String> = gather(worker, &ours)?.into_iter().collect();
        let saved = extents.and_then(|extents| match worker.index() {
            0 => self.checkpoint.commit(extents, tally).map_err(|error| error.to_string()),
            _ => Ok(()),
        });
        saved.unwrap_or_else(|cause| search.watch.stop(Stop::Checkpoint(cause)));
        self.last_save = search.watch.elapsed();
        Ok(())
    }

    fn write(&mut self, search: &mut Search) -> io::Result<Extent> {
        // One that fails is not put back, since half a frame may be in it.
        let mut part =
            self.part.take().map_or_else(|| self.checkpoint.create(search.post.worker), Ok)?;
        for entries in search.store.take_unsaved().chunks(BOXES_A_FRAME) {
            let boxes = Vec::from_iter(entries.iter().map(|&entry| {
                let sets = search.store.sets(entry).iter();
                let names = sets.map(|&set| self.writer.name(search.sets, set)).collect();
                (
                    search.store.is_done(entry),
                    search.store.first_time(entry).in_first_sweep(),
                    names,
                )
            }));
            part.append(&encode(&Frame { definitions: self.writer.definitions(), boxes }))?;
        }
        self.part.insert(part).sync()
    }
}

impl Search<'_> {
    /// Each worker reads some of the parts, and sends each box to whoever owns it now. The done ones
    /// go first, so that no box counts as done for having been joined with one.
    pub(super) fn load(
        &mut self,
        checkpoint: &Checkpoint,
        worker: &mut Worker,
    ) -> Result<(), Lost> {
        let (sets, watch) = (self.sets, self.watch);
        let parts = (worker.index()..checkpoint.parts()).step_by(worker.count());
        let frames = parts.flat_map(|part| {
            let (mut reader, frames) = (Reader::default(), checkpoint.frames(part).expect(CHECKED));
            frames.map(move |frame| {
                let Frame { definitions, boxes } = decode(&frame.expect(CHECKED));
                reader.learn(sets, definitions);
                let read =
                    |(is_done, time, it): (_, _, Vec<u32>)| (is_done, (time, reader.sets(&it)));
                Vec::from_iter(boxes.into_iter().map(read))
            })
        });
        let mut waiting = Vec::new();
        let done = frames.take_while(|_| watch.poll_again()).map(|boxes| {
            let (done, others) = boxes.into_iter().partition_map(|(is_done, it)| match is_done {
                true => Either::Left(it),
                false => Either::Right(it),
            });
            waiting.push(others);
            done
        });
        self.deal(worker, done)?;
        while let Some((entry, _)) = self.store.next(Round::MAX) {
            self.store.finish(entry);
        }
        self.deal(worker, waiting.into_iter())?;
        self.store.take_unsaved();
        Ok(())
    }

    /// One batch a round.
    fn deal(
        &mut self,
        worker: &mut Worker,
        batches: impl Iterator<Item = Vec<(Time, Vec<SetOfRows>)>>,
    ) -> Result<(), Lost> {
        let mut batches = batches.fuse();
        worker.rounds(&mut |round, letters| {
            let batch = batches.next();
            let wake = batch.is_some().then_some(round);
            let mut ours = Vec::from_iter(letters.iter().flat_map(|it| self.post.open(it)));
            for (time, sets) in batch.into_iter().flatten() {
                match self.post.owner(sets[CENTRE]) {
                    owner if owner == self.post.worker => ours.push((time, sets)),
                    owner => self.post.send(owner, time, &sets),
                }
            }
            for (time, sets) in ours {
                self.store.add(self.sets.least_image(sets), None, time);
            }
            Turn { letters: self.post.letters(), wake }
        })
    }
}

const CHECKED: &str = "a part of the checkpoint has changed since it was checked";
