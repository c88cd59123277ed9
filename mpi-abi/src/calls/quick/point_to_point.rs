//! Standard sends and receives of a basic datatype.

use pcdp::Source;
use pcdp::raw::{Inbound, Outbound, SendMode};

use super::*;
use crate::request::stage::Stage;
use crate::request::transfer::ANY_LENGTH;
use crate::request::{Kind, Operation, Request, SENT, status_of};

#[inline(always)]
fn outgoing(comm: &Comm, data: Data, dest: i32, tag: i32) -> Option<(&'static [u8], Outbound)> {
    let ((bytes, basic), dest, tag) =
        (input(data)?, Some(member(comm, dest)?), tag.try_into().ok()?);
    Some((bytes, Outbound { element: &basic.element, dest, tag, mode: SendMode::Standard }))
}

#[inline(always)]
fn incoming(
    comm: &Comm,
    data: Data,
    source: i32,
    tag: i32,
) -> Option<(&'static mut [u8], Inbound)> {
    let (bytes, basic) = output(data)?;
    let source =
        if source == MPI_ANY_SOURCE { Source::Any } else { Source::Rank(member(comm, source)?) };
    let tag = if tag == MPI_ANY_TAG { None } else { Some(tag.try_into().ok()?) };
    Some((bytes, Inbound { element: &basic.element, item: ANY_LENGTH, source, tag }))
}

#[inline(always)]
pub fn send(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: CommHandle,
) -> Outcome {
    let comm = Comm::quick(comm)?;
    let (data, to) = outgoing(comm, (buffer, count, datatype), dest, tag)?;
    outcome(comm.raw(call).send(data, to))
}

#[inline(always)]
pub fn recv(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Out<Status>,
) -> Outcome {
    let comm = Comm::quick(comm)?;
    let (room, from) = incoming(comm, (buffer, count, datatype), source, tag)?;
    outcome(comm.raw(call).recv(room, from).map(|it| status_of(it).write(status.optional())))
}

#[inline(always)]
pub fn sendrecv(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    dest: i32,
    out_tag: i32,
    into: Address,
    in_count: i64,
    in_type: DatatypeHandle,
    source: i32,
    in_tag: i32,
    comm: CommHandle,
    status: Out<Status>,
) -> Outcome {
    let comm = Comm::quick(comm)?;
    let (data, to) = outgoing(comm, (out, out_count, out_type), dest, out_tag)?;
    let (room, from) = incoming(comm, (into, in_count, in_type), source, in_tag)
        .filter(|(room, _)| !overlap(data, room))?;
    outcome(
        comm.raw(call)
            .sendrecv(data, to, room, from)
            .map(|it| status_of(it).write(status.optional())),
    )
}

#[inline(always)]
pub fn isend(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    dest: i32,
    tag: i32,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Outcome {
    let (comm, request) = (Comm::quick(handle)?, request.optional()?);
    let (data, to) = outgoing(comm, (buffer, count, datatype), dest, tag)?;
    // SAFETY: the program lends its buffer until the request completes.
    let made = match unsafe { comm.raw(call).isend(data, to) } {
        Ok(raw) if raw.status_if_over().is_some() => Ok(SENT),
        Ok(raw) => {
            Request::register(handle, || Ok(Operation::new(raw, Stage::new(true), Kind::Send)))
        }
        Err(error) => Err(error.into()),
    };
    Some(made.map(|made| request.set(made)))
}

#[inline(always)]
pub fn irecv(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    source: i32,
    tag: i32,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Outcome {
    let (comm, request) = (Comm::quick(handle)?, request.optional()?);
    let (room, from) = incoming(comm, (buffer, count, datatype), source, tag)?;
    let made = Request::register(
        handle,
        #[inline(always)]
        move || {
            // SAFETY: as in `isend`.
            let raw = unsafe { comm.raw(call).irecv(room, from) }?;
            Ok(Operation::new(raw, Stage::new(true), Kind::Receive))
        },
    );
    Some(made.map(|made| request.set(made)))
}
