//! What `init` makes of the variables that other launchers set. `tests/cluster` runs real ones.

use std::process::Command;

use pcdp_test_support::{Job, Outcome, example, run};

/// Runs the hello example with no launcher, and with only these variables.
fn hello(variables: &str) -> Outcome {
    let variables = variables.split(' ').filter_map(|setting| setting.split_once('='));
    run(Command::new(example("hello")).env_clear().envs(variables))
}

#[test]
fn a_launcher_we_cannot_talk_to_is_refused() {
    for (name, value) in [
        ("PMIX_RANK", 0),
        ("OMPI_COMM_WORLD_SIZE", 4),
        ("SLURM_STEP_NUM_TASKS", 2),
        ("PMI_SIZE", 2),
        ("PMI_PORT", 1),
    ] {
        let outcome = hello(&format!("{name}={value}")).exits(1).says(name).says("pcdprun");
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn a_batch_script_or_a_single_task_is_a_job_of_one() {
    for variables in [
        "SLURM_NTASKS=8",
        "SLURM_STEP_NUM_TASKS=1",
        "OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0",
        "PMI_FD=9 PMI_RANK=0 PMI_SIZE=1",
    ] {
        assert_eq!(hello(variables).success().stdout, "Hello from rank 0 of 1\n");
    }
}

#[test]
fn pmi_variables_that_make_no_sense_are_named() {
    hello("PMI_FD=0 PMI_RANK=1 PMI_SIZE=2").exits(1).says("rank 1").says("PMI_FD");
    hello("PMI_FD=three PMI_RANK=0 PMI_SIZE=2").exits(1).says("PMI_FD");
    hello("PMI_FD=0 PMI_RANK=2 PMI_SIZE=2").exits(1).says("PMI_RANK");
    hello("PMI_FD=0 PMI_RANK=0 PMI_SIZE=99999999999").exits(1).says("PMI_SIZE");
}

#[test]
fn pcdprun_comes_before_the_launcher_that_started_it() {
    let job = Job::new(2).env("PMIX_RANK", "0").env("PMI_FD", "0").env("PMI_SIZE", "8");
    let greetings = ["Hello from rank 0 of 2", "Hello from rank 1 of 2"];
    assert_eq!(job.example("hello", &[]).success().sorted_lines(), greetings);
}
