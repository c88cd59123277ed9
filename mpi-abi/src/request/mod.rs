//! Requests: an operation under way, and for a persistent one the means to start it again.

pub mod collective;
mod loan;
pub mod orphans;
pub mod stage;
pub mod transfer;

use std::cell::Cell;

use pcdp::raw;
use stage::Stage;

use crate::argument::{Out, Status};
use crate::constants::*;
use crate::error::{Result, ensure, fail};
use crate::handle::{CommHandle, RequestHandle, Table};
use crate::job::Call;

pub static REQUESTS: Table<RequestHandle, Request> = Table::new();

/// Which of the three functions that share an implementation was called.
#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Immediate(Out<RequestHandle>),
    Persistent(Out<RequestHandle>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Send,
    Receive,
    Collective,
    Cancelled,
}

pub struct Operation {
    /// Before `stage`, so that it is dropped first and lets go of the copies.
    pub raw: raw::Request,
    stage: Stage,
    kind: Kind,
}

type Restart = Box<dyn Fn(Call) -> Result<Operation> + Send>;

pub struct Request {
    /// `None` for a persistent request that is not active.
    pub operation: Option<Operation>,
    restart: Option<Restart>,
    /// Whose handler its errors go to.
    comm: CommHandle,
}

#[inline(always)]
pub fn status_of(status: raw::Status) -> Status {
    match status.source {
        pcdp::NOBODY => Status::NOBODY,
        source => Status::new(source as i32, status.tag as i32, status.bytes),
    }
}

impl Operation {
    #[inline(always)]
    pub fn new(raw: raw::Request, stage: Stage, kind: Kind) -> Self {
        Self { raw, stage, kind }
    }

    /// One that has nothing to wait for.
    pub fn done() -> Self {
        Self::new(raw::Request::done(raw::Status::EMPTY), Stage::new(false), Kind::Send)
    }

    /// Waits for it, and gives the program its data.
    #[inline(always)]
    fn settle(raw: raw::Request, stage: Stage, kind: Kind, call: Call) -> Result<raw::Status> {
        let (status, _) = raw.wait(&call)?;
        stage.deliver(match kind {
            Kind::Collective => usize::MAX,
            Kind::Cancelled => 0,
            _ => status.bytes,
        })?;
        Ok(status)
    }

    #[inline(always)]
    pub fn finish(self, call: Call) -> Result<Status> {
        let status = Self::settle(self.raw, self.stage, self.kind, call)?;
        Ok(self.kind.status(status))
    }
}

impl Kind {
    #[inline(always)]
    fn status(self, status: raw::Status) -> Status {
        match self {
            Self::Receive => status_of(status),
            Self::Cancelled => Status::CANCELLED,
            _ => Status::BLANK,
        }
    }
}

impl Request {
    /// Starts an operation and gives the program its handle.
    #[inline(always)]
    pub fn immediate(
        call: Call,
        comm: CommHandle,
        handle: Out<RequestHandle>,
        start: impl FnOnce() -> Result<Operation>,
    ) -> Result<()> {
        let handle = handle.cell()?;
        handle.set(
            REQUESTS.insert_for(call, Self { operation: Some(start()?), restart: None, comm })?,
        );
        Ok(())
    }

    pub fn persistent(
        call: Call,
        comm: CommHandle,
        handle: Out<RequestHandle>,
        start: impl Fn(Call) -> Result<Operation> + Send + 'static,
    ) -> Result<()> {
        let handle = handle.cell()?;
        handle.set(
            REQUESTS
                .insert_for(call, Self { operation: None, restart: Some(Box::new(start)), comm })?,
        );
        Ok(())
    }

    /// Its operation, unless the handle is null or the request is inactive.
    #[inline(always)]
    pub fn active(handle: RequestHandle) -> Result<Option<&'static raw::Request>> {
        if handle == MPI_REQUEST_NULL {
            return Ok(None);
        }
        Ok(REQUESTS.borrow(handle)?.operation.as_ref().map(|operation| &operation.raw))
    }

    pub fn start(call: Call, handle: RequestHandle) -> Result<()> {
        REQUESTS.update(handle, |request| {
            let started = match (&request.restart, &request.operation) {
                (None, _) => fail!(MPI_ERR_REQUEST, "the request is not persistent"),
                (_, Some(_)) => fail!(
                    MPI_ERR_REQUEST,
                    "the request has been started and has not been completed"
                ),
                (Some(restart), None) => restart(call),
            };
            request.operation = Some(started.map_err(|error| error.on(request.comm))?);
            Ok(())
        })
    }

    /// Waits for a request. It then becomes null or, if it is persistent, inactive.
    #[inline(always)]
    pub fn complete(call: Call, handle: &Cell<RequestHandle>) -> Result<Status> {
        if handle.get() == MPI_REQUEST_NULL {
            return Ok(Status::EMPTY);
        }
        let take = |request: &mut Self| {
            Ok((request.operation.take(), request.comm, request.restart.is_some()))
        };
        let (operation, comm, persists) = REQUESTS.update(handle.get(), take)?;
        if !persists {
            REQUESTS.remove(handle.replace(MPI_REQUEST_NULL))?;
        }
        operation.map_or(Ok(Status::EMPTY), |it| it.finish(call).map_err(|error| error.on(comm)))
    }

    /// As `complete` for a request that is done, but leaves it to be completed again.
    pub fn inspect(call: Call, handle: RequestHandle) -> Result<Status> {
        if Self::active(handle)?.is_none() {
            return Ok(Status::EMPTY);
        }
        REQUESTS.update(handle, |request| {
            let Operation { raw, stage, kind } =
                request.operation.replace(Operation::done()).expect("it is active");
            let status = Operation::settle(raw, stage, kind, call)
                .map_err(|error| error.on(request.comm))?;
            request.operation =
                Some(Operation::new(raw::Request::done(status), Stage::new(false), kind));
            Ok(kind.status(status))
        })
    }

    /// Cancels a receive that has not matched. A send goes on, from a copy if need be, so that
    /// waiting for it no longer depends on its receiver.
    pub fn cancel(handle: RequestHandle) -> Result<()> {
        REQUESTS.update(handle, |request| {
            match &mut request.operation {
                Some(it) if it.kind == Kind::Receive && it.raw.cancel() => {
                    it.kind = Kind::Cancelled
                }
                Some(it) if it.kind == Kind::Send => {
                    it.raw = raw::Request::done(raw::Status::EMPTY)
                }
                Some(it) => ensure!(
                    it.kind != Kind::Collective,
                    MPI_ERR_REQUEST,
                    "a collective cannot be cancelled"
                ),
                None => {}
            }
            Ok(())
        })
    }

    /// Frees a request. Its operation goes on.
    pub fn free(handle: RequestHandle) -> Result<()> {
        let kind = REQUESTS.borrow(handle)?.operation.as_ref().map(|operation| operation.kind);
        ensure!(
            kind != Some(Kind::Collective),
            MPI_ERR_REQUEST,
            "a collective must be completed before it is freed"
        );
        if let (Some(receive), Some(Kind::Receive)) = (REQUESTS.remove(handle)?.operation, kind) {
            orphans::adopt(receive);
        }
        Ok(())
    }
}
