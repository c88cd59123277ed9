//! Sends and receives of memory with gaps. Each part is packed as the transport has room for it, and
//! unpacked as it arrives, so the two ranks work at once and neither holds a copy of the whole.
#![allow(unsafe_code)]

use super::{Inbound, Outbound, Raw, Request, Spread, Status};
use crate::Result;
use crate::engine::{Landing, OpId};
use crate::memory::SpreadLoan;
use crate::progress::State;

impl Raw<'_> {
    /// # Safety
    /// As for [`SpreadLoan::new`].
    unsafe fn start_spread(
        &self,
        state: &mut State,
        data: &dyn Spread,
        to: Outbound,
    ) -> Result<Option<OpId>> {
        let Some(address) = self.address(state, to)? else { return Ok(None) };
        // SAFETY: the caller's promise.
        let data = unsafe { SpreadLoan::new(data) };
        let id = state.engine.send_spread(&mut state.transport, address, to.mode, data);
        state.note_send(address.to);
        Ok(Some(id))
    }

    /// As [`send`](Self::send).
    pub fn send_spread(&self, data: &dyn Spread, to: Outbound) -> Result<()> {
        let mut state = self.group.rank.enter(&self.call)?;
        // SAFETY: the loan ends in `complete_send`.
        let started = unsafe { self.start_spread(&mut state, data, to) }?;
        started.map_or(Ok(()), |id| self.complete_send(&mut state, id))
    }

    /// As [`recv`](Self::recv). The message may end anywhere.
    pub fn recv_spread(&self, buffer: &dyn Spread, from: Inbound) -> Result<Status> {
        let mut state = self.group.rank.enter(&self.call)?;
        let Some(key) = self.key(from.source, from.tag)? else { return Ok(Status::EMPTY) };
        // SAFETY: the loan ends in `complete`.
        let landing = Landing::Spread(unsafe { SpreadLoan::new(buffer) });
        let id = self.post(&mut state, key, &from, landing);
        self.complete(&mut state, id)
    }

    /// As [`sendrecv`](Self::sendrecv).
    pub fn sendrecv_spread(
        &self,
        data: &dyn Spread,
        to: Outbound,
        buffer: &dyn Spread,
        from: Inbound,
    ) -> Result<Status> {
        if to.dest.is_none() {
            return self.recv_spread(buffer, from);
        }
        let mut state = self.group.rank.enter(&self.call)?;
        let key = self.key(from.source, from.tag)?;
        // SAFETY: both loans end in `complete_both`.
        let (sent, buffer) =
            unsafe { (self.start_spread(&mut state, data, to)?, SpreadLoan::new(buffer)) };
        let sent = sent.expect("it has a destination");
        self.complete_both(&mut state, sent, Landing::Spread(buffer), key, &from)
    }

    /// As [`isend`](Self::isend).
    ///
    /// # Safety
    /// `data` must stay in place and unchanged until the request is done or dropped.
    pub unsafe fn isend_spread(&self, data: &dyn Spread, to: Outbound) -> Result<Request> {
        let mut state = self.group.rank.enter(&self.call)?;
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_spread(&mut state, data, to) }?;
        Ok(Request::new(started.map(|id| self.tethered(id, &state)), Status::EMPTY))
    }

    /// As [`irecv`](Self::irecv). The message may end anywhere.
    ///
    /// # Safety
    /// `buffer` must stay in place, and unused, until the request is done or dropped.
    pub unsafe fn irecv_spread(&self, buffer: &dyn Spread, from: Inbound) -> Result<Request> {
        // SAFETY: the caller's promise.
        let landing = Landing::Spread(unsafe { SpreadLoan::new(buffer) });
        Ok(Request::new(self.start_landing(landing, &from, Self::tethered)?, Status::EMPTY))
    }
}
