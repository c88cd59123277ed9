//! Seeded random programs, whose verdicts and results must be the model's.
//!
//! `PCDP_SEEDS=0..10000` runs those programs in each test, and `--nocapture` shows the tallies.

use std::collections::BTreeSet;
use std::env;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use pcdp::Error;
use pcdp::testing::Job;
use pcdp_test_support::{Outcome, TRANSPORTS, run};

use crate::THREADING;
use crate::model::endings;
use crate::program::{LARGE, Program, execute, generate, words};

/// Checks the programs on several threads, so that their ranks compete for the cores. `check`
/// says whether its program deadlocked.
fn for_each_program(default: u64, check: impl Fn(u64, &Program) -> bool + Sync) {
    let seeds = env::var("PCDP_SEEDS").unwrap_or(format!("0..{default}"));
    let (first, end) = seeds.split_once("..").expect("PCDP_SEEDS is a range, such as 0..100");
    let (first, end): (u64, u64) = (first.parse().unwrap(), end.parse().unwrap());
    let (next, deadlocked) = (AtomicU64::new(first), AtomicU64::new(0));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let seeds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                for seed in seeds.take_while(|&seed| seed < end) {
                    deadlocked.fetch_add(check(seed, &generate(seed)).into(), Relaxed);
                }
            });
        }
    });
    let (count, deadlocked) = (end - first, deadlocked.into_inner());
    println!("{count} programs agreed with the model, and {deadlocked} of them deadlocked");
    let mixed = (count / 5..count * 4 / 5).contains(&deadlocked);
    assert!(mixed || count < 50, "both verdicts must be common");
}

#[test]
fn threads_deadlock_exactly_when_the_model_does() {
    for_each_program(1000, |seed, program| {
        let buffered = seed % 2 == 0;
        let model = endings(program, buffered && words(seed) < LARGE);
        let job = Job::new(program.len()).strict(!buffered);
        let result =
            job.run(|world| execute(program, &world, words(seed), Duration::from_millis(5)));
        let agrees = match &result {
            Ok(seen) => model.finishes.contains(seen),
            Err(Error::Deadlock(deadlock)) => model.allows(&deadlock.ranks()),
            Err(_) => false,
        };
        assert!(agrees, "seed {seed}: {program:?}\ngave {result:?}\nbut allows {model:?}");
        result.is_err()
    });
}

#[test]
fn exploration_reaches_every_ending_of_the_model_and_no_other() {
    for_each_program(400, |seed, program| {
        let models = [true, false].map(|buffered| endings(program, buffered));
        let job = Job::new(program.len()).strict(false).budget(usize::MAX);
        let result = job.explore(|world| execute(program, &world, 1, Duration::ZERO));
        let agrees = match &result {
            Ok(explored) => {
                let finishes: BTreeSet<_> = models.iter().flat_map(|it| &it.finishes).collect();
                explored.coverage.complete
                    && models.iter().all(|model| model.deadlocks.is_empty())
                    && finishes == explored.results.iter().collect()
            }
            Err(failure) => matches!(&failure.error, Error::Deadlock(deadlock)
                if models.iter().any(|model| model.allows(&deadlock.ranks()))),
        };
        assert!(agrees, "seed {seed}: {program:?}\ngave {result:?}\nbut allows {models:?}");
        result.is_err()
    });
}

/// Each seed also picks a transport, a threading mode, and whether sends are buffered.
#[test]
fn processes_deadlock_exactly_when_the_model_does() {
    let rank = || {
        let seed: u64 = env::var("SEED")?.parse()?;
        let world = pcdp::init_with(THREADING[seed as usize / 6 % 3])?;
        let seen = execute(&generate(seed), &world, words(seed), Duration::from_millis(150))?;
        println!("{} {seen:?}", world.rank());
        Ok(())
    };
    let driver = |template: &mut Command| {
        let template = &*template;
        for_each_program(54, |seed, program| {
            let buffered = seed % 2 == 0;
            let mut command = Command::new(template.get_program());
            command.args(["-n", &program.len().to_string()]);
            command.args(["--transport", TRANSPORTS[seed as usize / 2 % 3]]);
            command.args((!buffered).then_some("--strict")).args(template.get_args().skip(2));
            command.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
            let outcome = run(command.env("SEED", seed.to_string()));

            let model = endings(program, buffered && words(seed) < LARGE);
            let printed = |seen: &Vec<_>| {
                let lines = seen.iter().enumerate().map(|(rank, it)| format!("{rank} {it:?}"));
                lines.eq(outcome.sorted_lines())
            };
            let agrees = match outcome.status {
                0 => model.finishes.iter().any(printed),
                125 => !model.deadlocks.is_empty(),
                _ => false,
            };
            assert!(agrees, "seed {seed}: {program:?}\ngave {outcome}\nbut allows {model:?}");
            outcome.status != 0
        });
        Outcome { status: 0, stdout: String::new(), stderr: String::new() }
    };
    pcdp_test_support::Job::new(1).drive(rank, driver);
}
