//! A rank's part in a job that outlives its ranks: hearing of a death, and agreeing on who is left.
//! The launcher is the one authority on both.

use pcdp_protocol::{FromRank, RankSet, Survivors};

use super::{Entered, Goal, Rank, State};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::frame::Peer;

impl Rank {
    /// Fails what waits for `peer`, once the frames that it did send are in.
    pub(super) fn mourn(&self, peer: Peer) {
        self.contacts.iter().for_each(|contacts| contacts.gone(peer));
        let mut state = self.step();
        state.catch_up();
        state.engine.peer_died(peer);
        state.stir();
    }

    /// Fails the calls that wait, which the launcher has proved would wait for ever.
    pub(super) fn interrupt(&self) {
        let mut state = self.step();
        state.waiters.iter_mut().for_each(|(_, waiter)| waiter.deserted = true);
        state.stir();
    }

    pub(super) fn take_survivors(&self, survivors: Survivors) {
        let mut state = self.step();
        state.survivors.push(survivors);
        state.stir();
    }
}

impl State {
    /// Fails the operations that cannot end because ranks have died.
    #[inline(always)]
    pub(super) fn sweep(&mut self) {
        if self.engine.casualties.any() {
            self.engine.sweep();
            self.flush();
        }
    }

    /// Whether the launcher has answered a shrink of this communicator.
    pub(super) fn has_survivors(&self, context: u64) -> bool {
        self.survivors.iter().any(|it| it.of == context)
    }

    /// The error for a call that has been interrupted.
    #[cold]
    pub(super) fn desertion(&mut self, call: &Call, goal: &Goal) -> Error {
        let context = match goal {
            Goal::All(ids) | Goal::Any(ids) => {
                ids.first().map(|&id| self.engine.operations[id].key.context)
            }
            Goal::Message(key) => Some(key.context),
            _ => None,
        };
        self.engine.desertion(call, context.unwrap_or_default())
    }
}

impl Entered<'_> {
    /// Makes every thread that waits look again, and report again if it is still stuck.
    fn stir(&mut self) {
        self.flush();
        self.epoch += 1;
        self.stay += 1;
        // A rank that died while it rang the bell has left it unarmed, with the sleepers asleep.
        self.rank.door.bell.arm(false);
        self.rank.rouse();
    }

    /// Waits until each of `members` has called this, died or left the job. `context` is this
    /// rank's proposal for the new communicator.
    pub fn shrink(
        &mut self,
        call: &Call,
        of: u64,
        members: RankSet,
        context: u64,
    ) -> Result<Survivors> {
        self.rank.overseer.tell(FromRank::Shrink(Survivors {
            of,
            members: members.clone(),
            context,
        }));
        self.block_on(call, |state| state.has_survivors(of), || Goal::Survivors(of))?;
        let at = self.survivors.iter().position(|it| it.of == of).expect("it was waited for");
        let survivors = self.survivors.swap_remove(at);
        let missing = members.iter().filter(|&rank| !survivors.members.contains(rank));
        self.engine.casualties.noticed.extend(missing.map(|rank| Peer(rank as u32)));
        Ok(survivors)
    }
}
