//! Plans the runs that take a program through every order of its messages that can differ:
//! a depth-first search of its choices, once with buffering and once without.

mod schedule;
mod steering;

use std::collections::VecDeque;
use std::fmt;

pub use self::schedule::{Schedule, ScheduleError};
pub(crate) use self::steering::Decision;
use self::steering::Fork;
pub use self::steering::Steering;
use crate::Pick;

/// The most runs of an exploration, unless the user sets another number.
pub const DEFAULT_BUDGET: usize = 10_000;

/// How much of a program an exploration has covered. It prints as part of a sentence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The runs that passed.
    pub runs: usize,
    /// The distinct orders among those with buffering.
    pub buffered_orders: usize,
    /// The distinct orders among those without.
    pub unbuffered_orders: usize,
    /// Whether every order has been run.
    pub complete: bool,
    /// Whether the program met different choices when it was given the same decisions.
    pub unrepeatable: bool,
    /// Whether it polls. Orders in which a poll needlessly misses twice in a row are not run.
    pub polls: bool,
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runs, buffered_orders, unbuffered_orders, .. } = self;
        let extent = match (self.complete, self.unrepeatable) {
            (true, _) if self.polls => {
                "covered every order in which no poll is unlucky twice running"
            }
            (true, _) => "covered every order",
            (false, false) => "did not cover every order",
            (false, true) => "may have missed orders, as the program does not repeat itself",
        };
        let plural = if *runs == 1 { "" } else { "s" };
        write!(f, "{runs} run{plural} {extent} ")?;
        write!(f, "({buffered_orders} buffered, {unbuffered_orders} unbuffered)")
    }
}

/// Hands out a [`Steering`] for each run, and learns from each what is left to try.
#[derive(Debug)]
pub struct Explorer {
    program: u32,
    size: usize,
    budget: usize,
    /// The next path with buffering and the next without, while there is one. They take turns,
    /// so that a budget is shared between them.
    plans: VecDeque<(bool, Vec<Fork>)>,
    coverage: Coverage,
}

impl Explorer {
    /// Explores a job of `size` ranks in at most `budget` runs. `program` is any name for the
    /// program: its schedules are refused under another.
    pub fn new(program: &str, size: usize, budget: usize) -> Self {
        let plans = [(true, Vec::new()), (false, Vec::new())].into();
        Self {
            program: schedule::digest(program),
            size,
            budget,
            plans,
            coverage: Coverage::default(),
        }
    }

    /// The steering for the next run, unless every order or the budget is used up.
    pub fn next_run(&mut self) -> Option<Steering> {
        if self.coverage.runs >= self.budget {
            return None;
        }
        let (buffered, path) = self.plans.pop_front()?;
        Some(Steering::new(self.program, self.size, buffered, path))
    }

    /// Takes back the steering of a run that passed.
    pub fn record(&mut self, run: Steering) {
        let buffered = run.buffered();
        let coverage = &mut self.coverage;
        coverage.runs += 1;
        coverage.unrepeatable |= run.strayed || run.steps < run.path.len();
        coverage.polls |= run.path.iter().any(|fork| fork.picks.contains(&Pick::Nothing));
        let orders =
            if buffered { &mut coverage.buffered_orders } else { &mut coverage.unbuffered_orders };
        *orders += usize::from(run.redundant.is_none());

        let mut path = run.path;
        path.truncate(run.redundant.unwrap_or(run.steps));
        while path.pop_if(|fork| fork.taken + 1 >= fork.options()).is_some() {}
        if let Some(fork) = path.last_mut() {
            fork.taken += 1;
            self.plans.push_back((buffered, path));
        }
        coverage.complete = self.plans.is_empty() && !coverage.unrepeatable;
    }

    /// What the runs recorded so far have covered.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }
}
