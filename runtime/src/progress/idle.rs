//! What a thread does when there is nothing to do: it yields its core for a while, then sleeps.

use std::time::{Duration, Instant};

use super::{Entered, State};

/// The first sleep is short, since only later ones pay for the fence that makes a ring certain.
const NAP: Duration = Duration::from_millis(1);

/// One thread's way through one wait.
pub struct Idler {
    epoch: u64,
    /// When something last moved.
    since: Instant,
    /// When it last read the clock.
    pub now: Instant,
    sleepy: bool,
    slept: bool,
    /// How long after `since` to look next whether the rank is stuck, in units of patience.
    next_look: u32,
}

impl Idler {
    /// Starts the clock.
    pub fn new(entered: &mut Entered<'_>) -> Self {
        entered.rouse_others();
        let now = Instant::now();
        let sleepy = entered.manners.is_shy(now) || entered.engine.steered;

        Self { epoch: entered.epoch, since: now, now, sleepy, slept: false, next_look: 1 }
    }

    /// Whether the wait has got as far as sleeping.
    pub fn is_sleepy(&self) -> bool {
        self.sleepy
    }

    /// Moves the rank to a new epoch, without taking that for news.
    pub fn begin_epoch(&mut self, state: &mut State) {
        state.epoch += 1;
        self.epoch += 1;
    }

    /// Lets go of the lock and the core, for a moment or until there is news. Then pumps once,
    /// and says whether that moved anything.
    pub fn idle(
        &mut self,
        entered: &mut Entered<'_>,
        ready: &mut dyn FnMut(&mut State) -> bool,
    ) -> bool {
        if entered.epoch != self.epoch {
            (self.epoch, self.now) = (entered.epoch, Instant::now());
            (self.since, self.slept, self.next_look) = (self.now, false, 1);
            self.sleepy &= entered.manners.is_shy(self.now) || entered.engine.steered;
            entered.rouse_others();
        }
        self.rest(entered, ready);
        entered.pump()
    }

    fn rest(&mut self, entered: &mut Entered<'_>, ready: &mut dyn FnMut(&mut State) -> bool) {
        if self.sleepy {
            return self.sleep(entered, ready);
        }
        let epoch = entered.epoch;
        entered.state.unlocked(std::thread::yield_now);
        let before = std::mem::replace(&mut self.now, Instant::now());

        let moves = entered.epoch - epoch;
        entered.manners.note_yield(self.now - before, self.now, moves);
        self.sleepy = self.now - self.since > entered.manners.yield_for;
    }

    fn sleep(&mut self, entered: &mut Entered<'_>, ready: &mut dyn FnMut(&mut State) -> bool) {
        entered.engine.detach_queued();
        let limit = match std::mem::replace(&mut self.slept, true) || entered.engine.steered {
            false => Some(NAP.min(entered.rank.overseer.patience().unwrap_or(NAP))),
            true => self.report_if_due(entered),
        };
        entered.sleep(limit, ready);
    }

    /// Tells the overseer if the rank is stuck. Returns how long until it should look again.
    fn report_if_due(&mut self, entered: &mut Entered<'_>) -> Option<Duration> {
        // In a steered job, every decision waits for this report.
        let patience = entered.rank.overseer.patience()? * u32::from(!entered.engine.steered);
        if entered.reported == entered.epoch || entered.waiters.is_empty() {
            return None;
        }
        let waited = self.since.elapsed();
        if waited < patience * self.next_look {
            return Some(patience * self.next_look - waited);
        }
        entered.report();
        // Another of the program's threads still runs, and nothing will say when it stops.
        let pause = (4 * patience).max(NAP);
        (self.since, self.next_look) = (Instant::now(), 4);
        (entered.reported != entered.epoch).then_some(pause)
    }
}

impl Entered<'_> {
    /// Wakes the threads that sleep, for whom this one may have handled frames.
    pub(super) fn rouse_others(&self) {
        if self.sleepers > 0 {
            self.rank.rouse();
        }
    }

    /// Sleeps until there is news, for at most `limit`. May return early.
    pub(super) fn sleep(
        &mut self,
        limit: Option<Duration>,
        ready: &mut dyn FnMut(&mut State) -> bool,
    ) {
        let rank = self.rank;
        let armed = rank.door.bell.arm(self.engine.has_output());
        if limit.is_none() {
            rank.fences.heavy_on_host();
        }
        let has_work = self.pump() || ready(self) || self.has_ready_task();
        if has_work || self.transport.sockets.as_mut().is_some_and(|sockets| !sockets.arm()) {
            self.rouse_others();
        } else {
            self.sleepers += 1;
            self.state.unlocked(|| rank.door.bell.sleep(armed, limit));
            self.sleepers -= 1;
            self.manners.note_sleep();
        }
        if self.sleepers == 0 {
            rank.door.bell.disarm();
        }
    }
}
