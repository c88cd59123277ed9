//! Calls that start, complete, cancel and free requests.
//!
//! Each way to look at a list (all, any, some) is written once. `MPI_Wait…`, `MPI_Test…` and
//! `MPI_Request_get_status…` differ only in their [`Manner`].

use std::cell::Cell;

use pcdp::raw::{self, Collected};

use super::*;
use crate::job;
use crate::request::{OVER, Request, turns};

type Requests<'a> = &'a [Cell<RequestHandle>];
/// Empty if the program ignores them.
type Statuses<'a> = &'a [Cell<Status>];

#[inline(always)]
fn places<'a>(statuses: Out<Status>, count: usize) -> Result<Statuses<'a>> {
    if statuses.optional().is_some() { statuses.cells(count as i64) } else { Ok(&[]) }
}

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Wait,
    Test,
    Inspect,
}

impl Manner {
    #[inline(always)]
    fn take(
        self,
        call: &Call,
        request: &Cell<RequestHandle>,
        place: Option<&Cell<Status>>,
    ) -> Result<()> {
        match self {
            Self::Inspect => {
                Request::inspect(call, request.get()).map(|status| status.write(place))
            }
            _ => Request::complete(call, request, place),
        }
    }
}

#[inline(always)]
fn one(
    call: Call,
    manner: Manner,
    request: &Cell<RequestHandle>,
    status: Out<Status>,
) -> Result<bool> {
    let done =
        manner == Manner::Wait || Request::active(request.get())?.is_none_or(|it| it.test(&call));
    if done {
        manner.take(&call, request, status.optional())?;
    }
    Ok(done)
}

/// Takes requests that are done. If any has failed, each status says how its own went.
#[inline(always)]
fn take_each<'a>(
    call: Call,
    manner: Manner,
    requests: impl Iterator<Item = &'a Cell<RequestHandle>>,
    statuses: Statuses,
) -> Result<()> {
    let mut first_error = None;
    for (at, request) in requests.enumerate() {
        let place = statuses.get(at);
        match manner.take(&call, request, place) {
            Ok(()) => Status::set_error(place, MPI_SUCCESS),
            Err(error) if error.code() == MPI_ERR_REQUEST => return Err(error),
            Err(error) => {
                Status::BLANK.with_error(error.code()).write(place);
                first_error.get_or_insert(error);
            }
        }
    }
    first_error.map_or(Ok(()), |error| Err(error.in_status()))
}

/// The operations of a list's active requests. It stops at a bad handle, which taking then reports.
#[derive(Clone)]
struct Active<'a>(std::slice::Iter<'a, Cell<RequestHandle>>);

impl Iterator for Active<'_> {
    type Item = &'static raw::Request;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(operation) = Request::active(self.0.next()?.get()).ok()? {
                return Some(operation);
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.0.len()))
    }
}

/// Waits for requests and completes them in one turn of the lock, up to the first that needs more
/// than that. Returns how many those were.
#[inline(always)]
fn collect(call: Call, requests: Requests, statuses: Statuses) -> Result<usize> {
    let collector = job::world().and_then(|world| world.raw(call).collector());
    let Some(mut collector) = collector else { return Ok(0) };
    let mut at = 0;
    while let Some(request) = requests.get(at) {
        match Request::collect(&mut collector, request, statuses.get(at)) {
            Collected::Yes => {
                Status::set_error(statuses.get(at), MPI_SUCCESS);
                at += 1;
            }
            Collected::NotYet => collector.await_first(&call, Active(requests[at..].iter()))?,
            Collected::No => break,
        }
    }
    Ok(at)
}

#[inline(never)]
fn all(call: Call, manner: Manner, requests: Requests, statuses: Statuses) -> Result<bool> {
    let mut pending = Active(requests.iter());
    if manner == Manner::Wait {
        raw::await_all(&call, pending)?;
    } else if !pending.all(|request| request.test(&call)) {
        return Ok(false);
    }
    take_each(call, manner, requests.iter(), statuses).map(|()| true)
}

enum Found {
    At(usize),
    NoneDone,
    NoneActive,
}

/// Handles are checked as the search meets them, since a long list is seldom read to its end.
fn find(call: Call, manner: Manner, requests: Requests) -> Result<Found> {
    let (invalid, any_active) = (Cell::new(None), Cell::new(false));
    let request_at = |at: usize| {
        let request = Request::active(requests[at].get()).unwrap_or_else(|error| {
            invalid.set(Some(error));
            Some(&OVER)
        });
        request.inspect(|_| any_active.set(true))
    };
    turns::before_search(&call, requests);
    let found = match manner {
        Manner::Wait => raw::await_any(&call, requests.len(), request_at)?,
        _ => raw::test_any(&call, requests.len(), request_at)?,
    };
    match (invalid.take(), found) {
        (Some(error), _) => Err(error),
        (None, Some(at)) => {
            turns::after_search(requests, at);
            Ok(Found::At(at))
        }
        (None, None) => Ok(if any_active.get() { Found::NoneDone } else { Found::NoneActive }),
    }
}

fn any(
    call: Call,
    manner: Manner,
    requests: Requests,
    index: Out<i32>,
    status: Out<Status>,
) -> Result<bool> {
    index.set(MPI_UNDEFINED)?;
    match find(call, manner, requests)? {
        Found::At(at) => {
            index.set(at as i32)?;
            manner.take(&call, &requests[at], status.optional())?;
        }
        Found::NoneActive => Status::EMPTY.write(status.optional()),
        Found::NoneDone => return Ok(false),
    }
    Ok(true)
}

fn some(
    call: Call,
    manner: Manner,
    requests: Requests,
    count: Out<i32>,
    indices: Out<i32>,
    statuses: Out<Status>,
) -> Result<()> {
    let first = match find(call, manner, requests)? {
        Found::At(at) => at,
        Found::NoneDone => return count.set(0),
        Found::NoneActive => return count.set(MPI_UNDEFINED),
    };
    let mut done = Vec::new();
    for (at, request) in requests.iter().enumerate() {
        if Request::active(request.get())?.is_some_and(|it| at == first || it.is_done()) {
            done.push(at as i32);
        }
    }
    count.set(done.len() as i32)?;
    indices.fill(done.len() as i64, &done)?;
    take_each(
        call,
        manner,
        done.iter().map(|at| &requests[*at as usize]),
        places(statuses, done.len())?,
    )
}

/// Sets `flag` even if `look` fails, as it does only for a request that is over.
fn flagging(flag: Out<i32>, look: impl FnOnce() -> Result<bool>) -> Result<()> {
    flag.set(1)?;
    flag.set(look()?.into())
}

#[inline(always)]
pub fn wait(call: Call, request: Out<RequestHandle>, status: Out<Status>) -> Result<()> {
    one(call, Manner::Wait, request.cell()?, status).map(drop)
}

pub fn test(
    call: Call,
    request: Out<RequestHandle>,
    flag: Out<i32>,
    status: Out<Status>,
) -> Result<()> {
    flagging(flag, || one(call, Manner::Test, request.cell()?, status))
}

pub fn request_get_status(
    call: Call,
    request: RequestHandle,
    flag: Out<i32>,
    status: Out<Status>,
) -> Result<()> {
    flagging(flag, || one(call, Manner::Inspect, &Cell::new(request), status))
}

pub fn waitall(
    call: Call,
    count: i32,
    requests: Out<RequestHandle>,
    statuses: Out<Status>,
) -> Result<()> {
    let requests = requests.cells(count)?;
    let statuses = places(statuses, requests.len())?;
    // Two copies of the loop, since the one without statuses is a sixth shorter.
    let done = if statuses.is_empty() {
        collect(call, requests, &[])
    } else {
        collect(call, requests, statuses)
    };
    match done? {
        done if done == requests.len() => Ok(()),
        done => all(call, Manner::Wait, &requests[done..], statuses.get(done..).unwrap_or(&[]))
            .map(drop),
    }
}

pub fn testall(
    call: Call,
    count: i32,
    requests: Out<RequestHandle>,
    flag: Out<i32>,
    statuses: Out<Status>,
) -> Result<()> {
    flagging(flag, || {
        all(call, Manner::Test, requests.cells(count)?, places(statuses, count as usize)?)
    })
}

pub fn request_get_status_all(
    call: Call,
    count: i32,
    requests: In<RequestHandle>,
    flag: Out<i32>,
    statuses: Out<Status>,
) -> Result<()> {
    flagging(flag, || {
        all(call, Manner::Inspect, requests.cells(count)?, places(statuses, count as usize)?)
    })
}

pub fn waitany(
    call: Call,
    count: i32,
    requests: Out<RequestHandle>,
    index: Out<i32>,
    status: Out<Status>,
) -> Result<()> {
    any(call, Manner::Wait, requests.cells(count)?, index, status).map(drop)
}

pub fn testany(
    call: Call,
    count: i32,
    requests: Out<RequestHandle>,
    index: Out<i32>,
    flag: Out<i32>,
    status: Out<Status>,
) -> Result<()> {
    flagging(flag, || any(call, Manner::Test, requests.cells(count)?, index, status))
}

pub fn request_get_status_any(
    call: Call,
    count: i32,
    requests: In<RequestHandle>,
    index: Out<i32>,
    flag: Out<i32>,
    status: Out<Status>,
) -> Result<()> {
    flagging(flag, || any(call, Manner::Inspect, requests.cells(count)?, index, status))
}

pub fn waitsome(
    call: Call,
    count: i32,
    requests: Out<RequestHandle>,
    done: Out<i32>,
    indices: Out<i32>,
    statuses: Out<Status>,
) -> Result<()> {
    some(call, Manner::Wait, requests.cells(count)?, done, indices, statuses)
}

pub fn testsome(
    call: Call,
    count: i32,
    requests: Out<RequestHandle>,
    done: Out<i32>,
    indices: Out<i32>,
    statuses: Out<Status>,
) -> Result<()> {
    some(call, Manner::Test, requests.cells(count)?, done, indices, statuses)
}

pub fn request_get_status_some(
    call: Call,
    count: i32,
    requests: In<RequestHandle>,
    done: Out<i32>,
    indices: Out<i32>,
    statuses: Out<Status>,
) -> Result<()> {
    some(call, Manner::Inspect, requests.cells(count)?, done, indices, statuses)
}

pub fn start(call: Call, request: Out<RequestHandle>) -> Result<()> {
    Request::start(call, request.get()?)
}

pub fn startall(call: Call, count: i32, requests: Out<RequestHandle>) -> Result<()> {
    requests.cells(count)?.iter().try_for_each(|request| Request::start(call, request.get()))
}

pub fn cancel(_: Call, request: Out<RequestHandle>) -> Result<()> {
    Request::cancel(request.get()?)
}

pub fn request_free(_: Call, request: Out<RequestHandle>) -> Result<()> {
    Request::free(request.get()?)?;
    request.set(MPI_REQUEST_NULL)
}
