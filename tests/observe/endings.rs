//! Jobs that end badly still leave their records, and one that is asked what it waits for goes on.

use std::ffi::OsStr;
use std::io::Write;
use std::process::Command;
use std::thread::{park, sleep};

use nix::sys::signal::{SIGINT, SIGKILL, SIGQUIT, Signal, kill, raise};
use nix::unistd::getppid;
use pcdp::Comm;
use pcdp_test_support::{Job, RankResult, Running, wrapped};

use crate::DAWDLE;
use crate::trace::{Trace, traced};

/// Rank 0 waits for rank 1, which does `instead` of sending.
fn stood_up(instead: impl FnOnce(&Comm) -> RankResult) -> RankResult {
    let world = pcdp::init()?;
    let _region = world.region("doomed");
    if world.rank() == 0 {
        return Ok(world.sendrecv(&0_u8, 1, 0, &mut 0_u8, 1, 9).map(drop)?);
    }
    world.recv(&mut 0_u8, 0, 0)?;
    instead(&world)
}

fn assert_ends_at_the_blocked_call(trace: &Trace, ending: &str) {
    assert_eq!(trace.unfinished(0), ["doomed", "sendrecv"]);
    assert_eq!(trace.unfinished(1)[0], "doomed");
    assert_eq!(trace.arrows_in_words(), ["0 sendrecv -> 1 recv, tag 0"]);
    assert!(trace.json["otherData"]["ending"].as_str().unwrap().contains(ending));
}

#[test]
fn a_deadlock_ends_at_the_blocked_calls() {
    let job = Job::new(2).flags(["--stats"]);
    let (outcome, trace) = traced(job, || stood_up(|world| Ok(world.send(&0_u8, 0, 8)?)));
    assert!(outcome.exits(125).says("2 ranks ran").stderr.starts_with("pcdprun: deadlock"));
    assert_ends_at_the_blocked_call(&trace, "deadlock");
    assert_eq!(trace.unfinished(1), ["doomed", "send"]);
    assert_eq!(trace.of(0)[1].args["waited_for"], 1);
}

#[test]
fn a_time_out_ends_at_the_blocked_call() {
    let job = Job::new(2).flags(["--timeout", "2", "--stats"]);
    let (outcome, trace) = traced(job, || {
        stood_up(|_| {
            loop {
                park()
            }
        })
    });
    outcome.exits(124).says("the waiting goes back to rank 1");
    assert_ends_at_the_blocked_call(&trace, "timed out");
}

#[test]
fn a_rank_that_is_killed_leaves_its_records() {
    let (outcome, trace) = traced(Job::new(2), || stood_up(|_| Ok(raise(SIGKILL)?)));
    outcome.exits(137);
    assert_ends_at_the_blocked_call(&trace, "rank 1 was killed by SIGKILL");
}

#[test]
fn a_rank_that_crashes_leaves_its_records() {
    // Rust's own handler returns from the first.
    let crash = |_: &Comm| Ok((0..2).try_for_each(|_| raise(Signal::SIGSEGV))?);
    let (outcome, trace) = traced(Job::new(2), || stood_up(crash));
    outcome.exits(139);
    assert_ends_at_the_blocked_call(&trace, "SIGSEGV");
}

#[test]
fn a_lost_host_is_named_and_the_others_keep_their_records() {
    // A name with a user is never looked up.
    let ssh = r#"sh -c 'shift; exec sh -c "$*"' ssh"#;
    let job = Job::new(2).flags(["--host", "u@a,u@b", "--ssh", ssh, "--stats"]);
    let kill_shard = |_: &Comm| {
        kill(getppid(), SIGKILL)?;
        loop {
            park();
        }
    };
    let (outcome, trace) = traced(job, || stood_up(kill_shard));
    outcome.exits(1).says("the agent on u@b was killed").says("nothing is recorded of rank 1");
    assert_eq!(trace.unfinished(0), ["doomed", "sendrecv"]);
}

#[test]
fn an_interrupted_job_leaves_its_trace() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let job = Job::new(2).flags([OsStr::new("--stats"), "--trace".as_ref(), file.path().as_ref()]);
    let idle = |_: &Comm| {
        println!("ready");
        loop {
            sleep(DAWDLE);
        }
    };
    let interrupt = |command: &mut Command| {
        let mut running = Running::start(command);
        running.line();
        running.signal(SIGINT);
        running.finish()
    };
    job.drive(|| stood_up(idle), interrupt).exits(130).says("2 ranks ran");
    assert_ends_at_the_blocked_call(&Trace::read(file.path()), "SIGINT");
}

#[test]
fn sigquit_shows_who_waits_for_what_and_the_job_goes_on() {
    let send_when_told = |world: &Comm| {
        println!("ready");
        std::io::stdin().read_line(&mut String::new())?;
        Ok(world.send(&0_u8, 1, 9)?)
    };
    let rank = || {
        let world = pcdp::init()?;
        if world.rank() == 0 {
            send_when_told(&world)
        } else {
            Ok(world.recv(&mut 0_u8, 0, 9).map(drop)?)
        }
    };
    let ask = |command: &mut Command| {
        let mut merged = wrapped(["sh", "-c", r#"exec "$0" "$@" 2>&1"#], command);
        let mut running = Running::start(&mut merged);
        running.until("ready\n");
        loop {
            running.signal(SIGQUIT);
            running.until("pcdprun: who is waiting for what\n");
            if running.line().contains("rank 1  recv(from 0, tag 9) at tests/observe/endings.rs:") {
                break;
            }
        }
        writeln!(running.stdin()).unwrap();
        running.finish()
    };
    let outcome = Job::new(2).drive(rank, ask).success();
    assert!(outcome.stdout.contains("rank 0  running, outside the library"), "{outcome}");
}
