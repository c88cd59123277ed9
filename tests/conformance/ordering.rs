//! Order across the ways that data takes on a host: batons, ring slots, ring bytes and shuttles,
//! and boards that pass from one communicator to the next.

use fastrand::Rng;
use pcdp::{ANY, Comm, Result, Sum, Threading};

use crate::suite::{Check, jobs, pattern, run};

#[test]
fn mixed_traffic_keeps_its_order() {
    let checks: &[Check] =
        checks![bursts_of_mixed_sizes_go_both_ways, communicators_inherit_boards];
    run([1, 2, 3].into_iter().flat_map(jobs), Threading::Funneled, checks);
}

/// The lengths of the messages that one rank sends before it next receives. Short bursts pass the
/// batons and shuttles to and fro, and long ones use them up and fill the ring.
fn burst(script: &mut Rng) -> Vec<usize> {
    let count = match script.u8(..100) {
        0 => 400,
        1..20 => script.usize(..12),
        _ => script.usize(..3),
    };
    let length = |_| match script.u8(..20) {
        0 => script.usize(16 << 10..200 << 10),
        1..4 => script.usize(513..16 << 10),
        4..8 => script.usize(17..=512),
        _ => script.usize(..=16),
    };
    (0..count).map(length).collect()
}

/// Takes the next message, whatever its tag. Receives of each form take different paths.
fn receive(world: &Comm, from: usize, room: usize, form: u8) -> Result<(Vec<u8>, u32)> {
    let mut buffer = vec![0_u8; room];
    let status = match form {
        0 => return world.recv_vec(from, ANY).map(|(bytes, status)| (bytes, status.tag)),
        1 => world.recv(&mut buffer, ANY, ANY)?,
        2 => world.scope(|s| Ok(s.irecv(&mut buffer, from, ANY)?.wait()?.1))?,
        _ => world.recv(&mut buffer, from, ANY)?,
    };
    buffer.truncate(status.count);
    Ok((buffer, status.tag))
}

/// Ranks pair off, and one that is left over talks to itself.
fn bursts_of_mixed_sizes_go_both_ways(world: &Comm) -> Result<()> {
    let (me, other) = (world.rank(), (world.rank() ^ 1).min(world.size() - 1));
    let (mut sent, mut received) = (0, 0);
    for seed in 0..600 {
        let script_of = |rank: usize| Rng::with_seed(seed * 4 + rank as u64);
        for length in burst(&mut script_of(me)) {
            world.send_eager(&pattern(length, sent as usize), other, sent)?;
            sent += 1;
        }
        let mut script = script_of(other);
        for length in burst(&mut script) {
            let (bytes, tag) = receive(world, other, length + script.usize(..2), script.u8(..8))?;
            assert_eq!(tag, received, "seed {seed}");
            assert!(bytes == pattern(length, received as usize), "seed {seed}, {length} bytes");
            received += 1;
        }
    }
    Ok(())
}

/// Two ranks swap their entries and more do not, so each finds what the other kind has left, after
/// odd and even numbers of meetings.
fn communicators_inherit_boards(world: &Comm) -> Result<()> {
    let mut script = Rng::with_seed(1);
    for round in 0..60 {
        let members = script.usize(1..=world.size()).max(2).min(world.size());
        let team = world.split(Some(usize::from(world.rank() < members)), 0)?.unwrap();
        let size = team.size();
        for meeting in 0..script.usize(2..7) {
            let (count, base) = ([1, 5, 6, 100][script.usize(..4)], 10 * round + meeting);
            let mut total = vec![0; count];
            team.allreduce(&vec![base + team.rank(); count], &mut total, Sum)?;
            assert_eq!(total, vec![base * size + size * (size - 1) / 2; count], "round {round}");
        }
    }
    Ok(())
}
