//! A communicator: the runtime's, and all that MPI hangs on it.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use pcdp::raw::Raw;
use pcdp::{SharedComm, Source};

use super::attribute::Attributes;
use super::group::Group;
use super::topology::Topology;
use crate::constants::*;
use crate::error::handler::Handler;
use crate::error::{Error, Result, ensure};
use crate::handle::{CommHandle, Table};
use crate::job::{self, Call};
use crate::sync::Lock;

pub static COMMS: Table<CommHandle, Arc<Comm>> = Table::new();
static WORLD: OnceLock<Arc<Comm>> = OnceLock::new();
static SELF: OnceLock<Arc<Comm>> = OnceLock::new();

pub struct Comm {
    pub runtime: SharedComm,
    pub rank: usize,
    pub size: usize,
    pub handler: Handler,
    pub name: Lock<Vec<u8>>,
    pub attributes: Attributes,
    pub topology: Option<Topology>,
    /// The address and size of the buffer attached for its buffered sends.
    pub send_buffer: Lock<Option<(usize, i64)>>,
    group: OnceLock<Arc<Group>>,
}

/// A communicator for the length of a call. It is counted only if another thread could free it.
pub struct Held(&'static Arc<Comm>, Option<Arc<Comm>>);

impl Deref for Held {
    type Target = Arc<Comm>;

    #[inline(always)]
    fn deref(&self) -> &Arc<Comm> {
        self.1.as_ref().unwrap_or(self.0)
    }
}

impl Comm {
    fn new(runtime: pcdp::Comm, name: &str, topology: Option<Topology>) -> Arc<Self> {
        Arc::new(Self {
            rank: runtime.rank(),
            size: runtime.size(),
            runtime: pcdp::raw::shared(runtime),
            handler: Handler::default(),
            name: Lock::new(name.into()),
            attributes: Attributes::default(),
            topology,
            send_buffer: Lock::default(),
            group: OnceLock::new(),
        })
    }

    pub fn predefine(call: Call, world: pcdp::Comm) {
        SELF.get_or_init(|| Self::new(world.raw(call).alone(), "MPI_COMM_SELF", None));
        WORLD.get_or_init(|| Self::new(world, "MPI_COMM_WORLD", None));
    }

    /// Also once the job has ended.
    pub fn world() -> Option<&'static Arc<Self>> {
        WORLD.get()
    }

    /// For a call that runs none of the program's code.
    #[inline(always)]
    pub fn get(handle: CommHandle) -> Result<Held> {
        match WORLD.get() {
            Some(world) if handle == MPI_COMM_WORLD => Ok(Held(world, None)),
            _ => {
                Self::other(handle).map(|comm| Held(comm, job::has_threads().then(|| comm.clone())))
            }
        }
    }

    /// Only one that needs no counting.
    #[inline(always)]
    pub fn quick(handle: CommHandle) -> Option<&'static Self> {
        match handle {
            MPI_COMM_WORLD => WORLD.get(),
            _ if job::has_threads() => None,
            _ => Self::other(handle).ok(),
        }
        .map(|comm| &**comm)
    }

    #[inline(never)]
    fn other(handle: CommHandle) -> Result<&'static Arc<Self>> {
        SELF.get().filter(|_| handle == MPI_COMM_SELF).map_or_else(|| COMMS.borrow(handle), Ok)
    }

    pub fn share(handle: CommHandle) -> Result<Arc<Self>> {
        Ok(Self::get(handle)?.clone())
    }

    #[inline(always)]
    pub fn raw(&self, call: Call) -> Raw<'_> {
        self.runtime.raw(call)
    }

    pub fn group(&self, call: Call) -> &Arc<Group> {
        let members = (0..self.size).filter_map(|rank| self.raw(call).world_rank(rank).ok());
        self.group.get_or_init(|| Group::new(members))
    }

    /// Checks a rank that the program gave as a `role`, such as "root".
    #[inline(always)]
    pub fn member(&self, rank: i32, role: &str) -> Result<usize> {
        if (rank as usize) < self.size { Ok(rank as usize) } else { Err(self.stranger(rank, role)) }
    }

    #[cold]
    fn stranger(&self, rank: i32, role: &str) -> Error {
        let class = if role == "root" { MPI_ERR_ROOT } else { MPI_ERR_RANK };
        let last = self.size - 1;
        Error::new(
            class,
            format!("{role} {rank} is out of range: the communicator has ranks 0 to {last}"),
        )
    }

    #[inline(always)]
    pub fn destination(&self, rank: i32, tag: i32) -> Result<(Option<usize>, u32)> {
        let rank =
            if rank == MPI_PROC_NULL { None } else { Some(self.member(rank, "destination")?) };
        ensure!(tag >= 0, MPI_ERR_TAG, "the tag is negative: {}", { tag });
        Ok((rank, tag as u32))
    }

    #[inline(always)]
    pub fn source(&self, rank: i32, tag: i32) -> Result<(Source, Option<u32>)> {
        let source = match rank {
            MPI_ANY_SOURCE => Source::Any,
            MPI_PROC_NULL => Source::Nobody,
            _ => Source::Rank(self.member(rank, "source")?),
        };
        ensure!(tag >= 0 || tag == MPI_ANY_TAG, MPI_ERR_TAG, "the tag is negative: {}", { tag });
        Ok((source, tag.try_into().ok()))
    }

    /// A handle for a communicator made from this one.
    pub fn adopt(
        &self,
        call: Call,
        made: Option<pcdp::Comm>,
        topology: Option<Topology>,
    ) -> Result<CommHandle> {
        let Some(made) = made else { return Ok(MPI_COMM_NULL) };
        let child = Self::new(made, "", topology);
        child.handler.set(self.handler.get());
        COMMS.insert_for(call, child)
    }

    pub fn split(
        &self,
        call: Call,
        color: Option<i32>,
        key: i32,
        topology: Option<Topology>,
    ) -> Result<CommHandle> {
        let made = self.raw(call).split(color.map(|color| color as u64), key.into())?;
        self.adopt(call, made, topology)
    }
}
