//! How long a rank keeps from looking at a line that another rank is about to write.
//!
//! A look that comes too early takes the line from the writer, who must fetch it back, and the
//! reader must then fetch it again. So a rank learns how soon answers come, and looks only then.
//! That takes a quarter off a round trip whose answer comes at once.

use crate::os::hints::mark_time;

/// The delay is kept in so many parts of a step, to shrink by less than one.
const PARTS: u32 = 16;
/// With these two, one look in seven comes too early. From one in five to one in sixteen, times
/// differ by under 10%.
const GROWTH: u32 = 48;
const DECAY: u32 = 8;
/// Answers whose times scatter take this share off the delay. Waiting for the latest of them would
/// cost up to a third of the time, and this keeps it to a tenth.
const RETREAT: u32 = 64;
/// About 300 ns, which is a round trip between cores that share no cache.
const MOST_STEPS: u32 = 1400;
/// An answer that takes more polls than this was not worth waiting for.
pub const NEAR_POLLS: u32 = 32;

/// About 20 ns, in which no message is sent and received.
const MESSAGE_STEPS: u32 = 100;

/// Lets a writer get ahead of a reader that has caught up with it, and that awaits so many more
/// `messages`. A stream of 128 to 300 bytes then takes a third less time.
#[inline(always)]
pub fn fall_behind(messages: usize) {
    if messages >= 8 {
        mark_time(messages.min(40) as u32 * MESSAGE_STEPS);
    }
}

/// A delay that follows the time that answers take, in multiples of `GRAIN` steps.
#[derive(Default)]
pub struct Restraint<const GRAIN: u32> {
    parts: u32,
    /// The polls in vain of the last wait that had any.
    last_miss: u32,
}

impl<const GRAIN: u32> Restraint<GRAIN> {
    /// Lets the delay pass.
    #[inline(always)]
    pub fn wait(&self) {
        mark_time(self.parts / PARTS / GRAIN * GRAIN);
    }

    /// Learns from a wait that needed so many polls in vain after the delay.
    #[inline(always)]
    pub fn learn(&mut self, vain_polls: u32) {
        if vain_polls == 0 {
            self.parts = self.parts.saturating_sub(DECAY);
            return;
        }
        let before = std::mem::replace(&mut self.last_miss, vain_polls);
        let is_regular =
            vain_polls <= 2 || vain_polls <= NEAR_POLLS && vain_polls.abs_diff(before) <= 1;
        self.parts = match is_regular {
            true => (self.parts + GROWTH).min(MOST_STEPS * PARTS),
            false => self.parts - self.parts / RETREAT,
        };
    }
}
