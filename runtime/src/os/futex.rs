//! Sleeping on a word that several processes map.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use nix::libc;
use nix::sys::time::TimeSpec;

/// Sleeps while `word` holds `expected`, for at most `limit`. May return early.
pub fn wait(word: &AtomicU32, expected: u32, limit: Option<Duration>) {
    let limit = limit.map(TimeSpec::from_duration);
    let limit: *const libc::timespec = limit.as_ref().map_or(ptr::null(), |limit| limit.as_ref());
    // SAFETY: both pointers outlive the call, which only reads through them.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, expected, limit) };
}

/// Wakes every thread that sleeps on `word`.
pub fn wake_all(word: &AtomicU32) {
    // SAFETY: the pointer is only used as a name.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}
