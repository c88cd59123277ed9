//! Shuttles: buffers that belong to whichever of two ranks last received a payload in them.
//!
//! An answer that is written over lines which its core has just read takes a quarter to a third
//! less time than one written to the ring. A rank that has no shuttle left uses the ring.

/// How many each rank of a pair starts with. They lie beside the ring that it writes.
pub const EACH: usize = 4;

/// A shuttle, as one of its two ranks numbers them: its own first, then the other's.
#[derive(Clone, Copy)]
pub struct Shuttle(u32);

impl Shuttle {
    /// The bits that a number takes.
    const MASK: u32 = 2 * EACH as u32 - 1;

    /// The shuttle that the other rank gave this number.
    #[inline(always)]
    pub fn from_peer(number: u32) -> Self {
        Self(number & Self::MASK ^ EACH as u32)
    }

    /// Its number on this rank.
    #[inline(always)]
    pub fn number(self) -> u32 {
        self.0
    }
}

/// The shuttles that a rank holds: a stack, so that the warmest goes first. Each takes four bits.
#[derive(Default)]
pub struct Shuttles(u32);

impl Shuttles {
    /// Those that a rank starts with.
    pub fn own() -> Self {
        let mut own = Self::default();
        (0..EACH as u32).rev().for_each(|number| own.push(Shuttle(number)));
        own
    }

    /// Adds one.
    #[inline(always)]
    pub fn push(&mut self, shuttle: Shuttle) {
        self.0 = self.0 << 4 | (shuttle.0 + 1);
    }

    /// Takes the one that was added last.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<Shuttle> {
        let top = (self.0 & 15).checked_sub(1)?;
        self.0 >>= 4;
        Some(Shuttle(top))
    }
}
