//! A request's hold on its communicator: an `Arc` whose count changes under the rank's lock, since
//! two atomic operations would be a third of the cost of a small request.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::group::Group;
use crate::progress::Entered;

/// Keeps a group alive. All its tethers together own one count of its `Arc`.
pub struct Tether(NonNull<Group>);

// SAFETY: it stands for an `Arc<Group>`, and the count of tethers changes only under the lock.
unsafe impl Send for Tether {}
// SAFETY: as above.
unsafe impl Sync for Tether {}

impl Tether {
    /// `entered` must be the lock of the group's rank.
    #[inline(always)]
    pub fn new(group: &Arc<Group>, entered: &Entered<'_>) -> Self {
        debug_assert!(entered.is_of(&group.rank));
        let before = group.tethers.load(Relaxed);
        group.tethers.store(before + 1, Relaxed);
        let group = if before == 0 { Arc::into_raw(group.clone()) } else { Arc::as_ptr(group) };
        Self(NonNull::new(group.cast_mut()).expect("an Arc is not null"))
    }

    /// Runs `act` and drops the tether, in one turn of the lock.
    #[inline(always)]
    pub fn last_use<T>(self, act: impl FnOnce(&Group, &mut Entered<'_>) -> T) -> T {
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
