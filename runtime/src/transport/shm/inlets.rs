//! The rings that a rank reads, and which of them are worth polling.
//!
//! A rank has a bit for each neighbour. A writer that finds its bit clear sets it and knocks; the
//! reader clears the bits of rings that have gone quiet, fences, and looks at them once more.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::ring::Reader;
use super::segment::{Door, Segment, Shared};
use crate::frame::Peer;
use crate::os::fence::Fences;
use crate::os::sync::{AtomicU64, fence};

/// So many rings are polled however quiet they are.
const ALWAYS_POLLED: usize = 4;
/// Polls between looks for quiet rings: about a millisecond of spinning.
const PATIENT_POLLS: u32 = 1 << 16;
/// The same on a crowded host, where each poll starts with cold caches.
pub(super) const CROWDED_POLLS: u32 = 8;

/// The word and the bit of the neighbour at `place`.
#[inline(always)]
pub fn bit_of(place: usize) -> (usize, u64) {
    (place / 64, 1 << (place % 64))
}

/// The reading end of a ring.
pub struct Inlet {
    pub(super) ring: Reader,
    pub(super) peer: Peer,
    /// The writer's.
    pub(super) door: Shared<Door>,
    /// Whether a frame has come since the last look for quiet rings.
    pub(super) heard: bool,
    place: usize,
}

/// One rank's inlets.
pub struct Inlets {
    polled: Vec<Inlet>,
    /// By place: those that have gone quiet.
    quiet: Vec<Option<Inlet>>,
    /// The bits of those that are polled.
    known: Vec<u64>,
    callers: Shared<[AtomicU64]>,
    door: Shared<Door>,
    place: usize,
    knocks: u32,
    polls: u32,
    crowded: bool,
    fences: Fences,
}

impl Inlets {
    /// Those of the rank at `place`. On a `crowded` host, writers must use full fences.
    pub fn new(segment: &Segment, place: usize, crowded: bool, fences: Fences) -> Self {
        let (callers, door) = (segment.callers(place), segment.door(place));
        let (polled, quiet, known) = (Vec::new(), Vec::new(), vec![0; callers.len()]);
        Self { polled, quiet, known, callers, door, place, knocks: 0, polls: 0, crowded, fences }
    }

    /// Every ring that can hold a frame.
    #[inline(always)]
    pub fn worth_polling(&mut self, segment: &Segment, neighbours: &[Peer]) -> &mut [Inlet] {
        if self.polled.len() > ALWAYS_POLLED {
            self.polls += 1;
            if self.polls >= if self.crowded { CROWDED_POLLS } else { PATIENT_POLLS } {
                self.drop_quiet();
            }
        }
        let knocks = self.door.knocks.load(Acquire);
        if knocks != self.knocks {
            self.knocks = knocks;
            self.admit(segment, neighbours);
        }
        &mut self.polled
    }

    #[inline(never)]
    fn admit(&mut self, segment: &Segment, neighbours: &[Peer]) {
        for (word, known) in self.known.iter_mut().enumerate() {
            let mut new = self.callers[word].load(Relaxed) & !*known;
            *known |= new;
            while new != 0 {
                let place = 64 * word + new.trailing_zeros() as usize;
                new &= new - 1;
                let inlet = self.quiet.get_mut(place).and_then(Option::take).unwrap_or_else(|| {
                    let (ring, door) = (segment.reader(place, self.place), segment.door(place));
                    Inlet { ring, peer: neighbours[place], door, heard: true, place }
                });
                self.polled.push(Inlet { heard: true, ..inlet });
            }
        }
    }

    #[inline(never)]
    fn drop_quiet(&mut self) {
        self.polls = 0;
        let mut any_quiet = false;
        for inlet in self.polled.iter().filter(|inlet| !inlet.heard) {
            let (word, bit) = bit_of(inlet.place);
            self.callers[word].fetch_and(!bit, SeqCst);
            any_quiet = true;
        }
        if any_quiet && !self.crowded {
            self.fences.heavy_on_host()
        } else {
            fence(SeqCst)
        }
        let is_quiet =
            |inlet: &mut Inlet| !std::mem::take(&mut inlet.heard) && !inlet.ring.is_ready();
        for inlet in self.polled.extract_if(.., is_quiet) {
            let (place, (word, bit)) = (inlet.place, bit_of(inlet.place));
            self.known[word] &= !bit;
            self.quiet.resize_with(self.quiet.len().max(place + 1), || None);
            self.quiet[place] = Some(inlet);
        }
    }
}
