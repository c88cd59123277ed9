//! A running ssh or srun, and the end of its standard error, for reports to quote. It knows
//! nothing of what the command does.

use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use mio::{Interest, Registry, Token};
use nix::poll::PollFlags;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::failure::Failure;
use crate::polling::{self, read_with};

/// How much of the end of its standard error a report quotes.
const QUOTED_BYTES: usize = 2048;

const LAST_WORDS: Duration = Duration::from_millis(300);

/// Dropping it kills it.
pub struct Carrier {
    child: Child,
    /// The crew's numbers for the agents that it started.
    pub members: Range<usize>,
    complaints: Vec<u8>,
}

impl Carrier {
    /// `token` is woken when there is something to [`listen`](Self::listen) to.
    pub fn start(
        mut command: Command,
        members: Range<usize>,
        registry: &Registry,
        token: Token,
    ) -> Result<Self, Failure> {
        // In a group of its own it does not get Ctrl-C, which the head passes on through it.
        let child = command.stderr(Stdio::piped()).process_group(0).spawn();
        let child = child.map_err(|error| {
            Failure::fault(format!("cannot run {}: {error}", command.get_program().display()))
        })?;
        let carrier = Self { child, members, complaints: Vec::new() };
        let pipe = carrier.child.stderr.as_ref().expect("it is piped");
        polling::watch(registry, pipe, token, Interest::READABLE)?;
        Ok(carrier)
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn exit(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok()?
    }

    pub fn listen(&mut self) {
        while let Some(pipe) = &mut self.child.stderr {
            match read_with(pipe, usize::MAX, <[u8]>::to_vec) {
                Ok(None) => return,
                Ok(Some(bytes)) if !bytes.is_empty() => {
                    self.complaints.extend(bytes);
                    self.complaints.drain(..self.complaints.len().saturating_sub(QUOTED_BYTES));
                }
                _ => self.child.stderr = None,
            }
        }
    }

    /// Waits a moment for the end of its standard error, which ssh may deliver after the link's.
    pub fn hear_out(&mut self) {
        let deadline = Instant::now() + LAST_WORDS;
        while let Some(pipe) = self.child.stderr.as_ref().filter(|_| Instant::now() < deadline) {
            polling::wait_for(pipe, PollFlags::POLLIN, Some(deadline));
            self.listen();
        }
    }

    /// What it has printed, each line indented on a new one.
    pub fn quote(&mut self) -> String {
        self.listen();
        let text = String::from_utf8_lossy(&self.complaints);
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.flat_map(|line| ["\n  ", line]).collect()
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = killpg(Pid::from_raw(self.child.id() as i32), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}
