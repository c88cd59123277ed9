//! Messages that came before their receives, and the bound on the memory that they take.
//!
//! A sender spends credit on eager messages, and gets it back as they are received. Without
//! credit it sends only envelopes, and the receiver asks for payloads while it is under its total.

use std::collections::BTreeMap;

use slab::Slab;

use super::Engine;
use super::key::Key;
use super::link::Route;
use super::operation::Envelope;
use super::payload::Payload;
use super::queue::Queue;
use super::wire::Kind;
use crate::frame::{Header, Peer};
use crate::heap::Block;

/// The number of an unexpected message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrivalId(u32);

/// An unexpected message.
#[derive(Default)]
pub struct Arrival {
    pub(super) from: Peer,
    pub(super) header: Header,
    pub(super) payload: Payload,
    /// Its payload instead, if it was handed over.
    pub(super) block: Option<Block>,
    /// Which of its sender's messages to this rank it is.
    pub(super) number: u32,
    /// Whether its last frame has come.
    pub(super) whole: bool,
    /// Whether its held payload is on its way.
    pub(super) asked: bool,
    /// Whether a steered probe has found it.
    shown: bool,
    /// Its place in the order of arrival.
    serial: u64,
}

impl Arrival {
    pub(super) fn key(&self) -> Key {
        self.header.key(self.from)
    }

    fn is_counted(&self) -> bool {
        self.asked || self.header.is_eager()
    }
}

/// All of a rank's unexpected messages.
#[derive(Default)]
pub struct Unexpected {
    arrivals: Slab<Arrival>,
    /// All but those that a matched probe has set aside.
    queue: Queue,
    /// Bufferable messages that there was no room for, by serial.
    waiting: BTreeMap<u64, ArrivalId>,
    serial: u64,
    bytes: usize,
    /// The total past which no payload is asked for.
    pub(super) limit: usize,
}

impl Unexpected {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Whether there is none that a receive could take.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// The oldest message that a receive with this key would take.
    pub fn peek(&mut self, key: &Key) -> Option<ArrivalId> {
        self.queue.find_message(key).map(|position| ArrivalId(self.queue.id_at(position)))
    }

    /// The same, and no other receive can take it any more.
    #[inline(always)]
    pub fn unqueue(&mut self, key: &Key) -> Option<ArrivalId> {
        if self.queue.is_empty() {
            return None;
        }
        self.queue.find_message(key).map(|position| ArrivalId(self.queue.remove(position)))
    }

    /// As [`peek`](Self::peek), for a steered probe.
    pub fn show(&mut self, key: &Key) -> Option<ArrivalId> {
        self.peek(key).inspect(|id| self.arrivals[id.0 as usize].shown = true)
    }

    /// Whether a steered probe has found a message that this key accepts.
    pub fn has_shown(&self, key: &Key) -> bool {
        self.iter().any(|arrival| arrival.shown && key.accepts(&arrival.key()))
    }

    /// Those that a receive could take, oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Arrival> {
        self.queue.ids().map(|id| &self[ArrivalId(id)])
    }

    #[cfg(test)]
    pub(super) fn payload_bytes(&self) -> usize {
        self.arrivals.iter().map(|(_, arrival)| arrival.payload.len()).sum()
    }

    pub(super) fn len(&self) -> usize {
        self.arrivals.len()
    }

    #[inline(always)]
    fn insert(&mut self, from: Peer, header: Header, number: u32) -> ArrivalId {
        self.serial += 1;
        let arrival = Arrival { from, header, number, serial: self.serial, ..Arrival::default() };
        let key = arrival.key();
        let id = self.arrivals.insert(arrival) as u32;
        self.queue.push(key, id);
        ArrivalId(id)
    }

    /// Keeps a block that was handed over. The heap's limit bounds these, so they are not counted.
    pub(super) fn keep_block(
        &mut self,
        from: Peer,
        header: Header,
        number: u32,
        block: Option<Block>,
    ) {
        let id = self.insert(from, header, number);
        let arrival = &mut self.arrivals[id.0 as usize];
        (arrival.block, arrival.whole) = (block, true);
    }

    pub(super) fn remove(&mut self, id: ArrivalId) -> Arrival {
        let arrival = self.arrivals.remove(id.0 as usize);
        if arrival.is_counted() {
            self.bytes -= arrival.header.cost();
        } else {
            self.waiting.remove(&arrival.serial);
        }
        arrival
    }

    fn has_room_for(&self, id: ArrivalId) -> bool {
        self[id].header.cost() <= self.limit.saturating_sub(self.bytes)
    }

    /// Counts a held payload against the total.
    fn expect_payload(&mut self, id: ArrivalId) -> &mut Arrival {
        let arrival = &mut self.arrivals[id.0 as usize];
        if !arrival.is_counted() {
            arrival.asked = true;
            self.bytes = self.bytes.saturating_add(arrival.header.cost());
            self.waiting.remove(&arrival.serial);
        }
        arrival
    }

    /// Adds to a payload. True if that was its last part.
    pub(super) fn append(&mut self, id: ArrivalId, part: &[u8]) -> bool {
        let arrival = self.expect_payload(id);
        let bytes = arrival.header.bytes as usize;
        arrival.payload.append(part, bytes);
        arrival.whole = arrival.payload.len() == bytes;
        arrival.whole
    }
}

impl std::ops::Index<ArrivalId> for Unexpected {
    type Output = Arrival;

    fn index(&self, id: ArrivalId) -> &Arrival {
        &self.arrivals[id.0 as usize]
    }
}

impl Engine {
    /// Keeps a message that no receive has matched.
    #[inline(never)]
    pub(super) fn keep_unexpected(&mut self, from: Peer, header: &Header, first: &[u8]) {
        self.enqueue(from, header, first);
        if self.steered {
            self.gate_message(&header.key(from));
        }
    }

    #[inline(always)]
    fn enqueue(&mut self, from: Peer, header: &Header, first: &[u8]) {
        let number = self.links.to(from).messages_arrived as u32;
        let unexpected = &mut self.unexpected;
        let id = unexpected.insert(from, header.copied(), number);
        if header.is_eager() {
            unexpected.bytes = unexpected.bytes.saturating_add(header.cost());
            if unexpected.append(id, first) {
                return;
            }
        }
        self.links.to(from).routes.insert(header.token, Route::Unexpected(id));
        if header.kind() == Some(Kind::Bufferable) {
            if self.unexpected.has_room_for(id) {
                self.ask_for(id);
            } else {
                self.unexpected.waiting.insert(self.unexpected.serial, id);
            }
        }
    }

    /// Asks for the oldest payloads that there is now room for.
    pub(super) fn ask_for_bufferable(&mut self) {
        while let Some((_, &id)) = self.unexpected.waiting.first_key_value()
            && self.unexpected.has_room_for(id)
        {
            self.ask_for(id);
        }
    }

    fn ask_for(&mut self, id: ArrivalId) {
        let arrival = self.unexpected.expect_payload(id);
        self.links.queue_control(arrival.from, Kind::Go.header(arrival.header.token, 0));
    }

    /// An unexpected message's envelope, and the size of the elements that its sender gave.
    pub fn envelope_of(&self, id: ArrivalId) -> (Envelope, usize) {
        let Arrival { from, header, .. } = &self.unexpected[id];
        let size = self.label_of(*from, header.label()).map_or(1, |label| label.type_size.max(1));
        (Envelope { peer: *from, tag: header.tag, bytes: header.bytes as usize }, size)
    }
}
