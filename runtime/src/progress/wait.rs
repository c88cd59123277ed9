//! The one way in which a call waits.

use super::idle::Idler;
use super::snapshot::Stall;
use super::{Entered, State, Threading};
use crate::call::Call;
use crate::engine::{Key, OpId, Round};
use crate::error::Result;
use crate::frame::Peer;
use crate::os::process::thread_id;
use crate::transport::shm::{Attendance, fall_behind};

/// What a call waits for, as a snapshot needs it.
pub enum Goal {
    /// Every one of these.
    All(Vec<OpId>),
    /// One of these.
    Any(Vec<OpId>),
    /// A message with this key.
    Message(Key),
    /// The launcher's answer to the choice with this id.
    Pick(u64),
    /// Everyone's post at a board.
    Meeting {
        /// Who has posted.
        attendance: Attendance,
        /// The collective.
        round: Round,
        /// Its ranks.
        peers: Vec<Peer>,
    },
    /// The launcher's answer to a shrink of the communicator with this context.
    Survivors(u64),
}

/// A call that has waited long enough to sleep.
pub struct Waiter {
    pub(super) call: Call,
    pub(super) goal: Goal,
    pub(super) thread: i32,
    /// Whether it must fail, because the ranks that it waits for are in `shrink`.
    pub(super) deserted: bool,
}

impl Entered<'_> {
    /// Drives the rank until `ready`. `goal` says the same in words, and is asked for only if the
    /// wait is long. Fails only if the rank has been poisoned, or the wait deserted.
    #[inline(always)]
    pub fn block_on(
        &mut self,
        call: &Call,
        ready: impl FnMut(&mut State) -> bool,
        goal: impl Fn() -> Goal,
    ) -> Result<()> {
        self.block_on_many(call, 1, ready, goal)
    }

    /// The same, for a call that needs all of up to so many `operations`.
    #[inline(always)]
    pub fn block_on_many(
        &mut self,
        call: &Call,
        operations: usize,
        mut ready: impl FnMut(&mut State) -> bool,
        goal: impl Fn() -> Goal,
    ) -> Result<()> {
        match self.spin(&mut ready, operations, false) {
            true => Ok(()),
            false => self.block_long(call, &mut ready, &goal),
        }
    }

    /// Drives the rank until an operation is done.
    #[inline(always)]
    pub fn await_one(&mut self, call: &Call, id: OpId) -> Result<()> {
        self.block_on(call, |state| state.engine.operations[id].done, || Goal::All(vec![id]))
    }

    /// Drives the rank for as long as a peer that is reading would need to make room for a send.
    /// True if the send is done.
    pub fn linger(&mut self, id: OpId) -> bool {
        let mut done = |state: &mut State| state.engine.operations[id].done;
        let (mut epoch, mut yields) = (self.epoch, 0);
        while !self.spin(&mut done, 1, false) {
            yields = if std::mem::replace(&mut epoch, self.epoch) == self.epoch {
                yields + 1
            } else {
                0
            };
            if yields > 2 {
                return false;
            }
            self.rouse_others();
            self.state.unlocked(std::thread::yield_now);
        }
        true
    }

    /// Polls with the lock held, for as long as that is the quickest way. True once `ready`.
    /// `counted` says whether this thread is among those that are `waiting`.
    #[inline(always)]
    fn spin(
        &mut self,
        ready: &mut (impl FnMut(&mut State) -> bool + ?Sized),
        operations: usize,
        counted: bool,
    ) -> bool {
        if ready(self) {
            return true;
        }
        self.rank.helper.note_driven();
        let (spins, mut idle_polls) = (self.spins(counted), 0);
        let mut asked = self.transport.shm.await_answer(spins);
        loop {
            let moved = self.pump();
            if !moved {
                // A rank that hardly spins shares its core, and had better yield it.
                if idle_polls == 0 && spins > 1 {
                    fall_behind(operations.min(self.engine.receives_posted()));
                }
                std::hint::spin_loop();
            } else {
                self.transport.shm.note_answer(asked.take(), idle_polls);
            }
            if ready(self) {
                return true;
            }
            idle_polls = if moved { 0 } else { idle_polls + 1 };
            let tasks_may_run = moved && !self.tasks.is_empty();
            if idle_polls > spins || tasks_may_run || self.state.is_wanted() {
                return false;
            }
        }
    }

    /// How many polls in vain this thread may make. `counted` is as for `spin`.
    #[inline(always)]
    pub(super) fn spins(&mut self, counted: bool) -> u32 {
        let among_others = self.waiting > self.sleepers + usize::from(counted);
        self.manners.spins(among_others)
    }

    /// Does what can be done now, for a call that only looks.
    pub fn advance(&mut self, mut ready: impl FnMut(&mut State) -> bool) -> bool {
        /// Enough to get past a full ring, and a bound on how long a flood can keep the caller.
        const MAX_PUMPS: usize = 1024;
        self.rank.helper.note_driven();
        for _ in 0..MAX_PUMPS {
            if ready(self) {
                return true;
            } else if !(self.pump() | self.run_tasks()) {
                break;
            }
        }
        self.sweep();
        // The caller will poll again, and on a crowded host its peer may need this core.
        let is_ready = ready(self);
        if !is_ready && self.manners.is_crowded() {
            self.rouse_others();
            self.state.unlocked(std::thread::yield_now);
            return ready(self);
        }
        is_ready
    }

    #[inline(never)]
    fn block_long(
        &mut self,
        call: &Call,
        ready: &mut dyn FnMut(&mut State) -> bool,
        goal: &dyn Fn() -> Goal,
    ) -> Result<()> {
        self.waiting += 1;
        if self.rank.threading == Threading::Serialized {
            (self.occupant, self.wary) = (Some(*call), true);
        }
        let mut idler = Idler::new(self);
        let mut stall = Stall::new(self, idler.now);
        let mut registered = None;
        let succeeded = loop {
            self.sweep();
            let ran = self.run_tasks();
            if ready(self) {
                break true;
            } else if ran && self.engine.casualties.any() {
                continue;
            } else if self.ended.is_some()
                || registered.is_some_and(|it: usize| self.waiters[it].deserted)
            {
                break false;
            }
            let stalled = stall.is_due(self, idler.now);
            if (idler.is_sleepy() || stalled) && registered.is_none() {
                let waiter =
                    Waiter { call: *call, goal: goal(), thread: thread_id(), deserted: false };
                self.note_goal(&waiter.goal);
                registered = Some(self.waiters.insert(waiter));
                idler.begin_epoch(self);
                self.stay += 1;
            }
            if stalled {
                self.report();
            }
            if idler.idle(self, ready) && self.tasks.is_empty() && self.spin(ready, 1, true) {
                break true;
            }
        };
        if let Some(key) = registered {
            self.waiters.remove(key);
            self.stay += 1;
            self.epoch += 1;
        }
        self.waiting -= 1;
        self.occupant = None;
        match succeeded {
            true => Ok(()),
            false if self.ended.is_some() => Err(self.rank.refusal(self, call)),
            false => Err(self.desertion(call, &goal())),
        }
    }
}
