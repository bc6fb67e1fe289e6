//! What the search found, as the top of the explorer's page and as Stateright's `/.status`.

use itertools::Itertools;
use reckon_cluster::Cluster;
use reckon_spec::Kind;
use reckon_spec::rules::QUESTION;
use serde_json::{Value, json};

use super::{encoded, link};
use crate::narrate;
use crate::render::json::Run;
use crate::replay::Failure;
use crate::text::{counted, escaped, joined};

pub struct Results {
    pub headline: String,
    /// As `--json` reports it.
    pub report: Run,
    /// Lines with their labels.
    pub small_print: Vec<(&'static str, String)>,
    /// Shortest first.
    pub runs: Vec<Failure>,
}

impl Results {
    pub fn has_checked(&self, property: &str) -> bool {
        self.run_of(property).is_some() || self.report.verdicts().any(|(name, _)| name == property)
    }

    fn run_of(&self, property: &str) -> Option<&Failure> {
        self.runs.iter().find(|(_, broken)| broken.iter().any(|it| it.property == property))
    }

    pub fn html(&self, cluster: &Cluster) -> String {
        let setting = narrate::setting(cluster);
        let verdicts = self.report.verdicts().sorted_by_key(|it| (it.1 != "violated", it.1));
        let groups = verdicts.chunk_by(|it| it.1);
        let verdicts = groups.into_iter().map(|(verdict, group)| {
            let names = group.map(|(name, _)| self.property(name, verdict));
            (verdict, joined(names, ", ") + self.hint(verdict))
        });
        let question = cluster.scenario.question().map(|it| {
            let events = escaped(joined(&it.events, ", then "));
            let answer = self.run_of(it.property.name).map(|(trace, _)| link(&trace.indices));
            ("show", answer.map_or(events.clone(), |it| format!("<a href=\"{it}\">{events}</a>")))
        });
        // The verdicts are there already.
        let is_new = |label: &&str| self.report.verdicts().all(|(_, verdict)| verdict != *label);
        let labels = self.small_print.iter().map(|it| it.0).dedup().filter(is_new);
        let notes = labels.map(|label| {
            let lines = self.small_print.iter().filter(|it| it.0 == label);
            (label, joined(lines.map(|it| format!("<span>{}</span>", escaped(&it.1))), " · "))
        });
        let rows = question.into_iter().chain(verdicts).chain(notes).map(|(label, text)| {
            format!("<dt>{label}</dt><dd data-label=\"{label}\">{text}</dd>\n")
        });
        format!(
            "<section class=\"results\" data-verdict=\"{}\">\n\
             <p><b>{}</b> ({}, with {})</p>\n<p class=\"headline\">{}</p>\n<dl>\n{}</dl></section>\n",
            self.report.verdict,
            escaped(&setting.title),
            escaped(&setting.scenario),
            escaped(setting.protocol()),
            escaped(&self.headline),
            joined(rows, "")
        )
    }

    fn hint(&self, verdict: &str) -> &'static str {
        match (verdict, self.report.verdict) {
            ("unknown", "violated") => {
                ". <i>The search ends at the first violation; --property NAME goes on for one.</i>"
            }
            _ => "",
        }
    }

    fn property(&self, property: &str, verdict: &str) -> String {
        let name = escaped(property);
        let data = format!("class=\"property\" data-name=\"{name}\" data-verdict=\"{verdict}\"");
        let Some((trace, _)) = self.run_of(property) else {
            return format!("<span {data}>{name}</span>");
        };
        let endless = trace.loop_start.map(|it| format!(" data-loop-start=\"{it}\""));
        format!(
            "<a {data}{} href=\"{}\">{name} ({})</a>",
            endless.unwrap_or_default(),
            link(&trace.indices),
            counted(trace.indices.len(), "step")
        )
    }

    /// Each as its expectation, its name and the path of its discovery.
    pub fn properties(&self, cluster: &Cluster) -> Value {
        let checked = cluster.spec.properties().iter().filter(|it| self.has_checked(it.name));
        let checked = checked.map(|it| {
            let expectation = match it.kind {
                kind if kind.is_of_settling() => "Eventually",
                kind if kind == Kind::Sometimes || it.name == QUESTION => "Sometimes",
                _ => "Always",
            };
            let path = self.run_of(it.name).map(|(trace, _)| encoded(&trace.indices));
            json!([expectation, it.name, path])
        });
        checked.collect()
    }

    /// To Stateright, `done` means that each property without a discovery holds.
    pub fn status(&self, cluster: &Cluster) -> Value {
        let report = &self.report;
        json!({
            "done": report.verdict == "proved" && report.verdicts().all(|it| it.1 != "unknown"),
            "model": report.scenario,
            "state_count": report.transitions + 1,
            "unique_state_count": report.states,
            "max_depth": report.depth,
            "properties": self.properties(cluster),
            "recent_path": self.headline,
            "run": report,
        })
    }
}
