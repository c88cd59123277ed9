//! What the head and the shards say to each other, directly or through an agent.

use std::ffi::OsString;
use std::time::Duration;

use pcdp_journal::Reading;
use pcdp_protocol::{FromRank, Settings, ToRank};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;

/// The rank that reads the launcher's standard input.
pub const INPUT_RANK: usize = 0;

/// One program of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// Its name and arguments.
    pub words: Vec<OsString>,
    pub directory: OsString,
    /// Variables to set, later ones over earlier.
    pub environment: Vec<(OsString, OsString)>,
}

/// One rank's place in a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub rank: usize,
    /// An index into [`Assignment::programs`].
    pub program: usize,
}

/// The parts of a machine that ranks can be pinned to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    Thread,
    Core,
    Socket,
    Numa,
}

/// What each rank is pinned to.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pinning {
    pub unit: Unit,
    pub units_per_rank: usize,
}

/// One host's share of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub host: String,
    pub seats: Vec<Seat>,
    pub programs: Vec<Program>,
    /// The launcher's working directory.
    pub origin: OsString,
    pub pinning: Option<Pinning>,
    /// The rank that runs in gdb, on the launcher's terminal.
    pub debugged: Option<usize>,
    pub input: Feed,
    /// The most bytes of one stream that may be on their way to the user.
    pub window: usize,
    /// How many records each rank keeps, if the job is recorded.
    pub records: Option<usize>,
    /// How long a rank has between being told to end and being killed.
    pub grace: Duration,
    pub link_timeout: Duration,
}

/// How [`INPUT_RANK`] gets its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Feed {
    Nothing,
    /// It shares the launcher's descriptor, and so takes only what it reads.
    Inherited,
    /// Through [`Order::Input`].
    Relayed,
}

/// One rank's standard output or standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stream {
    pub rank: usize,
    pub is_error: bool,
}

/// What a shard knows of the times in a rank's journal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    /// A moment before the rank.
    #[serde(with = "ReadingFields")]
    pub before: Reading,
    /// One after it.
    #[serde(with = "ReadingFields")]
    pub after: Reading,
    /// The tick at which its process ended.
    pub ended: u64,
}

/// Keeps serde out of the journal's crate.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Reading")]
struct ReadingFields {
    ticks: u64,
    nanoseconds: i64,
}

/// From the head, downwards.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Start the ranks. Answered by [`Event::Idle`] once nothing of them is left.
    Start(Settings),
    /// Empty the shared memory for another run. Answered by [`Event::Idle`].
    Reset,
    /// The head's clock says this. Answered by [`Event::Clock`] and [`Event::Idle`].
    Clock(i64),
    Tell(usize, ToRank),
    /// The answer to [`Event::InputWanted`]; empty at the end of the input.
    Input(#[serde(with = "serde_bytes")] Vec<u8>),
    /// This many bytes of the stream have been written, so as many more may be sent.
    Credit(Stream, usize),
    /// Pass this signal on to the ranks.
    Signal(i32),
    /// Send `signal` to whatever still runs `after` this long, and kill it after the grace.
    Stop {
        after: Duration,
        signal: i32,
    },
    /// The link works.
    Beat,
}

impl Order {
    /// The rank that the order concerns, unless it is for all.
    pub fn rank(&self) -> Option<usize> {
        match self {
            Self::Tell(rank, _) | Self::Credit(Stream { rank, .. }, _) => Some(*rank),
            Self::Input(_) => Some(INPUT_RANK),
            _ => None,
        }
    }
}

/// Upwards, to the head.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Said(usize, Box<FromRank>),
    /// Output. It is empty at the end of a stream whose last line is unfinished.
    Output(Stream, #[serde(with = "serde_bytes")] Vec<u8>),
    InputWanted,
    /// A rank's process ended with this wait status. All that it said has come before.
    Exited(usize, i32),
    /// This many seats have no process and no output left, and are ready for a start.
    Idle(usize),
    /// The next piece of a rank's journal. All come before its seat is idle.
    Journal(usize, Timing, #[serde(with = "serde_bytes")] Vec<u8>),
    /// The host of `rank` was `asked` at that time of the head's, and `answered` at its own.
    Clock {
        rank: usize,
        asked: i64,
        answered: i64,
    },
    Warning(String),
    Failed(Failure),
    /// The link works.
    Beat,
}
