//! The typed calls, with the algorithms that the table chooses, on threads and in real jobs.

use std::time::Duration;

use pcdp::testing::run;
use pcdp::{Comm, Parts, Result, Sum};
use pcdp_test_support::{Job, TRANSPORTS};

/// Calls each collective with `length` items for each rank.
fn every_collective(world: &Comm, length: usize) -> Result<()> {
    let (me, size, root) = (world.rank(), world.size(), length % world.size());
    let block = |from: usize, to: usize| vec![(100 * from + to) as u64; length];
    let uneven = |from: usize, to: usize| block(from, to).repeat((from + to) % 3);
    let each = |part: &dyn Fn(usize) -> Vec<u64>| (0..size).map(part).collect::<Vec<_>>();
    let counts = |parts: &[Vec<u64>]| parts.iter().map(Vec::len).collect::<Vec<_>>();
    let parts = |parts: Parts<u64>| parts.iter().map(<[u64]>::to_vec).collect::<Vec<_>>();
    let total = |ranks, to| vec![(0..ranks).map(|from| (100 * from + to) as u64).sum(); length];

    let (gathered, spread) =
        (each(&|from| block(from, 0)).concat(), each(&|to| block(me, to)).concat());
    assert!(world.gather(&block(me, 0), root)? == (me == root).then(|| gathered.clone()));
    assert!(world.allgather(&block(me, 0))? == gathered);
    assert!(world.scatter(&spread, root)? == block(root, me));
    assert!(world.alltoall(&spread)? == each(&|from| block(from, me)).concat());
    assert!(world.reduce_scatter(&spread, Sum)? == total(size, me));
    assert!(world.allreduce_value(block(me, 0), Sum)? == total(size, 0));
    assert!(world.iallreduce(block(me, 1), Sum)?.wait()?.0 == total(size, 1));
    assert!(world.ibcast(block(me, 0), root)?.wait()?.0 == block(root, 0));
    assert!(world.scan(block(me, 0), Sum)? == total(me + 1, 0));
    assert!(world.exscan(block(me, 0), Sum)? == (me > 0).then(|| total(me, 0)));
    let mut sum = block(me, 0);
    world.reduce_in_place(&mut sum, Sum, root)?;
    assert!(sum == if me == root { total(size, 0) } else { block(me, 0) });

    let (gathered, spread) = (each(&|from| uneven(from, 0)), each(&|to| uneven(me, to)));
    assert!(
        world.gatherv(&uneven(me, 0), root)?.map(parts) == (me == root).then(|| gathered.clone())
    );
    assert!(parts(world.allgatherv(&uneven(me, 0))?) == gathered);
    assert!(world.scatterv(&spread.concat(), &counts(&spread), root)? == uneven(root, me));
    let received = world.alltoallv(&spread.concat(), &counts(&spread))?;
    assert!(parts(received) == each(&|from| uneven(from, me)));
    Ok(())
}

#[test]
fn every_collective_works_on_empty_and_small_data_with_no_buffering() {
    for size in [1, 2, 3, 5, 9, 17] {
        run(size, |world| [0, 1, 5].into_iter().try_for_each(|it| every_collective(&world, it)))
            .unwrap();
    }
}

#[test]
fn every_collective_works_either_side_of_each_threshold_on_every_transport() {
    for (transport, size) in TRANSPORTS.into_iter().zip([3, 2, 4]).chain([("auto", 2), ("auto", 5)])
    {
        let job = Job::new(size).transport(transport).run(|| {
            let world = pcdp::init()?;
            for bytes in [256, 1 << 10, 4 << 10, 16 << 10, 32 << 10, 64 << 10, 256 << 10] {
                every_collective(&world, bytes / 8 - 1)?;
                every_collective(&world, bytes / 8)?;
                every_collective(&world, bytes / 8 + 1)?;
            }
            Ok(())
        });
        job.success();
    }
}

#[test]
fn parts_that_are_used_again_hold_only_the_last_call() {
    run(2, |world| {
        let mut parts = Parts::default();
        for length in [5, 0, 2] {
            world.allgatherv_into(&vec![length; length], &mut parts)?;
            assert_eq!(parts.as_slice(), vec![length; 2 * length]);
        }
        assert_eq!(parts.into_vec(), [2; 4]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn operators_that_do_not_commute_see_the_ranks_in_order() {
    for size in [2, 7, 12] {
        run(size, |world| {
            let (me, expected) = (world.rank(), (0..size).collect::<Vec<_>>());
            let join = |left: Vec<usize>, right: Vec<usize>| [left, right].concat();
            assert_eq!(world.allreduce_obj(vec![me], join)?, expected);
            let at_root = world.reduce_obj(vec![me], join, size / 2)?;
            assert_eq!(at_root, (me == size / 2).then_some(expected));

            let adjoin = |[first, end]: [usize; 2], [next, last]: [usize; 2]| {
                assert_eq!(end, next);
                [first, last]
            };
            let mut spans = vec![[0; 2]; 2000];
            world.allreduce_with(&vec![[me, me + 1]; 2000], &mut spans, adjoin)?;
            assert!(spans.iter().all(|span| *span == [0, size]));
            assert_eq!(world.scan_with([[me, me + 1]], adjoin)?, [[0, me + 1]]);
            Ok(())
        })
        .unwrap();
    }
}

#[test]
fn wait_any_gives_each_of_several_collectives_once_and_then_returns_at_once() {
    run(5, |world| {
        let mut pending = Vec::new();
        for root in 0..5 {
            pending.push(Some(world.ibcast(world.rank(), root)?));
            pending.push(Some(world.iallreduce(root, Sum)?));
        }
        assert_eq!(world.allreduce_value(1, Sum)?, 5);
        let mut results = [99; 10];
        while let Some((index, result, _)) = pcdp::wait_any(&mut pending)? {
            assert_eq!(std::mem::replace(&mut results[index], result), 99);
        }
        assert_eq!(results, [0, 0, 1, 5, 2, 10, 3, 15, 4, 20]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_collective_in_the_background_ends_while_a_rank_in_its_middle_makes_no_call() {
    let others_are_done = std::sync::Barrier::new(4);
    let job = pcdp::testing::Job::new(4).timeout(Duration::from_secs(60));
    job.run(|world| {
        let request = world.iallreduce(vec![1_u32; 200_000], Sum)?;
        if world.rank() == 0 {
            others_are_done.wait();
        }
        assert!(request.wait()?.0 == [4; 200_000]);
        if world.rank() != 0 {
            others_are_done.wait();
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn text_prints_in_rank_order() {
    let job = Job::new(5).run(|| {
        let world = pcdp::init()?;
        world.print_in_order(["zero", "", "two\nlines\n", "three", "four"][world.rank()])?;
        Ok(world.print_in_order(world.rank())?)
    });
    assert_eq!(job.success().stdout, "zero\ntwo\nlines\nthree\nfour\n0\n1\n2\n3\n4\n");
}

#[test]
fn a_timer_gives_every_rank_the_same_spread() {
    let timings = run(3, |world| {
        // Only rank 1 times the sleep.
        let early = (world.rank() == 1).then(|| world.timer());
        world.barrier()?;
        std::thread::sleep(Duration::from_millis(5));
        let timing = early.unwrap_or_else(|| world.timer()).elapsed()?;
        assert!(timing.min < timing.mean && timing.mean < timing.max);
        assert!(timing.max >= Duration::from_millis(5));
        Ok(timing)
    });
    assert!(timings.unwrap().windows(2).all(|pair| pair[0] == pair[1]));
}

#[test]
fn an_alltoall_of_large_blocks_ends_though_only_one_rank_works_in_place() {
    use pcdp::raw::{Blocks, Call, ElementType};
    const BLOCK: usize = 100_000;
    run(5, |world| {
        let (input, blocks) = (vec![world.rank() as u8; 5 * BLOCK], Blocks::Equal(BLOCK));
        let (mut output, apart) = (input.clone(), (world.rank() > 0).then_some((&*input, blocks)));
        let raw = world.raw(Call::here("alltoall"));
        raw.alltoall(apart, &mut output, blocks, ElementType::of::<u8>())?;
        assert!((0..).zip(output.chunks(BLOCK)).all(|(rank, block)| *block == [rank; BLOCK]));
        Ok(())
    })
    .unwrap();
}
