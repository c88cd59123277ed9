//! Memory that the ranks of a host share: a memfd, mapped whole.
#![allow(unsafe_code)]

use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap, munmap};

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
    /// Sizes `file` and maps it. All who share the file must give the same size.
    pub fn new(file: BorrowedFd<'_>, bytes: usize) -> io::Result<Self> {
        let length = NonZeroUsize::new(bytes).ok_or(io::ErrorKind::InvalidInput)?;
        nix::unistd::ftruncate(file, bytes.try_into().map_err(io::Error::other)?)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no existing memory changes.
        let start = unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, file, 0) }?;
        let mapping = Self { start: start.cast(), bytes };
        // SAFETY: the advice leaves the contents alone. A core dump would fill every hole.
        unsafe { madvise(start, bytes, MmapAdvise::MADV_DONTDUMP) }?;
        Ok(mapping)
    }

    /// The address of `bytes` bytes at `offset`, valid while the mapping lives.
    pub fn at(&self, offset: usize, bytes: usize) -> NonNull<u8> {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset);
        // SAFETY: the offset is inside the mapping.
        unsafe { self.start.add(offset) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whoever holds a pointer from `at` also keeps the mapping alive.
        let _ = unsafe { munmap(self.start.cast(), self.bytes) };
    }
}
