//! Loom on the rings, the inlets' bits and the boards.
//!
//! Loom does not see the bytes in shared memory, so a [`Witness`] is touched next to each use.
#![allow(unsafe_code)]

use std::os::fd::AsFd;
use std::sync::Arc;

use super::{Segment, Shm, shuttles};
use crate::frame::{Header, Peer};
use crate::os::fence::Fences;
use crate::os::mapping::new_memory;
use crate::os::sync::{check, spawn, yield_now};

/// Fails if two threads touch it, and neither is ordered after the other.
#[derive(Default)]
struct Witness(loom::cell::Cell<()>);

// SAFETY: loom's threads take turns on one real one.
unsafe impl Sync for Witness {}

impl Witness {
    fn touch(&self) {
        self.0.set(());
    }
}

fn witnesses(count: usize) -> Arc<Vec<Witness>> {
    Arc::new((0..count).map(|_| Witness::default()).collect())
}

/// Sends `frames` frames of `bytes` through a ring that holds `capacity` of them. The first
/// `early` are written before the reader starts, which keeps the number of orders down. The first
/// `shuttled` do not lie in the ring.
fn stream(bytes: usize, capacity: usize, early: usize, shuttled: usize, frames: usize) {
    let segment = Segment::map(new_memory().unwrap().as_fd(), 512).unwrap();
    let (mut writer, mut reader) = (segment.writer(0, 1), segment.reader(0, 1));
    let (written, freed) = (witnesses(frames), witnesses(frames));
    let mut write = {
        let (written, freed) = (written.clone(), freed.clone());
        move |number: usize| {
            written[number].touch();
            let header = Header { token: number as u64, ..Header::default() };
            while writer.put(&header, &vec![number as u8; bytes]).is_none() {
                yield_now();
            }
            let overwritten = number.checked_sub(capacity).filter(|&it| it >= shuttled);
            overwritten.inspect(|&it| freed[it].touch());
        }
    };
    (0..early).for_each(&mut write);
    let rest = spawn(move || (early..frames).for_each(write));
    for number in 0..frames {
        while !reader.is_ready() {
            yield_now();
        }
        reader.take(|header, payload| {
            written[number].touch();
            assert!(header.token == number as u64 && *payload == vec![number as u8; bytes]);
            freed[number].touch();
        });
    }
    rest.join().unwrap();
}

#[test]
fn a_slot_is_read_after_it_is_written_and_reused_after_it_is_read() {
    check(2, || stream(8, 32, 32, 0, 34));
}

#[test]
fn payload_bytes_are_read_after_they_are_written_and_reused_after_they_are_read() {
    check(2, || stream(16 << 10, 2, shuttles::EACH, shuttles::EACH, shuttles::EACH + 4));
}

#[test]
fn a_shuttle_is_written_only_after_its_last_payload_is_read() {
    check(2, || {
        let segment = Segment::map(new_memory().unwrap().as_fd(), 512).unwrap();
        let used = witnesses(1);
        // Two ranks take turns, so one shuttle carries everything.
        let player = |me: usize| {
            let (mut writer, mut reader) = (segment.writer(me, 1 - me), segment.reader(1 - me, me));
            let used = used.clone();
            move || {
                for turn in 0..3 {
                    if turn % 2 == me {
                        used[0].touch();
                        writer.put(&Header::default(), &[turn as u8; 1024]).unwrap();
                        continue;
                    }
                    while !reader.is_ready() {
                        yield_now();
                    }
                    reader.take(|_, payload| assert_eq!(payload, [turn as u8; 1024]));
                    used[0].touch();
                    assert!(reader.has_shuttles());
                    writer.take_shuttles(&mut reader);
                }
            }
        };
        let (mut first, second) = (player(0), spawn(player(1)));
        first();
        second.join().unwrap();
    });
}

#[test]
fn a_frame_is_found_though_its_ring_is_just_being_dropped_as_quiet() {
    check(2, || {
        let (memory, ranks) = (new_memory().unwrap(), 6);
        let open = |me| {
            let neighbours = (0..ranks).map(Peer).collect();
            Shm::open(memory.as_fd(), Peer(me), neighbours, Fences::FULL, true).unwrap()
        };
        let (mut reader, mut writers): (_, Vec<_>) = (open(0), (1..ranks).map(open).collect());
        for writer in &mut writers {
            writer.open_to(Peer(0));
            writer.put(Peer(0), &Header::default(), &[]).unwrap();
        }
        let mut heard = 0;
        let mut poll = |times| (0..times).for_each(|_| _ = reader.poll(|_, _, _| heard += 1));
        // The second look for quiet rings, which finds all of them so, is in the next poll.
        poll(2 * super::inlets::CROWDED_POLLS);
        let late = spawn(move || _ = writers[0].put(Peer(0), &Header::default(), &[]).unwrap());
        poll(1);
        late.join().unwrap();
        poll(1);
        assert_eq!(heard, ranks);
    });
}

#[test]
fn a_post_is_read_after_it_is_made_and_overwritten_after_it_is_read() {
    const MEETINGS: usize = 3;
    check(2, || {
        let segment = Segment::map(new_memory().unwrap().as_fd(), 2).unwrap();
        assert!(segment.board(0).unwrap().claim(2));
        // For each rank's two entries.
        let entries = witnesses(4);
        let [first, second] = [0, 1].map(|me| {
            // SAFETY: it was claimed for these two.
            let (seat, entries) =
                (unsafe { segment.board(0).unwrap().seat(me, 2) }, entries.clone());
            move || {
                for number in 0..MEETINGS {
                    entries[number % 2 * 2 + me].touch();
                    // SAFETY: only this thread has the seat.
                    let meeting =
                        unsafe { seat.post(number as u64, 1, 0, 0, |post| post[0] = number as u8) }
                            .unwrap();
                    while meeting.first_absent().is_some() {
                        yield_now();
                    }
                    entries[number % 2 * 2 + 1 - me].touch();
                    assert_eq!(meeting.post_of(1 - me), [number as u8]);
                }
            }
        });
        let other = spawn(second);
        first();
        other.join().unwrap();
    });
}
