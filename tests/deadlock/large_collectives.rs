//! Large collectives, which on one host wait at a board in shared memory for each of their segments.

use std::cell::Cell;
use std::thread::sleep;

use pcdp::{Comm, Result, Sum};
use pcdp_test_support::{Job, Outcome};

use crate::{A_WHILE, DEADLOCK};

/// Enough for every one of these collectives to take the board.
const RANKS: usize = 5;
/// So many numbers make several segments.
const LENGTH: usize = RANKS * 25_000;

type Collective = fn(&Comm, &mut [u64]) -> Result<()>;

const FIRST_LINE: u32 = line!() + 2;
const COLLECTIVES: [(&str, Collective); 5] = [
    ("bcast", |world, data| world.bcast(data, 0)),
    ("reduce", |world, data| world.reduce(data, &mut vec![0; LENGTH], Sum, 0)),
    ("allreduce", |world, data| world.allreduce(data, &mut vec![0; LENGTH], Sum)),
    ("allgather", |world, data| world.allgather(data).map(drop)),
    ("alltoall", |world, data| world.alltoall(data).map(drop)),
];

/// Runs a job whose ranks already have their board, which the first collectives do not.
#[track_caller]
fn seated(size: usize, rank: impl FnOnce(&Comm) -> Result<()>) -> Outcome {
    Job::new(size).run(|| {
        let world = pcdp::init()?;
        (0..2).try_for_each(|_| world.barrier())?;
        Ok(rank(&world)?)
    })
}

const SUM_LINE: u32 = line!() + 11;

/// An allreduce whose operator, on each rank, calls `halfway` once in a segment after the first.
fn sum_with(world: &Comm, halfway: impl Fn()) -> Result<()> {
    let (calls, mut sums) = (Cell::new(0), vec![0_u64; LENGTH]);
    let add = |left, right| {
        if calls.replace(calls.get() + 1) == LENGTH / 2 {
            halfway();
        }
        left + right
    };
    world.allreduce_with(&vec![1_u64; LENGTH], &mut sums, add)?;
    assert!(calls.get() > LENGTH / 2 && sums == vec![RANKS as u64; LENGTH]);
    Ok(())
}

#[test]
fn a_rank_that_waits_elsewhere_is_named_with_the_line_of_each_collective() {
    for (line, (name, collective)) in (FIRST_LINE..).zip(COLLECTIVES) {
        let outcome = seated(RANKS, |world| match world.rank() {
            3 => world.recv(&mut 0_u8, 0, 0).map(drop),
            _ => collective(world, &mut vec![0; LENGTH]),
        });
        (outcome.exits(DEADLOCK))
            .says("ranks 0-4 of 5 can never go on")
            .says(&format!("missing: rank 3 has not called the {name}"))
            .says(&format!("{}:{line}", file!()));
    }
}

#[test]
fn a_deadlock_between_two_segments_is_named_with_its_lines() {
    let line = line!() + 2;
    let outcome = seated(RANKS, |world| {
        let wait = || drop(world.recv(&mut 0_u8, Some(0).filter(|_| world.rank() == 3), 7));
        sum_with(world, wait)
    });
    (outcome.exits(DEADLOCK))
        .says("cycle: 0 -> 3 -> 0")
        .says(&format!("recv(from 0, tag 7) at {}:{line}\n", file!()))
        .says(&format!("{}:{SUM_LINE}", file!()));
}

#[test]
fn a_rank_that_exits_between_two_segments_is_the_cause() {
    let outcome = seated(RANKS, |world| {
        sum_with(world, || {
            if world.rank() == 3 {
                std::process::exit(0)
            }
        })
    });
    outcome.exits(DEADLOCK).says("wait for rank 3, which has finished");
}

/// A rank at a board names only the first few that are missing, and this one is not among them
/// when the first ranks report.
#[test]
fn the_last_of_many_late_ranks_is_found_to_be_stuck() {
    let outcome = seated(24, |world| {
        match world.rank() {
            0 => {}
            23 => drop(world.recv(&mut 0_u8, 0, 0)?),
            _ => sleep(A_WHILE / 2),
        }
        world.bcast(&mut vec![0_u64; LENGTH], 0)
    });
    outcome.exits(DEADLOCK).says("missing: rank 23 has not called the bcast");
}

/// The others report their waits each time, and then go on with no frame to show it.
#[test]
fn ranks_that_take_turns_at_being_late_are_not_deadlocked() {
    let outcome = seated(RANKS, |world| {
        for (late, (_, collective)) in COLLECTIVES.into_iter().enumerate() {
            sleep(A_WHILE / 2 * u32::from(world.rank() == late));
            collective(world, &mut vec![0; LENGTH])?;
        }
        Ok(())
    });
    assert_eq!(outcome.success().stderr, "");
}

#[test]
fn a_rank_that_is_slow_between_two_segments_is_not_deadlocked() {
    let outcome = seated(RANKS, |world| {
        [3, 0].into_iter().try_for_each(|slow| {
            sum_with(world, || sleep(A_WHILE * u32::from(world.rank() == slow)))
        })
    });
    assert_eq!(outcome.success().stderr, "");
}
