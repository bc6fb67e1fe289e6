//! The agent's two-phase total. A new master starts from it, so it must cover what is in use.

use super::{Checkpoint, Task};
use crate::outbox::Result;
use crate::resources::{Conversion, Pool, Resources};

impl Checkpoint {
    pub(super) fn live_tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(|task| task.status.state.is_live())
    }

    /// The inputs of the operations that providers are working on.
    pub(super) fn held(&self) -> Result<Resources> {
        Ok(self.forwarded.sum_of(|spec| Ok(spec.held()))?)
    }

    pub(super) fn used(&self) -> Result<Resources> {
        let of_tasks = self.tasks.sum_of(|task| match task.status.state.is_live() {
            true => Ok(task.spec.resources.clone()),
            false => Ok(Resources::new()),
        });
        Ok(of_tasks?.plus(&self.held()?)?)
    }

    /// Whether the resources are free in both the total and the target.
    pub(crate) fn has_room_for(&self, resources: &Resources) -> Result<bool> {
        let used = self.used()?.unshared();
        Ok([&self.total, &self.target].iter().all(|it| it.saturating_sub(&used).covers(resources)))
    }

    pub(super) fn set_target(&mut self, pool: &Pool, target: &Resources) -> Result {
        self.target = self.target.with_pool(pool, target)?;
        self.settle()
    }

    /// Converts the target, and a total that is draining too, if the input is free in it.
    pub(super) fn convert(&mut self, conversion: &Conversion) -> Result {
        self.target.apply(conversion)?;
        if self.total.saturating_sub(&self.used()?).contains(&conversion.consumed) {
            self.total.apply(conversion)?;
        }
        self.settle()
    }

    /// Ends the drain of each pool whose target covers its use.
    pub(super) fn settle(&mut self) -> Result {
        if self.total != self.target {
            self.total = self.total.drained_to(&self.target, &self.used()?)?;
        }
        Ok(())
    }
}
