//! `--keep-going`: what calls return when a rank dies, `shrink`, and the job's exit status.

use std::time::Duration;

use nix::sys::mman::{ProtFlags, mprotect};
use nix::sys::signal::{Signal, raise};
use pcdp::{ANY, Comm, Error, Sum};
use pcdp_test_support::{Job, Outcome, TRANSPORTS};

pub fn job(ranks: usize) -> Job {
    Job::new(ranks).flags(["--keep-going"])
}

/// Checks that the job has succeeded, and that no rank has failed but by being killed. The job
/// would make up for one whose assertion had failed, as for any other.
#[track_caller]
pub fn survived(outcome: Outcome) -> Outcome {
    assert!(
        outcome.stderr.lines().all(|line| line.contains("was killed by")),
        "{}",
        outcome.stderr
    );
    outcome.success()
}

pub fn die() -> ! {
    raise(Signal::SIGKILL).unwrap();
    unreachable!("SIGKILL cannot be caught")
}

/// Kills this rank at a seeded moment, whatever it is doing then.
pub fn die_within(longest: Duration, seed: u64) {
    let delay = longest.mul_f64(fastrand::Rng::with_seed(seed).f64());
    std::thread::spawn(move || {
        std::thread::sleep(delay);
        die()
    });
}

#[track_caller]
fn dead_rank<T>(outcome: pcdp::Result<T>) -> usize {
    match outcome {
        Err(Error::RankFailed { rank, fault, .. }) => {
            assert!(fault.place.contains("keep_going.rs"), "{fault}");
            rank
        }
        other => panic!("this has not failed for a death: {:?}", other.map(drop)),
    }
}

#[test]
fn calls_that_involve_a_dead_rank_fail_and_the_others_work() {
    for transport in TRANSPORTS {
        let outcome = job(3).transport(transport).run(|| {
            let world = pcdp::init()?;
            if world.rank() == 2 {
                world.recv(&mut 0_u8, 0, 0)?;
                world.send_eager(&7_u8, 0, 1)?;
                world.probe(0, 3)?;
                die();
            } else if world.rank() == 0 {
                world.send(&0_u8, 2, 0)?;
                let posted = [world.irecv(0_u8, 2, 2)?, world.irecv(0, ANY, 2)?];
                let spared = world.irecv(0_u8, ANY, 2)?;
                let large = world.isend(vec![0_u8; 4 << 20], 2, 3)?;
                assert_eq!(dead_rank(large.wait()), 2);
                assert_eq!(posted.map(|request| dead_rank(request.wait())), [2, 2]);

                assert_eq!(world.recv_vec::<u8>(2, 1)?.0, [7]);
                assert_eq!(dead_rank(world.recv(&mut 0_u8, 2, 1)), 2);
                assert_eq!(dead_rank(world.send_eager(&0_u8, 2, 0)), 2);
                assert_eq!(dead_rank(world.send_obj("text", 2, 0)), 2);
                assert_eq!(dead_rank(world.sendrecv(&0_u8, 2, 0, &mut 0_u8, 2, 0)), 2);
                assert_eq!(dead_rank(world.hand_over(world.shared_vec::<u8>(9)?, 2, 0)), 2);
                assert_eq!(dead_rank(world.iprobe(2, ANY)), 2);
                let polled = world.irecv(0_u8, 2, 0)?;
                assert!(polled.test());
                assert_eq!(dead_rank(polled.wait()), 2);
                world.send(&1_u8, 1, 0)?;
                assert_eq!(spared.wait()?.0, 9);
            } else {
                assert_eq!(dead_rank(world.probe(2, 0)), 2);
                assert_eq!(dead_rank(world.probe(ANY, 5)), 2);
                assert_eq!(world.recv(&mut 0_u8, ANY, 0)?.source, 0);
                world.send(&9_u8, 0, 2)?;
            }
            Ok(())
        });
        assert_eq!(outcome.success().stderr, "pcdprun: rank 2 was killed by SIGKILL\n");
    }
}

#[test]
fn a_collective_fails_on_every_survivor_though_few_talk_to_the_dead_rank() {
    let collectives: [fn(&Comm) -> pcdp::Result<()>; 5] = [
        |comm| comm.barrier(),
        |comm| comm.ibarrier()?.wait().map(drop),
        |comm| comm.bcast(&mut [0_u8; 8], 1),
        |comm| comm.allreduce(&vec![1.0; 200_000], &mut vec![0.0; 200_000], Sum),
        |comm| comm.alltoall(&vec![0_u8; 5 << 20]).map(drop),
    ];
    for (index, collective) in collectives.into_iter().enumerate() {
        let outcome = job(6).transport(TRANSPORTS[index % 3]).run(|| {
            let world = pcdp::init()?;
            let Some(comm) = world.split(Some(0).filter(|_| world.rank() > 0), 0)? else {
                world.send(&0_u8, 2, 0)?;
                assert_eq!(world.shrink()?.size(), 5);
                return Ok(());
            };
            (0..3).try_for_each(|_| comm.barrier())?;
            if comm.rank() == 1 {
                world.recv(&mut 0_u8, 0, 0)?;
                (0..4).try_for_each(|_| comm.recv(&mut 0_u8, ANY, 0).map(drop))?;
                die();
            }
            comm.send_eager(&0_u8, 1, 0)?;
            assert_eq!(dead_rank(collective(&comm)), 1);
            assert_eq!(dead_rank(comm.bcast(&mut 0_u8, 0)), 1);
            let left = comm.shrink()?;
            assert_eq!(left.allgather(&world.rank())?, [1, 3, 4, 5]);
            assert_eq!(world.shrink()?.size(), 5);
            Ok(())
        });
        survived(outcome);
    }
}

#[test]
fn survivors_agree_whenever_ranks_die() {
    for seed in 0..9 {
        let outcome = job(6).transport(TRANSPORTS[seed as usize % 3]).run(|| {
            let world = pcdp::init()?;
            if world.rank() % 2 == 0 {
                die_within(Duration::from_millis(30), seed * 6 + world.rank() as u64);
            }
            let (mut comm, mut history) = (world.clone(), Vec::new());
            while comm.size() > 3 {
                match comm.allreduce(&[1; 3000], &mut [0; 3000], Sum) {
                    Ok(()) | Err(Error::RankFailed { .. }) => comm = comm.shrink()?,
                    Err(error) => return Err(error.into()),
                }
                history.push(comm.size());
            }
            assert_eq!(comm.allgather(&world.rank())?, [1, 3, 5]);
            assert_eq!(comm.allgather_obj(&history)?, vec![history; 3]);
            Ok(())
        });
        survived(outcome);
    }
}

#[test]
fn a_rank_that_waits_for_one_in_shrink_is_told_to_follow() {
    let outcome = job(4).run(|| {
        let world = pcdp::init()?;
        match world.rank() {
            0 => die(),
            3 => assert_eq!(dead_rank(world.probe(2, 0)), 0),
            rank => assert_eq!(dead_rank(world.recv(&mut 0_u8, rank - 1, 0)), 0),
        }
        assert_eq!(world.shrink()?.allreduce_value(world.rank(), Sum)?, 6);
        Ok(())
    });
    survived(outcome);
}

#[test]
fn a_rank_killed_while_it_writes_leaves_only_whole_messages() {
    for seed in 0..9 {
        let outcome = job(2).transport(["auto", "auto", "tcp"][seed as usize % 3]).run(|| {
            let world = pcdp::init()?;
            let length = [3000, 30_000, 600_000][seed as usize / 3];
            world.barrier()?;
            if world.rank() == 1 {
                die_within(Duration::from_millis(20), seed);
                (0_u64..).try_for_each(|n| world.send_eager(&vec![n; length], 0, 0))?;
            }
            let mut buffer = vec![0_u64; length];
            let mut next =
                |n| world.recv(&mut buffer, 1, 0).map(|_| assert!(buffer == vec![n; length]));
            assert_eq!(dead_rank((0..).try_for_each(&mut next)), 1);
            Ok(())
        });
        survived(outcome);
    }
}

#[test]
#[allow(unsafe_code)]
fn a_rank_that_dies_halfway_through_a_frame_leaves_none_of_it() {
    #[repr(align(65536))]
    struct Pages([u8; 3 << 16]);

    let outcome = job(2).run(|| {
        let world = pcdp::init()?;
        if world.rank() == 1 {
            let mut pages = Box::new(Pages([1; _]));
            let last = std::ptr::NonNull::from(&mut pages.0[2 << 16..]).cast();
            // SAFETY: the pages are this rank's own, and reading them is meant to end it.
            unsafe { mprotect(last, 1 << 16, ProtFlags::PROT_NONE) }?;
            world.recv(&mut 0_u8, 0, 0)?;
            world.send_eager(&pages.0[5000..], 0, 0)?;
        }
        let request = world.irecv(vec![0_u8; 3 << 16], 1, 0)?;
        world.send(&0_u8, 1, 0)?;
        assert_eq!(dead_rank(request.wait()), 1);
        Ok(())
    });
    survived(outcome).says("rank 1 was killed by SIGSEGV");
}

#[test]
fn a_rank_may_die_before_any_has_joined() {
    let outcome = job(2).run(|| {
        if std::env::var("PCDP_RANK")? == "1" {
            std::process::exit(3);
        }
        assert_eq!(dead_rank(pcdp::init()?.send(&0_u8, 1, 0)), 1);
        Ok(())
    });
    outcome.success().says("rank 1 exited with status 3");
}

#[test]
fn the_job_fails_unless_it_has_made_up_for_each_death() {
    let ends = |rank_0, rank_1| {
        job(2).run(move || match pcdp::init()?.rank() {
            0 => std::process::exit(rank_0),
            _ if rank_1 == 137 => die(),
            _ => std::process::exit(rank_1),
        })
    };
    ends(0, 137).success();
    ends(0, 4).exits(4).says("the job has failed: rank 1 exited with status 4");
    ends(5, 0).exits(5);

    let passed_on = job(2).run(|| match pcdp::init()? {
        world if world.rank() == 1 => die(),
        world => Ok(world.barrier()?),
    });
    passed_on.exits(137).says("rank 0, barrier at").says("rank 1 has died");
    job(2).run(|| pcdp::init()?.abort(6)).exits(6);
}

#[test]
fn a_deadlock_among_the_survivors_is_still_reported() {
    let outcome = job(3).run(|| match pcdp::init()? {
        world if world.rank() == 2 => die(),
        world => Ok(world.shrink()?.send(&0_u8, 1 - world.rank(), 0)?),
    });
    outcome.exits(125).says("pcdprun: deadlock").says("has died");

    let skipped = job(2).run(|| match pcdp::init()? {
        world if world.rank() == 0 => Ok(world.shrink().map(drop)?),
        world => Ok(world.send(&0_u8, 0, 0)?),
    });
    skipped.exits(125).says("shrink at tests/patterns/keep_going.rs");
}
