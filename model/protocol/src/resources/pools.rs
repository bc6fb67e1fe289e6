//! Changing a total one pool at a time.

use super::{Pool, Resources, Result};

impl Resources {
    /// The same, with `replacement` in place of all that is in the pool.
    pub fn with_pool(&self, pool: &Pool, replacement: &Self) -> Result<Self> {
        let mut result = self.filter(|resource| resource.pool() != *pool);
        result.add(replacement)?;
        Ok(result)
    }

    /// The second phase of a two-phase total: each pool whose target covers what is `held` of it
    /// becomes that target. The other pools are still draining, and stay as they are.
    pub fn drained_to(&self, target: &Self, held: &Self) -> Result<Self> {
        let mut total = target.clone();
        for pool in held.pools() {
            if !target.covers(&held.in_pool(&pool)) {
                total = total.with_pool(&pool, &self.in_pool(&pool))?;
            }
        }
        Ok(total)
    }
}
