//! What reports look like. `UPDATE_EXPECT=1 cargo test` renews the snapshots.

use expect_test::expect_file;
use serde::Deserialize;

use crate::support::{Folder, TICKETS, bundled, check, in_package};

const MARKUP: &str = "<script>alert(1)</script>";

/// MESOS-4442 with markup in its title and its role.
pub fn hostile() -> String {
    let scenario = bundled("mesos-4442").replace("[\"a\"]", r#"['a"b&c<script>']"#);
    format!("title = '{MARKUP}'\n{}", scenario.split_once('\n').unwrap().1)
}

/// With every timing set to zero, and the protocol's digest too.
#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    let timings =
        regex_lite::Regex::new(r#"(time="|"seconds": |, |\()\d+\.\d+( s\)|"|,)"#).unwrap();
    let path = in_package(&format!("tests/check/snapshots/{name}"));
    let text = text.replace(reckon_protocol::source_digest(), "0");
    expect_file![path].assert_eq(&timings.replace_all(&text, "${1}0${2}"));
}

#[test]
fn the_terminal_tells_each_ticket() {
    for ticket in TICKETS {
        assert_snapshot(
            &format!("{ticket}.txt"),
            &check(&format!("run {ticket} --flaw {ticket}")).out,
        );
    }
}

#[test]
fn the_terminal_tells_a_proof_and_a_livelock() {
    assert_snapshot("proved.txt", &check("run tasks-kill").out);
    let livelock = check("run lost-operation-liveness --flaw answer-question-with-report");
    assert_snapshot("livelock.txt", &livelock.out);
}

#[test]
fn the_files_tell_a_ticket() {
    let folder = Folder::new();
    let ran =
        folder.check("run mesos-8058 --flaw MESOS-8058 --json --junit junit.xml --out out").ends(1);
    assert_snapshot("report.json", &ran.out);
    assert_snapshot("junit.xml", &folder.read("junit.xml"));
    assert_snapshot("page.html", &folder.read(&folder.written(".html")));
}

#[test]
fn a_lost_message_is_marked() {
    for scenario in ["mesos-8195", "mesos-8195-agent"] {
        let folder = Folder::new();
        folder
            .check(&format!("run {scenario} --flaw MESOS-8195 --out out"))
            .says("lost: ApplyOperation");
        assert!(folder.read(&folder.written(".html")).contains("<g class=\"lost\""));
    }
}

#[test]
fn the_itf_crate_reads_a_trace_back() {
    #[derive(Deserialize)]
    struct State {
        actor: String,
        ledgers: std::collections::BTreeMap<String, std::collections::BTreeMap<String, String>>,
    }
    let folder = Folder::new();
    folder.check("run mesos-8058 --flaw MESOS-8058 --out out").ends(1);
    let trace = itf::trace_from_str::<State>(&folder.read(&folder.written(".itf.json"))).unwrap();
    let last = &trace.states.last().unwrap().value;
    assert_eq!((trace.states.len(), &*last.actor), (7, "master"));
    assert_eq!(last.ledgers["master"]["view of agent-1"], "cpus:4");
}

#[test]
fn a_users_markup_stays_text() {
    let folder = Folder::with("<b>.toml", hostile());
    folder.check("run <b>.toml --flaw MESOS-4442 --junit junit.xml --out out").ends(1);
    folder.check("run <b>.toml --flaw MESOS-4442").says("check explore '<b>.toml'");
    let (page, junit) = (folder.read(&folder.written(".html")), folder.read("junit.xml"));
    assert!(!page.contains("<script") && page.contains("&lt;script&gt;alert(1)"));
    let diagram = &page[page.find("<svg").unwrap()..page.find("</svg>").unwrap() + "</svg>".len()];
    for xml in [diagram, &junit] {
        let document = roxmltree::Document::parse(xml).unwrap();
        assert!(document.descendants().all(|node| !node.has_tag_name("script")));
        assert!(
            document
                .descendants()
                .filter_map(|node| node.text())
                .any(|it| it.contains("a\"b&c<script>"))
        );
    }
}

#[test]
fn the_page_needs_nothing_else() {
    let folder = Folder::new();
    folder.check("run mesos-8850 --flaw MESOS-8850 --out out").ends(1);
    let page = folder.read(&folder.written(".html"));
    assert!(["src=", "href=", "url(", "@import"].iter().all(|reference| !page.contains(reference)));
}

#[test]
fn the_list_has_a_line_for_everything() {
    check("list")
        .ends(0)
        .says("mesos-8195-agent")
        .says("agree-in-flight")
        .says("half-fix of MESOS-8850");
}
