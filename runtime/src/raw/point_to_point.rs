//! Blocking sends and receives, and the steps that all sends and receives share.
#![allow(unsafe_code)]

use std::alloc::Layout;

use super::{ElementType, Raw, SendMode, Status, Storage};
use crate::engine::{Address, Key, Landing, OpId, Purpose, Stamp, Wanted};
use crate::memory::{self, Readable, Writable};
use crate::progress::{Entered, Goal, State};
use crate::{Result, Source};

/// Where a message goes, and as what.
#[derive(Clone, Copy, Debug)]
pub struct Outbound {
    /// The type of its elements.
    pub element: &'static ElementType,
    /// Its receiver. With `None` nothing is sent.
    pub dest: Option<usize>,
    /// Its tag.
    pub tag: u32,
    /// When the send is done.
    pub mode: SendMode,
}

/// Which message to take, and as what.
#[derive(Clone, Copy, Debug)]
pub struct Inbound {
    /// The type of its elements.
    pub element: &'static ElementType,
    /// It must be a whole number of these, and memory allocated for it is aligned for them.
    pub item: Layout,
    /// Its sender.
    pub source: Source,
    /// Its tag; `None` is the wildcard.
    pub tag: Option<u32>,
}

/// Starting an operation with these is unsafe, as for [`Readable::new`] and [`Writable::new`].
impl Raw<'_> {
    #[inline(always)]
    pub(super) unsafe fn start_send(
        &self,
        state: &mut State,
        data: &[u8],
        to: Outbound,
    ) -> Result<Option<OpId>> {
        let Some(address) = self.address(state, to)? else { return Ok(None) };
        // SAFETY: the caller's promise.
        let data = unsafe { Readable::new(data) };
        let id = state.engine.send(&mut state.transport, address, to.mode, data);
        state.note_send(address.to);
        Ok(id)
    }

    /// As `start_send`, and a socket may hold the message back to share a write with the next.
    #[inline(always)]
    pub(super) unsafe fn start_send_in_stream(
        &self,
        state: &mut State,
        data: &[u8],
        to: Outbound,
    ) -> Result<Option<OpId>> {
        state.transport.gather = true;
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_send(state, data, to) };
        state.transport.gather = false;
        started
    }

    /// `None` if the destination is nobody.
    #[inline(always)]
    pub(super) fn address(&self, state: &mut State, to: Outbound) -> Result<Option<Address>> {
        let Some(dest) = to.dest else { return Ok(None) };
        Ok(Some(Address {
            to: self.group.peer(&self.call, "destination", dest)?,
            label: state.engine.labels.id(&self.call, to.element, &Purpose::NONE),
            context: self.group.context,
            tag: to.tag,
            stamp: Stamp::default(),
        }))
    }

    /// `None` if the source is nobody.
    #[inline(always)]
    pub(super) fn key(&self, source: Source, tag: Option<u32>) -> Result<Option<Key>> {
        let peer = match source {
            Source::Rank(rank) => Some(self.group.peer(&self.call, "source", rank)?),
            Source::Any => None,
            Source::Nobody => return Ok(None),
        };
        Ok(Some(Key::new(self.group.context, peer, tag)))
    }

    /// What a receive with so much `room` asks of its message.
    #[inline(always)]
    pub(super) fn wanted(
        &self,
        state: &mut State,
        key: Key,
        from: &Inbound,
        room: usize,
    ) -> Wanted {
        let label = state.engine.labels.id(&self.call, from.element, &Purpose::NONE);
        Wanted { label, key, stamp: Stamp::default(), room, item: from.item.size() }
    }

    #[inline(always)]
    pub(super) fn post(
        &self,
        state: &mut State,
        key: Key,
        from: &Inbound,
        landing: Landing,
    ) -> OpId {
        let label = state.engine.labels.id(&self.call, from.element, &Purpose::NONE);
        let id = state.engine.receive(label, key, Stamp::default(), landing);
        state.flush();
        id
    }

    /// Waits for an operation. However that goes, its loan is over afterwards.
    #[inline(always)]
    pub(super) fn complete(&self, state: &mut Entered<'_>, id: OpId) -> Result<Status> {
        if let Err(error) = state.await_one(&self.call, id) {
            state.engine.recall(id);
            return Err(error);
        }
        state.note_operation(id);
        let envelope = state.engine.operations.take(id).map_err(|error| *error)?;
        Ok(Status::new(self.group, envelope))
    }

    #[inline(never)]
    pub(super) fn complete_send(&self, state: &mut Entered<'_>, id: OpId) -> Result<()> {
        // A receiver that makes no room at once is not reading, and may not be for long.
        if state.engine.waits_only_for_room(id) && !state.linger(id) {
            state.engine.detach_queued();
        }
        self.complete(state, id).map(drop)
    }
}

impl Raw<'_> {
    /// Sends, and waits as the mode says.
    #[inline]
    pub fn send(&self, data: &[u8], to: Outbound) -> Result<()> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        // SAFETY: the loan ends in `complete`.
        match unsafe { self.start_send(&mut state, data, to) }? {
            None => Ok(()),
            Some(id) => self.complete_send(&mut state, id),
        }
    }

    /// As [`send`](Self::send), for one of a stream. On a socket, a message that follows another
    /// may wait for the next poll, or a millisecond or two, so that many share one write.
    pub fn send_gathered(&self, data: &[u8], to: Outbound) -> Result<()> {
        let mut state = self.group.rank.enter(&self.call)?;
        // SAFETY: the loan ends in `complete`.
        let started = unsafe { self.start_send_in_stream(&mut state, data, to) };
        started?.map_or(Ok(()), |id| self.complete_send(&mut state, id))
    }

    /// Receives into the start of `buffer`.
    #[inline]
    pub fn recv(&self, buffer: &mut [u8], from: Inbound) -> Result<Status> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let Some(key) = self.key(from.source, from.tag)? else { return Ok(Status::EMPTY) };
        self.receive_into(&mut state, buffer, key, &from)
    }

    #[inline(always)]
    fn receive_into(
        &self,
        state: &mut Entered<'_>,
        buffer: &mut [u8],
        key: Key,
        from: &Inbound,
    ) -> Result<Status> {
        let wanted = self.wanted(state, key, from, buffer.len());
        let mut bytes = 0;
        let land = |payload: &[u8]| {
            bytes = payload.len();
            memory::copy_in(&mut buffer[..bytes], payload);
        };
        match (state.receive_directly(&wanted, land), from.source) {
            (Some(tag), Source::Rank(source)) => Ok(Status { source, tag, bytes }),
            _ => self.post_and_complete(state, buffer, key, from),
        }
    }

    #[inline(never)]
    fn post_and_complete(
        &self,
        state: &mut Entered<'_>,
        buffer: &mut [u8],
        key: Key,
        from: &Inbound,
    ) -> Result<Status> {
        // SAFETY: the loan ends in `complete`.
        let landing = Landing::Buffer(unsafe { Writable::new(buffer) }, from.item.size());
        let id = self.post(state, key, from, landing);
        self.complete(state, id)
    }

    /// Receives a message of any size, into memory allocated for it.
    pub fn recv_allocating(&self, from: Inbound) -> Result<(Storage, Status)> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let Some(key) = self.key(from.source, from.tag)? else {
            return Ok((Storage::default(), Status::EMPTY));
        };
        let id = self.post(&mut state, key, &from, Landing::Allocate(from.item));
        state.await_one(&self.call, id).inspect_err(|_| state.engine.recall(id))?;
        let storage = state.engine.take_storage(id).unwrap_or_default();
        Ok((storage, self.complete(&mut state, id)?))
    }

    /// Sends and receives at once, so that neither waits for the other.
    #[inline]
    pub fn sendrecv(
        &self,
        data: &[u8],
        to: Outbound,
        buffer: &mut [u8],
        from: Inbound,
    ) -> Result<Status> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let key = self.key(from.source, from.tag)?;
        // SAFETY: the loan ends in `complete_both`.
        match (unsafe { self.start_send(&mut state, data, to) }?, key) {
            (Some(sent), _) => {
                // SAFETY: as above.
                let landing = Landing::Buffer(unsafe { Writable::new(buffer) }, from.item.size());
                self.complete_both(&mut state, sent, landing, key, &from)
            }
            (None, Some(key)) => self.receive_into(&mut state, buffer, key, &from),
            (None, None) => Ok(Status::EMPTY),
        }
    }

    /// Starts the receive, and waits for it and the send. Both loans are over afterwards.
    #[inline(never)]
    pub(super) fn complete_both(
        &self,
        state: &mut Entered<'_>,
        sent: OpId,
        landing: Landing,
        key: Option<Key>,
        from: &Inbound,
    ) -> Result<Status> {
        let received = key.map(|key| self.post(state, key, from, landing));
        let both = || [sent].into_iter().chain(received);
        let ready = |state: &mut State| both().all(|id| state.engine.operations[id].done);
        if let Err(error) = state.block_on(&self.call, ready, || Goal::All(both().collect())) {
            both().for_each(|id| state.engine.recall(id));
            return Err(error);
        }
        let status = received.map_or(Ok(Status::EMPTY), |id| self.complete(state, id));
        self.complete(state, sent).and(status)
    }
}
