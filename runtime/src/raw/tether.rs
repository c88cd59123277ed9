//! A request's hold on its communicator: an `Arc` whose count changes under the rank's lock, since
//! two atomic operations would be a third of the cost of a small request.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Raw;
use crate::group::Group;
use crate::progress::Entered;

/// Keeps a communicator alive. All its tethers together own one count of its `Arc`.
pub struct Tether(NonNull<Group>);

// SAFETY: it stands for an `Arc<Group>`, and the count of tethers changes only under the lock.
unsafe impl Send for Tether {}
// SAFETY: as above.
unsafe impl Sync for Tether {}

impl Raw<'_> {
    /// While this is held, no request of the communicator takes the first tether or drops the last.
    /// Each of those is an atomic operation, which waits for the last frame's stores.
    pub fn tether(&self) -> Tether {
        Tether::new(self.group, &self.group.rank.step())
    }
}

impl Tether {
    /// `entered` must be the lock of the group's rank.
    #[inline(always)]
    pub(crate) fn new(group: &Arc<Group>, entered: &Entered<'_>) -> Self {
        debug_assert!(entered.is_of(&group.rank));
        let before = group.tethers.load(Relaxed);
        group.tethers.store(before + 1, Relaxed);
        let group = if before == 0 { Arc::into_raw(group.clone()) } else { Arc::as_ptr(group) };
        Self(NonNull::new(group.cast_mut()).expect("an Arc is not null"))
    }

    /// Whether `entered` is the lock of the group's rank, and the group has another tether.
    #[inline(always)]
    pub(super) fn is_spare(&self, entered: &Entered<'_>) -> bool {
        entered.is_of(&self.rank) && self.tethers.load(Relaxed) > 1
    }

    /// Drops one that [is spare](Self::is_spare), in this turn of the lock.
    #[inline(always)]
    pub(super) fn drop_spare(self, entered: &Entered<'_>) {
        let this = std::mem::ManuallyDrop::new(self);
        debug_assert!(this.is_spare(entered));
        this.tethers.store(this.tethers.load(Relaxed) - 1, Relaxed);
    }

    /// Runs `act` and drops the tether, in one turn of the lock.
    #[inline(always)]
    pub(crate) fn last_use<T>(self, act: impl FnOnce(&Group, &mut Entered<'_>) -> T) -> T {
        let this = std::mem::ManuallyDrop::new(self);
        let mut entered = this.rank.resume();
        let result = act(&this, &mut entered);
        let left = this.tethers.load(Relaxed) - 1;
        this.tethers.store(left, Relaxed);
        drop(entered);
        if left == 0 {
            // SAFETY: the first tether took this count, and this was the last.
            unsafe { Arc::decrement_strong_count(this.0.as_ptr()) };
        }
        result
    }
}

impl Deref for Tether {
    type Target = Group;

    #[inline(always)]
    fn deref(&self) -> &Group {
        // SAFETY: the tethers' count keeps it alive.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        Self(self.0).last_use(|_, _| ());
    }
}
