//! Probes, and the receives of messages that a probe has matched.

use pcdp::raw::Matched;

use super::*;
use crate::request::transfer::Incoming;
use crate::request::{Kind, Operation, Request, status_of};

pub(super) static MESSAGES: Table<MessageHandle, (Matched, CommHandle)> = Table::new();

fn look(
    call: Call,
    source: i32,
    tag: i32,
    comm: CommHandle,
    waits: bool,
    status: Out<Status>,
) -> Result<bool> {
    let comm = Comm::get(comm)?;
    let (source, tag) = comm.source(source, tag)?;
    let Some((found, _)) = comm.raw(call).probe(source, tag, waits)? else { return Ok(false) };
    status_of(found).write(status.optional());
    Ok(true)
}

pub fn probe(
    call: Call,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Out<Status>,
) -> Result<()> {
    look(call, source, tag, comm, true, status).map(drop)
}

pub fn iprobe(
    call: Call,
    source: i32,
    tag: i32,
    comm: CommHandle,
    flag: Out<i32>,
    status: Out<Status>,
) -> Result<()> {
    flag.set(look(call, source, tag, comm, false, status)?.into())
}

fn set_aside(
    call: Call,
    rank: i32,
    tag: i32,
    handle: CommHandle,
    waits: bool,
    message: Out<MessageHandle>,
    status: Out<Status>,
) -> Result<bool> {
    let (comm, message) = (Comm::get(handle)?, message.cell()?);
    let (source, tag) = comm.source(rank, tag)?;
    let Some((matched, found, _)) = comm.raw(call).matched_probe(source, tag, waits)? else {
        message.set(MPI_MESSAGE_NULL);
        return Ok(false);
    };
    status_of(found).write(status.optional());
    message.set(match rank {
        MPI_PROC_NULL => MPI_MESSAGE_NO_PROC,
        _ => MESSAGES.insert_for(call, (matched, handle))?,
    });
    Ok(true)
}

pub fn mprobe(
    call: Call,
    source: i32,
    tag: i32,
    comm: CommHandle,
    message: Out<MessageHandle>,
    status: Out<Status>,
) -> Result<()> {
    set_aside(call, source, tag, comm, true, message, status).map(drop)
}

pub fn improbe(
    call: Call,
    source: i32,
    tag: i32,
    comm: CommHandle,
    flag: Out<i32>,
    message: Out<MessageHandle>,
    status: Out<Status>,
) -> Result<()> {
    flag.cell()?.set(set_aside(call, source, tag, comm, false, message, status)?.into());
    Ok(())
}

/// Also gives the communicator that the message came on.
fn start_matched(
    call: Call,
    data: Data,
    message: Out<MessageHandle>,
) -> Result<(Operation, CommHandle)> {
    let handle = message.get()?;
    if handle == MPI_MESSAGE_NO_PROC {
        message.set(MPI_MESSAGE_NULL)?;
        return Ok((Operation::done(Kind::Receive), MPI_COMM_SELF));
    }
    let comm = MESSAGES.borrow(handle)?.1;
    let buffer = Buffer::new(data).map_err(|error| error.on(comm))?;
    message.set(MPI_MESSAGE_NULL)?;
    let started = Incoming::start_matched(call, &buffer, MESSAGES.remove(handle)?.0);
    Ok((started.map_err(|error| error.on(comm))?, comm))
}

pub fn mrecv(
    call: Call,
    data: Data,
    message: Out<MessageHandle>,
    status: Out<Status>,
) -> Result<()> {
    let (mut operation, comm) = start_matched(call, data, message)?;
    operation.finish(&call, status.optional()).map_err(|error| error.on(comm))
}

pub fn imrecv(
    call: Call,
    data: Data,
    message: Out<MessageHandle>,
    request: Out<RequestHandle>,
) -> Result<()> {
    request.cell()?;
    let (operation, comm) = start_matched(call, data, message)?;
    Request::immediate(call, comm, request, || Ok(operation))
}
