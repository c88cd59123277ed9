//! Requests: an operation under way, and for a persistent one the means to start it again.

pub mod collective;
mod copies;
mod loan;
pub mod orphans;
pub mod spread;
pub mod stage;
pub mod transfer;
pub mod turns;

use std::cell::Cell;

use pcdp::raw::{self, Collected, Collector};
use stage::Stage;

use crate::argument::{Out, Status};
use crate::constants::*;
use crate::error::{Result, ensure, fail};
use crate::handle::{CommHandle, Fate, RequestHandle, Table, leaks};
use crate::job::{self, Call};

pub static REQUESTS: Table<RequestHandle, Request> = Table::new();

/// The handle of any send that was over as it started, as most small ones are. No table has it.
pub const SENT: RequestHandle = RequestHandle(0x7fff_ffff);
pub static OVER: raw::Request = raw::Request::done(raw::Status::EMPTY);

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
    SynchronousSend,
    Receive,
    Collective,
    Cancelled,
    /// A persistent request that has not been started.
    Inactive,
}

pub struct Operation {
    /// Before `stage`, so that it is dropped first and lets go of the copies.
    raw: raw::Request,
    stage: Stage,
    kind: Kind,
}

type Restart = Box<dyn Fn(Call) -> Result<Operation> + Send>;

pub struct Request {
    operation: Operation,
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

impl Kind {
    #[inline(always)]
    fn status(self, status: raw::Status) -> Status {
        match self {
            Self::Receive => status_of(status),
            Self::Cancelled => Status::CANCELLED,
            Self::Inactive => Status::EMPTY,
            Self::Send | Self::SynchronousSend | Self::Collective => Status::BLANK,
        }
    }
}

impl Operation {
    #[inline(always)]
    pub fn new(raw: raw::Request, stage: Stage, kind: Kind) -> Self {
        Self { raw, stage, kind }
    }

    /// One that has no peer, and nothing to wait for.
    pub fn done(kind: Kind) -> Self {
        Self::new(raw::Request::done(raw::Status::EMPTY), Stage::blocking(), kind)
    }

    /// Waits for it, and gives the program its data.
    #[inline(always)]
    fn settle(&mut self, call: &Call) -> Result<raw::Status> {
        let status = self.raw.collect(call)?;
        let kind = self.kind;
        self.stage.deliver(|| match kind {
            Kind::Collective => usize::MAX,
            Kind::Cancelled => 0,
            _ => status.bytes,
        })?;
        Ok(status)
    }

    /// However it ends, it owns nothing afterwards.
    #[inline(always)]
    pub fn finish(&mut self, call: &Call, place: Option<&Cell<Status>>) -> Result<()> {
        let outcome = self.settle(call).map(|status| {
            if place.is_some() {
                self.kind.status(status).write(place);
            }
        });
        self.stage.release();
        outcome
    }

    /// As `finish`, if the collector takes it.
    #[inline(always)]
    fn collect(
        &mut self,
        collector: &mut Collector<'_>,
        place: Option<&Cell<Status>>,
    ) -> Collected {
        if !self.stage.is_empty() {
            return self.collect_staged(collector, place);
        }
        collector.collect(&mut self.raw, place.map(|_| |it| self.kind.status(it).write(place)))
    }

    /// A collective's stage may hold what takes the lock as it is dropped, and under `--strict` a
    /// delivery may fail.
    #[inline(never)]
    fn collect_staged(
        &mut self,
        collector: &mut Collector<'_>,
        place: Option<&Cell<Status>>,
    ) -> Collected {
        if !matches!(self.kind, Kind::Send | Kind::Receive) || job::is_strict() {
            return Collected::No;
        }
        let mut status = raw::Status::EMPTY;
        let collected = collector.collect(&mut self.raw, Some(|it| status = it));
        if collected == Collected::Yes {
            self.stage.unpack(status.bytes);
            self.stage.release();
            self.kind.status(status).write(place);
        }
        collected
    }
}

#[inline(always)]
fn status_without_entry(handle: RequestHandle) -> Option<Status> {
    match handle {
        MPI_REQUEST_NULL => Some(Status::EMPTY),
        SENT => Some(Status::BLANK),
        _ => None,
    }
}

/// Completes a request that has no entry in the table. False, with nothing done, for any other.
#[inline(always)]
fn complete_without_entry(handle: &Cell<RequestHandle>, place: Option<&Cell<Status>>) -> bool {
    let Some(status) = status_without_entry(handle.get()) else { return false };
    handle.set(MPI_REQUEST_NULL);
    status.write(place);
    true
}

impl Request {
    #[inline(always)]
    pub fn register(
        comm: CommHandle,
        start: impl FnOnce() -> Result<Operation>,
    ) -> Result<RequestHandle> {
        REQUESTS.insert_with(
            #[inline(always)]
            || Ok(Self { operation: start()?, restart: None, comm }),
        )
    }

    /// Starts an operation and gives the program its handle.
    pub fn immediate(
        call: Call,
        comm: CommHandle,
        handle: Out<RequestHandle>,
        start: impl FnOnce() -> Result<Operation>,
    ) -> Result<()> {
        handle.cell()?.set(leaks::made(call, Self::register(comm, start)?));
        Ok(())
    }

    pub fn persistent(
        call: Call,
        comm: CommHandle,
        handle: Out<RequestHandle>,
        start: impl Fn(Call) -> Result<Operation> + Send + 'static,
    ) -> Result<()> {
        let (operation, restart) =
            (Operation::done(Kind::Inactive), Some(Box::new(start) as Restart));
        handle.cell()?.set(REQUESTS.insert_for(call, Self { operation, restart, comm })?);
        Ok(())
    }

    /// Its operation, unless the handle is null or the request is inactive.
    #[inline(always)]
    pub fn active(handle: RequestHandle) -> Result<Option<&'static raw::Request>> {
        match handle {
            SENT => Ok(Some(&OVER)),
            MPI_REQUEST_NULL => Ok(None),
            _ => {
                let operation = &REQUESTS.borrow(handle)?.operation;
                Ok((operation.kind != Kind::Inactive).then_some(&operation.raw))
            }
        }
    }

    pub fn start(call: Call, handle: RequestHandle) -> Result<()> {
        ensure!(handle != SENT, MPI_ERR_REQUEST, "the request is not persistent");
        REQUESTS.update(handle, |request| {
            let started = match (&request.restart, request.operation.kind) {
                (Some(restart), Kind::Inactive) => restart(call),
                (Some(_), _) => {
                    fail!(MPI_ERR_REQUEST, "the request has been started and not completed")
                }
                (None, _) => fail!(MPI_ERR_REQUEST, "the request is not persistent"),
            };
            request.operation = started.map_err(|error| error.on(request.comm))?;
            Ok(())
        })
    }

    /// Waits for a request. It then becomes null or, if it is persistent, inactive. Its status
    /// is worked out only if there is a `place` for it.
    #[inline(always)]
    pub fn complete(
        call: &Call,
        handle: &Cell<RequestHandle>,
        place: Option<&Cell<Status>>,
    ) -> Result<()> {
        if complete_without_entry(handle, place) {
            return Ok(());
        }
        REQUESTS.update_or_free(
            handle,
            #[inline(always)]
            |request| {
                let outcome = request.operation.finish(call, place);
                (outcome.map_err(|error| error.on(request.comm)), request.retire())
            },
        )?
    }

    /// As `complete`, if the collector takes the request.
    #[inline(always)]
    pub fn collect(
        collector: &mut Collector<'_>,
        handle: &Cell<RequestHandle>,
        place: Option<&Cell<Status>>,
    ) -> Collected {
        if complete_without_entry(handle, place) {
            return Collected::Yes;
        }
        let collected = REQUESTS.update_or_free(
            handle,
            #[inline(always)]
            |request| match request.operation.collect(collector, place) {
                Collected::Yes => (Collected::Yes, request.retire()),
                other => (other, Fate::Kept),
            },
        );
        collected.unwrap_or(Collected::No)
    }

    /// Once its operation is over and owns nothing.
    #[inline(always)]
    fn retire(&mut self) -> Fate {
        if self.restart.is_none() {
            return Fate::Spent;
        }
        self.operation.kind = Kind::Inactive;
        Fate::Kept
    }

    /// As `complete` for a request that is done, but leaves it to be completed again.
    pub fn inspect(call: &Call, handle: RequestHandle) -> Result<Status> {
        if let Some(status) = status_without_entry(handle) {
            return Ok(status);
        }
        REQUESTS.update(handle, |Self { operation, comm, .. }| {
            let status = operation.settle(call).map_err(|error| error.on(*comm))?;
            operation.raw = raw::Request::done(status);
            Ok(operation.kind.status(status))
        })
    }

    /// Cancels a receive that has not matched. A send goes on: unless it is synchronous, from a
    /// copy, so that waiting for it no longer depends on its receiver.
    pub fn cancel(handle: RequestHandle) -> Result<()> {
        if handle == SENT {
            return Ok(());
        }
        REQUESTS.update(handle, |Self { operation, .. }| {
            match operation.kind {
                Kind::Receive if operation.raw.cancel() => operation.kind = Kind::Cancelled,
                Kind::Send => operation.raw = raw::Request::done(raw::Status::EMPTY),
                Kind::Collective => {
                    return fail!(MPI_ERR_REQUEST, "a collective cannot be cancelled");
                }
                _ => {}
            }
            Ok(())
        })
    }

    /// Frees a request. Its operation goes on.
    pub fn free(handle: RequestHandle) -> Result<()> {
        if handle == SENT {
            return Ok(());
        }
        match REQUESTS.borrow(handle)?.operation.kind {
            Kind::Collective => {
                fail!(MPI_ERR_REQUEST, "a collective must be completed before it is freed")
            }
            Kind::Receive => {
                REQUESTS.remove(handle).map(|request| orphans::adopt(request.operation))
            }
            _ => REQUESTS.remove(handle).map(drop),
        }
    }
}
