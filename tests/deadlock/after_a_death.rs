//! Under `--keep-going`: what is a deadlock among the survivors, and what is not.

use std::thread::sleep;

use nix::sys::signal::{Signal, raise};
use pcdp::{ANY, Comm, Error, Result, Sum};
use pcdp_test_support::{Job, Outcome, TRANSPORTS};

use crate::{A_WHILE, DEADLOCK};

const VICTIM: usize = 3;
const KILLED: &str = "pcdprun: rank 3 was killed by SIGKILL\n";
/// So many numbers are too many to buffer, on any transport.
const LARGE: usize = 300_000;

/// On each transport, runs four ranks of which the last is killed once it has talked to all.
/// The others go on to `survive` at once, whether or not they have heard.
#[track_caller]
fn survivors(survive: impl Fn(&Comm) -> Result<()>) -> [Outcome; 3] {
    TRANSPORTS.map(|transport| {
        Job::new(VICTIM + 1).transport(transport).flags(["--keep-going"]).run(|| {
            let world = pcdp::init()?;
            if world.rank() == VICTIM {
                (0..VICTIM).try_for_each(|rank| world.send(&0_u8, rank, 0))?;
                raise(Signal::SIGKILL)?;
            }
            world.recv(&mut 0_u8, VICTIM, 0)?;
            Ok(survive(&world)?)
        })
    })
}

#[track_caller]
fn tells_of_the_death<T>(outcome: Result<T>) {
    let outcome = outcome.map(drop);
    assert!(matches!(outcome, Err(Error::RankFailed { rank: VICTIM, .. })), "{outcome:?}");
}

fn large_sum(comm: &Comm) -> Result<()> {
    comm.allreduce(&vec![1_u64; LARGE], &mut vec![0; LARGE], Sum)
}

/// The failed collective leaves half-sent messages behind, which must not look as if in flight.
#[test]
fn a_cycle_after_a_failed_collective_is_named_with_its_line() {
    let line = line!() + 3;
    let outcomes = survivors(|world| {
        tells_of_the_death(large_sum(world));
        world.recv(&mut 0_u8, (world.rank() + 1) % VICTIM, 5).map(drop)
    });
    for outcome in outcomes {
        (outcome.exits(DEADLOCK))
            .says("cycle: 0 -> 1 -> 2 -> 0")
            .says(&format!("{}:{line}\n", file!()))
            .says("rank 3  has died");
    }
}

#[test]
fn a_survivor_that_skips_a_large_collective_after_shrink_is_named() {
    let outcomes = survivors(|world| match world.shrink()? {
        left if left.rank() == 1 => left.recv(&mut 0_u8, 0, 0).map(drop),
        left => large_sum(&left),
    });
    for outcome in outcomes {
        outcome.exits(DEADLOCK).says("missing: rank 1 has not called the allreduce");
    }
}

#[test]
fn wildcards_that_have_been_told_of_the_death_deadlock() {
    let outcomes = survivors(|world| {
        tells_of_the_death(world.recv(&mut 0_u8, ANY, 5));
        world.recv(&mut 0_u8, ANY, 5).map(drop)
    });
    for outcome in outcomes {
        outcome.exits(DEADLOCK).says("ranks 0-2  recv(from ANY, tag 5)");
    }
}

/// Such a rank has said goodbye, with counts of frames that its peers must still match.
#[test]
fn a_cycle_is_found_after_a_rank_has_failed_with_messages_under_way() {
    for transport in TRANSPORTS {
        let outcome = Job::new(3).transport(transport).flags(["--keep-going"]).run(|| {
            let world = pcdp::init()?;
            if world.rank() == 2 {
                (0..200).try_for_each(|n| world.send_eager(&[0_u8; 20_000], n % 2, 0))?;
                return Err("out of paper".into());
            }
            Ok(world.recv(&mut 0_u8, 1 - world.rank(), 5).map(drop)?)
        });
        outcome.exits(DEADLOCK).says("cycle: 0 -> 1 -> 0").says("rank 2  has died");
    }
}

#[test]
fn a_survivor_that_is_slow_before_shrink_and_after_it_is_waited_for() {
    let outcomes = survivors(|world| {
        let lag = |slow| sleep(A_WHILE / 2 * u32::from(world.rank() == slow));
        lag(0);
        tells_of_the_death(large_sum(world));
        lag(1);
        let left = world.shrink()?;
        lag(2);
        large_sum(&left)
    });
    for outcome in outcomes {
        assert_eq!(outcome.success().stderr, KILLED);
    }
}

/// One survivor is in `shrink`, and another is stuck only for as long as the third is slow.
#[test]
fn a_wait_for_a_slow_survivor_is_not_interrupted_for_one_in_shrink() {
    let outcomes = survivors(|world| {
        if world.rank() == 1 {
            world.recv(&mut 0_u8, 2, 0)?;
        } else if world.rank() == 2 {
            sleep(A_WHILE);
            world.send(&0_u8, 1, 0)?;
        }
        world.shrink()?.barrier()
    });
    for outcome in outcomes {
        assert_eq!(outcome.success().stderr, KILLED);
    }
}

/// Their last reports say that they wait for a rank which can now release nobody.
#[test]
fn ranks_that_have_reported_a_wait_for_the_victim_are_released_by_its_death() {
    let outcome = Job::new(VICTIM + 1).flags(["--keep-going"]).run(|| {
        let world = pcdp::init()?;
        if world.rank() == VICTIM {
            sleep(A_WHILE / 2);
            raise(Signal::SIGKILL)?;
        }
        tells_of_the_death(large_sum(&world));
        sleep(A_WHILE);
        Ok(())
    });
    assert_eq!(outcome.success().stderr, KILLED);
}

/// Ranks 0 and 1 wait for each other, and neither waits for rank 2.
#[test]
fn a_cycle_is_a_deadlock_though_another_survivor_is_in_shrink() {
    let outcomes = survivors(|world| match world.shrink()? {
        left if left.rank() == 2 => left.shrink().map(drop),
        left => left.send(&0_u8, 1 - left.rank(), 0),
    });
    for outcome in outcomes {
        outcome.exits(DEADLOCK).says("cycle: 0 -> 1 -> 0");
    }
}

/// Rank 1 waits for rank 0, which is in `shrink`, and rank 2 polls until rank 1 has been released.
#[test]
fn a_wait_for_a_rank_in_shrink_ends_while_another_member_runs() {
    let outcome = Job::new(VICTIM + 1).flags(["--keep-going", "--timeout", "5"]).run(|| {
        let world = pcdp::init()?;
        match world.rank() {
            VICTIM => raise(Signal::SIGKILL)?,
            1 => {
                tells_of_the_death(world.recv(&mut 0_u8, 0, 0));
                world.send(&0_u8, 2, 0)?;
            }
            2 => {
                let request = world.irecv(0_u8, 1, 0)?;
                while !request.test() {
                    sleep(A_WHILE / 100);
                }
                request.wait()?;
            }
            _ => {}
        }
        Ok(world.shrink()?.barrier()?)
    });
    assert_eq!(outcome.success().stderr, KILLED);
}
