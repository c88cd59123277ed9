//! Sorting records into parts by their keys' hashes, and sending each part to its rank.
//! Between ranks it moves whole blocks, and never decodes them.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use pcdp::{Max, Result};
use serde::Serialize;

use super::store::{Spill, Store, Writer};
use super::{Key, MapReduce, Step};
use crate::Value;

/// The parts that a rank cuts its records into, when their table is over the budget.
pub const BUCKETS: usize = 16;

/// Writes each record to the part that its key belongs to.
pub struct Sorter {
    hasher: FixedState,
    parts: Vec<Writer>,
}

impl Sorter {
    /// With a part for each rank.
    pub fn by_rank(job: &MapReduce) -> Self {
        Self::new(job, job.comm.size(), 0)
    }

    /// Each `level` hashes in its own way, since a part's keys agree in the hashes before.
    fn new(job: &MapReduce, parts: usize, level: u64) -> Self {
        let spill = Spill::new(job);
        let parts = (0..parts).map(|_| Writer::new(&spill)).collect();
        Self { hasher: FixedState::with_seed(level), parts }
    }

    #[inline]
    pub fn push(&mut self, key: &impl Key, value: &impl Serialize) -> Step {
        let part = (u128::from(self.hasher.hash_one(key)) * self.parts.len() as u128) >> 64;
        self.parts[part as usize].push(&(key, value))
    }

    pub fn finish(self) -> Step<Vec<Store>> {
        self.parts.into_iter().map(Writer::finish).collect()
    }
}

/// Cuts a rank's records into [`BUCKETS`], for the `level`th time.
pub fn split<K: Key, V: Value>(job: &MapReduce, store: Store, level: u64) -> Step<Vec<Store>> {
    let mut sorter = Sorter::new(job, BUCKETS, level);
    store.read(|(key, value): (K, V)| sorter.push(&key, &value))?;
    sorter.finish()
}

/// Sends each rank its part, and gives what came, in the order of the senders. A round moves at
/// most one block between each two ranks.
#[track_caller]
pub fn exchange(job: &MapReduce, name: &'static str, mut parts: Vec<Store>) -> Result<Store> {
    let (comm, spill) = (&job.comm, Spill::new(job));
    let mut arrived = vec![Store::default(); comm.size()];
    arrived[comm.rank()] = std::mem::take(&mut parts[comm.rank()]);
    let mut rounds = 0;
    let longest = parts.iter().map(|part| part.0.len()).max().unwrap_or(0);
    comm.allreduce(&longest, &mut rounds, Max)?;

    let mut parts: Vec<_> = parts.into_iter().map(|part| part.0.into_iter()).collect();
    let (mut bytes, mut counts) = (Vec::new(), vec![0; comm.size()]);
    // A rank whose disk fails stays in the rounds, so that the others can finish and be told.
    let mut outcome: Step = Ok(());
    for _ in 0..rounds {
        bytes.clear();
        counts.fill(0);
        outcome = outcome.and_then(|()| {
            for (part, count) in parts.iter_mut().zip(&mut counts) {
                if let Some(block) = part.next() {
                    let block = block.bytes()?;
                    bytes.extend_from_slice(&block);
                    *count = block.len();
                }
            }
            Ok(())
        });
        let received = comm.alltoallv(&bytes, &counts)?;
        outcome = outcome.and_then(|()| {
            for (rank, store) in arrived.iter_mut().enumerate() {
                if !received.part(rank).is_empty() {
                    store.0.push(spill.keep(received.part(rank))?);
                }
            }
            Ok(())
        });
    }
    job.step(name, || outcome)?;
    Ok(Store(arrived.into_iter().flat_map(|store| store.0).collect()))
}
