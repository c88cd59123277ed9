//! The table of unfinished operations, and how each one ends.
//!
//! An operation has two users. The program waits until it is *done*; the engine may need it for
//! longer, or for less long. It leaves the table when both have let go.

use std::collections::VecDeque;

use super::key::Key;
use super::label::LabelId;
use super::receive::Incoming;
use super::send::Outgoing;
use super::wire::{Stamp, is_collective};
use crate::error::Error;
use crate::frame::Peer;
use crate::heap::Block;
use crate::memory::Storage;

/// The number of an operation. It may be used again once the operation is taken or abandoned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpId(pub u32);

/// Who sent a message, or is to get it, and how long it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Envelope {
    /// The other rank.
    pub peer: Peer,
    /// The tag.
    pub tag: u32,
    /// The size.
    pub bytes: usize,
}

/// What is particular to each kind of operation.
#[derive(Default)]
#[repr(u8)]
pub enum Work {
    /// A send.
    Send(Outgoing),
    /// A receive.
    Receive(Incoming),
    /// Something that a higher layer does, and says when it is done.
    #[default]
    Task,
}

/// A send, a receive or a task.
#[derive(Default)]
pub struct Operation {
    /// The call that started it.
    pub label: LabelId,
    /// Its communicator, peer and tag, as the call gave them.
    pub key: Key,
    /// Its collective's root and size.
    pub stamp: Stamp,
    /// Its message, once that is known.
    pub envelope: Envelope,
    /// What it does.
    pub work: Work,
    /// Memory that the operation owns.
    pub storage: Storage,
    /// Shared memory that it has been handed.
    pub block: Option<Block>,
    /// Why it failed.
    pub failure: Option<Box<Error>>,
    /// Whether the program may go on, and has its buffer back.
    pub done: bool,
    /// Whether the program has let go.
    pub abandoned: bool,
    /// Whether the engine has let go.
    pub retired: bool,
    /// Whether a steered call has told the program that it is done.
    pub shown: bool,
    /// Where a wait for any of several last saw it in its list.
    pub watched_at: Option<u32>,
    /// For a receive, which of its sender's messages to this rank it has matched, wrapping.
    pub number: u32,
    /// Which of the rank's operations to become done it was, from 1. A recorder sets it to 0.
    pub order: u64,
    /// While its entry is free, the next that is.
    next_free: u32,
}

impl Operation {
    /// Whether it is a receive that has matched a message.
    pub fn has_message(&self) -> bool {
        matches!(self.work, Work::Receive(Incoming { filled: Some(_), .. }))
    }

    /// Whether it is a send or a receive within a collective.
    pub fn is_step(&self) -> bool {
        is_collective(self.key.context) && !matches!(self.work, Work::Task)
    }

    #[inline(always)]
    fn finish(&mut self, order: u64, noticed: &mut VecDeque<u32>) {
        (self.done, self.order) = (true, order);
        if let Some(position) = self.watched_at {
            self.watched_at = None;
            noticed.push_back(position);
        }
    }

    #[inline(always)]
    fn abandon(&mut self, id: OpId, free: &mut u32) {
        self.abandoned = true;
        if self.retired {
            self.discard(id, free);
        }
    }

    #[inline(always)]
    fn discard(&mut self, id: OpId, free: &mut u32) {
        if self.storage.has_memory() || self.block.is_some() || self.failure.is_some() {
            self.release_memory();
        }
        self.next_free = std::mem::replace(free, id.0);
    }

    #[inline(never)]
    fn release_memory(&mut self) {
        (self.storage, self.block, self.failure) = Default::default();
    }
}

/// All of a rank's operations.
#[derive(Default)]
pub struct Operations {
    /// Entries are reused in place: moving one would cost as much as the rest of a small receive.
    table: Vec<Operation>,
    /// The first of the entries that are both abandoned and retired. Their list ends past the table.
    free: u32,
    /// How many the engine has not let go of.
    active: usize,
    completions: u64,
    /// The `watched_at` of those that have become done, oldest first.
    pub noticed: VecDeque<u32>,
}

impl Operations {
    /// The number that the next operation will get.
    #[inline(always)]
    pub fn next_id(&self) -> OpId {
        OpId(self.free)
    }

    /// Adds an operation.
    #[inline(always)]
    pub fn insert(&mut self, label: LabelId, key: Key, stamp: Stamp, work: Work) -> OpId {
        self.active += 1;
        let id = self.next_id();
        let it = match self.table.get_mut(id.0 as usize) {
            Some(entry) => entry,
            None => Self::grow(&mut self.table),
        };
        self.free = it.next_free;
        (it.label, it.key, it.stamp, it.work) = (label, key, stamp, work);
        (it.done, it.abandoned, it.retired, it.shown) = (false, false, false, false);
        it.watched_at = None;
        id
    }

    #[cold]
    fn grow(table: &mut Vec<Operation>) -> &mut Operation {
        let next_free = table.len() as u32 + 1;
        table.push_mut(Operation { next_free, ..Operation::default() })
    }

    /// The operation that a peer's token names, if there is one.
    pub fn by_token(&mut self, token: u64) -> Option<(OpId, &mut Operation)> {
        Some((OpId(token as u32), self.table.get_mut(token as usize).filter(|it| !it.retired)?))
    }

    /// Every operation.
    pub fn iter(&self) -> impl Iterator<Item = (OpId, &Operation)> {
        (0..).map(OpId).zip(&self.table).filter(|(_, it)| !(it.abandoned && it.retired))
    }

    /// Whether some operation needs the engine.
    #[inline(always)]
    pub fn any_active(&self) -> bool {
        self.active > 0
    }

    /// How many operations have ever become done.
    #[inline(always)]
    pub fn completions(&self) -> u64 {
        self.completions
    }

    /// Lets the program go on.
    #[inline(always)]
    pub fn complete(&mut self, id: OpId) {
        self.completions += 1;
        self.table[id.0 as usize].finish(self.completions, &mut self.noticed);
    }

    /// The engine lets go, and the operation is done if it was not.
    #[inline(always)]
    pub fn retire(&mut self, id: OpId) {
        self.active -= 1;
        let operation = &mut self.table[id.0 as usize];
        operation.retired = true;
        if operation.abandoned {
            return operation.discard(id, &mut self.free);
        }
        self.completions += 1;
        operation.finish(self.completions, &mut self.noticed);
    }

    /// The program lets go. The operation must no longer borrow from it.
    #[inline(always)]
    pub fn abandon(&mut self, id: OpId) {
        self.table[id.0 as usize].abandon(id, &mut self.free);
    }

    /// The program lets go of an operation that is done, and learns how it went.
    #[inline(always)]
    pub fn take(&mut self, id: OpId) -> Result<Envelope, Box<Error>> {
        let operation = &mut self.table[id.0 as usize];
        let Envelope { peer, tag, bytes } = operation.envelope;
        let failure = operation.failure.take();
        operation.abandon(id, &mut self.free);
        failure.map_or(Ok(Envelope { peer, tag, bytes }), Err)
    }

    /// The same for many, which fail as the first to have failed.
    #[inline(always)]
    pub fn take_all(&mut self, ids: impl Iterator<Item = OpId>) -> Result<(), Box<Error>> {
        let (mut outcome, table) = (Ok(()), self.table.as_mut_slice());
        for id in ids {
            let operation = &mut table[id.0 as usize];
            if operation.failure.is_some() {
                std::hint::cold_path();
                outcome = outcome.and(operation.failure.take().map_or(Ok(()), Err));
            }
            operation.abandon(id, &mut self.free);
        }
        outcome
    }
}

impl std::ops::Index<OpId> for Operations {
    type Output = Operation;

    #[inline(always)]
    fn index(&self, id: OpId) -> &Operation {
        &self.table[id.0 as usize]
    }
}

impl std::ops::IndexMut<OpId> for Operations {
    #[inline(always)]
    fn index_mut(&mut self, id: OpId) -> &mut Operation {
        &mut self.table[id.0 as usize]
    }
}
