//! Runs whole jobs for the tests, under the real launcher and a guard against hangs.
//!
//! - [`Job::run`] makes a closure the ranks of a job; [`Job::example`] runs an example.
//! - [`pcdprun`] with [`run`] or [`Running`] runs any command line.

mod build;
pub mod fuzz;
mod job;
pub mod processes;
mod running;

pub use build::{binary, example, launcher, mpicc, root};
pub use job::{Job, RankResult, TRANSPORTS, pcdprun, variables_of, wrapped};
pub use running::{Outcome, Running, run};
