//! Working memory that outlives its call, so that the next does not take a fault on every page.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// The most that a thread keeps between calls.
const KEPT_BYTES: usize = 64 << 20;

/// Smaller needs share memory of this size.
const LEAST_BYTES: usize = 4096;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Bytes of no particular value.
#[derive(Default)]
pub struct Scratch {
    memory: Vec<u8>,
    length: usize,
}

impl Scratch {
    /// So many of them.
    pub fn new(length: usize) -> Self {
        if length == 0 {
            return Self::default();
        }
        let room = length.max(LEAST_BYTES);
        let spare = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            // One that is a little too small makes way, so that growing data leaves no trail.
            let near = spare.iter().rposition(|it| it.len() / 2 < room && room / 2 < it.len())?;
            Some(spare.remove(near)).filter(|memory| memory.len() >= room)
        });
        Self { memory: spare.ok().flatten().unwrap_or_else(|| vec![0; room]), length }
    }

    /// A copy of `bytes`.
    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut copy = Self::new(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }

    #[inline(never)]
    fn give_back(&mut self) {
        // A thread that is ending has nowhere to keep it.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            spare.push(std::mem::take(&mut self.memory));
            let mut kept: usize = spare.iter().map(Vec::len).sum();
            while kept > KEPT_BYTES {
                kept -= spare.remove(0).len();
            }
        });
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if self.length > 0 {
            self.give_back();
        }
    }
}

impl Deref for Scratch {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.memory[..self.length]
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[..self.length]
    }
}
