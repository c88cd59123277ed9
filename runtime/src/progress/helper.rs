//! The thread that drives a rank while its program computes with operations under way.
//!
//! Waking it for each such moment would cost more than the operations do. So it looks every
//! millisecond for as long as there is work, and steps in only if the program has stayed away.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use pcdp_protocol::FromRank;

use super::idle::Idler;
use super::{Rank, State};

const TICK: Duration = Duration::from_millis(1);
/// Ticks between looks at a busy program, to see whether it still leaves work.
const TICKS_PER_LOOK: u32 = 64;

/// What the helper reads without the lock.
#[derive(Default)]
pub struct Helper {
    /// Changes whenever the program drives the rank itself.
    driven: AtomicU32,
    thread: OnceLock<Thread>,
}

impl Helper {
    /// Only under the lock.
    #[inline(always)]
    pub fn note_driven(&self) {
        self.driven.store(self.driven.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Makes the thread look again, if it has been started.
    pub fn nudge(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }
}

impl State {
    fn needs_helper(&self) -> bool {
        self.has_standing_work() && self.waiting == 0 && self.ended.is_none()
    }
}

impl Rank {
    /// Has the helper keep an eye on the rank, starting it the first time.
    #[cold]
    pub(super) fn call_helper(&self, state: &mut State) {
        state.watched = true;
        if self.helper.thread.get().is_some() || state.ended.is_some() {
            return self.helper.nudge();
        }
        let rank = self.this.clone();
        match thread::Builder::new().name("pcdp-progress".into()).spawn(move || watch(&rank)) {
            Ok(handle) => drop(self.helper.thread.set(handle.thread().clone())),
            Err(error) => self.overseer.tell(FromRank::Broken(format!("no thread: {error}"))),
        }
    }

    /// Drives the rank if it has been left alone. False once there is nothing to watch for.
    fn stand_in(&self, driven: u32) -> bool {
        let mut entered = self.step();
        let mut relieved =
            |state: &mut State| !state.needs_helper() || self.helper.driven.load(Relaxed) != driven;
        let mut idler = None;
        while !relieved(&mut entered) {
            if !(entered.pump() | entered.run_tasks()) || entered.state.is_wanted() {
                idler
                    .get_or_insert_with(|| Idler::new(&mut entered))
                    .idle(&mut entered, &mut relieved);
            }
        }
        entered.watched = entered.needs_helper();
        entered.watched
    }
}

fn watch(rank: &Weak<Rank>) -> Option<()> {
    rank.upgrade()?.adopt_thread();
    let (mut seen, mut ticks) = (rank.upgrade()?.helper.driven.load(Relaxed), 0_u32);
    loop {
        thread::sleep(TICK);
        ticks = ticks.wrapping_add(1);
        let rank = rank.upgrade()?;
        let before = std::mem::replace(&mut seen, rank.helper.driven.load(Relaxed));
        if (seen == before || ticks.is_multiple_of(TICKS_PER_LOOK)) && !rank.stand_in(before) {
            drop(rank);
            thread::park();
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.nudge();
    }
}
