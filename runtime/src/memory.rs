//! The program's buffers with their types and lifetimes erased, as the engine must hold them.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::ptr::{self, NonNull};

use bytemuck::Pod;

use crate::os::stream;

/// `to.copy_from_slice(from)`, without a call for the sizes of one or two numbers.
#[inline(always)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    assert_eq!(to.len(), from.len());
    // SAFETY: the slices are as long as each other, and one is exclusive.
    unsafe { copy_to(to.as_mut_ptr(), from) }
}

/// As [`copy`], from lines that another core has just written.
#[inline(always)]
pub fn copy_in(to: &mut [u8], from: &[u8]) {
    /// The C library copies more than this by `rep movsb`, which is slow to start.
    const PIECE_BYTES: usize = 2 << 10;
    /// Up to this size, pieces take 6 to 18% off a message's time. Above it they add to it.
    const MOST_BYTES: usize = 8 << 10;

    #[inline(never)]
    fn in_pieces(to: &mut [u8], from: &[u8]) {
        assert_eq!(to.len(), from.len());
        for (to, from) in to.chunks_mut(PIECE_BYTES).zip(from.chunks(PIECE_BYTES)) {
            to.copy_from_slice(from);
        }
    }
    if (PIECE_BYTES + 1..=MOST_BYTES).contains(&from.len()) {
        in_pieces(to, from)
    } else {
        copy(to, from)
    }
}

/// As [`copy`], and past the caches if `to` will have left them before it is read.
#[inline(always)]
pub fn copy_out(to: &mut [u8], from: &[u8], is_cold: bool) {
    if is_cold { stream::copy(to, from) } else { copy(to, from) }
}

/// # Safety
/// `to` must be valid for `from.len()` bytes of writes, apart from `from`.
#[inline(always)]
pub unsafe fn copy_to(to: *mut u8, from: &[u8]) {
    let (length, from) = (from.len(), from.as_ptr());
    // SAFETY: every range is within the first `length` bytes, for which the caller vouches.
    unsafe {
        if (8..=16).contains(&length) {
            ptr::copy_nonoverlapping(from, to, 8);
            ptr::copy_nonoverlapping(from.add(length - 8), to.add(length - 8), 8);
        } else if length == 4 {
            ptr::copy_nonoverlapping(from, to, 4);
        } else if length > 0 {
            ptr::copy_nonoverlapping(from, to, length);
        }
    }
}

/// Bytes on loan for an operation to read.
#[derive(Debug)]
pub struct Readable(NonNull<[u8]>);

// SAFETY: it stands for a `&[u8]`.
unsafe impl Send for Readable {}

impl Readable {
    /// # Safety
    /// The bytes must stay in place and unchanged until the operation is done or recalled.
    #[inline(always)]
    pub unsafe fn new(bytes: &[u8]) -> Self {
        Self(NonNull::from(bytes))
    }

    /// The bytes.
    #[inline(always)]
    pub fn get(&self) -> &[u8] {
        // SAFETY: the promise made to `new`.
        unsafe { self.0.as_ref() }
    }
}

/// Bytes on loan for an operation to write.
#[derive(Debug)]
pub struct Writable(NonNull<[u8]>);

// SAFETY: it stands for a `&mut [u8]`.
unsafe impl Send for Writable {}

impl Writable {
    /// # Safety
    /// The bytes must stay in place, and nothing else may use them, until the operation is done
    /// or recalled.
    #[inline(always)]
    pub unsafe fn new(bytes: &mut [u8]) -> Self {
        Self(NonNull::from(bytes))
    }

    /// The bytes.
    #[inline(always)]
    pub fn get(&mut self) -> &mut [u8] {
        // SAFETY: the promise made to `new`.
        unsafe { self.0.as_mut() }
    }
}

/// Memory with gaps, which a message reads or writes a part at a time. Positions count its bytes
/// without the gaps, and are always within it.
///
/// The methods run on any thread, under the rank's lock, so they must not call the library.
///
/// # Safety
/// `pack` must fill all of `packed`, and no method may panic.
pub unsafe trait Spread: Sync {
    /// Its size without the gaps, which never changes.
    fn bytes(&self) -> usize;

    /// Copies the bytes from position `at` on to `packed`.
    fn pack(&self, at: usize, packed: &mut [MaybeUninit<u8>]);

    /// Copies `packed` to the bytes from position `at` on.
    fn unpack(&self, at: usize, packed: &[u8]);
}

/// Memory with gaps, on loan to an operation.
pub struct SpreadLoan(NonNull<dyn Spread>);

// SAFETY: it stands for a `&dyn Spread`, which is `Sync`.
unsafe impl Send for SpreadLoan {}

impl SpreadLoan {
    /// # Safety
    /// `memory` must stay in place until the operation is done or recalled.
    pub unsafe fn new(memory: &dyn Spread) -> Self {
        // SAFETY: only the lifetime changes, for which the caller vouches.
        Self(unsafe { std::mem::transmute::<&dyn Spread, &'static dyn Spread>(memory) }.into())
    }

    fn get(&self) -> &dyn Spread {
        // SAFETY: the promise made to `new`.
        unsafe { self.0.as_ref() }
    }

    /// As [`Spread::bytes`].
    pub fn bytes(&self) -> usize {
        self.get().bytes()
    }

    /// Makes `storage`, which is for bytes, hold just this part.
    pub fn pack(&self, part: Range<usize>, storage: &mut Storage) {
        let mut packed = std::mem::take(storage).into_vec::<u8>();
        packed.clear();
        packed.reserve_exact(part.len());
        self.get().pack(part.start, &mut packed.spare_capacity_mut()[..part.len()]);
        // SAFETY: that many have been filled, as the trait demands.
        unsafe { packed.set_len(part.len()) };
        *storage = packed.into();
    }

    /// As [`Spread::unpack`].
    pub fn unpack(&self, at: usize, packed: &[u8]) {
        self.get().unpack(at, packed);
    }
}

/// A `Vec` of some plain type. Its bytes stay in place when it moves, so they can be on loan.
#[derive(Debug)]
pub struct Storage {
    start: NonNull<u8>,
    filled: usize,
    layout: Layout,
}

// SAFETY: it owns plain bytes.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Default for Storage {
    #[inline(always)]
    fn default() -> Self {
        Self::from(Vec::<u8>::new())
    }
}

impl<T: Pod> From<Vec<T>> for Storage {
    #[inline(always)]
    fn from(items: Vec<T>) -> Self {
        let mut items = ManuallyDrop::new(items);
        // SAFETY: a vector's pointer is not null, and its allocation has this valid layout.
        let (start, layout) = unsafe {
            let bytes = items.capacity() * size_of::<T>();
            let layout = Layout::from_size_align_unchecked(bytes, align_of::<T>());
            (NonNull::new_unchecked(items.as_mut_ptr()).cast(), layout)
        };
        Self { start, filled: size_of_val(items.as_slice()), layout }
    }
}

impl Storage {
    /// Room for `bytes` bytes, none of them filled, or `None` if memory has run out.
    pub fn with_room(bytes: usize, align: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes, align).ok()?;
        let start = match bytes {
            0 => ptr::without_provenance_mut(align),
            // SAFETY: the size is not zero.
            _ => unsafe { alloc::alloc(layout) },
        };
        Some(Self { start: NonNull::new(start)?, filled: 0, layout })
    }

    /// Whether anything is allocated.
    #[inline(always)]
    pub fn has_memory(&self) -> bool {
        self.layout.size() > 0
    }

    /// Fills the next bytes of the room.
    #[inline]
    pub fn append(&mut self, bytes: &[u8]) {
        assert!(bytes.len() <= self.layout.size() - self.filled);
        // SAFETY: the range is within the allocation, and past every slice handed out.
        unsafe { copy_to(self.start.as_ptr().add(self.filled), bytes) };
        self.filled += bytes.len();
    }

    /// The filled bytes.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: that many bytes are initialised, since plain types have no padding.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.filled) }
    }

    /// The filled bytes, to change.
    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and any bytes make a value of a plain type.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.filled) }
    }

    /// The vector. Panics unless the storage was made from, or for, whole values of `T`.
    #[inline(always)]
    pub fn into_vec<T: Pod>(self) -> Vec<T> {
        const { assert!(size_of::<T>() > 0, "an element must take at least one byte") };
        if !self.has_memory() {
            return Vec::new();
        }
        let size = size_of::<T>();
        assert!(self.layout.align() == align_of::<T>() && self.layout.size().is_multiple_of(size));
        let this = ManuallyDrop::new(self);
        let (length, capacity) = (this.filled / size, this.layout.size() / size);
        // SAFETY: the allocation has the layout of `capacity` values, and `length` are filled.
        unsafe { Vec::from_raw_parts(this.start.as_ptr().cast(), length, capacity) }
    }
}

impl Drop for Storage {
    #[inline(always)]
    fn drop(&mut self) {
        if self.has_memory() {
            // SAFETY: the global allocator gave this pointer for this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
        }
    }
}
