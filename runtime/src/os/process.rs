//! This process: where its code lies, where it runs, and how it ends.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::stat::fstat;
use nix::unistd::Pid;

/// The kernel's number for the calling thread.
pub fn thread_id() -> i32 {
    nix::unistd::gettid().as_raw()
}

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
            inlateout("rax") libc::SYS_sched_yield => _,
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::thread::yield_now();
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

/// The file that holds the code at `address`, and the address that the file gives it.
pub fn locate_code(address: usize) -> Option<(PathBuf, usize)> {
    type Search = (usize, Option<(PathBuf, usize)>);

    unsafe extern "C" fn visit(
        module: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer that `locate_code` gave it.
        let (module, (address, found)) = unsafe { (&*module, &mut *search.cast::<Search>()) };
        // SAFETY: the record points to that many program headers, and to a C string.
        let (segments, name) = unsafe {
            let segments = std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into());
            (segments, CStr::from_ptr(module.dlpi_name))
        };
        let offset = (*address as u64).wrapping_sub(module.dlpi_addr);
        let mut loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        if loaded.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz) {
            *found = Some((OsStr::from_bytes(name.to_bytes()).into(), offset as usize));
        }
        found.is_some().into()
    }

    let mut search: Search = (address, None);
    // SAFETY: `visit` reads its last argument as a `Search`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    let (path, offset) = search.1?;
    let is_program = path.as_os_str().is_empty();
    let path = if is_program { std::env::current_exe() } else { std::path::absolute(path) };
    Some((path.ok()?, offset))
}
