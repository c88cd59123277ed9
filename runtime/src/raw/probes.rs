//! Looking at a message before receiving it.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::sync::Arc;

use super::{ElementType, Raw, Request, Status};
use crate::engine::{ArrivalId, Landing, Purpose};
use crate::group::Group;
use crate::memory::Writable;
use crate::progress::{Goal, State};
use crate::{Result, Source};

/// A message that a probe has set aside, so that no other receive can take it. Dropping it
/// receives the message into nothing.
pub struct Matched {
    group: Arc<Group>,
    /// The probe.
    call: super::Call,
    arrival: Option<ArrivalId>,
}

impl Raw<'_> {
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
