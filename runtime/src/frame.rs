//! The frames that ranks exchange: all that the engine and the transports have in common.

use bytemuck::{Pod, Zeroable};

/// A rank's number in the whole job, as opposed to its number in some communicator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Peer(pub u32);

impl Peer {
    /// The number, to index a table of all ranks.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What comes before each payload. A transport carries its bytes, and reads only the last two fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// The kind of frame, and the sender's label for the call that it comes from.
    pub kind_and_label: u32,
    /// The message's tag.
    pub tag: u32,
    /// The message's communicator.
    pub context: u64,
    /// What a collective's ranks must agree on.
    pub stamp: u64,
    /// The size of the whole message.
    pub bytes: u64,
    /// The sender's name for a message that takes more than one frame.
    pub token: u64,
}

impl Header {
    /// A copy made field by field. A wide load of fields that were just stored one by one has to
    /// wait for every earlier store, and the last frame's takes as long as a message does.
    #[inline(always)]
    pub fn copied(&self) -> Self {
        let &Self { kind_and_label, tag, context, bytes, stamp, token } = self;
        Self { kind_and_label, tag, context, bytes, stamp, token }
    }
}

/// A transport cuts a payload only at multiples of this, so that no number is cut in two.
pub const CUT_BYTES: usize = 64;

/// Where the engine writes frames. Those for one peer arrive in the order written.
pub trait Sink {
    /// Sends one frame with as much of `payload` as suits, and returns how much that was: all of
    /// it, or a positive multiple of [`CUT_BYTES`]. `None` means no room for now. Never blocks.
    fn put(&mut self, to: Peer, header: &Header, payload: &[u8]) -> Option<usize>;

    /// Sends a frame whole if that takes only a few instructions. False if it has done nothing.
    /// Such a frame has no token, so it must also be delivered whole.
    fn put_tiny(&mut self, _: Peer, _: &Header, _: &[u8]) -> bool {
        false
    }

    /// Whether a question to this peer takes microseconds to answer, and not a fraction of one.
    fn is_far(&self, _: Peer) -> bool {
        false
    }
}

/// Where a transport delivers frames that it may not have whole.
pub trait Inlet {
    /// Takes a whole frame, or the last part of one, which may be empty.
    fn frame(&mut self, from: Peer, header: &Header, payload: &[u8]);

    /// Whether a receive waits, which the next frame may be for.
    fn is_expecting(&self) -> bool {
        false
    }

    /// Takes a whole frame if the oldest receive waits for just that. False if it has done nothing.
    fn expected(&mut self, _: Peer, _: &Header, _: &[u8]) -> bool {
        false
    }

    /// Takes an earlier part, a multiple of [`CUT_BYTES`]. Returns the header for the next.
    fn part(&mut self, from: Peer, header: &Header, payload: &[u8]) -> Header;

    /// Where the next part belongs, if the transport may write it there itself and save a copy.
    fn room(&mut self, from: Peer, header: &Header) -> Option<&mut [u8]>;

    /// That many bytes of the [`room`](Self::room) have been written.
    fn landed(&mut self, from: Peer, header: &Header, bytes: usize);
}
