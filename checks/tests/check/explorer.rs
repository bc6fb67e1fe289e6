//! The explorer's routes. `checks/scripts/browser.py` tries its page in Chromium.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use serde_json::Value;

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

    /// What the page shows at the end of the link.
    fn last_step(&self) -> Value {
        let (before, last) = self.path.rsplit_once('/').unwrap();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "GET /.states{before} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let mut steps: Value =
            serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
        steps[last.parse::<usize>().unwrap()].take()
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
fn a_taken_port_is_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    check(&format!("explore tasks-kill --address {address}"))
        .ends(2)
        .says(&format!("cannot listen on {address}"));
}
