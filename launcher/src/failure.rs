//! Why a job ends badly: an exit status, and the words for it.

use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

/// The exit status when a host, the system or the output fails the job.
pub const FAULT: u8 = 1;
pub const USAGE: u8 = 2;
pub const TIMED_OUT: u8 = 124;
pub const NOT_EXECUTABLE: u8 = 126;
pub const NOT_FOUND: u8 = 127;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub status: u8,
    /// Empty if the job should end quietly.
    pub cause: String,
}

impl Failure {
    pub fn new(status: u8, cause: impl Display) -> Self {
        Self { status, cause: cause.to_string() }
    }

    pub fn fault(cause: impl Display) -> Self {
        Self::new(FAULT, cause)
    }

    pub fn usage(cause: impl Display) -> Self {
        Self::new(USAGE, cause)
    }

    /// The failure of `who`, a process that ended with `exit`.
    pub fn of_process(who: &str, exit: ExitStatus) -> Self {
        match (exit.signal(), exit.code().unwrap_or_default()) {
            (Some(signal), _) => {
                let core = if exit.core_dumped() { " and dumped core" } else { "" };
                let cause = format!("{who} was killed by {}{core}", signal_name(signal));
                Self::new(signal_status(signal), cause)
            }
            (None, status) => Self::new(status as u8, format!("{who} exited with status {status}")),
        }
    }

    /// Prints the cause, and returns the status.
    pub fn print(&self) -> u8 {
        if !self.cause.is_empty() {
            // With standard error gone, the status is all that can be told.
            let _ = io::stderr().write_all(report(&self.cause).as_bytes());
        }
        self.status
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::fault(error)
    }
}

impl From<nix::Error> for Failure {
    fn from(error: nix::Error) -> Self {
        io::Error::from(error).into()
    }
}

/// `text` as the launcher prints it, with the addresses of C callers turned into lines.
pub fn report(text: &str) -> String {
    format!("pcdprun: {}\n", pcdp_symbols::resolve(text.trim_end()))
}

/// What a shell reports for a process that this signal killed.
pub fn signal_status(signal: i32) -> u8 {
    128 + signal as u8
}

pub fn signal_name(signal: i32) -> String {
    Signal::try_from(signal).map_or_else(|_| format!("signal {signal}"), |name| name.to_string())
}
