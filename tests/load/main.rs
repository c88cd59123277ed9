//! Long, large, repeated and ill-treated jobs. Those that take long are ignored unless asked for:
//! `cargo test --release --test load -- --ignored --nocapture NAME`.

mod endings;
mod idle;
mod jobs;
mod large;
mod objects;
mod soak;

use std::process::{Command, Stdio};

use nix::unistd::Pid;
use pcdp_test_support::Outcome;
use pcdp_test_support::processes::status_field;

/// The KiB that `/proc/self/status` gives for `field`.
fn kilobytes(field: &str) -> usize {
    let value = status_field(Pid::this(), field).unwrap();
    value.trim_end_matches("kB").trim().parse().unwrap()
}

/// Runs a job that outlasts the usual guard against hangs, and shows its output as it comes.
/// The job should have a `--timeout`.
fn patiently(launcher: &mut Command) -> Outcome {
    let output = launcher.stdout(Stdio::inherit()).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    Outcome { status: output.status.code().unwrap_or(-1), stdout: String::new(), stderr }
}
