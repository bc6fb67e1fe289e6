//! What the clients have asked for and been told, to be held against what is really there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use serde_json::Value as Json;

use crate::support::wire::{items, text};
use crate::support::{Work, is_running};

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

impl Ledger {
    pub fn new(work: &Work) -> Self {
        fs::create_dir(work.join("starts")).unwrap();
        let (live_tasks, pending, ended_tasks, made, doomed, removed) = Default::default();
        let root = work.path().to_owned();
        Self {
            root,
            names: 0,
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
            *states.entry(state).or_insert(0) += 1;
        }
        assert!(
            states.keys().any(|it| *it == "TASK_FINISHED") && !self.removed.is_empty(),
            "too idle"
        );

        let resources = Vec::from_iter(agents.iter().flat_map(|it| items(&it["total_resources"])));
        let present = BTreeSet::from_iter(resources.iter().flat_map(|it| names_of(it)).flatten());
        let kept = Vec::from_iter(self.made.difference(&self.doomed));
        kept.iter().for_each(|name| assert!(present.contains(&***name), "{name} is lost"));
        self.removed.iter().for_each(|name| assert!(!present.contains(&**name), "{name} is back"));
        for (column, folder) in [(1, "volumes/db"), (2, "providers/ssd/disks")] {
            let nodes = self.root.read_dir().unwrap().flatten();
            let found =
                nodes.flat_map(|node| node.path().join(folder).read_dir().into_iter().flatten());
            let found = found.map(|entry| entry.unwrap().file_name().into_string().unwrap());
            let listed = resources.iter().filter_map(|it| names_of(it)[column]).map(String::from);
            assert_eq!(BTreeSet::from_iter(found), BTreeSet::from_iter(listed), "in {folder}");
        }
        let (operations, kept, removed) = (self.ended_operations, kept.len(), self.removed.len());
        format!("{states:?}, {operations} operations, {kept} things kept, {removed} removed")
    }
}
