//! Ranks that look stuck for a long time, and are not.

use std::io::Write;
use std::thread::{self, sleep};
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pcdp::{Comm, Threading};
use pcdp_test_support::processes::{eventually, status_field};
use pcdp_test_support::{Job, RankResult, Running, TRANSPORTS};

use crate::A_WHILE;

/// Rank 1 waits for rank 0, which does `delay` first.
fn waited_for(delay: impl FnOnce(&Comm) -> RankResult) -> RankResult {
    let world = pcdp::init()?;
    if world.rank() == 0 {
        delay(&world)?;
    }
    Ok(world.barrier()?)
}

#[test]
fn a_rank_that_sleeps_and_then_computes_is_not_deadlocked() {
    let delay = |_: &Comm| {
        sleep(A_WHILE);
        let start = Instant::now();
        while start.elapsed() < A_WHILE {}
        Ok(())
    };
    Job::new(2).run(|| waited_for(delay)).success();
}

/// Each rank's last report says that it waits for the other, and no frame passes between them.
#[test]
fn ranks_that_take_turns_at_being_late_for_a_barrier_are_not_deadlocked() {
    let result = pcdp::testing::run(2, |world| {
        for turn in 0..20 {
            if turn % 2 == world.rank() {
                sleep(A_WHILE / 16);
            }
            world.barrier()?;
        }
        sleep(A_WHILE * 3 * world.rank() as u32);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn a_rank_that_reads_its_input_is_not_deadlocked() {
    let read = |_: &Comm| {
        println!("reading");
        Ok(std::io::stdin().read_line(&mut String::new()).map(drop)?)
    };
    let outcome = Job::new(2).drive(
        || waited_for(read),
        |command| {
            let mut job = Running::start(command);
            job.until("reading");
            sleep(A_WHILE);
            job.stdin().write_all(b"go\n").unwrap();
            job.finish()
        },
    );
    outcome.success();
}

/// Rank 1 reports that it waits for rank 0, and is stopped. Then rank 0 sends, and waits for it:
/// the two last reports form a cycle.
#[test]
fn a_rank_stopped_in_a_call_is_not_deadlocked() {
    for transport in TRANSPORTS {
        let outcome = Job::new(2).transport(transport).run(|| {
            let world = pcdp::init()?;
            let mut pid = std::process::id();
            world.bcast(&mut pid, 1)?;
            if world.rank() == 0 {
                let other = Pid::from_raw(pid as i32);
                sleep(A_WHILE / 4);
                kill(other, Signal::SIGSTOP)?;
                // Its threads run on until one of them has taken the signal.
                let is_stopped = |state: String| state.starts_with('T');
                eventually("it stopped", || status_field(other, "State").is_some_and(is_stopped));
                let resume = thread::spawn(move || {
                    sleep(A_WHILE);
                    kill(other, Signal::SIGCONT)
                });
                world.send(&0_u8, 1, 0)?;
                resume.join().unwrap()?;
            } else {
                world.recv(&mut 0_u8, 0, 0)?;
            }
            Ok(())
        });
        outcome.success();
    }
}

#[test]
fn a_rank_with_a_thread_that_will_send_later_is_not_deadlocked() {
    let delays: [fn(); 3] = [
        || sleep(A_WHILE),
        || thread::park_timeout(A_WHILE),
        || thread::spawn(|| sleep(A_WHILE)).join().unwrap(),
    ];
    for delay in delays {
        let outcome = Job::new(2).run(|| {
            let world = pcdp::init_with(Threading::Multiple)?;
            let (shared, partner) = (world.share()?, 1 - world.rank());
            let sender = thread::spawn(move || {
                delay();
                shared.send(&0_u8, partner, 0).unwrap();
            });
            world.recv(&mut 0_u8, partner, 0)?;
            sender.join().unwrap();
            Ok(())
        });
        outcome.success();
    }
}

#[test]
fn a_rank_that_fails_long_after_its_goodbye_is_the_cause_and_no_deadlock() {
    let outcome = Job::new(2).run(|| {
        let world = pcdp::init()?;
        if world.rank() == 1 {
            world.barrier()?;
        }
        drop(world);
        sleep(A_WHILE);
        std::process::exit(3)
    });
    assert!(!outcome.stderr.contains("deadlock"), "{outcome}");
    outcome.exits(3);
}

#[test]
fn a_rank_that_is_slow_to_call_init_is_waited_for() {
    let outcome = Job::new(2).run(|| {
        if std::env::var("PCDP_RANK")? == "0" {
            sleep(A_WHILE);
        }
        Ok(pcdp::init()?.barrier()?)
    });
    outcome.success();
}
