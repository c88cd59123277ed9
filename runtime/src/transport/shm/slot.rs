//! One frame's cache line: its mark, its header, and a tiny payload or where a larger one is.
//!
//! It knows nothing of whose turn it is; rings and batons do.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::shuttles::Shuttle;
use crate::frame::Header;
use crate::memory;
use crate::os::sync::AtomicU32;

/// The largest payload that lies in the slot after a whole header.
pub const INLINE_BYTES: usize = 16;

/// Where the payload of a *bare* frame starts in the header: one that is a whole message, and has
/// no token. The fields from there on say nothing more, so it covers them.
const BARE_AT: usize = offset_of!(Header, bytes);

/// The largest such payload. It takes 40% less time than it would outside the slot.
pub const BARE_BYTES: usize = size_of::<Header>() - BARE_AT + INLINE_BYTES;

/// A payload's size, and where it lies if it is too large for its slot.
#[derive(Clone, Copy)]
pub struct Cargo(u32);

impl Cargo {
    const LENGTH_BITS: u32 = 24;
    const BARE: u32 = 1 << 28;
    const GROWING: u32 = 1 << 29;
    const SHUTTLED: u32 = 1 << 30;
    const REWOUND: u32 = 1 << 31;

    /// In the slot, or else in the ring: after the last payload, or at the start if `rewound`.
    #[inline(always)]
    pub fn in_ring(length: usize, rewound: bool) -> Self {
        Self(length as u32 | if rewound { Self::REWOUND } else { 0 })
    }

    /// The first `length` bytes of a `whole` payload, in a shuttle.
    #[inline(always)]
    pub fn in_shuttle(length: usize, whole: usize) -> Self {
        let growing = if length < whole { Self::GROWING } else { 0 };
        Self(length as u32 | growing | Self::SHUTTLED)
    }

    /// Whether the writer is still copying more in.
    #[inline(always)]
    pub fn is_growing(self) -> bool {
        self.0 & Self::GROWING != 0
    }

    /// The size that the writer gave.
    #[inline(always)]
    pub fn length(self) -> usize {
        self.0 as usize % (1 << Self::LENGTH_BITS)
    }

    /// Whether it lies in the slot, and [covers](BARE_AT) the end of the header.
    #[inline(always)]
    pub fn is_bare(self) -> bool {
        (self.0 ^ Self::BARE) as usize <= BARE_BYTES
    }

    /// Whether it lies in the slot, after the header.
    #[inline(always)]
    pub fn is_inline(self) -> bool {
        self.0 as usize <= INLINE_BYTES
    }

    /// Whether it lies at the start of the ring.
    #[inline(always)]
    pub fn is_rewound(self) -> bool {
        self.0 & Self::REWOUND != 0
    }

    /// Whether it lies in a [shuttle](Slot::shuttle).
    #[inline(always)]
    pub fn is_shuttled(self) -> bool {
        self.0 & Self::SHUTTLED != 0
    }
}

/// A frame in shared memory.
#[repr(C, align(64))]
pub struct Slot {
    /// Which frame it holds, once the rest is written.
    mark: AtomicU32,
    cargo: AtomicU32,
    body: UnsafeCell<Body>,
}

#[repr(C)]
struct Body {
    header: Header,
    inline: [u8; INLINE_BYTES],
}

impl Slot {
    /// Whether it holds the frame with this mark.
    #[inline(always)]
    pub fn holds(&self, mark: u32) -> bool {
        self.mark.load(Acquire) == mark
    }

    /// Where a tiny payload goes.
    #[inline(always)]
    pub fn place_of(&self, cargo: Cargo) -> *mut u8 {
        let at = if cargo.is_bare() { BARE_AT } else { offset_of!(Body, inline) };
        self.body.get().cast::<u8>().wrapping_add(at)
    }

    /// Where a frame that goes by a shuttle says which.
    #[inline(always)]
    pub fn shuttle(&self) -> *mut Shuttle {
        self.body.get().cast::<u8>().wrapping_add(offset_of!(Body, inline)).cast()
    }

    /// Copies `payload` to `place`, and then shows the reader the frame under `mark`.
    ///
    /// # Safety
    /// The slot, and the payload's bytes at `place`, must be this rank's to change.
    #[inline(always)]
    pub unsafe fn publish(&self, mark: u32, frame: Outgoing<'_>, place: *mut u8) {
        // SAFETY: the caller's promise. The reader looks at neither before the store below.
        unsafe {
            memory::copy_to(place, frame.payload);
            let (header, Header { kind_and_label, tag, context, stamp, bytes, token }) =
                (&mut (*self.body.get()).header, frame.header.copied());
            (header.kind_and_label, header.tag) = (kind_and_label, tag);
            (header.context, header.stamp) = (context, stamp);
            if !frame.cargo.is_bare() {
                (header.bytes, header.token) = (bytes, token);
            }
        }
        self.cargo.store(frame.cargo.0, Relaxed);
        self.mark.store(mark, Release);
    }

    /// Shows the reader more of a payload that [is growing](Cargo::is_growing).
    #[inline(always)]
    pub fn grow(&self, cargo: Cargo) {
        self.cargo.store(cargo.0, Release);
    }

    /// What its frame has so far.
    #[inline(always)]
    pub fn cargo(&self) -> Cargo {
        Cargo(self.cargo.load(Acquire))
    }

    /// A copy of its header, given its `cargo`.
    ///
    /// # Safety
    /// It must [hold](Self::holds) a frame that this rank has not let go of.
    #[inline(always)]
    pub unsafe fn header(&self, cargo: Cargo) -> Header {
        // SAFETY: the writer leaves it alone until then.
        let header = unsafe { (*self.body.get()).header.copied() };
        if cargo.is_bare() {
            Header { bytes: cargo.length() as u64, token: 0, ..header }
        } else {
            header
        }
    }
}

/// A frame on its way into a slot.
#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    pub header: &'a Header,
    pub payload: &'a [u8],
    pub cargo: Cargo,
}

impl<'a> Outgoing<'a> {
    /// One whose payload lies in the slot, if it fits.
    #[inline(always)]
    pub fn tiny(header: &'a Header, payload: &'a [u8]) -> Option<Self> {
        let length = payload.len();
        let cargo = if header.token == 0 && header.bytes == length as u64 {
            (length <= BARE_BYTES).then_some(Cargo(length as u32 | Cargo::BARE))
        } else {
            (length <= INLINE_BYTES).then_some(Cargo(length as u32))
        };
        Some(Self { header, payload, cargo: cargo? })
    }
}
