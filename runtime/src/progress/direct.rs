//! The first moments of a blocking receive or a meeting, on a rank with nothing else under way
//! but the waits of other threads.
//!
//! The call looks straight at the one place where its news will be. It makes no operation and
//! reads no clock. If the news is late or unusual, the call waits as any other does.

use super::{Entered, State};
use crate::engine::{Expectation, Key, Wanted};
use crate::frame::Header;
use crate::os::cores::yield_core;
use crate::transport::shm::{Look, Meeting};

/// The most yields in one such wait. With turns in order, one or two are enough.
const MOST_YIELDS: u32 = 4;
/// Polls, about 20 µs of them, for which a crowded rank keeps a core that no other needs.
pub const CROWDED_SPINS: u32 = 1000;
/// One receive in so many goes the general way, which polls every peer. Otherwise a sender that
/// stays ahead would keep the others waiting for room and credit for as long as it did.
const GENERAL_EVERY: u64 = 32;

impl State {
    #[inline(always)]
    fn is_at_rest(&self) -> bool {
        !self.wary
            && self.waiting == 0
            && self.engine.is_at_rest()
            && !self.transport.holds_output()
    }

    /// Whether other threads wait, and drive what is under way, but want no message with this key.
    #[inline(never)]
    fn is_apart_from_others(&mut self, key: &Key) -> bool {
        self.waiting > 0
            && !self.wary
            && !self.transport.holds_output()
            && self.engine.would_match_next(key)
    }
}

impl Entered<'_> {
    /// Gives the payload of a plain message to `land`, and returns its tag. With `None` nothing has
    /// been received, and the receive is to be started.
    #[inline(never)]
    pub fn receive_directly(
        &mut self,
        wanted: &Wanted,
        mut land: impl FnMut(&[u8]),
    ) -> Option<u32> {
        self.take_directly(
            wanted,
            #[inline(always)]
            |expectation, header, payload| {
                let takes = expectation.takes(header, payload);
                if takes {
                    land(payload);
                }
                takes
            },
        )
    }

    /// The same for any frame that `takes` takes.
    #[inline(always)]
    pub fn take_directly(
        &mut self,
        wanted: &Wanted,
        mut takes: impl FnMut(&mut Expectation<'_>, &Header, &[u8]) -> bool,
    ) -> Option<u32> {
        let (peer, mut tag, mut yields) = (wanted.key.peer()?, None, 0);
        if self.epoch.is_multiple_of(GENERAL_EVERY) && self.rank.settings.hosts.len() > 2 {
            return None;
        }
        while self.is_at_rest() || self.is_apart_from_others(&wanted.key) {
            let spins = self.spins(false);
            let (state, contenders) = self.state.with_contenders();
            let mut expectation = state.engine.expect(wanted, peer);
            let look = state.transport.shm.await_frame(
                peer,
                spins,
                || contenders.any(),
                #[inline(always)]
                |header, payload| {
                    if takes(&mut expectation, header, payload) {
                        tag = Some(header.tag);
                    }
                    tag.is_some()
                },
            )?;
            if tag.is_some() {
                state.epoch += 1;
                state.flush();
            }
            if look != Look::Nothing || !self.yield_untimed(&mut yields) {
                break;
            }
        }
        tag
    }

    /// True once all have posted at a meeting. A crowded rank that knows its `core` keeps it for as
    /// long as none of the absent ranks needs it.
    #[inline(always)]
    pub fn meet_directly(&mut self, meeting: &Meeting<'_>, core: Option<u32>) -> bool {
        if !self.manners.is_crowded() {
            return self.transport.shm.await_posts(meeting);
        }
        let (mut spins, mut yields) = (CROWDED_SPINS, 0);
        while !meeting.spin_while_core_is_free(core, &mut spins) {
            if !(self.is_at_rest() && self.yield_untimed(&mut yields)) {
                return false;
            }
        }
        true
    }

    /// Lets the other ranks on a crowded core have their turns, if that needs no timing. Each page of
    /// code that a rank runs after a switch of process costs it a miss, so this calls nothing.
    #[inline(always)]
    fn yield_untimed(&mut self, yields: &mut u32) -> bool {
        *yields += 1;
        let may = *yields <= MOST_YIELDS && !self.shared && self.manners.spend_trust();
        if may {
            self.state.unlocked(yield_core);
        }
        may
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::GENERAL_EVERY;

    #[test]
    fn a_sender_that_stays_ahead_does_not_keep_the_others_from_being_heard() {
        let outside = std::sync::Barrier::new(3);
        let job = crate::testing::Job::new(3).strict(false).run(|world| {
            let send = |count| (0..count).try_for_each(|_| world.send_eager(&0_u8, 0, 0));
            let receive =
                |count, from| (0..count).try_for_each(|_| world.recv(&mut 0_u8, from, 0).map(drop));
            // The first message opens the way, and the rest are all there before any is received.
            if world.rank() == 0 {
                receive(1, 1)?
            } else {
                send(2 - world.rank() as u64)?
            }
            outside.wait();
            send([0, 2 * GENERAL_EVERY, 1][world.rank()])?;
            outside.wait();
            if world.rank() == 0 {
                receive(2 * GENERAL_EVERY, 1)?;
                assert!(!world.here("").group.rank.step().engine.unexpected.is_empty());
                receive(1, 2)?;
            }
            Ok(())
        });
        job.unwrap();
    }
}
