//! The kinds of work that a cluster does, and the troubles that befall it.

use itertools::iproduct;
use reckon_cluster::Budget::{
    self, ExecutorLaunch, Failover, Fault, Kill, Launch, Operation, Operator, Teardown,
};
use reckon_cluster::FaultBudget::{self, *};
use reckon_cluster::OperationBudget::{Create, CreateDisk, CreateShared, Destroy, Reserve};
use reckon_cluster::OperatorBudget::RemoveAgent;
use strum::IntoStaticStr;

use super::draft::Draft;
use super::needs::{self, Need};

#[derive(Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Work {
    Offers,
    Tasks,
    Reservations,
    Providers,
    ProviderTasks,
    Quota,
    Revocable,
    Shared,
    Volumes,
    Executors,
}

impl Work {
    pub const MAIN: [Self; 7] = [
        Self::Tasks,
        Self::Providers,
        Self::Quota,
        Self::Revocable,
        Self::Shared,
        Self::Volumes,
        Self::Executors,
    ];

    pub fn budgets(self) -> &'static [Budget] {
        match self {
            Self::Offers => &[],
            Self::Tasks | Self::ProviderTasks | Self::Quota | Self::Revocable => &[Launch],
            Self::Executors => &[ExecutorLaunch],
            Self::Reservations => &[Operation(Reserve)],
            Self::Providers => &[Operation(CreateDisk)],
            Self::Shared => &[Operation(CreateShared), Operation(Destroy)],
            Self::Volumes => &[Operation(Reserve), Operation(Create)],
        }
    }

    pub fn launches(self) -> bool {
        matches!(self.budgets(), [Launch | ExecutorLaunch])
    }

    /// On an agent with room for so many units of it.
    pub fn draft(self, size: u32) -> Draft {
        let (cpus, disk) = (format!("cpus:{size}"), format!("disk:{size}"));
        let (title, resources, witnesses): (_, _, &[_]) = match self {
            Self::Offers => ("Offers alone", &*cpus, &[]),
            Self::Tasks => ("A task", &cpus, &["task-runs", "task-finishes"]),
            Self::Executors => (
                "A task in an executor",
                &format!("cpus:{}", size + 1),
                &["executor-runs-task", "executor-outlives-task"],
            ),
            Self::Reservations => ("A reservation", &cpus, &["reservation-made"]),
            Self::Providers => ("A provider's disk", "", &["disk-created"]),
            Self::ProviderTasks => ("A task on a provider's disk", "", &["task-runs-on-provider"]),
            Self::Quota => {
                ("A task under quota", "cpus:4", &["task-runs", "guarantee-met", "limit-reached"])
            }
            Self::Revocable => {
                ("A task on a falling estimate", "", &["revocable-task-runs", "task-evicted"])
            }
            Self::Shared => {
                ("A shared volume", &format!("disk(a):{size}"), &["shared-volume-destroyed"])
            }
            Self::Volumes => {
                ("A reservation and a volume", &disk, &["reservation-made", "volume-created"])
            }
        };
        let mut draft = Draft::on(resources).named(<&str>::from(self).into(), title.into());
        draft.witnesses.extend(witnesses);
        self.budgets().iter().for_each(|&budget| draft.allow(budget, 1));
        match self {
            Self::Providers | Self::ProviderTasks => draft.agents[0].providers = vec![disk],
            Self::Quota => {
                draft.quota("a").guarantee = Some("cpus:1".into());
                draft.quota("a").limit = Some("cpus:2".into());
                draft.quota("b").guarantee = Some("cpus:1".into());
            }
            Self::Revocable => {
                draft.agents[0].estimates = vec![cpus, String::new()];
                draft.frameworks[0].capabilities = Some(["revocable"]);
            }
            Self::Shared => draft.frameworks[0].capabilities = Some(["shared"]),
            Self::Offers | Self::Tasks | Self::Reservations | Self::Volumes | Self::Executors => {}
        }
        draft
    }

    pub fn under(self, trouble: Budget, size: u32) -> Draft {
        let mut draft = self.draft(size);
        draft.allow(trouble, 1);
        draft.witnesses.extend(needs::witnesses(trouble));
        if trouble == Kill && !self.launches() {
            draft.allow(Launch, 1);
        }
        if needs::of(trouble).contains(&Need::Provider) && draft.agents[0].providers.is_empty() {
            draft.agents[0].providers.push("disk:1".into());
        }
        let trouble = if trouble == Failover { "framework-failover" } else { trouble.name() };
        let (name, title) = (&draft.name, &draft.title);
        let (name, title) = (format!("{name}-{trouble}"), format!("{title}, under {trouble}"));
        draft.named(name, title)
    }
}

const ENDINGS: [Budget; 4] = [Kill, Failover, Teardown, Operator(RemoveAgent)];

pub fn singly() -> Vec<Draft> {
    let troubles = Budget::of_faults().into_iter().chain(ENDINGS);
    iproduct!(Work::MAIN, troubles).map(|(work, trouble)| work.under(trouble, 1)).collect()
}

pub fn in_pairs() -> Vec<Draft> {
    let mut drafts = Vec::new();
    for work in Work::MAIN.into_iter().chain([Work::ProviderTasks]) {
        let endings = ENDINGS.iter().filter(|&&it| it != Kill || work.launches());
        for &ending in endings.clone() {
            let name = if ending == Operator(RemoveAgent) { "removal" } else { ending.name() };
            drafts.push(mix(work, &format!("fault-and-{name}"), 1, &[ending]));
        }
        drafts.push(mix(work, "lifecycle", 0, &Vec::from_iter(endings.copied())));
        drafts.push(mix(work, "two-faults", 2, &[]));
    }
    drafts
}

/// A name stands for the same bounds in every release, so a new fault does not join these.
const FAULTS: [FaultBudget; 6] =
    [Disconnect, AgentRestart, Unreachable, MasterFailover, ProviderDisconnect, ProviderRestart];

fn mix(work: Work, name: &str, faults: u32, endings: &[Budget]) -> Draft {
    let mut draft = work.draft(1);
    if work == Work::Quota {
        // Here the other role's guarantee is what holds the task back.
        draft.agents[0].resources = "cpus:3".into();
        (draft.quota("a").limit, draft.quota("b").guarantee) = (None, Some("cpus:2".into()));
        draft.witnesses.remove("limit-reached");
    }
    endings.iter().for_each(|&ending| draft.allow(ending, 1));
    if faults > 0 {
        draft.bounds.insert("faults", faults);
        let has_provider = !draft.agents[0].providers.is_empty();
        let can_strike = |it: &Budget| has_provider || !needs::of(*it).contains(&Need::Provider);
        FAULTS.map(Fault).into_iter().filter(can_strike).for_each(|it| draft.allow(it, faults));
    }
    let title = format!("{}: {}", draft.title, name.replace('-', " "));
    draft.named(format!("pairs-{}-{name}", <&str>::from(work)), title)
}
