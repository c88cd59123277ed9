//! Cuts packed bytes where the items or runs that they stand for end. It touches no memory.

use std::ops::Range;
use std::ptr::slice_from_raw_parts_mut;

/// Packed bytes that start and end anywhere in a row of units of one size.
pub struct Cut {
    /// The units that they cover whole, and where those start in the packed bytes.
    pub whole: (Range<usize>, *mut u8),
    /// What comes before and after those.
    pub ends: [End; 2],
}

/// Packed bytes, perhaps none, that start `at` some byte of one unit and end within it.
pub struct End {
    pub unit: usize,
    pub at: usize,
    pub packed: *mut [u8],
}

impl End {
    pub fn has_bytes(&self) -> bool {
        !self.packed.is_empty()
    }
}

impl Cut {
    #[inline(always)]
    pub fn new(unit_bytes: usize, at: usize, packed: *mut [u8]) -> Self {
        let first = at.div_ceil(unit_bytes);
        let (head, rest) = split(packed, first * unit_bytes - at);
        let count = rest.len() / unit_bytes;
        let (whole, tail) = split(rest, count * unit_bytes);
        let head = End { unit: at / unit_bytes, at: at % unit_bytes, packed: head };
        let tail = End { unit: first + count, at: 0, packed: tail };
        Self { whole: (first..first + count, whole.cast()), ends: [head, tail] }
    }
}

/// At most the first `bytes`, and the rest.
pub fn split(packed: *mut [u8], bytes: usize) -> (*mut [u8], *mut [u8]) {
    let (start, bytes) = (packed.cast::<u8>(), bytes.min(packed.len()));
    let rest = slice_from_raw_parts_mut(start.wrapping_add(bytes), packed.len() - bytes);
    (slice_from_raw_parts_mut(start, bytes), rest)
}
