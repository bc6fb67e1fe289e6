//! A task gets what it asked for: its user, its grace and its time limit.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::support::wire::{launch, reserved, scalar, volume, with};
use crate::support::{NOBODY, Scheduler, Work, is_root, skip, until};
use crate::tasks::await_line;

/// Launches a task that has these fields too. Those of `command` are added to its own.
fn launch_with(scheduler: &mut Scheduler, name: &str, command: &str, fields: Json) {
    let offer = scheduler.offer();
    let mut operation = launch(&offer, name, command, &[scalar("cpus", 0.1)]);
    let task = &mut operation["launch"]["task_infos"][0];
    for (field, value) in fields.as_object().unwrap() {
        *(if field == "user" { &mut task["command"][field] } else { &mut task[field] }) =
            value.clone();
    }
    scheduler.accept(&offer, &[operation]);
}

fn kill(scheduler: &mut Scheduler, task: &str) -> Json {
    scheduler.call("KILL", json!({"task_id": {"value": task}}));
    scheduler.end_of(task)["state"].clone()
}

fn seconds(count: f64) -> Json {
    json!({"nanoseconds": (count * 1e9) as i64})
}

#[test]
fn with_switch_user_a_task_runs_as_its_user() {
    if !is_root() {
        return skip("--switch-user", "it needs root");
    }
    let work = Work::new();
    fs::set_permissions(work.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    let cluster = work.local(&[]);
    let disk = reserved(scalar("disk", 8.0), "db");
    let data = volume(disk.clone(), "v", "var/data");
    cluster.apply("RESERVE_RESOURCES", "resources", &disk);
    cluster.apply("CREATE_VOLUMES", "volumes", &data);
    assert_eq!(cluster.terminate().1.matches("--switch-user").count(), 1);

    let cluster = work.local(&["--switch-user"]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "db");
    let agent = work.join("agent-1");
    let command = format!(
        "set -ex; test \"$(id)\" = \"$(id nobody)\"; touch a var/b var/data/c $MESOS_SANDBOX/d
         echo >> stdout; cd {agent:?}; test ! -r state.redb -a ! -x journal -a ! -x processes
         if kill -0 $PPID; then exit 1; fi"
    );
    scheduler.launch("framework's", &command, &[data]);
    assert_eq!(scheduler.end_of("framework's")["state"], "TASK_FINISHED");
    assert_eq!(agent.join("volumes/db/v/c").metadata().unwrap().uid(), NOBODY);
    launch_with(&mut scheduler, "own", "test $(id -u) = 0", json!({"user": "root"}));
    assert_eq!(scheduler.end_of("own")["state"], "TASK_FINISHED");
    launch_with(&mut scheduler, "unknown", "true", json!({"user": "no-such-user"}));
    assert_eq!(scheduler.end_of("unknown")["labels"]["labels"][0]["value"], "126");
    let (_, log) = cluster.terminate();
    assert!(log.contains("no user \"no-such-user\"") && !log.contains("--switch-user"), "{log}");
}

#[test]
fn the_children_of_a_shell_get_their_grace() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "web");
    let policy = |grace| json!({"kill_policy": {"grace_period": seconds(grace)}});
    let cases = [
        ("default", json!({}), 0.2, true),
        ("long", policy(100.0), 3.5, true),
        ("none", policy(0.0), 2.0, false),
    ];
    for (task, fields, needs, is_saved) in cases {
        let (ready, saved) = (work.join(task), work.join(task).with_extension("saved"));
        let child = format!("trap 'sleep {needs}; touch {saved:?}; exit' TERM; echo > {ready:?}");
        launch_with(
            &mut scheduler,
            task,
            &format!("({child}; while :; do sleep 0.1; done) & wait"),
            fields,
        );
        await_line(&ready);
        assert_eq!(kill(&mut scheduler, task), "TASK_KILLED");
        assert_eq!(saved.exists(), is_saved, "{task}");
    }
    launch_with(&mut scheduler, "negative", "true", policy(-1.0));
    assert_eq!(scheduler.end_of("negative")["state"], "TASK_ERROR");
}

#[test]
fn a_task_fails_at_its_max_completion_time() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "web");
    launch_with(&mut scheduler, "slow", "sleep 20", json!({"max_completion_time": seconds(0.2)}));
    let end = scheduler.end_of("slow");
    assert_eq!(
        [&end["state"], &end["reason"]],
        ["TASK_FAILED", "REASON_MAX_COMPLETION_TIME_REACHED"]
    );
    assert_eq!(end["labels"]["labels"][0]["value"], "137");
    let limit = json!({"max_completion_time": {"nanoseconds": i64::MAX.to_string()}});
    launch_with(&mut scheduler, "quick", "true", limit);
    assert_eq!(scheduler.end_of("quick")["state"], "TASK_FINISHED");
}

#[test]
fn each_ignored_field_is_warned_of_once() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "web");
    for task in ["a", "b"] {
        let fields = json!({"health_check": {}, "check": {}, "limits": {}, "user": "nobody"});
        launch_with(&mut scheduler, task, "true", fields);
        assert_eq!(scheduler.end_of(task)["state"], "TASK_FINISHED");
        scheduler.call("KILL", json!({"task_id": {"value": task}, "kill_policy": {}}));
    }
    let disk = reserved(scalar("disk", 8.0), "web");
    let mut data = with(volume(disk.clone(), "v", "data"), "shared", json!({}));
    cluster.apply("RESERVE_RESOURCES", "resources", &disk);
    cluster.apply("CREATE_VOLUMES", "volumes", &data);
    data["disk"]["volume"]["mode"] = json!("RO");
    scheduler.launch("reader", "true", &[data]);
    assert_eq!(scheduler.end_of("reader")["state"], "TASK_FINISHED");
    let (_, log) = cluster.terminate();
    for field in ["mode", "health_check", "check", "limits", "user", "kill_policy"] {
        assert_eq!(log.matches(&format!("`{field}` is ignored")).count(), 1, "{field}: {log}");
    }
}

#[test]
fn a_task_without_an_environment_ends_with_its_supervisor() {
    let work = Work::new();
    let master = work.master(&[]);
    let mut agent = work.agent("agent", &master.endpoint, &[]);
    let mut scheduler = Scheduler::new(&master.endpoint, "web");
    for (task, restarts) in [("watched", false), ("unwatched", true)] {
        let (file, signal) = (work.join(task), work.join(task).with_extension("go"));
        let script = format!(
            "echo $$ > {file:?}; until test -e {signal:?}; do sleep 0.02; done
             kill -9 $PPID; rm {signal:?}; exec sleep 60"
        );
        scheduler.launch(task, &format!("exec env -i /bin/sh -c '{script}'"), &[]);
        let process = await_line(&file);
        assert_eq!(scheduler.status(task)["state"], "TASK_RUNNING");
        if restarts {
            drop(agent);
            fs::write(&signal, "").unwrap();
            until("the supervisor is killed", || !signal.exists());
            agent = work.agent("agent", &master.endpoint, &[]);
        } else {
            fs::write(&signal, "").unwrap();
        }
        assert_eq!(scheduler.end_of(task)["state"], "TASK_GONE");
        let command = fs::read(format!("/proc/{}/cmdline", process.trim())).unwrap_or_default();
        assert!(command.is_empty(), "{task} still runs");
    }
}

/// A crash may come between the commit of a task's end and the removal of its supervisor's files.
#[test]
fn a_restart_clears_what_is_left_of_an_ended_task() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[]);
    let mut scheduler = Scheduler::new(&master.endpoint, "web");
    let file = work.join("directory");
    // Nobody reads its statuses, so the agent keeps the task.
    scheduler.launch("t", &format!("echo $RECKON_PROCESS_DIRECTORY > {file:?}"), &[]);
    let directory = await_line(&file);
    until("its end is stored", || work.processes().is_empty());
    drop(agent);
    fs::create_dir(directory.trim()).unwrap();
    let _agent = work.agent("agent", &master.endpoint, &[]);
    assert!(work.processes().is_empty());
}

/// Counts how often it wakes, which does not depend on the machine's speed.
#[test]
fn a_restarted_agent_sleeps_while_its_tasks_do() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[]);
    let mut scheduler = Scheduler::new(&master.endpoint, "web");
    scheduler.launch("t", "sleep 100", &[]);
    assert_eq!(scheduler.status("t")["state"], "TASK_RUNNING");
    drop(agent);
    let agent = work.agent("agent", &master.endpoint, &[]);
    let wakings = || {
        let status = fs::read_to_string(format!("/proc/{}/status", agent.pid())).unwrap();
        let count = status.lines().find_map(|it| it.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse::<u64>().unwrap()
    };
    until("it sleeps for half a second", || {
        let before = wakings();
        std::thread::sleep(Duration::from_millis(500));
        wakings() == before
    });
    assert_eq!(kill(&mut scheduler, "t"), "TASK_KILLED");
}

#[test]
fn a_task_that_is_killed_and_exits_with_0_is_killed() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "web");
    let ready = work.join("ready");
    scheduler.launch("t", &format!("trap 'exit 0' TERM; echo > {ready:?}; sleep 60 & wait"), &[]);
    await_line(&ready);
    assert_eq!(kill(&mut scheduler, "t"), "TASK_KILLED");
}

#[test]
fn a_volume_of_size_0_cannot_be_grown() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let disk = |size| reserved(scalar("disk", size), "db");
    cluster.apply("RESERVE_RESOURCES", "resources", &disk(16.0));
    cluster.apply("CREATE_VOLUMES", "volumes", &volume(disk(8.0), "v", "data"));
    let grow = json!({"agent_id": cluster.agent_id(), "volume": volume(disk(0.0), "v", "data"), "addition": disk(8.0)});
    let (status, why) = cluster.try_call("GROW_VOLUME", grow).unwrap();
    assert!(status == 400 && why.contains("size 0"), "{status} {why}");
}
