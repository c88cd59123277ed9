//! C's pointer arguments as safe types. Making one takes the caller's word that the pointer is
//! null or as large as the standard says; using one checks for null, and names the argument.
#![allow(unsafe_code)]

mod callback;
mod data;
mod status;

use std::cell::Cell;
use std::ffi::CStr;

pub use callback::Callback;
pub use data::{Data, Parts};
pub use status::Status;

use crate::constants::*;
use crate::error::{Error, Result, ensure, fail};

/// A thin reference, so that an argument fits in two registers.
type Name = &'static &'static str;

#[cold]
fn null(name: Name) -> Error {
    Error::new(MPI_ERR_ARG, format!("`{name}` is a null pointer"))
}

/// Checks a count or a length.
#[inline]
pub fn length(count: impl Into<i64>, name: &str) -> Result<usize> {
    let count = count.into();
    ensure!(count >= 0, MPI_ERR_COUNT, "{name} is negative: {}", { count });
    Ok(count as usize)
}

/// A value or array that the library reads.
#[derive(Clone, Copy)]
pub struct In<T>(*const T, Name);

impl<T: Copy> In<T> {
    /// # Safety
    /// `pointer` is null, or valid until the call returns for as many items as the call describes.
    pub unsafe fn new(pointer: *const T, name: Name) -> Self {
        Self(pointer, name)
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn get(self) -> Result<T> {
        Out(self.0.cast_mut(), self.1).get()
    }

    pub fn all(self, count: impl Into<i64>) -> Result<Vec<T>> {
        Ok(self.cells(count)?.iter().map(Cell::get).collect())
    }

    /// The items in place; they are not to be changed.
    pub fn cells<'a>(self, count: impl Into<i64>) -> Result<&'a [Cell<T>]> {
        Out(self.0.cast_mut(), self.1).cells(count)
    }
}

impl In<u8> {
    pub fn text(self) -> Result<Vec<u8>> {
        self.get()?;
        // SAFETY: it is not null, and the standard's strings end in a zero byte.
        Ok(unsafe { CStr::from_ptr(self.0.cast()) }.to_bytes().to_vec())
    }
}

/// A value or array that the library writes, and may read.
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T, Name);

impl<T: Copy> Out<T> {
    /// # Safety
    /// As for [`In::new`], and it is writable.
    pub unsafe fn new(pointer: *mut T, name: Name) -> Self {
        Self(pointer, name)
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    /// `None` if the program passed null, as `MPI_STATUS_IGNORE` is.
    #[inline]
    pub fn optional<'a>(self) -> Option<&'a Cell<T>> {
        // SAFETY: by the promise of `new`; a `Cell` lets the program pass one pointer twice.
        unsafe { self.0.cast::<Cell<T>>().as_ref() }
    }

    /// Fails now, before the call has had any effect, if setting it would fail.
    #[inline]
    pub fn cell<'a>(self) -> Result<&'a Cell<T>> {
        self.optional().ok_or_else(|| null(self.1))
    }

    #[inline]
    pub fn get(self) -> Result<T> {
        self.cell().map(Cell::get)
    }

    #[inline]
    pub fn set(self, value: T) -> Result<()> {
        self.cell().map(|cell| cell.set(value))
    }

    #[inline]
    pub fn cells<'a>(self, count: impl Into<i64>) -> Result<&'a [Cell<T>]> {
        let count = count.into();
        if count < 0 {
            return fail!(MPI_ERR_COUNT, "the length of `{}` is negative: {count}", self.1);
        } else if count == 0 {
            return Ok(&[]);
        }
        self.cell()?;
        // SAFETY: as in `optional`, and it is not null.
        Ok(unsafe { std::slice::from_raw_parts(self.0.cast(), count as usize) })
    }

    /// Writes as many of `values` as there is room for.
    pub fn fill(self, room: impl Into<i64>, values: &[T]) -> Result<()> {
        let cells = self.cells(room.into().min(values.len() as i64))?;
        cells.iter().zip(values).for_each(|(cell, value)| cell.set(*value));
        Ok(())
    }
}

impl Out<u8> {
    /// Writes `text`, cut to fit `room` with its closing zero, and returns the length written.
    pub fn set_text(self, text: &[u8], room: i32) -> Result<i32> {
        let kept = &text[..text.len().min(room.max(1) as usize - 1)];
        self.fill(room, &[kept, &[0]].concat())?;
        Ok(kept.len() as i32)
    }
}

/// A number or array whose width differs between a call and its `_c` twin.
#[derive(Clone, Copy)]
pub enum Number {
    Narrow(Out<i32>),
    Wide(Out<i64>),
}

impl Number {
    /// # Safety
    /// As for [`In::new`] or, if it is set, [`Out::new`]. `T` is `i32` or `i64`.
    pub unsafe fn new<T>(pointer: *mut T, name: Name) -> Self {
        match size_of::<T>() {
            4 => Self::Narrow(Out(pointer.cast(), name)),
            _ => Self::Wide(Out(pointer.cast(), name)),
        }
    }

    pub fn get(self) -> Result<i64> {
        match self {
            Self::Narrow(out) => out.get().map(i64::from),
            Self::Wide(out) => out.get(),
        }
    }

    /// One of an array that has at least that many.
    #[inline(always)]
    pub fn at(self, index: usize) -> Result<i64> {
        Ok(match self {
            Self::Narrow(out) => out.cells(index as i64 + 1)?[index].get().into(),
            Self::Wide(out) => out.cells(index as i64 + 1)?[index].get(),
        })
    }

    pub fn all(self, count: impl Into<i64>) -> Result<Vec<i64>> {
        Ok(match self {
            Self::Narrow(out) => out.cells(count)?.iter().map(|cell| cell.get().into()).collect(),
            Self::Wide(out) => out.cells(count)?.iter().map(Cell::get).collect(),
        })
    }

    /// A value that does not fit becomes `MPI_UNDEFINED`, as the standard asks.
    pub fn set(self, value: i64) -> Result<()> {
        match self {
            Self::Narrow(out) => out.set(value.try_into().unwrap_or(MPI_UNDEFINED)),
            Self::Wide(out) => out.set(value),
        }
    }
}

/// A `void *`: a buffer, a value that means something only to the program, or a place for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(usize);

impl Address {
    /// # Safety
    /// Whatever the call's other arguments say is at `pointer` is there, and stays there until the
    /// operation that the call starts has completed.
    pub unsafe fn new(pointer: *mut u8) -> Self {
        Self(pointer as usize)
    }

    pub fn value(self) -> usize {
        self.0
    }

    pub fn is_in_place(self) -> bool {
        self.0 == MPI_IN_PLACE
    }

    /// Where a `void *` stands for a `void **`, writes a pointer through it.
    pub fn set_pointer(self, value: usize, name: Name) -> Result<()> {
        Out(self.0 as *mut usize, name).set(value)
    }
}
