//! An operation that has been started.

use std::sync::Arc;

use super::tether::Tether;
use super::{Call, Status, Storage};
use crate::Result;
use crate::engine::OpId;
use crate::group::Group;
use crate::progress::Entered;

/// An operation that is not over yet, if there is one. It is two words, and so cheap to return.
pub(crate) type Started = Option<(Tether, OpId)>;

/// A send, a receive or a collective under way.
///
/// Dropping it never waits, and ends a send's or a receive's loan of its buffer: an unmatched
/// receive is cancelled, a matched one drops the rest of its message, a send goes on from a copy.
#[must_use = "a request that is dropped is not waited for"]
pub struct Request {
    /// `None` if it was over as it started, as most small sends are.
    pub(crate) pending: Started,
    status: Status,
}

impl Request {
    /// One that is over already.
    #[inline(always)]
    pub const fn done(status: Status) -> Self {
        Self { pending: None, status }
    }

    /// `status` is for when there is no operation.
    #[inline(always)]
    pub(crate) fn new(pending: Started, status: Status) -> Self {
        Self { pending, status }
    }

    #[inline(always)]
    pub(crate) fn pending(group: &Arc<Group>, id: OpId, entered: &Entered<'_>) -> Self {
        Self::new(Some((Tether::new(group, entered), id)), Status::EMPTY)
    }

    /// Whether [`wait`](Self::wait) would return at once. Does whatever can be done now.
    pub fn test(&self, call: &Call) -> bool {
        self.pending.as_ref().is_none_or(|(group, id)| test(group, call, *id))
    }

    /// As [`test`](Self::test), but it only looks.
    pub fn is_done(&self) -> bool {
        self.pending
            .as_ref()
            .is_none_or(|(group, id)| group.rank.resume().engine.operations[*id].done)
    }

    /// Waits until it is done. Also gives the memory that it allocated, if it did.
    #[inline(always)]
    pub fn wait(mut self, call: &Call) -> Result<(Status, Option<Storage>)> {
        let mut storage = None;
        let status = self.end(call, |state, id| storage = state.engine.take_storage(id))?;
        Ok((status, storage))
    }

    /// As [`wait`](Self::wait), for a request that stays where it is and has allocated nothing.
    #[inline(always)]
    pub fn collect(&mut self, call: &Call) -> Result<Status> {
        self.end(call, |_, _| ())
    }

    /// Its status, if it was over as it started.
    #[inline(always)]
    pub fn status_if_over(&self) -> Option<Status> {
        self.pending.is_none().then_some(self.status)
    }

    #[inline(always)]
    fn end(
        &mut self,
        call: &Call,
        when_done: impl FnOnce(&mut Entered<'_>, OpId),
    ) -> Result<Status> {
        let Some((group, id)) = self.pending.take() else { return Ok(self.status) };
        let mut status = Status::EMPTY;
        let outcome: std::result::Result<(), Box<crate::Error>> = group.last_use(
            #[inline(always)]
            |group, state| {
                if !state.engine.operations[id].done || state.is_wary() {
                    await_or_recall(state, call, id)?;
                }
                when_done(state, id);
                status = Status::new(group, state.engine.operations.take(id)?);
                Ok(())
            },
        );
        outcome.map(|()| status).map_err(|error| *error)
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
            group.last_use(|_, state| state.engine.recall_with(id, buffer));
        }
    }
}

impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((group, id)) = self.pending.take() {
            recall(group, id);
        }
    }
}

/// As [`Request::test`].
pub(super) fn test(group: &Group, call: &Call, id: OpId) -> bool {
    // If the call is refused, `wait` will say why.
    let Ok(mut state) = group.rank.enter(call) else { return true };
    let done = match state.engine.steered {
        true => state.pick_test(call, id),
        false => state.advance(|state| state.engine.operations[id].done),
    };
    state.note_operation(id);
    state.missed_poll = (!done).then_some((*call, None));
    done
}

#[inline(never)]
fn recall(group: Tether, id: OpId) {
    group.last_use(|_, state| state.engine.recall(id));
}

#[inline(never)]
fn await_or_recall(state: &mut Entered<'_>, call: &Call, id: OpId) -> Result<()> {
    // To collect what another call has waited for is no call of its own.
    let admitted = if state.has_noted(id) { state.check(call) } else { state.admit(call) };
    let outcome = admitted.and_then(|()| state.await_one(call, id));
    outcome.inspect_err(|_| state.engine.recall(id)).map(|()| state.note_operation(id))
}
