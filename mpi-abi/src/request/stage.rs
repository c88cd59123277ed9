//! Turns the program's buffers into the contiguous bytes that the runtime works on.
//!
//! Most are used where they lie, at the cost of two comparisons. One with gaps is packed into a
//! copy, or unpacked from one when the operation has completed.
#![allow(unsafe_code)]

use std::ptr::slice_from_raw_parts_mut;
use std::sync::Arc;

use super::copies::Copies;
use super::loan::Loan;
use crate::datatype::buffer::Buffer;
use crate::error::Result;
use crate::job::{self, Call};

/// The copies of one operation. The slices that it gives out are good while it lives and until
/// the operation has completed, whatever their lifetime says.
pub struct Stage {
    /// Whether the program runs before the operation completes.
    pending: bool,
    copies: Option<Box<Copies>>,
}

/// What an operation does with a buffer.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    Update,
}

impl Stage {
    #[inline(always)]
    pub fn blocking() -> Self {
        Self { pending: false, copies: None }
    }

    #[inline(always)]
    pub fn pending() -> Self {
        Self { pending: true, copies: None }
    }

    #[inline(always)]
    fn copies(&mut self) -> &mut Copies {
        self.copies.get_or_insert_with(Copies::new)
    }

    #[inline(always)]
    pub fn read(&mut self, call: Call, buffer: &Buffer) -> Result<&'static [u8]> {
        // SAFETY: the program has lent the buffer for the operation, and a copy lives in `self`.
        Ok(unsafe { &*self.place(call, buffer, Access::Read)? })
    }

    #[inline(always)]
    pub fn write(
        &mut self,
        call: Call,
        buffer: &Buffer,
        access: Access,
    ) -> Result<&'static mut [u8]> {
        // SAFETY: as in `read`; callers use `read_apart` for an input that might overlap.
        Ok(unsafe { &mut *self.place(call, buffer, access)? })
    }

    /// As `read`, for an operation that writes `output`. The standard forbids them to overlap, yet
    /// programs that do so often work elsewhere; they get a copy, and `--strict` reports them.
    #[inline(always)]
    pub fn read_apart(
        &mut self,
        call: Call,
        buffer: &Buffer,
        output: &[u8],
    ) -> Result<&'static [u8]> {
        let data = self.read(call, buffer)?;
        if overlap(data, output) {
            Ok(self.copy(call, std::slice::from_ref(buffer), Access::Read)?)
        } else {
            Ok(data)
        }
    }

    #[inline(always)]
    fn place(&mut self, call: Call, buffer: &Buffer, access: Access) -> Result<*mut [u8]> {
        match buffer.direct() {
            Some(bytes) if !job::is_strict() => Ok(bytes),
            _ => self.place_slowly(call, buffer, access),
        }
    }

    #[inline(never)]
    fn place_slowly(&mut self, call: Call, buffer: &Buffer, access: Access) -> Result<*mut [u8]> {
        match buffer.direct() {
            Some(bytes) if !self.pending => self.lend(call, buffer, access).map(|()| bytes),
            _ => Ok(self.copy(call, std::slice::from_ref(buffer), access)?),
        }
    }

    fn lend(&mut self, call: Call, buffer: &Buffer, access: Access) -> Result<()> {
        if job::is_strict() {
            let loan = Loan::new(call, buffer, access, self.pending)?;
            self.copies().loans.push(loan);
        }
        Ok(())
    }

    /// A copy that stands for all of `buffers`, one after another.
    #[inline(never)]
    pub fn copy(
        &mut self,
        call: Call,
        buffers: &[Buffer],
        access: Access,
    ) -> Result<&'static mut [u8]> {
        let bytes = buffers.iter().map(|buffer| buffer.bytes).fold(0, usize::saturating_add);
        let start = self.copies().room(bytes)?;
        let mut next = start;
        for buffer in buffers {
            self.lend(call, buffer, access)?;
            if access != Access::Write {
                // SAFETY: the room has this part for this buffer.
                unsafe { buffer.pack_into(slice_from_raw_parts_mut(next, buffer.bytes)) };
            }
            if access != Access::Read {
                self.copies().targets.push((buffer.clone(), next as usize));
            }
            next = next.wrapping_add(buffer.bytes);
        }
        // SAFETY: that much is reserved, and stays in place in `self`. What has not been packed is
        // written by the runtime before anything reads it.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, bytes) })
    }

    /// Holds on to something else that the operation refers to.
    pub fn keep<T: Send + Sync + 'static>(&mut self, value: T) -> &'static T {
        let kept = Arc::new(value);
        let place = Arc::as_ptr(&kept);
        self.copies().kept.push(kept);
        // SAFETY: it stays in place for as long as `self` lives.
        unsafe { &*place }
    }

    /// Whether it has nothing to deliver or give up.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.copies.is_none()
    }

    /// Gives up its copies, which the runtime must have let go of.
    #[inline(always)]
    pub fn release(&mut self) {
        if let Some(copies) = self.copies.take() {
            copies.recycle();
        }
    }

    /// Once the operation has succeeded, gives the program the first `bytes` of its results.
    #[inline(always)]
    pub fn deliver(&mut self, bytes: impl FnOnce() -> usize) -> Result<()> {
        self.copies.as_mut().map_or(Ok(()), |copies| deliver(copies, bytes()))
    }

    /// As `deliver`, without the checks of `--strict`.
    #[inline(always)]
    pub fn unpack(&mut self, bytes: usize) {
        self.copies.iter_mut().for_each(|copies| unpack(copies, bytes));
    }

    /// The program has let go of the request, so it may use the buffers at any time.
    pub fn stop_checking(&mut self) {
        if let Some(copies) = &mut self.copies {
            copies.loans.clear();
        }
    }
}

impl Drop for Stage {
    #[inline(always)]
    fn drop(&mut self) {
        self.release();
    }
}

#[inline(never)]
fn deliver(copies: &mut Copies, bytes: usize) -> Result<()> {
    if !copies.loans.is_empty() {
        copies.loans.drain(..).try_for_each(|loan| loan.check())?;
    }
    unpack(copies, bytes);
    Ok(())
}

#[inline(always)]
fn unpack(copies: &mut Copies, mut left: usize) {
    for (target, packed) in &copies.targets {
        let bytes = target.bytes.min(left);
        // SAFETY: the operation has written that much.
        target.unpack(unsafe { std::slice::from_raw_parts(*packed as *const u8, bytes) });
        left -= bytes;
    }
    copies.targets.clear();
}

#[inline(always)]
pub fn overlap(a: &[u8], b: &[u8]) -> bool {
    let (a, b) = (a.as_ptr_range(), b.as_ptr_range());
    a.start.max(b.start) < a.end.min(b.end)
}
