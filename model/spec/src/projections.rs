//! The parts of a state that properties read. Each is made from the actors' own values, and leaves
//! out all else, so that many states have the same.

mod books;
mod claims;
mod holdings;
mod machine;
mod pools;
mod running;
mod usage;

pub use books::{AgentBook, Books};
pub use claims::Claims;
pub use holdings::{Holder, Holdings};
pub use machine::{Cluster, Frameworks, Machine};
pub use pools::{Hop, PoolCopy, PoolPath, Total, Traffic};
pub use running::{Limits, Running};
pub use usage::{Quotas, Usage, is_common};
