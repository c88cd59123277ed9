//! Under `--strict`: the checks that a program leaves alone the buffers of pending operations.
//!
//! Such an operation works on a copy, so the library does not touch the program's buffer until the
//! operation is completed, and any change before then is the program's.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use super::stage::Access;
use crate::constants::*;
use crate::datatype::buffer::Buffer;
use crate::error::{Result, ensure, fail};
use crate::job::Call;
use crate::sync::Lock;

/// The memory that pending receives will write: by start, its end and the receive. None overlap.
static AWAITED: Lock<BTreeMap<usize, (usize, Call)>> = Lock::new(BTreeMap::new());

pub struct Loan {
    buffer: Buffer,
    call: Call,
    /// Of its contents, if the program runs meanwhile.
    digest: Option<u64>,
    receives: bool,
    /// Its entries in [`AWAITED`].
    claimed: Vec<usize>,
}

fn digest(buffer: &Buffer) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    hasher.write(&buffer.packed()?);
    Ok(hasher.finish())
}

fn refuse_awaited(awaited: &BTreeMap<usize, (usize, Call)>, range: &Range<usize>) -> Result<()> {
    match awaited.range(..range.end).next_back() {
        Some((_, (end, other))) if *end > range.start => fail!(
            MPI_ERR_BUFFER,
            "the buffer overlaps one that {} at {} has yet to fill",
            other.name,
            other.site
        ),
        _ => Ok(()),
    }
}

impl Loan {
    pub fn new(call: Call, buffer: &Buffer, access: Access, pending: bool) -> Result<Self> {
        let receives = access != Access::Read;
        let digest = pending.then(|| digest(buffer)).transpose()?;
        let mut loan = Self { buffer: buffer.clone(), call, digest, receives, claimed: Vec::new() };
        for range in buffer.ranges() {
            let mut awaited = AWAITED.lock();
            refuse_awaited(&awaited, &range)?;
            if receives {
                awaited.insert(range.start, (range.end, call));
                loan.claimed.push(range.start);
            }
        }
        Ok(loan)
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            self.digest.is_none() || self.digest == Some(digest(&self.buffer)?),
            MPI_ERR_BUFFER,
            "the {} buffer of {} at {} was changed before that had completed",
            if self.receives { "receive" } else { "send" },
            self.call.name,
            self.call.site
        );
        Ok(())
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut awaited = AWAITED.lock();
        for start in &self.claimed {
            awaited.remove(start);
        }
    }
}
