//! Boards: where the ranks of one communicator each post a few bytes for all the others to read.
//!
//! Each rank has two entries, and uses them in turn. It posts again only after it has seen
//! everyone's last post, which they made after reading the one before; so the entry that it
//! overwrites has no reader left. Two ranks have two entries between them and swap them, as they do
//! their [batons](super::batons): each posts over what it alone has just read.
#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use crate::os::hints::fetch_to_write;
use crate::os::mapping::Mapping;
use crate::os::sync::{AtomicBool, AtomicU32, AtomicU64};

/// The most bytes in one post, on any board but a wide one.
pub const POST_BYTES: usize = 4096;
const INLINE_BYTES: usize = 40;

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
    terms: AtomicU64,
    core: AtomicU32,
    /// When the rank came, if the job is being recorded. It wraps.
    arrived: AtomicU32,
    inline: UnsafeCell<[u64; INLINE_BYTES / 8]>,
}

/// Which entries the ranks post in at one meeting.
#[derive(Clone, Copy)]
struct Row {
    first: usize,
    /// One if two ranks have changed places.
    swapped: usize,
}

impl Row {
    #[inline(always)]
    fn of(size: usize, number: u64) -> Self {
        let turn = (number % 2) as usize;
        if size == 2 {
            Self { first: 0, swapped: turn }
        } else {
            Self { first: turn * size, swapped: 0 }
        }
    }

    #[inline(always)]
    fn index(self, rank: usize) -> usize {
        self.first + (rank ^ self.swapped)
    }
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
        let entries = size_of::<Frame>() + 2 * capacity * size_of::<Entry>();
        entries.next_multiple_of(POST_BYTES) + 2 * capacity * room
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
        let bodies = 2 * capacity * room;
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

    /// Has `write` fill a post of so many `bytes`, under `terms`. All ranks should give both alike.
    /// `None` if the seat is busy.
    ///
    /// # Safety
    /// Calls on one seat must not overlap.
    #[inline(always)]
    pub unsafe fn post(
        &self,
        terms: u64,
        bytes: usize,
        core: u32,
        arrived: u32,
        write: impl FnOnce(&mut [u8]),
    ) -> Option<Meeting<'_>> {
        if bytes > self.room() || self.busy.load(Acquire) {
            return None;
        }
        let number = self.last.load(Relaxed) + 1;
        self.busy.store(true, Relaxed);
        self.last.store(number, Relaxed);
        let meeting = Meeting {
            seat: self,
            number,
            row: Row::of(self.size, number),
            terms,
            bytes,
            present: 0.into(),
            discord: 0.into(),
        };
        let entry = meeting.entry(self.me);
        // SAFETY: the entry is this rank's, and has no reader, as the module's comment argues.
        write(unsafe { std::slice::from_raw_parts_mut(meeting.place(self.me), bytes) });
        entry.terms.store(terms, Relaxed);
        entry.core.store(core, Relaxed);
        entry.arrived.store(arrived, Relaxed);
        entry.meeting.store(number, Release);
        Some(meeting)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.board.frame().end.fetch_max(self.last.load(Relaxed), Relaxed);
        self.board.frame().users.fetch_sub(1, AcqRel);
    }
}

/// One round of posts.
pub struct Meeting<'a> {
    seat: &'a Seat,
    number: u64,
    row: Row,
    terms: u64,
    bytes: usize,
    /// The ranks before this one have been seen to post.
    present: Cell<usize>,
    /// The bits in which their terms differ from this rank's.
    discord: Cell<u64>,
}

impl Meeting<'_> {
    #[inline(always)]
    fn index(&self, rank: usize) -> usize {
        assert!(rank < self.seat.size);
        self.row.index(rank)
    }

    #[inline(always)]
    fn entry(&self, rank: usize) -> &Entry {
        // SAFETY: the index is in range, and all that changes is in cells.
        unsafe { self.seat.board.entries.add(self.index(rank)).as_ref() }
    }

    #[inline(always)]
    fn place(&self, rank: usize) -> *mut u8 {
        if self.bytes <= INLINE_BYTES {
            return self.entry(rank).inline.get().cast();
        }
        self.seat.board.bodies.as_ptr().wrapping_add(self.index(rank) * self.seat.room())
    }

    /// Looks for new posts. `None` once everyone has posted, and otherwise a rank that has not.
    #[inline(always)]
    pub fn first_absent(&self) -> Option<usize> {
        for rank in self.present.get()..self.seat.size {
            let entry = self.entry(rank);
            if rank != self.seat.me {
                if entry.meeting.load(Acquire) != self.number {
                    return Some(rank);
                }
                self.discord.update(|bits| bits | entry.terms.load(Relaxed) ^ self.terms);
            }
            self.present.set(rank + 1);
        }
        // As for a ring: fetching the line for the next post hides the work before it.
        if self.seat.size > 2 {
            let next = Row::of(self.seat.size, self.number + 1).index(self.seat.me);
            fetch_to_write(self.seat.board.entries.as_ptr().wrapping_add(next));
        }
        None
    }

    /// Polls until everyone has posted, or an absent rank may need this `core`, or the `spins` are
    /// used up. True in the first case. With no core it looks once.
    #[inline(always)]
    pub fn spin_while_core_is_free(&self, core: Option<u32>, spins: &mut u32) -> bool {
        while self.first_absent().is_some() {
            if *spins == 0 || core.is_none_or(|core| self.is_awaited_from(core)) {
                return false;
            }
            *spins -= 1;
            std::hint::spin_loop();
        }
        true
    }

    /// Whether a rank that has not posted made its last post from this core.
    #[inline(always)]
    fn is_awaited_from(&self, core: u32) -> bool {
        for rank in self.present.get()..self.seat.size {
            let entry = self.entry(rank);
            if entry.core.load(Relaxed) == core && entry.meeting.load(Relaxed) != self.number {
                return true;
            }
        }
        false
    }

    /// The rank that came last, if that was after this one, which came at `arrived`.
    #[inline(always)]
    pub fn last_after(&self, arrived: u32) -> Option<usize> {
        let lateness = |rank| self.entry(rank).arrived.load(Relaxed).wrapping_sub(arrived) as i32;
        let others = (0..self.present.get()).filter(|&rank| rank != self.seat.me);
        others.max_by_key(|&rank| lateness(rank)).filter(|&rank| lateness(rank) > 0)
    }

    /// Whether everyone has posted, and under the same terms.
    #[inline(always)]
    pub fn is_agreed(&self) -> bool {
        self.present.get() == self.seat.size && self.discord.get() == 0
    }

    /// A rank's post. Panics unless the meeting [is agreed](Self::is_agreed), and if one of two
    /// ranks asks for its own, which the other may be overwriting.
    #[inline(always)]
    pub fn post_of(&self, rank: usize) -> &[u8] {
        assert!(self.is_agreed() && (rank != self.seat.me || self.seat.size != 2));
        // SAFETY: it has been posted, and stays as it is until this rank posts again.
        unsafe { std::slice::from_raw_parts(self.place(rank), self.bytes) }
    }

    /// Asks whoever sees the meeting complete to wake the others, and gives a view that lasts.
    pub fn ask_to_be_woken(&self) -> Attendance {
        let &Seat { ref board, me, size, .. } = self.seat;
        board.frame().sleepy[(self.number % 2) as usize].store(self.number, SeqCst);
        let (entries, _mapping) = (board.entries, board.mapping.clone());
        Attendance { entries, me, size, number: self.number, _mapping }
    }

    /// Whether this rank is to wake the others. It must have fenced since its post.
    #[inline(always)]
    pub fn must_wake(&self) -> bool {
        let sleepy = &self.seat.board.frame().sleepy[(self.number % 2) as usize];
        sleepy.load(Relaxed) == self.number && sleepy.swap(0, SeqCst) == self.number
    }
}

impl Drop for Meeting<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.seat.busy.store(self.present.get() < self.seat.size, Release);
    }
}

/// Who has posted in a meeting, for any thread to see.
pub struct Attendance {
    entries: NonNull<Entry>,
    me: usize,
    size: usize,
    number: u64,
    _mapping: Arc<Mapping>,
}

// SAFETY: it only reads atomics in the mapping.
unsafe impl Send for Attendance {}

impl Attendance {
    /// The ranks that have not posted.
    pub fn absent(&self) -> impl Iterator<Item = usize> {
        let index = |rank| Row::of(self.size, self.number).index(rank);
        // SAFETY: the board has entries for `size` ranks.
        let meeting =
            move |rank| unsafe { self.entries.add(index(rank)).as_ref() }.meeting.load(Acquire);
        (0..self.size).filter(move |&rank| rank != self.me && meeting(rank) != self.number)
    }
}
