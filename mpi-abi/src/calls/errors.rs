//! Calls on error codes and error handlers.

use super::*;
use crate::error::{codes, handler};

pub fn error_class(_: Call, code: i32, class: Out<i32>) -> Result<()> {
    class.set(codes::class(code)?)
}

pub fn error_string(_: Call, code: i32, text: Out<u8>, length: Out<i32>) -> Result<()> {
    length.set(text.set_text(&codes::text(code)?, MPI_MAX_ERROR_STRING)?)
}

pub fn add_error_class(_: Call, class: Out<i32>) -> Result<()> {
    class.set(codes::add(None)?)
}

pub fn add_error_code(_: Call, class: i32, code: Out<i32>) -> Result<()> {
    code.set(codes::add(Some(class))?)
}

pub fn add_error_string(_: Call, code: i32, text: In<u8>) -> Result<()> {
    codes::set_text(code, Some(text.text()?))
}

pub fn remove_error_class(_: Call, class: i32) -> Result<()> {
    codes::remove_class(class)
}

pub fn remove_error_code(_: Call, code: i32) -> Result<()> {
    codes::remove_code(code)
}

pub fn remove_error_string(_: Call, code: i32) -> Result<()> {
    codes::set_text(code, None)
}

pub fn comm_create_errhandler(
    _: Call,
    function: Callback,
    new: Out<ErrhandlerHandle>,
) -> Result<()> {
    ensure!(function.is_function(), MPI_ERR_ARG, "`function` is a null pointer");
    new.set(handler::create(function)?)
}

pub fn comm_set_errhandler(_: Call, comm: CommHandle, handler: ErrhandlerHandle) -> Result<()> {
    handler::check(handler)?;
    Comm::get(comm)?.handler.set(handler);
    Ok(())
}

pub fn comm_get_errhandler(
    _: Call,
    comm: CommHandle,
    handler: Out<ErrhandlerHandle>,
) -> Result<()> {
    handler.set(Comm::get(comm)?.handler.get())
}

pub fn comm_call_errhandler(call: Call, comm: CommHandle, code: i32) -> Result<()> {
    Comm::get(comm)?;
    let mut message = String::from("the program raised an error");
    if let (None, Ok(text)) = (codes::standard(code), codes::text(code)) {
        message += &format!(": {}", String::from_utf8_lossy(&text));
    }
    handler::raise(call, comm, Error::new(code, message));
    Ok(())
}

pub fn errhandler_free(_: Call, handler: Out<ErrhandlerHandle>) -> Result<()> {
    handler::check(handler.get()?)?;
    handler.set(MPI_ERRHANDLER_NULL)
}
