//! The program's own operators. The runtime has packed bytes at any address, and the program's
//! function expects aligned items laid out as their datatype says.
#![allow(unsafe_code)]

use std::sync::Arc;

use pcdp::raw::Operand;

use crate::argument::{Address, Callback};
use crate::datatype::Definition;
use crate::datatype::buffer::{Buffer, reserve};
use crate::error::Result;
use crate::handle::DatatypeHandle;

#[derive(Clone, Copy)]
pub struct Function {
    pub callback: Callback,
    pub commutes: bool,
    /// Whether it takes an `MPI_Count`.
    pub large: bool,
}

/// A function, and the datatype that it is applied to.
#[derive(Clone)]
pub struct Applied {
    pub function: Function,
    pub handle: DatatypeHandle,
    pub item: Arc<Definition>,
}

/// The memory that one call of the function covers, so that its copies stay in the cache.
const BATCH_BYTES: usize = 32 << 10;
/// Enough for any C type, vectors included.
const ALIGN: usize = 64;

/// Room for items laid out as the program expects.
struct Room {
    _memory: Vec<u8>,
    base: Address,
}

impl Applied {
    fn room(&self, count: usize) -> Result<Room> {
        let shape = self.item.shape.array(0, count)?;
        // The function may copy whole structs, padding and all.
        let (span, bounds) = (shape.span, shape.bounds);
        let (lower, upper) = (span.lower.min(bounds.lower), span.upper.max(bounds.upper));
        let mut memory = Vec::new();
        reserve(&mut memory, (upper - lower) as usize + ALIGN)?;
        let base = (memory.as_mut_ptr() as i64 - lower + ALIGN as i64 - 1) & -(ALIGN as i64);
        // SAFETY: `count` items at that address lie within the memory, which it is kept with.
        Ok(Room { _memory: memory, base: unsafe { Address::new(base as *mut u8) } })
    }

    /// Calls the function on the program's own kind of buffers.
    pub fn call(&self, left: Address, right: Address, count: usize) {
        let Function { callback, large, .. } = self.function;
        for first in (0..count).step_by(i32::MAX as usize) {
            let offset = first as i64 * self.item.shape.extent();
            let [left, right] =
                [left, right].map(|base| base.value().wrapping_add_signed(offset as isize));
            let count = (count - first).min(i32::MAX as usize);
            // SAFETY: by the promise made for each address.
            unsafe {
                match large {
                    true => callback.reduce(left, right, count as i64, self.handle),
                    false => callback.reduce(left, right, count as i32, self.handle),
                }
            }
        }
    }

    /// Whether packed bytes are already as the function expects them.
    fn suits(&self, packed: &[u8]) -> bool {
        let shape = &self.item.shape;
        shape.layout.start_of_run() == Some(0)
            && shape.size as i64 == shape.extent()
            && packed.as_ptr().addr().is_multiple_of(shape.align)
    }

    pub fn apply(&self, output: &mut [u8], left: Operand<'_>, right: Operand<'_>) -> Result<()> {
        let size = self.item.shape.size;
        if output.is_empty() {
            return Ok(());
        }
        if let (Operand::Bytes(left), true) = (left, self.suits(output))
            && self.suits(left)
        {
            if let Operand::Bytes(right) = right {
                output.copy_from_slice(right);
            }
            // SAFETY: both hold that many items, and the function only reads the first.
            let [left, right] = unsafe {
                [left.as_ptr().cast_mut(), output.as_mut_ptr()].map(|it| Address::new(it))
            };
            self.call(left, right, output.len() / size);
            return Ok(());
        }
        let reach = size.max(self.item.shape.extent().unsigned_abs() as usize);
        let batch = (BATCH_BYTES / reach).clamp(1, output.len() / size);
        let rooms = [self.room(batch)?, self.room(batch)?];
        for start in (0..output.len()).step_by(batch * size) {
            let part = start..output.len().min(start + batch * size);
            let count = part.len() / size;
            let lay_out = |room: &Room, side: Operand<'_>| {
                let buffer = Buffer::of_items(room.base, 0, count as i64, &self.item);
                buffer.inspect(|buffer| buffer.unpack(&side.or(output)[part.clone()]))
            };
            lay_out(&rooms[0], left)?;
            let result = lay_out(&rooms[1], right)?;
            self.call(rooms[0].base, rooms[1].base, count);
            // SAFETY: the part is as long as the buffer.
            unsafe { result.pack_into(&mut output[part]) };
        }
        Ok(())
    }
}
