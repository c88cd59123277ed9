//! What becomes of the items of a worker that has died. It sends no messages.
//!
//! Any of them may have killed it. So each is run again as a *trial*: alone on a worker, which
//! says when it starts. Only a death after that counts against the item, so a worker that was dead
//! already, as when a whole host fails, condemns nothing. With no worker left there are no trials,
//! and rank 0 runs the items that only one worker has died with, as after a kill from outside.

use std::collections::VecDeque;

use super::ledger::Batch;

/// An item that a worker held when it died.
pub struct Suspect<T> {
    pub number: usize,
    pub item: T,
    /// The ranks that died with it. All but the first were running it.
    pub victims: Vec<usize>,
}

/// The suspects that wait for their trials.
pub struct Suspects<T> {
    waiting: VecDeque<Suspect<T>>,
    attempts: usize,
}

impl<T> Suspects<T> {
    pub fn new(attempts: u32) -> Self {
        Self { waiting: VecDeque::new(), attempts: attempts.max(2) as usize }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn next(&mut self) -> Option<Suspect<T>> {
        self.waiting.pop_front()
    }

    /// Takes in a batch that `rank` held.
    pub fn add(&mut self, Batch { first, items }: Batch<T>, rank: usize) {
        let suspect = |(number, item)| Suspect { number, item, victims: vec![rank] };
        self.waiting.extend((first..).zip(items).map(suspect));
    }

    /// Takes back a suspect whose trial did not end. It goes first, so its case is soon closed.
    pub fn retry(&mut self, suspect: Suspect<T>) {
        self.waiting.push_front(suspect);
    }

    /// A suspect that is not to be run again: it has used up its attempts, or has killed a worker
    /// and only rank 0 is left to run it.
    pub fn culprit(&self, workers_left: bool) -> Option<&Suspect<T>> {
        let limit = if workers_left { self.attempts } else { 2 };
        self.waiting.iter().find(|suspect| suspect.victims.len() >= limit)
    }

    /// The suspects, in runs of consecutive numbers that have the same victims. The oldest come
    /// first, as the likeliest to have been running.
    pub fn runs(&mut self) -> impl Iterator<Item = &[Suspect<T>]> {
        let waiting = self.waiting.make_contiguous();
        waiting.sort_by_key(|suspect| suspect.number);
        waiting.chunk_by(|a, b| a.number + 1 == b.number && a.victims == b.victims)
    }
}
