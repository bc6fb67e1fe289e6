//! `check simulate`

use std::time::Duration;

use reckon_search::Walks;

use crate::bundle::Bundle;
use crate::cli::Options;
use crate::publish::Publisher;
use crate::render::{json, verdict};
use crate::run::Subject;
use crate::searcher::Searcher;
use crate::status::{Result, Status};

const WITHOUT_A_LIMIT: Duration = Duration::from_secs(10);

pub fn command(
    scenario: &str,
    walks: Option<u64>,
    length: usize,
    options: &Options,
) -> Result<Status> {
    let subject = Subject::new(Bundle::locate(options).find(scenario)?, options)?;
    let publisher = Publisher::new(options)?;
    let mut limits = options.clone();
    if walks.is_none() && options.max_states.is_none() {
        limits.timeout.get_or_insert(WITHOUT_A_LIMIT);
    }
    let shard = options.shard.map_or((0, 1), |shard| (shard.index as u64, shard.count as u64));
    let run = Searcher::new(&limits)
        .simulate(&subject, Walks { seed: options.seed, walks, length, shard });
    publisher.show(&run);
    run.counterexamples().iter().try_for_each(|it| publisher.save(it))?;
    publisher.finish(vec![json::Run::of(&run)], &[verdict::case("simulation", &run)])
}
