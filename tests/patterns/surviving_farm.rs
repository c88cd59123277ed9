//! The task farm and the other patterns under `--keep-going`, while ranks are killed.

use std::time::Duration;

use pcdp::{Comm, Error};
use pcdp_patterns::{Actors, Failure, Farm, MapReduce, Pipeline, Topic, Topics};
use pcdp_test_support::TRANSPORTS;

use crate::failure;
use crate::keep_going::{die, die_within, job, survived};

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
    survived(outcome).says("rank 1 was killed");
}

#[test]
fn rank_0_runs_the_item_of_a_dead_worker_if_it_may_risk_that() {
    let outcome = job(2).run(|| {
        let world = pcdp::init()?;
        let task = |n: u32| if world.rank() == 1 && n == 500 { die() } else { n };
        let results = Farm::new(&world).risk_rank_0(true).map(0..1000, task)?;
        assert_eq!(results, Some((0..1000).collect()));
        Ok(())
    });
    survived(outcome).says("rank 1 was killed");
}

#[test]
fn an_item_that_kills_the_only_worker_is_reported_and_spares_rank_0() {
    for transport in TRANSPORTS {
        let outcome = job(2).transport(transport).run(|| {
            let world = pcdp::init()?;
            let outcome = Farm::new(&world).map(0..2000, |n: u32| if n == 234 { die() } else { n });
            let failure = failure(&world.shrink()?, outcome)?;
            assert_eq!((failure.rank, &*failure.item), (1, "item 234 (234)"));
            assert!(failure.cause.starts_with("rank 1 died running it"), "{failure}");
            Ok(())
        });
        assert_eq!(outcome.success().stderr, "pcdprun: rank 1 was killed by SIGKILL\n");
    }
}

/// The items are many and short, so they go in batches, and each worker may die of another.
#[test]
fn rank_0_is_spared_when_workers_die_before_any_trial() {
    for ranks in [2, 3, 5] {
        let outcome = job(ranks).run(|| {
            let world = pcdp::init()?;
            let farm = Farm::new(&world).attempts(u32::MAX);
            let outcome = farm.map(0..1_000_000, |n: u32| if n >= 20_000 { die() } else { n });
            assert_ne!(failure(&world.shrink()?, outcome)?.rank, 0);
            Ok(())
        });
        assert_eq!(survived(outcome).stderr.lines().count(), ranks - 1);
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
