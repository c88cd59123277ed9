//! What the launcher adds to an exploration: output, input, the budget and the command to repeat.

use std::io::Write;

use pcdp::ANY;
use pcdp_test_support::{Job, RankResult, Running, run, variables_of};

use crate::{script, shell};

/// Rank 0 takes a message from each other rank, and fails if they come in descending order.
fn race() -> RankResult {
    let world = pcdp::init()?;
    if world.rank() > 0 {
        return Ok(world.send(&0_u8, 0, 0)?);
    }
    let take = |_| Ok(world.recv(&mut 0_u8, ANY, 0)?.source);
    let order = (1..world.size()).map(take).collect::<pcdp::Result<Vec<_>>>()?;
    println!("{order:?}");
    if order.is_sorted_by(|a, b| a > b) { Err("descending".into()) } else { Ok(()) }
}

#[test]
fn only_the_failing_run_is_shown_and_the_printed_command_repeats_it() {
    let found = Job::new(4).flags(["--explore"]).drive(race, |command| {
        let found = run(command);
        let mut replay = shell(found.stderr.lines().last().unwrap());
        replay.envs(variables_of(command));
        assert_eq!(run(&mut replay).exits(1).says("descending").stdout, found.stdout);
        found
    });
    assert_eq!(found.exits(1).says("rank 0 exited with status 1").stdout, "[3, 2, 1]\n");
}

#[test]
fn an_exploration_stops_at_its_budget_and_says_so() {
    let outcome = Job::new(4).flags(["--explore", "--budget", "3"]).run(race).success();
    outcome.says("3 runs did not cover every order").says("--budget");
}

#[test]
fn every_run_reads_the_same_input() {
    let mut job = Running::start(&mut script("-n 1 --explore", r#"[ "$(cat)" = same ]"#));
    job.stdin().write_all(b"same").unwrap();
    job.finish().success().says("2 runs covered every order");
}

#[test]
fn a_missing_program_is_no_finding() {
    let outcome = run(&mut shell("$PCDPRUN --explore ./missing")).exits(127);
    assert!(!outcome.stderr.contains("--replay"), "{outcome}");
}
