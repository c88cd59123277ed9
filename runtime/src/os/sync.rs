//! What the lock-free code is built from. Under `--cfg loom`, `model/sync.rs` takes its place.

pub use std::hint::spin_loop;
pub use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, compiler_fence, fence};
pub use std::thread::yield_now;

/// A number, not zero, that no other living thread has.
#[inline(always)]
pub fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}
