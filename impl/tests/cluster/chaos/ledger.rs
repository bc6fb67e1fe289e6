//! What the clients have asked for and been told, to be held against what is really there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::support::wire::{items, text};
use crate::support::{Work, is_running, until};

/// A directory among the volumes that no agent has made.
pub const FOREIGN: &str = "foreign";

/// Reservations and volumes have names that are never reused. A disk has its provider's id.
#[derive(Clone)]
pub enum Deed {
    Make(String),
    MakeDisk,
    Remove(String),
}

pub struct Ledger {
    root: PathBuf,
    names: u64,
    /// The executor's command.
    pub executor: String,
    /// With their agents.
    pub live_tasks: BTreeMap<String, Json>,
    pub pending: BTreeMap<String, (Json, Deed)>,
    ended_tasks: BTreeMap<String, String>,
    ended_operations: usize,
    made: BTreeSet<String>,
    /// Their removal was asked for, and may have happened.
    doomed: BTreeSet<String>,
    removed: BTreeSet<String>,
}

/// The names of the reservation, the volume and the disk that a resource is, as far as it is any.
pub fn names_of(resource: &Json) -> [Option<&str>; 3] {
    let label = &resource["reservations"][0]["labels"]["labels"][0]["key"];
    [label, &resource["disk"]["persistence"]["id"], &resource["disk"]["source"]["id"]]
        .map(Json::as_str)
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn name_of(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

impl Ledger {
    pub fn new(work: &Work) -> Self {
        for folder in ["starts", "written"] {
            fs::create_dir(work.join(folder)).unwrap();
            fs::set_permissions(work.join(folder), PermissionsExt::from_mode(0o777)).unwrap();
        }
        let (live_tasks, pending, ended_tasks, made, doomed, removed) = Default::default();
        let root = work.path().to_owned();
        Self {
            root,
            names: 0,
            executor: work.executor(),
            live_tasks,
            pending,
            ended_tasks,
            ended_operations: 0,
            made,
            doomed,
            removed,
        }
    }

    pub fn fresh_name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("{kind}-{}", self.names)
    }

    pub fn progress(&self) -> usize {
        self.ended_tasks.len() + self.ended_operations
    }

    /// Each start of the task adds its process id to this file.
    pub fn starts_file(&self, task: &str) -> PathBuf {
        self.root.join("starts").join(task)
    }

    fn starts(&self, task: &str) -> Vec<String> {
        fs::read_to_string(self.starts_file(task))
            .unwrap_or_default()
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Commands that leave read-only data in the volume, and note that they have.
    pub fn writing_to(&self, volume: &str) -> String {
        let note = self.root.join("written").join(volume);
        format!("mkdir -p data/deep/{volume} && touch {note:?}; chmod -R a-w data/;")
    }

    pub fn give_up(&mut self, name: &str) {
        self.doomed.insert(name.into());
    }

    pub fn begin(&mut self, agent: &Json, deed: Deed) -> String {
        if let Deed::Remove(name) = &deed {
            self.doomed.insert(name.clone());
        }
        let id = self.fresh_name("operation");
        self.pending.insert(id.clone(), (agent.clone(), deed));
        id
    }

    pub fn confirm(&mut self, name: &str) {
        self.made.insert(name.into());
    }

    pub fn on_operation(&mut self, status: &Json) {
        if matches!(text(&status["state"]), "OPERATION_PENDING" | "OPERATION_UNREACHABLE") {
            return;
        }
        let Some((_, deed)) = self.pending.remove(text(&status["operation_id"])) else { return };
        self.ended_operations += 1;
        match deed {
            _ if status["state"] != "OPERATION_FINISHED" => {}
            Deed::Make(name) => self.confirm(&name),
            Deed::MakeDisk => self.confirm(names_of(&status["converted_resources"][0])[2].unwrap()),
            Deed::Remove(name) => drop(self.removed.insert(name)),
        }
    }

    pub fn on_task(&mut self, status: &Json) {
        let (task, state) = (text(&status["task_id"]), text(&status["state"]));
        if !matches!(state, "TASK_STAGING" | "TASK_RUNNING" | "TASK_UNREACHABLE")
            && self.live_tasks.remove(task).is_some()
        {
            assert!(
                !self.starts(task).iter().any(|it| is_running(it, task)),
                "it still runs: {status}"
            );
            self.ended_tasks.insert(task.into(), state.into());
        }
    }

    /// What lies where the agents keep volumes and disks.
    fn directories(&self) -> Vec<PathBuf> {
        let nodes = entries(&self.root);
        let disks = nodes.iter().flat_map(|node| entries(&node.join("providers/ssd/disks")));
        let disks = Vec::from_iter(disks);
        let own = nodes.iter().map(|node| node.join("volumes"));
        let volumes = own.chain(disks.clone()).flat_map(|pool| entries(&pool.join("db")));
        volumes.chain(disks).collect()
    }

    /// Checks all that was promised, and returns a summary.
    pub fn settle(self, agents: &[Json]) -> String {
        let mut states = BTreeMap::new();
        for (task, state) in &self.ended_tasks {
            let starts = self.starts(task);
            let allowed = match &**state {
                "TASK_FINISHED" => 1..=1,
                "TASK_DROPPED" | "TASK_ERROR" => 0..=0,
                _ => 0..=1,
            };
            assert!(
                allowed.contains(&starts.len()),
                "{task} is {state} after {} starts",
                starts.len()
            );
            assert!(!starts.iter().any(|it| is_running(it, task)), "{task} still runs");
            *states.entry(format!("{} {state}", task.split('-').next().unwrap())).or_insert(0) += 1;
        }
        let has_finished = |kind| states.contains_key(&format!("{kind} TASK_FINISHED"));
        assert!(
            has_finished("task") && has_finished("job") && !self.removed.is_empty(),
            "too idle: {states:?}"
        );

        let resources = Vec::from_iter(agents.iter().flat_map(|it| items(&it["total_resources"])));
        let present = BTreeSet::from_iter(resources.iter().flat_map(|it| names_of(it)).flatten());
        let kept = Vec::from_iter(self.made.difference(&self.doomed));
        kept.iter().for_each(|name| assert!(present.contains(&***name), "{name} is lost"));
        self.removed.iter().for_each(|name| assert!(!present.contains(&**name), "{name} is back"));

        let listed = resources.iter().flat_map(|it| names_of(it).into_iter().skip(1)).flatten();
        let listed = BTreeSet::from_iter(listed.chain([FOREIGN]));
        // A crash or a full disk may leave the empty directory of a CREATE that was never applied.
        let is_unborn = |path: &Path| {
            let name = name_of(path);
            !name.starts_with('.')
                && !self.made.contains(name)
                && !self.removed.contains(name)
                && entries(path).is_empty()
        };
        until("destroyed data is gone", || {
            self.directories().iter().all(|it| listed.contains(name_of(it)) || is_unborn(it))
        });
        let directories = self.directories();
        let found = BTreeMap::from_iter(directories.iter().map(|it| (name_of(it), it)));
        for name in listed {
            assert!(found.contains_key(name), "{name} has no directory");
            let has_data = found[name].join("deep").join(name).exists();
            assert!(has_data || !self.root.join("written").join(name).exists(), "{name} is empty");
        }
        let (operations, kept, removed) = (self.ended_operations, kept.len(), self.removed.len());
        format!("{states:?}, {operations} operations, {kept} things kept, {removed} removed")
    }
}
