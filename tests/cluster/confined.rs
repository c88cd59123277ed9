//! One host with less than usual: no network, no `/dev/shm`, few descriptors, other users.

use std::io::{ErrorKind, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::process::Command;
use std::{env, fs};

use nix::unistd::{Uid, getppid, seteuid};
use pcdp_test_support::{Job, example, launcher, run};

use crate::under;

const NOBODY: Uid = Uid::from_raw(65534);

/// Returns the output of a script in which `$0` is the launcher, `$1` yardstick and `$2` census.
fn with_programs(wrapper: &str, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).args([launcher(), example("yardstick"), example("census")]);
    run(&mut under(wrapper, &shell)).success().stdout
}

#[test]
#[ignore = "needs .ci/cluster"]
fn root_in_a_bare_container_needs_no_flag() {
    let script = "hostname nowhere; mount -t tmpfs -o ro,size=4k none /dev/shm
        $0 -n 8 $1 ring:1048576";
    assert!(with_programs("unshare --net --uts --mount", script).starts_with("ring 8 "));
}

#[test]
#[ignore = "needs .ci/cluster"]
fn large_messages_arrive_when_reading_a_peers_memory_is_forbidden() {
    let calls = "process_vm_readv,process_vm_writev";
    let strace = format!(
        "strace -f --seccomp-bpf -o /dev/null -e trace={calls} -e inject={calls}:error=EPERM"
    );
    assert!(with_programs(&strace, "$0 -n 2 $1 pingpong:4194304").starts_with("pingpong 2 "));
}

#[test]
#[ignore = "needs .ci/cluster"]
fn ranks_work_together_when_only_one_is_forbidden_membarrier() {
    let script = r#"forbid='strace -f --seccomp-bpf -o /dev/null -e trace=membarrier -e inject=membarrier:error=EPERM'
        $0 -n 2 sh -c "[ \$PCDP_RANK = 0 ] || exec $forbid $1 barrier threads:2; exec $1 barrier threads:2""#;
    assert!(with_programs("env", script).contains("\nthreads 2 "));
}

#[test]
#[ignore = "needs .ci/cluster"]
fn an_ordinary_user_runs_1024_ranks_with_1024_descriptors() {
    // The one capability lets the user reach the programs, wherever they were built.
    let wrapper = "prlimit --nofile=1024:1024 setpriv --reuid 65534 --regid 65534 --clear-groups
        --inh-caps +dac_read_search --ambient-caps +dac_read_search";
    let output = with_programs(wrapper, "$0 -n 1024 $2");
    let figures: Vec<u32> = output.split(' ').filter_map(|word| word.parse().ok()).collect();
    assert!(matches!(figures[..], [1024, ..1000, ..5000]), "{output}");
}

#[test]
#[ignore = "needs .ci/cluster"]
fn another_user_reaches_neither_the_launcher_nor_the_memory() {
    let outcome = Job::new(1).run(|| {
        let descriptors =
            fs::read_dir(format!("/proc/{}/fd", getppid()))?.flatten().map(|entry| entry.path());
        let mut memories = descriptors.filter(|path| {
            fs::read_link(path).is_ok_and(|to| to.to_string_lossy().contains("memfd:"))
        });
        let memory = memories.next().expect("the shard holds the job's memory");

        seteuid(NOBODY)?;
        assert_eq!(fs::File::open(memory).unwrap_err().kind(), ErrorKind::PermissionDenied);
        let name = SocketAddr::from_abstract_name(env::var("PCDP_LAUNCHER")?)?;
        assert_eq!(UnixStream::connect_addr(&name)?.read(&mut [0])?, 0);
        assert!(pcdp::init().is_err());
        Ok(())
    });
    outcome.success();
}

#[test]
#[ignore = "needs .ci/cluster"]
fn gdb_gets_one_rank_and_the_input() {
    let script = "printf 'starti\nshow env PCDP_RANK\ncontinue\n' | $0 -n 2 --gdb 1 $1 barrier";
    let output = with_programs("env", script);
    assert!(output.contains("PCDP_RANK = 1") && output.contains("barrier 2 "), "{output}");
}
