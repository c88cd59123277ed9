//! A pattern's own messages: apart from the program's, and made in the name of the program's call,
//! so that errors and deadlock reports show the user's line.
//!
//! Sending never waits. Each pattern bounds what it has under way.

use std::alloc::Layout;

use pcdp::raw::{Call, ElementType, Inbound, Outbound, SendMode, Storage};
use pcdp::{Comm, Result, Source};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Failure, codec};

/// A communicator that only one run of a pattern uses.
#[derive(Clone)]
pub struct Post {
    pub comm: Comm,
    pub call: Call,
}

/// A message that has been received.
pub struct Letter {
    pub source: usize,
    pub tag: u32,
    pub body: Storage,
}

impl Post {
    /// Duplicates `comm`, for a call of `name`. A collective.
    #[track_caller]
    pub fn open(comm: &Comm, name: &'static str) -> Result<Self> {
        Ok(Self { comm: comm.dup()?, call: Call::here(name) })
    }

    /// The ranks but this one.
    pub fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let me = self.comm.rank();
        (0..self.comm.size()).filter(move |&rank| rank != me)
    }

    #[inline]
    pub fn send(&self, dest: usize, tag: u32, body: &[u8]) -> Result<()> {
        self.send_as(SendMode::Buffered, dest, tag, body)
    }

    #[inline]
    pub fn send_as(&self, mode: SendMode, dest: usize, tag: u32, body: &[u8]) -> Result<()> {
        self.comm.raw(self.call).send(body, outbound(mode, dest, tag))
    }

    /// Sends one of many messages, which may share a write to a socket with the next few.
    #[inline]
    pub fn stream(&self, dest: usize, tag: u32, body: &[u8]) -> Result<()> {
        self.comm.raw(self.call).send_gathered(body, outbound(SendMode::Buffered, dest, tag))
    }

    /// Sends one of the pattern's own values.
    pub fn send_value(&self, dest: usize, tag: u32, value: &impl Serialize) -> Result<()> {
        let mut body = Vec::new();
        codec::append(&mut body, value).map_err(|cause| self.failure("", cause))?;
        self.send(dest, tag, &body)
    }

    /// Decodes one of the pattern's own values.
    pub fn value_of<T: DeserializeOwned>(&self, letter: &Letter) -> Result<T> {
        Ok(codec::decode(letter.body.bytes()).map_err(|cause| self.failure("", cause))?)
    }

    #[inline]
    pub fn recv(&self, source: impl Into<Source>) -> Result<Letter> {
        self.recv_for(self.call, source.into())
    }

    /// Receives on behalf of another of the program's calls.
    #[inline]
    pub fn recv_for(&self, call: Call, source: Source) -> Result<Letter> {
        let item = Layout::new::<u8>();
        let from = Inbound { element: ElementType::OBJECT, item, source, tag: None };
        let (body, status) = self.comm.raw(call).recv_allocating(from)?;
        Ok(Letter { source: status.source, tag: status.tag, body })
    }

    /// Receives a message if one has come.
    pub fn try_recv(&self, source: impl Into<Source>) -> Result<Option<Letter>> {
        let found = self.comm.raw(self.call).probe(source.into(), None, false)?;
        found.map(|(status, _)| self.recv(status.source)).transpose()
    }

    /// A failure of this rank's.
    #[cold]
    pub fn failure(&self, item: impl Into<String>, cause: String) -> Failure {
        self.failure_in(self.call, item, cause)
    }

    /// A failure of this rank's, in another of the program's calls.
    #[cold]
    pub fn failure_in(&self, call: Call, item: impl Into<String>, cause: String) -> Failure {
        Failure::new(&self.comm, call, self.comm.rank(), item.into(), cause)
    }
}

fn outbound(mode: SendMode, dest: usize, tag: u32) -> Outbound {
    Outbound { element: ElementType::OBJECT, dest: Some(dest), tag, mode }
}
