//! What a staged operation holds on to. Once it is over, its thread keeps the memory for the next,
//! so that a program's every step costs neither an allocation nor page faults.

use std::cell::RefCell;
use std::sync::Arc;

use super::loan::Loan;
use crate::datatype::buffer::{Buffer, reserve};
use crate::error::Result;

/// What a thread keeps at most: enough for the faces of a block, both ways, several times over.
const MOST_SPARE_BYTES: usize = 64 << 20;
const MOST_SPARES: usize = 256;

thread_local! {
    static SPARES: RefCell<Spares> = const { RefCell::new(Spares { all: Vec::new(), bytes: 0 }) };
}

struct Spares {
    #[expect(clippy::vec_box, reason = "the boxes are what is used again")]
    all: Vec<Box<Copies>>,
    bytes: usize,
}

#[derive(Default)]
pub struct Copies {
    memory: Vec<Vec<u8>>,
    /// How many of `memory` this operation has taken.
    taken: usize,
    /// The buffers to unpack into, each with the address of its packed bytes.
    pub targets: Vec<(Buffer, usize)>,
    pub loans: Vec<Loan>,
    pub kept: Vec<Arc<dyn Send + Sync>>,
}

impl Copies {
    pub fn new() -> Box<Self> {
        let take = |spares: &mut Spares| spares.all.pop().inspect(|it| spares.bytes -= it.bytes());
        // A call from a thread's destructor finds the spares gone.
        let spare = SPARES.try_with(|spares| take(&mut spares.borrow_mut()));
        spare.ok().flatten().unwrap_or_default()
    }

    fn bytes(&self) -> usize {
        self.memory.iter().map(Vec::capacity).sum()
    }

    /// The start of room for `bytes`, which stays in place until `self` is recycled or dropped.
    pub fn room(&mut self, bytes: usize) -> Result<*mut u8> {
        if self.taken == self.memory.len() {
            self.memory.push(Vec::new());
        }
        let memory = &mut self.memory[self.taken];
        if memory.capacity() < bytes {
            // Growing it would copy what it held.
            *memory = Vec::new();
            reserve(memory, bytes)?;
        }
        self.taken += 1;
        Ok(memory.as_mut_ptr())
    }

    #[inline(never)]
    pub fn recycle(mut self: Box<Self>) {
        self.taken = 0;
        self.targets.clear();
        self.loans.clear();
        self.kept.clear();
        let _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            let bytes = spares.bytes + self.bytes();
            if bytes <= MOST_SPARE_BYTES && spares.all.len() < MOST_SPARES {
                spares.all.push(self);
                spares.bytes = bytes;
            }
        });
    }
}
