//! The sizes of a ring, and where its parts lie: the reader's position, the writer's baton,
//! the slots and the payload bytes.

use super::shuttles::LARGE_BYTES;
use super::slot::Slot;
use crate::frame::Header;

/// Every ring takes a frame of this size.
pub const CHUNK_BYTES: usize = 16 << 10;

/// How much more of a shuttle its reader is shown at a time, to copy out while the next is copied
/// in. Twice as much adds 6% to the time of a 64 KiB message, and half gains nothing.
pub const STEP_BYTES: usize = 16 << 10;

/// The same while the reader may have earlier frames to read. Small steps slow a stream by a sixth.
pub const STRIDE_BYTES: usize = 256 << 10;

/// How far into a page payloads start. Large buffers start at or just past the start of one, and
/// `rep movsb` takes up to a third longer between addresses that are nearly whole pages apart.
pub(super) const SKEW_BYTES: usize = 2048;

pub(super) const PAGE_BYTES: usize = 4096;

/// How many of a message's next `bytes` go in a shuttle, which takes at most `most`. The parts are
/// equal, so that an answer covers the lines that the question came in.
#[inline(always)]
pub fn part_bytes(header: &Header, bytes: usize, most: usize) -> usize {
    let whole = (header.bytes as usize).max(bytes);
    if whole <= most {
        return bytes;
    }
    bytes.min(whole.div_ceil(whole.div_ceil(most)).next_multiple_of(PAGE_BYTES))
}

/// Cores fetch cache lines in pairs, so words with different writers lie this far apart.
const APART_BYTES: usize = 128;

/// The capacities of a ring, all powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub slots: u32,
    pub data_bytes: u32,
    /// How much of the data ring is used while the reader keeps up, which keeps it in the caches.
    hot_bytes: u32,
    /// The size of a shuttle. Each one more that a message takes adds 300 to 500 ns.
    pub shuttle_bytes: usize,
    /// Whether shuttles also go where none comes back. Every rank that one passes through takes its
    /// page faults anew, which round a ring of 64 adds more than half.
    pub shuttles_roam: bool,
    /// The [toll](Self::toll) of a large one: a quarter of the ring, or an eighth among many ranks.
    /// There the data has left the caches by its receiver's turn in any case, and a whole message in
    /// one turn takes a third less time.
    large_toll: u32,
}

impl Shape {
    pub const CONSUMED_AT: usize = 0;
    pub const BATON_AT: usize = APART_BYTES;
    pub const SLOTS_AT: usize = 2 * APART_BYTES;

    /// Smaller rings for more ranks, so that a rank that hears from all holds megabytes at most.
    pub fn for_ranks(ranks: usize) -> Self {
        let share = |total: usize| total / ranks.next_power_of_two();
        let bytes = |total: usize| share(total).clamp(2 * CHUNK_BYTES, 256 << 10) as u32;
        let slots = share(8192).clamp(32, 256) as u32;
        let data_bytes = bytes(16 << 20);
        let shuttle_bytes = share(16 << 20).clamp(2 * CHUNK_BYTES, 1 << 20);
        let are_many = ranks > 32;
        Self {
            slots,
            data_bytes,
            hot_bytes: bytes(512 << 10),
            shuttle_bytes,
            shuttles_roam: !are_many,
            large_toll: data_bytes / if are_many { 8 } else { 4 },
        }
    }

    /// The part of the hot bytes that payloads of this size use. Each page costs both ends a fault,
    /// which for small messages would be the time of the first few thousand.
    #[inline(always)]
    pub fn hot_for(self, length: usize) -> u32 {
        length.saturating_mul(32).max(2 * CHUNK_BYTES).min(self.hot_bytes as usize) as u32
    }

    /// The largest payload of one frame in the data ring. What goes there is mostly a stream, whose
    /// messages overlap without being cut smaller.
    #[inline(always)]
    pub fn largest_in_ring(self) -> usize {
        (self.hot_bytes as usize / 4).max(CHUNK_BYTES)
    }

    /// The room in the data ring that a frame in a shuttle counts as. It bounds how many large ones
    /// are on their way, and so the memory that a stream goes through.
    #[inline(always)]
    pub fn toll(self, whole: usize) -> usize {
        if whole < LARGE_BYTES { 0 } else { self.large_toll as usize }
    }

    pub fn data_at(self) -> usize {
        let end = Self::SLOTS_AT + self.slots as usize * size_of::<Slot>();
        end.max(end - end % PAGE_BYTES + SKEW_BYTES)
    }

    /// The memory that a ring takes.
    pub fn bytes(self) -> usize {
        (self.data_at() + self.data_bytes as usize).next_multiple_of(PAGE_BYTES)
    }
}
