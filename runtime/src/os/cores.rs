//! Which core the calling thread runs on, and giving it up. It knows nothing of who wants one.
#![allow(unsafe_code)]

use std::ops::Range;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

/// The core that the calling thread runs on at this moment.
#[inline]
pub fn current_core() -> u32 {
    nix::sched::sched_getcpu().unwrap_or(0) as u32
}

/// As [`std::thread::yield_now`], without a visit to the C library's pages.
#[inline(always)]
pub fn yield_core() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the call takes no arguments, and the kernel changes only these registers.
    unsafe {
        std::arch::asm!(
            "syscall",
            inlateout("rax") nix::libc::SYS_sched_yield => _,
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::thread::yield_now();
}

/// Moves the calling thread to one of the `wanted` among its `cores`, and leaves it free to move
/// on. A thread that may use another number of cores has been pinned, and stays.
pub fn move_within(wanted: Range<usize>, cores: usize) -> nix::Result<()> {
    let this_thread = Pid::from_raw(0);
    let allowed = sched_getaffinity(this_thread)?;
    let all: Vec<_> =
        (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)).collect();
    let Some(wanted) = all.get(wanted).filter(|_| all.len() == cores) else { return Ok(()) };
    if wanted.contains(&(current_core() as usize)) {
        return Ok(());
    }
    let mut narrowed = CpuSet::new();
    wanted.iter().try_for_each(|&core| narrowed.set(core))?;
    sched_setaffinity(this_thread, &narrowed)?;
    sched_setaffinity(this_thread, &allowed)
}
