//! The index of the properties, in the order in which reports list them.

use crate::property::Property;

/// An actor that breaks it stops, and nothing more is judged of it. So every verdict needs it.
pub const NO_FAILED_CHECK: Property = no_failed_check::PROPERTY;

macro_rules! properties {
    ($($file:ident,)*) => {
        $(mod $file;)*
        pub const ALL: &[Property] = &[$($file::PROPERTY),*];
    };
}

properties! {
    total_contains_allocated,
    no_double_use,
    conversions_apply_once,
    sorters_match_allocator,
    allocator_matches_master,
    agree_in_flight,
    no_failed_check,
    offers_valid,
    deactivation_respected,
    quota_limit_respected,
    quota_headroom_kept,
    fair_order,
    status_truthful,
    calls_honoured,
    master_agent_agree,
    no_dangling_records,
    free_resources_offered,
    tasks_settle,
    operations_settle,
}
