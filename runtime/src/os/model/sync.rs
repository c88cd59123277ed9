//! Loom's atomics, in a form that can lie in shared memory, so that loom runs the real code.
//!
//! Each is a word that starts as zero. On first use it gets the number of one of loom's atomics,
//! which every mapping of that word then finds. A compiler fence is only ever the light side of
//! a `membarrier` pair, and is modelled as the full fence that it then amounts to.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{self as real, Ordering, Ordering::Relaxed};

pub use loom::hint::spin_loop;
pub use loom::sync::atomic::{fence, fence as compiler_fence};
pub use loom::thread::yield_now;

const WORDS: usize = 140;

// All of loom's threads run on one real one, and so share these.
thread_local! {
    static POOL: RefCell<Vec<loom::sync::atomic::AtomicU64>> = const { RefCell::new(Vec::new()) };
    static USED: Cell<usize> = const { Cell::new(0) };
}

/// Runs `model` in every order that interrupts threads so often, or `LOOM_MAX_PREEMPTIONS` times,
/// and with the stale values that the memory model lets each load see.
pub fn check(preemptions: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(move || {
        POOL.set((0..WORDS).map(|_| 0.into()).collect());
        USED.set(0);
        super::futex::reset();
        spawn(model).join().unwrap();
    });
}

/// Starts one of loom's threads, with a stack that a rank fits on.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> loom::thread::JoinHandle<()> {
    loom::thread::Builder::new().stack_size(1 << 15).spawn(work).unwrap()
}

/// A number, not zero, that no other of loom's threads has.
pub fn this_thread() -> usize {
    loom::thread_local!(static MARK: Box<u8> = Box::new(0));
    MARK.with(|mark| std::ptr::from_ref::<u8>(mark).addr())
}

macro_rules! atomics {
    ($($name:ident($word:ident): $value:ty = $narrow:expr;)*) => { $(
        #[repr(transparent)]
        pub struct $name(real::$word);

        impl From<$value> for $name {
            fn from(value: $value) -> Self {
                let atomic = Self(0.into());
                atomic.store(value, Relaxed);
                atomic
            }
        }

        #[allow(dead_code, reason = "not every type needs every method")]
        impl $name {
            pub fn number(&self) -> usize {
                if self.0.load(Relaxed) == 0 {
                    self.0.store((USED.replace(USED.get() + 1) + 1) as _, Relaxed);
                }
                self.0.load(Relaxed) as usize - 1
            }

            fn with<T>(&self, act: impl FnOnce(&loom::sync::atomic::AtomicU64) -> T) -> T {
                POOL.with_borrow(|pool| act(&pool[self.number()]))
            }

            pub fn load(&self, order: Ordering) -> $value {
                $narrow(self.with(|it| it.load(order)))
            }

            pub fn store(&self, value: $value, order: Ordering) {
                self.with(|it| it.store(value as u64, order));
            }

            pub fn compare_exchange(
                &self,
                old: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                let outcome = self.with(|it| it.compare_exchange(old as _, new as _, success, failure));
                outcome.map($narrow).map_err($narrow)
            }

            pub fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                change: impl Fn($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let change = |old| change($narrow(old)).map(|new| new as u64);
                let outcome = self.with(|it| it.fetch_update(success, failure, change));
                outcome.map($narrow).map_err($narrow)
            }

            atomics!(@ $value, $narrow, swap fetch_add fetch_sub fetch_and fetch_or fetch_max);
        }
    )* };
    (@ $value:ty, $narrow:expr, $($method:ident)*) => { $(
        pub fn $method(&self, value: $value, order: Ordering) -> $value {
            $narrow(self.with(|it| it.$method(value as u64, order)))
        }
    )* };
}

atomics! {
    AtomicBool(AtomicU8): bool = |wide: u64| wide != 0;
    AtomicU32(AtomicU32): u32 = |wide: u64| wide as u32;
    AtomicU64(AtomicU64): u64 = |wide: u64| wide;
    AtomicUsize(AtomicUsize): usize = |wide: u64| wide as usize;
}
