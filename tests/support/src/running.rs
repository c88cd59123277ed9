//! A child process whose output is collected, and which is killed if it hangs.

use std::fmt;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

/// Only a hang takes this long, however loaded the machine is.
const GUARD: Duration = Duration::from_secs(60);

const STDOUT: usize = 0;
const STDERR: usize = 1;

/// How a command ended. It prints with all its output, for assertion messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The exit status, or 128 plus the signal that killed it.
    pub status: i32,
    /// Standard output, with anything that is not UTF-8 replaced.
    pub stdout: String,
    /// Standard error, likewise.
    pub stderr: String,
}

impl Outcome {
    /// Asserts that the status is 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts the status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected status {status}, but got {self}");
        self
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr, but got {self}");
        self
    }

    /// The lines of standard output, sorted, since ranks print in any order.
    pub fn sorted_lines(&self) -> Vec<&str> {
        let mut lines: Vec<&str> = self.stdout.lines().collect();
        lines.sort_unstable();
        lines
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, stdout, stderr } = self;
        write!(f, "status {status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

/// Runs a command to its end, with no input. Panics if it hangs.
#[track_caller]
pub fn run(command: &mut Command) -> Outcome {
    Running::start(command).finish()
}

/// A command that a test talks to while it runs. Dropping it kills it.
pub struct Running {
    child: Child,
    chunks: Receiver<(usize, Vec<u8>)>,
    streams: [Vec<u8>; 2],
    /// How much of standard output has been returned.
    taken: usize,
    deadline: Instant,
}

impl Running {
    /// Starts a command with pipes for its input and output.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let (sender, chunks) = channel();
        collect(STDOUT, child.stdout.take().expect("piped"), sender.clone());
        collect(STDERR, child.stderr.take().expect("piped"), sender);
        let deadline = Instant::now() + GUARD;
        Self { child, chunks, streams: Default::default(), taken: 0, deadline }
    }

    /// Its process id.
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).expect("the child has not been reaped");
    }

    /// Its standard input, open until [`finish`](Self::finish).
    pub fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().expect("piped")
    }

    /// Waits for the next line of standard output, and returns it without its end.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let mut line = self.until("\n");
        line.pop();
        line
    }

    /// Waits for `text` on standard output, and returns all that is new up to its end.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        loop {
            let new = &self.streams[STDOUT][self.taken..];
            if let Some(at) = new.windows(text.len()).position(|bytes| bytes == text.as_bytes()) {
                self.taken += at + text.len();
                return String::from_utf8_lossy(&new[..at + text.len()]).into_owned();
            }
            assert!(self.receive(), "it ended before printing {text:?}: {}", self.outcome());
        }
    }

    /// Closes its input and waits for its end. The outcome has all the output, read or not.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        drop(self.child.stdin.take());
        while self.receive() {}
        self.outcome()
    }

    /// Takes in one chunk of output; false once both streams have ended.
    #[track_caller]
    fn receive(&mut self) -> bool {
        match self.chunks.recv_timeout(self.deadline.saturating_duration_since(Instant::now())) {
            Ok((stream, bytes)) => self.streams[stream].extend(bytes),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => {
                self.signal(Signal::SIGKILL);
                panic!("killed after hanging for {GUARD:?}: {}", self.outcome());
            }
        }
        true
    }

    fn outcome(&mut self) -> Outcome {
        let status = self.child.wait().expect("the child can be waited for");
        let status = status.code().or(status.signal().map(|signal| 128 + signal));
        let [stdout, stderr] =
            self.streams.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Outcome { status: status.expect("it exited or was killed"), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both do nothing to a child that has been waited for.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn collect(stream: usize, mut pipe: impl Read + Send + 'static, to: Sender<(usize, Vec<u8>)>) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = pipe.read(&mut buffer) {
            if to.send((stream, buffer[..count].to_vec())).is_err() {
                break;
            }
        }
    });
}
