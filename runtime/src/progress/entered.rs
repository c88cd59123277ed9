//! The lock as a call holds it, and what happens as the call lets go.

use std::ops::{Deref, DerefMut};

use super::lock::Guard;
use super::{Rank, State};

/// The lock, held by a call. Letting go passes on whatever the call leaves unfinished.
pub struct Entered<'a> {
    pub(super) rank: &'a Rank,
    pub(super) state: Guard<'a, State>,
    /// Whether the program runs next, and may not call again for long.
    pub(super) returns: bool,
}

impl Entered<'_> {
    /// Whether this is the lock of `rank`.
    pub fn is_of(&self, rank: &Rank) -> bool {
        std::ptr::eq(self.rank, rank)
    }
}

impl Deref for Entered<'_> {
    type Target = State;

    #[inline(always)]
    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Entered<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for Entered<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let state = &mut *self.state;
        if state.sleepers > 0
            || self.returns && (state.is_recording() || !state.watched && state.has_standing_work())
        {
            self.rank.pass_on(state, self.returns);
        }
    }
}

impl Rank {
    #[cold]
    fn pass_on(&self, state: &mut State, returns: bool) {
        if state.sleepers > 0 {
            state.epoch += 1;
            self.rouse();
        }
        if returns && !state.watched && state.has_standing_work() {
            self.call_helper(state);
        }
        if returns {
            state.record_return();
        }
    }
}
