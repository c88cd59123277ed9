//! A communicator as one of its ranks holds it, and the rank's stay in its job.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::call::Call;
use crate::collective::Placement;
use crate::engine::Name;
use crate::error::{Error, Result};
use crate::frame::Peer;
use crate::members::Members;
use crate::progress::Rank;

/// Held by every communicator. The rank leaves its job when the last lets go.
struct Stay {
    rank: Arc<Rank>,
    /// How many contexts the rank has proposed.
    contexts: AtomicU64,
}

impl Drop for Stay {
    fn drop(&mut self) {
        self.rank.finish();
    }
}

/// A set of ranks whose messages are apart from all others.
pub struct Group {
    /// The rank that holds it.
    pub rank: Arc<Rank>,
    /// Even, and the same on all its ranks. No other communicator of any of them has had it.
    pub context: u64,
    /// Its ranks.
    pub members: Arc<Members>,
    /// Where this rank stands among them.
    pub me: usize,
    /// How many they are.
    pub size: usize,
    /// Where they run.
    pub placement: Arc<Placement>,
    /// How many collectives have started. Changed only under the rank's lock.
    sequence: AtomicU32,
    /// How many requests hold it. Changed only under the rank's lock.
    pub tethers: AtomicUsize,
    stay: Arc<Stay>,
}

impl Group {
    /// All the ranks of the job.
    pub fn world(rank: Arc<Rank>) -> Arc<Self> {
        let members = Members::First(rank.settings.hosts.len());
        let stay = Stay { rank, contexts: 0.into() };
        Self::new(Arc::new(stay), 0, Arc::new(members), Name::Given("world".into()))
    }

    /// Another communicator of this rank's, which must be one of `members`.
    pub fn derive(&self, context: u64, members: Arc<Members>, name: Name) -> Arc<Self> {
        Self::new(self.stay.clone(), context, members, name)
    }

    fn new(stay: Arc<Stay>, context: u64, members: Arc<Members>, name: Name) -> Arc<Self> {
        let rank = stay.rank.clone();
        rank.step().engine.records.communicators.insert(context, (name, members.clone()));
        let (me, size) = (members.rank(rank.me).expect("it is a member"), members.len());

        let placement = Placement::new(&rank, &members).into();
        Arc::new(Self {
            rank,
            context,
            members,
            me,
            size,
            placement,
            sequence: 0.into(),
            tethers: 0.into(),
            stay,
        })
    }

    /// A context that no rank of the job has proposed before: a count, above this rank's number.
    pub fn fresh_context(&self) -> u64 {
        let count = self.stay.contexts.fetch_add(1, Relaxed) + 1;
        2 * (count * self.rank.settings.hosts.len() as u64 + u64::from(self.rank.me.0))
    }

    /// The number of the collective that starts now. Only under the rank's lock.
    #[inline(always)]
    pub fn next_sequence(&self) -> u32 {
        let sequence = self.sequence.load(Relaxed);
        self.sequence.store(sequence.wrapping_add(1), Relaxed);
        sequence
    }

    /// The job's number for a member that the program gave as its `role`, such as "root".
    #[inline(always)]
    pub fn peer(&self, call: &Call, role: &str, rank: usize) -> Result<Peer> {
        self.members.peer(rank).ok_or_else(|| self.out_of_range(*call, role, rank))
    }

    #[cold]
    fn out_of_range(&self, call: Call, role: &str, rank: usize) -> Error {
        let ranks = match self.size {
            1 => "only rank 0".into(),
            size => format!("ranks 0 to {}", size - 1),
        };
        let cause = format_args!("{role} {rank} is out of range: the communicator has {ranks}");
        Error::InvalidRank(self.rank.fault(&call, cause))
    }

    /// The error for an argument that makes no sense.
    #[cold]
    pub fn invalid(&self, call: &Call, cause: impl std::fmt::Display) -> Error {
        Error::InvalidArgument(self.rank.fault(call, cause))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The world's name stays, for the farewell.
        if self.context != 0 {
            self.rank.step().engine.records.communicators.remove(&self.context);
        }
    }
}
