//! A communicator: the runtime's, and all that MPI hangs on it.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use pcdp::raw::{Raw, Tether};
use pcdp::{SharedComm, Source};

use super::attribute::Attributes;
use super::group::Group;
use super::topology::Topology;
use crate::constants::*;
use crate::error::handler::Handler;
use crate::error::{Error, Result};
use crate::handle::{CommHandle, Handle, Table};
use crate::job::{self, Call};
use crate::sync::Lock;

pub static COMMS: Table<CommHandle, Arc<Comm>> = Table::new();
static SELF: OnceLock<Arc<Comm>> = OnceLock::new();

pub struct Comm {
    pub runtime: SharedComm,
    pub rank: usize,
    pub size: usize,
    pub handler: Handler,
    pub name: Lock<Vec<u8>>,
    pub attributes: Attributes,
    pub topology: Option<Topology>,
    pub send_buffer: Lock<Option<SendBuffer>>,
    group: OnceLock<Arc<Group>>,
    /// Makes its requests cheaper.
    _tether: Tether,
}

/// The memory that a program has attached for its buffered sends.
#[derive(Clone, Copy, Default)]
pub struct SendBuffer {
    pub address: usize,
    pub size: i64,
}

/// A communicator for the length of a call. It is counted only if another thread could free it.
pub struct Held {
    pub handle: CommHandle,
    borrowed: &'static Arc<Comm>,
    counted: Option<Arc<Comm>>,
}

impl Deref for Held {
    type Target = Arc<Comm>;

    #[inline(always)]
    fn deref(&self) -> &Arc<Comm> {
        self.counted.as_ref().unwrap_or(self.borrowed)
    }
}

/// A rank or tag that a call cannot take. It has no words yet, so it costs nothing to drop.
pub enum Misaddressed {
    Rank { role: &'static str, rank: i32, size: usize },
    Tag(i32),
}

impl From<Misaddressed> for Error {
    #[cold]
    fn from(mistake: Misaddressed) -> Self {
        match mistake {
            Misaddressed::Rank { role, rank, size } => {
                let class = if role == "root" { MPI_ERR_ROOT } else { MPI_ERR_RANK };
                let ranks = format!("the communicator has ranks 0 to {}", size - 1);
                Self::new(class, format!("{role} {rank} is out of range: {ranks}"))
            }
            Misaddressed::Tag(tag) => Self::new(MPI_ERR_TAG, format!("the tag is negative: {tag}")),
        }
    }
}

type Checked<T> = std::result::Result<T, Misaddressed>;

#[inline(always)]
pub fn check_tag(tag: i32) -> Checked<u32> {
    tag.try_into().map_err(|_| Misaddressed::Tag(tag))
}

impl Comm {
    fn new(call: Call, runtime: pcdp::Comm, name: &str, topology: Option<Topology>) -> Arc<Self> {
        Arc::new(Self {
            rank: runtime.rank(),
            size: runtime.size(),
            _tether: runtime.raw(call).tether(),
            runtime: pcdp::raw::shared(runtime),
            handler: Handler::default(),
            name: Lock::new(name.into()),
            attributes: Attributes::default(),
            topology,
            send_buffer: Lock::default(),
            group: OnceLock::new(),
        })
    }

    /// Makes `MPI_COMM_SELF`, and returns `MPI_COMM_WORLD`.
    pub fn predefine(call: Call, world: pcdp::Comm) -> Arc<Self> {
        SELF.get_or_init(|| Self::new(call, world.raw(call).alone(), "MPI_COMM_SELF", None));
        Self::new(call, world, "MPI_COMM_WORLD", None)
    }

    /// For a call that runs none of the program's code.
    #[inline(always)]
    pub fn get(handle: CommHandle) -> Result<Held> {
        if let (MPI_COMM_WORLD, Some(borrowed)) = (handle, job::world()) {
            return Ok(Held { handle, borrowed, counted: None });
        }
        let borrowed = Self::other(handle).ok_or_else(|| handle.invalid())?;
        Ok(Held { handle, borrowed, counted: job::has_threads().then(|| borrowed.clone()) })
    }

    /// Only one that needs no counting.
    #[inline(always)]
    pub fn quick(handle: CommHandle) -> Option<&'static Self> {
        match handle {
            MPI_COMM_WORLD => job::world(),
            _ if job::has_threads() => None,
            _ => Self::other(handle),
        }
        .map(|comm| &**comm)
    }

    #[inline(always)]
    fn other(handle: CommHandle) -> Option<&'static Arc<Self>> {
        if handle == MPI_COMM_SELF { SELF.get() } else { COMMS.find(handle) }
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
        self.group.get_or_init(|| Group::new(members).into())
    }

    /// Checks a rank that the program gave as a `role`, such as "neighbour".
    #[inline(always)]
    pub fn member(&self, rank: i32, role: &'static str) -> Checked<usize> {
        let (index, size) = (rank as usize, self.size);
        if index < size { Ok(index) } else { Err(Misaddressed::Rank { role, rank, size }) }
    }

    #[inline(always)]
    pub fn root(&self, rank: i32) -> Checked<usize> {
        self.member(rank, "root")
    }

    #[inline(always)]
    pub fn destination(&self, rank: i32, tag: i32) -> Checked<(Option<usize>, u32)> {
        let rank =
            if rank == MPI_PROC_NULL { None } else { Some(self.member(rank, "destination")?) };
        Ok((rank, check_tag(tag)?))
    }

    #[inline(always)]
    pub fn source(&self, rank: i32, tag: i32) -> Checked<(Source, Option<u32>)> {
        let source = match self.member(rank, "source") {
            Ok(rank) => Source::Rank(rank),
            Err(_) if rank == MPI_ANY_SOURCE => Source::Any,
            Err(_) if rank == MPI_PROC_NULL => Source::Nobody,
            Err(mistake) => return Err(mistake),
        };
        Ok((source, if tag == MPI_ANY_TAG { None } else { Some(check_tag(tag)?) }))
    }

    /// A handle for a communicator made from this one.
    pub fn adopt(
        &self,
        call: Call,
        made: Option<pcdp::Comm>,
        topology: Option<Topology>,
    ) -> Result<CommHandle> {
        let Some(made) = made else { return Ok(MPI_COMM_NULL) };
        let child = Self::new(call, made, "", topology);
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
