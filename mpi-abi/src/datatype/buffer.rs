//! A buffer, a count and a datatype, checked and taken together.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::slice_from_raw_parts_mut;
use std::sync::Arc;

use pcdp::raw::{ElementType, Spread};

use super::basic::Basic;
use super::copy::Items;
use super::shape::{scale, too_large};
use super::{Datatype, Definition};
use crate::argument::{Address, Data, length};
use crate::constants::*;
use crate::error::{Error, Result};

/// Nothing is ever mapped below this, so an address there is null, or null plus an offset.
const LOWEST_ADDRESS: usize = 4096;

/// The size of fewer than this many of any basic type cannot overflow.
const MOST_BASICS: i64 = 1 << 56;

/// Memory that the program has lent, by the promise made to [`Address::new`].
#[derive(Clone)]
pub struct Buffer {
    /// Its first byte or, if it has gaps, what the first item's offsets count from.
    start: usize,
    pub bytes: usize,
    pub element: &'static ElementType,
    /// The type of its items, if it has gaps.
    gaps: Option<Arc<Definition>>,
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
pub fn plain(Data { address, count, datatype }: Data) -> Option<(*mut [u8], &'static Basic)> {
    let basic = Basic::get(datatype)?;
    let start = match (address.value(), count) {
        (start @ LOWEST_ADDRESS.., 0..MOST_BASICS) => start,
        (_, 0) => LOWEST_ADDRESS,
        _ => return None,
    };
    Some((slice_from_raw_parts_mut(start as *mut u8, count as usize * basic.size()), basic))
}

impl Buffer {
    #[inline(always)]
    pub fn new(data: Data) -> Result<Self> {
        Self::placed(data, 0)
    }

    #[inline(always)]
    fn whole(start: usize, bytes: usize, element: &'static ElementType) -> Self {
        Self { start, bytes, element, gaps: None }
    }

    /// The items that begin `offset` bytes from the address.
    #[inline(always)]
    pub fn placed(data: Data, offset: i64) -> Result<Self> {
        let moved = data.address.value().checked_add_signed(offset as isize);
        match plain(data).zip(moved) {
            Some(((bytes, basic), start @ LOWEST_ADDRESS..)) => {
                Ok(Self::whole(start, bytes.len(), &basic.element))
            }
            _ => Self::of_items(
                data.address,
                offset,
                data.count,
                Datatype::committed(data.datatype)?,
            ),
        }
    }

    /// As [`placed`](Self::placed), for a type whose handle may have been freed.
    pub fn of_items(
        address: Address,
        offset: i64,
        count: i64,
        item: &Arc<Definition>,
    ) -> Result<Self> {
        let (shape, element, items) = (&item.shape, item.element(), length(count, "the count")?);
        let bytes = scale(count, shape.size as i64)? as usize;
        if bytes == 0 {
            return Ok(Self::whole(LOWEST_ADDRESS, 0, element));
        }
        // With MPI_BOTTOM, which is null, the offsets are addresses.
        let (base, span) = (address.value() as i64, shape.span_of_array(offset, items)?);
        let first = base.checked_add(span.lower).ok_or_else(too_large)?;
        if first < LOWEST_ADDRESS as i64 || address.is_in_place() {
            return Err(unusable(address, bytes));
        }
        let items_touch = items == 1 || shape.extent() == shape.size as i64;
        if items_touch && shape.layout.start_of_run().is_some() {
            return Ok(Self::whole(first as usize, bytes, element));
        }
        let start = base.wrapping_add(offset) as usize;
        Ok(Self { start, bytes, element, gaps: Some(item.clone()) })
    }

    /// Its bytes where they lie, unless it has gaps.
    #[inline(always)]
    pub fn direct(&self) -> Option<*mut [u8]> {
        let bytes = slice_from_raw_parts_mut(self.start as *mut u8, self.bytes);
        self.gaps.is_none().then_some(bytes)
    }

    /// The buffer, if it has gaps.
    pub fn gapped(&self) -> Option<Gapped> {
        self.gaps.is_some().then(|| Gapped(self.clone()))
    }

    fn items(&self) -> Option<Items<'_>> {
        let shape = &self.gaps.as_ref()?.shape;
        Some(Items { layout: &shape.layout, base: self.start as i64, stride: shape.extent() })
    }

    /// Fills `packed` from its start.
    ///
    /// # Safety
    /// `packed` is writable, and no longer than the buffer.
    pub unsafe fn pack_into(&self, packed: *mut [u8]) {
        // SAFETY: the buffer is the program's to read, and the standard keeps the two apart.
        unsafe {
            match self.items() {
                Some(items) => items.pack(0, packed),
                None => std::ptr::copy(self.start as *const u8, packed.cast(), packed.len()),
            }
        }
    }

    pub fn packed(&self) -> Result<Vec<u8>> {
        let mut packed = Vec::new();
        reserve(&mut packed, self.bytes)?;
        // SAFETY: packing fills the room just reserved.
        unsafe {
            self.pack_into(slice_from_raw_parts_mut(packed.as_mut_ptr(), self.bytes));
            packed.set_len(self.bytes);
        }
        Ok(packed)
    }

    /// Fills its start with `packed`.
    pub fn unpack(&self, packed: &[u8]) {
        let packed = &packed[..packed.len().min(self.bytes)];
        // SAFETY: only buffers that the program passed for writing are unpacked into.
        unsafe {
            match self.items() {
                Some(items) => items.unpack(0, packed),
                None => std::ptr::copy(packed.as_ptr(), self.start as *mut u8, packed.len()),
            }
        }
    }

    /// Copies its contents to `other`, which is as large. One of the two has no gaps.
    #[inline(always)]
    pub fn copy_to(&self, other: &Self) {
        assert_eq!(self.bytes, other.bytes);
        // SAFETY: both are the program's, and `other` is for writing.
        unsafe {
            match other.direct() {
                Some(packed) => self.pack_into(packed),
                None => other.unpack(&*self.direct().expect("one side is packed")),
            }
        }
    }

    /// The addresses that it covers, in the order sent.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut add = |start, bytes| ranges.push(start as usize..start as usize + bytes);
        match self.items() {
            Some(Items { layout, base, stride }) => {
                layout.repeated(self.bytes / layout.size, stride).for_each_run(base, &mut add);
            }
            None if self.bytes > 0 => add(self.start as i64, self.bytes),
            None => {}
        }
        ranges
    }
}

/// A buffer with gaps, for the runtime to pack or unpack as its message moves.
#[derive(Clone)]
pub struct Gapped(Buffer);

impl Gapped {
    fn items(&self) -> Items<'_> {
        self.0.items().expect("it has gaps")
    }

    /// Whether all of one lies below all of the other.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        let bounds = |Self(buffer): &Self| {
            let shape = &buffer.gaps.as_ref()?.shape;
            shape.span_of_array(buffer.start as i64, buffer.bytes / shape.size).ok()
        };
        bounds(self)
            .zip(bounds(other))
            .is_some_and(|(a, b)| a.upper <= b.lower || b.upper <= a.lower)
    }
}

// SAFETY: packing fills all that it is given.
unsafe impl Spread for Gapped {
    fn bytes(&self) -> usize {
        self.0.bytes
    }

    fn pack(&self, at: usize, packed: &mut [MaybeUninit<u8>]) {
        assert!(at + packed.len() <= self.0.bytes);
        // SAFETY: that part of the buffer is the program's to read.
        unsafe { self.items().pack(at, std::ptr::from_mut(packed) as *mut [u8]) }
    }

    fn unpack(&self, at: usize, packed: &[u8]) {
        assert!(at + packed.len() <= self.0.bytes);
        // SAFETY: only buffers that the program passed for writing are received into.
        unsafe { self.items().unpack(at, packed) }
    }
}

pub fn reserve(bytes: &mut Vec<u8>, more: usize) -> Result<()> {
    let no_memory = |_| Error::new(MPI_ERR_NO_MEM, format!("no memory for a copy of {more} bytes"));
    bytes.try_reserve(more).map_err(no_memory)
}
