//! `check list`

use itertools::Itertools;
use reckon_protocol::all_outcomes;
use reckon_protocol::flaws::{Flaw, Origin};
use reckon_protocol::messages::Reason;
use reckon_spec::vocabulary::EventKind;
use reckon_spec::{Kind, Property};
use serde_json::{Value, json};

use crate::bundle::Bundle;
use crate::cli::Options;
use crate::console::{STRONG, paint, say};
use crate::families::Family;
use crate::status::{Result, Status};
use crate::text::{columns, counted, listed, printable};

struct Item {
    name: String,
    summary: String,
    tags: Vec<String>,
}

pub fn command(options: &Options) -> Result<Status> {
    options.refuse("list", &["--shard", "--junit", "--out"])?;
    let bundle = Bundle::locate(options);
    let mut sources = bundle.scenarios()?;
    let family = |family: &Family| {
        let members =
            sources.iter().filter(|it| it.family.is_some_and(|it| it.name == family.name));
        Item::new(family.name, family.summary, [counted(members.count(), "scenario")])
    };
    let families = bundle.families().map(family).collect();
    let is_brief = !options.json && !options.verbose;
    sources.retain(|it| {
        !it.is_out_of_reach() && it.family.is_none_or(|family| family.is_offered || !is_brief)
    });
    sources.sort_by(|one, other| one.scenario.name.cmp(&other.scenario.name));
    let scenarios = sources.iter().map(|source| &source.scenario).map(|scenario| {
        let tags = [scenario.deep.then_some("deep"), scenario.liveness.then_some("liveness")];
        Item::new(&scenario.name, &scenario.title, tags.into_iter().flatten())
    });
    let (witnesses, properties): (Vec<_>, _) =
        reckon_spec::properties().iter().partition(|it| it.kind == Kind::Sometimes);
    let sections: [(&str, Vec<Item>); 8] = [
        ("scenarios", scenarios.collect()),
        ("families", families),
        ("properties", properties.into_iter().map(property).collect()),
        ("witnesses", witnesses.into_iter().map(property).collect()),
        ("events", EventKind::all().filter(|it| it.is_outward()).map(event).collect()),
        ("reasons", Reason::NAMES.iter().map(plain).collect()),
        ("outcomes", all_outcomes().iter().map(plain).collect()),
        ("flaws", Flaw::all().map(flaw).collect()),
    ];
    if options.json {
        let mut report = json!({"version": 1});
        for (name, items) in sections {
            report[name] = items.iter().map(Item::json).collect();
        }
        say(&format!("{report:#}"));
        return Ok(Status::AsExpected);
    }
    let paragraph = |(name, items): (&str, Vec<Item>)| {
        let rows: Vec<_> = items.iter().map(Item::row).collect();
        format!("{}\n{}", paint(STRONG, name), printable(&columns(&rows, &[]).join("\n")))
    };
    say(&sections.into_iter().filter(|it| !it.1.is_empty()).map(paragraph).join("\n\n"));
    Ok(Status::AsExpected)
}

fn property(property: &Property) -> Item {
    let when = match property.kind {
        Kind::Always => Some("always"),
        Kind::AtQuiescence => Some("at quiescence"),
        Kind::Eventually => Some("eventually"),
        Kind::Sometimes => None,
    };
    Item::new(property.name, property.summary, when)
}

fn event(kind: EventKind) -> Item {
    let about = match kind.topics() {
        [] => String::new(),
        topics => format!("About: {}", listed(topics)),
    };
    Item::new(kind.name(), &about, kind.is_status().then_some("may have a reason"))
}

fn plain(name: impl ToString) -> Item {
    Item::new(&name.to_string(), "", None::<&str>)
}

fn flaw(flaw: Flaw) -> Item {
    let about = flaw.about();
    let origin = match about.origin {
        Origin::Ticket(ticket) => Some(ticket.to_owned()),
        Origin::HalfFix(ticket) => Some(format!("half-fix of {ticket}")),
        Origin::Rule => None,
    };
    let release = about.in_mesos_1_11.then(|| "in mesos-1.11".to_owned());
    Item::new(
        about.name,
        about.summary,
        origin.into_iter().chain(release).chain(about.mirrors.map(str::to_owned)),
    )
}

impl Item {
    fn new(name: &str, summary: &str, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let tags = tags.into_iter().map(Into::into).collect();
        Self { name: name.to_owned(), summary: summary.to_owned(), tags }
    }

    fn row(&self) -> Vec<String> {
        let tags = (!self.tags.is_empty()).then(|| format!(" ({})", self.tags.join(", ")));
        vec![format!("  {}", self.name), self.summary.clone() + &tags.unwrap_or_default()]
    }

    fn json(&self) -> Value {
        json!({"name": self.name, "summary": self.summary, "tags": self.tags})
    }
}
