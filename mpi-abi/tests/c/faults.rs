//! Mistakes in C programs are reported with their cause and their line.

use pcdp_test_support::{Outcome, run};

use crate::{job, source};

const DEADLOCK: i32 = 125;
const ERROR: i32 = 1;

/// `faults.c:N`, for the first marked line from the start of `function`.
fn place(function: &str) -> String {
    let text = std::fs::read_to_string(source("faults")).unwrap();
    let heading = format!("{function}(void");
    let mut lines = text.lines().zip(1..).skip_while(|(line, _)| !line.contains(&heading));
    format!("faults.c:{}", lines.find(|(line, _)| line.ends_with("/* fault */")).unwrap().1)
}

fn outcome(flags: &[&str], scenario: &str) -> Outcome {
    run(job(2, flags, "faults").arg(scenario))
}

#[track_caller]
fn reported(scenario: &str, status: i32) -> Outcome {
    outcome(&[], scenario).exits(status).says(&place(scenario))
}

#[track_caller]
fn reported_only_if_strict(scenario: &str, status: i32) -> Outcome {
    outcome(&[], scenario).success();
    outcome(&["--strict"], scenario).exits(status).says(&place(scenario))
}

#[test]
fn a_deadlock_is_reported_at_its_line() {
    reported("both_receive", DEADLOCK).says("MPI_Recv");
    reported_only_if_strict("head_to_head", DEADLOCK).says("MPI_Send");
}

#[test]
fn exploring_finds_the_order_that_deadlocks() {
    run(job(3, &["--explore"], "faults").arg("race")).exits(DEADLOCK).says(&place("race"));
}

#[test]
fn signatures_that_differ_are_both_named() {
    reported("wrong_type", ERROR).says("MPI_DOUBLE").says("MPI_INT").says("MPI_ERR_TYPE");
    reported("wrong_member", ERROR).says("(MPI_FLOAT, MPI_INT)");
    reported("own_part_differs", ERROR).says("MPI_FLOAT").says("MPI_INT");
    reported_only_if_strict("bytes_as_ints", ERROR).says("MPI_BYTE");
}

#[test]
fn a_short_buffer_is_reported_with_both_sizes() {
    reported("truncated", ERROR).says("3 MPI_INT").says("8 MPI_INT");
}

#[test]
fn operators_that_differ_are_both_named() {
    reported("wrong_operator", ERROR).says("MPI_SUM").says("MPI_MAX");
}

#[test]
fn an_uncommitted_type_is_refused() {
    reported("uncommitted", ERROR).says("MPI_Type_commit");
}

#[test]
fn an_unsupported_call_ends_the_job_with_its_name() {
    reported("unsupported", ERROR)
        .says("MPI_Win_create_dynamic")
        .says("MPI_ERR_UNSUPPORTED_OPERATION");
}

#[test]
fn calls_outside_the_life_of_the_library_are_refused() {
    reported("too_late", ERROR).says("after MPI_Finalize");
    let early = run(job(2, &[], "faults").env("TOO_EARLY", "1"));
    early.exits(ERROR).says("before MPI_Init").says(&place("too_early"));
}

#[test]
fn a_second_thread_may_not_call_under_funneled() {
    outcome(&[], "second_thread")
        .exits(ERROR)
        .says("MPI_THREAD_FUNNELED")
        .says(&place("wrong_thread"));
}

#[test]
fn strict_finds_a_buffer_used_while_it_is_lent() {
    reported_only_if_strict("send_buffer_changed", ERROR).says("changed");
    reported_only_if_strict("receive_buffer_changed", ERROR).says("changed");
    reported_only_if_strict("receives_overlap", ERROR).says("overlaps");
    reported_only_if_strict("buffers_aliased", ERROR).says("overlaps");
    outcome(&["--strict"], "receives_interleave").success();
}

#[test]
fn strict_fails_a_leaked_request_and_warns_of_other_leaks() {
    reported_only_if_strict("request_leaked", ERROR).says("never completed");
    reported_only_if_strict("communicator_leaked", 0).says("never freed");
}

#[test]
fn an_abort_ends_the_job_with_its_code_and_loses_no_output() {
    assert!(outcome(&[], "aborts").exits(42).says("rank 1").stdout.contains("last words"));
    outcome(&[], "aborts_with_a_multiple_of_256").exits(ERROR);
}

#[test]
fn a_rank_that_fails_after_finalizing_lets_the_others_finish() {
    assert_eq!(outcome(&[], "usage").exits(2).says("rank 1").stdout, "usage: faults SCENARIO\n");
    outcome(&[], "gives_up_alone").exits(7).says("rank 1");
}
