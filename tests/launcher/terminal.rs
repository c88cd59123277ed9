//! Jobs started from a shell with a terminal and job control.

use std::io::Write;

use nix::fcntl::{OFlag, open};
use nix::pty::{PtyMaster, posix_openpt, ptsname_r, unlockpt};
use nix::sys::stat::Mode;
use pcdp_test_support::processes::assert_all_end;
use pcdp_test_support::{Outcome, Running};

/// Runs `script` with a terminal for its input, while `user` types on it.
fn on_terminal(script: &str, user: impl FnOnce(&mut Running, &mut PtyMaster)) -> Outcome {
    // `openpty` would leak both ends into the children of other tests.
    let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let mut keyboard = posix_openpt(flags).unwrap();
    unlockpt(&keyboard).unwrap();
    let path = ptsname_r(&keyboard).unwrap();
    let _held_open = open(path.as_str(), flags, Mode::empty()).unwrap();
    let mut command = crate::shell(
        r#"exec setsid --ctty --wait bash -mc "exec 2>&3; $SCRIPT" 3>&2 <$TTY 2>$TTY"#,
    );
    command.env("SCRIPT", script).env("TTY", path);
    let mut shell = Running::start(&mut command);
    user(&mut shell, &mut keyboard);
    shell.finish()
}

#[test]
fn what_is_typed_reaches_rank_0() {
    let outcome = on_terminal("$PCDPRUN -n 2 -l cat; exit", |_, keys| {
        keys.write_all(b"typed\n\x04").unwrap()
    });
    assert_eq!(outcome.success().stdout, "[0] typed\n");
}

#[test]
fn in_the_background_the_launcher_is_not_stopped_and_takes_no_input() {
    let script = "$PCDPRUN -n 2 sh -c 'sleep 0.1; echo ran' & wait $! && read line && echo $line";
    let outcome = on_terminal(script, |_, keys| keys.write_all(b"for the shell\n").unwrap());
    assert_eq!(outcome.success().stdout, "ran\nran\nfor the shell\n");
}

#[test]
fn ctrl_c_ends_the_job() {
    let outcome = on_terminal("exec $PCDPRUN -n 2 sh -c 'echo $$; exec sleep 600'", |job, keys| {
        let ranks = job.pids(2);
        keys.write_all(b"\x03").unwrap();
        assert_all_end(&ranks);
    });
    outcome.exits(130).says("ended by SIGINT");
}
