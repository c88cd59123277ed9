//! What `/proc` says of a process, for tests of clean-up and of resources.

use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::unistd::Pid;

/// A process id as a shell prints it.
#[track_caller]
pub fn pid(text: &str) -> Pid {
    Pid::from_raw(text.trim().parse().unwrap_or_else(|_| panic!("{text:?} is not a process id")))
}

/// A field of `/proc/PID/status`, unless the process has gone.
pub fn status_field(pid: Pid, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(value.trim().to_owned())
}

/// The parent of a living process.
#[track_caller]
pub fn parent_of(child: Pid) -> Pid {
    pid(&status_field(child, "PPid").expect("the process is alive"))
}

/// Whether the process has ended, reaped or not.
pub fn is_gone(pid: Pid) -> bool {
    status_field(pid, "State").is_none_or(|state| state.starts_with(['Z', 'X']))
}

/// Waits for a condition that no event announces, and panics if it never holds.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A shell command for ranks. Each prints its id and those of two descendants, one of them a
/// daemon, on one line; all three then sleep, deaf to SIGINT and SIGTERM.
pub const STUBBORN_FAMILY: &str =
    "trap '' INT TERM; sleep 600 & echo $$ $! $(setsid sleep 600 >/dev/null 2>&1 & echo $!); wait";

impl crate::Running {
    /// Reads the process ids on the next lines of output.
    #[track_caller]
    pub fn pids(&mut self, lines: usize) -> Vec<Pid> {
        (0..lines)
            .flat_map(|_| self.line().split_whitespace().map(pid).collect::<Vec<_>>())
            .collect()
    }
}

/// Waits until all these processes have ended.
#[track_caller]
pub fn assert_all_end(pids: &[Pid]) {
    eventually(&format!("all of {pids:?} ended"), || pids.iter().all(|&pid| is_gone(pid)));
}
