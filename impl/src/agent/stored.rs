//! What an agent's work directory holds, and how it is reconciled with the options.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use reckon_protocol::agent::{Agent, Checkpoint};
use reckon_protocol::ids::{AgentId, ProviderId};
use reckon_protocol::provider::Provider;
use reckon_protocol::resources::{
    DiskSource, Resource, ResourceError, Resources, validate_configured,
};
use serde::{Deserialize, Serialize};

use super::Settings;
use super::trash::Tombstones;
use crate::clock;
use crate::storage::{Collections, State, Store};

const DISK_PROFILE: &str = "standard";
const MEGABYTE: u64 = 1 << 20;

/// One value, so that a crash leaves the agent and its providers at one moment of their run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    pub configured: Resources,
    pub checkpoint: Checkpoint,
    pub providers: BTreeMap<ProviderId, Provider>,
    #[serde(default)]
    pub tombstones: Tombstones,
    /// False until the sandboxes of a release that made no marks have theirs.
    #[serde(default)]
    pub has_marked_sandboxes: bool,
}

impl State for Stored {
    const KIND: &str = "agent";
    const FROM_VERSION_1: reckon_version_1::Upgrade = reckon_version_1::stored_agent;

    fn collections(&mut self) -> Collections<'_> {
        let mut all = Collections::new();
        all.insert("configured".into(), &mut self.configured);
        all.insert("target".into(), &mut self.checkpoint.target);
        all.insert("total".into(), &mut self.checkpoint.total);
        all.insert("operations".into(), &mut self.checkpoint.ledger.operations);
        all.insert("tasks".into(), &mut self.checkpoint.tasks);
        all.insert("forwarded".into(), &mut self.checkpoint.forwarded);
        for (id, provider) in &mut self.providers {
            all.insert(format!("providers/{id}/total"), &mut provider.total);
            all.insert(format!("providers/{id}/operations"), &mut provider.ledger.operations);
            all.insert(format!("providers/{id}/running"), &mut provider.running);
        }
        all
    }
}

/// What `--resources` says.
#[derive(Clone, Default)]
pub struct Configured {
    resources: Resources,
    /// These include the names of which there is to be none.
    names: BTreeSet<String>,
}

impl FromStr for Configured {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self, ResourceError> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let resources = text.parse()?;
        validate_configured(&resources)?;
        let names = text.split(';').filter_map(|entry| entry.split(['(', ':']).next());
        Ok(Self { resources, names: names.map(|name| name.trim().into()).collect() })
    }
}

impl Configured {
    /// As in Mesos, each of the four usual resources that is not named is detected.
    fn completed(&self, work: &Path) -> Result<Resources> {
        let mut resources = self.resources.clone();
        for name in ["cpus", "mem", "disk", "ports"] {
            if !self.names.contains(name) {
                let cannot = || format!("cannot detect `{name}`; name it in --resources");
                resources.add(
                    &format!("{name}:{}", detect(name, work).with_context(cannot)?).parse()?,
                )?;
            }
        }
        Ok(resources)
    }
}

/// Some memory and disk is left to the system, by Mesos's rule.
fn detect(name: &str, work: &Path) -> Result<String> {
    let less = |all: u64, kept: u64| (all - kept.min(all / 2)).to_string();
    Ok(match name {
        "cpus" => std::thread::available_parallelism()?.to_string(),
        "mem" => {
            let text = std::fs::read_to_string("/proc/meminfo")?;
            let line = text.lines().find_map(|line| line.strip_prefix("MemTotal:"));
            let kilobytes =
                line.and_then(|it| it.split_whitespace().next()).context("no MemTotal")?;
            less(kilobytes.parse::<u64>()? / 1024, 1024)
        }
        "disk" => {
            let disk = rustix::fs::statvfs(work)?;
            less(disk.f_blocks.saturating_mul(disk.f_frsize) / MEGABYTE, 5 * 1024)
        }
        _ => "[31000-32000]".into(),
    })
}

pub fn open(settings: &Settings) -> Result<(Stored, Store<Stored>)> {
    let work = &settings.work;
    let mut stored = match Store::<Stored>::read(work)? {
        Some(stored) => stored,
        None => {
            let configured = settings.resources.completed(work)?;
            // Small enough to survive a client that reads numbers as doubles.
            let checkpoint = Agent::new(AgentId(clock::random() >> 11), configured.clone()).stored;
            Stored {
                configured,
                checkpoint,
                providers: BTreeMap::new(),
                tombstones: Tombstones::new(),
                has_marked_sandboxes: true,
            }
        }
    };
    let Configured { resources, names } = &settings.resources;
    ensure!(
        stored.configured.filter(|it| names.contains(it.name())) == *resources,
        "the agent in {} has the resources {}; other --resources need another work directory",
        work.display(),
        stored.configured
    );
    for (id, &size) in &settings.providers {
        let provider = stored.providers.entry(id.clone()).or_insert_with(|| {
            let disk = Resource::scalar("disk", size).with_source(DiskSource::raw(DISK_PROFILE));
            Provider::new(id.clone(), disk.with_provider(id).into())
        });
        let has = provider.total.quantities().get("disk");
        ensure!(has == size, "the provider `{id}` in {} has {has} MB, for good", work.display());
    }
    let store = Store::open(work, &stored)?;
    Ok((stored, store))
}
