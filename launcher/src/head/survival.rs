//! Under `--keep-going`: who has died, who is left when ranks shrink a communicator, and whether
//! the job has made up for its losses. It does no I/O.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use pcdp_protocol::{FromRank, RankSet, Survivors, ToRank};

use crate::failure::Failure;

/// The statuses of a process that a signal has killed, and of a wrapper that passes that on.
const SIGNALLED: RangeInclusive<u8> = 128 + 1..=128 + 64;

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

    /// If a death has left some deadlocked ranks in `shrink`, tells the others to give up their
    /// calls, so that they can follow. Nothing for any other deadlock.
    pub fn rescue(&self, stuck: &[usize]) -> Vec<(usize, ToRank)> {
        let attends =
            |rank, it: &Meeting| it.proposal.members.contains(rank) && !it.absent.contains(&rank);
        let (shrinking, others): (Vec<usize>, Vec<usize>) =
            stuck.iter().partition(|&&rank| self.meetings.values().any(|it| attends(rank, it)));
        let can_help = self.has_losses() && !shrinking.is_empty();
        others.into_iter().filter(|_| can_help).map(|rank| (rank, ToRank::Interrupt)).collect()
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
