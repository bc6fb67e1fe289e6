use reckon_protocol::memo::FEW;
use reckon_spec::prelude::*;

/// Whether `no-double-use` lets these offers stand on an agent that has `capacity`.
fn fit(offers: &[&str], capacity: &str) -> bool {
    let (agent, framework) = (AgentId(1), FrameworkId(1));
    let mut record = AgentRecord::default();
    for (serial, text) in (0..).zip(offers) {
        let (role, resources) = ("a".parse().unwrap(), text.parse().unwrap());
        let id = OfferId { agent, framework, serial };
        record.offers.insert(id, Allocation { framework, role, resources });
    }
    let owner = Holdings { capacity: capacity.parse().unwrap(), ..Holdings::default() };
    let property = reckon_spec::properties().iter().find(|it| it.name == "no-double-use").unwrap();
    let [State::Holdings(judge)] = property.states else { panic!("it has other functions") };
    judge(agent, &[&Holdings::of_master(&record), &owner]).is_ok()
}

#[test]
fn many_offers_are_judged_as_few_are() {
    for count in [2, FEW, FEW + 1, 10 * FEW] {
        let total = format!("cpus:{count};ports:[1-2]");
        for (more, fits) in [
            (["ports:[1-1]", "ports:[2-2]"], true),
            (["ports:[1-1]", "ports:[1-1]"], false),
            (["ports:[1-1]", "cpus:0.001"], false),
            (["ports:[1-1]", "ports:[2-2];cpus:0.001"], false),
        ] {
            let offers = [vec!["cpus:1"; count], more.to_vec()].concat();
            assert_eq!(fit(&offers, &total), fits, "{count} offers and {more:?}");
        }
    }
}
