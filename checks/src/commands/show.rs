//! `check show`

use clap::Args;

use crate::bundle::Bundle;
use crate::cli::Options;
use crate::console::paint;
use crate::narrate;
use crate::publish::Publisher;
use crate::render::{json, verdict};
use crate::run::Subject;
use crate::searcher::{Searcher, Slot};
use crate::status::{Error, Result, Status};
use crate::text::hanging;

#[derive(Debug, Args)]
pub struct Show {
    #[arg(value_name = "NAME or FILE")]
    scenario: String,
    /// Such as 'framework hears TASK_RUNNING $t' or master-failover; `check list` names them all
    #[arg(value_name = "EVENT", required = true)]
    events: Vec<String>,
}

pub fn command(Show { scenario, events }: &Show, options: &Options) -> Result<Status> {
    options.refuse("show", &["--property", "--shard"])?;
    let subject = Subject::new(Bundle::locate(options).find(scenario)?, options)?;
    let question = subject.source.scenario.read_question(events).map_err(Error::new)?;
    let asked = hanging("Show", &question.to_string(), 4);
    let subject = subject.asking(question);
    let publisher = Publisher::new(options)?;
    let run = Searcher::new(options).search(&subject, &Slot::default());

    publisher.heading(&narrate::setting(&run.cluster));
    publisher.say(&asked);
    let headline = paint(verdict::style(run.status()), &verdict::headline(&run));
    publisher.say_painted(&format!("{headline} ({:.2} s)", run.report.elapsed.as_secs_f64()));
    let (found, mut small_print) = (run.counterexamples(), verdict::small_print(&run));
    // A run speaks for itself, unless it may not be the shortest.
    small_print.retain(|(label, _)| found.is_empty() || *label == "search");
    publisher.small_print(&small_print);
    if let [answer] = &found[..] {
        publisher.say("");
        publisher.save(answer)?;
        publisher.tell(&found);
    }
    publisher.finish(vec![json::Run::of(&run)], &[verdict::case("show", &run)])
}
