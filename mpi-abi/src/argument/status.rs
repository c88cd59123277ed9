//! `MPI_Status`: three fields that the program reads, and five words that are the library's.

use std::cell::Cell;

use crate::constants::*;

/// A call that completes one operation must leave `MPI_ERROR` as it is.
const UNCHANGED: i32 = -1;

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
    /// Of a send or a collective.
    pub const BLANK: Self = Self::new(MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    /// Of a null or inactive request.
    pub const EMPTY: Self = Self::BLANK.with_error(MPI_SUCCESS);
    /// Of a receive from `MPI_PROC_NULL`.
    pub const NOBODY: Self = Self::new(MPI_PROC_NULL, MPI_ANY_TAG, 0);
    pub const CANCELLED: Self = Self { cancelled: 1, ..Self::BLANK };

    pub const fn new(source: i32, tag: i32, bytes: usize) -> Self {
        Self { source, tag, error: UNCHANGED, cancelled: 0, bytes: bytes as u64, unused: 0 }
    }

    pub const fn with_error(self, error: i32) -> Self {
        Self { error, ..self }
    }

    #[inline]
    pub fn set_error(of: Option<&Cell<Self>>, error: i32) {
        if let Some(status) = of {
            // SAFETY: nothing borrows a cell's contents. To copy the whole would stall, just after
            // it has been written.
            unsafe { (*status.as_ptr()).error = error };
        }
    }

    #[inline]
    pub fn write(self, to: Option<&Cell<Self>>) {
        if let Some(to) = to {
            to.set(if self.error == UNCHANGED { self.with_error(to.get().error) } else { self });
        }
    }
}
