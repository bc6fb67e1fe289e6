//! What an agent deletes, what it leaves alone, and directories that fail or go missing.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value as Json, json};

use crate::providers::{convert, provided};
use crate::support::disk::Disk;
use crate::support::wire::{operation, reserved, scalar, text, volume, volume_ids};
use crate::support::{Node, Scheduler, Work, assert_audit, eventually, skip, until};

const PROVIDER: &str = "--provider=ssd:100";

fn write(path: PathBuf) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "precious").unwrap();
    path
}

fn holds_precious(directory: &Path) -> bool {
    let found = Command::new("find").arg(directory).args(["-name", "precious"]).output();
    !found.unwrap().stdout.is_empty()
}

fn data(id: &str) -> Json {
    volume(reserved(scalar("disk", 8.0), "db"), id, "data")
}

fn create(master: &Node, id: &str) {
    master.apply("RESERVE_RESOURCES", "resources", &reserved(scalar("disk", 8.0), "db"));
    master.apply("CREATE_VOLUMES", "volumes", &data(id));
}

/// Returns the provider's one disk, reserved, and its directory.
fn make_disk(work: &Work, scheduler: &mut Scheduler) -> (Json, PathBuf) {
    convert(scheduler, "CREATE_DISK", |raw| raw);
    let disk = convert(scheduler, "RESERVE", |disk| reserved(disk, "db"));
    let directory =
        work.join("agent/providers/ssd/disks").join(text(&disk["disk"]["source"]["id"]));
    (disk, directory)
}

#[track_caller]
fn run(scheduler: &mut Scheduler, task: &str, command: &str, volume: &Json) {
    scheduler.launch(task, command, std::slice::from_ref(volume));
    assert_eq!(scheduler.end_of(task)["state"], "TASK_FINISHED");
}

#[test]
fn what_a_task_has_made_read_only_goes_under_an_agent_that_is_not_root() {
    let work = Work::new();
    let master = work.master(&[]);
    let options = ["--gc-delay=200ms"];
    let _agent = Node::start(&mut work.unprivileged_agent("agent", &master.endpoint, &options));
    create(&master, "v");
    let mut scheduler = Scheduler::new(&master.endpoint, "db");
    let command = "mkdir -p a/b data/a/b && touch a/b/precious data/a/b/precious \
                   && chmod -R a-w data/ . && chmod 0 a data/a";
    run(&mut scheduler, "writer", command, &data("v"));
    master.apply("DESTROY_VOLUMES", "volumes", &data("v"));
    master.apply("CREATE_VOLUMES", "volumes", &data("v"));
    run(&mut scheduler, "reader", "test ! -e data/a && touch data/new", &data("v"));
    let count = |path| work.join(path).read_dir().unwrap().count();
    until("both are gone", || count("agent/volumes/db") == 1 && count("agent/sandboxes") == 0);
}

#[test]
fn a_destroy_is_carried_out_on_a_disk_that_is_full_or_only_later_writable() {
    let work = Work::new();
    let Some(disk) = Disk::mount(&work.join("disk")) else {
        return skip("a DESTROY on a failing disk", "this user may not mount");
    };
    fs::create_dir(work.join("agent")).unwrap();
    symlink(work.join("disk"), work.join("agent/volumes")).unwrap();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[]);
    for id in ["full", "stuck"] {
        create(&master, id);
    }
    write(work.join("disk/db/full/precious"));
    disk.fill();
    master.apply("DESTROY_VOLUMES", "volumes", &data("full"));
    until("the data goes", || !holds_precious(&work.join("disk")));

    disk.mend();
    write(work.join("disk/db/stuck/precious"));
    disk.make_read_only();
    master.apply("DESTROY_VOLUMES", "volumes", &data("stuck"));
    let again = json!({"agent_id": master.agent_id(), "volumes": [data("stuck")]});
    assert_eq!(master.try_call("CREATE_VOLUMES", again).unwrap().0, 409);
    drop(agent);
    drop(work.agent("agent", &master.endpoint, &[]));
    assert!(holds_precious(&work.join("disk")));
    disk.mend();
    let agent = work.agent("agent", &master.endpoint, &[]);
    until("the data goes", || !holds_precious(&work.join("disk")));
    drop((agent, master));
    assert_audit(work.path(), 0);
}

#[test]
fn a_full_provider_drops_a_create_and_carries_out_a_destroy() {
    let work = Work::new();
    let Some(disk) = Disk::mount(&work.join("agent/providers/ssd")) else {
        return skip("a full provider", "this user may not mount");
    };
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[PROVIDER]);
    let mut scheduler = Scheduler::new(&master.endpoint, "db");
    let (reserved, directory) = make_disk(&work, &mut scheduler);
    disk.fill();
    let offer = scheduler.offer_where(|offer| provided(offer).is_some());
    let status =
        scheduler.apply(&offer, "early", operation("CREATE", &volume(reserved, "v", "data")));
    assert_eq!(status["state"], "OPERATION_DROPPED");

    disk.mend();
    convert(&mut scheduler, "CREATE", |disk| volume(disk, "v", "data"));
    write(directory.join("db/v/precious"));
    disk.fill();
    convert(&mut scheduler, "DESTROY", |data| data);
    until("the data goes", || !holds_precious(&directory));
    drop((agent, master));
    assert_audit(work.path(), 0);
}

#[test]
fn what_the_agent_has_not_made_is_named_and_left_in_place() {
    let work = Work::new();
    let master = work.master(&[]);
    drop(work.agent("agent", &master.endpoint, &[]));
    let places = [
        "disk/volumes/roles/db/data",
        "disk/disks/a/b/c/file",
        "disk/trash/0123456789abcdef/file",
        "agent/volumes/db/other/file",
        "agent/trash/old/file",
        "agent/processes/notes/file",
        "agent/processes/1-2/command",
        "agent/sandboxes/web/task/7/stdout",
    ];
    let files = places.map(|place| write(work.join(place)));
    fs::create_dir_all(work.join("agent/sandboxes/empty")).unwrap();
    fs::create_dir(work.join("agent/providers")).unwrap();
    symlink(work.join("disk"), work.join("agent/providers/ssd")).unwrap();

    let agent = work.agent("agent", &master.endpoint, &[PROVIDER, "--gc-delay=50ms"]);
    create(&master, "v");
    let mut scheduler = Scheduler::new(&master.endpoint, "db");
    run(&mut scheduler, "t", "touch precious data/precious", &data("v"));
    master.apply("DESTROY_VOLUMES", "volumes", &data("v"));
    make_disk(&work, &mut scheduler);
    until("its own are deleted", || !holds_precious(&work.join("agent")));
    let (_, log) = agent.terminate();
    files.iter().for_each(|file| assert!(file.exists(), "{file:?} is gone"));
    assert!(work.join("agent/sandboxes/empty").exists());
    for named in ["ssd/volumes/roles/db", "ssd/disks/a", "trash/old", "db/other", "processes/notes"]
    {
        assert!(log.contains(named), "{named} is not in {log}");
    }
}

#[test]
fn an_older_state_deletes_no_newer_volume() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[]);
    create(&master, "again");
    master.apply("DESTROY_VOLUMES", "volumes", &data("again"));
    drop(agent);
    let state = ["agent/state.redb", "agent/state.count"].map(|it| work.join(it));
    let older = state.clone().map(|file| fs::read(file).unwrap());
    let agent = work.agent("agent", &master.endpoint, &[]);
    let files = ["again", "newer"].map(|id| {
        create(&master, id);
        write(work.join("agent/volumes/db").join(id).join("precious"))
    });
    drop(agent);
    state.iter().zip(older).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());

    let agent = work.agent("agent", &master.endpoint, &[]);
    until("it is back", || !master.agents()[0].to_string().contains("newer"));
    create(&master, "third");
    assert!(files.iter().all(|file| file.exists()));
    // A new volume of the same id neither shows the data nor takes it along.
    create(&master, "newer");
    assert!(!files[1].exists());
    master.apply("DESTROY_VOLUMES", "volumes", &data("newer"));
    let (_, log) = agent.terminate();
    assert!(log.contains("left in place") && log.contains("volumes/db/newer"), "{log}");
    let mut volumes = work.join("agent/volumes/db").read_dir().unwrap().flatten();
    let aside = volumes.find(|it| it.file_name().to_string_lossy().starts_with(".unknown-"));
    assert!(holds_precious(&aside.unwrap().path()));
}

#[test]
fn what_is_on_an_absent_disk_is_not_offered_until_it_is_back() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[PROVIDER]);
    let mut scheduler = Scheduler::new(&master.endpoint, "db");
    make_disk(&work, &mut scheduler);
    let provided_volume = convert(&mut scheduler, "CREATE", |disk| volume(disk, "far", "data"));
    create(&master, "own");
    create(&master, "doomed");
    write(work.join("agent/volumes/db/doomed/precious"));
    drop(agent);
    let mounts = ["agent/providers/ssd", "agent/volumes"].map(|it| work.join(it));
    for mount in &mounts {
        fs::rename(mount, mount.with_extension("away")).unwrap();
        fs::create_dir(mount).unwrap();
    }

    let agent = work.agent("agent", &master.endpoint, &[]);
    master.apply("RESERVE_RESOURCES", "resources", &reserved(scalar("cpus", 1.0), "db"));
    let offer = scheduler.offer();
    assert!(volume_ids(&offer["resources"]).is_empty() && provided(&offer).is_none(), "{offer}");
    scheduler.accept(&offer, &[]);
    master.apply("DESTROY_VOLUMES", "volumes", &data("doomed"));

    mounts.iter().for_each(|mount| fs::rename(mount.with_extension("away"), mount).unwrap());
    eventually("both are offered", || {
        let offer = scheduler.offer();
        scheduler.accept(&offer, &[]);
        (volume_ids(&offer["resources"]).len() == 2).then_some(())
    });
    run(&mut scheduler, "t", "touch data/file", &provided_volume);
    until("the destroyed data goes", || !holds_precious(&mounts[1]));
    let (_, log) = agent.terminate();
    assert!(log.contains("`ssd` is away") && log.contains("volumes/db/own"), "{log}");
    drop(master);
    assert_audit(work.path(), 0);
}

#[test]
fn the_sandboxes_of_version_1_are_still_collected() {
    let work = Work::new();
    let sample = format!("{}/tests/samples/store-1/agent-1.redb", env!("CARGO_MANIFEST_DIR"));
    let task = work.join("agent/sandboxes/web/task");
    let outputs =
        ["946325486214479875/stdout", "946325486214479875/stderr", "7/stdout", "7/stderr"];
    let outputs = outputs.map(|it| write(task.join(it)));
    fs::copy(sample, work.join("agent/state.redb")).unwrap();
    let master = work.master(&[]);
    let _agent = work.agent("agent", &master.endpoint, &["--gc-delay=50ms"]);
    until("only the foreign one is left", || task.read_dir().unwrap().count() == 1);
    assert!(outputs[2].exists());
}
