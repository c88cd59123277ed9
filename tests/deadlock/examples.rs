//! Each deadlocking example is reported, and its cure runs.

use pcdp_test_support::{Job, example, run};

use crate::DEADLOCK;

#[test]
fn each_example_deadlocks_until_it_is_cured() {
    let examples = [
        ("deadlock_head_to_head", 2, "Use sendrecv", "rank 0 got 1"),
        ("deadlock_ring", 8, "ranks 0-7  recv(from rank-1, tag 0)", "the token made 8 hops"),
        ("deadlock_wrong_tag", 2, "asks for tag 99, but tag 98 is waiting", "got 4 weights"),
        ("deadlock_skipped_barrier", 4, "rank 0 has not called the barrier", "did its share"),
    ];
    for (name, size, clue, result) in examples {
        let place = format!("examples/{name}.rs:");
        Job::new(size).example(name, &[]).exits(DEADLOCK).says(clue).says(&place);
        let cured = Job::new(size).flags(["--strict"]).example(name, &["cured"]).success();
        assert!(cured.stdout.contains(result), "{cured}");
    }
}

#[test]
fn exploration_starves_the_philosophers_until_they_are_cured() {
    let job = Job::new(4).flags(["--explore"]);
    job.example("deadlock_philosophers", &[]).exits(DEADLOCK).says("cycle: ");
    job.example("deadlock_philosophers", &["cured"]).success().says("covered every order");
}

#[test]
fn exploration_finds_the_wildcard_race_until_it_is_cured() {
    let job = Job::new(3).flags(["--explore"]);
    job.example("deadlock_race", &[]).exits(DEADLOCK).says("--replay");
    job.example("deadlock_race", &["cured"]).success().says("4 runs covered every order");
}

#[test]
fn a_job_of_one_checks_itself_with_no_launcher() {
    let outcome = run(&mut std::process::Command::new(example("deadlock_ring")));
    outcome.exits(DEADLOCK).says("cycle: rank 0 waits for itself");
}
