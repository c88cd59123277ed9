//! A queue of frames from one rank to another, in shared memory.
//!
//! Each frame takes one [`Slot`], so a small message costs the reader one miss. Larger payloads lie
//! in a second ring, of bytes, unless the [pair](super::pair) has a better place for them.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::shape::{CHUNK_BYTES, Shape};
use super::slot::{Cargo, INLINE_BYTES, Outgoing, Slot};
use crate::frame::{CUT_BYTES, Header};
use crate::os::hints::{LINE_BYTES, fetch_to_read, fetch_to_write};
use crate::os::stream;
use crate::os::sync::AtomicU64;

/// How much of a payload is fetched before it is copied. 512 bytes halve the time of messages up
/// to that size; 4 KiB slow those of that size by a fifth.
pub const EARLY_BYTES: usize = 512;

/// Up to this size, a writer in a run of frames fetches the whole of a later one's place. That takes
/// a sixth off their time, and would add to that of larger ones.
const RUN_BYTES: usize = 2 << 10;

/// From this size to that, it also [overwrites](stream::overwrite) the place.
const LEAST_RUN_BYTES: usize = 256;

/// How many frames ahead a writer takes lines back from the reader, so that a run of sends does not
/// wait for each. It halves their time. With six, a distant reader's own prefetching takes them again.
const FRAMES_AHEAD: u32 = 4;

/// How many a reader fetches ahead where frames come out of order. Matching those takes too long for
/// the processor to look ahead by itself. Bursts of 5 to 20 take a quarter to a third less time.
const READ_AHEAD: u32 = 2;

/// Once its reader has fallen behind, so many frames use the whole ring before it is rewound.
const CRAMPED_FRAMES: u32 = 256;

/// Frames and payload bytes since the start, both wrapping.
#[derive(Clone, Copy, Default)]
struct Position {
    frames: u32,
    bytes: u32,
}

impl Position {
    /// Past a frame that has so many bytes in the data ring, if they are too many for its slot.
    #[inline(always)]
    fn after(self, length: usize) -> Self {
        let bytes = if length <= INLINE_BYTES { 0 } else { length.next_multiple_of(CUT_BYTES) };
        Self { frames: self.frames.wrapping_add(1), bytes: self.bytes.wrapping_add(bytes as u32) }
    }
}

/// A ring's memory.
pub struct Ring {
    start: NonNull<u8>,
    data: NonNull<u8>,
    shape: Shape,
}

impl Ring {
    /// # Safety
    /// `start` must be aligned to a page and lead to `shape.bytes()` bytes that start as zero, stay
    /// mapped, and have one writer and one reader.
    pub unsafe fn new(start: NonNull<u8>, shape: Shape) -> Self {
        // SAFETY: that is inside those bytes.
        Self { start, data: unsafe { start.add(shape.data_at()) }, shape }
    }

    /// How far the reader has got. The writer looks only when the ring seems full.
    #[inline(always)]
    fn consumed(&self) -> &AtomicU64 {
        // SAFETY: it is mapped and aligned.
        unsafe { self.start.add(Shape::CONSUMED_AT).cast().as_ref() }
    }

    #[inline(always)]
    fn slot(&self, frames: u32) -> &Slot {
        let index = (frames & (self.shape.slots - 1)) as usize;
        // SAFETY: the mask keeps the index in range, and all that changes is in cells.
        unsafe { self.start.add(Shape::SLOTS_AT).cast::<Slot>().add(index).as_ref() }
    }

    /// A frame's number, and a bit that differs from whatever its slot held before.
    #[inline(always)]
    fn mark(&self, number: u32, at: Position) -> u32 {
        number << 1 | u32::from(at.frames & self.shape.slots == 0)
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
        self.lines(at, length.min(EARLY_BYTES))
    }

    #[inline(always)]
    fn lines(&self, at: Position, length: usize) -> impl Iterator<Item = *const u8> {
        let bytes = if length <= INLINE_BYTES { 0 } else { length };
        let data = self.data(at).0.cast_const();
        (0..bytes.div_ceil(LINE_BYTES)).map(move |line| data.wrapping_add(line * LINE_BYTES))
    }
}

/// The end of a ring that frames go into.
pub struct Writer {
    ring: Ring,
    written: Position,
    seen_consumed: Position,
    /// The bytes that the last frame had in the data ring.
    last_length: usize,
    /// Chances to rewind that will be passed over, because the whole ring was needed of late.
    cramped: u32,
}

impl Writer {
    /// The one writer of `ring`.
    pub fn new(ring: Ring) -> Self {
        let start = Position::default();
        Self { ring, written: start, seen_consumed: start, last_length: 0, cramped: 0 }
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

    /// Whether there is a free slot, and so many bytes.
    #[inline(always)]
    pub fn has_room(&mut self, bytes: usize) -> bool {
        let end = self.written.after(bytes);
        self.seems_to_fit(end) || self.fits(end)
    }

    /// The slot for the next frame.
    #[inline(always)]
    pub fn next_slot(&self) -> NonNull<Slot> {
        self.ring.slot(self.written.frames).into()
    }

    /// Writes a frame whose payload goes to `place`, and which counts as `toll` bytes of the ring.
    ///
    /// # Safety
    /// There must be [room](Self::has_room), and `place` must be this rank's to change.
    #[inline(always)]
    pub unsafe fn put_beside(
        &mut self,
        number: u32,
        frame: Outgoing<'_>,
        place: *mut u8,
        toll: usize,
    ) {
        self.last_length = 0;
        // SAFETY: the caller's promise.
        unsafe { self.publish(number, frame, place, self.written.after(toll)) }
    }

    /// As [`Sink::put`](crate::frame::Sink::put), for a payload too large for a slot. One that
    /// `is_in_run` follows another with no answer between, so more like it are expected.
    #[inline(always)]
    pub fn put(
        &mut self,
        number: u32,
        header: &Header,
        payload: &[u8],
        is_in_run: bool,
    ) -> Option<usize> {
        let rewound = self.is_past_hot(payload.len()) && self.should_rewind();
        let start = if rewound { self.ring.rewound(self.written) } else { self.written };
        let (data, to_end) = self.ring.data(start);
        let length = payload.len().min(to_end).min(self.ring.shape.largest_in_ring());
        let end = start.after(length);
        if !self.seems_to_fit(end) && !self.fits(end) {
            self.cramped = CRAMPED_FRAMES;
            return None;
        }
        let cargo = Cargo::in_ring(length, rewound);
        let mut frame = Outgoing { header, payload: &payload[..length], cargo };
        // SAFETY: the reader has released the slot and these bytes.
        unsafe {
            if is_in_run && (LEAST_RUN_BYTES..=RUN_BYTES).contains(&length) {
                stream::overwrite(data, frame.payload);
                frame.payload = &[];
            }
            self.publish(number, frame, data, end);
        }
        self.last_length = length;
        if is_in_run && length <= RUN_BYTES {
            let later = (1..FRAMES_AHEAD).fold(end, |at, _| at.after(length));
            self.ring.lines(later, length).for_each(fetch_to_write);
        }
        Some(length)
    }

    /// # Safety
    /// As for [`Slot::publish`], of the next slot.
    #[inline(always)]
    unsafe fn publish(&mut self, number: u32, frame: Outgoing<'_>, place: *mut u8, end: Position) {
        let mark = self.ring.mark(number, self.written);
        // SAFETY: the caller's promise.
        unsafe { self.ring.slot(self.written.frames).publish(mark, frame, place) };
        self.written = end;
        fetch_to_write(self.ring.slot(end.frames.wrapping_add(FRAMES_AHEAD)));
    }

    /// Starts taking back the lines that a frame like the last would be written to, and the slots
    /// that a run of frames would start in, which takes a tenth off a run of 64.
    #[inline(always)]
    pub fn expect_to_write(&self) {
        for ahead in 0..=FRAMES_AHEAD {
            fetch_to_write(self.ring.slot(self.written.frames.wrapping_add(ahead)));
        }
        self.ring.first_lines(self.written, self.last_length).for_each(fetch_to_write);
    }
}

/// The end of a ring that frames come out of.
pub struct Reader {
    ring: Ring,
    read: Position,
    published: Position,
}

impl Reader {
    /// The one reader of `ring`.
    pub fn new(ring: Ring) -> Self {
        Self { ring, read: Position::default(), published: Position::default() }
    }

    /// The slot of the frame with this number, if that is next in the ring. It is this rank's until
    /// [`advance`](Self::advance).
    #[inline(always)]
    pub fn find(&self, number: u32) -> Option<NonNull<Slot>> {
        let slot = self.ring.slot(self.read.frames);
        slot.holds(self.ring.mark(number, self.read)).then(|| slot.into())
    }

    /// Starts fetching the slots after the next.
    #[inline(always)]
    pub fn expect_more(&self) {
        for ahead in 1..=READ_AHEAD {
            fetch_to_read(self.ring.slot(self.read.frames.wrapping_add(ahead)));
        }
    }

    #[inline(always)]
    fn start_of(&self, cargo: Cargo) -> Position {
        // A branch, so that the processor can start to fetch the payload while it waits for the slot.
        if cargo.is_rewound() {
            std::hint::cold_path();
            return self.ring.rewound(self.read);
        }
        self.read
    }

    /// The next frame's payload in the data ring. It stays inside whatever was written.
    #[inline(always)]
    pub fn payload(&self, cargo: Cargo) -> *const [u8] {
        let start = self.start_of(cargo);
        let (data, to_end) = self.ring.data(start);
        let length = cargo.length().min(to_end);
        self.ring.first_lines(start, length).for_each(fetch_to_read);
        std::ptr::slice_from_raw_parts(data, length)
    }

    /// Lets go of a frame that has nothing in the data ring. True if the writer can now see more room.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        self.read = self.read.after(0);
        self.has_slots_to_publish() && self.publish()
    }

    /// The same for a frame that has so many `bytes` there, or counts as that.
    #[inline(always)]
    pub fn advance_past(&mut self, cargo: Cargo, bytes: usize) -> bool {
        self.read = self.start_of(cargo).after(bytes);
        let unpublished = self.read.bytes.wrapping_sub(self.published.bytes);
        let has_bytes = unpublished >= self.ring.shape.hot_for(cargo.length()) / 4;
        (has_bytes || self.has_slots_to_publish()) && self.publish()
    }

    /// A writer that has filled the ring polls the reader's position, so each store costs a miss.
    #[inline(always)]
    fn has_slots_to_publish(&self) -> bool {
        self.read.frames.wrapping_sub(self.published.frames) >= self.ring.shape.slots / 4
    }

    #[inline(always)]
    fn publish(&mut self) -> bool {
        self.published = self.read;
        let consumed = u64::from(self.read.bytes) << 32 | u64::from(self.read.frames);
        self.ring.consumed().store(consumed, Release);
        true
    }
}

#[cfg(all(test, not(loom)))]
mod tests;
