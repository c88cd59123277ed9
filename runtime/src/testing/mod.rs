//! Jobs whose ranks are threads, for plain `cargo test`. They need no launcher, and ignore one.
//!
//! ```
//! let ranks = pcdp::testing::run(2, |world| Ok(world.rank()));
//! assert_eq!(ranks.unwrap(), [0, 1]);
//!
//! let both_send = pcdp::testing::run(2, |world| world.send(&1_u8, 1 - world.rank(), 0));
//! let Err(pcdp::Error::Deadlock(deadlock)) = both_send else { panic!() };
//! assert_eq!(deadlock.cycle(), [0, 1]);
//! ```

mod explore;
mod supervisor;

use std::panic::{Location, resume_unwind};
use std::time::Duration;

pub use pcdp_protocol::{BlockedCall, Coverage, Operation, ScheduleError, Wait};
use pcdp_protocol::{DEFAULT_BUDGET, DEFAULT_BUFFER_BYTES, Steering};

pub use self::explore::{Exploration, Failure};
use self::supervisor::Stop;
use crate::{Comm, Error, Result, Threading};

/// Runs `program` on `size` ranks with the defaults of a [`Job`], and returns their results by rank.
#[track_caller]
pub fn run<T: Send>(size: usize, program: impl Fn(Comm) -> Result<T> + Sync) -> Result<Vec<T>> {
    Job::new(size).run(program)
}

/// How to run a job on threads.
#[derive(Clone, Debug)]
#[must_use = "a job does nothing until it is run or explored"]
pub struct Job {
    size: usize,
    threading: Threading,
    strict: bool,
    buffer_bytes: usize,
    timeout: Option<Duration>,
    budget: usize,
    schedule: Option<String>,
    /// The file that made the job, which names the program in its schedules.
    file: &'static str,
}

impl Job {
    /// A strict job of `size` ranks under [`Threading::Funneled`], with no time limit.
    #[track_caller]
    pub fn new(size: usize) -> Self {
        Self {
            size,
            threading: Threading::Funneled,
            strict: true,
            buffer_bytes: DEFAULT_BUFFER_BYTES,
            timeout: None,
            budget: DEFAULT_BUDGET,
            schedule: None,
            file: Location::caller().file(),
        }
    }

    /// Sets which threads of a rank may call. A rank that has [shared](Comm::share) its
    /// communicator is never proved deadlocked here, so give such a job a [`timeout`](Self::timeout).
    pub fn threading(self, threading: Threading) -> Self {
        Self { threading, ..self }
    }

    /// As `pcdprun --strict`: no send is buffered, and a message never received or a request never
    /// completed fails the job. It is on by default.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// As `pcdprun --buffer-limit`: the most bytes of unmatched messages that a rank holds.
    pub fn buffer_limit(self, bytes: usize) -> Self {
        Self { buffer_bytes: bytes, ..self }
    }

    /// As `pcdprun --timeout`: a run that lasts longer fails, with a table of who waits for what.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// Sets the most runs that [`explore`](Self::explore) makes. The default is 10,000.
    pub fn budget(self, runs: usize) -> Self {
        Self { budget: runs, ..self }
    }

    /// As `pcdprun --replay`: makes [`run`](Self::run) repeat the run of a [`Failure`] that was
    /// found from the same source file.
    pub fn replay(self, schedule: &str) -> Self {
        Self { schedule: Some(schedule.to_owned()), ..self }
    }

    /// Runs `program` on every rank, and returns their results by rank.
    ///
    /// The first rank to fail stops the others, whose calls then return [`Error::Ended`].
    ///
    /// # Errors
    /// That rank's own error, or [`Error::Deadlock`]. A time-out, something left undone and a
    /// schedule that does not fit are each an [`Error::Other`].
    ///
    /// # Panics
    /// With that rank's own panic.
    pub fn run<T: Send>(&self, program: impl Fn(Comm) -> Result<T> + Sync) -> Result<Vec<T>> {
        let replay = |text: &String| Steering::replay(text.parse()?, self.file, self.size);
        let steering = self.schedule.as_ref().map(replay).transpose().map_err(Error::other)?;
        match supervisor::run(self, steering, &program) {
            (Ok(results), steering) => {
                steering.iter().try_for_each(Steering::check_finished).map_err(Error::other)?;
                Ok(results)
            }
            (Err(Stop::Error(error)), _) => Err(error),
            (Err(Stop::Panic(_, payload)), _) => resume_unwind(payload),
        }
    }
}
