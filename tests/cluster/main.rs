//! Jobs on several hosts, through real ssh, Slurm and PMI, and whatever else needs root.
//!
//! `.ci/cluster` sets the hosts up and runs these tests on the head node.

mod collectives;
mod confined;
mod faults;
mod messages;
mod pmi;
mod slurm;
mod ssh;

use std::process::Command;

use pcdp_test_support::{pcdprun, wrapped};

/// Refuses to run anywhere else, where these host names may be someone's machines.
fn assert_in_cluster() {
    assert!(std::path::Path::new("/run/cluster/slurm.conf").exists(), "run .ci/cluster");
}

/// A job whose ranks run a shell script. `flags` are split at spaces.
fn script(flags: &str, script: &str) -> Command {
    assert_in_cluster();
    pcdprun(flags.split_whitespace().chain(["sh", "-c", script]))
}

/// `command`, started by `wrapper`, which is split at spaces.
fn under(wrapper: &str, command: &Command) -> Command {
    assert_in_cluster();
    wrapped(wrapper.split_whitespace(), command)
}
