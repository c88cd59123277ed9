//! The task farm and the other patterns under `--keep-going`, while ranks are killed.

use std::time::Duration;

use nix::sys::signal::{Signal, raise};
use pcdp::{Comm, Error};
use pcdp_patterns::{Actors, Failure, Farm, MapReduce, Pipeline, Topic, Topics};
use pcdp_test_support::{Outcome, TRANSPORTS};

use crate::keep_going::{die, die_within, job, survived};

const WARNING: &str = "no worker is left, so this rank runs items that may have killed one: ";

/// As [`survived`], but rank 0 may have warned of the items that it took over.
#[track_caller]
fn survived_alone(mut outcome: Outcome) -> Outcome {
    let others = outcome.stderr.split_inclusive('\n').filter(|line| !line.contains(WARNING));
    outcome.stderr = others.collect();
    survived(outcome)
}

#[test]
fn each_result_comes_once_whenever_workers_are_killed() {
    for seed in 0..12_u64 {
        let outcome = job(5).transport(TRANSPORTS[seed as usize / 4]).run(|| {
            let world = pcdp::init()?;
            if world.rank() % 2 == 1 {
                die_within(Duration::from_millis(40), seed * 5 + world.rank() as u64);
            }
            // Results of many frames keep a worker writing for much of its time.
            let (count, length) = if seed % 2 == 0 { (3000_u32, 1) } else { (60, 100_000) };
            let result = |n: u32| n.to_string().repeat(length);
            let halve = |n: u32, more: &mut Vec<u32>| {
                more.extend([2 * n, 2 * n + 1].into_iter().filter(|&child| child <= count));
                Ok(n)
            };
            // The farms go on until both are dead, and then once more.
            loop {
                let ranks = world.shrink()?.size();
                let results = Farm::new(&world).map(0..count, result)?;
                assert!(
                    results.is_none_or(|results| results.into_iter().eq((0..count).map(result)))
                );
                if let Some(mut tree) = Farm::new(&world).recurse([1], halve)? {
                    tree.sort();
                    assert!(tree.into_iter().eq(1..=count));
                }
                if ranks == 3 {
                    return Ok(());
                }
            }
        });
        survived(outcome).says("rank 1 was killed").says("rank 3 was killed");
    }
}

#[test]
fn rank_0_finishes_alone_if_the_last_worker_was_running_nothing() {
    let outcome = job(2).run(|| {
        let world = pcdp::init()?;
        if world.rank() == 1 {
            // This is as far as the farm's own `shrink`, so rank 0 counts on this rank.
            world.shrink()?;
            die();
        }
        assert_eq!(Farm::new(&world).map(0..1000, |n: u32| n)?, Some((0..1000).collect()));
        Ok(())
    });
    survived_alone(outcome).says("rank 1 was killed");
}

#[test]
fn rank_0_finishes_alone_whenever_the_only_worker_is_killed() {
    for seed in 0..9 {
        let outcome = job(2).transport(TRANSPORTS[seed as usize % 3]).run(|| {
            let world = pcdp::init()?;
            if world.rank() == 1 {
                die_within(Duration::from_millis(40), seed);
            }
            while world.shrink()?.size() == 2 {
                let results = Farm::new(&world).map(0..20_000, |n: u32| n)?;
                assert!(results.is_none_or(|results| results.into_iter().eq(0..20_000)));
            }
            Ok(())
        });
        survived_alone(outcome).says("rank 1 was killed");
    }
}

/// Each worker is killed in the first item that it is dealt, which is a different one for each.
#[test]
fn rank_0_finishes_alone_when_every_worker_is_killed_with_another_item() {
    for (ranks, signal) in [(2, Signal::SIGKILL), (2, Signal::SIGTERM), (5, Signal::SIGTERM)] {
        let outcome = job(ranks).run(|| {
            let world = pcdp::init()?;
            let task = |n: u32| {
                if world.rank() > 0 {
                    raise(signal).unwrap();
                }
                n
            };
            assert_eq!(Farm::new(&world).map(0..1000, task)?, Some((0..1000).collect()));
            Ok(())
        });
        assert_eq!(outcome.stderr.matches(WARNING).count(), 1, "{}", outcome.stderr);
        let outcome = outcome.says("item 0 (0)").says(&format!("held by rank {}", ranks - 1));
        assert_eq!(survived_alone(outcome).stderr.lines().count(), ranks - 1);
    }
}

#[test]
fn an_item_that_kills_the_only_worker_is_named_before_it_kills_rank_0() {
    for transport in TRANSPORTS {
        let outcome = job(2).transport(transport).run(|| {
            let task = |word: String| if word == "fatal" { std::process::abort() } else { word };
            Farm::new(&pcdp::init()?).map(["safe", "fatal"].map(String::from), task)?;
            Ok(())
        });
        outcome
            .exits(128 + Signal::SIGABRT as i32)
            .says("pcdp: rank 0, map at tests/patterns/surviving_farm.rs:")
            .says(WARNING)
            .says("item 1 (\"fatal\"), held by rank 1")
            .says("rank 0 was killed by SIGABRT");
    }
}

#[test]
fn an_item_that_kills_every_worker_it_meets_is_reported() {
    for (ranks, attempts, deaths) in [(6, 3, 3), (6, 2, 2), (3, 3, 2)] {
        let outcome = job(ranks).run(|| {
            let world = pcdp::init()?;
            let farm = Farm::new(&world).attempts(attempts);
            let error = farm.map(0..2000, |n: u32| if n == 1234 { die() } else { n }).unwrap_err();
            let failure = Failure::of(&error).unwrap();
            assert_eq!(failure.item, "item 1234 (1234)");
            assert!(failure.cause.starts_with("it killed every worker that it met"));
            assert_eq!(world.shrink()?.size(), ranks - deaths);
            Ok(())
        });
        survived(outcome);
    }
}

#[test]
fn workers_get_an_error_if_rank_0_dies_during_a_farm_or_before_it() {
    let outcome = job(3).run(|| {
        let world = pcdp::init()?;
        for _ in 0..2 {
            let items = (0..1000).map(|n: u32| if n == 900 { die() } else { n });
            let outcome = Farm::new(&world).map(items, |n| n);
            assert!(matches!(outcome, Err(Error::RankFailed { rank: 0, .. })));
        }
        Ok(())
    });
    survived(outcome);
}

#[test]
fn the_other_patterns_give_every_survivor_the_error() {
    const NUMBERS: Topic<u64> = Topic::new("numbers");
    fn fatal(world: &Comm, n: u64) -> u64 {
        if world.rank() == 2 && n == 2000 { die() } else { n }
    }
    let patterns: [fn(&Comm) -> pcdp::Result<()>; 4] = [
        |world| Actors::new(world).run(async |_| Ok(fatal(world, 2000))).map(drop),
        |world| MapReduce::new(world).dataset(0..3000)?.map(|&n| fatal(world, n)).map(drop),
        |world| {
            let stages = Pipeline::new(world, 0..).map(|n| n).map(|n| fatal(world, n));
            stages.map(|n| n).for_each(|_| Ok(()))
        },
        |world| {
            let topics = Topics::new(world).subscribe(NUMBERS, |_, _| Ok(()));
            topics.run(|it| Ok((0..).try_for_each(|n| it.publish(NUMBERS, &fatal(world, n)))?))
        },
    ];
    for pattern in patterns {
        let outcome = job(5).run(|| {
            let outcome = pattern(&pcdp::init()?);
            assert!(matches!(outcome, Err(Error::RankFailed { rank: 2, .. })), "{outcome:?}");
            Ok(())
        });
        assert_eq!(outcome.success().stderr, "pcdprun: rank 2 was killed by SIGKILL\n");
    }
}
