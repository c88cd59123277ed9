//! How much credit a rank gives. All peers start with the same, which is little in a large job.
//! Most ranks hear much from only a few, so those that run short get more, for good.

use pcdp_protocol::Settings;

use super::wire::{Kind, is_collective};
use super::{EAGER_BYTES, Engine};
use crate::frame::{Header, Peer};

/// A rank's credit. It lets senders overshoot the limit on unmatched messages by a quarter.
pub struct Budget {
    /// What each peer starts with.
    pub first: usize,
    /// The most that one may come to have, which is what it starts with in a job of two.
    pub most: usize,
    /// What is left for those that run short.
    spare: usize,
    /// What this rank's own eager messages may cost while they wait for room, and may be copied.
    /// Credit alone would let that grow with the number of its receivers.
    pub room_to_queue: isize,
}

impl Budget {
    /// Half is shared out, and half is spare.
    pub fn new(settings: &Settings) -> Self {
        let half = settings.buffer_bytes / 8;
        Self {
            first: half / settings.hosts.len(),
            most: half / 2,
            spare: half,
            room_to_queue: half as isize,
        }
    }

    /// What to add to a `window` that had no room for a message of this `cost`.
    fn grant(&mut self, window: usize, cost: usize) -> usize {
        // Up to a quarter of a window has yet to come back at any time.
        let wanted = cost + cost / 3;
        let granted = wanted.min(self.spare).min(self.most.saturating_sub(window));
        if window + granted < wanted {
            return 0;
        }
        self.spare -= granted;
        granted
    }
}

impl Engine {
    /// Gives more credit to a peer whose message was held, if that was for want of it.
    pub(super) fn widen_window(&mut self, from: Peer, header: &Header) {
        let link = self.links.to(from);
        let may_be_short = link.remote || header.bytes <= EAGER_BYTES as u64;
        if header.kind() == Some(Kind::Bufferable) || may_be_short && !is_collective(header.context)
        {
            let window = link.window;
            let granted = self.links.budget.grant(window, header.cost());
            if granted > 0 {
                self.links.to(from).window += granted;
                self.links.queue_control(from, Kind::Credit.header(0, granted));
            }
        }
    }
}
