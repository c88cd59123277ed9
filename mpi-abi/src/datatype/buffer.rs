//! A buffer, a count and a datatype, checked and taken together.
#![allow(unsafe_code)]

use std::ops::{ControlFlow, Range};

use pcdp::raw::ElementType;

use super::basic::Basic;
use super::layout::Layout;
use super::shape::too_large;
use super::{Datatype, Definition, copy};
use crate::argument::{Address, length};
use crate::constants::*;
use crate::error::{Error, Result};
use crate::handle::DatatypeHandle;

/// Nothing is ever mapped below this, so an address there is null, or null plus an offset.
const LOWEST_ADDRESS: usize = 4096;

/// The size of fewer than this many of any basic type cannot overflow.
const MOST_BASICS: i64 = 1 << 56;

/// Memory that the program has lent, by the promise made to [`Address::new`].
#[derive(Clone)]
pub struct Buffer {
    /// Its first byte or, if it has gaps, what the layout's offsets count from.
    start: usize,
    pub bytes: usize,
    pub element: &'static ElementType,
    gaps: Option<Box<Layout>>,
}

#[cold]
fn unusable(address: Address, bytes: usize) -> Error {
    let message = match address.value() {
        0 => format!("the buffer for {bytes} bytes is a null pointer"),
        MPI_IN_PLACE => "MPI_IN_PLACE cannot stand for this buffer".into(),
        other => format!("{other:#x} is not the address of a buffer"),
    };
    Error::new(MPI_ERR_BUFFER, message)
}

/// A valid buffer of a basic type.
#[inline(always)]
pub fn plain(
    address: Address,
    count: i64,
    datatype: DatatypeHandle,
) -> Option<(*mut [u8], &'static Basic)> {
    let basic = Basic::get(datatype)?;
    let start = match (address.value(), count) {
        (start @ LOWEST_ADDRESS.., 0..MOST_BASICS) => start,
        (_, 0) => LOWEST_ADDRESS,
        _ => return None,
    };
    Some((
        std::ptr::slice_from_raw_parts_mut(start as *mut u8, count as usize * basic.size()),
        basic,
    ))
}

impl Buffer {
    #[inline(always)]
    pub fn new(address: Address, count: i64, datatype: DatatypeHandle) -> Result<Self> {
        match plain(address, count, datatype) {
            Some((bytes, basic)) => Ok(Self::whole(bytes.addr(), bytes.len(), &basic.element)),
            None => Self::placed(address, 0, count, &*Datatype::committed(datatype)?),
        }
    }

    #[inline(always)]
    fn whole(start: usize, bytes: usize, element: &'static ElementType) -> Self {
        Self { start, bytes, element, gaps: None }
    }

    /// `count` items that begin `offset` bytes from `address`.
    pub fn placed(address: Address, offset: i64, count: i64, item: &Definition) -> Result<Self> {
        let start = (address.value() as i64).saturating_add(offset);
        if let (Some(basic), 0..MOST_BASICS) = (item.predefined.and_then(Basic::get), count)
            && start >= LOWEST_ADDRESS as i64
            && !address.is_in_place()
        {
            let bytes = count as usize * basic.size();
            return Ok(Self::whole(start as usize, bytes, &basic.element));
        }
        let shape = item.shape.array(offset, length(count, "the count")?)?;
        let (base, bytes, element) = (address.value(), shape.size, item.element());
        if bytes == 0 {
            return Ok(Self::whole(LOWEST_ADDRESS, 0, element));
        }
        // With MPI_BOTTOM, which is null, the offsets are addresses.
        let first = (base as i64).checked_add(shape.span.lower).ok_or_else(too_large)?;
        if first < LOWEST_ADDRESS as i64 || address.is_in_place() {
            return Err(unusable(address, bytes));
        }
        Ok(match shape.layout.as_run() {
            Some(_) => Self::whole(first as usize, bytes, element),
            None => Self { start: base, bytes, element, gaps: Some(Box::new(shape.layout)) },
        })
    }

    /// Its bytes where they lie, unless it has gaps.
    #[inline(always)]
    pub fn direct(&self) -> Option<*mut [u8]> {
        let bytes = std::ptr::slice_from_raw_parts_mut(self.start as *mut u8, self.bytes);
        self.gaps.is_none().then_some(bytes)
    }

    fn with_layout<R>(&self, action: impl FnOnce(&Layout) -> R) -> R {
        action(self.gaps.as_deref().unwrap_or(&Layout::run(self.bytes)))
    }

    pub fn pack_onto(&self, packed: &mut Vec<u8>) -> Result<()> {
        reserve(packed, self.bytes)?;
        // SAFETY: the buffer is the program's to read, and `pack` fills the room just reserved.
        self.with_layout(|layout| unsafe {
            copy::pack(layout, self.start, packed.as_mut_ptr().add(packed.len()), self.bytes);
            packed.set_len(packed.len() + self.bytes);
        });
        Ok(())
    }

    /// Fills `packed` from its start.
    pub fn pack_into(&self, packed: &mut [u8]) {
        // SAFETY: the buffer is the program's to read, and no more is written than `packed` holds.
        self.with_layout(|layout| unsafe {
            copy::pack(layout, self.start, packed.as_mut_ptr(), packed.len())
        });
    }

    pub fn packed(&self) -> Result<Vec<u8>> {
        let mut packed = Vec::new();
        self.pack_onto(&mut packed).map(|()| packed)
    }

    /// Fills its start with `packed`.
    pub fn unpack(&self, packed: &[u8]) {
        // SAFETY: only buffers that the program passed for writing are unpacked into.
        self.with_layout(|layout| unsafe { copy::unpack(layout, self.start, packed) });
    }

    /// Copies its contents to the start of `other`.
    pub fn copy_to(&self, other: &Self) -> Result<()> {
        let bytes = self.bytes.min(other.bytes);
        // SAFETY: both are the program's, and `other` is for writing. The standard keeps them apart.
        unsafe {
            match (&self.gaps, &other.gaps) {
                (None, None) => {
                    std::ptr::copy(self.start as *const u8, other.start as *mut u8, bytes)
                }
                (Some(layout), None) => {
                    copy::pack(layout, self.start, other.start as *mut u8, bytes)
                }
                (None, Some(_)) => {
                    other.unpack(std::slice::from_raw_parts(self.start as *const u8, bytes))
                }
                (Some(_), Some(_)) => other.unpack(&self.packed()?),
            }
        }
        Ok(())
    }

    /// The addresses that it covers, in the order sent.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let _ = self.with_layout(|layout| {
            layout.visit(self.start as i64, &mut |runs| {
                let starts =
                    (0..runs.count as i64).map(|at| (runs.start + at * runs.stride) as usize);
                ranges.extend(starts.map(|start| start..start + runs.bytes));
                ControlFlow::Continue(())
            })
        });
        ranges
    }
}

pub fn reserve(bytes: &mut Vec<u8>, more: usize) -> Result<()> {
    let no_memory = |_| Error::new(MPI_ERR_NO_MEM, format!("no memory for a copy of {more} bytes"));
    bytes.try_reserve(more).map_err(no_memory)
}
