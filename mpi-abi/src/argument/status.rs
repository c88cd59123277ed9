//! `MPI_Status`: three fields that the program reads, and five words that are the library's.

use std::cell::Cell;

use crate::constants::*;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    pub cancelled: i32,
    pub bytes: u64,
    unused: u64,
}

impl Status {
    /// Of a null or inactive request, a send or a collective.
    pub const EMPTY: Self = Self::new(MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    /// Of a receive from `MPI_PROC_NULL`.
    pub const NOBODY: Self = Self::new(MPI_PROC_NULL, MPI_ANY_TAG, 0);
    pub const CANCELLED: Self = Self { cancelled: 1, ..Self::EMPTY };

    pub const fn new(source: i32, tag: i32, bytes: usize) -> Self {
        Self { source, tag, error: MPI_SUCCESS, cancelled: 0, bytes: bytes as u64, unused: 0 }
    }

    pub fn failed(error: i32) -> Self {
        Self { error, ..Self::EMPTY }
    }

    /// Leaves `MPI_ERROR` as it is, as a call that completes one operation must.
    #[inline]
    pub fn write(self, to: Option<&Cell<Self>>) {
        if let Some(to) = to {
            to.set(Self { error: to.get().error, ..self });
        }
    }
}
