//! Where a send finds the rest of its payload: in the program's memory, or in storage of its own.

use crate::frame::CUT_BYTES;
use crate::memory::{Readable, SpreadLoan, Storage};

/// The parts of memory with gaps are a quarter of it, up to this size. The receiver unpacks one
/// while the next is packed, and each stays in the cache until the transport has copied it.
const PART_BYTES: usize = 128 << 10;

/// The same for a socket, where each part costs system calls: just under four TCP segments.
const FAR_PART_BYTES: usize = 255 << 10;

/// The program's memory, as a send borrows it.
pub enum Loan {
    /// It goes from where it lies.
    Whole(Readable),
    /// It goes a part at a time, by way of the operation's storage.
    Spread {
        /// The memory.
        memory: SpreadLoan,
        /// How much has been packed. The storage ends there.
        packed: usize,
    },
}

impl From<Readable> for Loan {
    #[inline(always)]
    fn from(bytes: Readable) -> Self {
        Self::Whole(bytes)
    }
}

/// The last `count` bytes.
#[inline(always)]
pub fn tail(storage: &Storage, count: usize) -> &[u8] {
    &storage.bytes()[storage.bytes().len() - count..]
}

impl Loan {
    /// The size of the payload.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        match self {
            Self::Whole(bytes) => bytes.get().len(),
            Self::Spread { memory, .. } => memory.bytes(),
        }
    }

    /// The payload after the bytes that have been `sent`: all, or a multiple of [`CUT_BYTES`].
    #[inline(always)]
    pub fn next<'a>(
        &'a mut self,
        sent: usize,
        storage: &'a mut Storage,
        is_far: impl FnOnce() -> bool,
    ) -> &'a [u8] {
        match self {
            Self::Whole(bytes) => &bytes.get()[sent..],
            Self::Spread { memory, packed } => {
                if sent == *packed {
                    *packed += pack_part(memory, sent, storage, is_far());
                }
                tail(storage, *packed - sent)
            }
        }
    }

    /// A copy of all the payload after the bytes that have been `sent`.
    pub fn rest(self, sent: usize) -> Storage {
        match self {
            Self::Whole(bytes) => bytes.get()[sent..].to_vec().into(),
            Self::Spread { memory, .. } => {
                let mut rest = Storage::default();
                memory.pack(sent..memory.bytes(), &mut rest);
                rest
            }
        }
    }
}

#[inline(never)]
fn pack_part(memory: &SpreadLoan, at: usize, storage: &mut Storage, is_far: bool) -> usize {
    let whole = memory.bytes();
    let near = whole.div_ceil(4).next_multiple_of(CUT_BYTES).min(PART_BYTES);
    let bytes = if is_far { FAR_PART_BYTES } else { near }.min(whole - at);
    memory.pack(at..at + bytes, storage);
    bytes
}
