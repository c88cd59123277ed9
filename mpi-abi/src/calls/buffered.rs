//! The buffers that programs attach for `MPI_Bsend`.
//!
//! The runtime keeps its own copy of a message that cannot go at once. So an attached buffer only
//! bounds the size of one message, and there is never anything in it to wait for.

use super::*;
use crate::object::comm::SendBuffer;
use crate::request::{Kind, Operation, Request};
use crate::sync::Lock;

type Attachment = Lock<Option<SendBuffer>>;

static PROCESS_BUFFER: Attachment = Lock::new(None);

pub(super) fn check_room(comm: &Comm, bytes: usize) -> Result<()> {
    match comm.send_buffer.lock().or(*PROCESS_BUFFER.lock()) {
        None => fail!(MPI_ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach"),
        Some(SendBuffer { address, size })
            if address != MPI_BUFFER_AUTOMATIC && size < bytes as i64 =>
        {
            fail!(MPI_ERR_BUFFER, "the message has {bytes} bytes, and the attached buffer {size}")
        }
        Some(_) => Ok(()),
    }
}

fn attach(attachment: &Attachment, buffer: Address, size: i64) -> Result<()> {
    let automatic = buffer.value() == MPI_BUFFER_AUTOMATIC;
    let size = if automatic { 0 } else { size };
    Buffer::new(Data { address: buffer, count: size, datatype: MPI_BYTE })?;
    let mut attached = attachment.lock();
    ensure!(attached.is_none(), MPI_ERR_BUFFER, "a buffer is attached already");
    *attached = Some(SendBuffer { address: buffer.value(), size });
    Ok(())
}

fn detach(attachment: &Attachment, buffer: Address, size: Number) -> Result<()> {
    let mut attached = attachment.lock();
    let detached = attached.unwrap_or_default();
    buffer.set_pointer(detached.address, &"buffer_addr")?;
    size.set(detached.size)?;
    *attached = None;
    Ok(())
}

pub fn buffer_attach(_: Call, buffer: Address, size: i64) -> Result<()> {
    attach(&PROCESS_BUFFER, buffer, size)
}

pub fn buffer_detach(_: Call, buffer: Address, size: Number) -> Result<()> {
    detach(&PROCESS_BUFFER, buffer, size)
}

pub fn comm_attach_buffer(_: Call, comm: CommHandle, buffer: Address, size: i64) -> Result<()> {
    attach(&Comm::get(comm)?.send_buffer, buffer, size)
}

pub fn comm_detach_buffer(_: Call, comm: CommHandle, buffer: Address, size: Number) -> Result<()> {
    detach(&Comm::get(comm)?.send_buffer, buffer, size)
}

pub fn buffer_flush(call: Call) -> Result<()> {
    comm_flush_buffer(call, MPI_COMM_SELF)
}

pub fn buffer_iflush(call: Call, request: Out<RequestHandle>) -> Result<()> {
    comm_iflush_buffer(call, MPI_COMM_SELF, request)
}

pub fn comm_flush_buffer(_: Call, comm: CommHandle) -> Result<()> {
    Comm::get(comm).map(drop)
}

pub fn comm_iflush_buffer(call: Call, comm: CommHandle, request: Out<RequestHandle>) -> Result<()> {
    Request::immediate(call, comm, request, || {
        comm_flush_buffer(call, comm).map(|()| Operation::done(Kind::Send))
    })
}
