//! The allocator.

mod calls;

pub use calls::*;

impl Capabilities {
    pub fn permit(&self, resource: &crate::resources::Resource) -> bool {
        (self.shared || !resource.is_shared())
            && (self.revocable || !resource.is_revocable())
            && (self.refinement || resource.reservations().len() < 2)
    }
}
