//! Sets as they go to another process or to disk. Numbers are each process's own, so a writer defines
//! each value, row and set the first time, and later names it by its place among the definitions.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::sets::{Row, SetOfRows, Sets};
use crate::graph::{Slot, ValueId, to_id};

/// What is new since the last ones.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Definitions {
    values: Vec<(Slot, ByteBuf)>,
    rows: Vec<Vec<u32>>,
    /// Each row as its distance from the one before, which is mostly one byte.
    sets: Vec<Vec<u32>>,
}

/// For one reader, who must get all its definitions in order.
#[derive(Default)]
pub(super) struct Writer {
    values: HashMap<ValueId, u32>,
    rows: HashMap<Row, u32>,
    sets: HashMap<SetOfRows, u32>,
    new: Definitions,
}

impl Writer {
    pub fn name(&mut self, sets: &Sets, set: SetOfRows) -> u32 {
        let Self { values, rows, sets: names, new } = self;
        let mut of_value = |&value: &ValueId| {
            let define = || (sets.graph.slot(value), sets.graph.export(value).into());
            name(values, value, || new.values.push(define()))
        };
        let mut of_row = |&row: &Row| {
            name(rows, row, || new.rows.push(sets.cells(row).iter().map(&mut of_value).collect()))
        };
        name(names, set, || {
            let mut members = Vec::from_iter(sets.members(set).iter().map(&mut of_row));
            members.sort_unstable();
            (1..members.len()).rev().for_each(|at| members[at] -= members[at - 1]);
            new.sets.push(members);
        })
    }

    pub fn definitions(&mut self) -> Definitions {
        std::mem::take(&mut self.new)
    }
}

fn name(names: &mut HashMap<u32, u32>, number: u32, define: impl FnOnce()) -> u32 {
    let next = to_id(names.len());
    *names.entry(number).or_insert_with(|| {
        define();
        next
    })
}

#[derive(Default)]
pub(super) struct Reader {
    values: Vec<ValueId>,
    rows: Vec<Row>,
    sets: Vec<SetOfRows>,
}

impl Reader {
    pub fn learn(&mut self, sets: &Sets, new: Definitions) {
        self.values.extend(new.values.iter().map(|(slot, bytes)| sets.graph.import(*slot, bytes)));
        let cells = |row: &Vec<u32>| Vec::from_iter(row.iter().map(|&it| self.values[it as usize]));
        self.rows.extend(new.rows.iter().map(|row| sets.row(&cells(row))));
        self.sets.extend(new.sets.iter().map(|distances| {
            sets.set(distances.iter().scan(0, |name, &distance| {
                *name += distance as usize;
                Some(self.rows[*name])
            }))
        }));
    }

    pub fn sets(&self, names: &[u32]) -> Vec<SetOfRows> {
        names.iter().map(|&name| self.sets[name as usize]).collect()
    }
}
