use reckon_protocol::resources::Resources;
use reckon_spec::prelude::Balance;

fn of(text: &str) -> Resources {
    text.parse().unwrap()
}

#[test]
fn holders_fit_unless_they_take_too_much_or_share_an_item() {
    let total = of("cpus:2;ports:[1-9];zones:{a,b}");
    for (holders, fit) in [
        (["cpus:1.5;ports:[1-4]", "cpus:0.5;ports:[5-9];zones:{a,b}"], true),
        (["cpus:1.5", "cpus:0.501"], false),
        (["ports:[1-5]", "ports:[5-9]"], false),
        (["ports:[9-10]", ""], false),
        (["zones:{a}", "zones:{a}"], false),
        (["cpus(a):1", ""], false),
    ] {
        let left =
            holders.iter().fold(Balance::default().plus(&total), |left, it| left.minus(&of(it)));
        assert_eq!(!left.is_overdrawn(), fit, "{holders:?}");
    }
}

#[test]
fn a_change_is_the_same_however_its_ranges_are_cut() {
    let change = Balance::between(&of("cpus:1;ports:[1-9]"), &of("cpus:1;ports:[1-2,7-9]"));
    assert_eq!(change, Balance::default().minus(&of("ports:[3-4]")).minus(&of("ports:[5-6]")));
    assert_ne!(change, Balance::default().minus(&of("ports:[3-5]")));
}
