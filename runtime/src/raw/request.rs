//! An operation that has been started.

use std::sync::Arc;

use super::{Call, Status, Storage};
use crate::Result;
use crate::engine::OpId;
use crate::group::Group;

/// A send, a receive or a collective under way.
///
/// Dropping it never waits, and ends a send's or a receive's loan of its buffer: an unmatched
/// receive is cancelled, a matched one drops the rest of its message, a send goes on from a copy.
#[must_use = "a request that is dropped is not waited for"]
pub struct Request {
    /// `None` if it was over as it started, as most small sends are. Those then cost no atomic.
    pub(crate) pending: Option<(Arc<Group>, OpId)>,
    status: Status,
}

impl Request {
    /// One that is over already.
    #[inline(always)]
    pub const fn done(status: Status) -> Self {
        Self { pending: None, status }
    }

    #[inline(always)]
    pub(crate) fn pending(group: &Arc<Group>, id: OpId) -> Self {
        Self { pending: Some((group.clone(), id)), status: Status::EMPTY }
    }

    /// Whether [`wait`](Self::wait) would return at once. Does whatever can be done now.
    pub fn test(&self, call: &Call) -> bool {
        let Some((group, id)) = &self.pending else { return true };
        // If the call is refused, `wait` will say why.
        let Ok(mut state) = group.rank.enter(call) else { return true };
        let done = match state.engine.steered {
            true => state.pick_test(call, *id),
            false => state.advance(|state| state.engine.operations[*id].done),
        };
        state.missed_poll = (!done).then_some((*call, None));
        done
    }

    /// As [`test`](Self::test), but it only looks.
    pub fn is_done(&self) -> bool {
        self.pending
            .as_ref()
            .is_none_or(|(group, id)| group.rank.resume().engine.operations[*id].done)
    }

    /// Waits until it is done. Also gives the memory that it allocated, if it did.
    #[inline]
    pub fn wait(mut self, call: &Call) -> Result<(Status, Option<Storage>)> {
        let Some((group, id)) = &self.pending else { return Ok((self.status, None)) };
        let mut state = group.rank.enter(call)?;
        state.await_one(call, *id)?;
        let storage = state.engine.take_storage(*id);
        let outcome = state.engine.operations.take(*id).map(|it| Status::new(group, it));
        drop(state);
        self.pending = None;
        Ok((outcome.map_err(|error| *error)?, storage))
    }

    /// Ends a receive that has not matched, so that it is done. False for anything else.
    pub fn cancel(&self) -> bool {
        self.pending.as_ref().is_some_and(|(group, id)| group.rank.resume().engine.cancel(*id))
    }

    /// Whether this is a receive that has its message, or some of it, and is not done.
    pub(crate) fn is_filling(&self) -> bool {
        self.pending.as_ref().is_some_and(|(group, id)| group.rank.step().engine.is_filling(*id))
    }

    /// Drops a request along with its buffer, which a send then keeps in place of a copy.
    #[inline]
    pub(crate) fn abandon_with(&mut self, buffer: Storage) {
        if let Some((group, id)) = self.pending.take() {
            group.rank.resume().engine.recall_with(id, buffer);
        }
    }
}

impl Drop for Request {
    #[inline]
    fn drop(&mut self) {
        if let Some((group, id)) = &self.pending {
            group.rank.resume().engine.recall(*id);
        }
    }
}
