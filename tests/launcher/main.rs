//! The launcher on one machine, with no need for root. `tests/cluster` has real hosts.

mod ending;
mod exploring;
mod habits;
mod hosts;
mod input_output;
mod pinning;
mod ranks;
mod starting;
mod terminal;

use std::process::Command;

use pcdp_test_support::{launcher, pcdprun};

/// A job whose ranks run a shell script. `flags` are split at spaces.
fn script(flags: &str, script: &str) -> Command {
    pcdprun(flags.split_whitespace().chain(["sh", "-c", script]))
}

/// A shell script, in which `$PCDPRUN` is the launcher.
fn shell(script: &str) -> Command {
    let mut command = Command::new("bash");
    command
        .args(["-o", "pipefail", "-c", script])
        .env("PCDPRUN", launcher())
        .env_remove("SLURM_JOB_ID")
        .env_remove("MPIEXEC_TIMEOUT");
    command
}
