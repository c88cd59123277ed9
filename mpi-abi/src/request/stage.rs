//! Turns the program's buffers into the contiguous bytes that the runtime works on.
//!
//! Most are used where they lie, at the cost of two comparisons. One with gaps is packed into a
//! copy, or unpacked from one when the operation has completed.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::loan::Loan;
use crate::datatype::buffer::{Buffer, reserve};
use crate::error::Result;
use crate::job::{self, Call};

/// The copies of one operation. The slices that it gives out are good while it lives and until
/// the operation has completed, whatever their lifetime says.
pub struct Stage {
    /// Whether the program runs before the operation completes.
    pending: bool,
    copies: Option<Box<Copies>>,
}

#[derive(Default)]
struct Copies {
    /// Each with the buffers that are unpacked from it, in turn.
    memory: Vec<(Vec<u8>, Vec<Buffer>)>,
    loans: Vec<Loan>,
    kept: Vec<Arc<dyn Send + Sync>>,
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
    pub fn new(pending: bool) -> Self {
        Self { pending, copies: None }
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
            _ => self.place_slowly(call, buffer.clone(), access),
        }
    }

    #[inline(never)]
    fn place_slowly(&mut self, call: Call, buffer: Buffer, access: Access) -> Result<*mut [u8]> {
        match buffer.direct() {
            Some(bytes) if !self.pending => self.lend(call, &buffer, access).map(|()| bytes),
            _ => Ok(self.copy(call, &[buffer], access)?),
        }
    }

    fn lend(&mut self, call: Call, buffer: &Buffer, access: Access) -> Result<()> {
        if job::is_strict() {
            let loan = Loan::new(call, buffer, access != Access::Read, self.pending)?;
            self.copies.get_or_insert_default().loans.push(loan);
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
        let (mut memory, bytes) = (Vec::new(), buffers.iter().map(|buffer| buffer.bytes).sum());
        reserve(&mut memory, bytes)?;
        for buffer in buffers {
            self.lend(call, buffer, access)?;
            if access != Access::Write {
                buffer.pack_onto(&mut memory)?;
            }
        }
        let targets = if access == Access::Read { Vec::new() } else { buffers.to_vec() };
        let start = memory.as_mut_ptr();
        self.copies.get_or_insert_default().memory.push((memory, targets));
        // SAFETY: that much is reserved, and stays in place in `self`. What has not been packed is
        // written by the runtime before anything reads it.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, bytes) })
    }

    /// Holds on to something else that the operation refers to.
    pub fn keep<T: Send + Sync + 'static>(&mut self, value: T) -> &'static T {
        let kept = Arc::new(value);
        let place = Arc::as_ptr(&kept);
        self.copies.get_or_insert_default().kept.push(kept);
        // SAFETY: it stays in place for as long as `self` lives.
        unsafe { &*place }
    }

    /// Once the operation has succeeded, gives the program the first `bytes` of its results.
    #[inline(always)]
    pub fn deliver(&mut self, bytes: impl FnOnce() -> usize) -> Result<()> {
        if self.copies.is_none() { Ok(()) } else { self.deliver_copies(bytes()) }
    }

    #[inline(never)]
    fn deliver_copies(&mut self, mut left: usize) -> Result<()> {
        let copies = self.copies.take().unwrap_or_default();
        copies.loans.iter().try_for_each(Loan::check)?;
        for (memory, targets) in &copies.memory {
            let mut offset = 0;
            for target in targets {
                let bytes = target.bytes.min(left);
                // SAFETY: the operation has written that much.
                target.unpack(unsafe {
                    std::slice::from_raw_parts(memory.as_ptr().add(offset), bytes)
                });
                (offset, left) = (offset + bytes, left - bytes);
            }
        }
        Ok(())
    }

    /// The program has let go of the request, so nothing can be said about when it uses the buffers.
    pub fn stop_checking(&mut self) {
        if let Some(copies) = &mut self.copies {
            copies.loans.clear();
        }
    }
}

#[inline(always)]
pub fn overlap(a: &[u8], b: &[u8]) -> bool {
    let (a, b) = (a.as_ptr_range(), b.as_ptr_range());
    a.start.max(b.start) < a.end.min(b.end)
}
