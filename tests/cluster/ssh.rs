//! Starting ranks through ssh.

use std::io::Write;

use nix::sys::signal::SIGUSR1;
use pcdp_test_support::{Running, launcher, pcdprun, run};

use crate::script;

#[test]
#[ignore = "needs .ci/cluster"]
fn every_slot_gets_a_rank() {
    let outcome = run(&mut script("-l --host alpha:2,head,beta", "hostname")).success();
    assert_eq!(outcome.sorted_lines(), ["[0] alpha", "[1] alpha", "[2] head", "[3] beta"]);
    assert_eq!(outcome.stderr, "");
}

#[test]
#[ignore = "needs .ci/cluster"]
fn this_machine_needs_no_ssh_under_an_alias_or_an_address() {
    let flags = "--ssh false --host HEAD,Head.Cluster.Test,front,10.77.0.1";
    assert_eq!(run(&mut script(flags, "echo $PCDP_LOCAL_SIZE")).success().stdout, "4\n".repeat(4));
}

#[test]
#[ignore = "needs .ci/cluster"]
fn arguments_environment_and_directory_arrive_unchanged() {
    let awkward = "a  b 'c' \"d\" $(e) `f` \\ *;\n\u{e9}";
    let directory = tempfile::Builder::new().prefix(awkward).tempdir().unwrap();
    let agent = directory.path().join("pcdprun");
    std::os::unix::fs::symlink(launcher(), &agent).unwrap();
    let mut command = script("--host alpha", r#"printf '%s|' "$0" "$1" "$V" "$(pwd)""#);
    command.args([awkward, ""]).env("V", awkward).env("PCDP_AGENT_PATH", agent);
    let outcome = run(command.current_dir(&directory)).success();
    assert_eq!(outcome.stdout, format!("{awkward}||{awkward}|{}|", directory.path().display()));
}

#[test]
#[ignore = "needs .ci/cluster"]
fn input_signals_and_the_exit_status_cross_hosts() {
    let ranks = "trap 'exit 7' USR1; read line; echo $line; while :; do sleep 0.01; done";
    let mut job = Running::start(&mut script("--host beta", ranks));
    job.stdin().write_all(b"hello\n").unwrap();
    assert_eq!(job.line(), "hello");
    job.signal(SIGUSR1);
    job.finish().exits(7).says("rank 0 on beta exited with status 7");
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_quiet_job_outlasts_the_link_time_out() {
    run(&mut script("--link-timeout 4 --host alpha", "sleep 6")).success();
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_program_missing_on_one_host_is_named_with_it() {
    crate::assert_in_cluster();
    let program = "/run/cluster/local/only-on-the-head";
    std::os::unix::fs::symlink("/bin/sleep", program).unwrap();
    let outcome = run(&mut pcdprun(["--host", "head,beta", program, "600"]));
    outcome.exits(127).says("only-on-the-head: program not found on beta");
}
