//! Scenarios that are derived from the lists of budgets, faults and shapes. People write the
//! scenarios that they think of; a family has the others too.

mod allocator;
mod budget_pairs;
mod draft;
mod finds;
mod needs;
mod twos;
mod work;

pub use draft::{Allowance, Draft};

/// `--deep` gives up on a member with no proof yet after this many states.
pub const REACH: u64 = 1_000_000;

pub struct Family {
    pub name: &'static str,
    pub summary: &'static str,
    /// A member with more states waits for `--deep`.
    pub quick: u64,
    /// Whether its members keep their names from one release to the next.
    pub is_offered: bool,
    drafts: fn() -> Vec<Draft>,
}

pub static FAMILIES: [Family; 6] = [
    Family {
        name: "work",
        summary: "Each kind of work under each fault, and under each way to end it",
        quick: 350_000,
        is_offered: true,
        drafts: work::singly,
    },
    Family {
        name: "work-pairs",
        summary: "Each kind of work under two of those",
        quick: 0,
        is_offered: true,
        drafts: work::in_pairs,
    },
    Family {
        name: "budget-pairs",
        summary: "Each budget or fault with each other, and with itself",
        quick: 5_000,
        is_offered: false,
        drafts: || budget_pairs::of(&Allowance::all()),
    },
    Family {
        name: "twos",
        summary: "Each kind of work under each fault, with two of one thing",
        quick: 30_000,
        is_offered: false,
        drafts: twos::of_one_thing,
    },
    Family {
        name: "allocator",
        summary: "Each set-up of roles, reservations, quota and sizes with up to three features",
        quick: 5_000,
        is_offered: false,
        drafts: allocator::set_ups,
    },
    Family {
        name: "wide",
        summary: "Each kind of work under each fault, on several agents for two frameworks",
        quick: 0,
        is_offered: false,
        drafts: twos::of_everything,
    },
];

impl Family {
    /// Its record's name in the folder of the proofs.
    pub fn file(&self) -> String {
        format!("{}.family", self.name)
    }

    pub fn members(&self) -> Vec<Draft> {
        (self.drafts)().into_iter().map(finds::added).collect()
    }
}
