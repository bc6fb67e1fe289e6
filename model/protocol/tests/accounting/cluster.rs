//! Random small clusters, and random things that a master may then ask of their allocator.

use std::collections::BTreeSet;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use reckon_protocol::allocator::{
    Allocation, Allocator, Call, Capabilities, Effect, Input, Options, Profile, Weight,
};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, Epoch, FrameworkId};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::{DiskKind, DiskSource, Operation, Reservation, Resources};

use crate::generate::{entry, parsed, role};

const ROLES: [&str; 6] = ["a", "b", "c", "a/x", "a/y", "*"];

/// Each number's digits, in mixed bases, make the choices of one step.
#[derive(Clone, Debug)]
pub struct Script {
    options: u64,
    steps: Vec<u64>,
}

pub fn scripts() -> BoxedStrategy<Script> {
    (any::<u64>(), vec(any::<u64>(), 8..40))
        .prop_map(|(options, steps)| Script { options, steps })
        .boxed()
}

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        let digit = self.0 % bound as u64;
        self.0 /= bound as u64;
        digit as usize
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn total(&mut self) -> Resources {
        let base = ["cpus:2;mem:4", "cpus:3;mem:2;disk:2", "cpus:1;ports:[1-4]", "mem:3"];
        let mount = DiskSource::new(DiskKind::Mount);
        let extras = [
            entry("cpus(a):1"),
            entry("mem(b):2"),
            entry("cpus:2").with_revocable(true),
            entry("disk:3").with_source(mount),
            entry("disk(a):1").with_volume("v", true),
            entry("cpus(a):1").with_reservation(Reservation::dynamic(role("a/x"))),
            entry("gpus:1"),
        ];
        let base = parsed(self.pick(&base));
        let extras = extras.into_iter().filter(|_| self.one_in(5));
        Resources::sum(base.iter().cloned().chain(extras)).unwrap()
    }

    fn profile(&mut self) -> Profile {
        let roles = BTreeSet::from([role(self.pick(&ROLES)), role(self.pick(&ROLES[..3]))]);
        let roles: BTreeSet<_> = roles.into_iter().rev().take(1 + self.below(2)).collect();
        let mut can = || !self.one_in(3);
        let capabilities =
            Capabilities { shared: can(), revocable: can(), refinement: can(), gpus: can() };
        let own_size = roles.first().filter(|_| self.one_in(6)).cloned();
        let sizes = self.pick(&[vec![], vec!["disk:1".parse().unwrap()]]);
        Profile {
            suppressed: roles.iter().filter(|_| self.one_in(8)).cloned().collect(),
            min_allocatable: own_size.map(|role| (role, sizes)).into_iter().collect(),
            roles,
            capabilities,
        }
    }

    fn quota(&mut self) -> Quota {
        let (guarantees, limits) = self.pick(&[
            ("", ""),
            ("cpus:1", ""),
            ("cpus:4;disk:3", ""),
            ("cpus:1;mem:2", "cpus:2;mem:2"),
            ("", "cpus:1;mem:0;disk:4"),
            ("mem:1", "cpus:0;mem:1"),
        ]);
        Quota { guarantees: guarantees.parse().unwrap(), limits: limits.parse().unwrap() }
    }

    /// Something to do with what a framework holds.
    fn call_on_held(&mut self, allocator: &Allocator, agent: AgentId) -> Option<Call> {
        let record = allocator.agents().get(&agent).filter(|it| !it.allocations.is_empty())?;
        let held = self.pick(&record.allocations);
        let part = self.pick(held.resources.iter().as_slice()).unit();
        let allocation = Allocation { resources: part.clone().into(), ..held.clone() };
        let filter = self.one_in(2).then_some(Duration::from_secs(5));
        let may_reserve = !(part.is_reserved() || part.is_revocable() || held.role.is_any())
            && record.target.contains(&allocation.resources);
        Some(match self.below(4) {
            0 if part.is_shared() => Call::AddCopies { agent, allocation },
            0 if may_reserve => {
                let resources =
                    part.with_reservation(Reservation::dynamic(held.role.clone())).into();
                let conversion =
                    Operation::Reserve { resources, source: None }.conversion().unwrap();
                Call::Convert { agent, framework: held.framework, role: held.role, conversion }
            }
            1 => Call::Recover { agent, allocation, filter },
            _ => Call::Recover { agent, allocation: held, filter },
        })
    }

    fn input(&mut self, allocator: &Allocator) -> Option<Input> {
        let (agent, framework) = (AgentId(self.below(3) as u64), FrameworkId(self.below(3) as u64));
        let (epoch, known) = (Epoch(0), allocator.frameworks().get(&framework));
        Some(Input::Call(match (self.below(24), known) {
            (0..=5, _) if !allocator.agents().contains_key(&agent) => {
                let total = self.total();
                let resources = total.filter(|_| self.one_in(4));
                let used = Allocation { framework, role: role("a/x"), resources };
                let used = Vec::from_iter(Some(used).filter(|it| !it.resources.is_empty()));
                Call::AddAgent { agent, epoch, target: total.clone(), total, used }
            }
            (0, _) => Call::SetTarget { agent, epoch, target: self.total() },
            (1, _) => self.pick(&[
                Call::RemoveAgent { agent },
                Call::DeactivateAgent { agent },
                Call::ActivateAgent { agent },
            ]),
            (6..=11, None) => Call::AddFramework { framework, profile: self.profile() },
            (6, Some(_)) => Call::UpdateFramework { framework, profile: self.profile() },
            (7, Some(known)) => self.pick(&[
                Call::RemoveFramework { framework },
                Call::DeactivateFramework { framework },
                Call::ActivateFramework { framework },
                Call::Suppress { framework, roles: known.profile.roles.clone() },
                Call::Revive { framework, roles: known.profile.roles.clone() },
            ]),
            (12..=14, _) => {
                Call::SetQuota { role: role(self.pick(&ROLES[..3])), quota: self.quota() }
            }
            (15, _) => Call::SetWeight {
                role: role(self.pick(&ROLES)),
                weight: Weight(self.pick(&[1000, 2000])),
            },
            (16..=18, _) => return Some(Input::ShuffledCycle { seed: self.0 }),
            (19, _) => return allocator.filters().next().cloned().map(Input::Expire),
            _ => self.call_on_held(allocator, agent)?,
        }))
    }
}

/// Takes a step that must fail no check.
pub fn step(allocator: &mut Allocator, input: Input) -> Vec<Effect> {
    let mut out = Outbox::default();
    Config::default().step(allocator, input.clone(), &mut out);
    assert_eq!(out.failure, None, "{input:?}");
    out.effects
}

impl Script {
    /// The allocator after each step.
    pub fn states(&self, keeps_counts: bool) -> Vec<Allocator> {
        let mut dice = Dice(self.options);
        let sizes = dice.pick::<&[&str]>(&[
            &[],
            &["cpus:1", "mem:2"],
            &["cpus:1;mem:1"],
            &["ports:2", "cpus:2"],
        ]);
        let mut allocator = Allocator::new(Options {
            keeps_counts,
            min_allocatable: sizes.iter().map(|size| size.parse().unwrap()).collect(),
            fairness_excluded: dice.one_in(4).then(|| "mem".to_owned()).into_iter().collect(),
            reserves_gpu_agents: dice.one_in(2),
            ..Options::default()
        });
        let after = |&number: &u64| {
            let input = Dice(number).input(&allocator)?;
            step(&mut allocator, input);
            Some(allocator.clone())
        };
        self.steps.iter().filter_map(after).collect()
    }
}
