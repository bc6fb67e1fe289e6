//! The points within a cycle at which a flaw may change a value. The reference changes none.

use crate::allocator::{Agent, Allocator, QuotaUsage, Stage};
use crate::ids::AgentId;
use crate::quota::Quota;
use crate::resources::{Quantities, Resources};
use crate::role::Role;

pub type Seams<'a> = &'a dyn Fn(Seam);

pub enum Seam<'a> {
    /// What is free on an agent is `offerable` less `taken`.
    Free {
        allocator: &'a Allocator,
        agent: &'a Agent,
        offerable: &'a mut Resources,
        taken: &'a mut Resources,
    },
    /// A role's quota enters a cycle over `agents`. `headroom` is what the whole cluster has free.
    Quota {
        allocator: &'a Allocator,
        agents: &'a [AgentId],
        role: &'a Role,
        quota: &'a Quota,
        consumed: &'a mut Quantities,
        headroom: &'a mut Quantities,
    },
    /// The quota that binds `role` is that of `holder`.
    QuotaOf {
        role: &'a Role,
        holder: &'a mut Role,
    },
    /// Of what a role's limits permit of `usable`, the unmet guarantees can spare `allowed`.
    Surplus {
        stage: Stage,
        usable: &'a Resources,
        within_limits: &'a Quantities,
        allowed: &'a mut Quantities,
    },
    /// The roles that were served on one agent take their new places before the next.
    NextAgent {
        reorders: &'a mut bool,
    },
    SecondStage {
        usage: &'a QuotaUsage,
        runs: &'a mut bool,
    },
}
