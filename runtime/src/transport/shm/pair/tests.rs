//! What jobs seldom reach: frame numbers that come round again, a writer that stops mid-frame, and
//! shuttles that run out.

use std::os::fd::AsFd;

use fastrand::Rng;

use super::super::segment::{End, Segment};
use super::super::shuttles::{LARGE_BYTES, PER_BANK};
use super::super::slot::{BARE_BYTES, INLINE_BYTES};
use super::{Cargo, Header, Look, Peer, STEP_BYTES};
use crate::os::mapping::new_memory;
use crate::transport::collector::Collector;

/// Both ends of a pair among so many ranks. With 512, rings have 32 slots.
fn ends(ranks: usize) -> [End; 2] {
    let segment = Segment::map(new_memory().unwrap().as_fd(), ranks).unwrap();
    [segment.end(0, 1), segment.end(1, 0)]
}

fn renumber(ends: &mut [End; 2], next: u32) {
    ends.iter_mut().for_each(|(end, _)| (end.sent, end.received) = (next, next));
}

/// Sends a frame that says its own number, if there is room.
fn put((end, shuttles): &mut End, bytes: usize) -> Option<usize> {
    let header = Header { tag: end.sent, bytes: bytes as u64, ..Header::default() };
    let payload = vec![end.sent as u8; bytes];
    match bytes <= BARE_BYTES {
        true => end.put_tiny(&header, &payload).map(|_| bytes),
        false => end.put_large(shuttles, &header, &payload),
    }
}

/// Takes a frame if there is one, and checks that it is the next.
fn take((end, shuttles): &mut End) -> bool {
    let number = end.received;
    let look = end.look(shuttles, |header, payload| {
        assert_eq!(header.tag, number);
        assert!(*payload == vec![number as u8; payload.len()], "frame {number}");
        true
    });
    look != Look::Nothing
}

/// Frames go both ways by every way, in bursts, and all are taken.
fn converse(ends: &mut [End; 2], script: &mut Rng) {
    for _ in 0..200 {
        let (end, count) = (&mut ends[script.usize(..2)], [1, 1, 2, 40][script.usize(..4)]);
        match script.bool() {
            true => (0..count).for_each(|_| {
                _ = put(end, [0, 8, 16, 17, 32, 100, 2000, LARGE_BYTES][script.usize(..8)])
            }),
            false => (0..count).for_each(|_| _ = take(end)),
        }
    }
    ends.iter_mut().for_each(|end| while take(end) {});
    assert_eq!((ends[0].0.sent, ends[1].0.sent), (ends[1].0.received, ends[0].0.received));
}

/// A baton's mark has 30 bits of the number, a ring's has 31, and the count has 32.
#[test]
fn frames_keep_their_order_as_their_numbers_wrap() {
    for (seed, edge) in (0..60).zip([1_u32 << 30, 1 << 31, 0].into_iter().cycle()) {
        let (mut ends, start) = (ends(512), edge.wrapping_sub(1 + seed));
        renumber(&mut ends, start);
        converse(&mut ends, &mut Rng::with_seed(seed.into()));
        assert!(ends.iter().all(|(end, _)| end.sent.wrapping_sub(start) > 1 + seed));
    }
}

/// The ring stands still while the batons carry everything, and the other way round. So what lies
/// in either may have any number, the next one included.
#[test]
fn an_old_frame_is_not_taken_for_a_new_one_with_its_number() {
    for seed in 0..20 {
        let mut ends = ends(512);
        converse(&mut ends, &mut Rng::with_seed(seed));
        for number in 0..=ends[0].0.sent.max(ends[1].0.sent) {
            renumber(&mut ends, number);
            assert!(!ends.iter().any(|(end, _)| end.is_ready()), "seed {seed}, number {number}");
        }
    }
}

#[test]
fn a_frame_whose_writer_stops_is_taken_up_where_it_was_left() {
    let [(mut writer, mut drawn), (mut reader, mut kept)] = ends(2);
    let slot = writer.writer.next_slot();
    let payload: Vec<_> = (0..3 * STEP_BYTES + 5).map(|at| (at % 251) as u8).collect();
    assert_eq!(writer.put_large(&mut drawn, &Header::default(), &payload), Some(payload.len()));

    let mut arrived = Collector::default();
    let shown = [STEP_BYTES, STEP_BYTES, 3 * STEP_BYTES, payload.len()];
    for (length, outcome) in
        shown.into_iter().zip([Look::Left, Look::Nothing, Look::Left, Look::MadeRoom])
    {
        // SAFETY: the writer keeps it mapped.
        unsafe { slot.as_ref() }.grow(Cargo::in_shuttle(length, payload.len()));
        assert!(
            reader.is_ready()
                && reader.look(&mut kept, |_, _| panic!("not whole")) == Look::Growing
        );
        assert!(reader.follow(&mut kept, Peer(0), 1, &mut arrived) == outcome, "{length}");
    }
    assert!(arrived.frames == [(Peer(0), 0, payload)] && !reader.is_ready());
}

/// In the ring the payload would be cut.
#[test]
fn shuttles_that_go_one_way_come_back_through_their_bank() {
    let ([mut writer, mut reader], bytes) = (ends(2), 100_000);
    for _ in 0..10 * PER_BANK {
        assert_eq!(put(&mut writer, bytes), Some(bytes));
        assert!(take(&mut reader));
    }
}

#[test]
fn with_every_shuttle_out_a_payload_goes_by_the_ring() {
    let ([mut writer, mut reader], bytes) = (ends(2), 100_000);
    let out = std::iter::from_fn(|| reader.1.take(bytes)).map(|it| it.0);
    assert_eq!(out.collect::<std::collections::BTreeSet<_>>().len(), 2 * PER_BANK);
    assert!(put(&mut writer, bytes).is_some_and(|taken| taken < bytes) && take(&mut reader));
}

#[test]
fn a_rank_that_leaves_puts_its_shuttles_back() {
    let [mut writer, mut reader] = ends(2);
    assert!(put(&mut writer, LARGE_BYTES).is_some() && take(&mut reader));
    reader.1.leave();
    assert_eq!(std::iter::from_fn(|| writer.1.take(LARGE_BYTES)).count(), 2 * PER_BANK);
}

#[test]
fn in_a_throng_only_the_shuttles_of_short_messages_are_kept() {
    for (whole, left) in [(LARGE_BYTES, 2 * PER_BANK - 1), (64 << 20, 2 * PER_BANK)] {
        let [(mut writer, mut drawn), mut reader] = ends(2);
        reader.1.is_thronged = true;
        let header = Header { bytes: whole as u64, ..Header::default() };
        assert!(writer.put_large(&mut drawn, &header, &[0; LARGE_BYTES]).is_some());
        assert!(take(&mut reader));
        assert_eq!(std::iter::from_fn(|| drawn.take(LARGE_BYTES)).count(), left);
    }
}

#[test]
fn a_tiny_frame_keeps_its_whole_header_whatever_its_payload_covers() {
    let [(mut writer, _), (mut reader, mut shuttles)] = ends(2);
    for (length, more, token) in
        (0..=BARE_BYTES + 1).flat_map(|it| [(it, 0, 0), (it, 1, 0), (it, 0, 9)])
    {
        let bytes = (length + more) as u64;
        let header = Header { kind_and_label: 1, tag: 2, context: 3, stamp: 4, bytes, token };
        let payload: Vec<_> = (100..).take(length).collect();
        let fits = length <= if (more, token) == (0, 0) { BARE_BYTES } else { INLINE_BYTES };
        assert_eq!(writer.put_tiny(&header, &payload).is_some(), fits);
        let look = reader.look(&mut shuttles, |got, bytes| (*got, bytes) == (header, &payload[..]));
        assert_eq!(matches!(look, Look::Taken | Look::MadeRoom), fits, "{header:?}");
    }
}
