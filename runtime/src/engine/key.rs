//! What messages and receives are matched by.

use crate::frame::Peer;

/// A communicator, a peer and a tag. A receive may leave the last two open.
///
/// It is two words, so that it travels in registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key {
    /// The communicator; odd for its collectives.
    pub context: u64,
    /// The tag, then the peer, then the shape. An open field is zero.
    rest: u64,
}

/// How many ways there are to leave fields open.
pub const SHAPES: u8 = 4;
const ANY_PEER: u8 = 1;
const ANY_TAG: u8 = 2;
const PEER_AT: u32 = 32;
const SHAPE_AT: u32 = 62;

/// The bits that count in a key of this shape.
#[inline(always)]
fn fixed_bits(shape: u8) -> u64 {
    const TAG: u64 = (1 << PEER_AT) - 1;
    const PEER: u64 = (1 << SHAPE_AT) - 1 - TAG;
    static BITS: [u64; SHAPES as usize] = [PEER | TAG, TAG, PEER, 0];
    BITS[usize::from(shape % SHAPES)]
}

impl Key {
    /// `None` is the wildcard.
    #[inline(always)]
    pub fn new(context: u64, peer: Option<Peer>, tag: Option<u32>) -> Self {
        let open = |field: u8| u64::from(field) << SHAPE_AT;
        let peer = peer.map_or(open(ANY_PEER), |peer| u64::from(peer.0) << PEER_AT);
        Self { context, rest: peer | tag.map_or(open(ANY_TAG), u64::from) }
    }

    /// Which fields are open: a number below [`SHAPES`], and 0 for none.
    #[inline(always)]
    pub fn shape(self) -> u8 {
        (self.rest >> SHAPE_AT) as u8
    }

    /// `None` is the wildcard.
    #[inline(always)]
    pub fn peer(self) -> Option<Peer> {
        let peer = (self.rest & fixed_bits(ANY_TAG)) >> PEER_AT;
        (self.shape() & ANY_PEER == 0).then_some(Peer(peer as u32))
    }

    /// `None` is the wildcard.
    #[inline(always)]
    pub fn tag(self) -> Option<u32> {
        (self.shape() & ANY_TAG == 0).then_some(self.rest as u32)
    }

    /// The key with the fields of `shape` open as well.
    #[inline(always)]
    pub fn opened(self, shape: u8) -> Self {
        let shape = shape | self.shape();
        Self { rest: self.rest & fixed_bits(shape) | u64::from(shape) << SHAPE_AT, ..self }
    }

    /// Whether a receive with this key takes a message with that one.
    #[inline(always)]
    pub fn accepts(&self, message: &Self) -> bool {
        self.context == message.context
            && (self.rest ^ message.rest) & fixed_bits(self.shape()) == 0
    }
}
