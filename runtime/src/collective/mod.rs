//! The collective algorithms, on bytes. Each is an `async fn` over a [`Team`]'s sends and
//! receives, so blocking and non-blocking calls run the same code. None relies on buffering.
//!
//! `table` chooses among them, and `dispatch` runs its choice.

/// An `async` block that is compiled into whatever awaits it, which `#[inline]` cannot ask of an
/// `async fn`. A blocking call then keeps no state for it.
macro_rules! inlined {
    ($body:block) => {
        std::convert::identity(
            #[inline(always)]
            async move {
                $body
            },
        )
    };
}

mod allgather_doubling;
mod allgather_packed;
mod allgather_ring;
mod allgather_rooted;
mod allreduce_doubling;
mod allreduce_halving;
mod alltoall_bruck;
mod alltoall_by_host;
mod alltoall_paced;
mod alltoall_pairwise;
mod barrier_dissemination;
mod batch;
mod bcast_binomial;
mod bcast_chain;
mod blocks;
mod board;
mod board_bulk;
mod by_host;
mod direct;
mod dispatch;
mod gather_binomial;
mod neighbours;
mod operator;
mod placement;
mod reduce_sliced;
mod reduce_tree;
mod reduce_wide;
mod scan_sweeps;
mod scratch;
#[cfg(test)]
mod simulation;
mod table;
mod team;
#[cfg(test)]
mod tests;
mod tree;
mod whole_tree;

pub use bcast_binomial::bcast as bcast_binomial;
pub use blocks::{Blocks, one_after_another, packed, share};
pub use dispatch::*;
pub use neighbours::{Neighbours, exchange};
pub use operator::{Builtin, Reduce};
pub use placement::Placement;
pub use reduce_tree::steps_to_root;
pub use scan_sweeps::{exscan, scan};
pub use scratch::Scratch;
pub use team::Team;
