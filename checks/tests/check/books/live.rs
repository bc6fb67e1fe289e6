//! `--master`, against a server that gives recorded answers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::Value;

use super::{GAUGE, sample, with_gauge};
use crate::support::{Folder, check};

/// `answer` gets the number of states that have been read, a request's head in lower case, and
/// whether it asks for the state. It gives the status with any further headers, and the body.
fn serve(answer: impl Fn(usize, &str, bool) -> (&'static str, Value) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut states = 0;
        for socket in listener.incoming() {
            let (mut socket, mut head) = (BufReader::new(socket.unwrap()), String::new());
            while socket.read_line(&mut head).unwrap() > 2 {}
            let head = head.to_lowercase();
            let length = head.lines().find_map(|it| it.strip_prefix("content-length: ")).unwrap();
            let call: Value =
                serde_json::from_reader(socket.by_ref().take(length.parse().unwrap())).unwrap();
            let is_state = call["type"] == "GET_STATE";
            assert!(is_state || call["type"] == "GET_METRICS", "{call} does more than read");
            let (status, body) = answer(states, &head, is_state);
            states += usize::from(is_state);
            write!(socket.get_mut(), "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}").ok();
        }
    });
    address
}

/// The books after the shrink, with this much disk allocated. 1,000 would be right.
fn shrunk(is_state: bool, allocated: f64) -> (&'static str, Value) {
    let metrics = with_gauge(sample("shrink", "metrics"), GAUGE, allocated);
    ("200 OK", if is_state { sample("shrink", "get-state") } else { metrics })
}

#[test]
fn a_difference_counts_only_if_it_lasts() {
    let lasting = serve(|_, _, is_state| shrunk(is_state, 1024.0));
    check(&format!("audit --master {lasting}")).ends(1).says("allocator-matches-master");
    let passing =
        serve(|read, _, is_state| shrunk(is_state, if read < 3 { 1024.0 } else { 1000.0 }));
    let ran = check(&format!("audit --master http://{passing}/")).ends(0);
    assert!(!ran.out.contains("open"), "{}", ran.out);
    let restless = serve(|read, _, is_state| shrunk(is_state, 1001.0 + read as f64));
    check(&format!("audit --master {restless}")).ends(0).says("left open");
}

#[test]
fn a_watch_outlasts_an_absence_and_ends_at_a_violation() {
    let master = serve(|read, _, is_state| match (read, is_state) {
        (1, true) => ("503 Service Unavailable", Value::Null),
        _ => shrunk(is_state, if read < 2 { 1000.0 } else { 1024.0 }),
    });
    let ran = check(&format!("audit --master {master} --watch"));
    ran.ends(1).says("cannot be read").says("violated in 2 readings");
}

#[test]
fn a_master_that_is_not_read_is_never_clean() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    check(&format!("audit --master {} --timeout 0.1", silent.local_addr().unwrap())).ends(3);
    let follower = serve(|_, _, _| ("307 Temporary Redirect\r\nLocation: //leader:1", Value::Null));
    check(&format!("audit --master {follower}")).ends(2).says("points to //leader:1");
    let deposed = serve(|read, _, is_state| match (read, is_state) {
        (1, true) => ("403 Forbidden", Value::Null),
        _ => shrunk(is_state, 1000.0),
    });
    check(&format!("audit --master {deposed} --watch")).ends(3).says("status 403");
}

#[test]
fn credentials_are_presented_and_no_proxy_is_used() {
    let master = serve(|_, head, is_state| match head.contains("authorization: basic yw5uonb3") {
        true => shrunk(is_state, 1000.0),
        false => ("401 Unauthorized", Value::Null),
    });
    let folder = Folder::with("secret", "ann pw\n");
    folder.check(&format!("audit --master {master}")).ends(2).says("--credentials");
    let proxy = serve(|_, _, _| ("502 Bad Gateway", Value::Null));
    let mut command = folder.command(&format!("audit --master {master} --credentials secret"));
    command
        .env("ALL_PROXY", format!("http://{proxy}"))
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    assert!(command.output().unwrap().status.success());
}
