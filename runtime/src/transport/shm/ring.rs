//! A queue of frames from one rank to another, in shared memory.
//!
//! Each frame takes one slot, a cache line with its ready flag, header and a tiny payload, so a
//! small message costs the reader one miss. Larger payloads lie in a second ring, of bytes.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::shuttles::{self, Shuttle, Shuttles};
use crate::frame::{CUT_BYTES, Header};
use crate::memory;
use crate::os::cache::{LINE_BYTES, fetch_to_read, fetch_to_write};
use crate::os::mapping::Mapping;
use crate::os::sync::{AtomicU32, AtomicU64};

const INLINE_BYTES: usize = 16;

/// A large payload goes in chunks, of which the reader copies one while the writer copies the next.
/// Each costs the writer a miss, so they are a quarter of the message, but no less than this.
const CHUNK_BYTES: usize = 16 << 10;

/// How much of a payload is fetched before it is copied. 512 bytes halve the time of messages up
/// to that size; 4 KiB slow those of that size by a fifth.
const EARLY_BYTES: usize = 512;

/// How far ahead a writer takes slots back from the reader, so that a run of sends does not wait
/// for each. It halves their time; anything from 2 to 8 does as well.
const SLOTS_AHEAD: u32 = 6;

/// Once its reader has fallen behind, so many frames use the whole ring before it is rewound.
const CRAMPED_FRAMES: u32 = 256;

/// Marks a payload that lies at the start of the ring, and not after the last.
const REWOUND: u32 = 1 << 31;
/// Marks one that lies in a shuttle, whose number comes next.
const SHUTTLED: u32 = 1 << 30;
const SHUTTLE_AT: u32 = 24;

#[repr(C, align(64))]
struct Slot {
    /// One more than the number of frames before this one, once the rest is written.
    ready: AtomicU32,
    /// The payload's size, and perhaps [`REWOUND`] or [`SHUTTLED`].
    length: UnsafeCell<u32>,
    header: UnsafeCell<Header>,
    inline: UnsafeCell<[u8; INLINE_BYTES]>,
}

/// How far the reader has got. The writer looks only when the ring seems full.
#[repr(C, align(128))]
struct Consumed(AtomicU64);

/// Frames and payload bytes since the start, both wrapping.
#[derive(Clone, Copy, Default)]
struct Position {
    frames: u32,
    bytes: u32,
}

/// The capacities of a ring, both powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    slots: u32,
    data_bytes: u32,
    /// How much of the data ring is used while the reader keeps up, which keeps it in the caches.
    hot_bytes: u32,
}

impl Shape {
    /// Smaller rings for more ranks, so that a rank that hears from all holds megabytes at most.
    pub fn for_ranks(ranks: usize) -> Self {
        let share = |total: usize| total / ranks.next_power_of_two();
        let bytes = |total: usize| share(total).clamp(2 * CHUNK_BYTES, 256 << 10) as u32;
        let slots = share(8192).clamp(32, 256) as u32;
        Self { slots, data_bytes: bytes(16 << 20), hot_bytes: bytes(512 << 10) }
    }

    /// The part of that which payloads of this size use. Each page costs both ends a fault, which
    /// for small messages would be the time of the first few thousand.
    #[inline(always)]
    fn hot_for(self, length: usize) -> u32 {
        length.saturating_mul(32).max(2 * CHUNK_BYTES).min(self.hot_bytes as usize) as u32
    }

    fn data_at(self) -> usize {
        size_of::<Consumed>() + self.slots as usize * size_of::<Slot>()
    }

    /// The largest payload of one frame, and so the size of a shuttle.
    #[inline(always)]
    fn largest(self) -> usize {
        (self.hot_bytes as usize / 4).max(CHUNK_BYTES)
    }

    fn shuttles_at(self) -> usize {
        (self.data_at() + self.data_bytes as usize).next_multiple_of(4096)
    }

    /// The memory that a ring takes.
    pub fn bytes(self) -> usize {
        self.shuttles_at() + shuttles::EACH * self.largest()
    }
}

struct Ring {
    consumed: NonNull<Consumed>,
    slots: NonNull<Slot>,
    data: NonNull<u8>,
    /// Those that this rank starts with, and the other's.
    shuttles: [NonNull<u8>; 2],
    shape: Shape,
    _mapping: Arc<Mapping>,
}

// SAFETY: the pointers lead into the mapping, which any thread may use.
unsafe impl Send for Ring {}

impl Ring {
    fn new(mapping: Arc<Mapping>, offset: usize, pair: [usize; 2], shape: Shape) -> Self {
        assert!(offset.is_multiple_of(align_of::<Consumed>()));
        let data = mapping.at(offset + shape.data_at(), shape.data_bytes as usize);
        let slots = mapping.at(offset + size_of::<Consumed>(), 0).cast();
        let shuttles = pair
            .map(|ring| mapping.at(ring + shape.shuttles_at(), shuttles::EACH * shape.largest()));
        Self {
            consumed: mapping.at(offset, 0).cast(),
            slots,
            data,
            shuttles,
            shape,
            _mapping: mapping,
        }
    }

    #[inline(always)]
    fn shuttle(&self, shuttle: Shuttle) -> *mut u8 {
        let number = shuttle.number() as usize;
        let first = self.shuttles[number / shuttles::EACH % 2].as_ptr();
        first.wrapping_add(number % shuttles::EACH * self.shape.largest())
    }

    #[inline(always)]
    fn consumed(&self) -> &AtomicU64 {
        // SAFETY: `new` checked that it is mapped and aligned.
        unsafe { &self.consumed.as_ref().0 }
    }

    #[inline(always)]
    fn slot(&self, at: Position) -> &Slot {
        // SAFETY: the mask keeps the index in range, and all that changes is in cells.
        unsafe { self.slots.add((at.frames & (self.shape.slots - 1)) as usize).as_ref() }
    }

    /// The payload bytes at a position, and how many there are before the ring wraps.
    #[inline(always)]
    fn data(&self, at: Position) -> (*mut u8, usize) {
        let offset = at.bytes & (self.shape.data_bytes - 1);
        let to_end = (self.shape.data_bytes - offset) as usize;
        (self.data.as_ptr().wrapping_add(offset as usize), to_end)
    }

    /// The next position whose payload lies at the start.
    #[inline(always)]
    fn rewound(&self, at: Position) -> Position {
        Position { bytes: (at.bytes | (self.shape.data_bytes - 1)).wrapping_add(1), ..at }
    }

    /// The lines worth fetching early of a payload at this position.
    #[inline(always)]
    fn first_lines(&self, at: Position, length: usize) -> impl Iterator<Item = *const u8> {
        let bytes = if length <= INLINE_BYTES { 0 } else { length.min(EARLY_BYTES) };
        let data = self.data(at).0.cast_const();
        (0..bytes.div_ceil(LINE_BYTES)).map(move |line| data.wrapping_add(line * LINE_BYTES))
    }
}

impl Position {
    #[inline(always)]
    fn after(self, length: usize) -> Self {
        let bytes = if length <= INLINE_BYTES { 0 } else { length.next_multiple_of(CUT_BYTES) };
        Self { frames: self.frames.wrapping_add(1), bytes: self.bytes.wrapping_add(bytes as u32) }
    }
}

/// The end of a ring that frames go into.
pub struct Writer {
    ring: Ring,
    written: Position,
    seen_consumed: Position,
    last_length: usize,
    shuttles: Shuttles,
    /// Chances to rewind that will be passed over, because the whole ring was needed of late.
    cramped: u32,
}

impl Writer {
    /// `pair` has the offsets of the ring that this rank writes and of the one that it reads.
    ///
    /// # Safety
    /// Their memory must start as zero, and each must have only one writer and one reader.
    pub unsafe fn new(mapping: Arc<Mapping>, pair: [usize; 2], shape: Shape) -> Self {
        let start = Position::default();
        Self {
            ring: Ring::new(mapping, pair[0], pair, shape),
            written: start,
            seen_consumed: start,
            last_length: 0,
            shuttles: Shuttles::own(),
            cramped: 0,
        }
    }

    #[inline(always)]
    fn seems_to_fit(&self, end: Position) -> bool {
        end.frames.wrapping_sub(self.seen_consumed.frames) <= self.ring.shape.slots
            && end.bytes.wrapping_sub(self.seen_consumed.bytes) <= self.ring.shape.data_bytes
    }

    fn fits(&mut self, end: Position) -> bool {
        let consumed = self.ring.consumed().load(Acquire);
        self.seen_consumed = Position { frames: consumed as u32, bytes: (consumed >> 32) as u32 };
        self.seems_to_fit(end)
    }

    #[inline(always)]
    fn is_past_hot(&self, length: usize) -> bool {
        self.written.bytes & (self.ring.shape.data_bytes - 1) >= self.ring.shape.hot_for(length)
    }

    #[inline(never)]
    fn should_rewind(&mut self) -> bool {
        if self.cramped > 0 {
            self.cramped -= 1;
            return false;
        }
        let has_room = self.fits(self.ring.rewound(self.written).after(CHUNK_BYTES));
        self.cramped = if has_room { 0 } else { CRAMPED_FRAMES };
        has_room
    }

    /// As [`Sink::put`](crate::frame::Sink::put).
    #[inline(always)]
    pub fn put(&mut self, header: &Header, payload: &[u8]) -> Option<usize> {
        if payload.len() > EARLY_BYTES && !self.shuttles.is_empty() {
            return self.put_in_shuttle(&header.copied(), payload);
        }
        let rewound =
            payload.len() > INLINE_BYTES && self.is_past_hot(payload.len()) && self.should_rewind();
        let start = if rewound { self.ring.rewound(self.written) } else { self.written };
        let (data, to_end) = self.ring.data(start);
        let length = self.chunk(header, payload.len().min(to_end));
        let end = start.after(length);
        if !self.seems_to_fit(end) && !self.fits(end) {
            self.cramped = CRAMPED_FRAMES;
            return None;
        }
        let place = if length <= INLINE_BYTES {
            self.ring.slot(self.written).inline.get().cast()
        } else {
            data
        };
        // SAFETY: the reader has released the slot and these bytes.
        unsafe {
            self.publish(header, &payload[..length], place, if rewound { REWOUND } else { 0 }, end)
        };
        self.last_length = length;
        Some(length)
    }

    #[inline(never)]
    fn put_in_shuttle(&mut self, header: &Header, payload: &[u8]) -> Option<usize> {
        let (length, end) = (self.chunk(header, payload.len()), self.written.after(0));
        if !self.seems_to_fit(end) && !self.fits(end) {
            return None;
        }
        let shuttle = self.shuttles.pop()?;
        let (place, marks) =
            (self.ring.shuttle(shuttle), SHUTTLED | shuttle.number() << SHUTTLE_AT);
        // SAFETY: the reader has released the slot, and the shuttle is this rank's until now.
        unsafe { self.publish(header, &payload[..length], place, marks, end) };
        self.last_length = 0;
        Some(length)
    }

    /// How many of a message's next bytes go in one frame.
    #[inline(always)]
    fn chunk(&self, header: &Header, bytes: usize) -> usize {
        if bytes <= CHUNK_BYTES {
            return bytes;
        }
        let quarter = (header.bytes as usize / 4).next_multiple_of(CUT_BYTES);
        bytes.min(quarter.clamp(CHUNK_BYTES, self.ring.shape.largest()))
    }

    /// # Safety
    /// The next slot, and the payload's bytes at `place`, must be this writer's to change.
    #[inline(always)]
    unsafe fn publish(
        &mut self,
        header: &Header,
        payload: &[u8],
        place: *mut u8,
        marks: u32,
        end: Position,
    ) {
        let slot = self.ring.slot(self.written);
        // SAFETY: the caller's promise. The reader looks at neither before the store below.
        unsafe {
            memory::copy_to(place, payload);
            slot.length.get().write(payload.len() as u32 | marks);
            slot.header.get().write(header.copied());
        }
        slot.ready.store(end.frames, Release);
        self.written = end;
        fetch_to_write(
            self.ring.slot(Position { frames: end.frames.wrapping_add(SLOTS_AHEAD), ..end }),
        );
    }

    /// Takes over the shuttles that have come from the rank that this writes to.
    #[inline(always)]
    pub fn take_shuttles(&mut self, from: &mut Reader) {
        while let Some(shuttle) = from.shuttles.pop() {
            self.shuttles.push(shuttle);
        }
    }

    /// Starts taking back the lines that a frame like the last would be written to.
    #[inline(always)]
    pub fn expect_to_write(&self) {
        fetch_to_write(self.ring.slot(self.written));
        self.ring.first_lines(self.written, self.last_length).for_each(fetch_to_write);
    }
}

/// The end of a ring that frames come out of.
pub struct Reader {
    ring: Ring,
    read: Position,
    published: Position,
    shuttles: Shuttles,
}

impl Reader {
    /// # Safety
    /// As for [`Writer::new`].
    pub unsafe fn new(mapping: Arc<Mapping>, pair: [usize; 2], shape: Shape) -> Self {
        let start = Position::default();
        Self {
            ring: Ring::new(mapping, pair[1], pair, shape),
            read: start,
            published: start,
            shuttles: Shuttles::default(),
        }
    }

    /// Whether shuttles have come that no writer has taken over.
    #[inline(always)]
    pub fn has_shuttles(&self) -> bool {
        !self.shuttles.is_empty()
    }

    /// Whether a frame has come.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        self.ring.slot(self.read).ready.load(Acquire) == self.read.frames.wrapping_add(1)
    }

    /// Hands the next frame, if there is one, to `deliver` and then frees its room. True if the
    /// writer can now see more room.
    #[inline(always)]
    pub fn take(&mut self, deliver: impl FnOnce(&Header, &[u8])) -> bool {
        if !self.is_ready() {
            return false;
        }
        let slot = self.ring.slot(self.read);
        // SAFETY: the writer has published the slot, and leaves it alone until the store below.
        let (header, word) = unsafe { (slot.header.get().read(), slot.length.get().read()) };
        let length = word as usize % (1 << SHUTTLE_AT);
        let (place, length, in_ring) = if word & SHUTTLED != 0 {
            let shuttle = Shuttle::from_peer(word >> SHUTTLE_AT);
            // No writer can have it before this returns.
            self.shuttles.push(shuttle);
            (self.ring.shuttle(shuttle), length.min(self.ring.shape.largest()), 0)
        } else {
            if word & REWOUND != 0 {
                self.read = self.ring.rewound(self.read);
            }
            let (data, to_end) = self.ring.data(self.read);
            let length = length.min(to_end);
            self.ring.first_lines(self.read, length).for_each(fetch_to_read);
            (if length <= INLINE_BYTES { slot.inline.get().cast() } else { data }, length, length)
        };
        if length == 0 {
            // An answer with no payload is often just ahead of a message.
            fetch_to_read(self.ring.slot(self.read.after(0)));
        }
        // SAFETY: as above, and the length stays inside its place whatever was written.
        deliver(&header, unsafe { std::slice::from_raw_parts(place, length) });
        self.read = self.read.after(in_ring);
        // A writer that has filled the ring polls this word, so each store costs a miss.
        let shape = self.ring.shape;
        let publishes = self.read.frames.wrapping_sub(self.published.frames) >= shape.slots / 4
            || self.read.bytes.wrapping_sub(self.published.bytes) >= shape.hot_for(length) / 4;
        if publishes {
            self.published = self.read;
            let consumed = u64::from(self.read.bytes) << 32 | u64::from(self.read.frames);
            self.ring.consumed().store(consumed, Release);
        }
        publishes
    }
}
