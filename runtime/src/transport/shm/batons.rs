//! Batons: two slots that belong to whichever of two ranks last received a frame in them.
//!
//! Reading a line that another core has written moves the line, so the next frame can be written
//! over the last at once. In a ring it must first take its slot from the rank that polls it. Ranks
//! that take turns pass one baton to and fro, and ranks that send at once swap the two.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use super::slot::{Outgoing, Slot};

/// One rank's view of a pair's batons.
pub struct Batons {
    /// Those that it holds are at the end, the last received last. Of the others, the first has
    /// been away longest.
    slots: [NonNull<Slot>; 2],
    away: usize,
    /// The last bits of its own marks, and of the other rank's. Neither is zero.
    signs: [u32; 2],
}

#[inline(always)]
fn mark(number: u32, sign: u32) -> u32 {
    number << 2 | sign
}

impl Batons {
    /// The view of the rank that starts with `own`.
    ///
    /// # Safety
    /// Both slots must start as zero and stay mapped. They have one other user, who gives them the
    /// other way round.
    pub unsafe fn new(own: NonNull<Slot>, other: NonNull<Slot>) -> Self {
        // A rank that talks to itself has only one, and no use for it.
        let away = if own == other { 2 } else { 1 };
        Self { slots: [other, own], away, signs: if own < other { [1, 2] } else { [2, 1] } }
    }

    /// Whether this rank holds one.
    #[inline(always)]
    pub fn any_held(&self) -> bool {
        self.away < 2
    }

    /// Sends the frame with this number. Its payload goes into the slot.
    ///
    /// # Safety
    /// One must be [held](Self::any_held), and the frame must be [tiny](Outgoing::tiny).
    #[inline(always)]
    pub unsafe fn pass(&mut self, number: u32, frame: Outgoing<'_>) {
        // SAFETY: it is mapped, and the other rank leaves it alone until it sees this mark.
        unsafe {
            let slot = self.slots[1].as_ref();
            slot.publish(mark(number, self.signs[0]), frame, slot.place_of(frame.cargo));
        }
        if self.away == 0 {
            self.slots.swap(0, 1);
        }
        self.away += 1;
    }

    /// The one that has come with the frame of this number, if one has. A look at the one that was
    /// passed last may take it from a rank about to write there, so the other comes first.
    #[inline(always)]
    pub fn find(&self, number: u32) -> Option<NonNull<Slot>> {
        let wanted = mark(number, self.signs[1]);
        for at in 0..2 {
            // SAFETY: they are mapped, and all that changes is in cells.
            if at < self.away && unsafe { self.slots[at].as_ref() }.holds(wanted) {
                return Some(self.slots[at]);
            }
        }
        None
    }

    /// Holds one that has been [found](Self::find).
    #[inline(always)]
    pub fn keep(&mut self, slot: NonNull<Slot>) {
        if slot == self.slots[0] {
            self.slots = [self.slots[1], slot];
        }
        self.away -= 1;
    }
}
