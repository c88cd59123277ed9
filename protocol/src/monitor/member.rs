//! What the monitor knows of one rank, and whether frames are in flight between ranks.

use crate::deadlock::Standing;
use crate::deadlock::graph::Node;
use crate::{Farewell, Pick, Snapshot, Traffic};

/// One rank. Its numbers are those of queries, which count up from 1.
#[derive(Debug, Default)]
pub struct Member {
    pub joined: bool,
    pub exited: bool,
    /// Whether it exited with a failure.
    pub died: bool,
    pub farewell: Option<Farewell>,
    /// The last that it said of itself. It may have moved on since.
    pub snapshot: Snapshot,
    /// The latest query when it was first heard to be in its present calls.
    pub since: u64,
    /// The latest query sent to it.
    pub asked: u64,
    /// The latest query that it has answered.
    pub answered: u64,
    /// The last choice decided for it. A snapshot that still has it open is out of date.
    pub decided: Option<u64>,
}

impl Member {
    pub fn is_stuck(&self) -> bool {
        self.snapshot.stuck
    }

    pub fn can_answer(&self) -> bool {
        self.joined && !self.exited && self.farewell.is_none()
    }

    pub fn owes_answer(&self) -> bool {
        self.can_answer() && self.answered < self.asked
    }

    /// Whether a decision could make it go on.
    pub fn has_choice(&self) -> bool {
        let open = |picks: &[Pick], polls| polls || !picks.is_empty();
        self.snapshot.choices.iter().any(|choice| open(&choice.picks, choice.polls))
    }

    /// Its place in the wait-for graph, where it counts as stuck only if `trusted`.
    pub fn node(&self, trusted: bool) -> Node<'_> {
        if self.exited {
            Node::Finished
        } else if trusted && self.is_stuck() && !self.has_choice() {
            Node::Stuck(&self.snapshot.calls)
        } else {
            Node::Live
        }
    }

    /// How a report shows it, if it is not shown waiting.
    pub fn standing(&self, doing: &'static str) -> Standing {
        match (&self.farewell, self.exited, self.joined) {
            _ if self.died => Standing::Gone("has died"),
            (Some(farewell), true, _) => Standing::Finished(farewell.last.clone()),
            (None, true, true) => Standing::Gone("exited without ending its part in the job"),
            (None, true, false) => Standing::Gone("exited, and never called init"),
            (Some(_), false, _) => Standing::Live("done with the library, but has not exited"),
            (None, false, false) => Standing::Live("has not called init"),
            (None, false, true) => Standing::Live(doing),
        }
    }

    /// Its counts of frames, unless it exited without giving them.
    fn traffic(&self) -> Option<&[Traffic]> {
        match &self.farewell {
            Some(farewell) => Some(&farewell.last.traffic),
            None => (!self.exited).then_some(&self.snapshot.traffic),
        }
    }
}

/// The ranks of `among` that have a frame to handle, or have sent one since their snapshots, by the
/// account of another of them or of a finished rank. Each comes with that witness.
pub fn behind(members: &[Member], among: &[usize]) -> Vec<[usize; 2]> {
    let mut inside = vec![false; members.len()];
    among.iter().for_each(|&rank| inside[rank] = true);
    let mut behind = Vec::new();
    let witnesses = members.iter().enumerate().filter(|&(rank, it)| inside[rank] || it.exited);
    for (witness, member) in witnesses {
        for seen in member.traffic().unwrap_or_default() {
            if inside.get(seen.peer) == Some(&true) {
                let own = &members[seen.peer].snapshot.traffic;
                let own = own.binary_search_by_key(&witness, |it| it.peer).map(|at| own[at]);
                let own = own.unwrap_or_default();
                if own.handled < seen.sent || own.sent < seen.handled {
                    behind.push([seen.peer, witness]);
                }
            }
        }
    }
    behind
}
