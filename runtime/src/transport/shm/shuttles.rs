//! Shuttles: buffers that go from rank to rank, and belong to whichever last received in them.
//!
//! A payload that is written over lines which its core has just read takes a quarter to a third
//! less time than one written to a ring. So a rank keeps the last few for its own next sends, to
//! any neighbour. The others lie in banks, one for each rank, from which any rank may draw.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::segment::Shared;
use crate::os::sync::AtomicU32;

/// How many start in each bank.
pub const PER_BANK: usize = 16;

/// A rank keeps so many: enough for the neighbours of a grid in three dimensions.
pub const MOST_HELD: usize = 8;

/// A payload of this size repays a visit to a bank by each of its ranks.
pub const LARGE_BYTES: usize = 32 << 10;

/// No more than this goes in one that is drawn. Filling them would slow a long stream by a fifth,
/// since they would leave the caches.
const DRAWN_BYTES: usize = 256 << 10;

/// Where many ranks share each core, the shuttles of a longer message are not kept. They would pass
/// through every rank, and its page faults for them add up to half to the time.
const ROAMING_BYTES: u64 = 2 << 20;

/// A bit for each of its shuttles that is out.
#[repr(C, align(128))]
pub struct Bank(AtomicU32);

impl Bank {
    fn draw(&self) -> Option<usize> {
        let first_in = |out: u32| Some(out.trailing_ones() as usize).filter(|&bit| bit < PER_BANK);
        let take = |out| first_in(out).map(|bit| out | 1 << bit);
        self.0.fetch_update(Acquire, Relaxed, take).ok().and_then(first_in)
    }
}

/// The number of a shuttle on its host.
#[derive(Clone, Copy)]
pub struct Shuttle(pub u32);

/// One rank's view of its host's shuttles.
pub struct Shuttles {
    /// The warmest is last.
    held: Vec<Shuttle>,
    /// How many it may draw for small payloads. It earns one with each that comes without a shuttle,
    /// so a rank that only sends, or sends only once, takes no page faults for them.
    allowance: usize,
    banks: Shared<[Bank]>,
    /// The last that had one.
    bank: usize,
    memory: Shared<()>,
    /// The size of each.
    pub bytes: usize,
    /// Whether many ranks share each core.
    pub is_thronged: bool,
}

impl Shuttles {
    /// That of the rank at `place`. The shuttles lie one after another from `memory` on.
    pub fn new(banks: Shared<[Bank]>, place: usize, memory: Shared<()>, bytes: usize) -> Self {
        let held = Vec::with_capacity(MOST_HELD);
        Self { held, allowance: 0, banks, bank: place, memory, bytes, is_thronged: false }
    }

    /// Where a shuttle's bytes are. Any number gives some shuttle's.
    #[inline(always)]
    pub fn berth(&self, shuttle: Shuttle) -> *mut u8 {
        let number = (shuttle.0 as usize).min(self.banks.len() * PER_BANK - 1);
        self.memory.as_ptr().cast::<u8>().wrapping_add(number * self.bytes)
    }

    /// How much to put in the next one.
    #[inline(always)]
    pub fn next_bytes(&self) -> usize {
        if self.held.is_empty() { self.bytes.min(DRAWN_BYTES) } else { self.bytes }
    }

    /// One for a payload of this size, unless the ring is the better way or none is left.
    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Option<Shuttle> {
        self.held.pop().or_else(|| {
            if length < LARGE_BYTES {
                self.allowance = self.allowance.checked_sub(1)?;
            }
            self.draw()
        })
    }

    #[inline(never)]
    fn draw(&mut self) -> Option<Shuttle> {
        let mut banks = (self.bank..self.banks.len()).chain(0..self.bank);
        let (bank, bit) = banks.find_map(|bank| Some((bank, self.banks[bank].draw()?)))?;
        self.bank = bank;
        Some(Shuttle((bank * PER_BANK + bit) as u32))
    }

    /// Keeps one that has been read, and brought part of a `whole` message, or puts it back.
    #[inline(always)]
    pub fn keep(&mut self, shuttle: Shuttle, whole: u64) {
        let is_wanted = self.held.len() < MOST_HELD && !(self.is_thronged && whole > ROAMING_BYTES);
        if is_wanted { self.held.push(shuttle) } else { self.put_back(shuttle) }
    }

    fn put_back(&self, Shuttle(number): Shuttle) {
        if let Some(Bank(out)) = self.banks.get(number as usize / PER_BANK) {
            out.fetch_and(!(1 << (number as usize % PER_BANK)), Release);
        }
    }

    /// Puts back all that it holds, for the ranks that go on.
    pub fn leave(&mut self) {
        std::mem::take(&mut self.held).into_iter().for_each(|shuttle| self.put_back(shuttle));
    }

    /// Notes a payload that could have come by one, and did not.
    #[inline(always)]
    pub fn note_missed(&mut self) {
        self.allowance = MOST_HELD.min(self.allowance + 1);
    }
}
