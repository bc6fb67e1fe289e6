//! Seeded scenarios with equal agents or equal frameworks.

use reckon_protocol::flaws::{Config, Flaw};

/// A linear congruential generator, read by its high bits.
pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

/// What an agent has, and what a framework may do with it.
const FEATURES: [(&str, &str); 9] = [
    ("resources = 'cpus:1'", "launch = 1"),
    ("resources = 'cpus:1'", "launch = 1, kill = 1"),
    ("resources = 'cpus:1'", "reserve = 1"),
    ("resources = 'cpus:1'", "filter = 1, suppress = 1"),
    ("resources = 'cpus:1'", "teardown = 1"),
    ("resources = 'disk(a):1'", "create = 1, failover = 1"),
    ("resources = 'disk(a):1'", "create-shared = 1, destroy = 1"),
    ("resources = 'cpus(b):1'\nestimates = ['cpus:1', 'cpus:0']", "launch = 1"),
    ("resources = 'cpus(b):1'\nproviders = ['disk:1']", "create-disk = 1"),
];

const SURROUNDINGS: [&str; 13] = [
    "",
    "",
    "[faults]\ndisconnect = 1",
    "[faults]\nagent-restart = 1",
    "[faults]\nunreachable = 1",
    "[faults]\nprovider-disconnect = 2",
    "[faults]\nprovider-restart = 1",
    "[faults]\nstray-task = 1",
    "[faults]\nmaster-failover = 1",
    "[operator]\nmay = { remove-agent = 1 }",
    "[operator]\nmay = { reserve = 1 }",
    "[operator]\nmay = { set-quota = 1 }",
    "[roles.a]\nlimit = 'cpus:1'",
];

/// `sizes` are the counts of agents and of frameworks to choose from.
pub fn scenario(dice: &mut Dice, sizes: &[(usize, usize)]) -> String {
    let ((agents, frameworks), (has, may)) = (dice.pick(sizes), dice.pick(&FEATURES));
    let (allocator, surroundings) = (dice.pick(&["actor", "inline"]), dice.pick(&SURROUNDINGS));
    format!(
        "allocator = '{allocator}'\n\
         [[agents]]\ncount = {agents}\n{has}\n\
         [[frameworks]]\ncount = {frameworks}\nroles = ['a']\n\
         capabilities = ['shared', 'revocable']\nmay = {{ {may} }}\n\
         [bounds]\noffers = 1\n{surroundings}"
    )
}

/// The reference half of the time, and else enough flaws that one is likely to act.
pub fn config(dice: &mut Dice) -> Config {
    (0..dice.pick(&[0, 12])).map(|_| dice.pick(&Vec::from_iter(Flaw::all()))).collect()
}
