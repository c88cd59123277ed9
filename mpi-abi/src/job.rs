//! This process's part in its job: whether it has started or finished, and which threads may call.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use nix::libc;
use pcdp::Threading;
pub use pcdp::raw::Call;
use pcdp::raw::this_thread;

use crate::constants::*;
use crate::datatype::signature;
use crate::error::{Error, Result, ensure, fail};
use crate::object::comm::Comm;

/// The status with which an error ends the job.
const ERROR_STATUS: u8 = 1;

struct Start {
    call: Call,
    level: i32,
    thread: usize,
}

static START: OnceLock<Start> = OnceLock::new();
static END: OnceLock<Call> = OnceLock::new();
static COMMON: Common = Common {
    quick: AtomicUsize::new(NO_THREAD),
    has_threads: AtomicBool::new(false),
    strict: AtomicBool::new(false),
    world: OnceLock::new(),
};

/// What every call reads, in one cache line: on a crowded host each call starts with cold caches.
#[repr(align(64))]
struct Common {
    /// The thread that [`admits_quickly`].
    quick: AtomicUsize,
    has_threads: AtomicBool,
    strict: AtomicBool,
    world: OnceLock<Arc<Comm>>,
}

const NO_THREAD: usize = 0;
const EVERY_THREAD: usize = usize::MAX;

/// Whether this thread may call now, with none of the checks of `--strict` and no other chores.
#[inline(always)]
pub fn admits_quickly() -> bool {
    let admitted = COMMON.quick.load(Relaxed);
    admitted == this_thread() || admitted == EVERY_THREAD
}

/// Lets the threads that may call take the quick way, unless the job is strict.
pub fn open_quick_way() {
    if let (Ok(start), false) = (running(), is_strict()) {
        COMMON.quick.store(if has_threads() { EVERY_THREAD } else { start.thread }, Relaxed);
    }
}

pub fn close_quick_way() {
    COMMON.quick.store(NO_THREAD, Relaxed);
}

/// Checks that this thread may call now.
pub fn admit() -> Result<()> {
    if admits_quickly() || is_main_thread()? {
        return Ok(());
    }
    let level = match level()? {
        MPI_THREAD_SINGLE => "MPI_THREAD_SINGLE",
        MPI_THREAD_FUNNELED => "MPI_THREAD_FUNNELED",
        _ => return Ok(()),
    };
    fail!(
        MPI_ERR_OTHER,
        "under {level} only the thread that started MPI may call it; ask MPI_Init_thread for \
         MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE"
    )
}

fn running() -> Result<&'static Start> {
    let message = match (START.get(), END.get()) {
        (Some(start), None) => return Ok(start),
        (_, Some(end)) => format!("called after MPI_Finalize at {}", end.site),
        (None, _) => "called before MPI_Init".into(),
    };
    Err(Error::new(MPI_ERR_OTHER, message).fatal())
}

pub fn level() -> Result<i32> {
    Ok(running()?.level)
}

pub fn is_main_thread() -> Result<bool> {
    Ok(running()?.thread == this_thread())
}

pub fn has_started() -> bool {
    START.get().is_some()
}

pub fn has_ended() -> bool {
    END.get().is_some()
}

#[inline(always)]
pub fn has_threads() -> bool {
    COMMON.has_threads.load(Relaxed)
}

#[inline(always)]
pub fn is_strict() -> bool {
    COMMON.strict.load(Relaxed)
}

/// Also once the job has ended.
#[inline(always)]
pub fn world() -> Option<&'static Arc<Comm>> {
    COMMON.world.get()
}

/// Joins the job, at the lowest thread level that is at least `required`, and returns that level.
pub fn start(call: Call, required: i32) -> Result<i32> {
    if let Some(Start { call: first, .. }) = START.get() {
        return fail!(MPI_ERR_OTHER, "{} has been called already, at {}", first.name, first.site);
    }
    let (level, threading) = match required {
        ..=MPI_THREAD_SINGLE => (MPI_THREAD_SINGLE, Threading::Funneled),
        1..=MPI_THREAD_FUNNELED => (MPI_THREAD_FUNNELED, Threading::Funneled),
        _ if required <= MPI_THREAD_SERIALIZED => (MPI_THREAD_SERIALIZED, Threading::Serialized),
        _ => (MPI_THREAD_MULTIPLE, Threading::Multiple),
    };
    let types_match =
        |sent: &str, bytes, wanted: &str| signature::matches(sent, bytes, wanted, is_strict());
    let world = pcdp::raw::init(call, threading, Some(types_match))?;
    if threading != Threading::Funneled {
        world.raw(call).share()?;
        COMMON.has_threads.store(true, Relaxed);
    }
    COMMON.strict.store(world.raw(call).is_strict(), Relaxed);
    COMMON.world.get_or_init(|| Comm::predefine(call, world));
    buffer_output_by_line();
    ensure!(
        START.set(Start { call, level, thread: this_thread() }).is_ok(),
        MPI_ERR_OTHER,
        "started twice"
    );
    open_quick_way();
    Ok(level)
}

/// Under a launcher standard output is a pipe, which C would write in blocks: lines would come late
/// and torn, and the last would be lost in a crash. A program that has turned buffering off, or
/// whose output is a file, is left alone.
fn buffer_output_by_line() {
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
        fn __fbufsize(stream: *mut libc::FILE) -> usize;
    }
    let is_pipe =
        |file: libc::stat| matches!(file.st_mode & libc::S_IFMT, libc::S_IFIFO | libc::S_IFSOCK);
    if nix::sys::stat::fstat(std::io::stdout()).is_ok_and(is_pipe) {
        // SAFETY: `stdout` is C's own stream, and it is flushed before its mode changes.
        unsafe {
            if __fbufsize(stdout) != 1 {
                libc::fflush(stdout);
                libc::setvbuf(stdout, null_mut(), libc::_IOLBF, 0);
            }
        }
    }
}

/// Leaves the job.
pub fn end(call: Call, world: &Comm) {
    close_quick_way();
    END.get_or_init(|| call);
    world.raw(call).finish();
}

pub fn warn(message: &str) {
    // One write, so that the lines of ranks that share a terminal stay whole.
    let line = format!("pcdp: {}\n", pcdp_symbols::resolve(message));
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
}

/// Ends the whole job for an error.
pub fn die(call: Call, message: &str) -> ! {
    warn(message);
    abort(call, ERROR_STATUS)
}

pub fn abort(call: Call, status: u8) -> ! {
    // SAFETY: it has no preconditions. The launcher may end this process as soon as it is told.
    unsafe { libc::fflush(null_mut()) };
    match world() {
        Some(world) if !has_ended() => world.raw(call).abort(status),
        // SAFETY: as above. Exit handlers might call the library.
        _ => unsafe { libc::_exit(status.into()) },
    }
}
