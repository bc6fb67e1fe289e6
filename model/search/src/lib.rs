//! Exhaustive search of communicating state machines.
