//! The commonest receive, in few instructions: an eager message that is whole in its first frame,
//! of the type expected, and fits. Anything else is left to the steps in `receive`.

use super::Engine;
use super::key::Key;
use super::label::LabelId;
use super::link::{Link, Outbox};
use super::operation::{Envelope, OpId, Work};
use super::receive::Landing;
use super::wire::Stamp;
use crate::frame::{Header, Peer};
use crate::memory;

/// What a receive asks of its message.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// The call.
    pub label: LabelId,
    /// The communicator, the sender and the tag.
    pub key: Key,
    /// Its collective's root and size.
    pub stamp: Stamp,
    /// The bytes that its buffer takes.
    pub room: usize,
    /// A shorter message must be a whole number of items of this size. Zero if none will do.
    pub item: usize,
}

impl Wanted {
    /// Whether a message that it matches is a plain one, given the `terms` of its own label.
    #[inline(always)]
    fn finds_plain(&self, terms: u64, link: &Link, header: &Header, payload: &[u8]) -> bool {
        let bytes = payload.len();
        header.is_eager()
            && header.bytes == bytes as u64
            && header.stamp == self.stamp.0
            && link.has_terms(header, terms)
            && (bytes == self.room || bytes < self.room && bytes.checked_rem(self.item) == Some(0))
    }
}

/// A receive that has not been started, and takes its sender's next frame or nothing.
pub struct Expectation<'a> {
    wanted: &'a Wanted,
    from: Peer,
    terms: u64,
    pub(super) link: &'a mut Link,
    outbox: Outbox<'a>,
}

impl Expectation<'_> {
    /// Whether the receive matches this message, which is whole items of the type expected.
    #[inline(always)]
    pub(super) fn matches_whole_items(&self, header: &Header) -> bool {
        self.wanted.key.accepts(&header.key(self.from))
            && self.link.has_terms(header, self.terms)
            && header.bytes.is_multiple_of(self.wanted.item as u64)
    }

    /// Takes the frame if it is a plain message that the receive matches. The caller lands it.
    #[inline(always)]
    pub fn takes(&mut self, header: &Header, payload: &[u8]) -> bool {
        let Self { wanted, from, terms, .. } = *self;
        let takes = wanted.key.accepts(&header.key(from))
            && wanted.finds_plain(terms, self.link, header, payload);
        if takes {
            self.link.count_arrival();
            self.link.acknowledge(&mut self.outbox, header, false);
        }
        takes
    }
}

impl Engine {
    /// Whether the next message from any peer would go to a receive that was started now.
    #[inline(always)]
    pub fn is_at_rest(&self) -> bool {
        !self.is_busy() && self.unexpected.is_empty() && !self.steered
    }

    /// The same for the messages with this key, on an engine that has no output.
    #[inline]
    pub fn would_match_next(&mut self, key: &Key) -> bool {
        key.shape() == 0
            && !(self.has_output() || self.steered)
            && self.posted.find_receive(key).is_none()
            && self.unexpected.peek(key).is_none()
    }

    /// Only for an engine of which one of those is true, and the sender that the key names.
    #[inline(always)]
    pub fn expect<'a>(&'a mut self, wanted: &'a Wanted, from: Peer) -> Expectation<'a> {
        let (link, outbox) = self.links.with_outbox(from);
        Expectation { wanted, from, terms: self.labels[wanted.label].label.terms, link, outbox }
    }

    /// Ends a receive with the message that has matched it. False unless that is a plain one.
    /// If so it also counts a frame that is `FRESH`, and has not been handled.
    #[inline(always)]
    pub(super) fn land_plain<const FRESH: bool>(
        &mut self,
        id: OpId,
        from: Peer,
        header: &Header,
        payload: &[u8],
    ) -> bool {
        let ((link, mut outbox), operation) =
            (self.links.with_outbox(from), &mut self.operations[id]);
        let Work::Receive(incoming) = &mut operation.work else { return false };
        let Landing::Buffer(buffer, item) = &mut incoming.landing else { return false };
        let (label, key, stamp) = (operation.label, operation.key, operation.stamp);
        let wanted = Wanted { label, key, stamp, room: buffer.get().len(), item: *item };
        if !wanted.finds_plain(self.labels[label].label.terms, link, header, payload) {
            return false;
        }
        if FRESH {
            link.count_arrival();
        }
        memory::copy_in(&mut buffer.get()[..payload.len()], payload);
        incoming.filled = Some(payload.len());
        operation.envelope = Envelope { peer: from, tag: header.tag, bytes: payload.len() };
        operation.number = link.messages_arrived as u32;
        link.acknowledge(&mut outbox, header, false);
        self.operations.retire(id);
        true
    }
}
