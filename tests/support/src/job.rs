//! Jobs under the real launcher, whose ranks are an example or a closure in the test itself.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::fd::BorrowedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, exit};
use std::{env, fs, thread};

use pcdp_protocol::codec;

use crate::{Outcome, example, launcher, run};

/// The values of `--transport`. On one host, `auto` is shared memory.
pub const TRANSPORTS: [&str; 3] = ["auto", "unix", "tcp"];

/// What a rank's closure returns. An error is printed, and the rank exits with 1.
pub type RankResult = Result<(), Box<dyn std::error::Error>>;

/// Set in ranks, to a file with the outcomes of the jobs that their test ran before theirs.
const EARLIER_JOBS: &str = "PCDP_TEST_EARLIER_JOBS";

/// Keeps the test harness's chatter out of a rank's output, which waits on descriptor 9.
const HIDE_HARNESS: &str = r#"exec "$0" "$@" 9>&1 >/dev/null"#;

thread_local! {
    static OUTCOMES: RefCell<Vec<Outcome>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn is_rank() -> bool {
    env::var_os(EARLIER_JOBS).is_some()
}

/// The launcher with these arguments, unaffected by any batch system that runs the tests.
pub fn pcdprun(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(launcher());
    command.args(args).env_remove("SLURM_JOB_ID").env_remove("MPIEXEC_TIMEOUT");
    command
}

/// The variables that `command` sets, for another that stands in for it.
pub fn variables_of(command: &Command) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    command.get_envs().filter_map(|(name, value)| Some((name, value?)))
}

/// `command` with its variables, started by the program and arguments of `wrapper`.
pub fn wrapped<'a>(wrapper: impl IntoIterator<Item = &'a str>, command: &Command) -> Command {
    let mut words = wrapper.into_iter();
    let mut wrapped = Command::new(words.next().expect("a wrapper has a name"));
    wrapped.args(words).arg(command.get_program()).args(command.get_args());
    wrapped.envs(variables_of(command));
    wrapped
}

/// A job to run: `Job::new(4).transport("tcp").flags(["--strict"]).run(|| { … }).success()`.
#[derive(Clone, Debug)]
pub struct Job {
    flags: Vec<OsString>,
}

impl Job {
    /// A job of this many ranks.
    pub fn new(ranks: usize) -> Self {
        Self { flags: vec!["-n".into(), ranks.to_string().into()] }
    }

    /// Chooses one of [`TRANSPORTS`].
    pub fn transport(self, name: &str) -> Self {
        self.flags(["--transport", name])
    }

    /// Adds arguments for the launcher, or after them a wrapper for the ranks, such as `env`.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    /// Sets a variable in the ranks' environment.
    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut setting = OsString::from(format!("{name}="));
        setting.push(value);
        self.flags(["-x".into(), setting])
    }

    /// Runs an example.
    #[track_caller]
    pub fn example(&self, name: &str, args: &[&str]) -> Outcome {
        once(
            || panic!("the test ran its jobs in another order"),
            || run(pcdprun(&self.flags).arg(example(name)).args(args)),
        )
    }

    /// Runs `rank` in every rank. It calls `pcdp::init` itself.
    ///
    /// Each rank is this test binary, running the calling test from its start. There, the test's
    /// earlier jobs return their outcomes without running, and this one runs `rank` and exits. So
    /// a test may run many jobs, from its own thread and in a fixed order; and what it makes
    /// afresh, such as a temporary directory, reaches the ranks only through [`env`](Self::env).
    #[track_caller]
    pub fn run(&self, rank: impl FnOnce() -> RankResult) -> Outcome {
        self.drive(rank, run)
    }

    /// Like [`run`](Self::run), but `driver` runs the launcher's command, so that it can talk to
    /// the job through [`Running`](crate::Running). Ranks never call `driver`.
    #[track_caller]
    pub fn drive(
        &self,
        rank: impl FnOnce() -> RankResult,
        driver: impl FnOnce(&mut Command) -> Outcome,
    ) -> Outcome {
        once(
            || be_rank(rank),
            || {
                let mut earlier = tempfile::NamedTempFile::new().expect("a temporary file");
                let outcomes = OUTCOMES.with_borrow(codec::encode).expect("outcomes encode");
                earlier.write_all(&outcomes).expect("room for the outcomes");
                let mut command = pcdprun(&self.flags);
                command.env(EARLIER_JOBS, earlier.path()).args(["sh", "-c", HIDE_HARNESS]);
                command.arg(env::current_exe().expect("the test binary has a path"));
                command.arg(thread::current().name().expect("called from the test's own thread"));
                command.args(["--exact", "--include-ignored", "--nocapture", "--test-threads=1"]);
                driver(&mut command)
            },
        )
    }
}

/// Calls `launch` in the test. In a rank, recalls its outcome, or calls `rank` if it has none yet.
fn once(rank: impl FnOnce() -> Outcome, launch: impl FnOnce() -> Outcome) -> Outcome {
    let outcome = match env::var_os(EARLIER_JOBS) {
        None => launch(),
        Some(path) => {
            let bytes = fs::read(path).expect("the test keeps the file while the job runs");
            let earlier: Vec<Outcome> = codec::decode(&bytes).expect("outcomes decode");
            earlier.into_iter().nth(OUTCOMES.with_borrow(Vec::len)).unwrap_or_else(rank)
        }
    };
    OUTCOMES.with_borrow_mut(|outcomes| outcomes.push(outcome.clone()));
    outcome
}

fn be_rank(rank: impl FnOnce() -> RankResult) -> ! {
    // SAFETY: `HIDE_HARNESS` opened descriptor 9, and nothing closes it.
    #[allow(unsafe_code)]
    let output = unsafe { BorrowedFd::borrow_raw(9) };
    std::io::stdout().flush().expect("the harness's chatter goes to /dev/null");
    nix::unistd::dup2_stdout(output).expect("descriptor 9 is open");
    match catch_unwind(AssertUnwindSafe(rank)) {
        Ok(Ok(())) => exit(0),
        Ok(Err(error)) => {
            eprintln!("Error: {error}");
            exit(1)
        }
        Err(_) => exit(101),
    }
}
