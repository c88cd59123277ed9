//! What a rank says of itself when it is blocked, or is asked.

use std::time::{Duration, Instant};

use pcdp_protocol::{BlockedCall, FromRank, Snapshot, Wait};
use rustc_hash::FxHashMap;

use super::steering::Among;
use super::wait::Goal;
use super::{Entered, Rank, State};
use crate::call::{Call, ElementType};
use crate::engine::{FEW, Key, OpId, Purpose, Round, Stamp, collective_context};
use crate::os::threads::others_are_blocked;

/// The most ranks that a rank at a board says it waits for. Naming all would make the reports of
/// one slow collective grow with the square of the job.
const MOST_ABSENT: usize = 16;

impl Rank {
    /// Answers a query, once the frames within reach have been handled.
    pub(super) fn answer(&self, query: u64) {
        let mut state = self.state.lock();
        let epoch = state.epoch;
        // A flood is cut short: its frames then show in the counts.
        state.catch_up();
        let snapshot = self.describe(&mut state);
        // This answer replaces the last report, so a rank that is stuck again must say so again.
        let withdrawn = !snapshot.stuck && std::mem::take(&mut state.reported) == state.epoch;
        // Sleepers may have been served, and polling has disarmed their sockets.
        if withdrawn || state.epoch != epoch || state.transport.sockets.is_some() {
            self.rouse();
        }
        // Under the lock, so that it cannot be overtaken by a later report.
        self.overseer.tell(FromRank::Answer(query, snapshot));
    }

    pub(super) fn describe(&self, state: &mut State) -> Snapshot {
        // Those sends need no peer, however long it is before their thread sees to them.
        state.engine.detach_queued();
        state.sweep();
        let waiters = std::mem::take(&mut state.waiters);
        let blocked_calls = waiters.iter().map(|(_, it)| state.blocked_call(&it.call, &it.goal));
        let mut calls: Vec<_> = blocked_calls.flatten().collect();
        state.waiters = waiters;
        let traffic = state.engine.traffic();
        let stuck = !calls.is_empty()
            && calls.len() == state.waiters.len()
            && !state.waiters.iter().any(|(_, waiter)| waiter.deserted)
            && !state.tasks.iter().any(|task| state.is_running(task))
            && traffic.iter().all(|it| it.peer != self.me.index() || it.sent == it.handled)
            && self.no_other_thread_can_call(state);
        if state.waiting == 0 {
            calls.extend(state.polling());
        }
        calls.extend(state.tasks.iter().map(|task| BlockedCall {
            background: true,
            ..blocked(&task.call, false, state.waits(&[task.id]))
        }));
        Snapshot {
            epoch: state.stay,
            stuck,
            calls,
            traffic,
            unmatched: state.engine.unmatched(),
            collectives: state.engine.collectives(),
            choices: state.choices(),
            outdated: state.engine.gate.outdated.clone(),
        }
    }

    fn no_other_thread_can_call(&self, state: &State) -> bool {
        if !state.shared {
            return true;
        }
        let mut known = self.own_threads().clone();
        known.extend(self.contacts.iter().map(|contacts| contacts.thread_id()));
        known.extend(state.waiters.iter().map(|(_, waiter)| waiter.thread));
        self.overseer.is_process() && others_are_blocked(&known)
    }
}

fn blocked(call: &Call, needs_any: bool, waits: Vec<Wait>) -> BlockedCall {
    let (name, place) = (call.name.into(), call.site.to_string());
    BlockedCall { name, place, needs_any, background: false, waits }
}

impl State {
    /// `None` if the call can return.
    fn blocked_call(&mut self, call: &Call, goal: &Goal) -> Option<BlockedCall> {
        let done = |id: &OpId| self.engine.operations[*id].done;
        match goal {
            Goal::All(ids) => {
                (!ids.iter().all(done)).then(|| blocked(call, false, self.waits(ids)))
            }
            Goal::Any(ids) => (!ids.iter().any(done)).then(|| blocked(call, true, self.waits(ids))),
            Goal::Message(key) => {
                let waits =
                    self.engine.unexpected.peek(key).is_none() && self.engine.dooms(key).is_none();
                waits.then(|| self.probing(call, key))
            }
            Goal::Meeting {
                attendance,
                round: Round { label, context, sequence, stamp },
                peers,
            } => {
                let key = |rank: usize| Key::new(*context, Some(peers[rank]), Some(*sequence));
                let first = attendance.absent().next()?;
                let waits = attendance
                    .absent()
                    .take(MOST_ABSENT)
                    .map(|rank| self.engine.describe_receive(*label, &key(rank), *stamp));
                let call = blocked(call, false, waits.collect());
                self.engine.unexpected.peek(&key(first)).is_none().then_some(call)
            }
            &Goal::Survivors(context) => (!self.has_survivors(context)).then(|| {
                let purpose = Purpose { operation: "shrink", operator: "" };
                let label = self.engine.labels.id(call, ElementType::NOTHING, &purpose);
                let key = Key::new(collective_context(context), None, Some(u32::MAX));
                blocked(
                    call,
                    false,
                    vec![self.engine.describe_receive(label, &key, Stamp::default())],
                )
            }),
            Goal::Pick(choice) => Some(match self.unanswered(*choice)? {
                &Among::Messages(key) => self.probing(call, &key),
                Among::Requests(requests) => {
                    let ids: Vec<OpId> = requests.iter().map(|&(_, id)| id).collect();
                    blocked(call, true, self.waits(&ids))
                }
            }),
        }
    }

    fn probing(&mut self, call: &Call, key: &Key) -> BlockedCall {
        let label = self.engine.labels.id(call, ElementType::NOTHING, &Purpose::NONE);
        blocked(call, false, vec![self.engine.describe_receive(label, key, Stamp::default())])
    }

    /// What a rank that is in no call last polled for in vain. Only a time-out shows it.
    fn polling(&mut self) -> Option<BlockedCall> {
        let (call, key) = self.missed_poll?;
        let polled = match key {
            Some(key) => self.probing(&call, &key),
            None => {
                let held = self.engine.operations.iter().filter(|(_, it)| !it.abandoned);
                blocked(&call, true, self.waits(&held.map(|(id, _)| id).collect::<Vec<_>>()))
            }
        };
        let name = format!("running, after polling with {}", call.name);
        (!polled.waits.is_empty()).then_some(BlockedCall { name, ..polled })
    }

    /// Describes the first few unfinished operations for each communicator and peer.
    fn waits(&self, ids: &[OpId]) -> Vec<Wait> {
        let mut counts = FxHashMap::<_, usize>::default();
        let steps = ids.iter().filter_map(|&id| match self.tasks.iter().find(|it| it.id == id) {
            Some(task) => task.awaits,
            None => Some(id),
        });
        let first_few = steps.filter(|&id| {
            let operation = &self.engine.operations[id];
            // A wildcard that has matched waits for its sender, as one that names it does.
            let filling = self.engine.is_filling(id).then_some(operation.envelope.peer);
            let peer = filling.or(operation.key.peer());
            let count = counts.entry((operation.key.context, peer)).or_default();
            *count += usize::from(!operation.done);
            !operation.done && *count <= FEW
        });
        first_few.map(|id| self.engine.describe(id)).collect()
    }
}

impl Entered<'_> {
    /// Tells the overseer if the rank is stuck.
    pub(super) fn report(&mut self) {
        let rank = self.rank;
        let provable = !self.shared || rank.overseer.is_process();
        let snapshot = provable.then(|| rank.describe(self)).filter(|snapshot| snapshot.stuck);
        if snapshot.is_some() || !provable {
            self.reported = self.epoch;
        }
        if let Some(snapshot) = snapshot {
            self.engine.gate.outdated.clear();
            rank.overseer.tell(FromRank::Blocked(snapshot));
        }
    }
}

/// Times the reports of a call that gets nowhere but never sleeps for long, because messages for
/// other receives keep coming.
pub struct Stall {
    completions: u64,
    since: Instant,
    /// How long after `since` to report, in units of patience.
    delay: u32,
}

impl Stall {
    const FIRST_DELAY: u32 = 3;
    const LONGEST_DELAY: u32 = 96;

    /// Starts the clock.
    pub fn new(state: &State, now: Instant) -> Self {
        let completions = state.engine.operations.completions();
        Self { completions, since: now, delay: Self::FIRST_DELAY }
    }

    /// Whether to report now.
    pub fn is_due(&mut self, entered: &Entered<'_>, now: Instant) -> bool {
        let engine = &entered.engine;
        if engine.operations.completions() != self.completions || engine.has_output() {
            *self = Self::new(entered, now);
        }
        let late = |patience: Duration| now - self.since >= patience * self.delay;
        let due =
            entered.reported != entered.epoch && entered.rank.overseer.patience().is_some_and(late);
        if due {
            (self.since, self.delay) = (now, (2 * self.delay).min(Self::LONGEST_DELAY));
        }
        due
    }
}
