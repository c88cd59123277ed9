//! A neighbour that this rank has talked with: their frames, and waking it for them. It knows
//! nothing of other neighbours.

use super::callers::Knocker;
use super::pair::{Look, Pair, Way};
use super::restraint::{NEAR_POLLS, Restraint};
use super::segment::Segment;
use super::shuttles::Shuttles;
use crate::frame::{Header, Inlet, Peer};
use crate::os::fence::Fences;

/// One rank's dealings with one other.
pub struct Partner {
    pair: Pair,
    knocker: Knocker,
    /// For its answers by a baton.
    pub restraint: Restraint<1>,
    /// Its number on the host.
    pub place: usize,
    /// Whether a frame has come since the last look for quiet neighbours.
    pub heard: bool,
}

impl Partner {
    /// The rank at `place`, as the one at `me` knows it. Only once for each.
    pub fn new(segment: &Segment, me: usize, place: usize, fences: Fences) -> Self {
        let (pair, knocker) = (segment.pair(me, place), Knocker::new(segment, me, place, fences));
        Self { pair, knocker, restraint: Restraint::default(), place, heard: false }
    }

    /// As [`Pair::put_tiny`], and makes sure that the frame is found.
    #[inline(always)]
    pub fn put_tiny(&mut self, header: &Header, payload: &[u8]) -> Option<Way> {
        let way = self.pair.put_tiny(header, payload)?;
        self.knocker.announce_frame();
        Some(way)
    }

    /// The same for [`Pair::put_large`].
    #[inline(always)]
    pub fn put_large(
        &mut self,
        shuttles: &mut Shuttles,
        header: &Header,
        payload: &[u8],
    ) -> Option<usize> {
        let taken = self.pair.put_large(shuttles, header, payload)?;
        self.knocker.announce_frame();
        Some(taken)
    }

    /// Whether a frame has come.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        self.pair.is_ready()
    }

    /// As [`Pair::look`], and wakes a writer that waits for the room.
    #[inline(always)]
    pub fn look(
        &mut self,
        shuttles: &mut Shuttles,
        takes: impl FnOnce(&Header, &[u8]) -> bool,
    ) -> Look {
        let look = self.pair.look(shuttles, takes);
        self.note(look)
    }

    /// Delivers the frames that `inlet` expects, or else one other: the next may be for a receive
    /// that is not posted yet. True if anything moved.
    #[inline(never)]
    pub fn deliver(&mut self, shuttles: &mut Shuttles, from: Peer, inlet: &mut impl Inlet) -> bool {
        let mut moved = false;
        while inlet.is_expecting() {
            let look = self.look(
                shuttles,
                #[inline(always)]
                |header, payload| inlet.expected(from, header, payload),
            );
            let (Look::Taken | Look::MadeRoom) = look else { break };
            moved = true;
        }
        moved || self.deliver_any(shuttles, from, inlet)
    }

    #[inline(never)]
    fn deliver_any(&mut self, shuttles: &mut Shuttles, from: Peer, inlet: &mut impl Inlet) -> bool {
        self.pair.expect_more();
        let mut look = self.look(shuttles, |header, payload| {
            inlet.frame(from, header, payload);
            true
        });
        if look == Look::Growing {
            look = self.pair.follow(shuttles, from, NEAR_POLLS, inlet);
            self.note(look);
        }
        look != Look::Nothing
    }

    #[inline(always)]
    fn note(&mut self, look: Look) -> Look {
        if look == Look::MadeRoom {
            self.knocker.announce_room();
        }
        if look != Look::Nothing {
            self.heard = true;
        }
        look
    }
}
