//! The registry on disk, and the thread that writes it.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::Result;
use reckon_protocol::collections::Map;
use reckon_protocol::ids::FrameworkId;
use reckon_protocol::master::{Input, Registry, RegistryWrite};
use serde::{Deserialize, Serialize};

use super::Handle;
use crate::clock;
use crate::storage::{Collections, State, Store};

/// 2020, in seconds since 1970. Counting from it keeps the numbers' top bit clear.
const FIRST_SECOND: u64 = 1_577_836_800;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stored {
    pub registry: Registry,
    /// Where the latest master began to count. The upper half rises with each start, and follows
    /// the clock, so that even a master with a new work directory repeats no number.
    pub first_number: u64,
    #[serde(default)]
    pub failover_timeouts: FailoverTimeouts,
}

/// Of the frameworks that may have changed theirs. A task carries the one that held at its launch.
pub type FailoverTimeouts = Map<FrameworkId, Duration>;

pub enum Write {
    Registry(RegistryWrite),
    FailoverTimeouts(FailoverTimeouts),
}

impl State for Stored {
    const KIND: &str = "master";
    const FROM_VERSION_1: reckon_version_1::Upgrade = reckon_version_1::stored_master;

    fn collections(&mut self) -> Collections<'_> {
        let mut all = Collections::new();
        all.insert("agents".into(), &mut self.registry.agents);
        all.insert("quotas".into(), &mut self.registry.quotas);
        all.insert("weights".into(), &mut self.registry.weights);
        all.insert("failover_timeouts".into(), &mut self.failover_timeouts);
        all
    }
}

pub fn open(work: &Path, master: Handle) -> Result<(Stored, Sender<Write>)> {
    let mut stored: Stored = Store::read(work)?.unwrap_or_default();
    let second = clock::now().as_secs().saturating_sub(FIRST_SECOND);
    stored.first_number = second.max((stored.first_number >> 32) + 1) << 32;
    let store = Store::open(work, &stored)?;
    let ((sender, writes), copy) = (mpsc::channel(), stored.clone());
    std::thread::Builder::new().name("registry".into()).spawn(move || {
        if let Err(failure) = write_all(store, copy, &writes, &master) {
            master.tell(|host| host.guarded(|_| Err(failure)));
        }
    })?;
    Ok((stored, sender))
}

/// Writes that wait together share a commit.
fn write_all(
    mut store: Store<Stored>,
    mut stored: Stored,
    writes: &Receiver<Write>,
    master: &Handle,
) -> Result<()> {
    while let Ok(first) = writes.recv() {
        let mut batch = Vec::new();
        for write in [first].into_iter().chain(writes.try_iter()) {
            match write {
                Write::Registry(write) => {
                    stored.registry.apply(write.change.clone());
                    batch.push(write);
                }
                Write::FailoverTimeouts(timeouts) => stored.failover_timeouts = timeouts,
            }
        }
        store.write(&stored)?;
        master.tell(|host| {
            for write in batch {
                host.node.writes.pop_front();
                host.step(Input::RegistryWritten(write));
            }
        });
    }
    Ok(())
}

#[test]
fn the_sample_with_a_failover_timeout_opens() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/store-2-timeouts");
    let work = tempfile::tempdir().unwrap();
    for name in ["state.redb", "state.count"] {
        std::fs::copy(sample.join(name), work.path().join(name)).unwrap();
    }
    let stored: Stored = Store::read(work.path()).unwrap().unwrap();
    assert_eq!(Vec::from_iter(stored.failover_timeouts.values()), [&Duration::from_secs(7200)]);
}
