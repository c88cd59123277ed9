//! Sends and receives that only start.
#![allow(unsafe_code)]

use super::request::Started;
use super::tether::Tether;
use super::{Inbound, Outbound, Raw, Request, Status};
use crate::Result;
use crate::engine::Landing;
use crate::memory::Writable;

impl Raw<'_> {
    /// Starts a send.
    ///
    /// # Safety
    /// `data` must stay in place and unchanged until the request is done or dropped.
    #[inline(always)]
    pub unsafe fn isend(&self, data: &[u8], to: Outbound) -> Result<Request> {
        let status = |source| Status { source, tag: to.tag, bytes: data.len() };
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_gathered(data, &to) }?;
        Ok(Request::new(started, to.dest.map_or(Status::EMPTY, status)))
    }

    unsafe fn start_gathered(&self, data: &[u8], to: &Outbound) -> Result<Started> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        state.transport.gather = true;
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_send(&mut state, data, *to) };
        state.transport.gather = false;
        let id = match (started?, to.dest) {
            (Some(id), _) => id,
            (None, Some(dest)) if state.engine.steered => {
                let to = self.group.peer(&self.call, "destination", dest)?;
                state.engine.record_send(to)
            }
            (None, _) => return Ok(None),
        };
        Ok(Some((Tether::new(self.group, &state), id)))
    }

    /// Starts a receive into the start of `buffer`.
    ///
    /// # Safety
    /// `buffer` must stay in place, and unused, until the request is done or dropped.
    #[inline(always)]
    pub unsafe fn irecv(&self, buffer: &mut [u8], from: Inbound) -> Result<Request> {
        // SAFETY: the caller's promise.
        let started = self.start_receive(Some(unsafe { Writable::new(buffer) }), &from)?;
        Ok(Request::new(started, Status::EMPTY))
    }

    /// Starts a receive of any size. [`Request::wait`] gives the memory allocated for it.
    pub fn irecv_allocating(&self, from: Inbound) -> Result<Request> {
        Ok(Request::new(self.start_receive(None, &from)?, Status::EMPTY))
    }

    fn start_receive(&self, buffer: Option<Writable>, from: &Inbound) -> Result<Started> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let Some(key) = self.key(from.source, from.tag)? else { return Ok(None) };
        let id = match buffer {
            Some(buffer) => {
                self.post(&mut state, key, from, Landing::Buffer(buffer, from.item.size()))
            }
            None => self.post(&mut state, key, from, Landing::Allocate(from.item)),
        };
        Ok(Some((Tether::new(self.group, &state), id)))
    }
}
