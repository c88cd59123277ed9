//! Standard sends and receives of a basic datatype.

use pcdp::raw::{Inbound, Outbound, SendMode};

use super::*;
use crate::request::stage::Stage;
use crate::request::transfer::ANY_LENGTH;
use crate::request::{Kind, Operation, Request, SENT, status_of};

#[inline(always)]
fn outgoing(comm: &Comm, data: Data, dest: i32, tag: i32) -> Option<(&'static [u8], Outbound)> {
    let ((bytes, basic), (dest, tag)) = (input(data)?, comm.destination(dest, tag).ok()?);
    Some((bytes, Outbound { element: &basic.element, dest, tag, mode: SendMode::Standard }))
}

#[inline(always)]
fn incoming(
    comm: &Comm,
    data: Data,
    source: i32,
    tag: i32,
) -> Option<(&'static mut [u8], Inbound)> {
    let ((bytes, basic), (source, tag)) = (output(data)?, comm.source(source, tag).ok()?);
    Some((bytes, Inbound { element: &basic.element, item: ANY_LENGTH, source, tag }))
}

#[inline(always)]
pub fn send(call: Call, data: Data, dest: i32, tag: i32, comm: CommHandle) -> Outcome {
    let comm = Comm::quick(comm)?;
    let (data, to) = outgoing(comm, data, dest, tag)?;
    outcome(comm.raw(call).send(data, to))
}

#[inline(always)]
pub fn recv(
    call: Call,
    into: Data,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Out<Status>,
) -> Outcome {
    let comm = Comm::quick(comm)?;
    let (room, from) = incoming(comm, into, source, tag)?;
    outcome(comm.raw(call).recv(room, from).map(|it| status_of(it).write(status.optional())))
}

#[inline(always)]
pub fn sendrecv(
    call: Call,
    sent: Data,
    dest: i32,
    out_tag: i32,
    into: Data,
    source: i32,
    in_tag: i32,
    comm: CommHandle,
    status: Out<Status>,
) -> Outcome {
    let comm = Comm::quick(comm)?;
    let (data, to) = outgoing(comm, sent, dest, out_tag)?;
    let (room, from) = incoming(comm, into, source, in_tag)?;
    if overlap(data, room) {
        return None;
    }
    let received = comm.raw(call).sendrecv(data, to, room, from);
    outcome(received.map(|it| status_of(it).write(status.optional())))
}

#[inline(always)]
pub fn isend(
    call: Call,
    data: Data,
    dest: i32,
    tag: i32,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Outcome {
    let (comm, request) = (Comm::quick(handle)?, request.optional()?);
    let (data, to) = outgoing(comm, data, dest, tag)?;
    // SAFETY: the program lends its buffer until the request completes.
    let made = match unsafe { comm.raw(call).isend_inline(data, to) } {
        Ok(raw) if raw.status_if_over().is_some() => Ok(SENT),
        Ok(raw) => {
            Request::register(handle, || Ok(Operation::new(raw, Stage::pending(), Kind::Send)))
        }
        Err(error) => Err(error.into()),
    };
    Some(made.map(|made| request.set(made)))
}

#[inline(always)]
pub fn irecv(
    call: Call,
    into: Data,
    source: i32,
    tag: i32,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Outcome {
    let (comm, request) = (Comm::quick(handle)?, request.optional()?);
    let (room, from) = incoming(comm, into, source, tag)?;
    let made = Request::register(
        handle,
        #[inline(always)]
        move || {
            // SAFETY: as in `isend`.
            let raw = unsafe { comm.raw(call).irecv_inline(room, from) }?;
            Ok(Operation::new(raw, Stage::pending(), Kind::Receive))
        },
    );
    Some(made.map(|made| request.set(made)))
}
