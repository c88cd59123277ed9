//! Receives, alone and together with a send.

use pcdp::raw::SendMode;

use super::*;
use crate::request::Request;
use crate::request::transfer::{Incoming, Outgoing};

pub fn recv(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Out<Status>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let receive = Incoming::new(&comm, (buffer, count, datatype), source, tag)?;
    receive.run(call, &comm)?.write(status.optional());
    Ok(())
}

pub fn irecv(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    source: i32,
    tag: i32,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let receive = Incoming::new(&comm, (buffer, count, datatype), source, tag)?;
    Request::immediate(call, handle, request, || receive.start(call, &comm))
}

pub fn recv_init(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    source: i32,
    tag: i32,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Result<()> {
    let comm = Comm::share(handle)?;
    let receive = Incoming::new(&comm, (buffer, count, datatype), source, tag)?;
    Request::persistent(call, handle, request, move |call| receive.start(call, &comm))
}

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
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let send = Outgoing::new(&comm, (out, out_count, out_type), dest, out_tag, SendMode::Standard)?;
    let receive = Incoming::new(&comm, (into, in_count, in_type), source, in_tag)?;
    receive.run_with(call, &comm, &send, false)?.write(status.optional());
    Ok(())
}

pub fn sendrecv_replace(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    dest: i32,
    out_tag: i32,
    source: i32,
    in_tag: i32,
    comm: CommHandle,
    status: Out<Status>,
) -> Result<()> {
    let (comm, data) = (Comm::get(comm)?, (buffer, count, datatype));
    let send = Outgoing::new(&comm, data, dest, out_tag, SendMode::Standard)?;
    Incoming::new(&comm, data, source, in_tag)?
        .run_with(call, &comm, &send, true)?
        .write(status.optional());
    Ok(())
}

/// The send is buffered, which leaves the request only its receive to stand for.
pub fn isendrecv(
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
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let send = Outgoing::new(&comm, (out, out_count, out_type), dest, out_tag, SendMode::Buffered)?;
    let receive = Incoming::new(&comm, (into, in_count, in_type), source, in_tag)?;
    Request::immediate(call, handle, request, || {
        send.run(call, &comm).and_then(|()| receive.start(call, &comm))
    })
}

pub fn isendrecv_replace(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    dest: i32,
    out_tag: i32,
    source: i32,
    in_tag: i32,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result<()> {
    isendrecv(
        call, buffer, count, datatype, dest, out_tag, buffer, count, datatype, source, in_tag,
        comm, request,
    )
}
