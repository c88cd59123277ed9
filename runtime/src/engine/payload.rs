//! The bytes of a message that waits for its receive. A number or two take no allocation.

use std::ops::Deref;

use crate::memory;

const TINY_BYTES: usize = 16;

/// As much of a message as has come.
pub enum Payload {
    /// All of it, in so many of these bytes.
    Tiny(usize, [u8; TINY_BYTES]),
    /// Any other.
    Growing(Vec<u8>),
}

impl Default for Payload {
    fn default() -> Self {
        Self::Growing(Vec::new())
    }
}

impl Payload {
    /// Adds a part of a message of `whole` bytes, and drops any that is past them.
    #[inline]
    pub fn append(&mut self, part: &[u8], whole: usize) {
        let Self::Growing(bytes) = self else { return };
        let missing = whole - bytes.len();
        if bytes.is_empty() && part.len() == whole && whole <= TINY_BYTES {
            // Filled where it lies, since moving it just afterwards would stall.
            *self = Self::Tiny(whole, [0; TINY_BYTES]);
            if let Self::Tiny(_, tiny) = self {
                memory::copy(&mut tiny[..whole], part);
            }
        } else {
            let part = &part[..part.len().min(missing)];
            // Room follows what has come, and not what the sender says will.
            if part.len() > bytes.capacity() - bytes.len() {
                bytes.reserve_exact(missing.min(bytes.len().max(super::EAGER_BYTES)));
            }
            bytes.extend_from_slice(part);
        }
    }
}

impl Deref for Payload {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Tiny(length, bytes) => &bytes[..*length],
            Self::Growing(bytes) => bytes,
        }
    }
}
