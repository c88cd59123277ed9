//! Starting programs, and refusing to.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use pcdp_test_support::{pcdprun, run};

use crate::{script, shell};

#[test]
fn a_program_that_never_calls_init_runs_once_for_each_rank() {
    let outcome = run(&mut script("-n 4", "echo $PCDP_RANK of $PCDP_SIZE")).success();
    assert_eq!(outcome.sorted_lines(), ["0 of 4", "1 of 4", "2 of 4", "3 of 4"]);
    assert_eq!(outcome.stderr, "");
}

#[test]
fn without_a_count_each_core_gets_a_rank() {
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(run(&mut pcdprun(["echo"])).success().stdout, "\n".repeat(cores));
}

#[test]
fn bad_usage_is_status_2_with_the_cause() {
    for (arguments, cause) in [
        ("-n 0 true", "from 1 to"),
        ("-n many true", "'many'"),
        ("-n 99999999999 true", "from 1 to"),
        ("-n 2", "<PROGRAM>"),
        ("true :", "pcdprun [OPTIONS] <PROGRAM>"),
        ("--frobnicate true", "--frobnicate"),
        ("-nolocal true", "nolocal"),
        ("--timeout soon true", "expected seconds"),
        ("--timeout inf true", "expected seconds"),
        ("--transport pigeon true", "auto, unix, tcp"),
        ("--buffer-limit lots true", "expected a size"),
        ("--map-by rack true", "expected slot"),
        ("-x =1 true", "name"),
        ("-n 2 --gdb 2 true", "the last rank is 1"),
        ("--hostfile /no/such/file true", "/no/such/file"),
        ("--hostfile /dev/zero true", "limit"),
        ("--replay nonsense true", "damaged"),
    ] {
        run(&mut pcdprun(arguments.split(' '))).exits(2).says(cause);
    }
}

#[test]
fn a_program_that_cannot_start_is_named_once() {
    let outcome = run(&mut pcdprun(["-n", "300", "./missing"])).exits(127);
    assert_eq!(outcome.says("./missing: program not found").stderr.lines().count(), 1);

    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("program");
    fs::write(&program, "#!/no/such/shell\n").unwrap();
    run(&mut pcdprun([&program])).exits(126).says("is not executable");
    run(&mut pcdprun(["--wdir", "/no/such/place", "true"]))
        .exits(1)
        .says("no directory /no/such/place");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    // A copy, since a child of another test's thread may still have the original open for writing.
    run(shell("cp program copy; $PCDPRUN ./copy").current_dir(&directory))
        .exits(127)
        .says("interpreter");
}

#[test]
fn a_bare_name_is_also_looked_for_in_the_working_directory() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = shell("echo '#!/bin/echo' >mine; chmod +x mine; $PCDPRUN -n 1 --wdir / mine");
    assert!(run(command.current_dir(&directory)).success().stdout.ends_with("/mine\n"));
}

#[test]
fn arguments_arrive_unchanged() {
    let mut command =
        pcdprun(["-n", "1", "--", "sh", "-c", r#"printf '<%s>' "$@" | tr '\377' X"#, "sh"]);
    command.args(["a b", "", "-n", ":", "'$x\"", "--help"]).arg(OsStr::from_bytes(b"\xff"));
    assert_eq!(run(&mut command).success().stdout, "<a b><><-n><:><'$x\"><--help><X>");
}

#[test]
fn more_ranks_start_than_one_process_has_descriptors_for() {
    let outcome = run(&mut shell("ulimit -n 100; $PCDPRUN -n 150 sh -c 'ulimit -n'")).success();
    assert_eq!(outcome.stdout, "100\n".repeat(150));
}

#[test]
fn ranks_inherit_no_descriptor_or_signal_setting_of_the_launchers() {
    let look = "sh -c 'ls /proc/$$/fd; grep -E \"Sig(Blk|Ign)\" /proc/self/status'";
    let direct = run(&mut shell(look)).success();
    // The C library's own two signals, in the fifth byte, are its business.
    let visible = |text: &str| {
        text.lines().map(|line| line[line.len().saturating_sub(7)..].to_owned()).collect::<Vec<_>>()
    };
    let launched = run(&mut shell(&format!("$PCDPRUN -n 1 {look}"))).success();
    assert_eq!(visible(&launched.stdout), visible(&direct.stdout));
}
