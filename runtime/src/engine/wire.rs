//! What the fields of a frame's header mean.

use pcdp_protocol::MAX_RANKS;

use super::key::Key;
use super::label::LabelId;
use crate::frame::{Header, Peer};

/// The kinds of frame. Those that start a message are matched in the order sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// Its payload starts here, and is paid for with credit.
    Eager,
    /// The same, and the sender waits for [`Kind::Matched`].
    Acknowledged,
    /// The sender holds the payload until a receive answers [`Kind::Go`].
    Held,
    /// The same, but the receiver may also ask for it to buffer it.
    Bufferable,
    /// More payload of the message with this token.
    Data,
    /// Send the payload of the message with this token.
    Go,
    /// A receive has taken the message with this token.
    Matched,
    /// `bytes` of credit come back.
    Credit,
    /// Part of the meaning of the sender's next label, which takes `bytes` in all.
    Label,
    /// A whole message, which is the block of shared memory that the stamp names.
    Handed,
}

const KIND_BITS: u32 = 4;

impl Kind {
    /// The header's first field.
    #[inline(always)]
    pub fn with(self, label: LabelId) -> u32 {
        label.0 << KIND_BITS | self as u32
    }

    /// A header for a frame that starts no message.
    #[inline(always)]
    pub fn header(self, token: u64, bytes: usize) -> Header {
        Header { kind_and_label: self as u32, token, bytes: bytes as u64, ..Header::default() }
    }
}

impl Header {
    /// `None` for a kind that no rank sends.
    #[inline(always)]
    pub(super) fn kind(&self) -> Option<Kind> {
        use Kind::*;
        Some(match self.kind_and_label % (1 << KIND_BITS) {
            0 => Eager,
            1 => Acknowledged,
            2 => Held,
            3 => Bufferable,
            4 => Data,
            5 => Go,
            6 => Matched,
            7 => Credit,
            8 => Label,
            9 => Handed,
            _ => return None,
        })
    }

    /// Whether it starts a message that was paid for with credit.
    #[inline(always)]
    pub(super) fn is_eager(&self) -> bool {
        matches!(self.kind(), Some(Kind::Eager | Kind::Acknowledged))
    }

    /// What its message is matched by.
    #[inline(always)]
    pub(super) fn key(&self, from: Peer) -> Key {
        Key::new(self.context, Some(from), Some(self.tag))
    }

    #[inline(always)]
    pub(super) fn label(&self) -> LabelId {
        LabelId(self.kind_and_label >> KIND_BITS)
    }

    /// What holding the message counts against credit and the receiver's total.
    #[inline(always)]
    pub(super) fn cost(&self) -> usize {
        /// About what the receiver keeps beside the payload.
        const ENVELOPE_BYTES: usize = 128;
        /// More than any host has, and little enough that sums of costs do not overflow.
        const MOST_BYTES: u64 = 1 << 46;
        self.bytes.min(MOST_BYTES) as usize + ENVELOPE_BYTES
    }
}

/// The context in which a communicator's collectives travel, apart from its other messages.
#[inline(always)]
pub fn collective_context(context: u64) -> u64 {
    context | 1
}

/// Whether a context is that of some communicator's collectives.
#[inline(always)]
pub fn is_collective(context: u64) -> bool {
    context & 1 == 1
}

/// A collective's size in one word with its root, or a digest of its counts. Zero for other messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp(pub u64);

const ROOT_BITS: u32 = MAX_RANKS.ilog2() + 1;

impl Stamp {
    /// `bytes` is a size that all ranks give alike, if the collective has one.
    #[inline(always)]
    pub fn new(root: Option<usize>, bytes: Option<usize>) -> Self {
        let field = |value: Option<usize>| value.map_or(0, |value| value as u64 + 1);
        Self(field(bytes) << ROOT_BITS | field(root))
    }

    /// Adds a `digest` of counts to one without a root, as a number that is no rank's.
    pub fn with_counts(self, digest: u64) -> Self {
        Self(self.0 | (MAX_RANKS as u64 + 1 + digest % (MAX_RANKS as u64 - 1)))
    }

    /// The root's rank in its communicator.
    pub fn root(self) -> Option<usize> {
        (self.0 as usize % (1 << ROOT_BITS)).checked_sub(1).filter(|&root| root < MAX_RANKS)
    }

    /// The size.
    pub fn bytes(self) -> Option<usize> {
        ((self.0 >> ROOT_BITS) as usize).checked_sub(1)
    }
}
