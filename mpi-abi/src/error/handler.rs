//! Error handlers: what happens once a call has failed.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Error, Result, codes};
use crate::argument::Callback;
use crate::constants::*;
use crate::handle::{CommHandle, ErrhandlerHandle, Table};
use crate::job::{self, Call};
use crate::object::comm::Comm;
use crate::sync::Lock;

/// A program's handlers are kept for good, one for each function, so they need no counting.
pub static HANDLERS: Table<ErrhandlerHandle, Callback> = Table::new();

pub fn create(function: Callback) -> Result<ErrhandlerHandle> {
    static CREATING: Lock<()> = Lock::new(());
    let _alone = CREATING.lock();
    let known = HANDLERS.handles().find(|handle| HANDLERS.get(*handle).ok() == Some(function));
    known.map_or_else(|| HANDLERS.insert(function), Ok)
}

pub fn check(handler: ErrhandlerHandle) -> Result<()> {
    match handler {
        MPI_ERRORS_ARE_FATAL | MPI_ERRORS_ABORT | MPI_ERRORS_RETURN => Ok(()),
        _ => HANDLERS.get(handler).map(drop),
    }
}

/// A communicator's handler.
#[derive(Default)]
pub struct Handler(AtomicUsize);

impl Handler {
    fn chosen(&self) -> Option<ErrhandlerHandle> {
        Some(ErrhandlerHandle(self.0.load(Ordering::Relaxed))).filter(|handle| handle.0 != 0)
    }

    pub fn get(&self) -> ErrhandlerHandle {
        self.chosen().unwrap_or(MPI_ERRORS_ARE_FATAL)
    }

    pub fn set(&self, handler: ErrhandlerHandle) {
        self.0.store(handler.0, Ordering::Relaxed);
    }
}

/// An error with no communicator goes to the handler of `MPI_COMM_SELF`. Before MPI 4 it went to
/// that of `MPI_COMM_WORLD`, which is therefore used if the program has set no other.
fn responsible(comm: CommHandle) -> (CommHandle, ErrhandlerHandle) {
    if let Ok(found) = Comm::get(comm) {
        return (comm, found.handler.get());
    }
    let chosen = |comm| Some((comm, Comm::get(comm).ok()?.handler.chosen()?));
    let fallback = [MPI_COMM_SELF, MPI_COMM_WORLD].into_iter().find_map(chosen);
    fallback.unwrap_or((MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL))
}

/// Invokes the handler, and returns the code for the program if that returns.
#[cold]
pub fn raise(call: Call, comm: CommHandle, error: Error) -> i32 {
    let (code, details) = (error.code(), error.describe(call));
    let (comm, handler) = responsible(error.comm().unwrap_or(comm));
    if error.is_fatal() || matches!(handler, MPI_ERRORS_ARE_FATAL | MPI_ERRORS_ABORT) {
        let class = codes::standard(code).map_or(format!("code {code}"), |(name, _)| name.into());
        job::die(call, &format!("{details} ({class})"));
    }
    let code = error.returned_code();
    codes::remember(code, details);
    if let Ok(function) = HANDLERS.get(handler) {
        function.handle_error(comm, code);
    }
    code
}
