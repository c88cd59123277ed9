//! What the lock-free code is built from. Under `--cfg loom`, `model/sync.rs` takes its place.

pub use std::hint::spin_loop;
pub use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, compiler_fence, fence};
pub use std::thread::yield_now;

/// A number, not zero, that no other living thread has.
#[inline(always)]
#[allow(unsafe_code)]
pub fn this_thread() -> usize {
    #[cfg(all(target_arch = "x86_64", target_os = "linux", not(miri)))]
    // SAFETY: the ELF ABI keeps the thread's own pointer there. In a shared library, thread-local
    // data would cost a call.
    unsafe {
        let thread;
        std::arch::asm!("mov {}, fs:0", out(reg) thread, options(pure, nomem, nostack));
        thread
    }
    #[cfg(not(all(target_arch = "x86_64", target_os = "linux", not(miri))))]
    {
        thread_local!(static MARK: u8 = const { 0 });
        MARK.with(|mark| std::ptr::from_ref(mark).addr())
    }
}
