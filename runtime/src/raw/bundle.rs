//! Operations that end together, while their communicator is borrowed. They need no request each,
//! and one turn of the lock collects them all.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::sync::Arc;

use super::request::test;
use super::waiting::await_operations;
use super::{Call, Inbound, Outbound, Raw, Request};
use crate::Result;
use crate::engine::{Landing, OpId};
use crate::group::Group;
use crate::memory::Writable;
use crate::progress::Entered;

/// As many as the allocator's fastest size class holds.
const FIRST_ROOM: usize = 1024 / size_of::<Option<OpId>>();

/// Operations by their index. Dropping it ends their loans, and never waits for a match.
pub(crate) struct Bundle<'a> {
    group: &'a Arc<Group>,
    /// The call that waits for them.
    call: Call,
    /// `None` once it has been taken out.
    operations: RefCell<Vec<Option<OpId>>>,
}

impl<'a> Bundle<'a> {
    pub fn new(Raw { group, call }: Raw<'a>) -> Self {
        Self { group, call, operations: RefCell::default() }
    }

    #[inline(always)]
    fn push(&self, id: OpId) -> usize {
        let mut operations = self.operations.borrow_mut();
        if operations.capacity() == 0 {
            operations.reserve_exact(FIRST_ROOM);
        }
        operations.push(Some(id));
        operations.len() - 1
    }

    /// Starts a send, and gives its index unless it is over already.
    ///
    /// # Safety
    /// `data` must stay in place and unchanged until the operation is done or dropped.
    #[inline(always)]
    pub unsafe fn isend(&self, call: Call, data: &[u8], to: Outbound) -> Result<Option<usize>> {
        let raw = Raw { group: self.group, call };
        // SAFETY: the caller's promise.
        Ok(unsafe { raw.start_gathered(data, &to, bare) }?.map(|id| self.push(id)))
    }

    /// The same for a receive.
    ///
    /// # Safety
    /// `buffer` must stay in place, and unused, until the operation is done or dropped.
    #[inline(always)]
    pub unsafe fn irecv(
        &self,
        call: Call,
        buffer: &mut [u8],
        from: Inbound,
    ) -> Result<Option<usize>> {
        // SAFETY: the caller's promise.
        let landing = Landing::Buffer(unsafe { Writable::new(buffer) }, from.item.size());
        let raw = Raw { group: self.group, call };
        Ok(raw.start_landing(landing, &from, bare)?.map(|id| self.push(id)))
    }

    /// As [`Request::test`].
    pub fn test(&self, call: &Call, index: usize) -> bool {
        let operation = self.operations.borrow()[index];
        operation.is_none_or(|id| test(self.group, call, id))
    }

    /// Takes an operation out, unless that has been done.
    pub fn take(&self, index: usize) -> Option<Request> {
        let id = self.operations.borrow_mut()[index].take()?;
        Some(Request::pending(self.group, id, &self.group.rank.step()))
    }

    /// Waits for all, and fails as the first to have failed.
    pub fn finish(&self) -> Result<()> {
        let mut operations = self.operations.borrow_mut();
        if operations.is_empty() {
            return Ok(());
        }
        let mut state = self.group.rank.enter(&self.call)?;
        let ids = operations.iter().flatten().copied();
        await_operations(&mut state, &self.call, ids.clone())?;
        let outcome = state.engine.operations.take_all(ids);
        operations.clear();
        outcome.map_err(|error| *error)
    }
}

#[inline(always)]
fn bare(_: &Raw<'_>, id: OpId, _: &Entered<'_>) -> OpId {
    id
}

impl Drop for Bundle<'_> {
    /// A message that has begun to arrive needs nothing more of its sender's program, so it is let
    /// in whole.
    fn drop(&mut self) {
        for index in 0..self.operations.get_mut().len() {
            if let Some(request) = self.take(index)
                && !request.cancel()
                && request.is_filling()
            {
                let _ = request.wait(&self.call);
            }
        }
    }
}
