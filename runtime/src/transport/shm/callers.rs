//! Which of a rank's neighbours are worth polling.
//!
//! A rank has a bit for each. A writer that finds its bit clear sets it and knocks; the reader
//! clears the bits of those that have gone quiet, fences, and looks at them once more.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::bell::News;
use super::segment::{Door, Segment, Shared};
use crate::os::fence::Fences;
use crate::os::sync::{AtomicU64, fence};

/// So many neighbours are polled however quiet they are.
const ALWAYS_POLLED: usize = 4;
/// Polls between looks for quiet ones: about a millisecond of spinning.
const PATIENT_POLLS: u32 = 1 << 16;
/// The same on a crowded host, where each poll starts with cold caches.
pub(super) const CROWDED_POLLS: u32 = 8;

/// The word and the bit of the neighbour at `place`.
fn bit_of(place: usize) -> (usize, u64) {
    (place / 64, 1 << (place % 64))
}

/// A rank's way to get one neighbour's attention.
pub struct Knocker {
    door: Shared<Door>,
    word: Shared<AtomicU64>,
    bit: u64,
    fences: Fences,
}

impl Knocker {
    /// That of the rank at `me`, at the door of the one at `other`.
    pub fn new(segment: &Segment, me: usize, other: usize, fences: Fences) -> Self {
        let (word, bit) = bit_of(me);
        Self { door: segment.door(other), word: segment.callers(other).item(word), bit, fences }
    }

    /// Makes sure that the neighbour finds a frame that has just been published.
    #[inline(always)]
    pub fn announce_frame(&self) {
        self.door.fence_after_news(self.fences);
        if self.word.load(Relaxed) & self.bit == 0 {
            self.knock();
        }
        self.door.bell.ring(News::Arrival);
    }

    #[cold]
    fn knock(&self) {
        self.word.fetch_or(self.bit, SeqCst);
        self.door.knocks.fetch_add(1, SeqCst);
        self.door.fence_after_news(self.fences);
    }

    /// Wakes the neighbour if it waits for the room that has just been published.
    #[inline(always)]
    pub fn announce_room(&self) {
        self.door.fence_after_news(self.fences);
        self.door.bell.ring(News::Room);
    }
}

/// One rank's record of who has knocked.
pub struct Callers {
    /// The bits of those that it polls.
    known: Vec<u64>,
    bits: Shared<[AtomicU64]>,
    door: Shared<Door>,
    knocks: u32,
    polls: u32,
    pub crowded: bool,
    fences: Fences,
}

impl Callers {
    /// Those of the rank at `place`. On a `crowded` host, writers must use full fences.
    pub fn new(segment: &Segment, place: usize, crowded: bool, fences: Fences) -> Self {
        let (bits, door) = (segment.callers(place), segment.door(place));
        Self { known: vec![0; bits.len()], bits, door, knocks: 0, polls: 0, crowded, fences }
    }

    /// Whether anyone has knocked since [`newcomers`](Self::newcomers) was last called.
    #[inline(always)]
    pub fn have_knocked(&self) -> bool {
        self.door.knocks.load(Relaxed) != self.knocks
    }

    /// The places of those that are to be polled from now on.
    pub fn newcomers(&mut self) -> Vec<usize> {
        self.knocks = self.door.knocks.load(Acquire);
        let mut places = Vec::new();
        for (word, known) in self.known.iter_mut().enumerate() {
            let new = self.bits[word].load(Relaxed) & !*known;
            *known |= new;
            places.extend((0..64).filter(|bit| new >> bit & 1 == 1).map(|bit| 64 * word + bit));
        }
        places
    }

    /// Counts a poll of so many neighbours. True if it is time to look for quiet ones.
    #[inline(always)]
    pub fn is_time_to_thin(&mut self, polled: usize) -> bool {
        polled > ALWAYS_POLLED && {
            self.polls += 1;
            self.polls >= if self.crowded { CROWDED_POLLS } else { PATIENT_POLLS }
        }
    }

    /// Has the neighbours at these places knock before their next frames. Any frame for which one
    /// does not knock can be seen afterwards.
    pub fn dismiss(&mut self, places: impl Iterator<Item = usize>) {
        self.polls = 0;
        let cleared = places.map(bit_of).map(|(word, bit)| self.bits[word].fetch_and(!bit, SeqCst));
        if cleared.count() > 0 && !self.crowded {
            self.fences.heavy_on_host()
        } else {
            fence(SeqCst)
        }
    }

    /// Notes that one that was dismissed is polled no more.
    pub fn forget(&mut self, place: usize) {
        let (word, bit) = bit_of(place);
        self.known[word] &= !bit;
    }
}
