//! One round of posts at a board. It does not know what they mean, and never waits for long.
//!
//! Each rank has two entries, and uses them in turn. It posts again only after it has seen
//! everyone's last post, which they made after reading the one before; so the entry that it
//! overwrites has no reader left. Two ranks have two entries between them and swap them, as they do
//! their batons: each posts over what it alone has just read.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::{Entry, INLINE_BYTES, SUMMARIES, Seat};
use crate::memory;
use crate::os::hints::fetch_to_write;
use crate::os::mapping::Mapping;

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
            Self { first: SUMMARIES, swapped: turn }
        } else {
            Self { first: SUMMARIES + turn * size, swapped: 0 }
        }
    }

    #[inline(always)]
    fn index(self, rank: usize) -> usize {
        self.first + (rank ^ self.swapped)
    }
}

impl Seat {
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
        self.entry_at(self.index(rank))
    }

    #[inline(always)]
    fn place(&self, rank: usize) -> *mut u8 {
        self.place_at(self.index(rank))
    }

    /// The index must be a rank's or a summary's.
    #[inline(always)]
    fn entry_at(&self, index: usize) -> &Entry {
        // SAFETY: the index is in range, and all that changes is in cells.
        unsafe { self.seat.board.entries.add(index).as_ref() }
    }

    #[inline(always)]
    fn place_at(&self, index: usize) -> *mut u8 {
        if self.bytes <= INLINE_BYTES {
            return self.entry_at(index).inline.get().cast();
        }
        self.seat.board.bodies.as_ptr().wrapping_add(index * self.seat.room())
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

    #[inline(always)]
    fn summary_index(&self) -> usize {
        assert!(self.is_agreed());
        self.number as usize % SUMMARIES
    }

    /// What another rank has [shared](Self::share_summary), if one has.
    #[inline(always)]
    pub fn summary(&self) -> Option<&[u8]> {
        let index = self.summary_index();
        (self.entry_at(index).meeting.load(Acquire) == self.number)
            // SAFETY: it has been written, and like a post stays as it is until this rank posts again.
            .then(|| unsafe { std::slice::from_raw_parts(self.place_at(index), self.bytes) })
    }

    /// Shows the others what they would all work out from the posts, unless another rank does so.
    /// Panics unless the meeting [is agreed](Self::is_agreed), and it is as long as a post.
    #[inline(always)]
    pub fn share_summary(&self, summary: &[u8]) {
        let index = self.summary_index();
        if self.entry_at(index).terms.swap(self.number, Relaxed) != self.number {
            // SAFETY: this rank alone has claimed it, and all have read the last, since they have posted.
            let place = unsafe { std::slice::from_raw_parts_mut(self.place_at(index), self.bytes) };
            memory::copy(place, summary);
            self.entry_at(index).meeting.store(self.number, Release);
        }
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
