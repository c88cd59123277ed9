//! A send and a receive, with their arguments checked, and the ways to carry each out.
#![allow(unsafe_code)]

use std::alloc::Layout;

use pcdp::Source;
use pcdp::raw::{Inbound, Matched, Outbound, SendMode};

use super::stage::{Access, Stage};
use super::{Kind, Operation, status_of};
use crate::argument::{Data, Status};
use crate::datatype::buffer::Buffer;
use crate::error::Result;
use crate::job::Call;
use crate::object::comm::Comm;

/// A message may end anywhere in its receive's datatype.
pub const ANY_LENGTH: Layout = Layout::new::<u8>();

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

impl Outgoing {
    pub fn new(comm: &Comm, data: Data, dest: i32, tag: i32, mode: SendMode) -> Result<Self> {
        let (dest, tag) = comm.destination(dest, tag)?;
        let buffer = buffer(data, dest.is_some())?;
        Ok(Self { to: Outbound { element: buffer.element, dest, tag, mode }, buffer })
    }

    pub fn run(&self, call: Call, comm: &Comm) -> Result<()> {
        let mut stage = Stage::blocking();
        Ok(comm.raw(call).send(stage.read(call, &self.buffer)?, self.to)?)
    }

    pub fn start(&self, call: Call, comm: &Comm) -> Result<Operation> {
        let mut stage = Stage::pending();
        let data = stage.read(call, &self.buffer)?;
        // SAFETY: the program lends its buffer until the request completes, which holds the stage.
        let raw = unsafe { comm.raw(call).isend(data, self.to) }?;
        let waits = self.to.mode == SendMode::Synchronous;
        Ok(Operation::new(raw, stage, if waits { Kind::SynchronousSend } else { Kind::Send }))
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
        let mut stage = Stage::blocking();
        let status =
            comm.raw(call).recv(stage.write(call, &self.buffer, Access::Write)?, self.from)?;
        stage.deliver(|| status.bytes)?;
        Ok(status_of(status))
    }

    /// Runs it together with a send.
    pub fn run_with(&self, call: Call, comm: &Comm, send: &Outgoing) -> Result<Status> {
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
        let mut stage = Stage::pending();
        let room = stage.write(call, &self.buffer, Access::Write)?;
        // SAFETY: as for a send.
        let raw = unsafe { comm.raw(call).irecv(room, self.from) }?;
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
