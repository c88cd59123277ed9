//! Communicators and requests that may change thread.
#![allow(unsafe_code)]

use std::ops::Deref;

use crate::raw::{self, Call};
use crate::{Comm, Request, Result, Status, Waitable};

/// A [`Comm`] that any thread may use. See [`Comm::share`].
#[derive(Clone, Debug)]
pub struct SharedComm(pub(crate) Comm);

// SAFETY: all that a `Comm` holds is `Send` and `Sync`. Only its marker is not, so that the rank
// knows when more than one thread can call, and `share` has told it.
unsafe impl Send for SharedComm {}
// SAFETY: as above.
unsafe impl Sync for SharedComm {}

impl Deref for SharedComm {
    type Target = Comm;

    #[inline(always)]
    fn deref(&self) -> &Comm {
        &self.0
    }
}

impl Comm {
    /// A handle for other threads. An error under [`Threading::Funneled`](crate::Threading).
    ///
    /// ```
    /// let world = pcdp::init_with(pcdp::Threading::Multiple)?.share()?;
    /// std::thread::scope(|threads| {
    ///     threads.spawn(|| world.send(&7_u8, 0, 0));
    ///     world.recv(&mut 0_u8, 0, 0)
    /// })?;
    /// # Ok::<(), pcdp::Error>(())
    /// ```
    #[track_caller]
    pub fn share(&self) -> Result<SharedComm> {
        self.here("share").share()?;
        Ok(SharedComm(self.clone()))
    }
}

/// A [`Request`] that may move to another thread. See [`Request::share`].
#[must_use = "wait for a request, or drop it on purpose"]
#[derive(Debug)]
pub struct SharedRequest<T>(Request<T>);

// SAFETY: as for `SharedComm`. The request holds only bytes until it is waited for.
unsafe impl<T> Send for SharedRequest<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for SharedRequest<T> {}

impl<T> Request<T> {
    /// Lets the request change thread. An error under [`Threading::Funneled`](crate::Threading),
    /// unless the request was done from the start.
    ///
    /// ```
    /// let world = pcdp::init_with(pcdp::Threading::Multiple)?;
    /// let request = world.irecv(0_u8, 0, 0)?.share()?;
    /// let waiter = std::thread::spawn(move || request.wait());
    /// world.send(&7_u8, 0, 0)?;
    /// assert_eq!(waiter.join().unwrap()?.0, 7);
    /// # Ok::<(), pcdp::Error>(())
    /// ```
    #[track_caller]
    pub fn share(self) -> Result<SharedRequest<T>> {
        if let Some((group, _)) = &self.raw.pending {
            group.rank.share(&Call::here("share"))?;
        }
        Ok(SharedRequest(self))
    }
}

impl<T> SharedRequest<T> {
    /// As [`Request::test`].
    #[track_caller]
    pub fn test(&self) -> bool {
        self.0.test()
    }

    /// As [`Request::wait`].
    #[track_caller]
    pub fn wait(self) -> Result<(T, Status)> {
        self.0.wait()
    }

    /// The request, on the thread that now has it, for [`wait_all`](crate::wait_all) and the like.
    pub fn into_inner(self) -> Request<T> {
        self.0
    }
}

impl<T> super::element::sealed::Waitable for SharedRequest<T> {}
impl<T> Waitable for SharedRequest<T> {
    fn as_raw(&self) -> &raw::Request {
        &self.0.raw
    }
}
