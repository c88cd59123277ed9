//! Handles: the words by which a program names the library's objects.
//!
//! A predefined handle is a small number. Any other is a generation in the upper half and, in the
//! lower, a kind and an index into that kind's [`Table`]. It is never an address, so that a stale,
//! uninitialised or mistyped handle is an error and not a crash.

pub mod leaks;
mod table;

pub use table::{Fate, Table};

use crate::constants::*;
use crate::error::Error;

/// What all kinds of handle have in common.
pub trait Handle: Copy + PartialEq {
    const KIND: usize;
    const NOUN: &str;
    const NULL: Self;
    const ERROR_CLASS: i32;
    /// Whether all calls that make or free one check the thread level.
    const ONLY_WHILE_RUNNING: bool = Self::KIND == RequestHandle::KIND;

    fn from_word(word: usize) -> Self;
    fn word(self) -> usize;

    /// Its name in `mpi.h`, if it is predefined.
    fn name(self) -> Option<&'static str> {
        HANDLE_NAMES.iter().find(|(word, _)| *word == self.word()).map(|(_, name)| *name)
    }

    /// The error for a handle that names no object.
    #[cold]
    fn invalid(self) -> Error {
        let (noun, word) = (Self::NOUN, self.word());
        let message = match self.name() {
            Some(name) if self == Self::NULL => format!("the {noun} is {name}"),
            Some(name) => format!("{name} cannot be the {noun} here"),
            None if table::kind(word) == Self::KIND => format!("the {noun} has been freed"),
            None => format!("{word:#x} is no {noun} handle; has the variable been set?"),
        };
        Error::new(Self::ERROR_CLASS, message)
    }
}

macro_rules! handles {
    ($($kind:literal $name:ident $noun:literal $null:ident $class:ident;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub usize);

        impl Handle for $name {
            const KIND: usize = $kind;
            const NOUN: &str = $noun;
            const NULL: Self = $null;
            const ERROR_CLASS: i32 = $class;

            fn from_word(word: usize) -> Self {
                Self(word)
            }

            fn word(self) -> usize {
                self.0
            }
        }
    )*};
}

handles! {
    1 CommHandle "communicator" MPI_COMM_NULL MPI_ERR_COMM;
    2 DatatypeHandle "datatype" MPI_DATATYPE_NULL MPI_ERR_TYPE;
    3 ErrhandlerHandle "error handler" MPI_ERRHANDLER_NULL MPI_ERR_ERRHANDLER;
    4 GroupHandle "group" MPI_GROUP_NULL MPI_ERR_GROUP;
    5 InfoHandle "info" MPI_INFO_NULL MPI_ERR_INFO;
    6 MessageHandle "message" MPI_MESSAGE_NULL MPI_ERR_ARG;
    7 OpHandle "operator" MPI_OP_NULL MPI_ERR_OP;
    8 RequestHandle "request" MPI_REQUEST_NULL MPI_ERR_REQUEST;
    9 FileHandle "file" MPI_FILE_NULL MPI_ERR_FILE;
    10 SessionHandle "session" MPI_SESSION_NULL MPI_ERR_SESSION;
    11 WinHandle "window" MPI_WIN_NULL MPI_ERR_WIN;
}
