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

#[cold]
pub fn deliver_done(call: Call) -> Result<()> {
    deliver(call, |orphan| orphan.raw.is_done())
}

/// As the rank leaves its job. Only under `--strict` does it wait for those that are not done.
pub fn deliver_last(call: Call) -> Result<()> {
    deliver(call, |orphan| job::is_strict() || orphan.raw.is_done())?;
    ANY.store(false, Relaxed);
    Ok(())
}

/// No call is left to return an error from, so one ends the job.
fn deliver(call: Call, wanted: impl FnMut(&mut Operation) -> bool) -> Result<()> {
    let mut orphans = ORPHANS.lock();
    for mut orphan in orphans.extract_if(.., wanted) {
        orphan.finish(&call, None).map_err(|error| error.fatal())?;
    }
    if orphans.is_empty() {
        ANY.store(false, Relaxed);
        job::open_quick_way();
    }
    Ok(())
}
