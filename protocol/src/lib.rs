//! What ranks and launcher say to each other, and the deadlock analysis of it.
//!
//! Nothing here does I/O or reads a clock. Programs use the `pcdp` crate, not this one.

pub mod codec;
pub mod env;
mod message;
mod rank_set;
mod snapshot;

pub use message::*;
pub use rank_set::RankSet;
pub use snapshot::*;

/// The most ranks that a job can have.
pub const MAX_RANKS: usize = 1 << 20;

/// The exit status of a deadlocked job.
pub const DEADLOCK_STATUS: u8 = 125;
