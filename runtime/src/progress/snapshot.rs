//! What a rank says of itself when it is blocked, or is asked.

use pcdp_protocol::{BlockedCall, FromRank, Snapshot, Wait};
use rustc_hash::FxHashMap;

use super::wait::{Goal, Waiter};
use super::{Entered, Rank, State};
use crate::call::Call;
use crate::engine::{FEW, OpId, Stamp};
use crate::os::threads::others_are_blocked;

impl Rank {
    /// The rank's state, once it has handled the frames within its reach.
    pub fn snapshot(&self) -> Snapshot {
        let mut state = self.state.lock();
        let epoch = state.epoch;
        // A flood is cut short: its frames then show in the counts.
        let _ = (0..4096).all(|_| state.pump());
        // Sleepers may have been served, and polling has disarmed their sockets.
        if state.epoch != epoch || state.transport.sockets.is_some() {
            self.rouse();
        }
        self.describe(&mut state)
    }

    pub(super) fn describe(&self, state: &mut State) -> Snapshot {
        let waiters = std::mem::take(&mut state.waiters);
        let mut calls: Vec<_> =
            waiters.iter().filter_map(|(_, it)| state.blocked_call(it)).collect();
        state.waiters = waiters;
        let stuck = !calls.is_empty()
            && calls.len() == state.waiters.len()
            && !state.tasks.iter().any(|task| state.is_running(task))
            && self.no_other_thread_can_call(state);
        calls.extend(state.tasks.iter().map(|task| BlockedCall {
            background: true,
            ..blocked(&task.call, false, state.waits(&[task.id]))
        }));
        Snapshot {
            epoch: state.epoch,
            stuck,
            calls,
            traffic: state.engine.traffic(),
            unmatched: state.engine.unmatched(),
            collectives: state.engine.collectives(),
            ..Snapshot::default()
        }
    }

    fn no_other_thread_can_call(&self, state: &State) -> bool {
        if !state.shared {
            return true;
        }
        let mut known = state.own_threads.clone();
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
    fn blocked_call(&mut self, Waiter { call, goal, .. }: &Waiter) -> Option<BlockedCall> {
        let done = |id: &OpId| self.engine.operations[*id].done;
        match goal {
            Goal::All(ids) => {
                (!ids.iter().all(done)).then(|| blocked(call, false, self.waits(ids)))
            }
            Goal::Any(ids) => (!ids.iter().any(done)).then(|| blocked(call, true, self.waits(ids))),
            Goal::Message(label, key) => self.engine.unexpected.peek(key).is_none().then(|| {
                let wait = self.engine.describe_receive(*label, key, Stamp::default());
                blocked(call, false, vec![wait])
            }),
        }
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
            let count = counts.entry((operation.key.context, operation.key.peer())).or_default();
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
        let snapshot = rank.describe(self);
        if snapshot.stuck || !rank.overseer.is_process() {
            self.reported = snapshot.epoch;
        }
        if snapshot.stuck {
            rank.overseer.tell(FromRank::Blocked(snapshot));
        }
    }
}
