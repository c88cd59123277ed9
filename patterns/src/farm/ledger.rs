//! The tasks that wait and the results that have come. Tasks are numbered as they become known.
//! It does not know which rank runs which.

use std::collections::{BTreeMap, VecDeque};
use std::iter::Fuse;
use std::ops::Range;

use super::pace::BATCH_BYTES;
use super::worker::Report;
use crate::failure::glimpse;
use crate::{Value, codec};

/// Tasks with consecutive numbers.
pub struct Batch<T> {
    pub first: usize,
    pub items: Vec<T>,
}

/// Where a farm's tasks come from.
#[derive(PartialEq)]
pub enum Tasks {
    /// From the caller alone.
    Given,
    /// From the caller, and from other tasks.
    Recursive,
}

/// A task that failed.
pub struct Problem {
    pub item: String,
    pub cause: String,
}

pub struct Ledger<I: Iterator, R> {
    unread: Fuse<I>,
    waiting: VecDeque<(usize, I::Item)>,
    known: usize,
    /// How many tasks are the caller's, if tasks can add others.
    roots: Option<usize>,
    children: BTreeMap<usize, Range<usize>>,
    /// The results of the first tasks.
    results: Vec<R>,
    /// Those that came before their turn, by the number of their first task.
    early: BTreeMap<usize, Vec<R>>,
    done: usize,
}

impl<T: Value, I: Iterator<Item = T>, R> Ledger<I, R> {
    pub fn new(items: I, tasks: Tasks) -> Self {
        let (waiting, children, results, early) = Default::default();
        let unread = items.fuse();
        let mut ledger =
            Self { unread, waiting, known: 0, roots: None, children, results, early, done: 0 };
        if tasks == Tasks::Recursive {
            ledger.roots = Some(ledger.read_ahead(usize::MAX));
        }
        ledger
    }

    /// Reads items until `wanted` wait or there are no more. Returns how many wait.
    pub fn read_ahead(&mut self, wanted: usize) -> usize {
        for item in self.unread.by_ref().take(wanted.saturating_sub(self.waiting.len())) {
            self.waiting.push_back((self.known, item));
            self.known += 1;
        }
        self.waiting.len()
    }

    /// Takes at most `most` tasks, and encodes them in `body`.
    pub fn take(&mut self, most: usize, body: &mut Vec<u8>) -> Result<Batch<T>, Problem> {
        let first = self.waiting.front().map_or(0, |(number, _)| *number);
        let mut items = Vec::with_capacity(most);
        body.clear();
        body.extend(0_u64.to_le_bytes());
        while items.len() < most && body.len() < BATCH_BYTES {
            let is_next = |(number, _): &mut (usize, T)| *number == first + items.len();
            let Some((number, item)) = self.waiting.pop_front_if(is_next) else { break };
            codec::append(body, &item).map_err(|cause| self.problem(number, &item, cause))?;
            items.push(item);
        }
        body[..size_of::<u64>()].copy_from_slice(&(items.len() as u64).to_le_bytes());
        Ok(Batch { first, items })
    }

    /// Makes a batch's tasks the next to be taken.
    pub fn put_back(&mut self, Batch { first, items }: Batch<T>) {
        for (place, item) in items.into_iter().enumerate().rev() {
            self.waiting.push_front((first + place, item));
        }
    }

    /// Records how a batch went, and puts back what it left undone.
    pub fn settle(&mut self, mut batch: Batch<T>, report: Report<T, R>) -> Result<(), Problem> {
        let (first, done) = (batch.first, report.results.len());
        if let Some(cause) = report.problem {
            return Err(self.problem(first + done, &batch.items[done], cause));
        }
        self.put_back(Batch { first: first + done, items: batch.items.split_off(done) });
        self.waiting.extend((self.known..).zip(report.added));
        for (place, count) in report.parents {
            self.children.insert(first + place, self.known..self.known + count);
            self.known += count;
        }
        self.done += done;
        self.early.insert(first, report.results);
        while let Some(mut next) = self.early.remove(&self.results.len()) {
            self.results.append(&mut next);
        }
        Ok(())
    }

    /// A task as the user knows it.
    pub fn name(&self, number: usize, item: &T) -> String {
        match self.roots {
            Some(roots) if number >= roots => format!("added item ({})", glimpse(item)),
            _ => format!("item {number} ({})", glimpse(item)),
        }
    }

    pub fn problem(&self, number: usize, item: &T, cause: String) -> Problem {
        Problem { item: self.name(number, item), cause }
    }

    /// How many tasks are done.
    pub fn done(&self) -> usize {
        self.done
    }

    /// How many there are, if the caller's items say.
    pub fn total(&self) -> Option<usize> {
        let (least, most) = self.unread.size_hint();
        (most == Some(least)).then(|| self.known.saturating_add(least))
    }

    /// The results, each before those of the tasks that it added.
    pub fn into_results(self) -> Vec<R> {
        let Some(roots) = self.roots.filter(|_| !self.children.is_empty()) else {
            return self.results;
        };
        let mut by_number: Vec<_> = self.results.into_iter().map(Some).collect();
        let mut ordered = Vec::with_capacity(by_number.len());
        let mut stack: Vec<_> = (0..roots).rev().collect();
        while let Some(number) = stack.pop() {
            ordered.extend(by_number[number].take());
            stack.extend(self.children.get(&number).cloned().unwrap_or_default().rev());
        }
        ordered
    }
}
