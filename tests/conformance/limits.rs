//! What a rank spends: memory under a flood, and processor time while it waits.

use std::thread;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::suite::{jobs, pattern};

/// The kilobytes that `/proc/self/status` gives for `field`.
fn kilobytes(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_flood_costs_bounded_memory_and_holds_back_no_later_message() {
    const MESSAGES: usize = 20_000;
    const EACH: usize = 8 << 10;
    for job in jobs(2) {
        let outcome = job.flags(["--buffer-limit", "4M"]).run(|| {
            let (world, payload) = (pcdp::init()?, pattern(EACH, 0));
            if world.rank() == 0 {
                return Ok(world.scope(|s| {
                    (0..MESSAGES).try_for_each(|_| s.isend(&payload, 1, 0).map(drop))?;
                    world.send(&1_u8, 1, 1)
                })?);
            }
            let before = kilobytes("RssAnon");
            world.recv(&mut 0_u8, 0, 1)?;
            let held = (kilobytes("RssAnon") - before) << 10;
            assert!(held < MESSAGES * EACH / 8, "{held} bytes");
            for _ in 0..MESSAGES {
                assert!(world.recv_vec::<u8>(0, 0)?.0 == payload);
            }
            Ok(())
        });
        outcome.success();
    }
}

#[test]
#[ignore = "slow unless built with --release"]
fn millions_of_unmatched_sends_all_arrive() {
    const MESSAGES: u32 = 2_000_000;
    for job in jobs(2) {
        let outcome = job.run(|| {
            let world = pcdp::init()?;
            if world.rank() == 0 {
                (0..MESSAGES).try_for_each(|n| world.isend(vec![n], 1, 0).map(drop))?;
                return Ok(world.send(&1_u8, 1, 1)?);
            }
            world.recv(&mut 0_u8, 0, 1)?;
            for n in 0..MESSAGES {
                assert_eq!(world.recv_vec::<u32>(0, 0)?.0, [n]);
            }
            Ok(())
        });
        outcome.success();
    }
}

/// Counts of context switches catch a rank that wakes on a timer, however cheaply.
#[test]
fn a_waiting_rank_uses_no_processor_and_little_memory() {
    const WAIT: Duration = Duration::from_millis(600);
    for job in jobs(3) {
        let outcome = job.run(|| {
            let world = pcdp::init()?;
            world.barrier()?;
            let spent = || {
                let usage = getrusage(UsageWho::RUSAGE_SELF).unwrap();
                let time = usage.user_time() + usage.system_time();
                (time.num_milliseconds(), usage.voluntary_context_switches())
            };
            let before = spent();
            // Rank 1 waits inside the library, and rank 2 outside it with a receive standing.
            let standing = world.irecv(vec![0_u8], (world.rank() == 2).then_some(0), 0)?;
            if world.rank() != 1 {
                thread::sleep(WAIT);
            }
            match world.rank() {
                0 => (1..3).try_for_each(|to| world.send(&1_u8, to, 0))?,
                1 => _ = world.recv(&mut 0_u8, 0, 0)?,
                _ => _ = standing.wait()?,
            }
            let (milliseconds, sleeps) = (spent().0 - before.0, spent().1 - before.1);
            assert!(milliseconds < 60 && sleeps < 100, "{milliseconds} ms, {sleeps} sleeps");
            assert!(kilobytes("RssAnon") < 5 << 10);
            Ok(())
        });
        outcome.success();
    }
}
