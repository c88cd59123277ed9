//! Blocks of the host's shared memory, which ranks hand to each other whole.
//!
//! Each power of two has a region of its own, so freed blocks never need joining, and the regions
//! cost nothing until they are used. Nothing here takes a lock that a killed rank could keep.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use crate::os::mapping::{ALIGNMENT, Mapping};

/// The size of the smallest block, and the alignment of all.
pub const SMALLEST_BYTES: usize = 256;
const CLASSES: usize = 33;
/// The highest limit, at which the smallest blocks still have 32-bit numbers.
const MOST_BYTES: usize = SMALLEST_BYTES << (CLASSES - 2);

/// A stack of free blocks: a count of changes, and one more than the number of the top block.
#[repr(transparent)]
struct Stack(AtomicU64);

impl Stack {
    fn change(&self, new_top: impl Fn(u32) -> Option<u32>) -> Option<u32> {
        let changed =
            |word: u64| Some((word >> 32).wrapping_add(1) << 32 | u64::from(new_top(word as u32)?));
        self.0.fetch_update(AcqRel, Acquire, changed).ok().map(|word| word as u32)
    }

    fn push(&self, below: &[AtomicU32], number: u32) {
        self.change(|top| {
            below[number as usize].store(top, Relaxed);
            Some(number + 1)
        });
    }

    fn pop(&self, below: &[AtomicU32]) -> Option<u32> {
        self.change(|top| Some(below.get(top.checked_sub(1)? as usize)?.load(Relaxed)))
            .map(|top| top - 1)
    }
}

#[repr(C, align(128))]
struct Shelf {
    /// Free blocks that still have their pages.
    warm: Stack,
    /// Free blocks whose pages have gone back to the system.
    cold: Stack,
    /// How many blocks have ever been used.
    used: AtomicU32,
}

#[repr(C)]
struct Ledger {
    shelves: [Shelf; CLASSES],
    /// The bytes of all blocks that are in use or warm.
    held: AtomicUsize,
}

/// One rank's view of its host's heap. Nothing is mapped until it is needed.
pub struct Heap {
    file: OwnedFd,
    /// Where the heap starts in the file.
    start: usize,
    limit: usize,
    ledger: OnceLock<Mapping>,
    regions: [OnceLock<Mapping>; CLASSES],
}

/// The blocks of one size.
struct Class<'a> {
    shelf: &'a Shelf,
    /// For each free block, the one below it on its stack.
    below: &'a [AtomicU32],
    region: &'a Mapping,
    blocks_at: usize,
    block_bytes: usize,
}

impl Heap {
    /// A heap of at most `limit` bytes, in `file` from `start` on. A host's ranks give the same.
    pub fn new(file: OwnedFd, start: usize, limit: usize) -> Self {
        let (start, limit) = (start.next_multiple_of(ALIGNMENT), limit.min(MOST_BYTES));
        Self {
            file,
            start,
            limit,
            ledger: OnceLock::new(),
            regions: [const { OnceLock::new() }; CLASSES],
        }
    }

    fn map<'a>(
        &self,
        cell: &'a OnceLock<Mapping>,
        offset: usize,
        bytes: usize,
    ) -> io::Result<&'a Mapping> {
        if let Some(mapping) = cell.get() {
            return Ok(mapping);
        }
        let mapping = Mapping::new(self.file.as_fd(), self.start + offset, bytes)?;
        Ok(cell.get_or_init(|| mapping))
    }

    fn ledger(&self) -> io::Result<&Ledger> {
        let mapping = self.map(&self.ledger, 0, ALIGNMENT)?;
        // SAFETY: it is mapped and aligned, and all atomics, which are valid when zero.
        Ok(unsafe { mapping.at(0, size_of::<Ledger>()).cast().as_ref() })
    }

    #[inline]
    fn class(&self, class: usize) -> io::Result<Class<'_>> {
        let block_bytes = SMALLEST_BYTES << class;
        let blocks_at =
            (self.limit / SMALLEST_BYTES * size_of::<u32>()).next_multiple_of(ALIGNMENT);
        let bytes = blocks_at + self.limit.next_multiple_of(ALIGNMENT);
        let region = self.map(&self.regions[class], ALIGNMENT + class * bytes, bytes)?;
        let below = NonNull::slice_from_raw_parts(
            region.at(0, blocks_at).cast(),
            self.limit >> block_bytes.ilog2(),
        );
        // SAFETY: as for the ledger.
        let below = unsafe { below.as_ref() };
        Ok(Class { shelf: &self.ledger()?.shelves[class], below, region, blocks_at, block_bytes })
    }

    /// A block of at least `bytes` bytes, with whatever it last held.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> io::Result<Block> {
        let exhausted = || {
            let cause = format!(
                "there is no room for {bytes} more bytes in the host's {} of shared buffers; \
                 drop some, or raise --shared-limit",
                self.limit
            );
            io::Error::new(io::ErrorKind::OutOfMemory, cause)
        };
        let size = bytes.max(SMALLEST_BYTES).checked_next_power_of_two();
        let size = size.filter(|&size| size <= self.limit).ok_or_else(exhausted)?;
        let index = (size / SMALLEST_BYTES).ilog2() as usize;
        let Class { shelf, below, .. } = self.class(index)?;
        let number = match shelf.warm.pop(below) {
            Some(number) => number,
            None if self.reserve(size)? || self.trim().and_then(|()| self.reserve(size))? => {
                shelf.cold.pop(below).unwrap_or_else(|| shelf.used.fetch_add(1, Relaxed))
            }
            None => return Err(exhausted()),
        };
        // SAFETY: the block was free.
        unsafe { self.adopt(u64::from(number) << 8 | index as u64) }
    }

    fn reserve(&self, bytes: usize) -> io::Result<bool> {
        let within = |held: usize| Some(held + bytes).filter(|&held| held <= self.limit);
        Ok(self.ledger()?.held.fetch_update(AcqRel, Acquire, within).is_ok())
    }

    /// Gives the pages of all free blocks back.
    fn trim(&self) -> io::Result<()> {
        let ledger = self.ledger()?;
        for index in (0..CLASSES).filter(|&index| ledger.shelves[index].used.load(Relaxed) > 0) {
            let Class { shelf, below, region, blocks_at, block_bytes } = self.class(index)?;
            while let Some(number) = shelf.warm.pop(below) {
                // SAFETY: the block is free, and off its stack.
                unsafe { region.release(blocks_at + number as usize * block_bytes, block_bytes) };
                shelf.cold.push(below, number);
                ledger.held.fetch_sub(block_bytes, AcqRel);
            }
        }
        Ok(())
    }

    /// The block with this name.
    ///
    /// # Safety
    /// The name must come from [`Block::give_up`] on this host, and be adopted only once.
    #[inline]
    pub unsafe fn adopt(self: &Arc<Self>, name: u64) -> io::Result<Block> {
        let Class { region, blocks_at, block_bytes, .. } = self.class(usize::from(name as u8))?;
        let start = region.at(blocks_at + (name >> 8) as usize * block_bytes, block_bytes);
        Ok(Block { heap: Some(self.clone()), name, start })
    }
}

/// Shared memory that one rank owns at a time. Dropping it frees it.
pub struct Block {
    /// `None` once it has been given up.
    heap: Option<Arc<Heap>>,
    /// Its number, then a byte for its class.
    name: u64,
    start: NonNull<u8>,
}

// SAFETY: it owns plain bytes.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// All of it.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: it is mapped while the heap lives, and nobody else uses it.
        unsafe {
            std::slice::from_raw_parts(self.start.as_ptr(), SMALLEST_BYTES << self.name as u8)
        }
    }

    /// All of it, to change.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe {
            std::slice::from_raw_parts_mut(self.start.as_ptr(), SMALLEST_BYTES << self.name as u8)
        }
    }

    /// The heap that it was allocated or adopted through.
    pub fn heap(&self) -> &Arc<Heap> {
        self.heap.as_ref().expect("it has not been given up")
    }

    /// Lets go of it without freeing it, and gives the name by which another rank can adopt it.
    #[inline]
    pub fn give_up(mut self) -> (u64, Option<Arc<Heap>>) {
        (self.name, self.heap.take())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(Ok(class)) =
            self.heap.as_ref().map(|heap| heap.class(usize::from(self.name as u8)))
        {
            class.shelf.warm.push(class.below, (self.name >> 8) as u32);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::mapping::new_memory;

    #[test]
    fn threads_never_get_the_same_block_and_all_sizes_share_the_limit() {
        let heap = Arc::new(Heap::new(new_memory().unwrap(), 0, 1 << 20));
        std::thread::scope(|threads| {
            for mark in 1..=4_u8 {
                let heap = &heap;
                threads.spawn(move || {
                    let (mut rng, mut blocks) = (fastrand::Rng::with_seed(mark.into()), Vec::new());
                    for _ in 0..2000 {
                        blocks.push(heap.allocate(1 << rng.u32(..14)).unwrap());
                        blocks.last_mut().unwrap().bytes_mut()[..SMALLEST_BYTES].fill(mark);
                        if blocks.len() > 8 {
                            let block = blocks.swap_remove(rng.usize(..blocks.len()));
                            assert_eq!(block.bytes()[..SMALLEST_BYTES], [mark; SMALLEST_BYTES]);
                        }
                    }
                });
            }
        });
        let whole = heap.allocate(1 << 20).unwrap();
        assert_eq!(heap.allocate(1).err().unwrap().kind(), io::ErrorKind::OutOfMemory);
        drop(whole);
        heap.allocate(1).unwrap();
    }
}
