//! Non-blocking operations that own their buffers.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem;

use super::element::{inbound, outbound};
use crate::raw::{self, Call, SendMode, Storage};
use crate::{Buffer, Comm, Error, Result, Source, Status, Tag};

/// Turns the bytes of a finished operation into its result, or says why they are not one.
pub(crate) type Unpack<T> = fn(Storage, raw::Status) -> Result<(T, Status), String>;

/// An operation under way. It owns its buffer, and [`wait`](Self::wait) gives that back.
///
/// It goes on while the program computes. Dropping it never blocks: an unmatched receive is
/// cancelled, and a send goes on. To move one to another thread, [`share`](Self::share) it:
///
/// ```compile_fail,E0277
/// let request = pcdp::init().unwrap().irecv(0_u8, 0, 0).unwrap();
/// std::thread::spawn(move || request.wait());
/// ```
#[must_use = "wait for a request, or drop it on purpose"]
pub struct Request<T> {
    pub(crate) raw: raw::Request,
    /// On the heap, so that leaking the request leaks it too, and the loan stays good.
    buffer: Storage,
    unpack: Unpack<T>,
    _one_thread: PhantomData<*const ()>,
}

impl<T> Request<T> {
    #[inline(always)]
    pub(crate) fn new(raw: raw::Request, buffer: Storage, unpack: Unpack<T>) -> Self {
        Self { raw, buffer, unpack, _one_thread: PhantomData }
    }

    /// Starts a send of `buffer`.
    #[inline(always)]
    pub(crate) fn sending(
        comm: raw::Raw<'_>,
        buffer: Storage,
        to: raw::Outbound,
        unpack: Unpack<T>,
    ) -> Result<Self> {
        // SAFETY: the request keeps the bytes, untouched, until it has ended the loan.
        let raw = unsafe { comm.isend(buffer.bytes(), to) }?;
        Ok(Self::new(raw, buffer, unpack))
    }

    /// Whether [`wait`](Self::wait) would return at once.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// let request = world.irecv(0_u8, 0, 0)?;
    /// assert!(!request.test());
    /// world.send(&1_u8, 0, 0)?;
    /// assert!(request.test());
    /// # request.wait().map(drop) }).unwrap();
    /// ```
    #[track_caller]
    pub fn test(&self) -> bool {
        self.raw.test(&Call::here("test"))
    }

    /// Waits until the operation is done. A receive's buffer keeps its length, and
    /// [`Status::count`] says how much of it was filled.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// let request = world.irecv(vec![0_u8; 4], 0, 0)?;
    /// world.send(b"hi", 0, 0)?;
    /// let (buffer, status) = request.wait()?;
    /// assert_eq!(&buffer[..status.count], b"hi");
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn wait(self) -> Result<(T, Status)> {
        self.wait_as(&Call::here("wait"))
    }

    #[inline]
    pub(crate) fn wait_as(mut self, call: &Call) -> Result<(T, Status)> {
        let raw = mem::replace(&mut self.raw, raw::Request::done(raw::Status::EMPTY));
        let me = raw.pending.as_ref().map(|(group, _)| group.rank.me).unwrap_or_default();
        let (status, allocated) = raw.wait(call)?;
        let storage = allocated.unwrap_or_else(|| mem::take(&mut self.buffer));
        (self.unpack)(storage, status)
            .map_err(|cause| Error::Object(crate::Fault::new(me, call, cause)))
    }
}

impl<T> Drop for Request<T> {
    #[inline]
    fn drop(&mut self) {
        self.raw.abandon_with(mem::take(&mut self.buffer));
    }
}

impl<T> std::fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Request").finish_non_exhaustive()
    }
}

pub(crate) fn unpack_buffer<B: Buffer>(
    storage: Storage,
    status: raw::Status,
) -> Result<(B, Status), String> {
    Ok((B::from_items(storage.into_vec()), Status::counting(status, size_of::<B::Item>())))
}

impl Comm {
    /// Starts a send. It is done when its buffer is free, as for [`send_eager`](Self::send_eager).
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let other = 1 - world.rank();
    /// let sent = world.isend(vec![7_u32; 100], other, 0)?;
    /// assert_eq!(world.recv_vec::<u32>(other, 0)?.0, [7; 100]);
    /// let (buffer, _) = sent.wait()?;
    /// # assert_eq!(buffer.len(), 100);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn isend<B: Buffer>(
        &self,
        data: B,
        dest: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<Request<B>> {
        let to = outbound::<B::Item>(dest, tag, SendMode::Standard);
        Request::sending(self.here("isend"), data.into_items().into(), to, unpack_buffer)
    }

    /// Starts a receive into the start of `buffer`.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let other = 1 - world.rank();
    /// let request = world.irecv(0_usize, other, 0)?;
    /// world.send(&world.rank(), other, 0)?;
    /// assert_eq!(request.wait()?.0, other);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn irecv<B: Buffer>(
        &self,
        buffer: B,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Request<B>> {
        let (mut buffer, from) =
            (Storage::from(buffer.into_items()), inbound::<B::Item>(source, tag));
        // SAFETY: the request keeps the bytes, untouched, until it has ended the loan.
        let raw = unsafe { self.here("irecv").irecv(buffer.bytes_mut(), from) }?;
        Ok(Request::new(raw, buffer, unpack_buffer))
    }
}
