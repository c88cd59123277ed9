//! Lengths either side of every threshold. Rather than list the thresholds, which tuning moves,
//! this tries all short lengths and the neighbourhood of every round number.

use pcdp::{Comm, Result, Sum, Threading};

use crate::suite::{Check, between_ends, jobs, pattern, run};

/// Every length up to `dense`; then those within one of 2ⁿ and 1.5 × 2ⁿ, and of these less a
/// header of up to 64 bytes.
fn lengths(dense: usize, longest: usize) -> impl Iterator<Item = usize> {
    let round = (7..).flat_map(|n| [1 << n, 3 << (n - 1)]).take_while(move |&len| len <= longest);
    let edges = round.flat_map(|len| {
        let headers = if len <= 1 << 20 { 0..=64 } else { 0..=0 };
        headers.step_by(8).map(move |header| len - header)
    });
    (0..=dense).chain(edges.flat_map(|edge| [edge - 1, edge, edge + 1]))
}

#[test]
fn messages_of_every_length_arrive_intact() {
    let checks: &[Check] = checks![blocking_sends, sends_that_arrive_early_or_late];
    run(jobs(2), Threading::Funneled, checks);
    run(jobs(2).map(|job| job.flags(["--strict"])), Threading::Funneled, checks);
}

#[test]
fn collectives_of_every_length_are_right() {
    run([2, 3].into_iter().flat_map(jobs), Threading::Funneled, checks![broadcasts, sums]);
}

fn blocking_sends(world: &Comm) -> Result<()> {
    // The start of the last is written past the caches.
    for len in lengths(1_100, 4 << 20).chain([(20 << 20) + 1]) {
        let there = |to| {
            world.send(&pattern(len, len), to, 0)?;
            assert!(world.recv_vec::<u8>(to, 0)?.0 == pattern(len, len), "{len} bytes");
            Ok(())
        };
        between_ends(world, there, |from| {
            let mut buffer = vec![0xEE_u8; len + 1];
            assert_eq!((world.recv(&mut buffer, from, 0)?.count, buffer[len]), (len, 0xEE));
            world.send_eager(&buffer[..len], from, 0)
        })?;
    }
    Ok(())
}

fn sends_that_arrive_early_or_late(world: &Comm) -> Result<()> {
    let other = 1 - world.rank();
    for len in lengths(300, 4 << 20) {
        let posted_before = world.irecv(vec![0_u8; len], other, 1)?;
        let early = world.isend(pattern(len, 0), other, 0)?;
        world.probe(other, 0)?;
        let late = world.isend(pattern(len, 1), other, 1)?;
        let posted_after = world.irecv(vec![0_u8; len], other, 0)?;
        let done = pcdp::wait_all([early, posted_after, late, posted_before])?;
        assert!(done[0].0 == done[1].0 && done[2].0 == done[3].0, "{len} bytes");
    }
    Ok(())
}

fn broadcasts(world: &Comm) -> Result<()> {
    for len in lengths(130, 2 << 20) {
        let (root, mut bytes) = (len % world.size(), pattern(len, world.rank()));
        world.bcast(&mut bytes, root)?;
        assert!(bytes == pattern(len, root), "{len} bytes");
    }
    Ok(())
}

fn sums(world: &Comm) -> Result<()> {
    let mut counts: Vec<usize> = lengths(130, 1 << 20).map(|len| len.div_ceil(8)).collect();
    counts.retain(|count| *count < 2_000 || (count - 1..=count + 1).any(usize::is_power_of_two));
    counts.sort_unstable();
    counts.dedup();
    let mine: Vec<usize> = (0..counts[counts.len() - 1]).collect();
    let expected: Vec<usize> = mine.iter().map(|value| value * world.size()).collect();
    for count in counts {
        let (root, mut total) = (count % world.size(), vec![0; count]);
        world.reduce(&mine[..count], &mut total, Sum, root)?;
        assert!(world.rank() != root || total == expected[..count], "{count} elements");
        let mut total = vec![0; count];
        world.allreduce(&mine[..count], &mut total, Sum)?;
        assert!(total == expected[..count], "{count} elements");
    }
    Ok(())
}
