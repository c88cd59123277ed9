//! Many jobs: in a row, at once, and with a rank killed.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use nix::sys::signal::{Signal, kill};
use pcdp::Sum;
use pcdp_test_support::processes::{is_gone, parent_of, pid};
use pcdp_test_support::{Job, Outcome, RankResult, Running, TRANSPORTS};

const RANKS: usize = 4;

fn exchange(world: &pcdp::Comm, length: usize) -> RankResult {
    let (to, from) = ((world.rank() + 1) % RANKS, (world.rank() + RANKS - 1) % RANKS);
    let mut received = vec![0; length];
    world.sendrecv(&vec![world.rank(); length], to, 0, &mut received, from, 0)?;
    assert!(received == vec![from; length]);
    assert_eq!(world.allreduce_value(1, Sum)?, RANKS);
    Ok(())
}

/// Runs `rounds` times `at_once` short jobs, each of which must succeed in silence.
fn repeat(rounds: usize, at_once: usize) {
    let driver = |launcher: &mut Command| {
        let (start, mut outcomes) = (Instant::now(), Vec::new());
        for _ in 0..rounds {
            let jobs: Vec<_> = (0..at_once).map(|_| Running::start(launcher)).collect();
            outcomes.extend(jobs.into_iter().map(|job| job.finish().success()));
        }
        println!("{} jobs, {at_once} at once: {:.1?}", outcomes.len(), start.elapsed());
        outcomes.into_iter().max_by_key(|outcome| outcome.stderr.len()).unwrap()
    };
    let noisiest = Job::new(RANKS).drive(|| exchange(&pcdp::init()?, 1000), driver);
    assert!(noisiest.stderr.is_empty(), "{noisiest}");
}

#[test]
fn jobs_at_once_do_not_disturb_each_other() {
    repeat(2, 20);
}

#[test]
#[ignore = "takes up to a minute"]
fn a_thousand_jobs_in_a_row() {
    repeat(1000, 1);
}

/// Says who it is before `init`, so that the kill can fall while the job starts.
fn talk_for_ever() -> RankResult {
    println!("{} {}", env::var(pcdp_protocol::env::RANK)?, std::process::id());
    let world = pcdp::init()?;
    (0..20).cycle().try_for_each(|bits| exchange(&world, 1 << bits >> 3))
}

fn kill_a_rank(launcher: &mut Command, random: &mut fastrand::Rng) -> (Outcome, Duration) {
    let mut job = Running::start(launcher);
    let line = (0..random.usize(1..=RANKS)).map(|_| job.line()).last().unwrap();
    let (rank, victim) = line.split_once(' ').unwrap();
    let parent = parent_of(pid(victim));
    thread::sleep(Duration::from_micros(random.u64(..30_000) >> random.u32(..6)));
    kill(pid(victim), Signal::SIGKILL).unwrap();
    let killed = Instant::now();
    let outcome = job.finish().exits(137).says(&format!("rank {rank} was killed by SIGKILL"));
    let took = killed.elapsed();
    let ranks = outcome.stdout.lines().filter_map(|line| Some(pid(line.split_once(' ')?.1)));
    assert!(ranks.chain([parent]).all(is_gone), "a process outlived its launcher: {outcome}");
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    (outcome, took)
}

fn kill_ranks(jobs: usize) {
    for (seed, transport) in (0..).zip(TRANSPORTS) {
        Job::new(RANKS).transport(transport).drive(talk_for_ever, |launcher| {
            let (mut random, files) =
                (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
            launcher.env("TMPDIR", files.path()).current_dir(files.path());
            let endings = (0..jobs).map(|_| kill_a_rank(launcher, &mut random));
            let (outcome, slowest) = endings.max_by_key(|(_, took)| *took).unwrap();
            println!("{transport}: {jobs} jobs, each over within {slowest:.1?} of the kill");
            assert_eq!(fs::read_dir(files.path()).unwrap().count(), 0);
            outcome
        });
    }
}

#[test]
fn a_rank_killed_at_any_moment_is_named_and_nothing_is_left() {
    kill_ranks(5);
}

#[test]
#[ignore = "takes about a minute"]
fn five_hundred_jobs_with_a_rank_killed() {
    kill_ranks(167);
}
