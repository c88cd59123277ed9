//! Boards: where the ranks of one communicator each post a few bytes for all the others to read.
//!
//! This has their memory, and who is using each. The posts are in [`meeting`].
#![allow(unsafe_code)]

mod meeting;

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

pub use meeting::{Attendance, Meeting};

use crate::os::mapping::Mapping;
use crate::os::sync::{AtomicBool, AtomicU32, AtomicU64};

/// The most bytes in one post, on any board but a wide one.
pub const POST_BYTES: usize = 4096;
const INLINE_BYTES: usize = 40;
/// The first entries are no rank's. They have the summary of each of the two turns.
const SUMMARIES: usize = 2;

#[repr(C, align(128))]
struct Frame {
    /// How many ranks have not left it. Zero if the board is free.
    users: AtomicU32,
    /// Where its users start to count meetings: past all that earlier users left behind.
    start: AtomicU64,
    /// The last meeting that any user who has left took part in.
    end: AtomicU64,
    /// For each of the two turns, the number of a meeting in which some rank may be asleep.
    sleepy: [AtomicU64; 2],
}

#[repr(C, align(128))]
struct Entry {
    /// The number of the meeting, once the rest is written.
    meeting: AtomicU64,
    /// In a summary, the last meeting for which a rank has claimed it.
    terms: AtomicU64,
    core: AtomicU32,
    /// When the rank came, if the job is being recorded. It wraps.
    arrived: AtomicU32,
    inline: UnsafeCell<[u64; INLINE_BYTES / 8]>,
}

/// A board's memory.
pub struct Board {
    frame: NonNull<Frame>,
    entries: NonNull<Entry>,
    bodies: NonNull<u8>,
    capacity: usize,
    /// The most bytes in one post.
    room: usize,
    mapping: Arc<Mapping>,
}

// SAFETY: the pointers lead into the mapping, which any thread may use.
unsafe impl Send for Board {}
// SAFETY: as above.
unsafe impl Sync for Board {}

impl Board {
    /// The memory that a board takes, for up to `capacity` ranks and posts of `room` bytes.
    pub fn bytes(capacity: usize, room: usize) -> usize {
        let entries = SUMMARIES + 2 * capacity;
        (size_of::<Frame>() + entries * size_of::<Entry>()).next_multiple_of(POST_BYTES)
            + entries * room
    }

    /// # Safety
    /// The memory must start as zero, and be used only as this board.
    pub(super) unsafe fn new(
        mapping: Arc<Mapping>,
        offset: usize,
        capacity: usize,
        room: usize,
    ) -> Self {
        assert!(offset.is_multiple_of(align_of::<Frame>()));
        let bodies = (SUMMARIES + 2 * capacity) * room;
        Self {
            frame: mapping.at(offset, 0).cast(),
            entries: mapping.at(offset + size_of::<Frame>(), 0).cast(),
            bodies: mapping.at(offset + Self::bytes(capacity, room) - bodies, bodies),
            capacity,
            room,
            mapping,
        }
    }

    #[inline(always)]
    fn frame(&self) -> &Frame {
        // SAFETY: it is mapped, aligned and all atomics.
        unsafe { self.frame.as_ref() }
    }

    /// Reserves a free board for so many ranks, each of which must then take its seat.
    pub fn claim(&self, ranks: usize) -> bool {
        let Frame { users, start, end, .. } = self.frame();
        let claimed = users.compare_exchange(0, ranks as u32, Acquire, Relaxed).is_ok();
        if claimed {
            start.store(end.load(Relaxed), Relaxed);
        }
        claimed
    }

    /// # Safety
    /// The board must have been claimed for `size` ranks, each of which takes another seat.
    pub unsafe fn seat(self, me: usize, size: usize) -> Seat {
        assert!(me < size && size <= self.capacity);
        let last = self.frame().start.load(Relaxed);
        Seat { board: self, me, size, last: last.into(), busy: false.into() }
    }
}

/// One rank's use of a board.
pub struct Seat {
    board: Board,
    me: usize,
    size: usize,
    last: AtomicU64,
    /// Set during a meeting, and for good if the rank left one before everyone had posted.
    busy: AtomicBool,
}

impl Seat {
    /// The most bytes in one post.
    #[inline(always)]
    pub fn room(&self) -> usize {
        self.board.room
    }

    /// Whether that is enough for large data to go through in few meetings.
    pub fn is_wide(&self) -> bool {
        self.room() > POST_BYTES
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.board.frame().end.fetch_max(self.last.load(Relaxed), Relaxed);
        self.board.frame().users.fetch_sub(1, AcqRel);
    }
}
