//! The one error type. Each error prints as a sentence with the rank and the user's line.

use std::{fmt, io};

use pcdp_protocol::Deadlock;

use crate::call::Call;
use crate::frame::Peer;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a job failed.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The process could not join its job, or tried to join twice.
    #[error("{0}")]
    Init(Box<str>),
    /// A source, destination or root is not a rank of the communicator.
    #[error("{0}")]
    InvalidRank(Box<Fault>),
    /// Some other argument makes no sense.
    #[error("{0}")]
    InvalidArgument(Box<Fault>),
    /// A message is longer than the buffer. It is gone, and the buffer is unchanged.
    #[error("{0}")]
    Truncated(Box<Fault>),
    /// A message holds another type than the buffer. It is gone, and the buffer is unchanged.
    #[error("{0}")]
    WrongType(Box<Fault>),
    /// There is no memory for a message, or no shared memory for a buffer.
    #[error("{0}")]
    OutOfMemory(Box<Fault>),
    /// An object could not be encoded or decoded.
    #[error("{0}")]
    Object(Box<Fault>),
    /// Ranks disagree about a collective. The job fails even if this is ignored.
    #[error("{0}")]
    Mismatch(Box<Fault>),
    /// The threading mode forbids the call.
    #[error("{0}")]
    Threading(Box<Fault>),
    /// Under `pcdprun --keep-going`, the call involves a rank that has died.
    #[error("{fault}")]
    #[non_exhaustive]
    RankFailed {
        /// The dead rank, as the call's communicator numbers it. [`NOBODY`](crate::NOBODY) if it
        /// is no member, and the call failed because its peer had gone on to `shrink`.
        rank: usize,
        /// The call.
        fault: Box<Fault>,
    },
    /// The rank has left its job, or the job has been stopped.
    #[error("{0}")]
    Ended(Box<Fault>),
    /// A job under [`testing`](crate::testing) cannot go on.
    #[error("{0}")]
    Deadlock(Box<Deadlock>),
    /// The program's own I/O failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The program's own error, from [`Error::other`].
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Wraps the program's own error, or a message.
    ///
    /// ```
    /// let size = "four".parse::<usize>().map_err(pcdp::Error::other);
    /// assert_eq!(size.unwrap_err().to_string(), "invalid digit found in string");
    /// ```
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }
}

/// A sentence, because this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A call that failed, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("rank {rank}, {call} at {place}: {cause}")]
#[non_exhaustive]
pub struct Fault {
    /// The caller's rank in the whole job.
    pub rank: usize,
    /// The function that it called.
    pub call: &'static str,
    /// Where it did so, as `file:line`.
    pub place: String,
    /// What went wrong.
    pub cause: String,
}

impl Fault {
    #[cold]
    pub(crate) fn new(rank: Peer, call: &Call, cause: impl fmt::Display) -> Box<Self> {
        let (place, cause) = (call.site.to_string(), cause.to_string());
        Box::new(Self { rank: rank.index(), call: call.name, place, cause })
    }
}
