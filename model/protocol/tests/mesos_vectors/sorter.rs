//! `sorter.jsonl`: the order of clients after each step.

use reckon_protocol::ids::AgentId;
use reckon_protocol::outbox::Result;
use reckon_protocol::resources::{Amount, Conversion, Resource, Resources};
use reckon_protocol::role::Role;
use reckon_protocol::sorter::{Ranking, Sorter, Total};
use serde_json::Value as Json;

use crate::Replay;
use crate::compare::{Names, amounts, list, resources, role, same, text, weight};

pub fn replay(case: &Json) -> Replay {
    let (mut sorter, mut total) = (Sorter::new(true), Total::default());
    let agents = Names::of(case, "agent");
    for (step, number) in list(&case["steps"]).iter().zip(1..) {
        take_step(&mut sorter, &mut total, &agents, step)
            .map_err(|failure| format!("step {number}: {failure}"))?;
        if let Some(recorded) = step.get("order") {
            let mut counted = total.quantities().clone();
            for name in list(&case["fairness_excluded"]) {
                counted.set(text(name), Amount::ZERO);
            }
            let ranking = Ranking::new(&sorter, &counted, |_| true);
            let ours = ranking.order().into_iter().map(|place| ranking.path(place).as_str());
            let recorded = Vec::from_iter(list(recorded).iter().map(text));
            same(&format!("order after step {number}"), ours.collect(), recorded)?;
        }
    }
    Ok(())
}

fn take_step(sorter: &mut Sorter<Role>, total: &mut Total, agents: &Names, step: &Json) -> Result {
    let client = || role(&step["client"]);
    let agent = || AgentId(agents.number(&step["agent"]));
    match text(&step["op"]) {
        "add" => sorter.add(&client()),
        "remove" => sorter.remove(&client()),
        "activate" => sorter.set_active(&client(), true),
        "deactivate" => sorter.set_active(&client(), false),
        "update_weight" => sorter.set_weight(&role(&step["path"]), weight(&step["weight"])),
        "add_agent" => {
            let amounts: Vec<_> = amounts(&step["quantities"]);
            let scalars = amounts.into_iter().map(|(name, amount)| Resource::scalar(name, amount));
            total.set(agent(), Resources::sum(scalars)?).map(drop)
        }
        "remove_agent" => total.set(agent(), Resources::new()).map(drop),
        "allocated" => sorter.charge(&client(), agent(), &resources(&step["resources"])),
        "unallocated" => sorter.release(&client(), agent(), &resources(&step["resources"])),
        "update" => {
            let (consumed, converted) = (resources(&step["old"]), resources(&step["new"]));
            sorter.convert(&client(), agent(), &Conversion { consumed, converted })
        }
        other => panic!("unknown op `{other}`"),
    }
}
