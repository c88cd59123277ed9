//! Loom on the rings, the batons, the shuttles, the callers' bits and the boards.
//!
//! Loom does not see the bytes in shared memory, so a [`Witness`] is touched next to each use.
#![allow(unsafe_code)]

use std::os::fd::AsFd;
use std::sync::Arc;

use super::pair::Look;
use super::segment::End;
use super::shape::STEP_BYTES;
use super::shuttles::{LARGE_BYTES, MOST_HELD, PER_BANK};
use super::slot::INLINE_BYTES;
use super::{Segment, Shm, Way};
use crate::frame::{Header, Inlet, Peer};
use crate::os::fence::Fences;
use crate::os::mapping::new_memory;
use crate::os::sync::{check, spawn, yield_now};
use crate::transport::collector::Collector;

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

/// Waits for the next frame, and gives it to `check`.
fn take((pair, shuttles): &mut End, check: impl FnOnce(&Header, &[u8])) {
    while !pair.is_ready() {
        yield_now();
    }
    pair.look(shuttles, |header, payload| {
        check(header, payload);
        true
    });
}

fn put((pair, shuttles): &mut End, header: &Header, payload: &[u8]) -> bool {
    pair.put_tiny(header, payload).is_some()
        || payload.len() > INLINE_BYTES && pair.put_large(shuttles, header, payload).is_some()
}

/// Sends `frames` frames of `bytes` through a ring that holds `capacity` of them. The first
/// `early` are written before the reader starts, which keeps the number of orders down. The first
/// `beside` go by a baton.
fn stream(bytes: usize, capacity: usize, early: usize, beside: usize, frames: usize) {
    let segment = Segment::map(new_memory().unwrap().as_fd(), 512).unwrap();
    let (mut writer, mut reader) = (segment.end(0, 1), segment.end(1, 0));
    let (written, freed) = (witnesses(frames), witnesses(frames));
    let mut write = {
        let (written, freed) = (written.clone(), freed.clone());
        move |number: usize| {
            written[number].touch();
            let header = Header { token: number as u64, ..Header::default() };
            while !put(&mut writer, &header, &vec![number as u8; bytes]) {
                yield_now();
            }
            let overwritten = number.checked_sub(capacity).filter(|&it| it >= beside);
            overwritten.inspect(|&it| freed[it].touch());
        }
    };
    (0..early).for_each(&mut write);
    let rest = spawn(move || (early..frames).for_each(write));
    for number in 0..frames {
        take(&mut reader, |header, payload| {
            written[number].touch();
            assert!(header.token == number as u64 && *payload == vec![number as u8; bytes]);
            freed[number].touch();
        });
    }
    rest.join().unwrap();
}

#[test]
fn a_slot_is_read_after_it_is_written_and_reused_after_it_is_read() {
    check(2, || stream(8, 32, 33, 1, 35));
}

#[test]
fn a_frame_in_the_ring_never_overtakes_one_by_a_baton() {
    check(2, || stream(8, 32, 0, 1, 3));
}

#[test]
fn payload_bytes_are_read_after_they_are_written_and_reused_after_they_are_read() {
    check(2, || stream(16 << 10, 2, 0, 0, 4));
}

/// Two ranks take turns, so one baton carries everything, or one shuttle all but the first.
fn rally<const BYTES: usize>() {
    let segment = Segment::map(new_memory().unwrap().as_fd(), 2).unwrap();
    let used = witnesses(1);
    let player = |me: usize| {
        let (mut pair, used) = (segment.end(me, 1 - me), used.clone());
        move || {
            for turn in 0..4 {
                if turn % 2 == me {
                    used[0].touch();
                    assert!(put(&mut pair, &Header::default(), &[turn as u8; BYTES]));
                } else {
                    take(&mut pair, |_, payload| assert_eq!(payload, [turn as u8; BYTES]));
                    used[0].touch();
                }
            }
        }
    };
    let (mut first, second) = (player(0), spawn(player(1)));
    first();
    second.join().unwrap();
}

#[test]
fn a_shuttle_is_written_only_after_its_last_payload_is_read() {
    check(2, rally::<1024>);
}

#[test]
fn a_shuttle_from_a_bank_has_one_user_at_a_time() {
    check(2, || {
        let segment = Segment::map(new_memory().unwrap().as_fd(), 1).unwrap();
        let (mut giver, used) = (segment.shuttles(0), witnesses(PER_BANK));
        let mut all: Vec<_> = std::iter::from_fn(|| giver.take(LARGE_BYTES)).collect();
        all.drain(..MOST_HELD).for_each(|shuttle| giver.keep(shuttle, 0));
        let takers = [(); 2].map(|()| {
            let (mut taker, used) = (segment.shuttles(0), used.clone());
            spawn(move || _ = taker.take(LARGE_BYTES).inspect(|it| used[it.0 as usize].touch()))
        });
        used[all[0].0 as usize].touch();
        giver.keep(all[0], 0);
        takers.into_iter().for_each(|taker| taker.join().unwrap());
    });
}

#[test]
fn a_payload_that_is_read_as_it_is_written_comes_whole_and_once() {
    check(2, || {
        let segment = Segment::map(new_memory().unwrap().as_fd(), 32).unwrap();
        let (mut writer, mut reader) = (segment.end(0, 1), segment.end(1, 0));
        let payloads = [2 * STEP_BYTES + 1, 1].map(|bytes| (0..bytes).map(|at| (at % 251) as u8));
        let sent = payloads.map(|payload| (Peer(0), 0, payload.collect::<Vec<_>>()));
        let to_send = sent.clone();
        let writer = spawn(move || {
            to_send.iter().for_each(|it| assert!(put(&mut writer, &Header::default(), &it.2)));
        });
        let mut arrived = Collector::default();
        while arrived.frames.len() < sent.len() {
            let look = reader.0.look(&mut reader.1, |header, payload| {
                arrived.frame(Peer(0), header, payload);
                true
            });
            if look == Look::Growing {
                reader.0.follow(&mut reader.1, Peer(0), 0, &mut arrived);
            }
            yield_now();
        }
        writer.join().unwrap();
        assert!(arrived.frames == sent);
    });
}

#[test]
fn a_baton_is_written_only_after_its_last_frame_is_read() {
    check(2, rally::<8>);
}

#[test]
fn ranks_that_send_at_once_swap_their_batons() {
    check(2, || {
        let segment = Segment::map(new_memory().unwrap().as_fd(), 512).unwrap();
        let batons = witnesses(2);
        let player = |me: usize| {
            let (mut pair, batons) = (segment.end(me, 1 - me), batons.clone());
            move || {
                for turn in 0..4 {
                    batons[(turn + me) % 2].touch();
                    assert!(pair.0.put_tiny(&Header::default(), &[turn as u8]) == Some(Way::Baton));
                    take(&mut pair, |_, payload| assert_eq!(payload, [turn as u8]));
                    batons[(turn + me + 1) % 2].touch();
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
        let mut heard = Collector::default();
        let mut poll = |times| (0..times).for_each(|_| _ = reader.poll(&mut heard));
        // The second look for quiet rings, which finds all of them so, is in the next poll.
        poll(2 * super::callers::CROWDED_POLLS);
        let late = spawn(move || _ = writers[0].put(Peer(0), &Header::default(), &[]).unwrap());
        poll(1);
        late.join().unwrap();
        poll(1);
        assert_eq!(heard.frames.len(), ranks as usize);
    });
}

/// Three meetings of `SIZE` ranks. One thread plays all but the last, to keep the orders few.
fn meetings<const SIZE: usize>() {
    let segment = Segment::map(new_memory().unwrap().as_fd(), SIZE).unwrap();
    assert!(segment.board(0).unwrap().claim(SIZE));
    // One for each entry, shared by the threads as the entry is.
    let entries = witnesses(2 * SIZE);
    let entry = |number: usize, rank: usize| match SIZE {
        2 => (number + rank) % 2,
        _ => number % 2 * SIZE + rank,
    };
    let [first, second] = [0..SIZE - 1, SIZE - 1..SIZE].map(|ranks| {
        // SAFETY: it was claimed for these ranks.
        let seat = |me| unsafe { segment.board(0).unwrap().seat(me, SIZE) };
        let (seats, entries): (Vec<_>, _) = (ranks.clone().map(seat).collect(), entries.clone());
        move || {
            for number in 0..3 {
                ranks.clone().for_each(|me| entries[entry(number, me)].touch());
                let write = |post: &mut [u8]| post[0] = number as u8;
                // SAFETY: only this thread has the seats.
                let posts =
                    seats.iter().map(|it| unsafe { it.post(number as u64, 1, 0, 0, write) });
                for meeting in posts.map(Option::unwrap).collect::<Vec<_>>() {
                    while meeting.first_absent().is_some() {
                        yield_now();
                    }
                    for other in (0..SIZE).filter(|rank| !ranks.contains(rank)) {
                        entries[entry(number, other)].touch();
                        assert_eq!(meeting.post_of(other), [number as u8]);
                    }
                }
            }
        }
    });
    let other = spawn(second);
    first();
    other.join().unwrap();
}

#[test]
fn a_post_is_read_after_it_is_made_and_overwritten_after_it_is_read() {
    check(2, meetings::<3>);
}

#[test]
fn two_ranks_post_over_what_each_alone_has_read() {
    check(2, meetings::<2>);
}

/// Three meetings, so that the first one's summary is written over.
#[test]
fn a_summary_has_one_writer_and_is_read_only_between_two() {
    check(2, || {
        let segment = Segment::map(new_memory().unwrap().as_fd(), 2).unwrap();
        assert!(segment.board(0).unwrap().claim(2));
        let summaries = witnesses(2);
        let [first, second] = [0, 1].map(|me| {
            // SAFETY: it was claimed for these ranks.
            let seat = unsafe { segment.board(0).unwrap().seat(me, 2) };
            let summaries = summaries.clone();
            move || {
                for number in 0..3 {
                    // SAFETY: only this thread has the seat.
                    let meeting = unsafe { seat.post(0, 1, 0, 0, |_| ()) }.unwrap();
                    while meeting.first_absent().is_some() {
                        yield_now();
                    }
                    // The ranks take turns to share, so that only the writer touches the witness.
                    if number % 2 == me {
                        summaries[number % 2].touch();
                        meeting.share_summary(&[number as u8]);
                        meeting.share_summary(&[u8::MAX]);
                    } else if let Some(summary) = meeting.summary() {
                        summaries[number % 2].touch();
                        assert_eq!(summary, [number as u8]);
                    }
                }
            }
        });
        let other = spawn(second);
        first();
        other.join().unwrap();
    });
}
