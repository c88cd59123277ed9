//! One rank's end of all that it shares with one other: a ring each way, and the batons.
//!
//! It chooses the way for each frame, and gives them out in the order sent. It wakes nobody.
#![allow(unsafe_code)]

use std::ptr::{NonNull, slice_from_raw_parts};
use std::sync::Arc;

use super::batons::Batons;
use super::ring::{EARLY_BYTES, Reader, Ring, Writer};
use super::shape::{STEP_BYTES, STRIDE_BYTES, Shape, part_bytes};
use super::shuttles::{Shuttle, Shuttles};
use super::slot::{Cargo, Outgoing, Slot};
use crate::frame::{Header, Inlet, Peer};
use crate::memory;
use crate::os::mapping::Mapping;
use crate::os::sync::spin_loop;

/// How a frame went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Baton,
    Ring,
}

/// What became of a look for a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    Nothing,
    /// One has come, and has been left.
    Left,
    /// One has begun to come, and is to be [followed](Pair::follow).
    Growing,
    Taken,
    /// One has been taken, and the writer can now see more room.
    MadeRoom,
}

/// One end of a pair. A rank and itself are one too.
pub struct Pair {
    writer: Writer,
    reader: Reader,
    batons: Batons,
    shape: Shape,
    /// Whether a frame has gone into the ring since one last came.
    spoke_last: bool,
    /// Whether shuttles may go this way: they roam, or a payload of their size has come the other.
    is_route: bool,
    /// Frames by any way, wrapping. Each frame is marked with its number among them.
    sent: u32,
    received: u32,
    /// How much of the next frame has been passed on, and the header for the rest.
    followed: Option<(usize, Header)>,
    _mapping: Arc<Mapping>,
}

// SAFETY: the pointers lead into the mapping, which any thread may use.
unsafe impl Send for Pair {}

impl Pair {
    /// `rings` has the offsets of the ring that this rank writes and of the one that it reads.
    ///
    /// # Safety
    /// Their memory must start as zero, and be used only by this end and the other.
    pub unsafe fn new(mapping: Arc<Mapping>, rings: [usize; 2], shape: Shape) -> Self {
        let [own, other] = rings.map(|ring| mapping.at(ring, shape.bytes()));
        // SAFETY: the caller's promise, and the mapping is kept.
        unsafe {
            Self {
                writer: Writer::new(Ring::new(own, shape)),
                reader: Reader::new(Ring::new(other, shape)),
                batons: Batons::new(
                    own.add(Shape::BATON_AT).cast(),
                    other.add(Shape::BATON_AT).cast(),
                ),
                shape,
                spoke_last: false,
                is_route: shape.shuttles_roam,
                sent: 0,
                received: 0,
                followed: None,
                _mapping: mapping,
            }
        }
    }

    /// Sends a frame whose payload fits in a slot, by a baton if this rank holds one.
    #[inline(always)]
    pub fn put_tiny(&mut self, header: &Header, payload: &[u8]) -> Option<Way> {
        let frame = Outgoing::tiny(header, payload)?;
        let way = if self.batons.any_held() {
            // SAFETY: one is held, and the payload fits.
            unsafe { self.batons.pass(self.sent, frame) };
            Way::Baton
        } else if self.writer.has_room(0) {
            // SAFETY: there is a slot, and the payload fits.
            unsafe {
                self.writer.put_beside(
                    self.sent,
                    frame,
                    self.writer.next_slot().as_ref().place_of(frame.cargo),
                    0,
                )
            };
            self.spoke_last = true;
            Way::Ring
        } else {
            return None;
        };
        self.sent = self.sent.wrapping_add(1);
        Some(way)
    }

    /// As [`Sink::put`](crate::frame::Sink::put), for a payload too large for a slot.
    #[inline(always)]
    pub fn put_large(
        &mut self,
        shuttles: &mut Shuttles,
        header: &Header,
        payload: &[u8],
    ) -> Option<usize> {
        let part = &payload[..part_bytes(header, payload.len(), shuttles.next_bytes())];
        let fits = part.len() > EARLY_BYTES
            && self.is_route
            && self.writer.has_room(self.shape.toll(part.len()));
        let taken = match fits.then(|| shuttles.take(part.len())).flatten() {
            Some(shuttle) => {
                // SAFETY: there is room, the shuttle has just been taken, and the part fits it.
                unsafe { self.load(shuttle, shuttles.berth(shuttle), header, part) };
                part.len()
            }
            None => self.writer.put(self.sent, header, payload, self.spoke_last)?,
        };
        (self.sent, self.spoke_last) = (self.sent.wrapping_add(1), true);
        Some(taken)
    }

    /// Sends a frame by a shuttle, a step at a time.
    ///
    /// # Safety
    /// There must be room for its toll. The shuttle must be this rank's, and large enough.
    #[inline(always)]
    unsafe fn load(&mut self, shuttle: Shuttle, berth: *mut u8, header: &Header, payload: &[u8]) {
        let mut steps = payload.chunks(if self.spoke_last { STRIDE_BYTES } else { STEP_BYTES });
        let first = steps.next().unwrap_or_default();
        let (mut length, cargo) = (first.len(), |length| Cargo::in_shuttle(length, payload.len()));
        let frame = Outgoing { header, payload: &[], cargo: cargo(length) };
        // SAFETY: the caller's promise. The reader is shown each step only once it is written.
        unsafe {
            let slot = self.writer.next_slot().as_ref();
            // The slot comes second, or the copy would wait for a line that the reader polls.
            memory::copy_to(berth, first);
            slot.shuttle().write(shuttle);
            self.writer.put_beside(self.sent, frame, berth, self.shape.toll(payload.len()));
            for step in steps {
                memory::copy_to(berth.add(length), step);
                length += step.len();
                slot.grow(cargo(length));
            }
        }
    }

    /// Starts fetching the frames after the next, in case they have come too.
    #[inline(always)]
    pub fn expect_more(&self) {
        self.reader.expect_more();
    }

    /// Whether a frame has come.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        self.reader.find(self.received).is_some() || self.batons.find(self.received).is_some()
    }

    /// Shows the next frame, if there is one, to `takes`. If that says so, frees the frame's room.
    #[inline(always)]
    pub fn look(
        &mut self,
        shuttles: &mut Shuttles,
        takes: impl FnOnce(&Header, &[u8]) -> bool,
    ) -> Look {
        let in_ring = self.reader.find(self.received);
        let found = if in_ring.is_some() { in_ring } else { self.batons.find(self.received) };
        let Some(found) = found else { return Look::Nothing };
        // Ranks that take turns will answer. Fetching the lines for that now hides all the work in
        // between, which is a third of a small message's time.
        if self.spoke_last {
            self.spoke_last = false;
            self.writer.expect_to_write();
        }
        // SAFETY: the slot holds a frame, which is let go of only below.
        let slot = unsafe { found.as_ref() };
        let cargo = slot.cargo();
        // The calls of `takes` are compiled apart, so that the commonest meets no test for the others.
        if cargo.is_bare() {
            // SAFETY: as above.
            return unsafe { self.look_inside(found, cargo, in_ring.is_some(), takes) };
        }
        if cargo.is_inline() {
            // SAFETY: as above.
            return unsafe { self.look_inside(found, cargo, in_ring.is_some(), takes) };
        }
        if cargo.is_growing() || self.followed.is_some() {
            return Look::Growing;
        }
        // SAFETY: as above.
        if unsafe { !takes(&slot.header(cargo), &*self.large_payload(shuttles, slot, cargo)) } {
            return Look::Left;
        }
        // SAFETY: as above.
        let made_room = unsafe { self.release_large(shuttles, slot, cargo) };
        self.taken(made_room)
    }

    /// # Safety
    /// `found` must hold the next frame, whose payload lies in it.
    #[inline(always)]
    unsafe fn look_inside(
        &mut self,
        found: NonNull<Slot>,
        cargo: Cargo,
        is_in_ring: bool,
        takes: impl FnOnce(&Header, &[u8]) -> bool,
    ) -> Look {
        // SAFETY: the caller's promise, and the length stays inside its place whatever was written.
        let (header, payload) = unsafe {
            let slot = found.as_ref();
            (slot.header(cargo), &*slice_from_raw_parts(slot.place_of(cargo), cargo.length()))
        };
        if !takes(&header, payload) {
            return Look::Left;
        }
        if !is_in_ring {
            self.batons.keep(found);
        }
        let made_room = is_in_ring && self.reader.advance();
        self.taken(made_room)
    }

    #[inline(always)]
    fn taken(&mut self, made_room: bool) -> Look {
        self.received = self.received.wrapping_add(1);
        if made_room { Look::MadeRoom } else { Look::Taken }
    }

    /// Passes on a frame that is [growing](Look::Growing) as it comes, until it has stood still for
    /// `spins` polls. [`Look::Left`] if that was after some of it.
    #[inline(never)]
    pub fn follow(
        &mut self,
        shuttles: &mut Shuttles,
        from: Peer,
        spins: u32,
        inlet: &mut impl Inlet,
    ) -> Look {
        let Some(slot) = self.reader.find(self.received) else { return Look::Nothing };
        // SAFETY: the slot holds a frame, which is let go of only at the end.
        let (slot, header) =
            unsafe { (slot.as_ref(), slot.as_ref().header(slot.as_ref().cargo())) };
        // One that has stood still before gets a single look, since its writer may be dead.
        let (mut look, mut vain_polls) =
            (Look::Nothing, if self.followed.is_some() { spins } else { 0 });
        let (mut at, mut header) = self.followed.take().unwrap_or((0, header));
        while vain_polls <= spins {
            let cargo = slot.cargo();
            // SAFETY: as above, and the writer changes none of the bytes that it has shown.
            let new = unsafe { &*self.large_payload(shuttles, slot, cargo) }
                .get(at..)
                .unwrap_or_default();
            if !cargo.is_growing() {
                inlet.frame(from, &header, new);
                // SAFETY: as above.
                let made_room = unsafe { self.release_large(shuttles, slot, cargo) };
                return self.taken(made_room);
            } else if new.is_empty() {
                vain_polls += 1;
                spin_loop();
            } else {
                header = inlet.part(from, &header, new);
                (at, look, vain_polls) = (at + new.len(), Look::Left, 0);
            }
        }
        self.followed = Some((at, header));
        look
    }

    /// # Safety
    /// `slot` must hold the next frame.
    #[inline(always)]
    unsafe fn large_payload(&self, shuttles: &Shuttles, slot: &Slot, cargo: Cargo) -> *const [u8] {
        if !cargo.is_shuttled() {
            return self.reader.payload(cargo);
        }
        // SAFETY: the caller's promise.
        let berth = shuttles.berth(unsafe { slot.shuttle().read() });
        slice_from_raw_parts(berth, cargo.length().min(shuttles.bytes))
    }

    /// # Safety
    /// As for `large_payload`.
    #[inline(never)]
    unsafe fn release_large(&mut self, shuttles: &mut Shuttles, slot: &Slot, cargo: Cargo) -> bool {
        self.is_route |= cargo.length() > EARLY_BYTES;
        if cargo.is_shuttled() {
            // SAFETY: the caller's promise.
            let (shuttle, header) = unsafe { (slot.shuttle().read(), slot.header(cargo)) };
            shuttles.keep(shuttle, header.bytes);
            return self.reader.advance_past(cargo, self.shape.toll(cargo.length()));
        } else if cargo.length() > EARLY_BYTES {
            shuttles.note_missed();
        }
        self.reader.advance_past(cargo, cargo.length())
    }
}

#[cfg(all(test, not(loom)))]
mod tests;
