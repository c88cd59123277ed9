//! Checks the ranks that a message names, once, so that all who read it can index by them.

use crate::{Farewell, FromRank, Message, Operation, Pick, Snapshot, Wait};

impl FromRank {
    /// Whether every rank that it names is one of a job of `size`.
    pub fn fits(&self, size: usize) -> bool {
        match self {
            Self::Join(rank) | Self::Lookup(rank) | Self::Deliver(rank) => *rank < size,
            Self::Blocked(snapshot) | Self::Answer(_, snapshot) => snapshot.fits(size),
            Self::Goodbye(farewell) => farewell.fits(size),
            Self::Shrink(proposal) => proposal.members.fits(size),
            _ => true,
        }
    }
}

fn are_from(size: usize, messages: &[Message]) -> bool {
    messages.iter().all(|message| message.source < size)
}

impl Wait {
    fn fits(&self, size: usize) -> bool {
        let stranger =
            matches!(self.operation, Operation::Receive { source: Some(it), .. } if it >= size);
        self.ranks.fits(size) && !stranger
    }
}

impl Snapshot {
    fn fits(&self, size: usize) -> bool {
        let mut picks = self.choices.iter().flat_map(|choice| &choice.picks);
        self.calls.iter().flat_map(|call| &call.waits).all(|wait| wait.fits(size))
            && self.traffic.iter().all(|traffic| traffic.peer < size)
            && are_from(size, &self.unmatched)
            && !picks.any(|pick| matches!(*pick, Pick::Source(rank) if rank >= size))
    }
}

impl Farewell {
    fn fits(&self, size: usize) -> bool {
        self.last.fits(size)
            && self.mail.iter().all(|mail| mail.peer < size && are_from(size, &mail.latest))
            && self.requests.iter().all(|wait| wait.fits(size))
            && self.noticed.fits(size)
    }
}
