//! What becomes of the items of a worker that has died. It sends no messages.
//!
//! Any of them may have killed it. So each is run again as a *trial*: alone on a worker, which
//! says when it starts. Only a death after that counts against the item, so a worker that was dead
//! already, as when a whole host fails, condemns nothing. With no worker left there are no trials,
//! and an item that has not been cleared stops the farm, since it could kill rank 0.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::Farm;
use super::ledger::Batch;

/// What is known against an item. Ranks are numbered in the farm's communicator.
#[derive(Default)]
pub struct Evidence {
    /// The worker that died while the item was in one of its batches, perhaps not yet started.
    held_by: Option<usize>,
    /// The workers that died in its trials.
    run_by: Vec<usize>,
}

impl Evidence {
    /// Notes that `rank` has started a trial. If it lives to report, the evidence is dropped.
    pub fn started_on(&mut self, rank: usize) {
        self.run_by.push(rank);
    }

    /// The workers that have died with the item, in the order of their deaths.
    pub fn victims(&self) -> impl Iterator<Item = usize> {
        self.held_by.iter().chain(&self.run_by).copied()
    }
}

/// An item that a worker held when it died.
pub struct Suspect<T> {
    pub number: usize,
    pub item: T,
    pub evidence: Evidence,
}

/// The suspects that wait for their trials.
pub struct Suspects<T> {
    waiting: VecDeque<Suspect<T>>,
    /// The deaths that rule out another trial.
    attempts: usize,
    /// The deaths that rule out a run on rank 0.
    too_many_for_rank_0: usize,
}

impl<T> Suspects<T> {
    pub fn new(farm: Farm<'_>) -> Self {
        Self {
            waiting: VecDeque::new(),
            attempts: farm.attempts.max(2) as usize,
            too_many_for_rank_0: if farm.risks_rank_0 { 2 } else { 1 },
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn next(&mut self) -> Option<Suspect<T>> {
        self.waiting.pop_front()
    }

    /// Takes in a batch that `rank` held.
    pub fn add(&mut self, Batch { first, items }: Batch<T>, rank: usize) {
        let evidence = || Evidence { held_by: Some(rank), run_by: Vec::new() };
        let suspect = |(number, item)| Suspect { number, item, evidence: evidence() };
        self.waiting.extend((first..).zip(items).map(suspect));
    }

    /// Takes back a suspect whose trial did not end. It goes first, so its case is soon closed.
    pub fn retry(&mut self, suspect: Suspect<T>) {
        self.waiting.push_front(suspect);
    }

    /// A suspect that is not to be run again, after the death of `latest`. Of several it is the
    /// likeliest: one that was seen running, or else the first that `latest` held.
    pub fn culprit(&self, workers_left: usize, latest: usize) -> Option<&Suspect<T>> {
        let limit = if workers_left > 0 { self.attempts } else { self.too_many_for_rank_0 };
        let barred = self.waiting.iter().filter(|it| it.evidence.victims().count() >= limit);
        barred.max_by_key(|Suspect { number, evidence, .. }| {
            (evidence.run_by.len(), evidence.held_by == Some(latest), Reverse(*number))
        })
    }

    /// Why a culprit stops the farm. Its `victims` are numbered as the user knows them.
    pub fn charge(&self, culprit: &Suspect<T>, victims: &[usize]) -> String {
        let [victim] = victims else {
            return format!("it killed every worker that it met: ranks {victims:?}");
        };
        let death = match self.waiting.len() - 1 {
            _ if culprit.evidence.held_by.is_none() => "died running it".into(),
            0 => "died holding it".into(),
            1 => "died holding it, and 1 other item is under suspicion".into(),
            others => format!("died holding it, and {others} other items are under suspicion"),
        };
        format!("rank {victim} {death}; no worker is left, and it could kill rank 0 too")
    }
}
