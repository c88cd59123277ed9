//! Inside a Slurm allocation.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use nix::sys::signal::{SIGKILL, kill};
use pcdp_test_support::processes::{STUBBORN_FAMILY, assert_all_end};
use pcdp_test_support::{Running, launcher, run};

use crate::faults::{AGENT, start_families};
use crate::{script, under};

const TWO_NODES: &str = "salloc --quiet --nodes 2 --ntasks-per-node 2";

#[test]
#[ignore = "needs .ci/cluster"]
fn a_job_takes_the_whole_allocation_through_srun() {
    let outcome =
        run(&mut under(TWO_NODES, &script("-l", "echo $(hostname) $SLURM_STEP_ID"))).success();
    assert_eq!(outcome.sorted_lines(), ["[0] alpha 0", "[1] alpha 0", "[2] beta 0", "[3] beta 0"]);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_batch_script_uses_its_own_node_and_the_others() {
    crate::assert_in_cluster();
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut sbatch = Command::new("sbatch");
    sbatch.args(["--wait", "--nodes=2", "--ntasks-per-node=2", "--output"]).arg(output.path());
    let batch = r#""$PCDPRUN" -n 3 hostname | sort; "$PCDPRUN" --host BETA hostname"#;
    run(sbatch.args(["--wrap", batch]).env("PCDPRUN", launcher())).success();
    assert_eq!(fs::read_to_string(&output).unwrap(), "alpha\nalpha\nbeta\nbeta\n");
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_failure_of_srun_is_quoted() {
    let outcome = run(&mut under(TWO_NODES, &script("--agent-path /missing", "")));
    outcome.exits(1).says("cannot start the agent on alpha, beta").says("/missing");
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_killed_agent_ends_the_job_on_every_node() {
    let (job, processes) = start_families(&mut under(TWO_NODES, &script("-N 1", STUBBORN_FAMILY)));
    kill(processes[AGENT], SIGKILL).unwrap();
    // Slurm then sends SIGTERM to the other agent, which may be the first news.
    let outcome = job.finish().says("pcdprun: ").says("agent");
    assert_ne!(outcome.status, 0);
    assert_all_end(&processes);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn callers_without_the_password_do_not_disturb_the_start() {
    // An srun that says which port its parent listens on, and waits to be let go.
    let directory = tempfile::tempdir().unwrap();
    let setup = r#"cd "$DIRECTORY"; mkfifo go; printf '#!/bin/sh\n%s\n' "$SRUN" >srun; chmod +x srun
        PATH=$DIRECTORY:$PATH exec "$PCDPRUN" hostname 3>&1"#;
    let srun = r#"ss -Hltnp | grep "pid=$PPID," | grep -o ':[0-9][0-9]*' >&3; cat go; exec /usr/bin/srun "$@""#;
    let mut command = Command::new("sh");
    command
        .args(["-c", setup])
        .env("DIRECTORY", directory.path())
        .env("SRUN", srun)
        .env("PCDPRUN", launcher());
    let mut job = Running::start(&mut under(TWO_NODES, &command));
    let address = format!("127.0.0.1{}", job.line());

    let _silent: Vec<_> = (0..100).map(|_| TcpStream::connect(&address).unwrap()).collect();
    let mut wrong = TcpStream::connect(&address).unwrap();
    wrong.write_all(&[0; 36]).unwrap();
    assert_eq!(wrong.read(&mut [0]).unwrap(), 0);
    fs::write(directory.path().join("go"), "").unwrap();
    assert_eq!(job.finish().success().sorted_lines()[1..], ["alpha", "alpha", "beta", "beta"]);
}
