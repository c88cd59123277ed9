//! A ring whose positions wrap, as they do after 2³² frames or 4 GiB.

use std::os::fd::AsFd;

use super::{Header, Position, Reader, Ring, Shape, Writer};
use crate::os::mapping::{Mapping, new_memory};

/// Takes the frame with this number, and gives the length of its payload.
fn take(reader: &mut Reader, number: u32) -> Option<usize> {
    // SAFETY: the slot holds a frame, which is let go of only at the end.
    let (header, cargo) = unsafe {
        let slot = reader.find(number)?.as_ref();
        (slot.header(slot.cargo()), slot.cargo())
    };
    // SAFETY: as above.
    let payload = unsafe { &*reader.payload(cargo) };
    assert!(header.tag == number && *payload == vec![number as u8; cargo.length()]);
    reader.advance_past(cargo, cargo.length());
    Some(cargo.length())
}

#[test]
fn a_ring_fills_and_empties_as_its_positions_wrap() {
    let shape = Shape::for_ranks(512);
    // The smaller payloads use up the slots first, and the larger ones the bytes.
    for bytes in [100, 1100, 5000] {
        let mapping = Mapping::new(new_memory().unwrap().as_fd(), 0, shape.bytes()).unwrap();
        // SAFETY: the memory is new, and outlives both ends.
        let ring = || unsafe { Ring::new(mapping.at(0, shape.bytes()), shape) };
        let (mut writer, mut reader) = (Writer::new(ring()), Reader::new(ring()));
        // An even number of laps, so that slots which are zero hold no frame.
        let (frames, data_bytes) = (2 * shape.slots, shape.data_bytes);
        let start = Position { frames: frames.wrapping_neg(), bytes: data_bytes.wrapping_neg() };
        (writer.written, writer.seen_consumed, reader.read) = (start, start, start);
        reader.publish();

        let mut next = 0;
        for _ in 0..30 {
            let put = |tag| {
                writer.put(
                    tag,
                    &Header { tag, ..Header::default() },
                    &vec![tag as u8; bytes],
                    tag % 2 == 0,
                )
            };
            let written: Vec<_> = (next..next + 2 * shape.slots).map_while(put).collect();
            let read: Vec<_> = (next..).map_while(|number| take(&mut reader, number)).collect();
            assert!(!written.is_empty() && written == read, "{written:?} {read:?}");
            next += written.len() as u32;
        }
        assert!(reader.read.frames < start.frames && reader.read.bytes < start.bytes);
    }
}
