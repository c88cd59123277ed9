//! Memory that the ranks of a host share: a memfd, and mappings of it.
#![allow(unsafe_code)]

use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;

use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap, munmap};

/// A multiple of every machine's page size.
pub const ALIGNMENT: usize = 64 << 10;

/// The bytes of memory that the host has.
pub fn host_memory() -> io::Result<usize> {
    Ok(nix::sys::sysinfo::sysinfo()?.ram_total() as usize)
}

/// Makes an empty file in memory, which vanishes with its last user.
pub fn new_memory() -> io::Result<OwnedFd> {
    Ok(memfd_create("pcdp", MFdFlags::MFD_CLOEXEC)?)
}

/// A shared mapping. Its pages are zero until written, and cost nothing until touched.
#[derive(Debug)]
pub struct Mapping {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: a mapping hands out only raw pointers.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps `bytes` of `file` from `offset` on, a multiple of [`ALIGNMENT`]. The file grows to fit.
    pub fn new(file: BorrowedFd<'_>, offset: usize, bytes: usize) -> io::Result<Self> {
        let length = NonZeroUsize::new(bytes).ok_or(io::ErrorKind::InvalidInput)?;
        let in_file = |at: usize| at.try_into().map_err(io::Error::other);
        // Unlike `ftruncate`, this never undoes what another rank has grown.
        fallocate(file, FallocateFlags::empty(), in_file(offset + bytes - 1)?, 1)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no existing memory changes.
        let start =
            unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, file, in_file(offset)?) }?;
        let mapping = Self { start: start.cast(), bytes };
        // SAFETY: the advice leaves the contents alone. A core dump would fill every hole.
        unsafe { madvise(start, bytes, MmapAdvise::MADV_DONTDUMP) }?;
        Ok(mapping)
    }

    /// The bytes of a file that no other process touches for as long as this one lives.
    pub fn leak(self) -> &'static mut [u8] {
        let this = std::mem::ManuallyDrop::new(self);
        // SAFETY: the mapping is never undone, and nothing else points into it.
        unsafe { std::slice::from_raw_parts_mut(this.start.as_ptr(), this.bytes) }
    }

    /// The address of `bytes` bytes at `offset`, valid while the mapping lives.
    pub fn at(&self, offset: usize, bytes: usize) -> NonNull<u8> {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset);
        // SAFETY: the offset is inside the mapping.
        unsafe { self.start.add(offset) }
    }

    /// Asks for a range's pages now, which is quicker than a fault for each. Only a hint.
    pub fn populate(&self, offset: usize, bytes: usize) {
        // SAFETY: the advice leaves the contents alone.
        let _ = unsafe {
            madvise(self.at(offset, bytes).cast(), bytes, MmapAdvise::MADV_POPULATE_WRITE)
        };
    }

    /// Gives a range's memory back to the system, if it is whole pages.
    ///
    /// # Safety
    /// Nothing may be using the range, which may read as zero afterwards.
    pub unsafe fn release(&self, offset: usize, bytes: usize) {
        if (offset | bytes).is_multiple_of(ALIGNMENT) {
            // SAFETY: the caller's promise.
            let _ =
                unsafe { madvise(self.at(offset, bytes).cast(), bytes, MmapAdvise::MADV_REMOVE) };
        }
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whoever holds a pointer from `at` also keeps the mapping alive.
        let _ = unsafe { munmap(self.start.cast(), self.bytes) };
    }
}
