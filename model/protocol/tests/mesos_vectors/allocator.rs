//! `allocator.jsonl`: the offers of each cycle. This file plays the master and the clock.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::time::Duration;

use reckon_protocol::allocator::{
    Allocation, Allocator, Call, Capabilities, Effect, Filter, Grant, Input, Options, Profile,
    refusal_time,
};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, Epoch, FrameworkId};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::json::read_operation;
use reckon_protocol::resources::{Pool, Quantities};
use reckon_protocol::role::Role;
use serde_json::Value as Json;

use crate::Replay;
use crate::compare::{Names, amounts, list, normal, resources, role, same, text, weight, written};

/// A case holds for any order of agents, so it is replayed under several.
const SHUFFLES: u64 = 4;

pub fn replay(case: &Json) -> Replay {
    for seed in 0..SHUFFLES {
        let mut run = Run::new(case, seed);
        for (step, number) in list(&case["steps"]).iter().zip(1..) {
            let result = run.take(step).and_then(|grants| run.compare(&grants, step));
            result.map_err(|error| format!("step {number}, shuffle {seed}: {error}"))?;
        }
    }
    Ok(())
}

pub struct Run {
    pub allocator: Allocator,
    agents: Names,
    frameworks: Names,
    seed: u64,
    now: Duration,
    timers: Vec<(Duration, Filter)>,
}

impl Run {
    pub fn new(case: &Json, seed: u64) -> Self {
        let options = &case["options"];
        let excluded = list(&options["fairness_excluded"]).iter();
        let allocator = Allocator::new(Options {
            min_allocatable: list(&options["min_allocatable"]).iter().map(amounts).collect(),
            fairness_excluded: excluded.map(|name| text(name).to_owned()).collect(),
            reserves_gpu_agents: options["filter_gpu_resources"].as_bool().unwrap_or(true),
            ..Options::mesos()
        });
        let (agents, frameworks) = (Names::of(case, "agent"), Names::of(case, "framework"));
        Self { allocator, agents, frameworks, seed, now: Duration::ZERO, timers: Vec::new() }
    }

    /// Takes one step of the case, and returns what it grants.
    pub fn take(&mut self, step: &Json) -> Result<Vec<Grant>, Box<dyn Error>> {
        let inputs = match text(&step["op"]) {
            "allocate" => {
                self.seed += SHUFFLES;
                vec![Input::ShuffledCycle { seed: self.seed }]
            }
            "advance" => {
                self.now +=
                    Duration::from_micros((step["seconds"].as_f64().unwrap() * 1e6).round() as u64);
                let due = self.timers.extract_if(.., |(time, _)| *time <= self.now);
                due.map(|(_, filter)| Input::Expire(filter)).collect()
            }
            "update_agent" => self.replace_total(step),
            _ => vec![Input::Call(self.call(step)?)],
        };
        let mut out = Outbox::default();
        for input in inputs {
            Config::default().step(&mut self.allocator, input, &mut out);
        }
        let mut grants = Vec::new();
        for effect in out.effects {
            match effect {
                Effect::Grant(grant) => grants.push(grant),
                Effect::StartTimer { filter, after } => {
                    self.timers.push((self.now + after, filter))
                }
            }
        }
        out.failure.map_or(Ok(grants), |failure| Err(failure.0.into()))
    }

    /// Mesos replaces a total at once, even under an allocation.
    fn replace_total(&self, step: &Json) -> Vec<Input> {
        let (agent, total) = (self.agent(step), resources(&step["total"]));
        let old = &self.allocator.agents().get(&agent).unwrap().total;
        let pools: BTreeSet<Pool> = old.pools().into_iter().chain(total.pools()).collect();
        let call =
            |pool| Call::ReplaceTotal { agent, epoch: Epoch(0), total: total.in_pool(&pool), pool };
        pools.into_iter().map(call).map(Input::Call).collect()
    }

    fn call(&self, step: &Json) -> Result<Call, Box<dyn Error>> {
        let (framework, agent) = (|| self.framework(step), || self.agent(step));
        Ok(match text(&step["op"]) {
            "add_framework" => {
                Call::AddFramework { framework: framework(), profile: profile(step) }
            }
            "update_framework" => {
                Call::UpdateFramework { framework: framework(), profile: profile(step) }
            }
            "remove_framework" => Call::RemoveFramework { framework: framework() },
            "activate_framework" => Call::ActivateFramework { framework: framework() },
            "deactivate_framework" => Call::DeactivateFramework { framework: framework() },
            "suppress" => Call::Suppress { framework: framework(), roles: self.named_roles(step) },
            "revive" => Call::Revive { framework: framework(), roles: self.named_roles(step) },
            "add_agent" => Call::AddAgent {
                agent: agent(),
                epoch: Epoch(0),
                total: resources(&step["total"]),
                target: resources(&step["total"]),
                used: list(&step["used"]).iter().map(|held| self.allocation(held)).collect(),
            },
            "remove_agent" => Call::RemoveAgent { agent: agent() },
            "activate_agent" => Call::ActivateAgent { agent: agent() },
            "deactivate_agent" => Call::DeactivateAgent { agent: agent() },
            "update_quota" => {
                let (guarantees, limits) = (amounts(&step["guarantees"]), amounts(&step["limits"]));
                Call::SetQuota { role: role(&step["role"]), quota: Quota { guarantees, limits } }
            }
            "update_weight" => {
                Call::SetWeight { role: role(&step["role"]), weight: weight(&step["weight"]) }
            }
            "recover" => Call::Recover {
                agent: agent(),
                allocation: self.allocation(step),
                filter: step["refuse_seconds"].as_f64().and_then(refusal_time),
            },
            "update_allocation" => Call::Convert {
                agent: agent(),
                framework: framework(),
                role: role(&step["role"]),
                conversion: read_operation(&step["operation"])?.value.conversion()?,
            },
            other => return Err(format!("unknown op `{other}`").into()),
        })
    }

    pub fn compare(&self, grants: &[Grant], step: &Json) -> Replay {
        if let Some(totals) = step["role_totals"].as_object() {
            let mut ours = BTreeMap::<&str, Quantities>::new();
            for Grant { allocation, .. } in grants {
                let sum = ours.entry(allocation.role.as_str()).or_default();
                sum.add(&allocation.resources.quantities());
            }
            let mut recorded: BTreeMap<_, Quantities> =
                totals.iter().map(|(role, sums)| (role.as_str(), amounts(sums))).collect();
            ours.retain(|_, sum| !sum.is_empty());
            recorded.retain(|_, sum| !sum.is_empty());
            return same("role totals", ours, recorded);
        }
        let ours = grants.iter().map(|Grant { agent, allocation: held, .. }| {
            (*agent, held.framework, held.role.clone(), normal(&written(&held.resources, None)))
        });
        let recorded = list(&step["offers"]).iter().map(|offer| {
            let entries = normal(list(&offer["resources"]));
            (self.agent(offer), self.framework(offer), role(&offer["role"]), entries)
        });
        same("offers", sorted(ours), sorted(recorded))
    }

    fn agent(&self, json: &Json) -> AgentId {
        AgentId(self.agents.number(&json["agent"]))
    }

    fn framework(&self, json: &Json) -> FrameworkId {
        FrameworkId(self.frameworks.number(&json["framework"]))
    }

    fn allocation(&self, json: &Json) -> Allocation {
        let (role, resources) = (role(&json["role"]), resources(&json["resources"]));
        Allocation { framework: self.framework(json), role, resources }
    }

    /// No role means all of the framework's.
    fn named_roles(&self, step: &Json) -> BTreeSet<Role> {
        let framework = self.allocator.frameworks().get(&self.framework(step)).unwrap();
        let named = roles(&step["roles"]);
        if named.is_empty() { framework.profile.roles.clone() } else { named }
    }
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items
}

fn roles(json: &Json) -> BTreeSet<Role> {
    list(json).iter().map(role).collect()
}

fn profile(step: &Json) -> Profile {
    let has = |name: &str| list(&step["capabilities"]).iter().any(|listed| listed == name);
    Profile {
        roles: roles(&step["roles"]),
        suppressed: roles(&step["suppressed"]),
        capabilities: Capabilities {
            shared: has("SHARED_RESOURCES"),
            revocable: has("REVOCABLE_RESOURCES"),
            refinement: has("RESERVATION_REFINEMENT"),
            gpus: has("GPU_RESOURCES"),
        },
        ..Profile::default()
    }
}
