//! Where everything lies in a host's shared memory.
//!
//! The layout follows from the number of ranks alone and all of it starts as zero, so no rank
//! sets anything up for another. Ranks are numbered on the host here.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::bell::Bell;
use super::board::{Board, POST_BYTES};
use super::pair::Pair;
use super::shape::{PAGE_BYTES, SKEW_BYTES, Shape};
use super::shuttles::{Bank, PER_BANK, Shuttles};
use crate::os::fence::Fences;
use crate::os::mapping::Mapping;
use crate::os::sync::{AtomicBool, AtomicU32, AtomicU64};

/// Communicators past this many on a host run their collectives by messages.
const BOARDS: usize = 256;
/// The first so many have room for large posts. Only the pages that are written take memory.
const WIDE_BOARDS: usize = 16;

/// How a rank's neighbours get its attention. Two cache lines, since cores fetch them in pairs.
#[repr(C, align(128))]
pub struct Door {
    /// What it sleeps on.
    pub bell: Bell,
    /// Changes whenever a neighbour sets its bit among the [callers](Segment::callers).
    pub knocks: AtomicU32,
    /// Whether it will never read again.
    pub closed: AtomicBool,
    /// In the first door, how many ranks can make a heavy fence.
    registered: AtomicU32,
    /// Whether all can, so that light fences will do on this host.
    all_registered: AtomicBool,
}

impl Door {
    /// Orders news before the look at whether anyone must be told of it.
    #[inline(always)]
    pub fn fence_after_news(&self, fences: Fences) {
        if self.all_registered.load(Relaxed) { fences.light() } else { Fences::FULL.light() }
    }
}

/// A value in shared memory that is only ever changed through atomics.
pub struct Shared<T: ?Sized> {
    value: NonNull<T>,
    _mapping: Arc<Mapping>,
}

// SAFETY: it stands for a `&T`.
unsafe impl<T: Sync + ?Sized> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Sync + ?Sized> Sync for Shared<T> {}

impl<T> Shared<[T]> {
    /// One of its items.
    pub fn item(self, index: usize) -> Shared<T> {
        Shared { value: NonNull::from(&self[index]), _mapping: self._mapping }
    }
}

impl Shared<()> {
    /// Its address, from which the rest of the memory can be reached.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut () {
        self.value.as_ptr()
    }
}

impl<T: ?Sized> std::ops::Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: `Segment` makes these only for aligned atomics, which are valid when zero.
        unsafe { self.value.as_ref() }
    }
}

/// One end of a pair, with its rank's shuttles.
#[cfg(test)]
pub(super) type End = (Pair, Shuttles);

/// A host's shared memory: a door, a bank and a set of callers for each rank, the boards, the
/// shuttles, and a ring for each pair.
pub struct Segment {
    mapping: Arc<Mapping>,
    ranks: usize,
    shape: Shape,
    boards_at: usize,
    shuttles_at: usize,
    rings_at: usize,
}

impl Segment {
    /// Lays out `file` for `ranks` ranks.
    pub fn map(file: BorrowedFd<'_>, ranks: usize) -> io::Result<Self> {
        let shape = Shape::for_ranks(ranks);
        let per_rank = size_of::<Door>() + Self::caller_bytes(ranks) + size_of::<Bank>();
        let boards_at = (ranks * per_rank).next_multiple_of(PAGE_BYTES);
        let shuttles_at = boards_at + Self::board_place(BOARDS, ranks).0 + SKEW_BYTES;
        let rings_at =
            (shuttles_at + ranks * PER_BANK * shape.shuttle_bytes).next_multiple_of(PAGE_BYTES);
        let mapping = Arc::new(Mapping::new(file, 0, rings_at + ranks * ranks * shape.bytes())?);
        Ok(Self { mapping, ranks, shape, boards_at, shuttles_at, rings_at })
    }

    /// A board's offset among the boards, and its room for each post.
    fn board_place(number: usize, ranks: usize) -> (usize, usize) {
        let wide_room = ((32 << 20) / ranks.next_power_of_two()).clamp(16 << 10, 1 << 20);
        let (wide, narrow) = (number.min(WIDE_BOARDS), number.saturating_sub(WIDE_BOARDS));
        let offset =
            wide * Board::bytes(ranks, wide_room) + narrow * Board::bytes(ranks, POST_BYTES);
        (offset, if number < WIDE_BOARDS { wide_room } else { POST_BYTES })
    }

    fn caller_bytes(ranks: usize) -> usize {
        ranks.div_ceil(8).next_multiple_of(align_of::<Door>())
    }

    fn shared<T: ?Sized>(&self, value: NonNull<T>) -> Shared<T> {
        Shared { value, _mapping: self.mapping.clone() }
    }

    /// How much of the file it takes.
    pub fn bytes(&self) -> usize {
        self.mapping.bytes()
    }

    /// A rank's door.
    pub fn door(&self, rank: usize) -> Shared<Door> {
        assert!(rank < self.ranks);
        self.shared(self.mapping.at(rank * size_of::<Door>(), size_of::<Door>()).cast())
    }

    /// Counts a rank that can make a heavy fence. The last of the host's says so at every door.
    pub fn count_registered(&self) {
        if self.door(0).registered.fetch_add(1, Relaxed) as usize + 1 == self.ranks {
            (0..self.ranks).for_each(|rank| self.door(rank).all_registered.store(true, Relaxed));
        }
    }

    /// One bit for each neighbour whose ring `rank` is to poll.
    pub fn callers(&self, rank: usize) -> Shared<[AtomicU64]> {
        assert!(rank < self.ranks);
        let (words, bytes) = (self.ranks.div_ceil(64), Self::caller_bytes(self.ranks));
        let start = self.mapping.at(self.ranks * size_of::<Door>() + rank * bytes, bytes);
        self.shared(NonNull::slice_from_raw_parts(start.cast(), words))
    }

    /// The shuttles, as the rank at `place` sees them. It may ask only once.
    pub(super) fn shuttles(&self, place: usize) -> Shuttles {
        let (ranks, bytes) = (self.ranks, self.shape.shuttle_bytes);
        let banks_at = ranks * (size_of::<Door>() + Self::caller_bytes(ranks));
        let banks = self.mapping.at(banks_at, ranks * size_of::<Bank>()).cast();
        let memory = self.mapping.at(self.shuttles_at, ranks * PER_BANK * bytes).cast();
        let banks = self.shared(NonNull::slice_from_raw_parts(banks, ranks));
        Shuttles::new(banks, place, self.shared(memory), bytes)
    }

    /// The board with this number, if there is one.
    pub fn board(&self, number: usize) -> Option<Board> {
        let (offset, room) = (number < BOARDS).then(|| Self::board_place(number, self.ranks))?;
        // SAFETY: the range is that board's alone.
        Some(unsafe { Board::new(self.mapping.clone(), self.boards_at + offset, self.ranks, room) })
    }

    fn ring_at(&self, from: usize, to: usize) -> usize {
        assert!(from < self.ranks && to < self.ranks);
        self.rings_at + (to * self.ranks + from) * self.shape.bytes()
    }

    /// Brings in the pages of a pair's rings that small messages go through.
    pub(super) fn warm(&self, me: usize, other: usize) {
        let bytes = self.shape.data_at() + self.shape.hot_for(0) as usize;
        self.mapping.populate(self.ring_at(me, other), bytes);
        self.mapping.populate(self.ring_at(other, me), bytes);
    }

    #[cfg(test)]
    pub(super) fn end(&self, me: usize, other: usize) -> End {
        (self.pair(me, other), self.shuttles(me))
    }

    /// One end of a pair. Only rank `me` may ask, and only once.
    pub(super) fn pair(&self, me: usize, other: usize) -> Pair {
        let rings = [self.ring_at(me, other), self.ring_at(other, me)];
        // SAFETY: the ranges are those rings' alone, and the pair has no other such end.
        unsafe { Pair::new(self.mapping.clone(), rings, self.shape) }
    }
}
