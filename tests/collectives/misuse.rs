//! Ranks that disagree, and arguments that make no sense.

use pcdp::testing::Job;
use pcdp::{Comm, Error, Max, Result, Sum};

/// A call, and the line that makes it.
type Call = (u32, fn(&Comm) -> Result<()>);

macro_rules! call {
    (|$world:ident| $call:expr) => {
        (line!(), |$world| $call.map(drop))
    };
}

/// Has the last rank make the second call and the others the first. Whatever the ranks were doing
/// before, and with buffering or without, the job must fail, naming both lines and these words.
#[track_caller]
fn disagree(usual: Call, odd: Call, words: &[&str]) {
    for (size, strict, earlier) in [(2, true, 0), (2, false, 2), (5, true, 2), (5, false, 0)] {
        let outcome = Job::new(size).strict(strict).run(|world| {
            (0..earlier).try_for_each(|_| world.barrier())?;
            if world.rank() + 1 < size { usual.1(&world) } else { odd.1(&world) }
        });
        let report = outcome.expect_err("the ranks disagree").to_string();
        let lines = [usual.0, odd.0].map(|line| format!("{}:{line}", file!()));
        let last = format!("rank {}", size - 1);
        for expected in words.iter().copied().chain([&*lines[0], &lines[1], &last]) {
            assert!(report.contains(expected), "{size} ranks: no {expected:?} in: {report}");
        }
    }
}

#[test]
fn ranks_that_call_different_collectives_are_told_both() {
    disagree(
        call!(|world| world.barrier()),
        call!(|world| world.allreduce_value(1, Sum)),
        &["barrier", "allreduce"],
    );
    disagree(
        call!(|world| world.gather(&1, 0)),
        call!(|world| world.gatherv(&1, 0)),
        &["gather of", "gatherv"],
    );
    disagree(call!(|world| world.scan(1, Sum)), call!(|world| world.exscan(1, Sum)), &["exscan"]);
    disagree(call!(|world| world.dup()), call!(|world| world.split(Some(0), 0)), &["dup", "split"]);
}

#[test]
fn ranks_that_give_different_roots_are_told_both() {
    disagree(
        call!(|world| world.bcast(&mut 1, 0)),
        call!(|world| world.bcast(&mut 1, world.rank())),
        &["root 0"],
    );
    disagree(
        call!(|world| world.gather(&1, 0)),
        call!(|world| world.gather(&1, world.rank())),
        &["root 0"],
    );
}

#[test]
fn ranks_that_give_different_counts_are_told_both_even_if_they_choose_different_algorithms() {
    disagree(
        call!(|world| world.allgather(&[1; 2])),
        call!(|world| world.allgather(&[1; 3])),
        &["2 i32", "3 i32"],
    );
    disagree(
        call!(|world| world.allreduce_value(vec![1; 100_000], Sum)),
        call!(|world| world.allreduce_value([1; 0], Sum)),
        &["100000 i32", "0 i32"],
    );
    disagree(
        call!(|world| world.reduce_scatterv(&[1; 2], &counts(world, 0), Sum)),
        call!(|world| world.reduce_scatterv(&[1; 2], &counts(world, world.rank()), Sum)),
        &["2 i32", "other counts"],
    );
}

#[test]
fn ranks_that_cut_the_blocks_of_others_differently_are_told() {
    fn scatter(world: &Comm, first: usize) -> Result<Vec<i32>> {
        let mut counts = vec![1; world.size()];
        counts[..2].copy_from_slice(&[first, 2 - first]);
        world.reduce_scatterv(&vec![1; world.size()], &counts, Sum)
    }
    let outcome = Job::new(5).run(|world| scatter(&world, if world.rank() == 4 { 2 } else { 1 }));
    let report = outcome.expect_err("the ranks disagree").to_string();
    assert!(report.contains("other counts"), "{report}");
}

fn counts(world: &Comm, receiver: usize) -> Vec<usize> {
    (0..world.size()).map(|rank| if rank == receiver { 2 } else { 0 }).collect()
}

#[test]
fn doubles_met_by_integers_are_an_error_and_not_garbage() {
    disagree(
        call!(|world| world.allreduce_value(1.0_f64, Sum)),
        call!(|world| world.allreduce_value(1_i64, Sum)),
        &["f64", "i64"],
    );
    disagree(
        call!(|world| world.allgatherv(&1.0_f64)),
        call!(|world| world.allgatherv(&1_i64)),
        &["f64", "i64"],
    );
    disagree(
        call!(|world| world.ibcast(1.0_f64, 0).and_then(pcdp::Request::wait)),
        call!(|world| world.ibcast(1_i64, 0).and_then(pcdp::Request::wait)),
        &["f64", "i64"],
    );
}

#[test]
fn ranks_that_give_different_operators_are_told_both() {
    disagree(
        call!(|world| world.allreduce_value(1, Sum)),
        call!(|world| world.allreduce_value(1, Max)),
        &["Sum", "Max"],
    );
    disagree(
        call!(|world| world.min_loc(1, 0)),
        call!(|world| world.max_loc(1, 0)),
        &["min_loc", "max_loc"],
    );
}

#[test]
fn ranks_that_ask_for_different_grids_are_told_both() {
    disagree(
        call!(|world| world.cart([0, 1], [false; 2])),
        call!(|world| world.cart([1, 0], [false; 2])),
        &[", 1]", "[1, "],
    );
}

#[test]
fn a_rank_that_skips_a_collective_is_named() {
    for strict in [true, false] {
        let outcome = Job::new(3).strict(strict).run(|world| match world.rank() {
            2 => Ok(()),
            _ => world.bcast(&mut 1, 0),
        });
        let report = outcome.unwrap_err().to_string();
        assert!(
            report.contains("rank 2") && report.contains("bcast") && report.contains(file!()),
            "{report}"
        );
    }
}

#[test]
fn neighbours_whose_faces_differ_and_lists_that_differ_fail_the_job() {
    let faces = Job::new(2).run(|world| {
        let shape = [[3, 4, 5], [3, 5, 4]][world.rank()];
        world.cart([2, 1, 1], [false; 3])?.halo::<u8>(shape, 1)?.exchange(&mut [0; 60])
    });
    let Err(Error::Mismatch(fault)) = faces else { panic!("{faces:?}") };
    assert!(fault.cause.contains("[3, 5, 4], but rank 0 has [3, 4, 5]"), "{fault}");
    disagree(
        call!(|world| world.cart([0], [false])?.halo::<[u8; 2]>([3], 1)),
        call!(|world| world.cart([0], [false])?.halo::<[u8; 3]>([3], 1)),
        &["2 bytes", "3 bytes"],
    );
    let lists = Job::new(2).run(|world| world.subset(&[world.rank(), 1 - world.rank()]).map(drop));
    assert!(matches!(lists, Err(Error::Mismatch(_))), "{lists:?}");
}

#[test]
fn arguments_that_make_no_sense_name_the_cause_and_the_line_and_start_nothing() {
    let cases: [(Call, &str); 13] = [
        (call!(|world| world.alltoall(&[0; 3])), "3 items do not divide among 2 ranks"),
        (call!(|world| world.alltoallv(&[0; 3], &[3])), "1 counts for 2 ranks"),
        (call!(|world| world.alltoallv(&[0; 3], &[1, 1])), "add up to 2, but the input has 3"),
        (call!(|world| world.alltoallv(&[0; 3], &[usize::MAX, 4])), "add up to"),
        (call!(|world| world.allgather_into(&0, &mut [0; 3])), "has 3 i32, not 1 i32 for each"),
        (call!(|world| world.scan_into(&0, &mut [0; 2], Sum)), "room for 2 i32"),
        (call!(|world| world.alltoall_obj(&[0])), "1 objects for 2 ranks"),
        (call!(|world| world.gatherv(&0, 2)), "root 2 is out of range"),
        (call!(|world| world.subset(&[1, 1])), "rank 1 is listed twice"),
        (call!(|world| world.subset(&[2])), "rank 2 is out of range"),
        (call!(|world| world.split(None, u64::MAX)), "does not fit"),
        (call!(|world| world.cart([3, 0], [false; 2])), "2 ranks do not make a grid of [3, 0]"),
        (call!(|world| world.cart([0], [false]).unwrap().halo::<u8>([5], 2)), "needs 6 on axis 0"),
    ];
    let outcome = Job::new(2).run(|world| {
        for ((line, call), cause) in cases {
            let error = call(&world).unwrap_err().to_string();
            assert!(
                error.contains(cause) && error.contains(&format!("{}:{line}", file!())),
                "{error}"
            );
            assert_eq!(world.allreduce_value(1, Sum)?, 2);
        }
        Ok(())
    });
    outcome.unwrap();
}
