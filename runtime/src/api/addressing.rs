//! Sources and tags, with their wildcard, and what a receive says of its message.

use crate::raw;

/// The type of [`ANY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Any;

/// As a receive's source or tag: whichever comes first.
pub const ANY: Any = Any;

/// The [`Status::source`] of an operation whose peer was `None`.
pub const NOBODY: usize = usize::MAX;

/// Whom to receive from: made from a `usize`, an `Option<usize>` or [`ANY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// This rank.
    Rank(usize),
    /// Any rank.
    Any,
    /// No rank, as at the edge of a grid. The receive completes at once, with a count of 0.
    Nobody,
}

impl From<usize> for Source {
    #[inline(always)]
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}

impl From<Option<usize>> for Source {
    #[inline(always)]
    fn from(rank: Option<usize>) -> Self {
        rank.map_or(Self::Nobody, Self::Rank)
    }
}

impl From<Any> for Source {
    #[inline(always)]
    fn from(_: Any) -> Self {
        Self::Any
    }
}

/// The tag to receive: made from a `u32` or [`ANY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub(crate) Option<u32>);

impl From<u32> for Tag {
    #[inline(always)]
    fn from(tag: u32) -> Self {
        Self(Some(tag))
    }
}

impl From<Any> for Tag {
    #[inline(always)]
    fn from(_: Any) -> Self {
        Self(None)
    }
}

/// A message's envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The rank that sent it; for a send, the rank that it went to. [`NOBODY`] if that was `None`.
    pub source: usize,
    /// Its tag.
    pub tag: u32,
    /// Its length in items of the buffer; from a probe, in elements; for an object, in bytes.
    pub count: usize,
}

impl Status {
    #[inline(always)]
    pub(crate) fn counting(raw::Status { source, tag, bytes }: raw::Status, item: usize) -> Self {
        Self { source, tag, count: bytes.checked_div(item).unwrap_or(0) }
    }
}
