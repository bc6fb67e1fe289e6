//! The model of a reckon cluster.
