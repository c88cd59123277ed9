//! The library on bytes, for bindings to other languages. The typed API is built on it.
//!
//! Every method is made on behalf of a [`Call`], which errors and reports name. A message's type
//! is an [`ElementType`], whose name goes to each peer once.

mod arguments;
mod background;
mod bundle;
mod collective;
mod collectives;
mod collector;
mod communicators;
mod handover;
mod non_blocking;
mod point_to_point;
mod probes;
mod request;
mod spread;
mod terms;
mod tether;
mod varying;
mod waiting;

use std::sync::Arc;

pub(crate) use bundle::Bundle;
pub use collective::Collective;
pub use collector::{Collected, Collector};
pub(crate) use handover::Parcel;
pub use point_to_point::{Inbound, Outbound};
pub use probes::Matched;
pub use request::Request;
pub(crate) use terms::Terms;
pub use tether::Tether;
pub(crate) use varying::{Growing, Tally};
pub use waiting::{await_all, await_any, rewind, test_any};

pub use crate::call::{Call, ElementType, Site};
pub use crate::collective::{Blocks, Builtin, Neighbours, Reduce, packed};
use crate::engine::{Envelope, Name};
pub use crate::engine::{SendMode, TypesMatch};
use crate::group::Group;
pub use crate::kernel::{Kernel, Operand};
pub use crate::memory::{Spread, Storage};
pub use crate::os::sync::this_thread;
use crate::{Comm, NOBODY, Result, SharedComm, Threading, bootstrap};

/// Joins the job, as [`init_with`](crate::init_with) does.
pub fn init(call: Call, threading: Threading, types_match: Option<TypesMatch>) -> Result<Comm> {
    let rank = bootstrap::join(&call, threading)?;
    rank.step().engine.types_match = types_match;
    Ok(Comm::new(Group::world(rank)))
}

/// Lets any thread hold a communicator, for a binding that checks which threads call. Without
/// [`Raw::share`], deadlock detection takes it that only one does.
pub fn shared(comm: Comm) -> SharedComm {
    SharedComm(comm)
}

/// A message's envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The other rank, or [`NOBODY`].
    pub source: usize,
    /// The tag.
    pub tag: u32,
    /// The size.
    pub bytes: usize,
}

impl Status {
    /// Of an operation with no peer.
    pub const EMPTY: Self = Self { source: NOBODY, tag: 0, bytes: 0 };

    #[inline(always)]
    fn new(group: &Group, Envelope { peer, tag, bytes }: Envelope) -> Self {
        Self { source: group.members.rank(peer).unwrap_or(NOBODY), tag, bytes }
    }
}

/// A communicator, for the length of one call. See [`Comm::raw`].
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    pub(crate) group: &'a Arc<Group>,
    pub(crate) call: Call,
}

impl Raw<'_> {
    /// Leaves the job now, though communicators and requests still exist. Their calls then fail.
    /// If the process goes on to fail, the launcher lets the other ranks finish first.
    pub fn finish(&self) {
        self.group.rank.leave(true);
    }

    /// As [`Comm::abort`].
    pub fn abort(&self, status: u8) -> ! {
        self.group.rank.abort(&self.call, status)
    }

    /// Says that any thread may call from now on. Fails under [`Threading::Funneled`].
    pub fn share(&self) -> Result<()> {
        self.group.rank.share(&self.call)
    }

    /// As [`Comm::region`], which lasts until [`end_region`](Self::end_region).
    pub fn begin_region(&self, name: &str) {
        self.group.rank.begin_region(&self.call, name);
    }

    /// Ends the calling thread's innermost region, if it is in one.
    pub fn end_region(&self) {
        self.group.rank.end_region(None);
    }

    /// Whether the job runs under `--strict`.
    pub fn is_strict(&self) -> bool {
        self.group.rank.settings.strict
    }

    /// Whether the job runs under `--explore` or `--replay`, where a clock must decide nothing.
    pub fn is_steered(&self) -> bool {
        self.group.rank.settings.steered
    }

    /// Whether the job runs under `--keep-going`.
    pub fn keeps_going(&self) -> bool {
        self.group.rank.settings.keep_going
    }

    /// A member's rank in the whole job.
    pub fn world_rank(&self, rank: usize) -> Result<usize> {
        Ok(self.group.peer(&self.call, "rank", rank)?.index())
    }

    /// The number of a member's host. Hosts are numbered from 0.
    pub fn host_of(&self, rank: usize) -> Result<usize> {
        Ok(self.group.rank.settings.hosts[self.world_rank(rank)?] as usize)
    }

    /// Sets what reports call the communicator.
    pub fn set_name(&self, name: &str) {
        let entry = (Name::Given(name.into()), self.group.members.clone());
        self.group.rank.step().engine.records.communicators.insert(self.group.context, entry);
    }
}
