//! Fences whose whole cost falls on the side that runs seldom, by `membarrier(2)`.
//!
//! A [`Fences::light`] on one thread and a heavy fence on another order memory as two `SeqCst`
//! fences would. A full fence after each frame would wait for its cache line to change cores.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;

use nix::libc;

use super::sync::{compiler_fence, fence};

/// How this rank orders a store before a later load.
#[derive(Clone, Copy, Debug)]
pub struct Fences {
    lopsided: bool,
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

impl Fences {
    /// Full fences on both sides.
    pub const FULL: Self = Self { lopsided: false };

    /// Lopsided fences, unless a sandbox forbids them. Takes milliseconds once a process has threads.
    pub fn register() -> Self {
        let lopsided = membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
            && membarrier(libc::MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
        Self { lopsided }
    }

    /// Whether a light fence is free.
    pub fn are_lopsided(self) -> bool {
        self.lopsided
    }

    /// The side that runs often.
    #[inline(always)]
    pub fn light(self) {
        if self.lopsided { compiler_fence(SeqCst) } else { fence(SeqCst) }
    }

    /// The side that runs seldom, against light fences in this process.
    pub fn heavy_in_process(self) {
        fence(SeqCst);
        assert!(!self.lopsided || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED));
    }

    /// The side that runs seldom, against light fences anywhere on the host.
    pub fn heavy_on_host(self) {
        fence(SeqCst);
        // Other ranks may have registered even if this one has not.
        membarrier(libc::MEMBARRIER_CMD_GLOBAL_EXPEDITED);
    }
}
