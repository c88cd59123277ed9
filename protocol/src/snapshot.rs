//! What a rank says of its own state: while it waits, and when it finishes.
//!
//! Ranks are numbered in the whole job. A place is `file:line`, or `[module+0xoffset]` for a
//! caller in C, which whoever prints it looks up in that module's debug information.

use serde::{Deserialize, Serialize};

use crate::RankSet;

/// One rank's state, taken after it has handled every frame within its reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Equal in two stuck snapshots only if the rank was in the same calls all the time between.
    pub epoch: u64,
    /// Whether it is proved that only a peer can make the rank go on.
    pub stuck: bool,
    /// What each waiting thread is in, and each unfinished non-blocking collective.
    pub calls: Vec<BlockedCall>,
    /// One entry for each peer that is not silent, ascending.
    pub traffic: Vec<Traffic>,
    /// The oldest few messages from each sender that no receive has matched.
    pub unmatched: Vec<Message>,
    /// The last few collectives that the rank started, oldest first.
    pub collectives: Vec<Collective>,
    /// In a steered job, what waits for the launcher's decision.
    pub choices: Vec<Choice>,
    /// In a steered job, the ids of decided choices that have since met a pick they did not offer.
    pub outdated: Vec<u64>,
}

/// A call that cannot return yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlockedCall {
    /// The function, such as `recv` or `MPI_Waitall`.
    pub name: String,
    /// Where the program called it.
    pub place: String,
    /// Whether one of `waits` is enough; otherwise it needs them all.
    pub needs_any: bool,
    /// Whether this is a non-blocking collective, which goes on whatever the threads do.
    pub background: bool,
    /// The unfinished operations. Of many that the same ranks can release, only the first few.
    pub waits: Vec<Wait>,
}

/// One unfinished operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Wait {
    /// What it is.
    pub operation: Operation,
    /// Any one of these ranks could complete it.
    pub ranks: RankSet,
    /// Its communicator.
    pub comm: Communicator,
    /// The function that started it, such as `irecv`.
    pub name: String,
    /// Where the program started it.
    pub place: String,
}

/// A communicator, as reports name it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Communicator {
    /// The same on all its ranks, and never used for another. The world's is 0.
    pub id: u64,
    /// `world`, a name that the program gave, or how it was made: `split at src/main.rs:12`.
    pub name: String,
}

/// The kinds of unfinished operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    /// A receive or a probe.
    Receive {
        /// `None` is the wildcard.
        source: Option<usize>,
        /// `None` is the wildcard.
        tag: Option<u32>,
    },
    /// A send to the one rank in [`Wait::ranks`].
    Send {
        /// Its tag.
        tag: u32,
        /// Its size.
        bytes: usize,
        /// Why it needs its receive.
        reason: Unbuffered,
    },
    /// A step of this collective.
    Collective(Collective),
}

/// Why a send waits for its receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unbuffered {
    /// The call always does.
    Synchronous,
    /// The job runs without buffering.
    Strict,
    /// The message is larger than any that is buffered.
    Large,
    /// The receiver holds its total of unmatched messages, which is this many bytes.
    BufferFull(usize),
}

/// One rank's call of a collective. Ranks agree if they have the same `signature` for the same
/// communicator and `sequence`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collective {
    /// Its communicator.
    pub comm: Communicator,
    /// How many collectives the rank had started on that communicator before, wrapping.
    pub sequence: u32,
    /// A digest of operation, root, size and operator.
    pub signature: u64,
    /// The call in words: `bcast of 4 f64 from root 0`.
    pub description: String,
    /// Where the program called it.
    pub place: String,
}

/// Frames between a rank and one peer. None is in flight if one's `sent` is the other's `handled`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// The peer.
    pub peer: usize,
    /// Frames sent to it.
    pub sent: u64,
    /// Frames from it that have been handled.
    pub handled: u64,
}

/// A message that no receive has taken.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    /// Its sender.
    pub source: usize,
    /// Its communicator. The name is empty where the rank does not know it.
    pub comm: Communicator,
    /// Its tag, or its collective's sequence number.
    pub tag: u32,
    /// Its contents in words: `4 f64`.
    pub contents: String,
    /// The function that sent it.
    pub name: String,
    /// Where the program sent it.
    pub place: String,
    /// The sender's collective, if the message is a step of one.
    pub collective: Option<Collective>,
}

/// Something that timing would decide, were the job not steered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    /// Counts the rank's choices in program order, so it is the same in a run that repeats.
    pub id: u64,
    /// The function that has the choice.
    pub name: String,
    /// Where the program called it.
    pub place: String,
    /// What it can take now, ascending. It may be empty.
    pub picks: Vec<Pick>,
    /// Whether the call only polls. It can then be given [`Pick::Nothing`], and must be when
    /// nothing else in the job can move, whether or not `picks` offers that.
    pub polls: bool,
}

/// One way to settle a [`Choice`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Pick {
    /// A receive or probe takes this rank's message.
    Source(usize),
    /// A wait for any of several requests takes the one at this index.
    Request(usize),
    /// A poll finds nothing yet.
    Nothing,
}

/// What a rank leaves behind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Farewell {
    /// Its last state, with no calls.
    pub last: Snapshot,
    /// How many messages reached it and were never received. `last.unmatched` has the first few.
    pub unreceived: u64,
    /// One entry for each peer that is not silent, ascending.
    pub mail: Vec<Mail>,
    /// The first few requests that the program neither completed nor dropped.
    pub requests: Vec<Wait>,
    /// Collectives that ranks disagreed on, in words. They fail the job even if the program
    /// ignored the error.
    pub faults: Vec<String>,
    /// The dead ranks that the program has been told of.
    pub noticed: RankSet,
    /// Whether the program said that it was done, as with `MPI_Finalize`, and did not just leave.
    pub finalized: bool,
}

/// Messages between a rank and one peer. Where one's `sent` is more than the other's `arrived`,
/// the rest came after the receiver had finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    /// The peer.
    pub peer: usize,
    /// Messages sent to it.
    pub sent: u64,
    /// Messages from it that arrived, received or not.
    pub arrived: u64,
    /// The last few messages sent to it, oldest first.
    pub latest: Vec<Message>,
}
