//! Placement on hosts, and real agents that a shell starts on this machine in place of ssh.

use std::fs;
use std::process::Command;

use pcdp_test_support::{pcdprun, run};

/// A job whose logins run `login`, in which `$0` is the host and `$1` the command. A name with a
/// user is never looked up, so these hosts need not exist.
fn with_login(login: &str, flags: &str, script: &str) -> Command {
    let mut command = crate::script(flags, script);
    command.env("PCDP_SSH", format!("sh -c '{login}'"));
    command
}

const LOGIN: &str = r#"echo Welcome; cd /; exec env -i HOST=${0#*@} sh -c "$1""#;

fn placement(flags: &str) -> String {
    let show = "echo $PCDP_RANK${HOST:-here}$PCDP_LOCAL_RANK/$PCDP_LOCAL_SIZE";
    run(with_login(LOGIN, flags, show).env_remove("HOST")).success().sorted_lines().join(" ")
}

#[test]
fn ranks_fill_the_slots_or_go_round_the_hosts() {
    assert_eq!(placement("--host u@a:2,localhost"), "0a0/2 1a1/2 2here0/1");
    assert_eq!(placement("--host u@a:2,u@b:2 -n 3 --map-by node"), "0a0/2 1b0/1 2a1/2");
    assert_eq!(placement("--host u@a,u@b,u@A -n 4"), "0a0/3 1b0/1 2a1/3 3a2/3");
    assert_eq!(placement("--host u@a:9,u@b -N 1"), "0a0/1 1b0/1");
}

#[test]
fn this_machine_needs_no_login_under_any_of_its_names() {
    let own = fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim().to_uppercase();
    let flags = format!("--host LocalHost,{own},127.0.0.1,::1");
    let outcome = run(&mut with_login("exit 1", &flags, "echo $PCDP_LOCAL_SIZE")).success();
    assert_eq!(outcome.stdout, "4\n".repeat(4));
}

#[test]
fn a_host_file_places_ranks_and_its_mistakes_are_named_by_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().display();
    fs::write(&file, "\u{feff}# ours\r\nu@a\tslots=1 max_slots=2\r\n\r\nu@b max_slots=1\r\n")
        .unwrap();
    for flag in ["--hostfile", "-machinefile", "-f"] {
        assert_eq!(placement(&format!("{flag} {path} -n 3")), "0a0/2 1b0/1 2a1/2");
    }
    run(&mut crate::script(&format!("-f {path} -n 4"), "")).exits(2).says("max_slots allows 3");
    fs::write(&file, "localhost\n\nlocalhost cores=2\n").unwrap();
    run(&mut crate::script(&format!("-f {path}"), "")).exits(2).says("line 3");
}

#[test]
fn a_failed_login_is_quoted_and_no_rank_starts() {
    let mut command =
        with_login("exec <&- >&-; echo no entry >&2; exit 255", "--host localhost,u@a", "echo ran");
    let outcome = run(&mut command).exits(1).says("cannot start the agent on u@a\n  no entry");
    assert_eq!(outcome.stdout, "");
    run(&mut pcdprun(["--ssh", "./no-ssh", "--host", "u@a", "true"]))
        .exits(1)
        .says("cannot run ./no-ssh");
}

#[test]
fn a_login_that_hangs_is_given_up() {
    let mut command = with_login("sleep 600", "--link-timeout 0.1 --host u@a", "");
    run(&mut command).exits(1).says("u@a: no answer in 0.1 s");
}

#[test]
fn an_agent_of_another_version_is_refused_by_name() {
    let login = r#"printf "\010\0\0\0pcdp 9.9" | sh -c "$1""#;
    run(&mut with_login(login, "--host u@a", "")).exits(1).says("u@a").says("not pcdp 9.9");
}
