//! Correct programs, which check their own results, succeed and draw no warning.

use std::process::Command;

use pcdp_test_support::{Outcome, run};

use crate::{job, program};

/// Runs all of a program's scenarios with buffering and without, and returns the last outcome.
#[track_caller]
fn passes(name: &'static str, sizes: &[usize]) -> Outcome {
    let runs =
        sizes.iter().flat_map(|ranks| [job(*ranks, &[], name), job(*ranks, &["--strict"], name)]);
    let check = |mut job| {
        let outcome = run(&mut job).success();
        assert!(outcome.stderr.is_empty(), "{job:?}: {outcome}");
        outcome
    };
    runs.map(check).reduce(|_, last| last).unwrap()
}

#[test]
fn messages_arrive_by_every_call() {
    passes("point_to_point", &[1, 3]);
}

#[test]
fn collectives_give_the_standard_results_in_every_form() {
    passes("collectives", &[1, 2, 5]);
}

#[test]
fn operators_compute_what_c_does() {
    passes("operators", &[2, 3]);
}

#[test]
fn datatypes_move_the_bytes_that_they_describe() {
    passes("datatypes", &[2]);
}

#[test]
fn any_nesting_of_datatypes_packs_and_unpacks_exactly_its_bytes() {
    passes("layouts", &[2]);
}

#[test]
fn large_messages_with_gaps_move_in_parts_and_end_in_every_way() {
    passes("large_gaps", &[1, 2]);
    run(&mut job(2, &["--transport", "tcp"], "large_gaps")).success();
}

#[test]
fn groups_communicators_and_topologies_have_the_right_members() {
    assert_eq!(passes("objects", &[4]).stdout, "deleted while the library still runs\n");
}

#[test]
fn a_program_can_handle_its_errors_and_go_on() {
    passes("errors", &[2]);
}

#[test]
fn threads_call_at_once_through_a_profiling_layer() {
    passes("threads", &[2]);
}

#[test]
fn sockets_carry_the_same_programs() {
    run(&mut job(3, &["--transport", "tcp"], "point_to_point")).success();
    run(&mut job(3, &["--transport", "unix"], "collectives")).success();
}

#[test]
fn a_program_without_a_launcher_is_a_job_of_one() {
    run(Command::new(program("datatypes")).env_remove("LD_LIBRARY_PATH")).success();
}
