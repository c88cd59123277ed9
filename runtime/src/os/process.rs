//! This process: its threads' numbers, what it has inherited, and how it ends.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::OnceLock;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::stat::fstat;

/// The kernel's number for the calling thread.
pub fn thread_id() -> i32 {
    nix::unistd::gettid().as_raw()
}

/// Has `hook` run when the process calls `exit`.
pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the hook is a safe function that lives as long as this code.
    unsafe { libc::atexit(hook) };
}

/// As [`at_exit`], and tells `hook` the exit status. Only glibc can; elsewhere it is told 0.
pub fn at_exit_with_status(hook: fn(u8)) {
    static HOOK: OnceLock<fn(u8)> = OnceLock::new();
    extern "C" fn call(status: c_int, _: *mut c_void) {
        HOOK.get().inspect(|hook| hook(status as u8));
    }
    HOOK.get_or_init(|| hook);
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            safe fn on_exit(hook: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
        }
        on_exit(call, std::ptr::null_mut());
    }
    #[cfg(not(target_env = "gnu"))]
    {
        extern "C" fn call_with_success() {
            call(0, std::ptr::null_mut());
        }
        at_exit(call_with_success);
    }
}

/// Writes out what a C program has printed.
pub fn flush_c_streams() {
    // SAFETY: flushing all streams has no preconditions.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Waits, for a second at most, until the pipes of standard output and error have been read.
pub fn await_output_read() {
    let is_unread = |stream: BorrowedFd<'_>| {
        let is_pipe = fstat(stream).is_ok_and(|it| it.st_mode & libc::S_IFMT == libc::S_IFIFO);
        let mut bytes: c_int = 0;
        // SAFETY: this request writes one int, or nothing if it fails.
        unsafe { libc::ioctl(stream.as_raw_fd(), libc::FIONREAD, &raw mut bytes) };
        is_pipe && bytes > 0
    };
    for _ in 0..1000 {
        if !is_unread(io::stdout().as_fd()) && !is_unread(io::stderr().as_fd()) {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Ends the process without running its exit hooks, which might wait for peers.
pub fn exit_now(status: u8) -> ! {
    flush_c_streams();
    // SAFETY: exiting has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// Claims an inherited descriptor for the life of this process. False if another process has it:
/// children inherit the descriptor, but not the lock that this takes.
pub fn claim(descriptor: RawFd) -> nix::Result<bool> {
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    let whole = libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: this command only reads the record, and fails if the descriptor is not open.
    match Errno::result(unsafe { libc::fcntl(descriptor, libc::F_SETLK, &raw const whole) }) {
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// Kills the process, whatever locks its threads hold.
pub fn kill_self() -> ! {
    // SAFETY: exiting has no preconditions.
    unsafe { libc::_exit(128 + libc::SIGKILL) }
}
