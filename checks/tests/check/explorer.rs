//! The explorer's routes. `checks/scripts/browser.py` tries its page in Chromium.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::reports::hostile;
use crate::support::{Folder, check};

struct Explorer {
    process: Child,
    address: String,
    /// The counterexample's, as in `/0/2/1`.
    path: String,
}

impl Explorer {
    fn start(folder: &Folder, arguments: &str) -> Self {
        let mut command = folder.command(&format!("explore {arguments} --address 127.0.0.1:0"));
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let link =
            lines.find_map(|line| Some(line.strip_prefix("Open http://")?.to_owned())).unwrap();
        let (address, path) = link.split_once("/#/steps").unwrap();
        Self { process, address: address.to_owned(), path: path.to_owned() }
    }

    /// The status and the body. `head` is the method and the path.
    fn ask(&self, head: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, length) = (TcpStream::connect(&self.address).unwrap(), body.len());
        write!(stream, "{head} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n{body}")
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.ask(&format!("GET {path}"), "", "").1).unwrap()
    }

    /// What the page shows at the end of the path.
    fn last_step(&self) -> Value {
        let (before, last) = self.path.rsplit_once('/').unwrap();
        self.get(&format!("/.states{before}"))[last.parse::<usize>().unwrap()].take()
    }

    fn panel(&self) -> String {
        self.last_step()["svg"].as_str().unwrap().to_owned()
    }
}

impl Drop for Explorer {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn the_link_ends_at_the_violation() {
    let explorer = Explorer::start(&Folder::new(), "mesos-8058 --flaw MESOS-8058");
    assert_eq!(
        explorer.last_step()["action"],
        "master: gets UpdateSlave(own total cpus:4, v2) from agent-1"
    );
    assert!(explorer.last_step()["state"].as_str().unwrap().contains("view of agent-1"));
    let panel = explorer.panel();
    assert!(panel.contains("Violated: agree-in-flight") && panel.contains("class=\"blamed\""));
}

#[test]
fn a_saved_livelock_opens_with_its_loop() {
    let folder = Folder::new();
    folder.check("run lost-operation-liveness --flaw answer-question-with-report --out out");
    assert!(
        Explorer::start(&folder, &folder.written(".trace.json"))
            .panel()
            .contains("can repeat for ever")
    );
}

#[test]
fn a_proved_scenario_opens_at_its_start() {
    let explorer = Explorer::start(&Folder::new(), "tasks-kill");
    assert!(explorer.path == "/0" && explorer.panel().contains("breaks no property"));
}

#[test]
fn a_users_markup_stays_text() {
    let panel =
        Explorer::start(&Folder::with("mine.toml", hostile()), "mine.toml --flaw MESOS-4442")
            .panel();
    assert!(!panel.contains("<script") && panel.contains("a&quot;b&amp;c&lt;script&gt;"));
}

#[test]
fn the_status_is_that_of_our_search() {
    let arguments = "mesos-4442 --flaw MESOS-4442";
    let run = check(&format!("run {arguments} --json")).run();
    let explorer = Explorer::start(&Folder::new(), arguments);
    assert_eq!(explorer.ask("POST /.runtocompletion", "", "").0, 200);
    let status = explorer.get("/.status");
    assert_eq!(status["run"]["properties"], run["properties"]);
    assert_eq!((&status["unique_state_count"], &status["done"]), (&run["states"], &json!(false)));
    let properties = status["properties"].as_array().unwrap();
    assert!(properties.contains(&json!([
        "Always",
        "total-contains-allocated",
        explorer.path[1..]
    ])));
    assert!(properties.contains(&json!(["Eventually", "tasks-settle", null])));
    assert_eq!(explorer.last_step()["properties"], status["properties"]);
}

#[test]
fn a_state_is_judged_by_properties_that_the_search_left_out() {
    let start =
        |more| Explorer::start(&Folder::new(), &format!("mesos-4442 --flaw MESOS-4442 {more}"));
    let mut explorer = start("--property fair-order --max-depth 3");
    explorer.path = start("").path.clone();
    assert!(explorer.panel().contains("Violated: total-contains-allocated"));
    assert!(explorer.panel().contains("The search did not check total-contains-allocated"));
}

#[test]
fn choices_and_states_that_differ_print_differently() {
    let explorer = Explorer::start(&Folder::new(), "tasks-agent-restart");
    let choices = |path: &str| explorer.get(&format!("/.states{path}")).as_array().unwrap().clone();
    let is_crash = |it: &Value| it["action"].as_str().unwrap().contains("crashes");
    let after = choices(&format!("/0/{}", choices("/0").iter().position(is_crash).unwrap()));
    assert!(after.iter().map(|it| it["action"].as_str()).all_unique());
    assert!(after.iter().any(|it| it["action"].as_str().unwrap().ends_with("(on connection 2)")));
    for [one, other] in after.iter().array_combinations() {
        assert_eq!(one["state"] == other["state"], one["fingerprint"] == other["fingerprint"]);
    }
}

#[test]
fn a_folder_named_ui_replaces_nothing() {
    let explorer = Explorer::start(&Folder::with("ui/app.js", "mine"), "tasks-kill");
    assert!(explorer.ask("GET /app.js", "", "").1.contains("new App()"));
}

#[test]
fn a_bad_request_is_refused() {
    const JSON: &str = "Content-Type: application/json\r\n";
    let explorer = Explorer::start(&Folder::new(), "tasks-kill");
    let far = format!("GET /.states{}", "/0".repeat(3000));
    for (head, headers, body, status, words) in [
        ("GET /.states/0/99", "", "", 404, "no such run"),
        ("GET /.states/x", "", "", 404, "no such run"),
        (&far, "", "", 414, "at most"),
        ("POST /.jump", "", "{}", 415, "application/json"),
        ("POST /.jump", JSON, "{", 400, "damaged"),
        ("POST /.jump", JSON, r#"{"from": [99], "events": "task starts"}"#, 200, "no such run"),
    ] {
        let reply = explorer.ask(head, headers, body);
        assert!(reply.0 == status && reply.1.contains(words), "{reply:?}");
    }
    assert!(explorer.panel().contains("The start"));
}

#[test]
fn a_taken_port_is_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    check(&format!("explore tasks-kill --address {address}"))
        .ends(2)
        .says(&format!("cannot listen on {address}"));
}
