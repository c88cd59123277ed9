//! Receives whose requests the program has freed. It can learn that one has completed only from
//! some other call, so while there are any, each call ends by delivering those that have.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Operation;
use crate::error::Result;
use crate::job::{self, Call};
use crate::sync::Lock;

static ORPHANS: Lock<Vec<Operation>> = Lock::new(Vec::new());
static ANY: AtomicBool = AtomicBool::new(false);

pub fn adopt(mut receive: Operation) {
    receive.stage.stop_checking();
    let mut orphans = ORPHANS.lock();
    orphans.push(receive);
    ANY.store(true, Relaxed);
    job::close_quick_way();
}

#[inline(always)]
pub fn exist() -> bool {
    ANY.load(Relaxed)
}

/// Delivers those that are done, or waits for `all`. No call is left to return an error from.
#[cold]
pub fn deliver(call: Call, all: bool) -> Result<()> {
    let mut orphans = ORPHANS.lock();
    for mut orphan in orphans.extract_if(.., |orphan| all || orphan.raw.is_done()) {
        orphan.finish(&call, None).map_err(|error| error.fatal())?;
    }
    if orphans.is_empty() {
        ANY.store(false, Relaxed);
        job::open_quick_way();
    }
    Ok(())
}

/// Stops looking at them, as the rank leaves its job.
pub fn forget() {
    ANY.store(false, Relaxed);
}
