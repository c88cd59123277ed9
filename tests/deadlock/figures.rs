//! Measures the figures in `docs/deadlock.md` and `docs/testing.md`:
//!
//! `cargo test --release --test deadlock figures -- --ignored --nocapture --test-threads=1`

use std::time::{Duration, Instant, SystemTime};

use pcdp_test_support::{Job, Running, TRANSPORTS};

use crate::explore::manager;
use crate::{DEADLOCK, THREADING, count_ranks};

fn micros_now() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970").as_micros()
}

fn show(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let (median, worst) = (times[times.len() / 2], times[times.len() - 1]);
    println!("{what}: median {median:.1?}, worst {worst:.1?} of {}", times.len());
}

/// Each stuck rank prints the time just before it blocks in a ring. The launcher's exit stops the clock.
#[test]
#[ignore = "a measurement"]
fn from_the_last_rank_blocking_to_the_end_of_the_job() {
    let rings = [4, 64].into_iter().flat_map(|size| TRANSPORTS.map(|it| (size, size, it)));
    for (stuck, size, transport) in rings.chain([(2, 4, "auto"), (1024, 1024, "auto")]) {
        let mut times = Vec::new();
        for threading in THREADING.repeat(if size > 64 { 1 } else { 3 }) {
            let rank = || {
                let world = pcdp::init_with(threading)?;
                let _shared = world.share();
                world.barrier()?;
                while world.rank() >= stuck {
                    std::thread::sleep(Duration::from_secs(1));
                }
                println!("{}", micros_now());
                Ok(world.recv(&mut 0_u8, (world.rank() + 1) % stuck, 0).map(drop)?)
            };
            let outcome = Job::new(size).transport(transport).drive(rank, |command| {
                let outcome = Running::start(command).finish();
                let last: u128 = outcome.stdout.lines().flat_map(str::parse).max().unwrap();
                times.push(Duration::from_micros((micros_now() - last) as u64));
                outcome
            });
            outcome.exits(DEADLOCK);
        }
        if !times.is_empty() {
            show(&format!("{stuck} of {size} ranks over {transport}"), times);
        }
    }
}

#[test]
#[ignore = "a measurement"]
fn a_job_of_four_threads() {
    let time = |_| {
        let start = Instant::now();
        let sums = pcdp::testing::run(4, |world| count_ranks(&world));
        assert_eq!(sums.unwrap(), [4; 4]);
        start.elapsed()
    };
    show("4 ranks, one allreduce", (0..500).map(time).collect());
}

#[test]
#[ignore = "a measurement"]
fn explored_runs_a_second() {
    for size in [3, 5] {
        let (start, mut runs) = (Instant::now(), 0);
        while runs < 2000 {
            runs += pcdp::testing::Job::new(size).explore(manager).unwrap().coverage.runs;
        }
        let rate = runs as f64 / start.elapsed().as_secs_f64();
        println!("a manager and {} workers: {rate:.0} runs a second", size - 1);
    }
}
