//! Sends, in each mode and form. A ready send is a standard one.

use pcdp::raw::SendMode;

use super::*;
use crate::request::transfer::Outgoing;
use crate::request::{Form, Request};

fn send_as(
    call: Call,
    data: Data,
    dest: i32,
    tag: i32,
    handle: CommHandle,
    mode: SendMode,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let send = Outgoing::new(&comm, data, dest, tag, mode)?;
    let check = move |send: &Outgoing, comm: &Comm| match mode {
        SendMode::Buffered if dest != MPI_PROC_NULL => {
            super::buffered::check_room(comm, send.buffer.bytes)
        }
        _ => Ok(()),
    };
    match form {
        Form::Blocking => check(&send, &comm).and_then(|()| send.run(call, &comm)),
        Form::Immediate(request) => {
            check(&send, &comm)?;
            Request::immediate(call, handle, request, || send.start(call, &comm))
        }
        Form::Persistent(request) => {
            let comm = comm.clone();
            let start = move |call| check(&send, &comm).and_then(|()| send.start(call, &comm));
            Request::persistent(call, handle, request, start)
        }
    }
}

pub fn send(
    call: Call,
    data: Data,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    send_as(call, data, dest, tag, comm, SendMode::Standard, form)
}

pub fn ssend(
    call: Call,
    data: Data,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    send_as(call, data, dest, tag, comm, SendMode::Synchronous, form)
}

pub fn bsend(
    call: Call,
    data: Data,
    dest: i32,
    tag: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    send_as(call, data, dest, tag, comm, SendMode::Buffered, form)
}
