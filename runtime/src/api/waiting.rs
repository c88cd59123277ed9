//! Waiting for several requests.

use super::element::sealed;
use crate::raw::{self, Call};
use crate::{Error, Request, Result, Status};

/// Waits for every request, and gives their results in order. If some fail, it is the first error,
/// once all are over.
///
/// ```
/// # pcdp::testing::run(3, |world| {
/// if world.rank() == 0 {
///     let requests = [world.irecv(0_usize, 1, 0)?, world.irecv(0, 2, 0)?];
///     let total: usize = pcdp::wait_all(requests)?.iter().map(|(value, _)| value).sum();
///     assert_eq!(total, 3);
/// } else {
///     world.send(&world.rank(), 0, 0)?;
/// }
/// # Ok(()) }).unwrap();
/// ```
#[track_caller]
pub fn wait_all<T>(requests: impl IntoIterator<Item = Request<T>>) -> Result<Vec<(T, Status)>> {
    let (call, requests) = (Call::here("wait_all"), Vec::from_iter(requests));
    raw::await_all(&call, requests.iter().map(|request| &request.raw))?;
    let mut results = Vec::with_capacity(requests.len());
    for request in requests {
        results.push(request.wait_as(&call)?);
    }
    Ok(results)
}

/// Waits for one of the requests, and leaves `None` in its place so that indices hold. Gives
/// `None` at once if there are none. No request that is done is passed over for ever.
///
/// ```
/// # pcdp::testing::run(3, |world| {
/// if world.rank() == 0 {
///     let mut pending = vec![Some(world.irecv(0_usize, 1, 0)?), Some(world.irecv(0, 2, 0)?)];
///     while let Some((index, value, _)) = pcdp::wait_any(&mut pending)? {
///         assert_eq!(value, index + 1);
///     }
/// } else {
///     world.send(&world.rank(), 0, 0)?;
/// }
/// # Ok(()) }).unwrap();
/// ```
#[track_caller]
pub fn wait_any<T>(requests: &mut [Option<Request<T>>]) -> Result<Option<(usize, T, Status)>> {
    let call = Call::here("wait_any");
    let found = raw::await_any(&call, requests.len(), |at| Some(&requests[at].as_ref()?.raw))?;
    let Some((index, request)) = found.and_then(|at| Some((at, requests[at].take()?))) else {
        return Ok(None);
    };
    let (value, status) = request.wait_as(&call)?;
    Ok(Some((index, value, status)))
}

/// A request of any type, for [`select`].
pub trait Waitable: sealed::Waitable {
    #[doc(hidden)]
    fn as_raw(&self) -> &raw::Request;
}

impl<T> sealed::Waitable for Request<T> {}
impl<T> Waitable for Request<T> {
    fn as_raw(&self) -> &raw::Request {
        &self.raw
    }
}

/// Waits until one of the requests is done, and gives its index, for the caller to wait on.
///
/// ```
/// # pcdp::testing::run(1, |world| {
/// let (stop, job) = (world.irecv(0_u8, 0, 0)?, world.irecv_obj::<String>(0, 1)?);
/// world.send_obj("work", 0, 1)?;
/// assert_eq!(pcdp::select(&[&stop, &job])?, 1);
/// assert_eq!(job.wait()?.0, "work");
/// # Ok(()) }).unwrap();
/// ```
#[track_caller]
pub fn select(requests: &[&dyn Waitable]) -> Result<usize> {
    let call = Call::here("select");
    raw::await_any(&call, requests.len(), |at| Some(requests[at].as_raw()))?.ok_or_else(|| {
        Error::other(format!("select at {}: there is no request to wait for", call.site))
    })
}
