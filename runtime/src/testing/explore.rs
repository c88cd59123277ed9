//! Runs a job once for each order of its messages that can differ.

use std::fmt;
use std::time::{Duration, Instant};

use pcdp_protocol::{Coverage, Explorer};

use super::Job;
use super::supervisor::{self, Stop};
use crate::{Comm, Error, Result};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// An exploration in which every run passed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Exploration<T> {
    /// How many runs there were, and whether they covered every order.
    pub coverage: Coverage,
    /// For each run, the ranks' results.
    pub results: Vec<Vec<T>>,
}

/// The run of an exploration that failed. It prints with the call that repeats it.
#[derive(thiserror::Error)]
#[error(
    "{error}\n\nThat was run {run}. Repeat it with Job::new({size}).replay({schedule:?}).run(..)"
)]
pub struct Failure {
    /// What [`Job::run`] would have returned. A panic is an [`Error::Other`] with its message.
    pub error: Error,
    /// What [`Job::replay`] takes.
    pub schedule: String,
    /// The number of the run, from 1.
    pub run: usize,
    size: usize,
}

/// The report, because this is what `unwrap` prints.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Error(error) => error,
            Stop::Panic(rank, payload) => {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                let text = text.or(payload.downcast_ref::<&str>().copied());
                Self::other(format!("rank {rank} panicked: {}", text.unwrap_or("with no message")))
            }
        }
    }
}

impl Job {
    /// As `pcdprun --explore`: runs `program` with and without buffering, for every choice that
    /// its wildcards, polls and waits for any request can make, until a run fails or the
    /// [`budget`](Self::budget) is spent.
    ///
    /// ```
    /// let explored = pcdp::testing::Job::new(3).explore(|world| match world.rank() {
    ///     0 => (0..2).map(|_| Ok(world.recv(&mut 0_u8, pcdp::ANY, 0)?.source)).collect(),
    ///     _ => world.send(&0_u8, 0, 0).map(|()| Vec::new()),
    /// })?;
    /// assert!(explored.coverage.complete);
    /// assert!(explored.results.iter().any(|by_rank| by_rank[0] == [2, 1]));
    /// # Ok::<(), pcdp::Error>(())
    /// ```
    pub fn explore<T: Send>(
        &self,
        program: impl Fn(Comm) -> Result<T> + Sync,
    ) -> Result<Exploration<T>, Failure> {
        let mut explorer = Explorer::new(self.file, self.size, self.budget);
        let (mut results, mut shown) = (Vec::new(), Instant::now());
        while let Some(steering) = explorer.next_run() {
            let (outcome, steering) = supervisor::run(self, Some(steering), &program);
            let steering = steering.expect("the run was steered");
            let run = results.len() + 1;
            results.push(outcome.map_err(|stop| {
                let schedule = steering.schedule().to_string();
                Failure { error: stop.into(), schedule, run, size: self.size }
            })?);
            explorer.record(steering);
            if shown.elapsed() >= PROGRESS_INTERVAL {
                eprintln!("pcdp: exploring, {run} of at most {} runs have passed", self.budget);
                shown = Instant::now();
            }
        }
        let coverage = explorer.coverage();
        if !coverage.complete {
            eprintln!("pcdp: {coverage}");
        }
        Ok(Exploration { coverage, results })
    }
}
