//! The collective algorithms, on bytes. Each is an `async fn` over a [`Team`]'s sends and
//! receives, so blocking and non-blocking calls run the same code. None relies on buffering.

mod allreduce_doubling;
mod barrier_dissemination;
mod bcast_binomial;
mod operator;
mod reduce_tree;
mod team;
mod tree;

pub use allreduce_doubling::allreduce;
pub use barrier_dissemination::barrier;
pub use bcast_binomial::bcast;
pub use operator::{Builtin, Reduce};
pub use reduce_tree::reduce;
pub use team::Team;
