//! Sends and receives that only start.
#![allow(unsafe_code)]

use super::tether::Tether;
use super::{Inbound, Outbound, Raw, Request, Status};
use crate::Result;
use crate::engine::{Landing, OpId};
use crate::memory::Writable;
use crate::progress::Entered;

impl Outbound {
    /// Of a send of so many bytes that was over as it started.
    #[inline(always)]
    pub(crate) fn status(&self, bytes: usize) -> Status {
        self.dest.map_or(Status::EMPTY, |source| Status { source, tag: self.tag, bytes })
    }
}

impl Raw<'_> {
    /// Starts a send.
    ///
    /// # Safety
    /// `data` must stay in place and unchanged until the request is done or dropped.
    #[inline(always)]
    pub unsafe fn isend(&self, data: &[u8], to: Outbound) -> Result<Request> {
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_gathered(data, &to, Self::tethered) }?;
        Ok(Request::new(started, to.status(data.len())))
    }

    /// As [`isend`](Self::isend), with all its code in the caller's, which makes it shorter.
    /// It is for a binding's one entry point.
    ///
    /// # Safety
    /// As for `isend`.
    #[inline(always)]
    pub unsafe fn isend_inline(&self, data: &[u8], to: Outbound) -> Result<Request> {
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_gathered_inline(data, &to, Self::tethered) }?;
        Ok(Request::new(started, to.status(data.len())))
    }

    /// Starts a receive into the start of `buffer`.
    ///
    /// # Safety
    /// `buffer` must stay in place, and unused, until the request is done or dropped.
    #[inline(always)]
    pub unsafe fn irecv(&self, buffer: &mut [u8], from: Inbound) -> Result<Request> {
        // SAFETY: the caller's promise.
        let buffer = Some(unsafe { Writable::new(buffer) });
        Ok(Request::new(self.start_receive(buffer, &from, Self::tethered)?, Status::EMPTY))
    }

    /// As [`irecv`](Self::irecv), with all its code in the caller's, which makes it shorter.
    /// It is for a binding's one entry point.
    ///
    /// # Safety
    /// As for `irecv`.
    #[inline(always)]
    pub unsafe fn irecv_inline(&self, buffer: &mut [u8], from: Inbound) -> Result<Request> {
        // SAFETY: the caller's promise.
        let landing = Landing::Buffer(unsafe { Writable::new(buffer) }, from.item.size());
        Ok(Request::new(self.start_landing(landing, &from, Self::tethered)?, Status::EMPTY))
    }

    /// Starts a receive of any size. [`Request::wait`] gives the memory allocated for it.
    pub fn irecv_allocating(&self, from: Inbound) -> Result<Request> {
        Ok(Request::new(self.start_receive(None, &from, Self::tethered)?, Status::EMPTY))
    }

    #[inline(always)]
    pub(super) fn tethered(&self, id: OpId, state: &Entered<'_>) -> (Tether, OpId) {
        (Tether::new(self.group, state), id)
    }

    /// Starts a send, and unless that is the end of it has `keep` make a handle for its operation.
    ///
    /// # Safety
    /// As for [`Readable::new`](crate::memory::Readable::new).
    #[inline(never)]
    pub(super) unsafe fn start_gathered<T>(
        &self,
        data: &[u8],
        to: &Outbound,
        keep: impl FnOnce(&Self, OpId, &Entered<'_>) -> T,
    ) -> Result<Option<T>> {
        // SAFETY: the caller's promise.
        unsafe { self.start_gathered_inline(data, to, keep) }
    }

    #[inline(always)]
    unsafe fn start_gathered_inline<T>(
        &self,
        data: &[u8],
        to: &Outbound,
        keep: impl FnOnce(&Self, OpId, &Entered<'_>) -> T,
    ) -> Result<Option<T>> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_send_in_stream(&mut state, data, *to) };
        let id = match (started?, to.dest) {
            (Some(id), _) => id,
            (None, Some(dest)) if state.engine.steered => {
                let to = self.group.peer(&self.call, "destination", dest)?;
                state.engine.record_send(to)
            }
            (None, _) => return Ok(None),
        };
        Ok(Some(keep(self, id, &state)))
    }

    /// The same for a receive. With no buffer it allocates one.
    #[inline(never)]
    pub(super) fn start_receive<T>(
        &self,
        buffer: Option<Writable>,
        from: &Inbound,
        keep: impl FnOnce(&Self, OpId, &Entered<'_>) -> T,
    ) -> Result<Option<T>> {
        match buffer {
            Some(it) => self.start_landing(Landing::Buffer(it, from.item.size()), from, keep),
            None => self.start_landing(Landing::Allocate(from.item), from, keep),
        }
    }

    #[inline(always)]
    pub(super) fn start_landing<T>(
        &self,
        landing: Landing,
        from: &Inbound,
        keep: impl FnOnce(&Self, OpId, &Entered<'_>) -> T,
    ) -> Result<Option<T>> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let Some(key) = self.key(from.source, from.tag)? else { return Ok(None) };
        let id = self.post(&mut state, key, from, landing);
        Ok(Some(keep(self, id, &state)))
    }
}
