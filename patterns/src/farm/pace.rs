//! How many items go in a batch, and how many batches a worker holds.
//! It knows counts and times, and nothing of the items.

use std::time::Duration;

use crate::post::Post;

/// Batches that a worker may hold. They keep it busy while rank 0 runs an item of its own: with
/// exponential task times, each one more halves the time that workers wait for rank 0.
const DEPTH: usize = 6;
const MOST_ITEMS: usize = 8192;
/// If a worker dies, each item that it held is run again alone.
const MOST_ITEMS_AT_RISK: usize = 256;
/// A batch takes no more items once it has this many bytes.
pub const BATCH_BYTES: usize = 128 << 10;

/// How long a batch should take. It grows with the job, to keep rank 0's messages in bounds.
pub fn slice(ranks: usize) -> Duration {
    Duration::from_micros(500) * ranks.div_ceil(16) as u32
}

/// How long a worker stays on one batch.
pub fn worker_budget(ranks: usize) -> Duration {
    slice(ranks) * 4
}

/// The size of batches, as learned from those that have been run.
pub struct Pace {
    ranks: usize,
    items: usize,
    most: usize,
}

impl Pace {
    /// In a steered job batches are of one item, so that a schedule does not depend on a clock.
    pub fn new(post: &Post) -> Self {
        let raw = post.comm.raw(post.call);
        let most = if raw.keeps_going() { MOST_ITEMS_AT_RISK } else { MOST_ITEMS };
        Self { ranks: post.comm.size(), items: 1, most: if raw.is_steered() { 1 } else { most } }
    }

    /// Notes that so many items took so long.
    pub fn observe(&mut self, items: usize, took: Duration) {
        let fitting = slice(self.ranks).as_nanos() * items as u128 / took.as_nanos().max(1);
        self.items = fitting.clamp(1, self.most.min(self.items * 2) as u128) as usize;
    }

    /// How many items to have at hand, so that running short means that the end is near.
    pub fn lookahead(&self) -> usize {
        self.items * self.ranks * (DEPTH + 2)
    }

    /// The size of the next batch. Towards the end they shrink, so that all finish together.
    pub fn batch(&self, waiting: usize) -> usize {
        self.items.min(waiting.div_ceil(2 * self.ranks))
    }

    /// Whether a worker that holds so many batches should get another.
    pub fn tops_up(&self, held: usize, waiting: usize) -> bool {
        match held {
            0 => waiting > 0,
            DEPTH.. => false,
            _ => waiting > (held - 1) * self.ranks * self.items + 1,
        }
    }
}
