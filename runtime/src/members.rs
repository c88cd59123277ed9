//! Which ranks of the job make up a communicator, and in what order.

use pcdp_protocol::RankSet;
use rustc_hash::FxHashMap;

use crate::frame::Peer;

/// A communicator's ranks.
#[derive(Debug)]
pub enum Members {
    /// The first so many of the job, in order.
    First(usize),
    /// Any others, and where each stands.
    Listed(Vec<Peer>, FxHashMap<Peer, usize>),
}

impl Members {
    /// These ranks, in this order.
    pub fn new(peers: Vec<Peer>) -> Self {
        if (0..).zip(&peers).all(|(rank, peer)| peer.0 == rank) {
            return Self::First(peers.len());
        }
        let ranks = peers.iter().copied().zip(0..).collect();
        Self::Listed(peers, ranks)
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        match self {
            Self::First(size) => *size,
            Self::Listed(peers, _) => peers.len(),
        }
    }

    /// The job's number for a member, or `None` if there are not that many.
    #[inline(always)]
    pub fn peer(&self, rank: usize) -> Option<Peer> {
        match self {
            Self::First(size) => (rank < *size).then_some(Peer(rank as u32)),
            Self::Listed(peers, _) => peers.get(rank).copied(),
        }
    }

    /// The job's number for each member, in order.
    pub fn peers(&self) -> impl Iterator<Item = Peer> {
        (0..self.len()).filter_map(|rank| self.peer(rank))
    }

    /// Where a rank of the job stands among the members.
    #[inline(always)]
    pub fn rank(&self, peer: Peer) -> Option<usize> {
        match self {
            Self::First(size) => Some(peer.index()).filter(|rank| rank < size),
            Self::Listed(_, ranks) => ranks.get(&peer).copied(),
        }
    }

    /// The job's numbers for all of them.
    pub fn as_set(&self) -> RankSet {
        match self {
            Self::First(size) => (0..*size).into(),
            Self::Listed(peers, _) => peers.iter().map(|peer| peer.index()).collect(),
        }
    }
}
