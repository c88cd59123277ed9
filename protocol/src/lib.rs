//! What ranks and launcher say to each other, and the deadlock analysis of it.
//!
//! Nothing here does I/O or reads a clock. Programs use the `pcdp` crate, not this one.

mod bounds;
pub mod codec;
mod deadlock;
pub mod env;
mod explore;
mod message;
mod monitor;
mod rank_set;
mod snapshot;

pub use deadlock::{Deadlock, words};
pub use explore::{Coverage, DEFAULT_BUDGET, Explorer, Schedule, ScheduleError, Steering};
pub use message::*;
pub use monitor::{Audit, Monitor, Step};
pub use rank_set::RankSet;
pub use snapshot::*;

/// The most ranks that a job can have.
pub const MAX_RANKS: usize = 1 << 20;

/// The exit status of a deadlocked job.
pub const DEADLOCK_STATUS: u8 = 125;
