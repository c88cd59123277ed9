//! How a process finds its job: through `pcdprun`, through PMI, or alone.
//! Each way gives the rank its settings and an overseer, and knows nothing of messages.

mod alone;
mod launcher;
mod pmi;

use std::env;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use crate::call::Call;
use crate::error::{Error, Result};
use crate::os::fence::Fences;
use crate::os::process;
use crate::progress::{Rank, Threading};

/// The process's rank.
static JOINED: OnceLock<Weak<Rank>> = OnceLock::new();

/// Makes this process a rank. It can be one only once.
pub fn join(call: &Call, threading: Threading) -> Result<Arc<Rank>> {
    static TRIED: AtomicBool = AtomicBool::new(false);
    let failure = |cause: &dyn std::fmt::Display| {
        let rank =
            env::var(pcdp_protocol::env::RANK).or(env::var("PMI_RANK")).unwrap_or("0".into());
        Error::Init(format!("rank {rank}, {} at {}: {cause}", call.name, call.site).into())
    };
    if TRIED.swap(true, Relaxed) {
        let cure = "pass the first Comm around, or use pcdp::testing::run in tests";
        return Err(failure(&format_args!("this process has called init already; {cure}")));
    }
    // Before any thread starts, while it takes microseconds.
    let fences = Fences::register();
    let joined = match env::var(pcdp_protocol::env::LAUNCHER) {
        Ok(name) => launcher::join(&name, fences, threading),
        Err(_) => pmi::join(fences, threading),
    };
    let rank = match joined.map_err(|error| failure(&error))? {
        Some(rank) => rank,
        None => alone::join(fences, threading).map_err(|error| failure(&error))?,
    };
    JOINED.get_or_init(|| Arc::downgrade(&rank));
    process::at_exit(finish_at_exit);
    keep_freed_memory();
    Ok(rank)
}

/// Solvers allocate and free the same arrays at every step, and so do messages that come early.
/// A new process hands them back to the kernel each time, and faults them in again, until glibc has
/// seen a larger block freed. This shows it one, untouched; limits that the user has set still hold.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));
}

/// Delivers completed sends even if the program calls `exit` or leaks its `Comm`.
extern "C" fn finish_at_exit() {
    if let Some(rank) = JOINED.get().and_then(Weak::upgrade) {
        rank.finish();
    }
}
