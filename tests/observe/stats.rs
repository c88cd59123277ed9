//! What `--stats` prints, and whom it names.

use std::thread::sleep;

use pcdp::{Comm, Sum};
use pcdp_test_support::{Job, Outcome, TRANSPORTS, pcdprun, run};

use crate::{AWKWARD, DAWDLE};

/// Every rank does `step` twice, and `slow` dawdles in between.
fn with_slow_rank(job: Job, slow: usize, step: fn(&Comm) -> pcdp::Result<()>) -> Outcome {
    let outcome = job.flags(["--stats"]).run(|| {
        let world = pcdp::init()?;
        step(&world)?;
        if world.rank() == slow {
            sleep(2 * DAWDLE);
        }
        Ok(step(&world)?)
    });
    outcome.success().says(&format!("the waiting goes back to rank {slow} ("))
}

/// The words of the first row that has `text`.
fn row<'a>(outcome: &'a Outcome, text: &str) -> Vec<&'a str> {
    let line = outcome.stderr.lines().find(|line| line.contains(text));
    line.unwrap_or_else(|| panic!("no {text:?} in {outcome}")).split_whitespace().collect()
}

#[test]
fn the_rank_that_comes_late_to_a_collective_is_named() {
    for transport in TRANSPORTS {
        let step = |world: &Comm| world.allreduce_value(1, Sum).map(drop);
        let outcome = with_slow_rank(Job::new(6).transport(transport), 4, step);
        assert_eq!(
            row(&outcome, "allreduce_value at tests/observe/stats.rs:")[2..5],
            ["12", "rank", "4"]
        );
    }
}

#[test]
fn waiting_that_is_passed_along_a_chain_goes_back_to_its_cause() {
    with_slow_rank(Job::new(5), 1, |world| {
        let rank = world.rank();
        world.recv(&mut 0_u8, rank.checked_sub(1), 0)?;
        world.send_eager(&0_u8, Some(rank + 1).filter(|&next| next < world.size()), 0)
    });
}

#[test]
fn a_wait_for_many_requests_names_the_one_that_came_last() {
    let outcome = with_slow_rank(Job::new(4), 2, |world| match world.rank() {
        0 => {
            let requests: pcdp::Result<Vec<_>> =
                (1..4).map(|from| world.irecv(0_u8, from, 0)).collect();
            pcdp::wait_all(requests?).map(drop)
        }
        _ => world.send_eager(&0_u8, 0, 0),
    });
    assert_eq!(row(&outcome, "wait_all at")[2..5], ["2", "rank", "2"]);
}

#[test]
fn a_send_that_waits_for_its_receive_names_the_receiver() {
    with_slow_rank(Job::new(2), 1, |world| match world.rank() {
        0 => world.send(&0_u8, 1, 0),
        _ => world.recv(&mut 0_u8, 0, 0).map(drop),
    });
}

#[test]
fn messages_bytes_and_calls_are_counted_exactly() {
    let outcome = Job::new(2).flags(["--stats"]).run(|| {
        let world = pcdp::init()?;
        let _all = world.region(AWKWARD);
        for _ in 0..12_345 {
            match world.rank() {
                0 => world.send_eager(&[0_u8; 10], 1, 0)?,
                _ => drop(world.recv(&mut [0_u8; 10], 0, 0)?),
            }
        }
        Ok(())
    });
    assert_eq!(row(&outcome, "0 -> 1")[3..], ["12345", "123", "kB"]);
    assert_eq!(row(&outcome, "recv at")[2], "12345");
    assert_eq!(row(&outcome, "</script>")[2], "2");
    assert!(!outcome.stderr.contains('\u{1b}') && !outcome.stderr.contains("1 -> 0"), "{outcome}");
}

#[test]
fn regions_with_ever_new_names_are_added_up_past_a_limit() {
    let outcome = Job::new(1).flags(["--stats"]).run(|| {
        let world = pcdp::init()?;
        (0..10_000).for_each(|step| drop(world.region(&format!("step {step}"))));
        let _last = world.region("last");
        sleep(DAWDLE);
        Ok(())
    });
    assert_eq!(row(&outcome, "other regions")[2], (10_001 - 4096).to_string());
}

#[test]
fn the_summary_of_256_ranks_fits_one_screen() {
    let outcome = Job::new(256).flags(["--stats"]).example("slow_rank", &[]).success();
    let outcome = outcome.says("256 ranks ran for").says("other pairs").says("time step at");
    assert!(outcome.stderr.lines().count() <= 30, "{outcome}");
}

#[test]
fn a_program_that_never_calls_init_is_said_to_have_left_nothing() {
    run(&mut pcdprun(["-n", "2", "--stats", "true"]))
        .success()
        .says("nothing is recorded of ranks 0-1");
}
