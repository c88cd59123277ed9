//! What jobs seldom reach: frame numbers that come round again, and a writer that stops mid-frame.

use std::os::fd::AsFd;
use std::sync::Arc;

use fastrand::Rng;

use super::super::slot::INLINE_BYTES;
use super::{Cargo, Header, Look, Pair, Peer, STEP_BYTES, Shape, Shuttles};
use crate::os::mapping::{Mapping, new_memory};
use crate::transport::collector::Collector;

/// Both ends of a pair whose rings have 32 slots.
fn ends() -> [Pair; 2] {
    ends_of(Shape::for_ranks(512))
}

fn ends_of(shape: Shape) -> [Pair; 2] {
    let memory = new_memory().unwrap();
    let mapping = Arc::new(Mapping::new(memory.as_fd(), 0, 2 * shape.bytes()).unwrap());
    let rings = [[0, shape.bytes()], [shape.bytes(), 0]];
    // SAFETY: the memory is new, and has only these two users.
    rings.map(|rings| unsafe { Pair::new(mapping.clone(), rings, shape) })
}

fn renumber(ends: &mut [Pair; 2], next: u32) {
    ends.iter_mut().for_each(|end| (end.sent, end.received) = (next, next));
}

/// Sends a frame that says its own number, if there is room.
fn put(end: &mut Pair, bytes: usize) {
    let header = Header { tag: end.sent, bytes: bytes as u64, ..Header::default() };
    let payload = vec![end.sent as u8; bytes];
    match bytes <= INLINE_BYTES {
        true => _ = end.put_tiny(&header, &payload),
        false => _ = end.put_large(&header, &payload),
    }
}

/// Takes a frame if there is one, and checks that it is the next.
fn take(end: &mut Pair) -> bool {
    let number = end.received;
    let look = end.look(|header, payload| {
        assert_eq!(header.tag, number);
        assert!(*payload == vec![number as u8; payload.len()], "frame {number}");
        true
    });
    look != Look::Nothing
}

/// Frames go both ways by every way, in bursts, and all are taken.
fn converse(ends: &mut [Pair; 2], script: &mut Rng) {
    for _ in 0..200 {
        let (end, count) = (&mut ends[script.usize(..2)], [1, 1, 2, 40][script.usize(..4)]);
        match script.bool() {
            true => (0..count).for_each(|_| put(end, [0, 8, 16, 100, 2000][script.usize(..5)])),
            false => (0..count).for_each(|_| _ = take(end)),
        }
    }
    ends.iter_mut().for_each(|end| while take(end) {});
    assert_eq!((ends[0].sent, ends[1].sent), (ends[1].received, ends[0].received));
}

/// A baton's mark has 30 bits of the number, a ring's has 31, and the count has 32.
#[test]
fn frames_keep_their_order_as_their_numbers_wrap() {
    for (seed, edge) in (0..60).zip([1_u32 << 30, 1 << 31, 0].into_iter().cycle()) {
        let (mut ends, start) = (ends(), edge.wrapping_sub(1 + seed));
        renumber(&mut ends, start);
        converse(&mut ends, &mut Rng::with_seed(seed.into()));
        assert!(ends.iter().all(|end| end.sent.wrapping_sub(start) > 1 + seed));
    }
}

/// The ring stands still while the batons carry everything, and the other way round. So what lies
/// in either may have any number, the next one included.
#[test]
fn an_old_frame_is_not_taken_for_a_new_one_with_its_number() {
    for seed in 0..20 {
        let mut ends = ends();
        converse(&mut ends, &mut Rng::with_seed(seed));
        for number in 0..=ends[0].sent.max(ends[1].sent) {
            renumber(&mut ends, number);
            assert!(!ends.iter().any(Pair::is_ready), "seed {seed}, number {number}");
        }
    }
}

#[test]
fn a_frame_whose_writer_stops_is_taken_up_where_it_was_left() {
    let [mut writer, mut reader] = ends_of(Shape::for_ranks(2));
    let payload: Vec<_> = (0..3 * STEP_BYTES + 5).map(|at| (at % 251) as u8).collect();
    assert_eq!(writer.put_large(&Header::default(), &payload), Some(payload.len()));

    let (shuttle, mut arrived) = (Shuttles::own().pop().unwrap(), Collector::default());
    let shown = [STEP_BYTES, STEP_BYTES, 3 * STEP_BYTES, payload.len()];
    for (length, outcome) in
        shown.into_iter().zip([Look::Left, Look::Nothing, Look::Left, Look::Taken])
    {
        writer.writer.last_slot().grow(Cargo::in_shuttle(length, payload.len(), shuttle));
        assert!(reader.is_ready() && reader.look(|_, _| panic!("not whole")) == Look::Growing);
        assert!(reader.follow(Peer(0), 1, &mut arrived) == outcome, "{length}");
    }
    assert!(arrived.frames == [(Peer(0), 0, payload)] && !reader.is_ready());
}
