//! Mesos's `/state` and `/files/read`, as far as clients use them to find and read a sandbox.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use axum::extract::{Query, State};
use axum::http::StatusCode;
use reckon_protocol::agent::{Checkpoint, Task};
use reckon_wire::MESOS_VERSION;
use reckon_wire::executor::container_id;
use reckon_wire::task::Payload;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::api::{MOST_OUTPUT_BYTES, Shared, stopping};
use super::sandboxes::{self, launch_of};
use crate::http::{Refusal, Reply, bad_request, json_response};
use crate::master::pages::by_name;

const MOST_SANDBOXES_OF_THE_PAST: usize = 1000;

#[derive(Deserialize)]
pub struct Part {
    path: PathBuf,
    /// Mesos's -1, the default, asks only for the file's length.
    offset: Option<i64>,
    length: Option<i64>,
}

#[derive(Default)]
struct Framework {
    name: String,
    executors: Vec<Json>,
    completed: Vec<Json>,
}

pub async fn state(State(Shared { work, checkpoints, hello, .. }): State<Shared>) -> Reply {
    let (stored, hello) = (checkpoints.borrow().clone(), hello.borrow().clone());
    let resources = by_name(&stored.target);
    let frameworks = tokio::task::spawn_blocking(move || frameworks(&work, &stored));
    let (mut present, mut past) = (Vec::new(), Vec::new());
    for (id, Framework { name, executors, completed }) in frameworks.await.map_err(stopping)? {
        let list = if executors.is_empty() { &mut past } else { &mut present };
        list.push(json!({"id": id, "name": name, "executors": executors, "completed_executors": completed}));
    }
    Ok(json_response(&json!({
        "id": hello.id.to_string(),
        "pid": format!("slave(1)@{}", hello.address),
        "hostname": hello.hostname,
        "version": MESOS_VERSION,
        "resources": resources,
        "frameworks": present,
        "completed_frameworks": past,
    })))
}

/// As in Mesos, a command is its own executor. Of one that has ended, only its sandbox is known.
fn frameworks(work: &Path, stored: &Checkpoint) -> BTreeMap<String, Framework> {
    let (mut owners, mut tasks) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for task in stored.tasks.values().filter(|task| task.status.state.is_live()) {
        let spec = &task.spec;
        owners.insert(spec.id.launch, spec);
        if !spec.is_executor() {
            tasks.entry(spec.executor().unwrap_or(&spec.id).launch).or_default().push(listed(task));
        }
    }
    let (mut frameworks, mut past) = (BTreeMap::<_, Framework>::new(), 0);
    let marked = sandboxes::marked(work).into_iter().filter_map(|it| Some((launch_of(&it)?, it)));
    for (launch, sandbox) in BTreeMap::from_iter(marked).into_iter().rev() {
        let mut names = sandbox.iter().rev().skip(1).map(|it| it.to_string_lossy().into_owned());
        let (name, id) = names.next().zip(names.next()).unwrap_or_default();
        let mut executor = json!({
            "id": name,
            "container": container_id(launch)["value"],
            "directory": sandbox.to_string_lossy(),
            "tasks": tasks.remove(&launch).unwrap_or_default(),
            "queued_tasks": [],
            "completed_tasks": [],
        });
        if let Some(spec) = owners.get(&launch) {
            let (payload, framework) = (Payload::of(spec), frameworks.entry(id).or_default());
            (executor["name"], executor["resources"]) =
                (payload.name.into(), by_name(&spec.resources));
            framework.name = payload.framework.name;
            framework.executors.push(executor);
        } else if past < MOST_SANDBOXES_OF_THE_PAST {
            past += 1;
            frameworks.entry(id).or_default().completed.push(executor);
        }
    }
    frameworks
}

fn listed(Task { spec, status, .. }: &Task) -> Json {
    let payload = Payload::of(spec);
    json!({
        "id": spec.id.name,
        "name": payload.name,
        "framework_id": payload.framework.id,
        "executor_id": spec.executor().map_or("", |it| it.name.as_str()),
        "state": status.state.name(),
        "resources": by_name(&spec.resources),
    })
}

pub async fn read_file(State(shared): State<Shared>, Query(part): Query<Part>) -> Reply {
    let [offset, length] = [part.offset, part.length]
        .map(|it| it.filter(|&it| it != -1).map(u64::try_from).transpose());
    let negative = |_| bad_request("`offset` and `length` must be -1 or more");
    let (offset, length) = (offset.map_err(negative)?, length.map_err(negative)?);
    let read = move || {
        let mut file = open_in_sandbox(&shared.work, &part.path)?;
        let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
        let offset = file.seek(SeekFrom::Start(offset.unwrap_or(size).min(size)))?;
        let length = length.unwrap_or(u64::MAX).min(MOST_OUTPUT_BYTES).min(size - offset);
        file.take(length).read_to_end(&mut bytes)?;
        io::Result::Ok(json!({"offset": offset, "data": String::from_utf8_lossy(&bytes)}))
    };
    let absent =
        |_| Refusal(StatusCode::NOT_FOUND, "`path` is no plain file within a sandbox".into());
    Ok(json_response(&tokio::task::spawn_blocking(read).await.map_err(stopping)?.map_err(absent)?))
}

/// The kernel keeps the path within the sandbox, whatever its task does meanwhile. A file with a
/// second hard link may be one from outside.
fn open_in_sandbox(work: &Path, path: &Path) -> io::Result<File> {
    let outside = || io::Error::from(io::ErrorKind::NotFound);
    let (sandbox, within) = sandboxes::split(work, path).ok_or_else(outside)?;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let root =
        openat2(CWD, work.join(sandboxes::DIRECTORY), flags, Mode::empty(), ResolveFlags::empty())?;
    let sandbox = openat2(
        root,
        sandbox,
        flags,
        Mode::empty(),
        ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS,
    )?;
    let beneath = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS | ResolveFlags::NO_XDEV;
    let file = File::from(openat2(sandbox, within, flags, Mode::empty(), beneath)?);
    let metadata = file.metadata()?;
    (metadata.is_file() && metadata.nlink() == 1).then_some(file).ok_or_else(outside)
}
