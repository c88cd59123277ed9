//! Sends, receives and probes.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::sync::Arc;

use super::request::Started;
use super::tether::Tether;
use super::{ElementType, Raw, Request, SendMode, Status, Storage};
use crate::engine::{Address, ArrivalId, Key, Landing, OpId, Purpose, Stamp};
use crate::group::Group;
use crate::memory::{Readable, Writable};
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

/// A message that a probe has set aside, so that no other receive can take it. Dropping it
/// receives the message into nothing.
pub struct Matched {
    group: Arc<Group>,
    /// The probe.
    call: super::Call,
    arrival: Option<ArrivalId>,
}

/// Starting an operation with these is unsafe, as for [`Readable::new`] and [`Writable::new`].
impl Raw<'_> {
    #[inline(always)]
    unsafe fn start_send(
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
    fn complete_send(&self, state: &mut Entered<'_>, id: OpId) -> Result<()> {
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
        state.transport.gather = true;
        // SAFETY: the loan ends in `complete`.
        let started = unsafe { self.start_send(&mut state, data, to) };
        state.transport.gather = false;
        started?.map_or(Ok(()), |id| self.complete_send(&mut state, id))
    }

    /// Receives into the start of `buffer`.
    #[inline]
    pub fn recv(&self, buffer: &mut [u8], from: Inbound) -> Result<Status> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let Some(key) = self.key(from.source, from.tag)? else { return Ok(Status::EMPTY) };
        // SAFETY: the loan ends in `complete`.
        let landing = Landing::Buffer(unsafe { Writable::new(buffer) }, from.item.size());
        let id = self.post(&mut state, key, &from, landing);
        self.complete(&mut state, id)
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
        // SAFETY: both loans end below, in `complete` or `recall`.
        let (sent, buffer) =
            unsafe { (self.start_send(&mut state, data, to)?, Writable::new(buffer)) };
        let landing = Landing::Buffer(buffer, from.item.size());
        let received = key.map(|key| self.post(&mut state, key, &from, landing));
        if let Some(sent) = sent {
            return self.complete_both(&mut state, sent, received);
        }
        received.map_or(Ok(Status::EMPTY), |id| self.complete(&mut state, id))
    }

    #[inline(never)]
    fn complete_both(
        &self,
        state: &mut Entered<'_>,
        sent: OpId,
        received: Option<OpId>,
    ) -> Result<Status> {
        let both = || [sent].into_iter().chain(received);
        let ready = |state: &mut State| both().all(|id| state.engine.operations[id].done);
        if let Err(error) = state.block_on(&self.call, ready, || Goal::All(both().collect())) {
            both().for_each(|id| state.engine.recall(id));
            return Err(error);
        }
        let status = received.map_or(Ok(Status::EMPTY), |id| self.complete(state, id));
        self.complete(state, sent).and(status)
    }

    /// Starts a send.
    ///
    /// # Safety
    /// `data` must stay in place and unchanged until the request is done or dropped.
    #[inline(always)]
    pub unsafe fn isend(&self, data: &[u8], to: Outbound) -> Result<Request> {
        let status = |source| Status { source, tag: to.tag, bytes: data.len() };
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_gathered(data, &to) }?;
        Ok(Request::new(started, to.dest.map_or(Status::EMPTY, status)))
    }

    unsafe fn start_gathered(&self, data: &[u8], to: &Outbound) -> Result<Started> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        state.transport.gather = true;
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_send(&mut state, data, *to) };
        state.transport.gather = false;
        let id = match (started?, to.dest) {
            (Some(id), _) => id,
            (None, Some(dest)) if state.engine.steered => {
                let to = self.group.peer(&self.call, "destination", dest)?;
                state.engine.record_send(to)
            }
            (None, _) => return Ok(None),
        };
        Ok(Some((Tether::new(self.group, &state), id)))
    }

    /// Starts a receive into the start of `buffer`.
    ///
    /// # Safety
    /// `buffer` must stay in place, and unused, until the request is done or dropped.
    #[inline(always)]
    pub unsafe fn irecv(&self, buffer: &mut [u8], from: Inbound) -> Result<Request> {
        // SAFETY: the caller's promise.
        let started = self.start_receive(Some(unsafe { Writable::new(buffer) }), &from)?;
        Ok(Request::new(started, Status::EMPTY))
    }

    /// Starts a receive of any size. [`Request::wait`] gives the memory allocated for it.
    pub fn irecv_allocating(&self, from: Inbound) -> Result<Request> {
        Ok(Request::new(self.start_receive(None, &from)?, Status::EMPTY))
    }

    fn start_receive(&self, buffer: Option<Writable>, from: &Inbound) -> Result<Started> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let Some(key) = self.key(from.source, from.tag)? else { return Ok(None) };
        let id = match buffer {
            Some(buffer) => {
                self.post(&mut state, key, from, Landing::Buffer(buffer, from.item.size()))
            }
            None => self.post(&mut state, key, from, Landing::Allocate(from.item)),
        };
        Ok(Some((Tether::new(self.group, &state), id)))
    }

    /// Looks for a message without receiving it, waiting for one if `waits`. Also gives the size
    /// of the sender's elements.
    pub fn probe(
        &self,
        source: Source,
        tag: Option<u32>,
        waits: bool,
    ) -> Result<Option<(Status, usize)>> {
        Ok(self.look(source, tag, waits, false)?.map(|(_, status, size)| (status, size)))
    }

    /// As [`probe`](Self::probe), and sets the message aside.
    pub fn matched_probe(
        &self,
        source: Source,
        tag: Option<u32>,
        waits: bool,
    ) -> Result<Option<(Matched, Status, usize)>> {
        let found = self.look(source, tag, waits, true)?;
        let matched = |arrival| Matched { group: self.group.clone(), call: self.call, arrival };
        Ok(found.map(|(arrival, status, size)| (matched(arrival), status, size)))
    }

    fn look(
        &self,
        source: Source,
        tag: Option<u32>,
        waits: bool,
        sets_aside: bool,
    ) -> Result<Option<(Option<ArrivalId>, Status, usize)>> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let Some(key) = self.key(source, tag)? else { return Ok(Some((None, Status::EMPTY, 1))) };
        let found = if state.engine.steered {
            state.pick_message(&self.call, key, !waits, sets_aside)?
        } else {
            let is_here = |State { engine, .. }: &mut State| {
                engine.unexpected.peek(&key).is_some()
                    || engine.casualties.any() && engine.dooms(&key).is_some()
            };
            if waits {
                state.block_on(&self.call, is_here, || Goal::Message(key))?;
            } else {
                state.advance(is_here);
            }
            let unexpected = &mut state.engine.unexpected;
            if sets_aside { unexpected.unqueue(&key) } else { unexpected.peek(&key) }
        };
        if found.is_none()
            && state.engine.casualties.any()
            && let Some(dead) = state.engine.dooms(&key)
        {
            return Err(state.engine.bereavement(&self.call, &key, dead));
        }
        state.missed_poll = found.is_none().then_some((self.call, Some(key)));
        state.note_awaited(|state| {
            found.map_or(key.peer(), |arrival| Some(state.engine.envelope_of(arrival).0.peer))
        });
        Ok(found.map(|arrival| {
            let (envelope, size) = state.engine.envelope_of(arrival);
            (Some(arrival), Status::new(self.group, envelope), size)
        }))
    }
}

impl Matched {
    /// Starts receiving the message: into `buffer`, or with `None` into memory allocated for it.
    ///
    /// # Safety
    /// `buffer` must stay in place, and unused, until the request is done or dropped.
    pub unsafe fn irecv(
        mut self,
        call: &super::Call,
        buffer: Option<&mut [u8]>,
        element: &'static ElementType,
        item: Layout,
    ) -> Result<Request> {
        let mut state = self.group.rank.enter(call)?;
        let Some(arrival) = self.arrival.take() else { return Ok(Request::done(Status::EMPTY)) };
        let landing = match buffer {
            // SAFETY: the caller's promise.
            Some(buffer) => Landing::Buffer(unsafe { Writable::new(buffer) }, item.size()),
            None => Landing::Allocate(item),
        };
        let label = state.engine.labels.id(call, element, &Purpose::NONE);
        let id = state.engine.receive_arrival(label, arrival, landing);
        state.flush();
        Ok(Request::pending(&self.group, id, &state))
    }
}

impl Drop for Matched {
    fn drop(&mut self) {
        let Some(arrival) = self.arrival else { return };
        let mut state = self.group.rank.resume();
        if !state.has_ended() {
            let label = state.engine.labels.id(&self.call, ElementType::NOTHING, &Purpose::NONE);
            let id = state.engine.receive_arrival(label, arrival, Landing::Discard);
            state.engine.recall(id);
            state.flush();
        }
    }
}
