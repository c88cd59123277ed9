//! A proved deadlock, and the report of it.

mod advice;
pub(crate) mod collectives;
pub(crate) mod graph;
pub(crate) mod table;
pub mod words;

use std::fmt;

use self::graph::Node;
use self::words::{ranks, verb};
use crate::{BlockedCall, RankSet, Snapshot};

/// A rank, as a report shows it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Standing {
    /// It is in these calls.
    Waiting(Snapshot),
    /// It has exited, and this was its last state.
    Finished(Snapshot),
    /// It has exited in the manner described, and left no state.
    Gone(&'static str),
    /// It may go on, and is doing what is described.
    Live(&'static str),
}

impl Standing {
    fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Waiting(snapshot) | Self::Finished(snapshot) => Some(snapshot),
            Self::Gone(_) | Self::Live(_) => None,
        }
    }

    fn node(&self) -> Node<'_> {
        match self {
            Self::Waiting(snapshot) => Node::Stuck(&snapshot.calls),
            Self::Finished(_) | Self::Gone(_) => Node::Finished,
            Self::Live(_) => Node::Live,
        }
    }
}

/// Ranks that can never go on, and the calls they are in. It prints as the full report.
#[derive(Clone, PartialEq)]
pub struct Deadlock {
    standings: Vec<Standing>,
    cycle: Vec<usize>,
}

impl Deadlock {
    /// The deadlock of a job of one, whose only rank is stuck.
    pub fn of_lone_rank(snapshot: Snapshot) -> Self {
        Self::new(vec![Standing::Waiting(snapshot)])
    }

    /// Every rank that is `Waiting` must be proved never to go on.
    pub(crate) fn new(standings: Vec<Standing>) -> Self {
        let cycle = graph::cycle(&standings.iter().map(Standing::node).collect::<Vec<_>>());
        Self { standings, cycle }
    }

    /// The ranks that can never go on, ascending.
    pub fn ranks(&self) -> Vec<usize> {
        self.waiting().map(|(rank, _)| rank).collect()
    }

    /// Each blocked call with its rank, by ascending rank.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &BlockedCall)> {
        self.waiting().flat_map(|(rank, state)| state.calls.iter().map(move |call| (rank, call)))
    }

    /// Ranks of which each waits for the next, and the last for the first. It is empty if there
    /// is no cycle, because the waits end at ranks that have finished.
    pub fn cycle(&self) -> &[usize] {
        &self.cycle
    }

    fn waiting(&self) -> impl Iterator<Item = (usize, &Snapshot)> {
        self.standings.iter().enumerate().filter_map(|(rank, standing)| match standing {
            Standing::Waiting(snapshot) => Some((rank, snapshot)),
            _ => None,
        })
    }

    /// The ranks with a wait that only finished ranks could have completed, and those ranks.
    fn dead_ends(&self) -> (RankSet, RankSet) {
        let finished =
            |rank| matches!(self.standings.get(rank).map(Standing::node), Some(Node::Finished));
        let (mut waiters, mut awaited) = (Vec::new(), Vec::new());
        for (rank, call) in self.calls() {
            for wait in &call.waits {
                let others = || wait.ranks.iter().filter(|&peer| peer != rank);
                if others().next().is_some() && others().all(finished) {
                    waiters.push(rank);
                    awaited.extend(others());
                }
            }
        }
        (waiters.into_iter().collect(), awaited.into_iter().collect())
    }

    fn write_cause(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cycle[..] {
            [] => {}
            [rank] => writeln!(f, "  cycle: rank {rank} waits for itself")?,
            _ => writeln!(f, "  cycle: {} (each waits for the next)", words::cycle(&self.cycle))?,
        }
        let (waiters, awaited) = self.dead_ends();
        if !waiters.is_empty() {
            let (wait, have) = (verb(&waiters, "waits", "wait"), verb(&awaited, "has", "have"));
            let (waiters, awaited) = (ranks(&waiters), ranks(&awaited));
            writeln!(f, "  cause: {waiters} {wait} for {awaited}, which {have} finished")?;
        }
        Ok(())
    }
}

impl fmt::Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stuck: RankSet = self.ranks().into_iter().collect();
        writeln!(f, "deadlock: {} of {} can never go on\n", ranks(&stuck), self.standings.len())?;
        self.write_cause(f)?;
        writeln!(f, "\n{}", table::table(&self.standings))?;
        let advice = advice::advise(self);
        for clue in &advice.clues {
            writeln!(f, "  {clue}")?;
        }
        write!(f, "  cure: {}", advice.cure.replace('\n', "\n        "))
    }
}

/// The report, so that `unwrap` in a test shows it.
impl fmt::Debug for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Deadlock {}
