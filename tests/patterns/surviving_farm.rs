//! The task farm under `--keep-going`, while its ranks are killed.

use std::time::Duration;

use pcdp::Error;
use pcdp_patterns::{Actors, Failure, Farm};
use pcdp_test_support::TRANSPORTS;

use crate::keep_going::{die, die_within, job};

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
        outcome.success().says("rank 1 was killed").says("rank 3 was killed");
    }
}

#[test]
fn rank_0_finishes_alone_if_it_must() {
    let outcome = job(2).run(|| {
        let world = pcdp::init()?;
        let task = |n: u32| if world.rank() == 1 && n == 500 { die() } else { n };
        assert_eq!(Farm::new(&world).map(0..1000, task)?, Some((0..1000).collect()));
        Ok(())
    });
    outcome.success().says("rank 1 was killed");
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
        outcome.success();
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
    outcome.success();
}

#[test]
fn actors_give_every_survivor_the_error() {
    let outcome = job(3).run(|| {
        let world = pcdp::init()?;
        let outcome =
            Actors::new(&world).run(async |it| if it.rank() == 1 { die() } else { Ok(()) });
        assert!(matches!(outcome, Err(Error::RankFailed { rank: 1, .. })));
        Ok(())
    });
    outcome.success();
}
