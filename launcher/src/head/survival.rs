//! Under `--keep-going`: who has died, who is left when ranks shrink a communicator, and whether
//! the job has made up for its losses. It does no I/O.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use pcdp_protocol::{Deadlock, FromRank, RankSet, Snapshot, Survivors, ToRank, Wait};

use crate::failure::Failure;

/// The statuses of a process that a signal has killed, and of a wrapper that passes that on.
const SIGNALLED: RangeInclusive<u8> = 128 + 1..=128 + 64;

/// Naming every absent rank would make the waits of one shrink grow with the square of the job.
const MOST_ABSENT: usize = 16;

#[derive(Clone, Default)]
struct Member {
    joined: bool,
    /// Whether it has left the job, by any way.
    gone: bool,
    succeeded: bool,
    /// The dead ranks that its program has been told of.
    noticed: RankSet,
}

/// A shrink that some ranks have called.
struct Meeting {
    /// As the first of them proposed it.
    proposal: Survivors,
    absent: BTreeSet<usize>,
}

impl Meeting {
    fn has(&self, rank: usize) -> bool {
        self.proposal.members.contains(rank) && !self.absent.contains(&rank)
    }
}

/// Each method that gives messages gives them with the ranks to send them to.
pub struct Survival {
    members: Vec<Member>,
    /// In the order of their deaths.
    dead: Vec<(usize, Failure)>,
    /// By the communicator that is shrunk.
    meetings: HashMap<u64, Meeting>,
}

impl Survival {
    pub fn new(size: usize) -> Self {
        Self { members: vec![Member::default(); size], dead: Vec::new(), meetings: HashMap::new() }
    }

    pub fn has_losses(&self) -> bool {
        !self.dead.is_empty()
    }

    pub fn hear(&mut self, rank: usize, message: &FromRank) -> Vec<(usize, ToRank)> {
        match message {
            FromRank::Join(_) => {
                self.members[rank].joined = true;
                self.dead.iter().map(|&(dead, _)| (rank, ToRank::Died(dead))).collect()
            }
            FromRank::Goodbye(farewell) => {
                self.members[rank].noticed = farewell.noticed.clone();
                self.leave(rank)
            }
            FromRank::Shrink(proposal) => {
                let meeting = self.meetings.entry(proposal.of).or_insert_with(|| {
                    let absent = proposal.members.iter().filter(|&it| !self.members[it].gone);
                    Meeting { absent: absent.collect(), proposal: proposal.clone() }
                });
                meeting.absent.remove(&rank);
                self.adjourn()
            }
            _ => Vec::new(),
        }
    }

    pub fn succeeded(&mut self, rank: usize) -> Vec<(usize, ToRank)> {
        self.members[rank].succeeded = true;
        self.leave(rank)
    }

    /// All hear of the death before any hears of a shrink that it ends.
    pub fn died(&mut self, rank: usize, failure: Failure) -> Vec<(usize, ToRank)> {
        self.dead.push((rank, failure));
        let shrinks = self.leave(rank);
        let listeners = self.members.iter().enumerate().filter(|(_, it)| it.joined && !it.gone);
        listeners.map(|(listener, _)| (listener, ToRank::Died(rank))).chain(shrinks).collect()
    }

    fn leave(&mut self, rank: usize) -> Vec<(usize, ToRank)> {
        self.members[rank].gone = true;
        for meeting in self.meetings.values_mut() {
            meeting.absent.remove(&rank);
        }
        self.adjourn()
    }

    /// Ends the shrinks that nobody is missing from.
    fn adjourn(&mut self) -> Vec<(usize, ToRank)> {
        let mut messages = Vec::new();
        for (_, Meeting { proposal, .. }) in self.meetings.extract_if(|_, it| it.absent.is_empty())
        {
            let members = proposal.members.iter().filter(|&it| !self.members[it].gone).collect();
            let left = Survivors { members, ..proposal };
            messages.extend(left.members.iter().map(|rank| (rank, ToRank::Shrunk(left.clone()))));
        }
        messages
    }

    /// Makes a rank's report of `shrink` wait for each member that has not called it. The rank can
    /// only say "any member", under which one that still runs hides a deadlock of the others.
    pub fn name_absent(&self, rank: usize, snapshot: &mut Snapshot) {
        for call in snapshot.calls.iter_mut().filter(|call| call.name == "shrink") {
            let [any] = &call.waits[..] else { continue };
            let meeting = self.meetings.get(&any.comm.id).filter(|it| it.has(rank));
            let Some(Meeting { absent, .. }) = meeting else { continue };
            let wait_for = |&peer: &usize| Wait { ranks: (peer..peer + 1).into(), ..any.clone() };
            call.waits = absent.iter().take(MOST_ABSENT).map(wait_for).collect();
        }
    }

    /// After a death, tells the ranks that are stuck behind one in `shrink` to give up their calls,
    /// so that they can follow. Nothing for any other deadlock.
    pub fn rescue(&self, deadlock: &Deadlock) -> Vec<(usize, ToRank)> {
        let is_shrinking = |&rank: &usize| self.meetings.values().any(|it| it.has(rank));
        let mut leaving: BTreeSet<_> = deadlock.ranks().into_iter().filter(is_shrinking).collect();
        let mut messages = Vec::new();
        let mut grew = self.has_losses();
        while std::mem::take(&mut grew) {
            for (rank, call) in deadlock.calls() {
                let mut awaited = call.waits.iter().flat_map(|wait| wait.ranks.iter());
                if !leaving.contains(&rank) && awaited.any(|peer| leaving.contains(&peer)) {
                    grew |= leaving.insert(rank);
                    messages.push((rank, ToRank::Interrupt));
                }
            }
        }
        messages
    }

    /// The first death that the job has not made up for. It has if a rank was told of it and went
    /// on to succeed, or if it was by a signal and rank 0 has succeeded.
    pub fn verdict(&self) -> Option<Failure> {
        let is_made_up_for = |(rank, failure): &&(usize, Failure)| {
            SIGNALLED.contains(&failure.status) && self.members[0].succeeded
                || self.members.iter().any(|it| it.succeeded && it.noticed.contains(*rank))
        };
        let (_, failure) = self.dead.iter().find(|death| !is_made_up_for(death))?;
        Some(Failure::new(failure.status, format!("the job has failed: {}", failure.cause)))
    }
}
