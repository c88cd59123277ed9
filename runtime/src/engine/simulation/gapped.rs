//! A request's buffer as memory with gaps. Its bytes are in fact together, and only the way to
//! them differs.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard};

use crate::memory::Spread;

/// `None` once the program has its buffer back.
pub struct Gapped(Mutex<Option<Vec<u8>>>);

impl Gapped {
    pub fn new(bytes: Vec<u8>) -> Box<Self> {
        Box::new(Self(Mutex::new(Some(bytes))))
    }

    /// Any later use by the engine panics.
    pub fn take_back(&self) -> Vec<u8> {
        self.lock().take().unwrap()
    }

    fn lock(&self) -> MutexGuard<'_, Option<Vec<u8>>> {
        self.0.lock().unwrap()
    }

    fn on_loan<T>(&self, act: impl FnOnce(&mut [u8]) -> T) -> T {
        act(self.lock().as_mut().expect("the loan is over"))
    }
}

// SAFETY: `pack` writes every byte.
unsafe impl Spread for Gapped {
    fn bytes(&self) -> usize {
        self.on_loan(|bytes| bytes.len())
    }

    fn pack(&self, at: usize, packed: &mut [MaybeUninit<u8>]) {
        self.on_loan(|bytes| {
            let part = &bytes[at..][..packed.len()];
            // SAFETY: they are as long as each other, and one is exclusive.
            unsafe { crate::memory::copy_to(packed.as_mut_ptr().cast(), part) }
        });
    }

    fn unpack(&self, at: usize, packed: &[u8]) {
        self.on_loan(|bytes| bytes[at..][..packed.len()].copy_from_slice(packed));
    }
}
