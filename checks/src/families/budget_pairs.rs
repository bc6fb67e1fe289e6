//! Every two budgets, in the least cluster in which both can be spent.

use reckon_cluster::{Budget, OperationBudget};

use super::draft::{Allowance, Draft};
use super::needs::{self, Need};

pub fn of(allowances: &[Allowance]) -> Vec<Draft> {
    let with_later = |(place, &one): (usize, &Allowance)| {
        allowances[place..].iter().map(move |&other| pair(one, other))
    };
    allowances.iter().enumerate().flat_map(with_later).collect()
}

fn pair(one: Allowance, other: Allowance) -> Draft {
    let (mut draft, mut wanted) = (Draft::on(""), Vec::new());
    let times = if one == other { 2 } else { 1 };
    for allowance in [one, other] {
        allow(&mut draft, allowance, times, &mut wanted);
    }
    furnish(&mut draft, &wanted, times);
    let (one, other) = (one.name(), other.name());
    match times {
        1 => draft.named(format!("{one}-with-{other}"), format!("{one}, with {other}")),
        _ => draft.named(format!("{one}-twice"), format!("{one}, twice")),
    }
}

fn allow(draft: &mut Draft, allowance: Allowance, times: u32, wanted: &mut Vec<Need>) {
    draft.allow(allowance, times);
    for &need in needs::of(allowance.budget) {
        match need {
            Need::After(budget) => allow(draft, Allowance { budget, ..allowance }, times, wanted),
            need => wanted.push(need),
        }
    }
}

/// The agent has cpus only if it has nothing else, so that both budgets act on the same resource.
fn furnish(draft: &mut Draft, wanted: &[Need], size: u32) {
    let has = |need| wanted.contains(&need);
    let size = size + u32::from(has(Need::Room));
    let is_reserving = draft.has(Budget::Operation(OperationBudget::Reserve));
    let disk = if has(Need::Disk) && !is_reserving { "disk(a)" } else { "disk" };
    let is_on_disk = has(Need::Disk) || has(Need::Provider);
    if !is_on_disk {
        draft.agents[0].add(&format!("cpus:{size}"));
    }
    for &need in wanted {
        match need {
            Need::Disk => {
                let size = size + u32::from(has(Need::SpareDisk));
                draft.agents[0].resources = format!("{disk}:{size}");
            }
            Need::Provider => draft.agents[0].providers = vec![format!("{disk}:{size}")],
            Need::SharedCapability => draft.frameworks[0].capabilities = Some(["shared"]),
            Need::SecondRole => draft.frameworks[0].roles = vec!["a", "b"],
            Need::Principal => draft.frameworks[0].principal = Some("owner"),
            Need::Quota => {
                draft.quota("a").limit = Some(if is_on_disk { "disk:2" } else { "cpus:2" }.into());
            }
            Need::Inline => draft.allocator = Some("inline"),
            Need::Witness(name) => drop(draft.witnesses.insert(name)),
            Need::After(_) | Need::SpareDisk | Need::Room => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use reckon_cluster::Scenario;

    use super::*;

    fn faults_met(allowances: &[Allowance], budget: Budget) -> Vec<Budget> {
        let drafts = of(allowances).into_iter();
        let scenarios = drafts.map(|it| Scenario::parse(&it.name, &it.text()).unwrap());
        let spending = scenarios.filter(|it| it.frameworks[0].may.allow(budget));
        spending.flat_map(|it| Vec::from_iter(it.faults.unspent())).collect()
    }

    #[test]
    fn a_budget_that_joins_the_list_is_crossed_with_every_fault() {
        let mut allowances = Allowance::all();
        allowances.retain(|it| it.budget != Budget::Suppress);
        assert_eq!(faults_met(&allowances, Budget::Suppress), []);
        allowances.push(Budget::Suppress.into());
        assert_eq!(faults_met(&allowances, Budget::Suppress), Budget::of_faults());
    }
}
