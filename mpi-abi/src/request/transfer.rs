//! A send and a receive, with their arguments checked, and the ways to carry each out.
#![allow(unsafe_code)]

use std::alloc::Layout;

use pcdp::Source;
use pcdp::raw::{Inbound, Matched, Outbound, SendMode};

use super::stage::{Access, Stage};
use super::{Kind, Operation, status_of};
use crate::argument::{Data, Status};
use crate::datatype::buffer::{Buffer, Gapped};
use crate::error::Result;
use crate::job::{self, Call};
use crate::object::comm::Comm;

/// A message may end anywhere in its receive's datatype.
pub const ANY_LENGTH: Layout = Layout::new::<u8>();

/// A buffer with gaps that is at least this large is packed or unpacked while its message moves.
/// A smaller one stays in the cache anyway, and is unpacked faster from a copy than from the ring.
const IN_PARTS_BYTES: usize = 128 << 10;

pub struct Outgoing {
    pub buffer: Buffer,
    pub to: Outbound,
}

pub struct Incoming {
    buffer: Buffer,
    from: Inbound,
}

/// Nothing moves to or from `MPI_PROC_NULL`, so its buffer may be anything.
fn buffer(data: Data, has_peer: bool) -> Result<Buffer> {
    Buffer::new(if has_peer { data } else { data.with_count(data.count.min(0)) })
}

/// The buffer, if it is to move in parts. The checks of `--strict` need a copy of the whole.
#[inline(always)]
fn in_parts(buffer: &Buffer) -> Option<Gapped> {
    (buffer.bytes >= IN_PARTS_BYTES && !job::is_strict()).then(|| buffer.gapped())?
}

impl Outgoing {
    pub fn new(comm: &Comm, data: Data, dest: i32, tag: i32, mode: SendMode) -> Result<Self> {
        let (dest, tag) = comm.destination(dest, tag)?;
        let buffer = buffer(data, dest.is_some())?;
        Ok(Self { to: Outbound { element: buffer.element, dest, tag, mode }, buffer })
    }

    pub fn run(&self, call: Call, comm: &Comm) -> Result<()> {
        if let Some(data) = in_parts(&self.buffer) {
            return Ok(comm.raw(call).send_spread(&data, self.to)?);
        }
        let mut stage = Stage::blocking();
        Ok(comm.raw(call).send(stage.read(call, &self.buffer)?, self.to)?)
    }

    pub fn start(&self, call: Call, comm: &Comm) -> Result<Operation> {
        if let Some(data) = in_parts(&self.buffer) {
            return self.start_in_parts(call, comm, data);
        }
        let mut stage = Stage::pending();
        let data = stage.read(call, &self.buffer)?;
        // SAFETY: the program lends its buffer until the request completes, which holds the stage.
        let raw = unsafe { comm.raw(call).isend(data, self.to) }?;
        Ok(Operation::new(raw, stage, self.kind()))
    }

    #[inline(never)]
    fn start_in_parts(&self, call: Call, comm: &Comm, data: Gapped) -> Result<Operation> {
        let mut stage = Stage::pending();
        // SAFETY: as in `start`.
        let raw = unsafe { comm.raw(call).isend_spread(stage.keep(data), self.to) }?;
        Ok(Operation::new(raw, stage, self.kind()))
    }

    fn kind(&self) -> Kind {
        if self.to.mode == SendMode::Synchronous { Kind::SynchronousSend } else { Kind::Send }
    }
}

impl Incoming {
    pub fn new(comm: &Comm, data: Data, source: i32, tag: i32) -> Result<Self> {
        let (source, tag) = comm.source(source, tag)?;
        let buffer = buffer(data, !matches!(source, Source::Nobody))?;
        Ok(Self {
            from: Inbound { element: buffer.element, item: ANY_LENGTH, source, tag },
            buffer,
        })
    }

    pub fn run(&self, call: Call, comm: &Comm) -> Result<Status> {
        if let Some(room) = in_parts(&self.buffer) {
            return Ok(status_of(comm.raw(call).recv_spread(&room, self.from)?));
        }
        let mut stage = Stage::blocking();
        let status =
            comm.raw(call).recv(stage.write(call, &self.buffer, Access::Write)?, self.from)?;
        stage.deliver(|| status.bytes)?;
        Ok(status_of(status))
    }

    /// Runs it together with a send.
    pub fn run_with(&self, call: Call, comm: &Comm, send: &Outgoing) -> Result<Status> {
        // Buffers that may overlap get copies, as `Stage::read_apart` explains.
        if let Some(room) = in_parts(&self.buffer)
            && let Some(data) = in_parts(&send.buffer).filter(|it| it.is_apart_from(&room))
        {
            return Ok(status_of(
                comm.raw(call).sendrecv_spread(&data, send.to, &room, self.from)?,
            ));
        }
        self.exchange(call, comm, send.to, |stage, room| stage.read_apart(call, &send.buffer, room))
    }

    /// Runs it together with a send of what its buffer holds now.
    pub fn replace(&self, call: Call, comm: &Comm, send: &Outgoing) -> Result<Status> {
        let copy = send.buffer.packed()?;
        self.exchange(call, comm, send.to, |_, _| Ok(&copy))
    }

    fn exchange<'a>(
        &self,
        call: Call,
        comm: &Comm,
        to: Outbound,
        data: impl FnOnce(&mut Stage, &[u8]) -> Result<&'a [u8]>,
    ) -> Result<Status> {
        let mut stage = Stage::blocking();
        let room = stage.write(call, &self.buffer, Access::Write)?;
        let status = comm.raw(call).sendrecv(data(&mut stage, room)?, to, room, self.from)?;
        stage.deliver(|| status.bytes)?;
        Ok(status_of(status))
    }

    pub fn start(&self, call: Call, comm: &Comm) -> Result<Operation> {
        if let Some(room) = in_parts(&self.buffer) {
            return self.start_in_parts(call, comm, room);
        }
        let mut stage = Stage::pending();
        let room = stage.write(call, &self.buffer, Access::Write)?;
        // SAFETY: as for a send.
        let raw = unsafe { comm.raw(call).irecv(room, self.from) }?;
        Ok(Operation::new(raw, stage, Kind::Receive))
    }

    #[inline(never)]
    fn start_in_parts(&self, call: Call, comm: &Comm, room: Gapped) -> Result<Operation> {
        let mut stage = Stage::pending();
        // SAFETY: as for a send.
        let raw = unsafe { comm.raw(call).irecv_spread(stage.keep(room), self.from) }?;
        Ok(Operation::new(raw, stage, Kind::Receive))
    }

    /// Starts receiving a message that a probe has matched.
    pub fn start_matched(call: Call, buffer: &Buffer, message: Matched) -> Result<Operation> {
        let mut stage = Stage::pending();
        let room = stage.write(call, buffer, Access::Write)?;
        // SAFETY: as for a send.
        let raw = unsafe { message.irecv(&call, Some(room), buffer.element, ANY_LENGTH) }?;
        Ok(Operation::new(raw, stage, Kind::Receive))
    }
}
