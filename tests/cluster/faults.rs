//! Hosts, links and launchers that fail. The hosts share one table of processes, so a test sees
//! what is left on each.

use std::process::Command;

use nix::sys::signal::{SIGINT, SIGKILL, kill};
use nix::unistd::Pid;
use pcdp_test_support::processes::{STUBBORN_FAMILY, assert_all_end, parent_of};
use pcdp_test_support::{Running, run};

use crate::script;

/// Places among the processes of [`start_families`]. Each family has three.
const RANK: usize = 0;
const SHARD: usize = 6;
pub const AGENT: usize = 7;

/// Starts two ranks. Returns with their families' ids, then the first one's shard and its parent.
pub fn start_families(command: &mut Command) -> (Running, Vec<Pid>) {
    let mut job = Running::start(command);
    let mut processes = job.pids(2);
    let shard = parent_of(processes[0]);
    processes.extend([shard, parent_of(shard)]);
    (job, processes)
}

#[test]
#[ignore = "needs .ci/cluster"]
fn whatever_is_killed_is_named_and_nothing_is_left_on_any_host() {
    for (victim, status, cause) in [
        (RANK, 137, "was killed by SIGKILL"),
        (SHARD, 1, "the agent on"),
        (AGENT, 1, "its agent was killed"),
    ] {
        let (job, processes) = start_families(&mut script("--host alpha,beta", STUBBORN_FAMILY));
        kill(processes[victim], SIGKILL).unwrap();
        job.finish().exits(status).says(cause);
        assert_all_end(&processes);
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn nothing_on_any_host_outlives_the_launcher() {
    for signal in [SIGINT, SIGKILL] {
        let (job, processes) = start_families(&mut script("--host alpha,beta", STUBBORN_FAMILY));
        job.signal(signal);
        job.finish().exits(128 + signal as i32);
        assert_all_end(&processes);
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_link_cut_in_silence_ends_the_job_on_both_sides() {
    let flags = "--link-timeout 4 --host head,gamma";
    let (job, processes) = start_families(&mut script(flags, STUBBORN_FAMILY));
    // Off the switch, its cable still looks plugged in, and nothing comes back.
    run(Command::new("ip").args(["link", "set", "gamma", "nomaster"])).success();
    job.finish().exits(1).says("lost gamma: it has been silent for 4 s");
    assert_all_end(&processes);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_host_that_cannot_be_reached_or_refuses_the_login_is_named_with_the_reason() {
    for (host, reason) in
        [("nobody@alpha", "Permission denied"), ("10.78.0.1", "unreachable"), ("delta", "resolve")]
    {
        let outcome = run(&mut script(&format!("--host head,beta,{host}"), "echo ran")).exits(1);
        assert_eq!(
            outcome.says(&format!("cannot start the agent on {host}")).says(reason).stdout,
            ""
        );
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn an_agent_of_another_version_or_none_at_all_is_named() {
    let greeting = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&greeting, pcdp_protocol::codec::packet(b"pcdp 9.9").unwrap()).unwrap();
    let ssh = format!(r#"sh -c 'exec ssh $0 "$1 <{}"'"#, greeting.path().display());
    run(script("--host alpha", "").env("PCDP_SSH", ssh))
        .exits(1)
        .says("alpha")
        .says("not pcdp 9.9");
    run(&mut script("--host alpha --agent-path /missing", ""))
        .exits(1)
        .says("alpha")
        .says("/missing");
}
