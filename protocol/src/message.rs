//! The conversation between one rank and its launcher. Ranks are numbered in the whole job.
//!
//! Each side first sends [`GREETING`](crate::codec::GREETING), without waiting for the other's.
//! The rank goes on with [`FromRank::Join`], and is answered by an [`Admission`]. After that the
//! launcher sends only [`ToRank`].

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::codec::{self, CodecError};
use crate::{Farewell, Pick, RankSet, Snapshot};

/// The bytes of unmatched messages that a rank holds, unless the user sets another total.
pub const DEFAULT_BUFFER_BYTES: usize = 256 << 20;

/// What carries messages between ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transport {
    /// Shared memory on a host, TCP between hosts.
    #[default]
    Auto,
    /// Unix sockets on a host, TCP between hosts.
    Unix,
    /// TCP everywhere.
    Tcp,
}

/// What is the same for every rank of a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// For each rank, the number of its host. Hosts are numbered from 0, without gaps.
    pub hosts: Vec<u32>,
    /// What carries the messages.
    pub transport: Transport,
    /// The network interface that ranks listen on between hosts; `None` for all of them.
    pub interface: Option<String>,
    /// What every socket between ranks must prove that it knows.
    pub secret: [u8; 32],
    /// Whether misuse that a job can survive fails it all the same.
    pub strict: bool,
    /// Whether a send may complete before its receive starts. Not under `--strict`.
    pub buffered: bool,
    /// The most bytes of unmatched messages that a rank holds.
    pub buffer_bytes: usize,
    /// The most bytes of buffers for hand-over on a host; `None` for half its memory.
    pub shared_bytes: Option<usize>,
    /// Whether every [`Choice`](crate::Choice) is left to the launcher, to explore or replay.
    pub steered: bool,
    /// Whether the job goes on when a rank fails.
    pub keep_going: bool,
}

impl Settings {
    /// The defaults, for `size` ranks on one host. A job that uses sockets must set `secret`.
    pub fn on_one_host(size: usize) -> Self {
        Self {
            hosts: vec![0; size],
            transport: Transport::Auto,
            interface: None,
            secret: [0; 32],
            strict: false,
            buffered: true,
            buffer_bytes: DEFAULT_BUFFER_BYTES,
            shared_bytes: None,
            steered: false,
            keep_going: false,
        }
    }
}

/// The launcher's answer to [`FromRank::Join`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Admission {
    /// The process is the rank. The host's memfd, which the launcher makes empty and the ranks
    /// lay out, has come as `SCM_RIGHTS` with this packet or one before it. So has the rank's
    /// journal, if the job is to be recorded.
    Welcome {
        /// The job's settings.
        settings: Settings,
        /// The cores that this host's ranks have between them, however they are pinned.
        cores: usize,
    },
    /// A living process is that rank already. This one is its child, and a job of its own.
    Child,
    /// The process cannot join, for this reason.
    Refused(String),
}

/// Where a rank accepts sockets from its peers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// The name of an abstract Unix socket, for peers on its host.
    pub unix: Option<String>,
    /// TCP addresses, of which some may not lead to it from every host.
    pub tcp: Vec<SocketAddr>,
}

/// The communicator that a shrink makes, or that one of its ranks proposes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survivors {
    /// The id of the communicator that is shrunk.
    pub of: u64,
    /// The new one's ranks. A proposal has all of the old one's.
    pub members: RankSet,
    /// The new one's id.
    pub context: u64,
}

/// What a rank tells its launcher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromRank {
    /// The first message: this process has called `init` as the rank given.
    Join(usize),
    /// The rank accepts sockets here.
    Listening(Address),
    /// Asks for a rank's address. The answer is [`ToRank::Address`] as soon as there is one, or
    /// [`ToRank::Gone`] once that rank has said goodbye or exited.
    Lookup(usize),
    /// The sender is finishing, and holds messages that this rank has no room for. The launcher
    /// sends that rank [`ToRank::Drain`], or answers [`ToRank::Gone`]. Repeated while it lasts.
    Deliver(usize),
    /// The rank has been stuck for a while. It does not say when it moves on.
    Blocked(Snapshot),
    /// The answer to the [`ToRank::Query`] with this number.
    Answer(u64, Snapshot),
    /// The rank is done with the library, and answers nothing more. Its process may go on.
    Goodbye(Farewell),
    /// The program called `abort`, and is about to exit with `status`.
    Abort {
        /// The job's exit status.
        status: u8,
        /// The line of the call.
        place: String,
    },
    /// The rank cannot go on, for a reason outside the program, such as a peer it cannot reach.
    Broken(String),
    /// The rank is in `shrink`. The answer is [`ToRank::Shrunk`], once every member is, or is gone.
    Shrink(Survivors),
}

/// What a launcher tells a rank that has joined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToRank {
    /// Where this rank accepts sockets.
    Address(usize, Address),
    /// This rank will never take another message.
    Gone(usize),
    /// Take in what peers are sending, even if the program is not in a call.
    Drain,
    /// Asks for a fresh snapshot, to be sent with this number.
    Query(u64),
    /// Settles the [`Choice`](crate::Choice) with this id.
    Decide(u64, Pick),
    /// This rank has failed, and the job goes on.
    Died(usize),
    /// The outcome of a [`FromRank::Shrink`], the same for all its members.
    Shrunk(Survivors),
    /// The calls that wait must fail: after a death, they wait for ranks that are in `shrink`.
    Interrupt,
}

// A rank's side of the codec. These are not generic, so their serde code is compiled here, and
// does not lengthen the build of `pcdp`.

impl FromRank {
    /// The body of this message's packet.
    pub fn encode(&self) -> Result<Vec<u8>, CodecError> {
        codec::encode(self)
    }
}

impl Admission {
    /// The answer in a packet's body.
    pub fn decode(body: &[u8]) -> Result<Self, CodecError> {
        codec::decode(body)
    }
}

impl ToRank {
    /// The message in a packet's body.
    pub fn decode(body: &[u8]) -> Result<Self, CodecError> {
        codec::decode(body)
    }
}
