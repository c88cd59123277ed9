//! The rank's one lock, biased to the thread that made it.
//!
//! An atomic read-modify-write waits for earlier stores, and the last of those is usually a frame
//! whose cache line is still on another core. So the owner enters with plain stores, and any other
//! thread pays to take the bias away. Nobody sleeps on the lock, so a thread that waits for it is
//! never mistaken for a blocked one.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::os::fence::Fences;
use crate::os::sync::{AtomicU32, AtomicUsize, compiler_fence, spin_loop, this_thread, yield_now};

/// The owner gets the bias back after this many turns in a row, which cost about as much as the
/// system call that takes it away.
const CALM_TURNS: u32 = if cfg!(loom) { 2 } else { 256 };
/// Tries between yields.
const SPINS: u32 = if cfg!(loom) { 1 } else { 16 };
const NOBODY: usize = 0;

/// Mutual exclusion for a `T`. Taking it twice on one thread panics.
pub struct Lock<T> {
    /// The thread that may enter by setting `inside`. Changed only under `taken`.
    favoured: AtomicUsize,
    /// The owner, while it is inside by its bias. Written only by the owner.
    inside: AtomicUsize,
    /// The thread that holds the ordinary lock.
    taken: AtomicUsize,
    contenders: Contenders,
    /// The only thread that is ever favoured.
    owner: AtomicUsize,
    calm_turns: AtomicU32,
    fences: Fences,
    value: UnsafeCell<T>,
}

// SAFETY: a guard exists on one thread at a time; see `lock` and `take`.
unsafe impl<T: Send> Sync for Lock<T> {}

/// How many threads wait for a lock.
pub struct Contenders(AtomicU32);

impl Contenders {
    /// Whether there is one.
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.0.load(Relaxed) != 0
    }
}

/// The lock, held.
pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    /// `inside` or `taken`, whichever this holds.
    flag: &'a AtomicUsize,
    _this_thread: PhantomData<*mut T>,
}

impl<T> Lock<T> {
    /// A lock biased to the calling thread, if `fences` make that cheaper.
    pub fn new(value: T, fences: Fences) -> Self {
        let owner = if fences.are_lopsided() { this_thread() } else { NOBODY };
        Self {
            favoured: owner.into(),
            inside: NOBODY.into(),
            taken: NOBODY.into(),
            contenders: Contenders(0.into()),
            owner: owner.into(),
            calm_turns: 0.into(),
            fences,
            value: value.into(),
        }
    }

    /// Waits for the lock.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        Guard { lock: self, flag: self.acquire(), _this_thread: PhantomData }
    }

    #[inline(always)]
    fn acquire(&self) -> &AtomicUsize {
        let me = this_thread();
        if self.favoured.load(Relaxed) == me && self.inside.load(Relaxed) == NOBODY {
            self.inside.store(me, Relaxed);
            // With the heavy fence in `take`: either that sees `inside`, or this sees the bias gone.
            compiler_fence(std::sync::atomic::Ordering::SeqCst);
            if self.favoured.load(Acquire) == me {
                return &self.inside;
            }
            self.inside.store(NOBODY, Release);
        }
        self.take(me)
    }

    #[inline(never)]
    fn take(&self, me: usize) -> &AtomicUsize {
        assert!(!self.is_held_here(), "the library was called from inside itself");
        let seize = || self.taken.compare_exchange(NOBODY, me, Acquire, Relaxed).is_ok();
        if !seize() {
            self.contend(|| self.taken.load(Relaxed) == NOBODY && seize());
        }
        if self.favoured.load(Relaxed) != NOBODY {
            self.favoured.store(NOBODY, Relaxed);
            self.fences.heavy_in_process();
            self.contend(|| self.inside.load(Acquire) == NOBODY);
        }
        let is_owner = self.owner.load(Relaxed) == me;
        let calm_turns = if is_owner { self.calm_turns.load(Relaxed) + 1 } else { 0 };
        self.calm_turns.store(calm_turns, Relaxed);
        if calm_turns < CALM_TURNS {
            return &self.taken;
        }
        self.inside.store(me, Relaxed);
        self.favoured.store(me, Relaxed);
        self.taken.store(NOBODY, Release);
        &self.inside
    }

    #[cold]
    fn contend(&self, mut got_it: impl FnMut() -> bool) {
        self.contenders.0.fetch_add(1, Relaxed);
        while !(0..SPINS).any(|_| {
            spin_loop();
            got_it()
        }) {
            yield_now();
        }
        self.contenders.0.fetch_sub(1, Relaxed);
    }

    /// Whether the calling thread holds it, as it may in a signal handler.
    #[inline(always)]
    pub fn is_held_here(&self) -> bool {
        let me = this_thread();
        self.inside.load(Relaxed) == me || self.taken.load(Relaxed) == me
    }

    /// Stops favouring the owner again once another thread has come, since they will take turns.
    pub fn share(&self) {
        self.owner.store(NOBODY, Relaxed);
    }
}

impl<T> Guard<'_, T> {
    /// Whether another thread waits for the lock.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.lock.contenders.any()
    }

    /// The value, and a way to ask the same while that is in use.
    #[inline(always)]
    pub fn with_contenders(&mut self) -> (&mut T, &Contenders) {
        let contenders = &self.lock.contenders;
        (self, contenders)
    }

    /// Runs `work` without the lock, and takes it again even if that panics.
    #[inline(always)]
    pub fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        struct Relock<'g, 'a, T>(&'g mut Guard<'a, T>);
        impl<T> Drop for Relock<'_, '_, T> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.flag = self.0.lock.acquire();
            }
        }
        self.flag.store(NOBODY, Release);
        let _relock = Relock(self);
        work()
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.flag.store(NOBODY, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taking_it_twice_panics_and_leaves_it_usable() {
        for fences in [Fences::register(), Fences::FULL] {
            let lock = Lock::new((), fences);
            let twice = std::panic::AssertUnwindSafe(|| drop((lock.lock(), lock.lock())));
            assert!(std::panic::catch_unwind(twice).is_err());
            std::thread::scope(|threads| drop(threads.spawn(|| drop(lock.lock()))));
        }
    }

    #[test]
    fn owner_and_guests_never_lose_an_update() {
        let lock = Lock::new(0_u64, Fences::register());
        let add = || {
            let mut guard = lock.lock();
            *guard = std::hint::black_box(*guard) + 1;
        };
        let mut own_turns = 0;
        std::thread::scope(|threads| {
            let guest = threads.spawn(|| {
                for _ in 0..300 {
                    add();
                    std::thread::sleep(std::time::Duration::from_micros(50));
                }
            });
            while !guest.is_finished() {
                add();
                own_turns += 1;
            }
        });
        assert_eq!(*lock.lock(), own_turns + 300);
    }
}
