//! Receives, alone and together with a send.

use pcdp::raw::SendMode;

use super::*;
use crate::request::Request;
use crate::request::transfer::{Incoming, Outgoing};

pub fn recv(
    call: Call,
    data: Data,
    source: i32,
    tag: i32,
    comm: CommHandle,
    status: Out<Status>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let receive = Incoming::new(&comm, data, source, tag)?;
    receive.run(call, &comm)?.write(status.optional());
    Ok(())
}

pub fn irecv(
    call: Call,
    data: Data,
    source: i32,
    tag: i32,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let receive = Incoming::new(&comm, data, source, tag)?;
    Request::immediate(call, handle, request, || receive.start(call, &comm))
}

pub fn recv_init(
    call: Call,
    data: Data,
    source: i32,
    tag: i32,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Result<()> {
    let comm = Comm::share(handle)?;
    let receive = Incoming::new(&comm, data, source, tag)?;
    Request::persistent(call, handle, request, move |call| receive.start(call, &comm))
}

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
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let send = Outgoing::new(&comm, sent, dest, out_tag, SendMode::Standard)?;
    let receive = Incoming::new(&comm, into, source, in_tag)?;
    receive.run_with(call, &comm, &send)?.write(status.optional());
    Ok(())
}

pub fn sendrecv_replace(
    call: Call,
    data: Data,
    dest: i32,
    out_tag: i32,
    source: i32,
    in_tag: i32,
    comm: CommHandle,
    status: Out<Status>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let send = Outgoing::new(&comm, data, dest, out_tag, SendMode::Standard)?;
    Incoming::new(&comm, data, source, in_tag)?
        .replace(call, &comm, &send)?
        .write(status.optional());
    Ok(())
}

/// The send is buffered, which leaves the request only its receive to stand for.
pub fn isendrecv(
    call: Call,
    sent: Data,
    dest: i32,
    out_tag: i32,
    into: Data,
    source: i32,
    in_tag: i32,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let send = Outgoing::new(&comm, sent, dest, out_tag, SendMode::Buffered)?;
    let receive = Incoming::new(&comm, into, source, in_tag)?;
    Request::immediate(call, handle, request, || {
        send.run(call, &comm).and_then(|()| receive.start(call, &comm))
    })
}

pub fn isendrecv_replace(
    call: Call,
    data: Data,
    dest: i32,
    out_tag: i32,
    source: i32,
    in_tag: i32,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result<()> {
    isendrecv(call, data, dest, out_tag, data, source, in_tag, comm, request)
}
